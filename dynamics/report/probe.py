"""The report of `dynamics probe`."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.core.errors import listing
from dynamics.plot.probe import each_model, main_layer, with_layers
from dynamics.plot.style import GREY, LINES, ink, legend, panels, width
from dynamics.studies.probe import measures_of

from .page import Report

if TYPE_CHECKING:
    from dynamics.vision.stimuli.triples import Triples

Parts = Mapping[str, xr.Dataset]

_PREPARATION = ("input_size", "mean", "std", "resize", "crop", "transform")
_ESTIMATE = ["shape_bias", "low", "high"]
_MOST_PAIRS = 3  # that are put into words


def probe_report(study: xr.Dataset, triples: "Triples | None") -> Report:
    """Draw and word a result of `probe_study`. The contact sheet needs the `triples` that it was given."""
    report, parts = Report("Shape bias"), measures_of(study)
    if "checkpoints" in parts:
        _checkpoints(report, parts)
    if "triples" in parts and triples is not None:
        _triples(report, study, parts, triples)
    if "cue_conflict" in parts:
        _cue_conflict(report, parts)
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
        f"{name} has a {first} bias of {_estimate(one, 'shape_bias')}"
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
                f"{_tested(*(one[f'untrained_gain{end}'] for end in ('', '_low', '_high', '_p')))}."
            )
    if "paired" in parts and len(layers := {one["layer"].item() for one in main.values()}) == 1:
        paired = parts["paired"]
        _say_pairs(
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
            "bias": _stack({name: one[_ESTIMATE].reset_coords(drop=True) for name, one in by_layer.items()})
        }
        | {stem: _frame(parts[key]) for stem, key in extra.items() if key in parts}
        | {"preprocessing": _preparation(result), "layers": _layers_read(result)},
    )
    if "agreement" in parts:
        for name, one in each_model(parts["agreement"]):
            one = one.sel(layer=main[name]["layer"].item()) if "layer" in one.dims else one
            report.finding(
                f"{name or next(iter(main))} chooses as a person does on {_estimate(one, 'agreement')} of triples. "
                f"Their overall biases alone would give {float(one['expected']):.3f} ({_p(float(one['p']))}), "
                f"and the most possible is {float(one['ceiling']):.3f}."
            )
    margins = _stack({name: one[["margin", "precision"]] for name, one in by_layer.items()})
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
    for run, rows in list(table[table["layer"] == main].groupby("run_name", sort=False))[:_MOST_PAIRS]:
        ends = [f"{row.shape_bias:.3f} at {unit} {row.epoch:,}" for row in rows.iloc[[0, -1]].itertuples()]
        lines.append(f"In {run}, the bias of layer {main} is {' and '.join(dict.fromkeys(ends))}.")
    report.finding(" ".join(lines + _baseline_words(parts)), "bias_over_training")
    report.say(f"Checkpoints: {table['checkpoint'].nunique():,}. Runs: {result.sizes['run']:,}.")
    report.section(
        "Bias over training",
        "Each folder of checkpoints is a run. result.nc has the layout of `dynamics train`'s, so its statistics apply.",
        figures=figures,
        tables={"bias_over_training": table}
        | ({"baselines": _frame(parts["baseline"])} if "baseline" in parts else {}),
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
        tables={"bias_by_difference": _frame(curves).dropna(subset="shape_bias")},
    )


def _cue_conflict(report: Report, parts: Parts) -> None:
    result, lines = parts["cue_conflict"], []
    models = dict(each_model(result))
    for name, one in models.items():
        counts = f"{int(one['shape_decisions'])} shape and {int(one['texture_decisions'])} texture decisions"
        if one["above_chance"]:
            lines.append(f"{name}, cue conflict: shape bias {_estimate(one, 'shape_bias')}, from {counts}.")
        else:
            lines.append(
                f"{name}, cue conflict: its {counts} on {one.sizes['image']:,} images could be chance, "
                "so no bias is claimed."
            )
    lines.append(f"People have {float(result['human']):.3f} (Geirhos et al. 2019, all their images).")
    report.finding(" ".join(lines), "cue_conflict")
    if "conflict_paired" in parts:
        _say_pairs(report, parts["conflict_paired"], "In cue conflict")
    if skipped := json.loads(result.attrs.get("skipped", "[]")):
        report.say(
            f"Left out of cue conflict, for want of ImageNet's classes or of text: {listing(skipped)}."
        )
    categories = parts["category"].assign_attrs(model=next(iter(models)))
    ax, tables = plot.bias_by_category(categories), [_stack(dict(each_model(categories)))]
    if "people_category" in parts:
        people = parts["people_category"].assign_attrs(model="people")
        plot.bias_by_category(people, ax, color=ink(), marker="D")
        tables.append(_stack({"people": people}))
    claimed = result.assign({key: result[key].where(result["above_chance"]) for key in _ESTIMATE})
    scalars = [name for name, values in result.items() if set(values.dims) <= {"learner"}]
    report.section(
        "Cue conflict",
        "Each image has the shape of one category and the texture of another. The bias is the share of shape "
        f"decisions among those for either. {result.attrs['images_without_conflict']} images whose shape and "
        "texture agree are left out of it.",
        figures={"cue_conflict": plot.bias_by_model(claimed), "bias_by_category": ax},
        tables={"cue_conflict": _stack({name: one[scalars] for name, one in models.items()})}
        | (
            {"cue_conflict_differences": _frame(parts["conflict_paired"])}
            if "conflict_paired" in parts
            else {}
        )
        | {
            "bias_by_category": pd.concat(tables, ignore_index=True),
            "cue_conflict_preprocessing": _preparation(result),
            "decisions": _stack(
                {name: one[["decision", "margin", "precision"]] for name, one in models.items()}
            ),
        },
    )
    _consistency(report, parts)


def _consistency(report: Report, parts: Parts) -> None:
    stems = {"consistency": "error_consistency", "model_consistency": "error_consistency_of_models"}
    if not (found := {stem: parts[key] for key, stem in stems.items() if key in parts}):
        return
    if (people := parts.get("consistency")) is not None:
        each = [f"{name} {_estimate(one, 'kappa')}" for name, one in each_model(people)]
        ceiling = float(people["ceiling"])
        report.finding(
            f"Error consistency with {people.attrs['people']} people on {people.attrs['images']:,} images: "
            f"{'; '.join(each)}."
            + (f" Between two people it is {ceiling:.3f}." if np.isfinite(ceiling) else ""),
            "error_consistency",
        )
    report.section(
        "Error consistency",
        "Cohen's κ between two observers' right and wrong answers, where the shape is right. It is 0 if they "
        "agree no more than their accuracies imply.",
        figures={"error_consistency": plot.error_consistency(next(iter(found.values())))},
        tables={stem: _frame(one) for stem, one in found.items()},
    )


def _few_shot(report: Report, parts: Parts) -> None:
    result = parts["few_shot"]
    ways, shots = result.attrs["ways"], result.attrs["shots"]
    models = {name: one[["accuracy", "low", "high"]] for name, one in each_model(result)}
    report.finding(
        " ".join(
            f"{n}, {ways}-way {shots}-shot: accuracy {_estimate(one, 'accuracy')}."
            for n, one in models.items()
        )
    )
    paired = parts.get("episode_paired")
    if paired is not None:
        _say_pairs(report, paired, "In few-shot accuracy")
    report.section(
        "Few-shot accuracy",
        f"{result.sizes['episode']:,} episodes of {ways} out of {result.attrs['classes']} classes. "
        f"Chance is {1 / ways:.3g}. Intervals and tests are over episodes of these images.",
        tables={"few_shot": _stack(models)}
        | ({} if paired is None else {"few_shot_differences": _frame(paired)}),
    )


def _say_pairs(report: Report, paired: xr.Dataset, where: str) -> None:
    tested = [one for _, one in each_model(paired.rename(pair="learner")) if np.isfinite(one["p"])]
    corrected = "p_holm" in paired
    lines = [
        f"between {one['learner'].item()} is "
        + _tested(one["difference"], one["low"], one["high"], one["p_holm" if corrected else "p"])
        for one in tested[:_MOST_PAIRS]
    ]
    if lines:
        notes = " Each p has Holm's correction." * corrected + " A table has the rest." * (
            len(tested) > len(lines)
        )
        report.finding(f"{where}, the paired difference (first less second) {'; '.join(lines)}.{notes}")


def _tested(*values: xr.DataArray) -> str:
    difference, low, high, p = map(float, values)
    return f"{difference:+.3f} (95% interval {low:+.3f} to {high:+.3f}, {_p(p)})"


def _p(p: float) -> str:
    return "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".")


def _estimate(result: xr.Dataset, name: str) -> str:
    value, low, high = (float(result[key]) for key in (name, "low", "high"))
    return f"{value:.4g} (95% interval {low:.3f} to {high:.3f})" if np.isfinite(low) else f"{value:.4g}"


def _frame(result: xr.Dataset) -> pd.DataFrame:
    """A tidy table of a result's variables."""
    own = result.reset_coords(drop=True)
    frame = own.to_dataframe().reset_index() if own.dims else own.expand_dims("row").to_dataframe()
    return (
        frame.dropna(how="all", subset=list(own)).rename(columns={"learner": "model"}).reset_index(drop=True)
    )


def _stack(models: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """One tidy table of all the models' results, with what is known of each layer, triple or image."""
    frames = []
    for name, one in models.items():
        own = one.drop_vars([key for key, values in one.coords.items() if not values.dims])
        frame = own.to_dataframe().reset_index() if own.dims else own.expand_dims("row").to_dataframe()
        frames.append(frame.assign(model=name)[["model", *frame.columns]])
    return pd.concat(frames, ignore_index=True)


def _setting(one: xr.Dataset, key: str) -> str:
    return one.attrs[key] if key in one.attrs else one[key].item()


def _preparation(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        [
            {"model": name} | {key: _setting(one, key) for key in _PREPARATION}
            for name, one in each_model(result)
        ]
    )


def _layers_read(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": name,
            "layer": layer,
            "read_from": read["module"],
            "shape": " × ".join(map(str, read["shape"])),
        }
        for name, one in each_model(result)
        for layer, read in json.loads(_setting(one, "layers_read")).items()
    )
