"""Fits, comparisons of learners, and power."""

from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError

from .humans import distinct_series, time_axis
from .inputs import variables
from .style import GREY, axes, colour, literal

# The χ² quantile for a joint 95% region of two parameters.
REGION = 5.99


def fitted(best: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the data of a `fit` as points and the fitted mean as lines. Matrices show as mode strengths."""
    variables(best, "fit", "observed", "fitted")
    suffix = "_strength" if "fitted_strength" in best else ""
    data, model, ax = best[f"observed{suffix}"], best[f"fitted{suffix}"], axes(ax)
    across = time_axis(ax, data[data.dims[0]])
    for index, name in distinct_series(model):
        ax.plot(across, model[:, index], color=colour(index), label=name)
        ax.plot(across, data[:, index], "o", color=colour(index), markersize=4, markerfacecolor="white")
    what = "mode strength" if suffix else best.attrs["fitted_to"].replace("_", " ")
    ax.set_ylabel(f"{what} (points: data; lines: fit)")
    ax.legend(frameon=False, fontsize="small")
    return ax


def error_surface(best: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw how much worse than its best a `fit` is, over initial variance and speed.

    The white line encloses the 95% region of the likelihood. If it runs off the edge, the data only bound
    the parameters.
    """
    variables(best, "fit", "surface", "estimate")
    ax, surface = axes(ax), best["surface"]
    grid, clock = (best["surface_variance"], best["surface_time"]), best["observed"].dims[0]
    if min(surface.shape) < 2:
        raise InputError("This fit has a single initial variance, so it has no surface to draw.")
    levels = [0, 2, REGION, 20, 60, 200, 600]
    shades = ax.contourf(*grid, surface.T, levels, colors=_blues(len(levels)), extend="max")
    if float(surface.max()) > REGION:
        ax.contour(*grid, surface.T, [REGION], colors="white", linewidths=1)
    ax.set(xscale="log", yscale="log", xlabel="initial variance", ylabel=f"learning time ({clock}s)")
    speeds = ax.contour(
        *grid,
        best["surface_speed"].T,
        _round_values(best["surface_speed"].values),
        colors=GREY,
        linewidths=0.5,
    )
    ax.clabel(speeds, fmt="%g", fontsize=7)
    ax.set_title(f"grey lines: time per {clock}", fontsize="medium")
    estimate = best["estimate"].sel(parameter=["init_variance", "learning_time"]).values
    ax.plot(*estimate, "+", color=colour(1), markersize=9, markeredgewidth=2, clip_on=False)
    _plain_numbers(ax)
    ax.figure.colorbar(shades, ax=ax, label="deviance above the best fit", format="%.0f")
    return ax


def participant_fits(best: xr.Dataset, parameter: str = "learning_time", ax: Axes | None = None) -> Axes:
    """Draw each participant's own estimate of one parameter and its interval, over the group's."""
    variables(best, "fit", "participant_estimate", "participant_low", "participant_high")
    one_of(
        "parameter", parameter, [name for name in best["parameter"].values.tolist() if "spread" not in name]
    )
    ax, own = (
        axes(ax),
        best.sel(parameter=parameter).sortby(best["participant_estimate"].sel(parameter=parameter)),
    )
    estimate, places = own["participant_estimate"].values, np.arange(1, own.sizes["participant"] + 1)
    floor, ceiling = estimate.min() / 2, estimate.max() * 2
    low, high = (own[f"participant_{end}"].values.clip(floor, ceiling) for end in ("low", "high"))
    ax.axhspan(*np.clip([own["low"], own["high"]], floor, ceiling), color=colour(1), alpha=0.2, linewidth=0)
    ax.axhline(float(own["estimate"]), color=colour(1), linewidth=1, label="group")
    ax.vlines(places, low, high, color=colour(0), linewidth=0.8)
    ax.plot(places, estimate, "o", color=colour(0), markersize=3, label="each person alone")
    unit = " (blocks)" if parameter == "learning_time" else ""
    ax.set(yscale="log", ylim=(floor, ceiling), xlabel="participants, in order")
    ax.set_ylabel(parameter.replace("_", " ") + unit)
    _plain_numbers(ax)
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax


def comparison(ranking: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw each learner's held-out error above the best one's, from `compare`, with 95% intervals."""
    variables(ranking, "compare", "excess", "excess_low", "excess_high", "tied", "place")
    ax, ranking = axes(ax, (6.0, 2.8)), ranking.sortby("place")
    places = np.arange(ranking.sizes["learner"])
    shades = [colour(0) if tied else GREY for tied in ranking["tied"].values]
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    ax.hlines(places, ranking["excess_low"], ranking["excess_high"], colors=shades)
    ax.scatter(ranking["excess"], places, c=shades, zorder=3)
    ax.set_yticks(places, [literal(name) for name in ranking["learner"].values])
    ax.set(ylim=(len(places) - 0.5, -0.5), xlabel="held-out error above the best (blue: best or tied)")
    return ax


def power(table: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw `power` against the number of participants, for each number of blocks and true learner."""
    variables(table, "power", "power", "power_sem")
    ax = axes(ax)
    for index, blocks in enumerate(table["blocks"].values):
        for learner, style in zip(table["learner"].values, cycle(["o-", "s--"])):
            own = table.sel(blocks=blocks, learner=learner)
            name = f"{blocks} blocks, {literal(learner)} is true"
            ax.errorbar(
                own["participants"],
                own["power"],
                own["power_sem"],
                fmt=style,
                color=colour(index),
                label=name,
                markersize=4,
            )
    ax.axhline(table.attrs["target"], color=GREY, linestyle=":", linewidth=0.9)
    ax.set(xlabel="participants", ylabel="power (± standard error)", ylim=(0, 1.03))
    ax.legend(frameon=False, fontsize="small")
    return ax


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
