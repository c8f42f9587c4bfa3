"""Matrices as images: a task's SVD, and a learner's outputs and similarities over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from dynamics.core.errors import InputError
from dynamics.tasks.modes import task_svd
from dynamics.tasks.task import Task

from .inputs import over_time, variables
from .style import SeveralAxes, finish, lines_of_text, literal, mode_colour, row_of_axes, short, styled

MOST_NAMES = 40
MOST_MODES = 12
MOST_BARS = 200


def svd(task: xr.Dataset | Task, ax: SeveralAxes | None = None, **style: Any) -> np.ndarray:
    """Draw the leading modes of `task_svd`, or of a task, on three axes: U, the strengths and V.

    `style` holds keywords of matplotlib's ``imshow``, such as ``cmap``.

    Examples
    --------
    >>> grid = dy.plot.svd(dy.tasks.hierarchy(), cmap="PuOr")
    """
    found = task_svd(task) if isinstance(task, Task) else task
    if not variables(found, "task_svd", "target_strength", "feature_loading", "input_loading")[0].size:
        raise InputError(
            "The task has no modes, since its targets are uncorrelated with its inputs, as in XOR."
        )
    leading = found.isel(mode=slice(MOST_MODES))
    features, inputs = _most_telling(leading.feature_loading), _most_telling(leading.input_loading)
    grid = row_of_axes(ax, 3, (4.0, max(3.2, 1.1 + 0.13 * max(len(features), len(inputs)))))
    for each, loading, name in ((grid[0], features, "feature"), (grid[2], inputs, "input")):
        image = heatmap(each, loading, float(abs(loading.values).max(initial=1e-12)), **style)
        each.figure.colorbar(image, ax=each, shrink=0.7, label="loading")
        shown = "" if len(loading) == found.sizes[name] else f" (top {len(loading)} of {found.sizes[name]})"
        each.set_title(f"{'U' if name == 'feature' else 'V'}: {name}s{shown}", fontsize="medium")
    strength = found.target_strength
    shades = [
        mode_colour(index)
        for index in np.searchsorted(-found.correlation_strength, -found.correlation_strength)
    ]
    grid[1].bar(strength.mode[:MOST_BARS], strength[:MOST_BARS], color=shades)
    grid[1].set(xlabel="mode", ylabel="strength when learned")
    grid[1].xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return finish(grid)


def outputs(
    result: xr.Dataset | xr.DataArray,
    epochs: Sequence[int] | None = None,
    ax: SeveralAxes | None = None,
    **style: Any,
) -> np.ndarray:
    """Draw the mean ``output`` matrix at the records nearest to `epochs`, on one axes each.

    By default they are five epochs between which the matrix changes by equal amounts. Matrices by ``block``
    can be drawn too. `style` holds keywords of matplotlib's ``imshow``, such as ``cmap``.

    Examples
    --------
    >>> result = dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.1, epochs=300)
    >>> grid = dy.plot.outputs(result, epochs=[50, 300])
    """
    values = over_time(result, "output", "stimulus", "feature").transpose(..., "feature", "stimulus")
    size = 2.5, min(6.5, max(3.0, 1.6 + 0.13 * values.sizes["feature"]))
    return _in_steps(values, epochs, (0, 0.25, 0.5, 0.75, 1), ax, size, style)


def hidden_similarity(
    result: xr.Dataset, epochs: Sequence[int] | None = None, ax: SeveralAxes | None = None, **style: Any
) -> np.ndarray:
    """Draw the mean ``hidden_similarity`` as `outputs` draws the outputs, by default at four epochs.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network()
    >>> result = dy.simulate(task, net, learning_rate=0.1, epochs=300, record="hidden_similarity")
    >>> grid = dy.plot.hidden_similarity(result, epochs=[50, 300])
    """
    values = over_time(result, "hidden_similarity", "stimulus", "other_stimulus")
    size = 3.0, 3.0 + 0.05 * min(values.sizes["stimulus"], MOST_NAMES)
    return _in_steps(values, epochs, (0.25, 0.5, 0.75, 1), ax, size, style)


def _in_steps(
    values: xr.DataArray,
    epochs: Sequence[int] | None,
    shares: Sequence[float],
    ax: SeveralAxes | None,
    size: tuple[float, float],
    style: dict[str, Any],
) -> np.ndarray:
    """A matrix at `epochs`, or else where it has come these `shares` of its way."""
    time = "epoch" if "epoch" in values.dims else "block"
    values = values.mean([dim for dim in ("run", "participant") if dim in values.dims]).transpose(time, ...)
    if epochs is None:
        path = np.cumsum(np.linalg.norm(np.diff(values, axis=0, prepend=values[:1]), axis=(1, 2)))
        chosen = values[np.unique([*np.searchsorted(path, path[-1] * np.array(shares[:-1])), len(path) - 1])]
    else:
        chosen = values.sel({time: list(epochs)}, method="nearest")
    longest = max(len(short(name)) for name in chosen[chosen.dims[1]].values)
    grid = row_of_axes(ax, len(chosen), size, margin=0.055 * longest)
    for place, (each, matrix) in enumerate(zip(grid, chosen, strict=True)):
        spot = each.get_subplotspec()
        leftmost = place == 0 or (spot is not None and spot.is_first_col())
        image = heatmap(each, matrix, float(abs(chosen).max()) or 1.0, row_names=leftmost, **style)
        each.set_title(f"{time} {literal(matrix[time].item())}", fontsize="medium")
    grid[0].figure.colorbar(image, ax=list(grid), shrink=0.7, label=str(values.name).replace("_", " "))
    return finish(grid)


def heatmap(ax: Axes, matrix: xr.DataArray, limit: float, row_names: bool = True, **style: Any) -> AxesImage:
    """Draw a labelled matrix, with red above zero and blue below."""
    scale = {} if "norm" in style else {"vmin": -limit, "vmax": limit}
    image = ax.imshow(
        matrix.values,
        **styled(style, AxesImage, cmap="RdBu_r", aspect="auto", interpolation="nearest", **scale),
    )
    across, down = lines_of_text(ax)
    rows, columns = matrix.dims
    upright = matrix[columns].dtype.kind in "iu"
    _name(ax.xaxis, matrix[columns], min(MOST_NAMES, int((0.5 if upright else 0.75) * across) + 1))
    _name(ax.yaxis, matrix[rows], min(MOST_NAMES, down))
    if not row_names:
        ax.set(yticks=[], ylabel="")
    if not upright:
        ax.tick_params(axis="x", labelrotation=90)
    ax.spines[:].set_visible(False)
    return image


def _name(axis: Axis, labels: xr.DataArray, most: int) -> None:
    every = -(-len(labels) // most) or 1
    shown, name = [short(label) for label in labels.values[::every]], str(labels.name).removeprefix("other_")
    axis.set_ticks(
        range(0, len(labels), every), shown, fontsize="x-small" if len(shown) > min(10, most / 2) else "small"
    )
    axis.set_label_text(name if every == 1 or labels.dtype.kind in "iu" else f"{name}\n(1 in {every} named)")


def _most_telling(loading: xr.DataArray) -> xr.DataArray:
    """The rows that load most on any of the modes, in their own order."""
    return loading[
        np.sort(np.argsort(-abs(loading.values).max(axis=1, initial=0), kind="stable")[:MOST_NAMES])
    ]
