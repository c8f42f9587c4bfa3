"""What the theory explains over time: stages, differentiation, illusions, induction and overfitting."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from dynamics.core.errors import InputError

from .inputs import variables
from .style import axes, colour, mode_colour, short


def stages(
    timing: xr.Dataset,
    predicted: xr.Dataset | None = None,
    words: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Axes:
    """When each of the first modes arrives: a point at its half time, in a bar as long as its rise.

    Parameters
    ----------
    timing, predicted
        From `theory.measured_stages` or `theory.stages`. The half times of `predicted` are drawn as ticks.
    words
        From `theory.distinctions`, to name each mode by the stimuli that it tells apart.
    """
    half, rise = (values[:12] for values in variables(timing, "theory.stages", "half_epoch", "rise_epochs"))
    ax, rows = axes(ax, (6.0 if words is None else 9.0, 1.3 + 0.36 * len(half))), np.arange(len(half))
    names = [f"{mode}" for mode in half["mode"].to_numpy()]
    if words is not None:
        sides = (
            side.sel(mode=half["mode"]).to_numpy()
            for side in variables(words, "theory.distinctions", "these", "those")
        )
        for row, ends in enumerate(zip(*sides, strict=True)):
            told = " | ".join(short(end, 40) for end in ends if end)
            names[row] = f"{told}{'' if all(ends) else ', in common'}   {names[row]}"
    shades = [mode_colour(row) for row in range(len(rows))]
    start = variables(timing, "theory.stages", "start_epoch")[0][: len(half)]
    shown = np.isfinite(rise.to_numpy())
    ax.barh(rows[shown], rise[shown], 0.5, start[shown], color=np.array(shades)[shown], alpha=0.35)
    ax.scatter(half, rows, 22, shades, zorder=3)
    for row in rows[~np.isfinite(half.to_numpy())]:
        ax.text(0.99, row, "not learned", ha="right", va="center", size=8, transform=ax.get_yaxis_transform())
    if predicted is not None:
        expected = variables(predicted, "theory.stages", "half_epoch")[0].sel(mode=half["mode"])
        ax.scatter(expected, rows, 90, "0.1", marker="|", linewidths=1, label="half time in theory", zorder=4)
        ax.legend(frameon=False, fontsize="small", loc="upper right")
    ax.set_yticks(rows, names, fontsize=8)
    ax.set(xlabel="epoch (10% to 90% learned)", ylabel="mode", ylim=(len(half) - 0.4, -0.6))
    ax.set_xlim(left=0)
    return ax


def differentiation(paths: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The stimuli's paths through the hidden layer, from `theory.differentiation`, coloured by epoch."""
    (position,) = variables(paths, "theory.differentiation", "position")
    ax, points, epochs = axes(ax, (6.4, 5.2)), position.to_numpy(), position["epoch"].to_numpy()
    segments = np.stack([points[:-1], points[1:]], axis=2)
    if len(segments):
        moved = np.cumsum(np.linalg.norm(points[1:] - points[:-1], axis=-1).sum(axis=1))
        first, last = epochs[1:][np.searchsorted(moved, moved[-1] * np.array([0.03, 0.98]))]
        lines = LineCollection(
            list(segments.reshape(-1, 2, 2)),
            cmap="viridis",
            norm=LogNorm(first, max(last, 1.1 * first)),
            linewidths=1.2,
        )
        lines.set_array(np.repeat(epochs[1:], points.shape[1]))
        bar = ax.figure.colorbar(ax.add_collection(lines), ax=ax, shrink=0.7, label="epoch")
        ticks = np.unique(np.geomspace(first, last, 5).round()).tolist()
        bar.set_ticks(ticks, labels=[f"{t:,.0f}" for t in ticks])
        bar.minorticks_off()
    ax.scatter(points[-1, :, 0], points[-1, :, 1], 10, "0.15", zorder=3)
    if points.shape[1] <= 64:
        for name, point in zip(position["stimulus"].to_numpy(), points[-1], strict=True):
            outward = 7 * point / (np.linalg.norm(point) or 1)
            side = "left" if outward[0] > 3 else "right" if outward[0] < -3 else "center"
            ax.annotate(
                short(name), point, tuple(outward), textcoords="offset points", ha=side, va="center", size=7
            )
    ax.margins(0.12)
    ax.set(xlabel="scaling axis 1", ylabel="scaling axis 2", aspect="equal", adjustable="datalim")
    return ax


