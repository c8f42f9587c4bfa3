"""Distances between a learner and networks, by block and by initial variance."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from dynamics.core.errors import InputError, listing

from .inputs import variables, words
from .style import axes, dot, family_colours, finish, legend, literal, named, next_colour, reach_zero, styled


def distance_by_block(
    distances: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw ``by_block`` from `distance`, with a line for each value of one swept setting.

    Examples
    --------
    >>> over = {"init_variance": [1e-3, 1]}
    >>> grid = dy.sweep(dy.tasks.hierarchy(), dy.Network(), over, learning_rate=0.1, epochs=200)
    >>> ax = dy.plot.distance_by_block(dy.distance(dy.block_means(grid.sel(init_variance=1), blocks=4), grid))
    """
    (values,) = variables(distances, "distance", "by_block")
    return _lines(axes(ax), values, "block", label, style, ylabel="distance")


def distance_by_variance(
    distances: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw ``overall`` from `distance` against ``init_variance``, with a line for each value of one other setting.

    Examples
    --------
    >>> over = {"init_variance": [1e-3, 1]}
    >>> grid = dy.sweep(dy.tasks.hierarchy(), dy.Network(), over, learning_rate=0.1, epochs=200)
    >>> ax = dy.plot.distance_by_variance(dy.distance(dy.block_means(grid.sel(init_variance=1), blocks=4), grid))
    """
    (values,) = variables(distances, "distance", "overall")
    return _lines(axes(ax), values, "init_variance", label, style, xscale="log", ylabel="overall distance")


def _lines(
    ax: Axes, values: xr.DataArray, along: str, label: str | None, style: dict[str, Any], **settings: str
) -> Axes:
    if along not in values.dims:
        raise InputError(f"These distances have no {along} dimension.")
    others = [str(dim) for dim in values.dims if dim != along and values.sizes[dim] > 1]
    if len(others) > 1:
        raise InputError(
            f"Lines can stand for one of {listing(others)}. Choose the rest, as in .sel({others[0]}=...)."
        )
    lines = values.transpose(*others, ..., along).values.reshape(-1, values.sizes[along])
    names = values[others[0]].values if others else np.array([""])
    places = values[along].values
    across = places if places.dtype.kind in "iuf" else [literal(place) for place in places]
    for line, name, shade in zip(
        lines, names, family_colours(names) if others else [next_colour(ax)], strict=True
    ):
        text = named(label, f"{name:g}" if names.dtype.kind in "iuf" else literal(name))
        ax.plot(across, line, **styled(style, marker="o", markersize=dot(), color=shade, label=text))
    ax.set(xlabel=words(along), **settings)
    reach_zero(ax)
    legend(ax, title=words(others[0]) if others else None)
    return finish(ax)
