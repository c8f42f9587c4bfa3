"""The report of `dynamics probe`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.plot.probe import (
    bias_by_difference,
    bias_by_layer,
    bias_by_model,
    each_model,
    main_layer,
    with_layers,
)
from dynamics.plot.probe_sheet import contact_sheet
from dynamics.plot.style import panels

from .page import Report

if TYPE_CHECKING:
    from dynamics.vision.stimuli.triples import Triples

_PREPARATION = ("input_size", "mean", "std", "resize", "crop")


def add_triples(report: Report, result: xr.Dataset, triples: "Triples") -> None:
    """The bias of each model and layer, and the choice on each triple."""
    first, second = triples.cues
    report.say(
        f"{triples.name}: {len(triples):,} triples of {len(triples.images):,} images, {first} against {second}."
    )
    for name, one in each_model(result):
        layer = main_layer(one)
        report.say(f"{name}, {layer['layer'].item()}: {first} bias {_estimate(layer, 'shape_bias')}.")
    if "human" in result:
        report.say(f"People: {float(result['human']):.3f}.")
    by_layer = {name: with_layers(one) for name, one in each_model(result)}
    report.section(
        f"{first.capitalize()} bias",
        f"The share of triples in which the probe is nearer to its {first} match than to its {second} match. "
        "A tie counts one half. The 95% interval resamples objects, since triples that share them are not "
        "independent.",
        figures={"bias": bias_by_model(result)}
        | ({"bias_by_layer": bias_by_layer(result)} if result.sizes.get("layer", 1) > 1 else {}),
        tables={
            "bias": _stack(
                {n: one[["shape_bias", "low", "high"]].reset_coords(drop=True) for n, one in by_layer.items()}
            ),
            "preprocessing": _preparation(result),
        },
    )
    margins = _stack({name: one[["margin", "precision"]] for name, one in by_layer.items()})
    margins.insert(3, "choice", np.array([second, "tie", first])[np.sign(margins["margin"]).astype(int) + 1])
    report.section(
        "Triples",
        f"The chosen match is framed. With d the distance from the probe, the margin is (d {second} − d {first}) / "
        f"(d {second} + d {first}). The table has every triple, and the number format behind its margin.",
        figures={
            "contact_sheet" + (f"_{name}" if "learner" in result.dims else ""): contact_sheet(one, triples)
            for name, one in each_model(result)
        },
        tables={"triples": margins},
    )


def add_curves(report: Report, curves: xr.Dataset) -> None:
    """The bias as two shapes, or two colours, are made more alike."""
    figure, grid = panels(1, 2, sharey=True)
    for ax, varied in zip(grid.flat, ("shape", "colour"), strict=True):
        bias_by_difference(curves, varied, ax)
    report.section(
        "Bias against difference",
        "The two shapes, or the two colours, of each set of novel objects are moved towards each other, "
        "while the other cue keeps its full difference.",
        figures={"bias_by_difference": figure},
        tables={"bias_by_difference": _stack({name: with_layers(one) for name, one in each_model(curves)})},
    )


def add_cue_conflict(report: Report, result: xr.Dataset) -> None:
    """Shape and texture decisions, beside people's."""
    models = dict(each_model(result))
    for name, one in models.items():
        counts = f"{int(one['shape_decisions'])} shape and {int(one['texture_decisions'])} texture decisions"
        report.say(f"{name}, cue conflict: shape bias {_estimate(one, 'shape_bias')}, from {counts}.")
    report.say(f"People, cue conflict: {float(result['human']):.3f} (Geirhos et al. 2019, all their images).")
    report.section(
        "Cue conflict",
        "Each image has the shape of one category and the texture of another. The bias is the share of shape "
        f"decisions among those for either. {result.attrs['images_without_conflict']} images whose shape and "
        "texture agree are left out.",
        figures={"cue_conflict": bias_by_model(result)},
        tables={
            "cue_conflict": _stack({name: one.drop_dims("image") for name, one in models.items()}),
            "cue_conflict_preprocessing": _preparation(result),
            "decisions": _stack(
                {name: one[["decision", "margin", "precision"]] for name, one in models.items()}
            ),
        },
    )


def add_few_shot(report: Report, result: xr.Dataset) -> None:
    """N-way k-shot accuracy."""
    ways, shots = result.attrs["ways"], result.attrs["shots"]
    models = {name: one.drop_dims("episode") for name, one in each_model(result)}
    for name, one in models.items():
        report.say(f"{name}, {ways}-way {shots}-shot: accuracy {_estimate(one, 'accuracy')}.")
    report.section(
        "Few-shot accuracy",
        f"{result.sizes['episode']:,} episodes of {ways} out of {result.attrs['classes']} classes. "
        f"Chance is {1 / ways:.3g}.",
        tables={"few_shot": _stack(models)},
    )


def _estimate(result: xr.Dataset, name: str) -> str:
    return (
        f"{float(result[name]):.4g} (95% interval {float(result['low']):.3f} to {float(result['high']):.3f})"
    )


def _stack(models: dict[str, xr.Dataset]) -> pd.DataFrame:
    """One tidy table of all the models' results."""
    frames = []
    for name, one in models.items():
        own = one.drop_vars(["learner", "model", *_PREPARATION], errors="ignore")
        frame = own.to_dataframe().reset_index() if own.dims else own.expand_dims("row").to_dataframe()
        frames.append(frame.assign(model=name)[["model", *frame.columns]])
    return pd.concat(frames, ignore_index=True)


def _preparation(result: xr.Dataset) -> pd.DataFrame:
    rows = [
        {"model": name}
        | {key: one[key].item() if key in one.coords else one.attrs[key] for key in _PREPARATION}
        for name, one in each_model(result)
    ]
    return pd.DataFrame(rows)
