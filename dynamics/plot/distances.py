"""Distances between a learner and networks, by block and by initial variance."""

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes

from dynamics.core.errors import InputError, listing

from .style import axes, colour, literal

NAMES = {"init_variance": "initial variance"}


def distance_by_block(distances: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw ``by_block`` from `distance`, with a line for each value of one swept setting."""
    ax = _lines(axes(ax), distances.by_block, "block")
    ax.set_ylabel("distance")
    return ax


def distance_by_variance(distances: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw ``overall`` from `distance` against ``init_variance``, with a line for each value of one other setting."""
    ax = _lines(axes(ax), distances.overall, "init_variance")
    ax.set(xscale="log", ylabel="overall distance")
    return ax


def _lines(ax: Axes, values: xr.DataArray, along: str) -> Axes:
    if along not in values.dims:
        raise InputError(f"These distances have no {along} dimension.")
    others = [str(dim) for dim in values.dims if dim != along and values.sizes[dim] > 1]
    if len(others) > 1:
        raise InputError(
            f"Lines can stand for one of {listing(others)}. Choose the rest, as in .sel({others[0]}=...)."
        )
    lines = values.transpose(*others, ..., along).values.reshape(-1, values.sizes[along])
    labels = values[others[0]].values if others else np.array([""])
    ordered = labels.dtype.kind in "iuf"
    places = values[along].values
    across = places if places.dtype.kind in "iuf" else [literal(place) for place in places]
    for index, (line, label) in enumerate(zip(lines, labels, strict=True)):
        shade = colormaps["viridis"](0.9 * index / len(labels)) if ordered else colour(index)
        ax.plot(
            across,
            line,
            marker="o",
            markersize=4,
            color=shade,
            label=f"{label:g}" if ordered else literal(label),
        )
    if others:
        ax.legend(title=NAMES.get(others[0], others[0]), frameon=False, fontsize="small")
    ax.set_xlabel(NAMES.get(along, along))
    ax.set_ylim(bottom=0)
    return ax
