"""Fits, comparisons of learners, and power."""

from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError

from .humans import distinct_series, show_counts, time_axis
from .inputs import variables, words
from .legends import legend
from .style import GREY, SeveralAxes, axes, colour, dot, finish, literal, named, row_of_axes, styled, width

# The χ² quantile for a joint 95% region of two parameters.
REGION = 5.99
MOST_GROUPS = 12


def fitted(best: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any) -> Axes:
    """Draw the data of a `fit` as points and the fitted mean as lines. Matrices show as mode strengths.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> ax = dy.plot.fitted(dy.fit(dy.simulate_participants(task, participants=8), task))
    """
    variables(best, "fit", "observed", "fitted")
    suffix = "_strength" if "fitted_strength" in best else ""
    ax = _series(axes(ax), best[f"observed{suffix}"], None, best[f"fitted{suffix}"], label, style)
    ax.set_ylabel("mode strength" if suffix else _measure(best))
    legend(ax, title="points: data; lines: fit", title_fontsize="small")
    return finish(ax)


def fitted_levels(
    best: xr.Dataset, ax: Axes | SeveralAxes | None = None, *, label: str | None = None, **style: Any
) -> np.ndarray:
    """Draw a `fit` over the mean accuracy at each level and its standard error, with a panel for each group.

    Where the number of participants changes from block to block, it is shown along the top.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> grid = dy.plot.fitted_levels(dy.fit(dy.simulate_participants(task, participants=8), task))
    """
    names = variables(best, "fit", "level_observed", "level_sem", "level_fitted")
    return _by_group(best, ax, names, _measure(best), label, style, "points: data; lines: fit")


def residuals(
    best: xr.Dataset, ax: Axes | SeveralAxes | None = None, *, label: str | None = None, **style: Any
) -> np.ndarray:
    """Draw the data less the `fit` at each level, with standard errors, and a panel for each group.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> grid = dy.plot.residuals(dy.fit(dy.simulate_participants(task, participants=8), task))
    """
    names = [*variables(best, "fit", "residual", "residual_sem"), None]
    return _by_group(best, ax, names, "data − fit", label, {"linestyle": "-"} | styled(style), None)


def _measure(best: xr.Dataset) -> str:
    names = {"angle": "cosine of the error", "rating": "rating", "singular_value": "singular value"}
    return names.get(
        best.attrs["fitted_to"],
        "accuracy" if best.attrs["readout"] == "choice" else "output for true features",
    )


def _by_group(
    best: xr.Dataset,
    ax: Any,
    parts: list[Any],
    measure: str,
    label: str | None,
    style: dict[str, Any],
    key: str | None,
) -> np.ndarray:
    groups = best["group"].values[:MOST_GROUPS] if "group" in parts[0].dims else [None]
    grid = row_of_axes(ax, len(groups), (3.4, 2.8) if len(groups) > 1 else (6.0, 4.0), 3)
    for each, name in zip(grid, groups, strict=True):
        *own, counts = (
            one if one is None or name is None else one.sel(group=name)
            for one in (*parts, best["participants"])
        )
        _series(each, *own, label, style)  # type: ignore[call-arg,arg-type]
        if own[2] is None:
            each.axhline(0, color=GREY, linestyle=":", linewidth=width(0.6))
        elif np.ptp(counts := counts.values.max(axis=1).astype(int)):
            show_counts(each, time_axis(each, own[0][own[0].dims[0]]), counts)
        each.set_ylabel(measure)
        if name is not None:
            each.set_title(literal(f"group {name}"), fontsize="medium")
        if ax is None and each is not grid[0]:
            each.sharey(grid[0])
    if ax is None:
        grid[0].autoscale(axis="y")
    legend(grid[-1], title=key, title_fontsize="small")
    return finish(grid)


