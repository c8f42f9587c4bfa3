"""What the theory explains about a task or a network as a whole: categories, and rich against lazy learning."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dynamics.core.checks import one_of

from .inputs import variables
from .style import axes, colour, mode_colour, row_of_axes, short

MOST_BARS = 24


def typicality(graded: xr.Dataset, mode: int = 1, ax: list[Axes] | None = None) -> np.ndarray:
    """One mode of `theory.typicality` on two axes: its most typical stimuli and its prototype, at both ends."""
    loadings = variables(graded, "theory.typicality", "typicality", "prototype")
    one_of("mode", mode, graded["mode"].to_numpy().tolist())
    bars = min(MOST_BARS, max(len(loading) for loading in loadings))
    grid = row_of_axes(ax, 2, (4.0, 1.2 + 0.15 * bars))
    for each, loading in zip(grid, loadings, strict=True):
        column = loading.sel(mode=mode)
        order = np.argsort(column.to_numpy().round(12), kind="stable")
        column = column[order if len(order) <= bars else np.r_[order[: bars // 2], order[-bars // 2 :]]]
        each.barh(range(len(column)), column, color=mode_colour(mode - 1))
        each.set_yticks(
            range(len(column)), [short(name) for name in column[column.dims[0]].to_numpy()], size=7
        )
        each.axvline(0, color="0.3", linewidth=0.8)
        each.set(
            xlabel=f"{loading.name} on mode {mode}", ylabel=column.dims[0], ylim=(-0.7, len(column) - 0.3)
        )
    return grid


def category_coherence(categories: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each category of `theory.category_coherence` against the threshold of 1."""
    (coherence,) = variables(categories, "theory.category_coherence", "coherence")
    ax, values = axes(ax, (7.5, 1.3 + 0.25 * len(coherence))), coherence.to_numpy()
    longest = 1.1 * values[np.isfinite(values)].max(initial=1)
    ax.barh(range(len(values)), np.minimum(values, longest), color=colour(0))
    ax.axvline(1, color=colour(1), linestyle="--", linewidth=1)
    ax.set_yticks(range(len(values)), [short(name, 56) for name in coherence["category"].to_numpy()], size=8)
    ax.set(xlabel="coherence (learnable above the line)", ylabel="category", xlim=(0, longest))
    ax.invert_yaxis()
    return ax


def rich_to_lazy(passage: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The kernel's movement and the hidden layer's alignment with the task, from `theory.rich_to_lazy`."""
    distance, alignment = variables(passage, "theory.rich_to_lazy", "kernel_distance", "task_alignment")
    ax, name = axes(ax), str(distance.dims[0])
    values, label = distance[name].to_numpy(), name.replace("_", " ")
    if (values < 0).all():
        values, label = -values, "imbalance towards the first layer, −λ"
    ax.plot(values, distance, "o-", color=colour(0), ms=3, label="distance from first to last kernel")
    ax.plot(
        values, alignment, "s-", color=colour(1), ms=3, label="hidden similarity's alignment with the task"
    )
    if (values > 0).all():
        ax.set_xscale("log")
    elif values.any():
        ax.set_xscale("symlog", linthresh=np.abs(values[values != 0]).min())
    ax.set(xlabel=label, ylabel="cosine, or one minus it", ylim=(-0.03, 1.03))
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
