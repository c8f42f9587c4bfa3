"""People's learning, block by block: accuracy, mode strengths and the SVD of their responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dynamics.core.errors import InputError, listing
from dynamics.human.scores import group_accuracy

from .curves import learning_curves
from .inputs import only, variables
from .matrices import MOST_MODES, heatmap
from .style import (
    GREY,
    LINES,
    MARKERS,
    PALETTE,
    SeveralAxes,
    axes,
    colour,
    dot,
    family_colours,
    finish,
    inches,
    ink,
    legend,
    literal,
    named,
    next_colour,
    row_of_axes,
    styled,
    width,
)


def accuracy(
    values: xr.DataArray | xr.Dataset,
    fitted: xr.DataArray | None = None,
    ax: Axes | SeveralAxes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Any:
    """Draw the mean accuracy by block with its standard error, one colour for each level, and chance.

    Where the number of participants changes from block to block, it is shown along the top.

    Parameters
    ----------
    values
        From `accuracy` or `group_accuracy`. A network's result is drawn by `learning_curves`, with its held-out sets.
    fitted
        A model's (block, level) accuracy, drawn as lines under the points. It can have a ``group`` dimension.
    ax
        One axes, or one for each group. On one axes, each group has its own line style, or its own colour if there
        is a single level.
    label, **style
        A name for the legend, and keywords of matplotlib's ``errorbar``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> ax = dy.plot.accuracy(dy.accuracy(trials, task))
    """
    if "epoch" in getattr(values, "dims", ()) and "block" not in values.dims:
        return learning_curves(values, variable="accuracy", ax=axes(ax), label=label, **style)  # type: ignore[arg-type]
    groups = _groups(values)
    if fitted is not None and "group" in fitted.dims and set(groups) - set(map(str, fitted["group"].values)):
        raise InputError(f"fitted must have the groups of the data: {listing(groups)}.")
    if ax is None or isinstance(ax, Axes):
        return finish(_accuracy(axes(ax), groups, fitted, label, style))
    grid = row_of_axes(ax, len(groups), (0, 0))
    for each, (name, group) in zip(grid, groups.items(), strict=True):
        _accuracy(each, {name: group}, fitted, label, style).set_title(literal(name), fontsize="medium")
    return finish(grid)


def _groups(values: xr.DataArray | xr.Dataset) -> dict[str, xr.Dataset]:
    """The `group_accuracy` of each group by its name, which is empty if there are no groups."""
    if (
        isinstance(values, xr.DataArray)
        and "group" in values.coords
        and values["group"].dims == ("participant",)
    ):
        names = values["group"].values
        return {
            str(name): group_accuracy(values.isel(participant=names == name)) for name in dict.fromkeys(names)
        }
    whole = values if isinstance(values, xr.Dataset) else group_accuracy(values)
    only(variables(whole, "group_accuracy", "mean", "sem")[0], "block", "level", "group")
    whole = whole.expand_dims([dim for dim in ("block", "level") if dim not in whole.dims])
    if "group" not in whole["mean"].dims:
        return {"": whole}
    return {str(name): whole.isel(group=index) for index, name in enumerate(whole["group"].values)}


def _accuracy(
    ax: Axes,
    groups: dict[str, xr.Dataset],
    fitted: xr.DataArray | None,
    label: str | None,
    style: dict[str, Any],
) -> Axes:
    first = next(iter(groups.values()))
    across, levels = time_axis(ax, first["block"]), first.get_index("level")
    counts = {
        name: own["participants"].max("level").values for name, own in groups.items() if "participants" in own
    }
    varies, by_level = any(np.ptp(count) for count in counts.values()), len(levels) > 1
    shades = (
        family_colours(levels if by_level else list(groups))
        if by_level or len(groups) > 1
        else [next_colour(ax)]
    )
    keys: dict[int, Line2D] = {}
    group_keys = []
    for place, (name, group) in enumerate(groups.items()):
        dashes = LINES[place % len(LINES) if by_level else 0]
        mark = {"marker": MARKERS[place % len(MARKERS)], "ms": dot(), "ls": dashes}
        for index, level in enumerate(levels):
            own, shade = group.isel(level=index), shades[index if by_level else place]
            look = styled(style, color=shade, **mark)
            points = look if fitted is None else look | {"linestyle": "none"}
            ax.errorbar(across, own["mean"], own["sem"], **{"capsize": 2, "elinewidth": width(0.6)} | points)
            if fitted is not None:
                model = fitted.isel(level=index)
                if "group" in model.dims:
                    model = model.isel(group=list(map(str, model["group"].values)).index(name))
                ax.plot(
                    across,
                    model,
                    **{key: look[key] for key in look if key in ("color", "linestyle", "linewidth")},
                )
            if by_level or len(groups) == 1:
                word = literal(level) if isinstance(level, str) else f"level {level}"
                text = named(label, word if by_level or not label else None)
                keys.setdefault(index, Line2D([], [], color=look["color"], marker="o", ms=dot(), label=text))
        if len(groups) > 1:
            sizes = (
                f" (N = {counts[name].max()} to {counts[name].min()})"
                if varies and np.ptp(counts[name])
                else ""
            )
            text = named(None if by_level else label, f"{literal(name)}{sizes}")
            group_keys.append(
                Line2D([], [], **styled(mark, color=ink() if by_level else look["color"], label=text))
            )
    ax.set_ylabel("accuracy (mean ± SEM)")
    if varies:
        show_counts(ax, across, sum(counts.values()))
    legend(
        ax, [*list(keys.values())[: len(PALETTE)], *group_keys, *_chance(ax, list(groups.values()), shades)]
    )
    return ax


def _chance(ax: Axes, groups: list[xr.Dataset], shades: list[Any]) -> list[Line2D]:
    if "chance" not in groups[0].coords:
        return []
    chance = np.array([np.atleast_1d(group["chance"].values) for group in groups])
    dashed: dict[str, Any] = {"linestyle": (0, (2, 2)), "linewidth": width(0.6)}
    if np.ptp(chance) < 0.01:
        ax.axhline(chance.mean(), color=GREY, **dashed)
    else:
        for shade, column in zip(shades, chance.T if chance.shape[1] > 1 else chance, strict=False):
            for value in [column.mean()] if np.ptp(column) < 0.01 else column:
                ax.axhline(value, color=shade, **dashed)
    return [Line2D([], [], color=GREY, label="chance", **dashed)]


def show_counts(ax: Axes, across: np.ndarray, counts: Any) -> None:
    """Write how many participants have data along the top, for the first and last block and some between."""
    shown = np.arange(len(across))[:: -(-len(across) // int(2.5 * inches(ax)[0]))]
    shown[-1] = len(across) - 1
    top = ax.secondary_xaxis("top")
    top.set_ticks(across[shown], [f"{count:,}" for count in counts[shown]], fontsize="small")
    top.set_xlabel("participants", fontsize="small")


def group_modes(modes: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any) -> Axes:
    """Draw the mode strengths of `group_modes` with their bands, and dotted lines where learning ends.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> ax = dy.plot.group_modes(dy.group_modes(dy.response_matrices(trials, task), task))
    """
    strength = variables(modes, "group_modes", "mode_strength", "low", "high", "target_strength")[0]
    strength, ax = only(strength, "block", "mode"), axes(ax)
    across = time_axis(ax, modes["block"])
    for index, name in distinct_series(strength.transpose("block", "mode")):
        own = modes.isel(mode=index).squeeze([dim for dim in modes["low"].dims if dim not in strength.dims])
        look = styled(style, color=colour(index), marker="o", markersize=dot(), label=named(label, name))
        ax.plot(across, own["mode_strength"], **look)
        ax.fill_between(across, own["low"], own["high"], color=look["color"], alpha=0.2, linewidth=0)
        ax.axhline(own["target_strength"].item(), color=look["color"], linestyle=":", linewidth=width(0.6))
    ax.set_ylabel("mode strength")
    legend(ax)
    return finish(ax)


def response_svd(
    svd: xr.Dataset, blocks: Sequence[Any] | None = None, ax: SeveralAxes | None = None, **style: Any
) -> np.ndarray:
    """Draw `response_svd` for some blocks, by default the first and last: a row of response, U, S and V.

    `style` holds keywords of matplotlib's ``imshow``, such as ``cmap``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> grid = dy.plot.response_svd(dy.response_svd(dy.response_matrices(trials, task), task), blocks=[4])
    """
    only(variables(svd, "response_svd", "singular_value", "group_response", "u", "v")[0], "block", "mode")
    labels = svd.get_index("block")
    blocks = list(labels[[0, -1]].unique() if blocks is None else blocks)
    if unknown := [block for block in blocks if block not in labels]:
        raise InputError(f"There is no block {listing(unknown)}. The blocks are {listing(labels)}.")
    height = min(5.0, max(2.5, 1.2 + 0.13 * svd.sizes["feature"]))
    grid = row_of_axes(None, 4 * len(blocks), (2.7, height), 4) if ax is None else np.asarray(ax, object)
    if grid.size != 4 * len(blocks):
        raise InputError(f"ax must hold {4 * len(blocks)} axes, four for each block, not {grid.size}.")
    leading = svd.isel(mode=slice(MOST_MODES))
    for row, block in zip(grid.reshape(-1, 4), blocks, strict=True):
        own = leading.sel(block=block)
        image = heatmap(row[0], own["group_response"].transpose("feature", "stimulus"), 1, **style)
        heatmap(row[1], own["u"], 1, row_names=False, **style)
        heatmap(row[3], own["v"], 1, **style)
        row[2].bar(own["mode"], own["singular_value"], color=[colour(i) for i in range(own.sizes["mode"])])
        row[2].set(
            xlabel="mode", xticks=own["mode"], ylim=(0, 1.05 * float(svd["singular_value"].max()) or 1)
        )
        for each, title in zip(row, (f"block {literal(block)}", "U", "singular values", "V"), strict=True):
            each.set_title(title, fontsize="medium")
    grid.flat[0].figure.colorbar(image, ax=grid.ravel().tolist(), shrink=0.5, label="response or loading")
    return finish(grid.reshape(-1, 4) if ax is None else grid)


def time_axis(ax: Axes, time: xr.DataArray) -> np.ndarray:
    """Label the x axis with blocks or epochs, and return their positions on it."""
    ax.set_xlabel(str(time.name))
    numeric = time.dtype.kind in "iuf"
    places = time.values if numeric else np.arange(len(time))
    if time.name == "block":
        every = -(-len(time) // max(2, int(2.4 * inches(ax)[0])))
        ax.set_xticks(places[::every], [literal(label) for label in time.values[::every]])
        ax.tick_params(axis="x", labelrotation=0 if numeric else 30)
    return places


def distinct_series(values: xr.DataArray) -> list[tuple[int, str]]:
    """The position and name of the first few (time, series) columns, with tied modes as one."""
    dim, labels = values.dims[1], values.get_index(values.dims[1])
    columns = values.values.T
    starts = [i for i in range(len(labels)) if not i or dim != "mode" or (columns[i] != columns[i - 1]).any()]
    ends = [*starts[1:], len(labels)]
    return [
        (
            first,
            f"{dim} {literal(labels[first])}"
            if end - first == 1
            else f"modes {labels[first]}–{labels[end - 1]}",
        )
        for first, end in zip(starts, ends, strict=True)
    ][: len(PALETTE)]
