"""Figures of a population of networks: those of Ritter et al. (2017)."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

from dynamics.core.checks import one_of
from dynamics.plot.style import (
    FAINT,
    GREY,
    LINES,
    axes,
    colour,
    dot,
    family_colours,
    finish,
    legend,
    literal,
    named,
    next_colour,
    styled,
    width,
)
from dynamics.vision.analysis.seeds import (
    LEAST_GAIN,
    WINDOWS,
    comparable,
    in_window,
    matched_pairs,
    matching_gain,
    variable,
)

_BIAS_RANGE = (-0.03, 1.03)


def population_bias(
    result: xr.Dataset,
    probe_set: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw shape bias over training: a thin line for each seed, and their mean.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    probe_set, layer
        Which to draw. The default is the first.
    ax, label, **style
        Axes to draw on, a name for the legend, and matplotlib's keywords for lines.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.population_bias(vision.train(small, runs=2, steps=2, triples=triples))
    """
    bias, title = _pick(variable(result, "shape_bias", "run", "epoch"), probe_set=probe_set, layer=layer)
    ax = axes(ax)
    _seeds(ax, bias, styled(style, color=next_colour(ax), label=label or "mean"))
    return _finish_bias(ax, title, "training step")


def population_accuracy(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw validation accuracy and one-shot accuracy over training, for each seed and their mean.

    Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.population_accuracy(vision.train(small, runs=2, steps=2, triples=triples))
    """
    ax = axes(ax)
    measures = {
        "validation": variable(result, "accuracy", "run", "epoch"),
        _task(result): result.get("one_shot_accuracy"),
    }
    for line, (name, curves) in zip(LINES, measures.items(), strict=False):
        if curves is not None and curves.notnull().any():
            _seeds(ax, curves, styled(style, color=next_colour(ax), linestyle=line, label=named(label, name)))
    ax.set(xlabel="training step", ylabel="accuracy")
    return _finish_share(ax)


def population_fluctuation(
    result: xr.Dataset,
    probe_set: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw three seeds through the second half of training, over a band of ±1 SD across all seeds.

    They are the seeds with the lowest, the median and the highest bias. Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.population_fluctuation(vision.train(small, runs=2, steps=2, triples=triples))
    """
    bias, title = _pick(comparable(result)["shape_bias"], probe_set=probe_set, layer=layer)
    bias, ax = in_window(bias, "end", 0.5), axes(ax)
    if bias.sizes["run"] > 1:
        mean, sd = bias.mean("run"), bias.std("run", ddof=1)
        band = (mean - sd).clip(0, 1), (mean + sd).clip(0, 1)
        ax.fill_between(
            bias["epoch"], *band, color=FAINT, alpha=0.5, linewidth=0, label=named(label, "mean ± SD")
        )
    order = np.argsort(bias.mean("epoch").values)
    for place in dict.fromkeys(order[[0, len(order) // 2, -1]]):
        seed = bias.isel(run=place)
        name = named(label, f"run {seed['run'].item()}")
        ax.plot(
            seed["epoch"],
            seed,
            **styled(style, color=next_colour(ax), marker="o", markersize=dot(0.7), label=name),
        )
    ax.set(title=title, xlabel="training step", ylabel="shape bias")
    return _finish_share(ax)


def population_densities(
    result: xr.Dataset,
    probe_set: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw kernel densities of the bias in the start, middle and end windows, over its values as ticks.

    Kernels are Gaussian, with Scott's width but at least 0.01, and are reflected at 0 and 1.
    Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.population_densities(vision.train(small, runs=2, steps=2, triples=triples))
    """
    bias, title = _pick(comparable(result)["shape_bias"], probe_set=probe_set, layer=layer)
    ax, grid = axes(ax), np.linspace(0, 1, 401)
    for k, window in enumerate(WINDOWS):
        values = in_window(bias, window).values.ravel()
        sd = max(values.std() * len(values) ** -0.2, 0.01)
        gaps = (grid[:, None] - np.concatenate([values, -values, 2 - values])) / sd
        density = np.exp(-(gaps**2) / 2).sum(axis=1) / (len(values) * sd * np.sqrt(2 * np.pi))
        look = styled(style, color=colour(k), linestyle=LINES[2 - k], label=named(label, window))
        ax.fill_between(grid, density, color=look["color"], alpha=0.2, linewidth=0)
        ax.plot(grid, density, **look)
        ax.plot(
            values, np.full(len(values), 0.02), "|", color=look["color"], transform=ax.get_xaxis_transform()
        )
    ax.set(title=title, xlabel="shape bias", ylabel="density", xlim=_BIAS_RANGE)
    legend(ax)
    return finish(ax)


def bias_against_accuracy(
    result: xr.Dataset,
    probe_set: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw each seed's path through accuracy and bias, with a dot where it ends.

    Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.bias_against_accuracy(vision.train(small, runs=2, steps=2, triples=triples))
    """
    bias, title = _pick(variable(result, "shape_bias", "run", "epoch"), probe_set=probe_set, layer=layer)
    x, y = (v.transpose("epoch", "run").values for v in (variable(result, "accuracy", "run", "epoch"), bias))
    ax = axes(ax)
    look = styled(style, color=next_colour(ax), alpha=0.45, linewidth=width(0.6))
    ax.plot(x, y, **look)
    ends = styled(style, color=look["color"], marker="o", markersize=dot(1.3))
    ends["linestyle"] = "none"
    ax.plot(x[-1], y[-1], **ends, label=named(label, "end of training"))
    ax.xaxis.set_major_locator(_ShareLocator())
    return _finish_bias(ax, title, "validation accuracy")


def matching_inheritance(
    result: xr.Dataset,
    probe_set: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw each trained Matching Net's bias against that of the network under it.

    One that did not clearly learn is hollow. Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.matching_inheritance(vision.train(small, runs=2, steps=2, triples=triples))
    """
    (network, title), (matching, _) = (_pick(bias, probe_set=probe_set) for bias in matched_pairs(result))
    learned = xr.ones_like(matching, bool)
    if "matching_one_shot_accuracy" in result:
        learned = learned & (matching_gain(result) >= LEAST_GAIN)
    x, y, clear = (values.values.ravel() for values in xr.broadcast(network, matching, learned))
    ax = axes(ax)
    look = styled(style, color=next_colour(ax), marker="o", markersize=dot(1.3), linestyle="none")
    for chosen, name, fill in (clear, "Matching Net", "full"), (~clear, "did not clearly learn", "none"):
        if chosen.any():
            ax.plot(x[chosen], y[chosen], **styled(look, fillstyle=fill), label=named(label, name))
    ends = max(min(*x, *y) - 0.05, 0), min(max(*x, *y) + 0.05, 1)
    ax.plot(ends, ends, ":", color=GREY, linewidth=width(0.6), label="equal")
    ax.set(title=title, xlabel="bias of the network", ylabel="bias of its Matching Nets")
    ax.xaxis.set_major_locator(_ShareLocator())
    return _finish_share(ax)


def matching_bias(
    result: xr.Dataset,
    probe_set: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw the Matching Nets' bias over their own training, in a colour for each network.

    Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.matching_bias(vision.train(small, runs=2, steps=2, triples=triples))
    """
    bias, title = _pick(variable(result, "matching_shape_bias", "run", "matching_epoch"), probe_set=probe_set)
    ax = axes(ax)
    _nets(ax, bias, label, style)
    return _finish_bias(ax, title, "Matching Net training step")


def matching_accuracy(
    result: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw the Matching Nets' one-shot accuracy over their training, less the nearest neighbour's on their network.

    Arguments are as in `population_bias`.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16, "options": {"width": 4}}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> ax = dy.plot.matching_accuracy(vision.train(small, runs=2, steps=2, triples=triples))
    """
    curves = variable(result, "matching_one_shot_accuracy", "run", "matching_epoch")
    nearest = variable(result, "one_shot_accuracy", "run", "epoch").isel(epoch=-1, drop=True)
    ax = axes(ax)
    _nets(ax, curves - nearest, label, style)
    ax.axhline(0, color=GREY, linestyle=":", linewidth=width(0.6), label="nearest neighbour")
    ax.set(xlabel="Matching Net training step", ylabel="gain in one-shot accuracy")
    legend(ax)
    return finish(ax)


def _pick(values: xr.DataArray, **wanted: Any) -> tuple[xr.DataArray, str]:
    chosen = {
        dim: values[dim].values[0] if name is None else one_of(dim, name, values[dim].values.tolist())
        for dim, name in wanted.items()
        if dim in values.dims
    }
    return values.sel(chosen), literal(", ".join(map(str, chosen.values())))


def _seeds(ax: Axes, curves: xr.DataArray, look: dict[str, Any]) -> None:
    curves = curves.transpose("epoch", "run")
    look = {"linewidth": width(1.4), "marker": "o" if curves.sizes["epoch"] == 1 else None} | look
    ax.plot(curves["epoch"], curves, color=look["color"], alpha=0.35, linewidth=0.4 * look["linewidth"])
    ax.plot(curves["epoch"], curves.dropna("run", how="all").mean("run", skipna=False), **look)


def _nets(ax: Axes, curves: xr.DataArray, label: str | None, style: dict[str, Any]) -> None:
    runs = curves["run"].values
    for k, shade in enumerate(family_colours(runs)):
        nets = curves.isel(run=k).transpose("matching_epoch", "matching_net")
        lines = ax.plot(curves["matching_epoch"], nets, **styled(style, color=shade, linewidth=width(0.8)))
        if 1 < len(runs) <= 6:
            lines[0].set_label(named(label, f"on run {runs[k]}"))
        elif not k:
            lines[0].set_label(label or "Matching Nets")


def _finish_bias(ax: Axes, title: str, across: str) -> Axes:
    ax.set(title=title, xlabel=across, ylabel="shape bias", ylim=_BIAS_RANGE)
    legend(ax)
    return finish(ax)


def _finish_share(ax: Axes) -> Axes:
    ax.yaxis.set_major_locator(_ShareLocator())
    legend(ax)
    return finish(ax)


class _ShareLocator(AutoLocator):
    """Ticks for a share, whose axis has margins but no values outside 0 to 1."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return ticks[(ticks > -1e-9) & (ticks < 1 + 1e-9)]


def _task(result: xr.Dataset) -> str:
    ways, shots = result.attrs.get("ways"), result.attrs.get("shots")
    return f"{ways}-way {shots}-shot" if ways else "one-shot"
