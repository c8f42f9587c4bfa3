"""Figures of a population of networks: those of Ritter et al. (2017)."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dynamics.core.checks import one_of
from dynamics.plot.style import axes, colour, literal
from dynamics.vision.analysis.seeds import WINDOWS, comparable, in_window, matched_pairs, variable

_BIAS_RANGE = (-0.03, 1.03)


def population_bias(
    result: xr.Dataset, probe_set: str | None = None, layer: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw shape bias over training: a thin line for each seed, and their mean.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    probe_set, layer
        Which to draw. The default is the first.
    ax
        Axes to draw on.
    """
    bias, title = _pick(variable(result, "shape_bias", "run", "epoch"), probe_set=probe_set, layer=layer)
    ax = axes(ax)
    _seeds(ax, bias, colour(0), "mean")
    _finish_bias(ax, title, "training step")
    return ax


def population_accuracy(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw validation accuracy and one-shot accuracy over training, for each seed and their mean."""
    ax = axes(ax)
    _seeds(ax, variable(result, "accuracy", "run", "epoch"), colour(1), "validation")
    if "one_shot_accuracy" in result and result["one_shot_accuracy"].notnull().any():
        _seeds(ax, result["one_shot_accuracy"], colour(2), _task(result))
    ax.set(xlabel="training step", ylabel="accuracy")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def population_fluctuation(
    result: xr.Dataset, probe_set: str | None = None, layer: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw three seeds through the second half of training, over a band of ±1 SD across all seeds.

    They are the seeds with the lowest, the median and the highest bias. Arguments are as in `population_bias`.
    """
    bias, title = _pick(comparable(result)["shape_bias"], probe_set=probe_set, layer=layer)
    bias, ax = in_window(bias, "end", 0.5), axes(ax)
    if bias.sizes["run"] > 1:
        mean, sd = bias.mean("run"), bias.std("run", ddof=1)
        ax.fill_between(bias["epoch"], mean - sd, mean + sd, color="0.88", linewidth=0, label="mean ± SD")
    order = np.argsort(bias.mean("epoch").values)
    for k, place in enumerate(dict.fromkeys(order[[0, len(order) // 2, -1]])):
        seed = bias.isel(run=place)
        ax.plot(seed["epoch"], seed, ".-", color=colour(k), label=f"run {seed['run'].item()}")
    ax.set(title=title, xlabel="training step", ylabel="shape bias")
    ax.legend(frameon=False)
    return ax


def population_densities(
    result: xr.Dataset, probe_set: str | None = None, layer: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw kernel densities of the bias in the start, middle and end windows, over its values as ticks.

    Kernels are Gaussian, with Scott's width but at least 0.01, and are reflected at 0 and 1.
    Arguments are as in `population_bias`.
    """
    bias, title = _pick(comparable(result)["shape_bias"], probe_set=probe_set, layer=layer)
    ax, grid = axes(ax), np.linspace(0, 1, 401)
    for k, window in enumerate(WINDOWS):
        values = in_window(bias, window).values.ravel()
        width = max(values.std() * len(values) ** -0.2, 0.01)
        gaps = (grid[:, None] - np.concatenate([values, -values, 2 - values])) / width
        density = np.exp(-(gaps**2) / 2).sum(axis=1) / (len(values) * width * np.sqrt(2 * np.pi))
        ax.fill_between(grid, density, color=colour(k), alpha=0.2, linewidth=0)
        ax.plot(grid, density, color=colour(k), label=window)
        ax.plot(values, np.full(len(values), 0.02), "|", color=colour(k), transform=ax.get_xaxis_transform())
    ax.set(title=title, xlabel="shape bias", ylabel="density", xlim=_BIAS_RANGE)
    ax.legend(frameon=False)
    return ax


def bias_against_accuracy(
    result: xr.Dataset, probe_set: str | None = None, layer: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each seed's path through accuracy and bias, with a dot where it ends.

    Arguments are as in `population_bias`.
    """
    bias, title = _pick(variable(result, "shape_bias", "run", "epoch"), probe_set=probe_set, layer=layer)
    x, y = (v.transpose("epoch", "run").values for v in (variable(result, "accuracy", "run", "epoch"), bias))
    ax = axes(ax)
    ax.plot(x, y, color=colour(0), alpha=0.45, linewidth=0.9)
    ax.plot(x[-1], y[-1], "o", color=colour(0), markeredgecolor="white", label="end of training")
    _finish_bias(ax, title, "validation accuracy")
    return ax


def matching_inheritance(result: xr.Dataset, probe_set: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each trained Matching Net's bias against that of the network under it."""
    (network, title), (matching, _) = (_pick(bias, probe_set=probe_set) for bias in matched_pairs(result))
    x, y = (values.values.ravel() for values in xr.broadcast(network, matching))
    ax, ends = axes(ax), (max(min(*x, *y) - 0.05, -0.03), min(max(*x, *y) + 0.05, 1.03))
    ax.plot(ends, ends, ":", color="0.5", label="equal")
    ax.plot(x, y, "o", color=colour(3), markeredgecolor="white", label="Matching Net")
    ax.set(
        title=title, xlabel="bias of the network", ylabel="bias of its Matching Nets", xlim=ends, ylim=ends
    )
    ax.legend(frameon=False)
    return ax


def matching_bias(result: xr.Dataset, probe_set: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the Matching Nets' bias over their own training, in a colour for each network."""
    bias, title = _pick(variable(result, "matching_shape_bias", "run", "matching_epoch"), probe_set=probe_set)
    ax = axes(ax)
    for k in range(bias.sizes["run"]):
        nets = bias.isel(run=k).transpose("matching_epoch", "matching_net")
        lines = ax.plot(bias["matching_epoch"], nets, color=colour(k), linewidth=1.1)
        lines[0].set_label(f"on run {bias['run'].values[k]}" if bias.sizes["run"] <= 6 else "_")
    _finish_bias(ax, title, "Matching Net training step")
    return ax


def _pick(values: xr.DataArray, **wanted: Any) -> tuple[xr.DataArray, str]:
    chosen = {
        dim: values[dim].values[0] if name is None else one_of(dim, name, values[dim].values.tolist())
        for dim, name in wanted.items()
        if dim in values.dims
    }
    return values.sel(chosen), literal(", ".join(map(str, chosen.values())))


def _seeds(ax: Axes, curves: xr.DataArray, shade: str, label: str) -> None:
    curves = curves.transpose("epoch", "run")
    ax.plot(curves["epoch"], curves, color=shade, alpha=0.35, linewidth=0.9)
    started = curves.dropna("run", how="all")
    ax.plot(curves["epoch"], started.mean("run", skipna=False), color=shade, linewidth=2.2, label=label)


def _finish_bias(ax: Axes, title: str, across: str) -> None:
    ax.axhline(0.5, color="0.5", linestyle=":", linewidth=1, label="no preference")
    ax.set(title=title, xlabel=across, ylabel="shape bias", ylim=_BIAS_RANGE)
    ax.legend(frameon=False)


def _task(result: xr.Dataset) -> str:
    ways, shots = result.attrs.get("ways"), result.attrs.get("shots")
    return f"{ways}-way {shots}-shot, nearest neighbour" if ways else "one-shot"
