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
from dynamics.vision.analysis import seeds as stats


def train_report(result: xr.Dataset) -> Report:
    """Describe a population, finished or not."""
    report, used, facts = Report("Shape bias through training"), stats.comparable(result), result.attrs
    runs, steps = result.sizes["run"], int(result["epoch"][-1])
    report.say(
        f"{facts['architecture']} on {facts['data_set']}: {facts['classes']:,} classes, "
        f"{facts['training_images']:,} images, {runs} seed{'s' * (runs > 1)} of "
        f"{steps:,} step{'s' * (steps > 1)} in batches of {facts['batch']:,}."
    )
    if facts["unused_test_images"]:
        report.say(
            f"{facts['unused_test_images']:,} test images were left out, since there is a validation set."
        )
    if facts["finished_runs"] < runs:
        report.say(
            f"Training is not over: {facts['finished_runs']} of {runs} runs have finished. Statistics cover "
            f"{used.sizes['run']} of them, up to step {used['epoch'].values[-1]:,}."
        )
    _bias(report, result, used)
    _accuracy(report, result, used)
    if "matching_shape_bias" in result and facts["finished_runs"]:
        _matching(report, result)
    return report


def add_selection(report: Report, selection: xr.Dataset, path: object) -> None:
    """Add the outcome of `select_for_bias`."""
    found = {name: value.values.item() for name, value in selection.variables.items()}
    report.say(
        f"Nearest to a bias of {selection.attrs['wanted']:g}: {path}. On {found['scoring_triples']:,} triples not "
        f"used for choosing, its bias is {found['shape_bias']:.3f} [{found['low']:.3f}, {found['high']:.3f}]; "
        f"its accuracy is {found['accuracy']:.1%}."
    )
    report.section(
        "A network for the wanted bias",
        "The triples are split into two groups that share no object. One chooses the network, and the other "
        "gives its shape bias and 95% interval.",
        tables={"selection": pd.DataFrame([found])},
    )


def _bias(report: Report, result: xr.Dataset, used: xr.Dataset) -> None:
    windows, emergence = stats.bias_windows(result), stats.bias_emergence(result)
    for where in _cells(result):
        end, first = windows.sel(where).sel(window="end"), used["shape_bias"].sel(where).isel(epoch=0)
        line = f"Shape bias ({', '.join(where.values())}): {first.mean().item():.3f} untrained, "
        line += f"{_spread(end['mean'].item(), end['sd'].item())} at the end."
        times = emergence.sel(where).to_dataframe()[["bias_epoch", "accuracy_epoch"]].dropna()
        if 2 * len(times) > used.sizes["run"]:  # a median time then stands for most seeds
            line += " It is halfway at step {:,.0f}, and accuracy at {:,.0f}.".format(*times.median())
        report.say(line)
    report.section(
        "Shape bias",
        "The share of triples in which the probe is nearer to the object of the same shape than to that of the "
        "same colour. Windows are the first, central and last tenth of training; the SD is across seeds.",
        figures={
            "bias": _grid(draw.population_bias, result, _cells(result)),
            "bias_densities": _grid(draw.population_densities, result, _cells(result)),
        },
        tables={
            "windows": tidy(windows),
            "shape_bias": tidy(result["shape_bias"].reset_coords("passes")).dropna(),
        },
    )
    report.section(
        "Within and between seeds",
        "Over the second half of training: within_sd is a seed's movement about the common curve, between_sd the "
        "spread of the seeds' means, and largest_swing the widest range of one seed, in units of "
        "probe_sd, the SD across seeds at one probe.",
        figures={"bias_fluctuation": _grid(draw.population_fluctuation, result, _cells(result))},
        tables={"fluctuation": tidy(stats.bias_fluctuation(result))},
    )
    report.section(
        "When the bias emerges",
        "The step at which each curve is halfway from its first value to its last. A positive lead means that the "
        "bias came first. Times are interpolated, so they are only as fine as the probes. A bias that changed by "
        "less than 0.05 has none.",
        figures={"bias_against_accuracy": _grid(draw.bias_against_accuracy, result, _cells(result))},
        tables={"emergence": tidy(emergence)},
    )


