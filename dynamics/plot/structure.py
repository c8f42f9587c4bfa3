"""What the theory explains about a task or a network as a whole: categories, and rich against lazy learning."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dynamics.core.checks import one_of

from .inputs import variables, words
from .style import (
    GREY,
    SeveralAxes,
    axes,
    colour,
    dot,
    finish,
    inches,
    legend,
    lines_of_text,
    mode_colour,
    named,
    row_of_axes,
    short,
    styled,
    width,
)

MOST_BARS = 24


def typicality(
    graded: xr.Dataset,
    mode: int = 1,
    ax: SeveralAxes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> np.ndarray:
    """One mode of `theory.typicality` on two axes: its most typical stimuli and its prototype, at both ends.

    Examples
    --------
    >>> grid = dy.plot.typicality(dy.theory.typicality(dy.tasks.hierarchy()), mode=2)
    """
    loadings = variables(graded, "theory.typicality", "typicality", "prototype")
    one_of("mode", mode, graded["mode"].to_numpy().tolist())
    bars = min(MOST_BARS, max(len(loading) for loading in loadings))
    grid = row_of_axes(ax, 2, (4.0, 1.2 + 0.15 * bars))
    for each, loading in zip(grid, loadings, strict=True):
        column, bars = loading.sel(mode=mode), min(MOST_BARS, lines_of_text(each)[1])
        order = np.argsort(column.to_numpy().round(12), kind="stable")
        column = column[order if len(order) <= bars else np.r_[order[: bars // 2], order[-bars // 2 :]]]
        each.barh(
            range(len(column)), column, **styled(style, Patch, color=mode_colour(mode - 1), label=label)
        )
        each.set_yticks(
            range(len(column)), [short(name) for name in column[column.dims[0]].to_numpy()], size="x-small"
        )
        each.axvline(0, color=GREY, linewidth=width(0.5))
        each.set(
            xlabel=f"{loading.name} on mode {mode}", ylabel=column.dims[0], ylim=(-0.7, len(column) - 0.3)
        )
    legend(grid[0])
    return finish(grid)


def category_coherence(
    categories: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Each category of `theory.category_coherence` against the threshold of 1.

    Examples
    --------
    >>> ax = dy.plot.category_coherence(dy.theory.category_coherence(dy.tasks.hierarchy(depth=3)))
    """
    (coherence,) = variables(categories, "theory.category_coherence", "coherence")
    ax, values = axes(ax, (7.5, 1.3 + 0.25 * len(coherence))), coherence.to_numpy()
    longest = 1.1 * values[np.isfinite(values)].max(initial=1)
    ax.barh(
        range(len(values)), np.minimum(values, longest), **styled(style, Patch, color=colour(0), label=label)
    )
    ax.axvline(1, color=colour(1), linestyle="--", linewidth=width(0.7))
    ax.set_yticks(
        range(len(values)),
        [short(name, int(7.5 * inches(ax)[0])) for name in coherence["category"].to_numpy()],
        size="small",
    )
    ax.set(xlabel="coherence\n(learnable above 1)", ylabel="category", xlim=(0, longest))
    ax.yaxis.set_inverted(True)
    legend(ax)
    return finish(ax)


def rich_to_lazy(
    passage: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """The kernel's movement and the hidden layer's alignment with the task, from `theory.rich_to_lazy`.

    Examples
    --------
    >>> passage = dy.theory.rich_to_lazy(dy.tasks.hierarchy(), dy.Network(init="aligned"))
    >>> ax = dy.plot.rich_to_lazy(passage)
    """
    distance, alignment = variables(passage, "theory.rich_to_lazy", "kernel_distance", "task_alignment")
    ax, name = axes(ax), str(distance.dims[0])
    values, across = distance[name].to_numpy(), words(name)
    if (values < 0).all():
        values, across = -values, "imbalance towards the first layer, −λ"
    series = (
        (distance, "o", "distance that the kernel moves"),
        (alignment, "s", "hidden alignment with the task"),
    )
    for index, (curve, marker, text) in enumerate(series):
        look = styled(style, color=colour(index), marker=marker, ms=dot(0.75), label=named(label, text))
        ax.plot(values, curve, **look)
    if (values > 0).all():
        ax.set_xscale("log")
    elif values.any():
        ax.set_xscale("symlog", linthresh=np.abs(values[values != 0]).min())
    ax.set(xlabel=across, ylabel="cosine, or one minus it", ylim=(-0.03, 1.03))
    legend(ax)
    return finish(ax)
