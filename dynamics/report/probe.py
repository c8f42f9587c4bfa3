"""The report of `dynamics probe`."""

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.plot.probe import each_model, main_layer, with_layers
from dynamics.plot.style import GREY, LINES, legend, panels, width
from dynamics.studies.probe import measures_of

from .cue_conflict import add_cue_conflict
from .measures import (
    ESTIMATE,
    Parts,
    layers_read,
    preparation,
    say_pairs,
    stacked,
    tidy,
    worded_estimate,
    worded_p,
    worded_test,
)
from .page import Report

if TYPE_CHECKING:
    from dynamics.vision.stimuli.triples import Triples

_MOST_RUNS = 3  # that are put into words


def probe_report(study: xr.Dataset, triples: "Triples | None") -> Report:
    """Draw and word a result of `probe_study`. The contact sheet needs the `triples` that it was given."""
    report, parts = Report("Shape bias"), measures_of(study)
    if "checkpoints" in parts:
        _checkpoints(report, parts)
    if "triples" in parts and triples is not None:
        _triples(report, study, parts, triples)
    if "cue_conflict" in parts:
        add_cue_conflict(report, parts)
    if "curve" in parts:
        _curves(report, parts["curve"])
    if "few_shot" in parts:
        _few_shot(report, parts)
    if "saved" in parts:
        saved = parts["saved"]
        (report.say if report.findings else report.finding)(
            f"Layer {saved.attrs['layer']} of {saved.sizes['image']:,} images is in result.nc, as saved_features."
        )
    return report


def _triples(report: Report, study: xr.Dataset, parts: Parts, triples: "Triples") -> None:
    result, (first, second) = parts["triples"], triples.cues
    main = {name: main_layer(one) for name, one in each_model(study)}
    lines = [
        f"{name} has a {first} bias of {worded_estimate(one, 'shape_bias')}"
        + ("" if one["layer"] == "pooled" else f" in layer {one['layer'].item()}")
        + f"{_beside_baselines(one, parts)}."
        for name, one in main.items()
    ]
    people = [f"People have {float(result['human']):.2f}."] if "human" in result else []
    report.finding(" ".join(lines + _baseline_words(parts) + people), "bias")
    for name, one in main.items():
        if np.isfinite(one.get("untrained_gain", np.nan)):
            report.say(
                f"With random weights {name} has {float(one['untrained_shape_bias']):.3f}, so training changed it by "
                f"{worded_test(*(one[f'untrained_gain{end}'] for end in ('', '_low', '_high', '_p')))}."
            )
    if "paired" in parts and len(layers := {one["layer"].item() for one in main.values()}) == 1:
        paired = parts["paired"]
        say_pairs(
            report, paired.sel(layer=layers.pop()) if "layer" in paired.dims else paired, "On the triples"
        )
    report.say(
        f"{triples.name}: {len(triples):,} triples of {len(triples.images):,} images, {first} against {second}."
    )
    for name, reason in json.loads(study.attrs.get("untrained_missing", "{}")).items():
        report.say(f"{name} has no untrained baseline. {reason}")
    by_layer = {name: with_layers(one) for name, one in each_model(result)}
    extra = {
        "baselines": "baseline",
        "untrained": "untrained",
        "differences": "paired",
        "agreement": "agreement",
    }
    report.section(
        f"{first.capitalize()} bias",
        f"The share of triples in which the probe is nearer to its {first} match than to its {second} match. "
        "A tie counts one half. The 95% interval is over objects, since triples that share them are not "
        "independent.\n\nThe bias depends on how far apart the stimuli's cues are, so 0.5 does not mean that a "
        "model has no preference. Judge it against the baselines. The untrained network is one draw of weights.",
        figures={"bias": plot.bias_by_model(study)}
        | ({"bias_by_layer": plot.bias_by_layer(study)} if result.sizes.get("layer", 1) > 1 else {}),
        tables={
            "bias": stacked({name: one[ESTIMATE].reset_coords(drop=True) for name, one in by_layer.items()})
        }
        | {stem: tidy(parts[key]) for stem, key in extra.items() if key in parts}
        | {"preprocessing": preparation(result), "layers": layers_read(result)},
    )
    if "agreement" in parts:
        for name, one in each_model(parts["agreement"]):
            one = one.sel(layer=main[name]["layer"].item()) if "layer" in one.dims else one
            report.finding(
                f"{name or next(iter(main))} chooses as a person does on "
                f"{worded_estimate(one, 'agreement')} of triples. "
                f"Their overall biases alone would give {float(one['expected']):.3f} ({worded_p(float(one['p']))}), "
                f"and the most possible is {float(one['ceiling']):.3f}."
            )
    margins = stacked({name: one[["margin", "precision"]] for name, one in by_layer.items()})
    margins.insert(3, "choice", np.array([second, "tie", first])[np.sign(margins["margin"]).astype(int) + 1])
    report.section(
        "Triples",
        f"The chosen match is framed. With d the distance from the probe, the margin is (d {second} − d {first}) / "
        f"(d {second} + d {first}). The table has every triple, and the number format behind its margin.",
        figures={
            "contact_sheet" + (f"_{name}" if "learner" in result.dims else ""): plot.contact_sheet(
                one, triples
            )
            for name, one in each_model(result)
        },
        tables={"triples": margins},
    )


