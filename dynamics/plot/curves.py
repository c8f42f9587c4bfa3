"""Learning curves: theory as lines, over other learners as points and bands."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dynamics.core.errors import InputError, listing

from .inputs import over_time
from .style import FAINT, axes, colour, literal, mode_colour

POINTS = 28


class Curve(NamedTuple):
    learner: str
    time: xr.DataArray
    mean: xr.DataArray
    spread: xr.DataArray | None

    def of_mode(self, mode: int) -> "Curve":
        spread = None if self.spread is None else self.spread.sel(mode=mode)
        return self._replace(mean=self.mean.sel(mode=mode), spread=spread)


def modes(
    *results: xr.Dataset | xr.DataArray,
    ax: Axes | None = None,
    which: Iterable[int] | None = None,
    log_time: bool | None = None,
    legend: bool = True,
) -> Axes:
    """Draw ``mode_strength`` over time, with one colour for each mode.

    Parameters
    ----------
    *results
        Results of `simulate`, `predict` or any other learner, or one with a ``learner`` dimension. Each is
        averaged over runs or participants, with a band of one standard deviation.
    which
        The modes to draw, counted from 1. By default all, with those past the ninth in grey.
    log_time
        Whether time runs on a log scale. By default it does when the records are unevenly spaced.
    legend
        Whether to name the modes and learners.
    """
    ax, curves = axes(ax, (7.0, 4.2)), list(_curves(results, "mode_strength", "mode"))
    first = curves[0].mean
    labels = first.mode.values.tolist()
    wanted = labels if which is None else list(which)
    if unknown := [mode for mode in wanted if mode not in labels]:
        raise InputError(f"which names mode {listing(unknown)}, and the modes are {listing(labels)}.")
    ties: dict[bytes, list[int]] = {}
    for mode in wanted:
        ties.setdefault(b"".join(curve.mean.sel(mode=mode).values.tobytes() for curve in curves), []).append(
            mode
        )
    log = _time_axis(ax, curves, log_time)
    keys = {}
    for tied in ties.values():
        place = labels.index(tied[0])
        shade = mode_colour(place) if which is None else colour(place)
        _draw(ax, [curve.of_mode(tied[0]) for curve in curves], shade, log)
        name = f"mode {tied[0]}" if len(tied) == 1 else f"modes {tied[0]}–{tied[-1]}"
        name = "weaker modes" if shade == FAINT else name
        keys[name] = Line2D([], [], color=shade, label=name)
    ax.set_ylabel("mode strength")
    if legend:
        ax.legend(
            handles=[*keys.values(), *_learner_keys(curves)],
            frameon=False,
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    return ax


def loss(*results: xr.Dataset | xr.DataArray, ax: Axes | None = None, log_time: bool | None = None) -> Axes:
    """Draw ``loss`` over time. The arguments are those of `modes`."""
    ax, curves = axes(ax), list(_curves(results, "loss"))
    _draw(ax, curves, "#222222", _time_axis(ax, curves, log_time))
    ax.set_ylabel("loss")
    ax.set_ylim(bottom=0)
    if keys := _learner_keys(curves):
        ax.legend(handles=keys, frameon=False, fontsize="small")
    return ax


def _curves(results: Iterable[xr.Dataset | xr.DataArray], name: str, *own: str) -> Iterator[Curve]:
    if not results:
        raise InputError("Give at least one result to draw.")
    for result in results:
        values = over_time(result, name, "learner", *own)
        for part in values.transpose("learner", ...) if "learner" in values.dims else [values]:
            time = "epoch" if "epoch" in part.dims else "block"
            # Learners that share a Dataset need not share their runs or their epochs.
            repeats = [dim for dim in ("run", "participant") if dim in part.dims]
            part = part.dropna(time, how="all").transpose(time, ...)
            several = any(part.sizes[dim] > 1 for dim in repeats)
            learner = (
                part.coords["learner"].item() if "learner" in part.coords else result.attrs.get("learner", "")
            )
            yield Curve(str(learner), part[time], part.mean(repeats), part.std(repeats) if several else None)


def _time_axis(ax: Axes, curves: list[Curve], log: bool | None) -> bool:
    time = curves[0].time
    if log is None:
        gaps = np.diff(time) if time.name == "epoch" else np.array([])
        log = len(gaps) > 10 and bool(gaps.max() > 10 * gaps.min())
    ax.set_xlabel(str(time.name))
    if log:
        # On a log scale, the wait before anything is learned would fill most of the figure.
        change = abs(curves[0].mean.values - curves[0].mean.values[0]).reshape(len(time), -1).max(axis=1)
        onset = time.values[np.argmax(change > 0.01 * change.max())]
        end = max(float(curve.time.max()) for curve in curves)
        ax.set(xscale="log", xlim=(max(1, onset / 3), 1.1 * max(end, 2)))
    return log


def _styles(curves: list[Curve]) -> list[dict[str, Any]]:
    """Theory is a line. Other learners are points beside it, and points on a thin line without it."""
    markers, lines = cycle("o^sDv"), cycle(["-", "--", ":"])
    if len(curves) == 1:
        return [{"linestyle": "-", "linewidth": 1.8}]
    joined = "none" if any(curve.learner == "theory" for curve in curves) and len(curves) == 2 else ":"
    return [
        {"linestyle": next(lines), "linewidth": 1.6}
        if curve.learner == "theory"
        else {
            "linestyle": joined,
            "linewidth": 0.8,
            "marker": next(markers),
            "markersize": 4,
            "markerfacecolor": "white",
        }
        for curve in curves
    ]


def _draw(ax: Axes, curves: list[Curve], shade: str, log: bool) -> None:
    faint = shade == FAINT
    for curve, style in zip(curves, _styles(curves), strict=True):
        shown = curve.time.values > 0 if log else slice(None)
        time, mean = curve.time.values[shown], curve.mean.values[shown]
        if "marker" in style and len(time) > POINTS:
            places = (np.geomspace if log else np.linspace)(time[0], time[-1], POINTS)
            style["markevery"] = np.unique(np.searchsorted(time, places).clip(max=len(time) - 1)).tolist()
        if faint:
            style |= {"linewidth": 0.7, "markersize": 2}
        ax.plot(time, mean, color=shade, zorder=(1 if faint else 3) + ("marker" not in style), **style)
        if curve.spread is not None and not faint and (curve.learner != "theory" or len(curves) == 1):
            spread = curve.spread.values[shown]
            ax.fill_between(time, mean - spread, mean + spread, color=shade, alpha=0.18, linewidth=0)


def _learner_keys(curves: list[Curve]) -> list[Line2D]:
    return [
        Line2D([], [], color="#222222", label=literal(curve.learner), **style)
        for curve, style in zip(curves, _styles(curves), strict=True)
        if curve.learner and len(curves) > 1
    ]
