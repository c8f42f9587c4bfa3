"""People's learning, block by block: accuracy, mode strengths and the SVD of their responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dynamics.core.errors import InputError, listing
from dynamics.human.scores import group_accuracy

from .inputs import variables
from .matrices import MOST_MODES, heatmap
from .style import GREY, PALETTE, axes, colour, literal, panels


def accuracy(
    values: xr.DataArray | xr.Dataset, fitted: xr.DataArray | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the mean accuracy by block with its standard error, one colour for each level, and chance.

    Parameters
    ----------
    values
        From `accuracy` or `group_accuracy`.
    fitted
        A model's (block, level) accuracy, drawn as lines under the points.
    """
    group = values if isinstance(values, xr.Dataset) else group_accuracy(values)
    variables(group, "group_accuracy", "mean", "sem")
    ax = axes(ax)
    across, levels = time_axis(ax, group["block"]), group.get_index("level")
    keys = []
    for index, level in enumerate(levels):
        own, shade = group.isel(level=index), colour(index)
        line = "-" if fitted is None else "none"
        ax.errorbar(
            across, own["mean"], own["sem"], color=shade, marker="o", markersize=4, capsize=2, ls=line
        )
        if fitted is not None:
            ax.plot(across, fitted.isel(level=index), color=shade)
        name = literal(level) if isinstance(level, str) else f"level {level}"
        keys.append(Line2D([], [], color=shade, marker="o", markersize=4, label=name))
    if "chance" in group.coords:
        chance = np.atleast_1d(group["chance"].values)
        shared = np.ptp(chance) < 0.01
        for index, value in enumerate([chance.mean()] if shared else chance):
            ax.axhline(value, color=GREY if shared else colour(index), linestyle="--", linewidth=0.9)
        keys.append(Line2D([], [], color=GREY, linestyle="--", linewidth=0.9, label="chance"))
    ax.set_ylabel("accuracy (mean ± SEM)")
    ax.legend(handles=keys[-len(PALETTE) - 1 :], frameon=False, fontsize="small")
    return ax


def group_modes(modes: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the mode strengths of `group_modes` with their bands, and dotted lines where learning ends."""
    variables(modes, "group_modes", "mode_strength", "low", "high", "target_strength")
    ax = axes(ax)
    across = time_axis(ax, modes["block"])
    for index, name in distinct_series(modes["mode_strength"]):
        own, shade = modes.isel(mode=index), colour(index)
        ax.plot(across, own["mode_strength"], color=shade, marker="o", markersize=4, label=name)
        ax.fill_between(across, own["low"], own["high"], color=shade, alpha=0.2, linewidth=0)
        ax.axhline(float(own["target_strength"]), color=shade, linestyle=":", linewidth=0.9)
    ax.set_ylabel("mode strength")
    ax.legend(frameon=False, fontsize="small")
    return ax


def response_svd(svd: xr.Dataset, blocks: Sequence[Any] | None = None, ax: Any = None) -> np.ndarray:
    """Draw `response_svd` for some blocks, by default the first and last: a row of response, U, S and V."""
    variables(svd, "response_svd", "group_response", "u", "singular_value", "v")
    labels = svd.get_index("block")
    blocks = list(labels[[0, -1]].unique() if blocks is None else blocks)
    if unknown := [block for block in blocks if block not in labels]:
        raise InputError(f"There is no block {listing(unknown)}. The blocks are {listing(labels)}.")
    height = min(5.0, max(2.5, 1.2 + 0.13 * svd.sizes["feature"]))
    grid = panels(len(blocks), 4, (2.7, height))[1] if ax is None else np.asarray(ax)
    if grid.size != 4 * len(blocks):
        raise InputError(f"ax must hold {4 * len(blocks)} axes, four for each block, not {grid.size}.")
    leading = svd.isel(mode=slice(MOST_MODES))
    for row, block in zip(grid.reshape(-1, 4), blocks, strict=True):
        own = leading.sel(block=block)
        image = heatmap(row[0], own["group_response"].transpose("feature", "stimulus"), 1, most_across=16)
        heatmap(row[1], own["u"], 1, row_names=False)
        heatmap(row[3], own["v"], 1)
        row[2].bar(own["mode"], own["singular_value"], color=[colour(i) for i in range(own.sizes["mode"])])
        row[2].set(
            xlabel="mode", xticks=own["mode"], ylim=(0, 1.05 * float(svd["singular_value"].max()) or 1)
        )
        for each, title in zip(row, (f"block {literal(block)}", "U", "singular values", "V"), strict=True):
            each.set_title(title, fontsize="medium")
    grid.flat[0].figure.colorbar(image, ax=grid.ravel().tolist(), shrink=0.5, label="response or loading")
    return grid


def time_axis(ax: Axes, time: xr.DataArray) -> np.ndarray:
    """Label the x axis with blocks or epochs, and return their positions on it."""
    ax.set_xlabel(str(time.name))
    numeric = time.dtype.kind in "iuf"
    places = time.values if numeric else np.arange(len(time))
    if time.name == "block":
        every = -(-len(time) // 13)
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
