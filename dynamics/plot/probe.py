"""Figures of a probe's results: by model, by layer, and against the difference between objects."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dynamics.core.errors import InputError

from .style import GREY, axes, colour, literal


def bias_by_model(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw each model's bias and interval side by side, with people where the result has a human value.

    Of several layers, the pooled one is drawn, or else each model's last.
    """
    models = list(each_model(result))
    ax = axes(ax, (6.5, 1.3 + 0.38 * (len(models) + 1)))
    names = []
    for row, (name, one) in enumerate(models):
        one = main_layer(one)
        ax.hlines(row, float(one["low"]), float(one["high"]), color=colour(row), linewidth=2)
        ax.plot(float(one["shape_bias"]), row, "o", color=colour(row), clip_on=False)
        names.append(literal(name if len(name) <= 40 else f"…{name[-39:]}"))
    if "human" in result:
        ax.plot(float(result["human"]), len(names), "D", color="black", clip_on=False)
        names.append("people")
    ax.axvline(0.5, color=GREY, linestyle=":", linewidth=0.8)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel=f"{_label(result)}, with 95% interval")
    return ax


def bias_by_layer(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the bias in each layer with its interval. Models with different layers are drawn by relative depth."""
    if "layer" not in result.coords:
        raise InputError("This figure needs a result of vision.shape_bias, which has layers.")
    ax = axes(ax, (7.0, 4.2))
    models = [(name, with_layers(one)) for name, one in each_model(result)]
    shared = len({tuple(one["layer"].values) for _, one in models}) == 1
    for number, (name, one) in enumerate(models):
        count = one.sizes["layer"]
        _line(ax, np.arange(count) if shared else np.linspace(1, 0, count)[::-1], one, name, number)
    if shared:
        layers = models[0][1]["layer"].values
        ax.set_xticks(
            range(len(layers)), map(literal, layers), rotation=40, ha="right", rotation_mode="anchor"
        )
    ax.set_xlabel("layer" if shared else "place among the layers probed, from first to last")
    return _finish(ax, result)


def bias_by_difference(curves: xr.Dataset, varied: str = "shape", ax: Axes | None = None) -> Axes:
    """Draw `vision.bias_curves` against the difference in the `varied` cue, "shape" or "colour"."""
    if "difference" not in curves.dims or varied not in ("shape", "colour"):
        raise InputError("This figure needs a result of vision.bias_curves, and varied='shape' or 'colour'.")
    ax, steps = axes(ax), curves["difference"].values
    for number, (name, one) in enumerate(each_model(curves.sel(varied=varied))):
        _line(ax, steps, main_layer(one), name, number)
    ax.set(xscale="log", xlabel=f"difference in {varied} (share of the full difference)")
    ax.set_xticks(steps, [f"{step:.2g}" for step in steps])
    ax.minorticks_off()
    return _finish(ax, curves)


def each_model(result: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """The name and the result of each model."""
    if not isinstance(result, xr.Dataset) or not {"low", "high"} <= set(result):
        raise InputError("This figure needs the result of a probe, such as vision.shape_bias.")
    if "learner" not in result.dims:
        yield (
            str(result["learner"].item() if "learner" in result.coords else result.attrs.get("model", "")),
            result,
        )
    for number in range(result.sizes.get("learner", 0)):
        yield str(result["learner"].values[number]), result.isel(learner=number)


def with_layers(result: xr.Dataset) -> xr.Dataset:
    """One model's result along `layer`, without the layers that only other models have."""
    if "layer" not in result.dims:
        return result.expand_dims("layer")
    return result.dropna("layer", how="all", subset=["shape_bias"])


def main_layer(result: xr.Dataset) -> xr.Dataset:
    """One model's result in its pooled layer, or else in the last that was probed."""
    if "layer" not in result.dims:
        return result
    own = with_layers(result)
    return own.sel(layer="pooled") if "pooled" in own["layer"].values else own.isel(layer=-1)


def _label(result: xr.Dataset) -> str:
    return literal(
        f"{result.attrs.get('first_cue', 'shape')} bias against {result.attrs.get('second_cue', 'colour')}"
    )


def _line(ax: Axes, x: np.ndarray, one: xr.Dataset, name: str, number: int) -> None:
    ax.plot(x, one["shape_bias"], "o-", color=colour(number), label=literal(name), markersize=4)
    if len(x) > 1:
        ax.fill_between(x, one["low"], one["high"], color=colour(number), alpha=0.15, linewidth=0)
    else:
        ax.vlines(x, one["low"], one["high"], color=colour(number))


def _finish(ax: Axes, result: xr.Dataset) -> Axes:
    ax.axhline(0.5, color=GREY, linestyle=":", linewidth=0.8)
    if "human" in result:
        ax.axhline(float(result["human"]), color="black", linestyle="--", linewidth=1, label="people")
    ax.set(ylim=(-0.02, 1.02), ylabel=_label(result))
    ax.legend(frameon=False, fontsize="small")
    return ax
