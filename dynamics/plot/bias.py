"""The theory of shape bias: its curve over simulation, and its phase diagram."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dynamics.core.errors import InputError

from .inputs import Clock, clock, only, variables, words
from .style import GREY, axes, colour, dot, finish, inches, ink, legend, named, next_colour, styled, width

PHASE_COLOURS = {
    "shape throughout": 0,
    "colour, then shape": 5,
    "shape, then colour": 4,
    "colour throughout": 1,
}


def bias_theory(
    predicted: xr.Dataset,
    simulated: xr.Dataset | None = None,
    ax: Axes | None = None,
    *,
    x: Clock = "epoch",
    label: str | None = None,
    **style: Any,
) -> Axes:
    """The mean shape bias ± its SD across seeds: theory as a line in a band, simulation as points with bars.

    Parameters
    ----------
    predicted
        From `dynamics.theory.shape_bias`.
    simulated
        From ``simulate(..., record=["shape_bias"])``.
    x
        "time" is gradient-flow time.
    ax, label, **style
        The axes, a name for the legend, and keywords of matplotlib's ``plot`` for the theory's line.

    Examples
    --------
    >>> task, net = dy.tasks.shape_colour(), dy.Network(32)
    >>> ax = dy.plot.bias_theory(dy.theory.shape_bias(task, net, learning_rate=0.1, epochs=200))
    """
    mean, sd = variables(predicted, "theory.shape_bias", "mean", "sd")
    ax, epochs = axes(ax), clock(only(mean, "epoch"), predicted, x)
    look = styled(style, color=next_colour(ax), label=named(label, "theory, mean ± SD"))
    ax.axhline(0.5, color=GREY, linewidth=width(0.5), linestyle=":")
    band = np.clip([mean - sd, mean + sd], 0, 1)
    ax.fill_between(epochs, *band, color=look["color"], alpha=0.18, linewidth=0)
    ax.plot(epochs, mean, **look)
    if simulated is not None:
        (bias,) = variables(simulated, "simulate with record=['shape_bias']", "shape_bias")
        shown = np.linspace(0, bias.sizes["epoch"] - 1, round(3.5 * inches(ax)[0])).round().astype(int)
        bias = only(bias, "run", "epoch").isel(epoch=np.unique(shown))
        spread = bias.std("run", ddof=1) if bias.sizes["run"] > 1 else None
        points: dict[str, Any] = {"color": look["color"], "mfc": "none", "ms": dot(), "lw": width(0.5)}
        name = named(label, f"simulation, {bias.sizes['run']:,} seeds")
        ax.errorbar(clock(bias, simulated, x), bias.mean("run"), spread, fmt="o", label=name, **points)
    if 0 < (crossing := float(predicted.get("crossing_epoch", np.nan))) <= mean["epoch"].max():
        at = crossing * float(epochs[-1] / mean["epoch"][-1])
        name = named(label, f"crosses ½ at epoch {crossing:,.0f}")
        ax.axvline(at, color=look["color"], lw=width(0.5), ls="--", label=name)
    ax.set(xlabel=words(epochs.name), ylabel="shape bias", ylim=(-0.04, 1.04))
    legend(ax)
    return finish(ax)


def phase_diagram(
    phases: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """Which cue wins first and last, with contours of the epoch at which the bias crosses one half.

    Parameters
    ----------
    phases
        From `dynamics.theory.phase_diagram`.
    ax, label, **style
        The axes, a name for the contours, and their ``color``, ``linewidth``, ``linestyle`` or ``alpha``.

    Examples
    --------
    >>> ax = dy.plot.phase_diagram(dy.theory.phase_diagram(dy.Network(32), learning_rate=0.1))
    """
    phase, crossing = variables(phases, "theory.phase_diagram", "phase", "crossing_epoch")
    if min(phase.shape) < 2:
        raise InputError("A phase diagram needs two or more values of both reliability and salience.")
    ax, grid = axes(ax, (6.4, 4.6)), (phase["colour_reliability"], phase["colour_salience"])
    ax.set_yscale("log", base=2)
    shades = {name: to_rgba(colour(place), 0.55) for name, place in PHASE_COLOURS.items()}
    codes = sum(index * (phase.to_numpy() == name) for index, name in enumerate(shades))
    codes = np.ma.masked_where(phase == "tied", codes)
    ax.pcolormesh(*grid, codes, cmap=ListedColormap(list(shades.values())), vmin=0, vmax=3, rasterized=True)
    times = crossing.to_numpy()[crossing.to_numpy() > 0]
    handles: list = [Patch(color=shade, label=name, linewidth=0) for name, shade in shades.items()]
    if times.size:
        levels = np.unique([float(f"{time:.1g}") for time in np.quantile(times, [0.15, 0.4, 0.65, 0.9])])
        look = styled(
            style, color=ink(), lw=width(0.5), ls="-", alpha=1, label=named(label, "epoch of crossing")
        )
        each: dict[str, Any] = {f"{name}s": [look[name]] for name in ("color", "linewidth", "linestyle")}
        lines = ax.contour(*grid, crossing, levels, alpha=look["alpha"], **each)
        longest = [max(parts, key=len) for parts in lines.allsegs if parts and max(map(len, parts)) > 4]
        ax.clabel(lines, fmt="%g", fontsize="x-small", manual=[part[len(part) // 2] for part in longest])
        handles.append(Line2D([], [], **look))
    ax.set(
        xlabel=f"reliability of colour (shape: {phases.attrs['shape_reliability']:g})",
        ylabel=f"salience of colour\n(shape: {phases.attrs['shape_salience']:g})",
        xlim=(grid[0].min(), grid[0].max()),
        ylim=(grid[1].min(), grid[1].max()),
    )
    ax.yaxis.set_major_formatter("{x:g}")
    legend(ax, handles)
    return finish(ax)