def _series(
    ax: Axes,
    data: xr.DataArray,
    error: xr.DataArray | None,
    model: xr.DataArray | None,
    label: str | None,
    style: dict[str, Any],
) -> Axes:
    """(time, series) data as points, under a model's lines."""
    across = time_axis(ax, data[data.dims[0]])
    for index, name in distinct_series(data if model is None else model):
        look = styled(
            style,
            color=colour(index),
            label=named(label, name if data.shape[1] > 1 else None if label else "all trials"),
        )
        points: dict[str, Any] = {
            "marker": "o",
            "markersize": dot(),
            "elinewidth": width(0.6),
            "linestyle": "none",
        }
        if model is not None:
            ax.plot(across, model[:, index], **look)
            look = {"color": look["color"], "markerfacecolor": "white"}
        ax.errorbar(across, data[:, index], None if error is None else error[:, index], **points | look)
    return ax


def error_surface(best: xr.Dataset, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw how much worse than its best a `fit` is, over initial variance and speed.

    The white line encloses the 95% region of the likelihood. If it runs off the edge, the data only bound
    the parameters. `style` holds keywords of matplotlib's ``contourf``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> ax = dy.plot.error_surface(dy.fit(dy.simulate_participants(task, participants=8), task))
    """
    variables(best, "fit", "surface", "estimate")
    ax, surface = axes(ax), best["surface"]
    grid, clock = (best["surface_variance"], best["surface_time"]), best["observed"].dims[0]
    if min(surface.shape) < 2:
        raise InputError("This fit has a single initial variance, so it has no surface to draw.")
    levels = [0, 2, REGION, 20, 60, 200, 600]
    look: dict[str, Any] = {"extend": "max", "colors": None if "cmap" in style else _blues(len(levels))}
    shades = ax.contourf(*grid, surface.T, levels, **look | style)
    if float(surface.max()) > REGION:
        ax.contour(*grid, surface.T, [REGION], colors="white", linewidths=width(0.7))
    ax.set(xscale="log", yscale="log", xlabel="initial variance", ylabel=f"learning time ({clock}s)")
    speeds = ax.contour(
        *grid,
        best["surface_speed"].T,
        _round_values(best["surface_speed"].values),
        colors=GREY,
        linewidths=width(0.3),
    )
    ax.clabel(speeds, fmt="%g", fontsize="x-small")
    ax.set_title(f"grey lines: time per {clock}", fontsize="medium")
    estimate = best["estimate"].sel(parameter=["init_variance", "learning_time"]).values
    ax.plot(*estimate, "+", color=colour(1), markersize=dot(2.2), markeredgewidth=2, clip_on=False)
    _plain_numbers(ax)
    ax.figure.colorbar(shades, ax=ax, label="deviance above the best fit", format="%.0f")
    return finish(ax)


def participant_fits(
    best: xr.Dataset,
    parameter: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw each participant's estimate of one parameter and its interval, over the population's.

    The parameter is by default ``learning_time``, ``learning_rate`` or else the first.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> ax = dy.plot.participant_fits(dy.fit(dy.simulate_participants(task, participants=8), task))
    """
    variables(best, "fit", "participant_estimate", "participant_low", "participant_high")
    names = best["participant_estimate"].dropna("parameter", how="all")["parameter"].values.tolist()
    usual = [name for name in ("learning_time", "learning_rate", *names) if name in names]
    own = best.sel(parameter=one_of("parameter", parameter or next(iter(usual), ""), names))
    ax, own = axes(ax), own.sortby("participant_estimate")
    estimate, places = own["participant_estimate"].values, np.arange(1, own.sizes["participant"] + 1)
    logarithmic, margin = own.coords.get("scale", "log") == "log", np.ptp(estimate) / 2 or 0.5
    ends = (
        (estimate.min() / 2, estimate.max() * 2)
        if logarithmic
        else (estimate.min() - margin, estimate.max() + margin)
    )
    look = styled(
        style,
        color=colour(0),
        marker="o",
        markersize=dot(0.75),
        linestyle="none",
        label=named(label) or "each person",
    )
    if own["low"].notnull():
        ax.axhspan(*np.clip([own["low"], own["high"]], *ends), color=colour(1), alpha=0.2, linewidth=0)
    ax.axhline(float(own["estimate"]), color=colour(1), linewidth=width(0.7), label="population")
    low, high = (own[f"participant_{end}"].values.clip(*ends) for end in ("low", "high"))
    ax.vlines(places, low, high, color=look["color"], linewidth=width(0.5))
    ax.plot(places, estimate, **look)
    name = own["parameter"].item()
    ax.set(yscale="log" if logarithmic else "linear", ylim=ends, xlabel="participants, in order")
    ax.set_ylabel(literal(words(name)) + " (blocks)" * (name == "learning_time"))
    if logarithmic:
        _plain_numbers(ax)
    legend(ax)
    return finish(ax)


def comparison(
    ranking: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Draw each learner's held-out error above the best one's, from `compare`, with 95% intervals.

    The best learner and those tied with it are in colour. One that fails the predictive check has an open marker.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, participants=8)
    >>> ax = dy.plot.comparison(dy.compare(trials, task, learners=["linear", "shallow"]))
    """
    variables(ranking, "compare", "excess", "excess_low", "excess_high", "tied", "place")
    ax, ranking = axes(ax, (6.0, 1.4 + 0.25 * ranking.sizes["learner"])), ranking.sortby("place")
    places, look = (
        np.arange(ranking.sizes["learner"]),
        styled(style, color=colour(0), marker="o", markersize=dot(1.4)),
    )
    fits = ranking["fits"].values if "fits" in ranking else np.ones(len(places), bool)
    ax.axvline(0, color=GREY, linewidth=width(0.6), linestyle=":")
    for place, row in zip(places, (ranking.isel(learner=place) for place in places), strict=True):
        own: dict[str, Any] = look | {"color": look["color"] if row["tied"] else GREY, "linestyle": "none"}
        name = named(label, "best or tied") if not place else None
        if not fits[place]:
            own["markerfacecolor"] = "white"
        ax.hlines(place, row["excess_low"], row["excess_high"], colors=own["color"])
        ax.plot(row["excess"], place, label=name, **own)
    ax.set_yticks(places, [literal(name) for name in ranking["learner"].values])
    ax.set(ylim=(len(places) - 0.5, -0.5), xlabel="held-out error above the best")
    open_marker = Line2D(
        [], [], color=GREY, marker="o", markerfacecolor="white", linestyle="none", label="does not fit"
    )
    legend(ax, [] if fits.all() else [open_marker])
    return finish(ax)


def power(table: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any) -> Axes:
    """Draw `power` against the number of participants, for each number of blocks and true learner.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> ax = dy.plot.power(dy.power(task, participants=[6, 12], blocks=4, cohorts=2))
    """
    variables(table, "power", "power", "power_sem")
    if "power_low" not in table:  # a result of format 1 may have the standard error alone
        ends = (table["power"] + sign * 1.96 * table["power_sem"] for sign in (-1, 1))
        table = table.assign(
            dict(zip(("power_low", "power_high"), (end.clip(0, 1) for end in ends), strict=True))
        )
    ax = axes(ax)
    for index, blocks in enumerate(table["blocks"].values):
        for learner, (marker, line) in zip(table["learner"].values, cycle([("o", "-"), ("s", "--")])):
            own, name = (
                table.sel(blocks=blocks, learner=learner),
                f"{blocks} blocks, {literal(learner)} is true",
            )
            look = styled(
                style,
                color=colour(index),
                marker=marker,
                linestyle=line,
                markersize=dot(),
                label=named(label, name),
            )
            bars = abs(np.array([own["power_low"], own["power_high"]]) - own["power"].values)
            ax.errorbar(own["participants"], own["power"], bars, **styled(look, elinewidth=width(0.6)))
    ax.axhline(table.attrs["target"], color=GREY, linestyle=":", linewidth=width(0.6))
    ax.set(xlabel="participants", ylabel="power (95% interval)", ylim=(0, 1.03))
    legend(ax)
    return finish(ax)


def _blues(count: int) -> np.ndarray:
    return colormaps["Blues"](np.linspace(1, 0.08, count))


def _round_values(values: np.ndarray) -> np.ndarray:
    """A few round numbers within the upper part of the range of `values`."""
    ticks = LogLocator(subs=(1, 2, 5)).tick_values(values.max() / 100, values.max())
    return ticks[(ticks > values.min()) & (ticks < values.max())][-6:]


def _plain_numbers(ax: Axes) -> None:
    """Label a short logarithmic y axis with 1, 2, 5 in place of powers of ten."""
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(
        LogLocator(subs=range(1, 10) if high < 6 * low else (1, 2, 5) if high < 300 * low else (1,))
    )
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