def _accuracy(report: Report, result: xr.Dataset, used: xr.Dataset) -> None:
    last = used["accuracy"].isel(epoch=-1).to_series()
    report.say(f"Validation accuracy: {_spread(last.mean(), last.std())}.")
    measures = result[["accuracy", "loss", "one_shot_accuracy"]].reset_coords("passes")
    report.section(
        "Accuracy",
        f"One-shot accuracy is that of the nearest neighbour in cosine, on {_classes(result)}. "
        "The correlation of bias with accuracy is across seeds, at the end of training.",
        figures={"accuracy": draw.population_accuracy(result)},
        tables={
            "correlation": tidy(stats.bias_accuracy_correlation(result)),
            "accuracy": tidy(measures).dropna(subset="accuracy"),
        },
    )


def _matching(report: Report, result: xr.Dataset) -> None:
    sets = [{"probe_set": name} for name in result["probe_set"].values.tolist()]
    figures, tables = {"matching_bias": _grid(draw.matching_bias, result, sets)}, {}
    accuracy = result["matching_one_shot_accuracy"].isel(matching_epoch=-1).dropna("run")
    if accuracy.size:
        baseline = result["one_shot_accuracy"].isel(epoch=-1).sel(run=accuracy["run"]).mean().item()
        report.say(
            f"{result.attrs['ways']}-way {result.attrs['shots']}-shot accuracy on {_classes(result)}: "
            f"Matching Nets {accuracy.mean().item():.3f}, nearest neighbour {baseline:.3f}."
        )
    if "pooled" in result["layer"].values:
        test = stats.bias_inheritance(result)
        figures["matching_inheritance"], tables["inheritance"] = (
            _grid(draw.matching_inheritance, result, sets),
            tidy(test),
        )
        for row in tables["inheritance"].itertuples():
            line = f"Matching Nets less their networks ({row.probe_set}): {row.difference:+.3f}"
            if np.isfinite(row.t):
                verdict = "equivalent" if row.p_equivalent < 0.05 else "not shown equivalent"
                line += f", 90% interval [{row.low:+.3f}, {row.high:+.3f}], p = {row.p:.2g}; {verdict} within ±0.05"
            elif row.df:
                line += " in every run"
            report.say(f"{line}.")
    for name in ("matching_shape_bias", "matching_one_shot_accuracy"):
        tables[name] = tidy(result[name]).dropna()
    report.section(
        "Matching Nets",
        "Each is trained on the frozen pooled features of one finished network. The paired test has one pair for "
        "each network. Equivalence is shown when the 90% interval lies within ±0.05.",
        figures,
        tables,
    )


def _cells(result: xr.Dataset) -> list[dict[str, str]]:
    sets, layers = (result[dim].values.tolist() for dim in ("probe_set", "layer"))
    return [{"probe_set": name, "layer": layer} for name in sets for layer in layers]


def _grid(plot: Callable[..., Any], result: xr.Dataset, cells: list[dict[str, str]]) -> Any:
    columns = 2 if len(cells) == 4 else min(len(cells), 3)
    figure, grid = panels(-(-len(cells) // columns), columns)
    for ax, where in zip(grid.flat, cells, strict=False):
        plot(result, **where, ax=ax)
    for ax in grid.flat[len(cells) :]:
        ax.remove()
    return figure


def _spread(mean: float, sd: float) -> str:
    return f"{mean:.3f} ± {sd:.3f}" if np.isfinite(sd) else f"{mean:.3f}"


def _classes(result: xr.Dataset) -> str:
    return (
        "held-out classes" if result.attrs["held_out_images"] else "validation images of the trained classes"
    )
