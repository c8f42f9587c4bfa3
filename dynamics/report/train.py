"""The report of `dynamics train`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.plot import population as draw
from dynamics.plot.style import panels
from dynamics.report.page import Report
from dynamics.report.tables import tidy
from dynamics.studies.parts import part
from dynamics.studies.training import FEWEST_TO_CORRELATE


def train_report(study: xr.Dataset, checkpoint: Callable[[int, int], object]) -> Report:
    """Describe a `training_study`. `checkpoint` gives the file of a run and a step."""
    report, facts = Report("Shape bias through training"), study.attrs
    runs, steps = study.sizes["run"], int(study["epoch"][-1])
    start = f" from {facts['starting_weights']} weights" if "starting_weights" in facts else ""
    course = f"{_count(runs, 'seed')} of {_count(steps, 'step')} in batches of {facts['batch']:,}"
    report.say(
        f"{facts['architecture']}{start} on {facts['data_set']}: {facts['classes']:,} classes, "
        f"{facts['training_images']:,} images, {course if steps else 'and no training of the network itself'}."
    )
    if facts["unused_test_images"]:
        report.say(
            f"{facts['unused_test_images']:,} test images were left out: they have no class, or there is a "
            "validation set."
        )
    if facts["finished_runs"] < runs:
        report.say(
            f"Training is not over: {facts['finished_runs']} of {runs} runs have finished. Statistics cover "
            f"{facts['used_runs']} of them, up to step {facts['used_epoch']:,}."
        )
    if steps:
        _bias(report, study)
        _accuracy(report, study)
    else:
        biases = study["summary_first_bias"]
        parts = (f"{biases.sel(where).item():.3f} ({_name(where)})" for where in _cells(study))
        report.finding(f"The network's shape bias is {'; '.join(parts)}.")
        report.section("Shape bias", _BIAS, tables={"shape_bias": tidy(study["shape_bias"]).dropna()})
    if "matching_learned" in study:
        _matching(report, study)
    if "selection_run" in study:
        _selection(report, study, checkpoint)
    return report


_BIAS = (
    "The share of triples in which the probe is nearer to the object of the same shape than to that of the "
    "same colour."
)


def _bias(report: Report, study: xr.Dataset) -> None:
    cells, learned = _cells(study), study.attrs["learned"]
    for k, where in enumerate(cells):
        cell = study.sel(where).sel(window="end")
        line = (
            f"Shape bias ({_name(where)}) is {cell['summary_first_bias'].item():.3f} before training, and "
            f"{_spread(cell['windows_mean'].item(), cell['windows_sd'].item())} at the end."
        )
        if learned and np.isfinite(cell["summary_bias_epoch"]):
            line += (
                f" It is halfway at step {cell['summary_bias_epoch'].item():,.0f}, and accuracy at "
                f"{cell['summary_accuracy_epoch'].item():,.0f}."
            )
        if k:
            report.say(line)
        else:
            caveat = " But accuracy has not clearly risen, so this is no evidence of a learned bias."
            report.finding(line + ("" if learned else caveat), "bias")
    report.section(
        "Shape bias",
        f"{_BIAS} A rise can mean that colour is ignored, and not that shape is recognised: dynamics probe sets a "
        "checkpoint beside grey pixels and edges. Windows are the first, central and last tenth of training; the SD "
        "is across seeds.",
        figures={
            "bias": _grid(draw.population_bias, study, cells),
            "bias_densities": _grid(draw.population_densities, study, cells),
        },
        tables={
            "windows": _table(study, "windows"),
            "shape_bias": tidy(study["shape_bias"].reset_coords("passes")).dropna(),
        },
    )
    if "fluctuation_ratio" not in study:
        return
    report.section(
        "Within and between seeds",
        "Over the second half of training: within_sd is a seed's movement about the common curve, between_sd the "
        "spread of the seeds' means, and largest_swing the widest range of one seed, in units of "
        "probe_sd, the SD across seeds at one probe.",
        figures={"bias_fluctuation": _grid(draw.population_fluctuation, study, cells)},
        tables={"fluctuation": _table(study, "fluctuation")},
    )
    report.section(
        "When the bias emerges",
        "The step at which each curve is halfway from its first value to its last. A positive lead means that the "
        "bias came first. Times are interpolated, so they are only as fine as the probes. A bias that changed by "
        "less than 0.05 has none.",
        figures={"bias_against_accuracy": _grid(draw.bias_against_accuracy, study, cells)},
        tables={"emergence": _table(study, "emergence").dropna(subset="change")},
    )


def _accuracy(report: Report, study: xr.Dataset) -> None:
    accuracy = _spread(study["summary_accuracy"].item(), study["summary_accuracy_sd"].item())
    report.say(f"Validation accuracy: {accuracy}, where chance is 1 in {study.attrs['classes']:,}.")
    measures = study[["accuracy", "loss", "one_shot_accuracy"]].reset_coords("passes")
    tables = {"accuracy": tidy(measures).dropna(subset="accuracy")}
    text = f"It needs {FEWEST_TO_CORRELATE} seeds whose accuracy has clearly risen, so none is given."
    if "correlation_r" in study:
        tables, text = (
            {"correlation": _table(study, "correlation")} | tables,
            "low and high are its 95% interval.",
        )
    report.section(
        "Accuracy",
        f"One-shot accuracy is that of the nearest neighbour in cosine, on {_classes(study)}. "
        f"The correlation of bias with accuracy is across seeds, at the end of training. {text}",
        figures={"accuracy": draw.population_accuracy(study)},
        tables=tables,
    )


def _matching(report: Report, study: xr.Dataset) -> None:
    facts, sets = study.attrs, [{"probe_set": name} for name in study["probe_set"].values.tolist()]
    figures, tables = {"matching_bias": _grid(draw.matching_bias, study, sets)}, {}
    learned, nets = int(study["matching_learned"].sum()), int(study["matching_finished"])
    line = "There are too few held-out images to tell whether the Matching Nets learned."
    if np.isfinite(study["matching_last_accuracy"]):
        figures["matching_accuracy"] = draw.matching_accuracy(study)
        line = (
            f"{facts['ways']}-way {facts['shots']}-shot accuracy on {_classes(study)} is "
            f"{study['matching_nearest_accuracy'].item():.3f} for the nearest neighbour, and goes from "
            f"{study['matching_first_accuracy'].item():.3f} to {study['matching_last_accuracy'].item():.3f} as the "
            f"Matching Nets train. {learned} of {nets} clearly learned"
        )
        line += "." if learned else ", so nothing is said of whether they inherit the bias."
    if "inheritance_difference" in study:
        figures["matching_inheritance"] = _grid(draw.matching_inheritance, study, sets)
        tables["inheritance"] = _table(study, "inheritance")
        line += "".join(
            _inherited(row, facts["inheritance_bound"]) for row in tables["inheritance"].itertuples()
        )
    report.finding(line, "matching_accuracy" if "matching_accuracy" in figures else None)
    if "starting_weights" in facts:
        report.say("The starting weights may have been trained on the classes that are held out here.")
    for name in ("matching_shape_bias", "matching_one_shot_accuracy"):
        tables[name] = tidy(study[name]).dropna()
    pair = "Matching Net" if facts.get("inheritance_unit") == "matching_net" else "network"
    report.section(
        "Matching Nets",
        "Each is trained on the frozen pooled features of one finished network. It has clearly learned if it ends "
        f"{facts['matching_least_gain']:g} above both the nearest neighbour and its own start. The paired test uses "
        f"only those, with one pair for each {pair}. Equivalence is shown when there are three pairs or more, and "
        "the 90% interval lies within the bound. The interval is for these triples, and not for other objects.",
        figures,
        tables,
    )


def _inherited(row: Any, bound: float) -> str:
    line = f" Their bias less their network's ({row.probe_set}) is {row.difference:+.3f}"
    if not np.isfinite(row.t):
        return f"{line} in every pair." if row.df else f"{line}, from a single pair."
    verdict = "equivalent" if row.equivalent else "not shown equivalent"
    return f"{line}, 90% interval [{row.low:+.3f}, {row.high:+.3f}]: {verdict} within ±{bound:g}."


def _selection(report: Report, study: xr.Dataset, checkpoint: Callable[[int, int], object]) -> None:
    found = {name: value.item() for name, value in part(study, "selection").items()}
    accuracy = f"; its accuracy is {found['accuracy']:.1%}" if np.isfinite(found["accuracy"]) else ""
    report.finding(
        f"Nearest to a bias of {study.attrs['selection_wanted']:g}: {checkpoint(found['run'], found['epoch'])}. On "
        f"{found['scoring_triples']:,} triples not used for choosing, its bias is {found['shape_bias']:.3f} "
        f"[{found['low']:.3f}, {found['high']:.3f}]{accuracy}."
    )
    report.section(
        "A network for the wanted bias",
        "The triples are split into two groups that share no object. One chooses the network, and the other "
        "gives its shape bias and 95% interval.",
        tables={"selection": pd.DataFrame([found])},
    )


def _table(study: xr.Dataset, prefix: str) -> pd.DataFrame:
    return tidy(part(study, prefix))


def _cells(study: xr.Dataset) -> list[dict[str, str]]:
    sets, layers = (study[dim].values.tolist() for dim in ("probe_set", "layer"))
    return [{"probe_set": name, "layer": layer} for name in sets for layer in layers]


def _name(cell: dict[str, str]) -> str:
    return ", ".join(cell.values())


def _grid(plot: Callable[..., Any], study: xr.Dataset, cells: list[dict[str, str]]) -> Any:
    columns = 2 if len(cells) == 4 else min(len(cells), 3)
    figure, grid = panels(-(-len(cells) // columns), columns)
    for ax, where in zip(grid.flat, cells, strict=False):
        plot(study, **where, ax=ax)
    for ax in grid.flat[len(cells) :]:
        ax.remove()
    return figure


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _spread(mean: float, sd: float) -> str:
    return f"{mean:.3f} ± {sd:.3f}" if np.isfinite(sd) else f"{mean:.3f}"


def _classes(study: xr.Dataset) -> str:
    return (
        "held-out classes" if study.attrs["held_out_images"] else "validation images of the trained classes"
    )
