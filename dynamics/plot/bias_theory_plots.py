"""The theory of shape bias: its curve over simulation, and its phase diagram."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.patches import Patch

from dynamics.core.errors import InputError

from .inputs import variables
from .style import axes, colour

PHASE_COLOURS = {
    "shape throughout": colour(0),
    "colour, then shape": colour(5),
    "shape, then colour": colour(4),
    "colour throughout": colour(1),
}


def bias_theory(predicted: xr.Dataset, simulated: xr.Dataset | None = None, ax: Axes | None = None) -> Axes:
    """The mean shape bias ± its SD across seeds: theory as a line in a band, simulation as points with bars.

    Parameters
    ----------
    predicted
        From `dynamics.theory.shape_bias`.
    simulated
        From ``simulate(..., record=["shape_bias"])``.
    """
    mean, sd = variables(predicted, "theory.shape_bias", "mean", "sd")
    ax, epochs = axes(ax), mean["epoch"]
    ax.axhline(0.5, color="0.6", linewidth=0.8, linestyle=":")
    band = np.clip([mean - sd, mean + sd], 0, 1)
    ax.fill_between(epochs, *band, color=colour(0), alpha=0.18, linewidth=0)
    ax.plot(epochs, mean, color=colour(0), label="theory, mean ± SD")
    if simulated is not None:
        (bias,) = variables(simulated, "simulate with record=['shape_bias']", "shape_bias")
        bias = bias.isel(epoch=np.unique(np.linspace(0, bias.sizes["epoch"] - 1, 21).round().astype(int)))
        spread = bias.std("run", ddof=1) if bias.sizes["run"] > 1 else None
        label = f"simulation, {bias.sizes['run']:,} seeds"
        ax.errorbar(bias["epoch"], bias.mean("run"), spread, fmt="o", color="0.2", ms=3, lw=0.8, label=label)
    if 0 < (crossing := float(predicted.get("crossing_epoch", np.nan))) <= epochs.max():
        ax.axvline(crossing, color=colour(1), lw=0.8, ls="--", label=f"crosses ½ at epoch {crossing:,.0f}")
    ax.set(xlabel="epoch", ylabel="shape bias", ylim=(-0.04, 1.04))
    ax.legend(frameon=False, fontsize="small")
    return ax


def phase_diagram(phases: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Which cue wins first and last, with contours of the epoch at which the bias crosses one half.

    Parameters
    ----------
    phases
        From `dynamics.theory.phase_diagram`.
    """
    phase, crossing = variables(phases, "theory.phase_diagram", "phase", "crossing_epoch")
    if min(phase.shape) < 2:
        raise InputError("A phase diagram needs two or more values of both reliability and salience.")
    ax, grid = axes(ax, (6.4, 4.6)), (phase["colour_reliability"], phase["colour_salience"])
    ax.set_yscale("log", base=2)
    shades = {name: to_rgba(shade, 0.55) for name, shade in PHASE_COLOURS.items()}
    codes = sum(index * (phase.to_numpy() == name) for index, name in enumerate(shades))
    codes = np.ma.masked_where(phase == "tied", codes)
    ax.pcolormesh(*grid, codes, cmap=ListedColormap(list(shades.values())), vmin=0, vmax=3, rasterized=True)
    times = crossing.to_numpy()[crossing.to_numpy() > 0]
    handles: list = [Patch(color=shade, label=name, linewidth=0) for name, shade in shades.items()]
    if times.size:
        levels = np.unique([float(f"{time:.1g}") for time in np.quantile(times, [0.15, 0.4, 0.65, 0.9])])
        lines = ax.contour(*grid, crossing, levels, colors="0.15", linewidths=0.7)
        longest = [max(parts, key=len) for parts in lines.allsegs if parts and max(map(len, parts)) > 4]
        ax.clabel(lines, fmt="%g", fontsize="x-small", manual=[part[len(part) // 2] for part in longest])
        handles += ax.plot([], [], color="0.15", linewidth=0.7, label="epoch of crossing")
    ax.set(
        xlabel=f"reliability of colour (shape: {phases.attrs['shape_reliability']:g})",
        ylabel=f"salience of colour (shape: {phases.attrs['shape_salience']:g})",
        xlim=(grid[0].min(), grid[0].max()),
        ylim=(grid[1].min(), grid[1].max()),
    )
    ax.yaxis.set_major_formatter("{x:g}")
    ax.legend(
        handles=handles, ncols=3, frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1)
    )
    return ax