def illusory_correlations(illusions: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The outputs that stray furthest, from `theory.illusory_correlations`, with their targets as dots."""
    output, target = variables(illusions, "theory.illusory_correlations", "output", "target")
    ax = axes(ax, (7.0, 4.0))
    for index in range(output.sizes["case"]):
        curve = output.isel(case=index)
        label = f"{short(curve['case_stimulus'].item())}: {short(curve['case_feature'].item())}"
        ax.plot(curve["epoch"], curve, color=colour(index), label=label)
        ax.plot(curve["epoch"][-1], target[index], "o", color=colour(index), ms=4)
    _time_axis(ax, output)
    ax.set_ylabel("output")
    if output.sizes["case"]:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def inductive_projection(spread: xr.Dataset, ax: Axes | None = None) -> Axes:
    """How far a feature taught for one stimulus spreads, by when it is taught. Eight stimuli are named."""
    (projection,) = variables(spread, "theory.inductive_projection", "projection")
    if "taught" in projection.dims:
        raise InputError("Choose one taught stimulus to draw, as in .sel(taught=...).")
    ax, taught = axes(ax, (7.0, 4.0)), projection["taught"].item()
    others = projection.drop_sel(stimulus=taught)
    late = others.fillna(0).to_numpy()[others.sizes["epoch"] // 20 :]
    others = others.isel(stimulus=np.lexsort([-late.mean(axis=0), -late[-1].round(6)]))
    count = others.sizes["stimulus"]
    named = (
        np.unique(np.geomspace(1, max(count, 1), 8).round().astype(int) - 1)
        if count > 8
        else np.arange(count)
    )
    ax.plot(others["epoch"], others[:, :: 1 + count // 200], color="0.85", linewidth=0.6)
    for index, place in enumerate(named):
        ax.plot(
            others["epoch"],
            others[:, place],
            color=colour(index),
            label=short(others["stimulus"][place].item()),
        )
    _time_axis(ax, others)
    ax.set(xlabel="epoch at which it is taught", ylabel=f"projection of a feature of {short(taught)}")
    if count:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def generalisation(curves: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Test and training loss from `theory.generalisation`: theory as lines, noisy copies as points."""
    test, train, best = variables(curves, "theory.generalisation", "test_loss", "train_loss", "best_epoch")
    ax, learners = axes(ax), test["learner"].to_numpy().tolist()
    for learner in learners:
        style: dict = {} if learner == learners[0] else {"ls": "", "marker": "o", "ms": 3, "markevery": 0.025}
        for index, (loss, name) in enumerate(((test, "test"), (train, "training"))):
            ax.plot(
                loss["epoch"],
                loss.sel(learner=learner),
                color=colour(index),
                label=f"{name}, {learner}",
                **style,
            )
    stop = float(best.sel(learner=learners[-1]))
    ax.axvline(stop, color="0.4", lw=0.8, ls="--", label=f"best stop: epoch {stop:,.0f}")
    _time_axis(ax, test.T)
    ax.set(ylabel="loss", ylim=(0, None))
    ax.legend(frameon=False, fontsize="small")
    return ax


def _time_axis(ax: Axes, values: xr.DataArray) -> None:
    """Linear, or logarithmic if the (epoch, ...) values make most of their moves in a small part of the time."""
    epochs = values["epoch"].to_numpy()
    moved = np.cumsum(np.nansum(np.abs(np.diff(values, axis=0)), axis=1))
    ax.set_xlabel("epoch")
    if moved.any() and 5 * epochs[1:][np.searchsorted(moved, moved[-1] / 2)] < epochs[-1]:
        ax.set(xscale="log", xlim=(epochs[1:][np.searchsorted(moved, moved[-1] / 300)], 1.15 * epochs[-1]))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