def _beside_baselines(one: xr.Dataset, parts: Parts) -> str:
    if "baseline" not in parts:
        return ""
    above = one["low"].item() > parts["baseline"]["high"].max().item()
    return ", above every baseline" if above else ", which is not clearly above the best baseline"


def _baseline_words(parts: Parts) -> list[str]:
    if "baseline" not in parts:
        return []
    values = parts["baseline"]["shape_bias"].to_series()
    words = [
        f"With no network, pixels give {values['pixels']:.2f}, grey pixels {values['grey']:.2f} "
        f"and edges {values['edges']:.2f}."
    ]
    if winners := [
        name
        for name, low in parts["baseline"]["low"].to_series().items()
        if low > 0.5 and values[name] >= 0.7
    ]:
        words.append(
            f"So a high bias on these triples needs no more than matching {' or '.join(winners)} in place."
        )
    return words


def _checkpoints(report: Report, parts: Parts) -> None:
    result, figures = parts["checkpoints"], {}
    main = "pooled" if "pooled" in result["layer"].values else result["layer"].values[-1]
    for layer in result["layer"].values.tolist():
        ax = plot.population_bias(result, layer=layer)
        values = parts["baseline"]["shape_bias"].to_series() if "baseline" in parts else pd.Series()
        for line, (name, value) in zip(LINES[2:], values.items(), strict=False):
            ax.axhline(value, color=GREY, linestyle=line, linewidth=width(0.6), label=name)
        ax.set_xlabel(result["epoch"].attrs["long_name"])
        legend(ax)
        figures["bias_over_training" + ("" if layer == main else f"_{layer}")] = ax
    unit, lines = result["epoch"].attrs["long_name"].removeprefix("training "), []
    table = result["shape_bias"].to_dataframe().reset_index().query("checkpoint != ''")
    for run, rows in list(table[table["layer"] == main].groupby("run_name", sort=False))[:_MOST_RUNS]:
        ends = [f"{row.shape_bias:.3f} at {unit} {row.epoch:,}" for row in rows.iloc[[0, -1]].itertuples()]
        lines.append(f"In {run}, the bias of layer {main} is {' and '.join(dict.fromkeys(ends))}.")
    report.finding(" ".join(lines + _baseline_words(parts)), "bias_over_training")
    report.say(f"Checkpoints: {table['checkpoint'].nunique():,}. Runs: {result.sizes['run']:,}.")
    report.section(
        "Bias over training",
        "Each folder of checkpoints is a run. result.nc has the layout of `dynamics train`'s, so its statistics apply.",
        figures=figures,
        tables={"bias_over_training": table}
        | ({"baselines": tidy(parts["baseline"])} if "baseline" in parts else {}),
    )


def _curves(report: Report, curves: xr.Dataset) -> None:
    figure, grid = panels(1, 2, sharey=True)
    plot.bias_by_difference(curves, "shape", grid[0, 0])
    plot.bias_by_difference(curves, "colour", grid[0, 1])
    report.section(
        "Bias against difference",
        "The two shapes, or the two colours, of each set of novel objects are moved towards each other, "
        "while the other cue keeps its full difference.",
        figures={"bias_by_difference": figure},
        tables={"bias_by_difference": tidy(curves).dropna(subset="shape_bias")},
    )


def _few_shot(report: Report, parts: Parts) -> None:
    result = parts["few_shot"]
    ways, shots = result.attrs["ways"], result.attrs["shots"]
    models = {name: one[["accuracy", "low", "high"]] for name, one in each_model(result)}
    report.finding(
        " ".join(
            f"{n}, {ways}-way {shots}-shot: accuracy {worded_estimate(one, 'accuracy')}."
            for n, one in models.items()
        )
    )
    paired = parts.get("episode_paired")
    if paired is not None:
        say_pairs(report, paired, "In few-shot accuracy")
    report.section(
        "Few-shot accuracy",
        f"{result.sizes['episode']:,} episodes of {ways} out of {result.attrs['classes']} classes. "
        f"Chance is {1 / ways:.3g}. Intervals and tests are over episodes of these images.",
        tables={"few_shot": stacked(models)}
        | ({} if paired is None else {"few_shot_differences": tidy(paired)}),
    )
