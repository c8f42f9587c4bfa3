"""What the theory explains over time: stages, differentiation, illusions, induction and overfitting."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from dynamics.core.errors import InputError

from .fonts import keep_glyphs
from .inputs import WORDS, Clock, clock, variables
from .style import (
    FAINT,
    GREY,
    axes,
    colour,
    dot,
    finish,
    inches,
    ink,
    legend,
    mode_colour,
    named,
    reach_zero,
    short,
    styled,
    width,
)

NEW_LINE = "\n"
MOST_NAMES = 64


def stages(
    timing: xr.Dataset,
    predicted: xr.Dataset | None = None,
    words: xr.Dataset | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """When each of the first modes arrives: a point at its half time, in a bar as long as its rise.

    Parameters
    ----------
    timing, predicted
        From `theory.measured_stages` or `theory.stages`. The half times of `predicted` are drawn as ticks.
    words
        From `theory.distinctions`, to name each mode by the stimuli that it tells apart.
    ax, label, **style
        The axes, a name for the legend, and keywords of matplotlib's ``plot`` for the points.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> ax = dy.plot.stages(dy.theory.stages(task, dy.Network(), learning_rate=0.1), words=dy.theory.distinctions(task))
    """
    half, rise = (values[:12] for values in variables(timing, "theory.stages", "half_epoch", "rise_epochs"))
    ax, rows = axes(ax, (6.0 if words is None else 9.0, 1.3 + 0.36 * len(half))), np.arange(len(half))
    names = [f"{mode}" for mode in half["mode"].to_numpy()]
    if words is not None:
        sides = (
            side.sel(mode=half["mode"]).to_numpy()
            for side in variables(words, "theory.distinctions", "these", "those")
        )
        for place, ends in enumerate(zip(*sides, strict=True)):
            room = int(min(40, 5 * inches(ax)[0]))
            sides_told = [short(end, room) for end in ends if end]
            parts = (
                [sides_told[0], "in common" if len(sides_told) == 1 else f"vs {sides_told[1]}"]
                if sides_told
                else []
            )
            names[place] = f"{(NEW_LINE if room < 40 else ' ').join(parts)}   {names[place]}"
    looks = [
        styled(style, color=mode_colour(row), marker="o", ms=dot(1.15), ls="none", zorder=3) for row in rows
    ]
    start = variables(timing, "theory.stages", "start_epoch")[0][: len(half)]
    shown = np.isfinite(rise.to_numpy())
    ax.barh(
        rows[shown],
        rise[shown],
        0.5,
        start[shown],
        color=[looks[row]["color"] for row in rows[shown]],
        alpha=0.35,
    )
    for row, look in zip(rows, looks, strict=True):
        ax.plot(half[row], row, label=None if row else label, **look)
    for row in rows[~np.isfinite(half.to_numpy())]:
        ax.text(
            0.99,
            row,
            "not learned",
            ha="right",
            va="center",
            size="small",
            transform=ax.get_yaxis_transform(),
        )
    if predicted is not None:
        expected = variables(predicted, "theory.stages", "half_epoch")[0].sel(mode=half["mode"])
        ax.plot(expected, rows, "|", color=ink(), ms=dot(2.4), label="half time in theory", zorder=4)
    ax.set_yticks(rows, names, fontsize="small" if inches(ax)[0] >= 8 or words is None else "x-small")
    ax.set(xlabel="epoch\n(bars: 10% to 90% learned)", ylabel="mode", ylim=(len(half) - 0.4, -0.6))
    ax.set_xlim(left=0)
    legend(ax, frameon=True)  # without a frame, its mark would pass for a mode's
    return finish(ax)


def differentiation(
    paths: xr.Dataset, ax: Axes | None = None, *, label: str | None = None, **style: Any
) -> Axes:
    """The stimuli's paths through the hidden layer, from `theory.differentiation`, coloured by epoch.

    A stimulus is named where its name covers no path and no other name. `style` holds keywords of matplotlib's
    ``LineCollection``, such as ``cmap`` or ``linewidth``; a ``color`` takes the place of the colours by epoch.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network()
    >>> result = dy.simulate(task, net, learning_rate=0.1, epochs=300, record="hidden_similarity")
    >>> ax = dy.plot.differentiation(dy.theory.differentiation(result))
    """
    (position,) = variables(paths, "theory.differentiation", "position")
    ax, points, epochs = axes(ax, (6.4, 5.2)), position.to_numpy(), position["epoch"].to_numpy()
    segments = np.stack([points[:-1], points[1:]], axis=2)
    look = styled(style, LineCollection, linewidth=width(0.8), label=label)
    if "color" in look:
        ax.add_collection(LineCollection(list(segments.reshape(-1, 2, 2)), **look))
    elif len(segments):
        moved = np.cumsum(np.linalg.norm(points[1:] - points[:-1], axis=-1).sum(axis=1))
        first, last = epochs[1:][np.searchsorted(moved, moved[-1] * np.array([0.03, 0.98]))]
        lines = LineCollection(
            list(segments.reshape(-1, 2, 2)),
            **styled(look, LineCollection, norm=LogNorm(first, max(last, 1.1 * first))),
        )
        lines.set_array(np.repeat(epochs[1:], points.shape[1]))
        bar = ax.figure.colorbar(ax.add_collection(lines), ax=ax, shrink=0.7, label="epoch")
        ticks = np.unique(np.geomspace(first, last, 5).round()).tolist()
        bar.set_ticks(ticks, labels=[f"{t:,.0f}" for t in ticks])
        bar.minorticks_off()
    ax.scatter(points[-1, :, 0], points[-1, :, 1], dot(0.8) ** 2, color=ink(), zorder=3)
    ax.margins(0.2)
    ax.set(xlabel="scaling axis 1", ylabel="scaling axis 2", aspect="equal", adjustable="datalim")
    legend(ax)
    if points.shape[1] <= MOST_NAMES:
        _name_ends(ax, position["stimulus"].to_numpy(), points)
    return finish(ax)


def _name_ends(ax: Axes, names: np.ndarray, points: np.ndarray) -> None:
    """Name the ends of (epoch, stimulus, 2) paths, outermost first, each on the first side of it that is free."""
    finish(ax).figure.figure.draw_without_rendering()  # only a laid-out figure says what would overlap
    pixels = ax.transData.transform(points.reshape(-1, 2)).reshape(points.shape)
    paths, taken = [Path(path) for path in pixels.swapaxes(0, 1)], list[Bbox]()
    left_out = 0
    for index in np.argsort(-np.linalg.norm(points[-1], axis=1), kind="stable"):
        outward = np.arctan2(points[-1, index, 1], points[-1, index, 0])
        text = ax.annotate(
            short(names[index]), points[-1, index], (0, 0), textcoords="offset points", size="x-small"
        )
        text.set_in_layout(False)
        keep_glyphs(text)
        for angle in outward + np.radians([0, 45, -45, 90, -90, 135, -135]):
            right, up = np.cos(angle), np.sin(angle)
            text.set_position((4 * right, 4 * up))
            text.set(
                ha=("right", "center", "left")[1 + round(1.3 * right)],
                va=("top", "center", "bottom")[1 + round(1.3 * up)],
            )
            box = text.get_window_extent()
            inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            if (
                inside
                and not box.count_overlaps(taken)
                and not any(path.intersects_bbox(box, False) for path in paths)
            ):
                taken.append(box)
                break
        else:
            text.remove()
            left_out += 1
    if left_out:
        ax.set_xlabel(f"scaling axis 1 ({len(names) - left_out} of {len(names)} named)")


def illusory_correlations(
    illusions: xr.Dataset,
    ax: Axes | None = None,
    *,
    x: Clock = "epoch",
    label: str | None = None,
    **style: Any,
) -> Axes:
    """The outputs that stray furthest, from `theory.illusory_correlations`, with their targets as dots.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> result = dy.predict(task, dy.Network(), learning_rate=0.1, epochs=300)
    >>> ax = dy.plot.illusory_correlations(dy.theory.illusory_correlations(result, task))
    """
    output, target = variables(illusions, "theory.illusory_correlations", "output", "target")
    ax, time = axes(ax, (7.0, 4.0)), clock(output, illusions, x)
    for index in range(output.sizes["case"]):
        curve = output.isel(case=index)
        name = f"{short(curve['case_stimulus'].item())}: {short(curve['case_feature'].item())}"
        look = styled(style, color=colour(index), label=named(label, name))
        ax.plot(time, curve, **look)
        ax.plot(time[-1], target[index], "o", color=look["color"], ms=dot())
    _time_axis(ax, time, output)
    ax.set_ylabel("output")
    legend(ax)
    return finish(ax)


def inductive_projection(
    spread: xr.Dataset, ax: Axes | None = None, *, x: Clock = "epoch", label: str | None = None, **style: Any
) -> Axes:
    """How far a feature taught for one stimulus spreads, by when it is taught. Eight stimuli are named.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network()
    >>> result = dy.simulate(task, net, learning_rate=0.1, epochs=300, record="hidden_similarity")
    >>> ax = dy.plot.inductive_projection(dy.theory.inductive_projection(result, "item1"))
    """
    (projection,) = variables(spread, "theory.inductive_projection", "projection")
    if "taught" in projection.dims:
        raise InputError("Choose one taught stimulus to draw, as in .sel(taught=...).")
    ax, taught = axes(ax, (7.0, 4.0)), projection["taught"].item()
    others = projection.drop_sel(stimulus=taught)
    late = others.fillna(0).to_numpy()[others.sizes["epoch"] // 20 :]
    others = others.isel(stimulus=np.lexsort([-late.mean(axis=0), -late[-1].round(6)]))
    count = others.sizes["stimulus"]
    time = clock(others, spread, x)
    shown = (
        np.unique(np.geomspace(1, max(count, 1), 8).round().astype(int) - 1)
        if count > 8
        else np.arange(count)
    )
    ax.plot(time, others[:, :: 1 + count // 200], color=FAINT, linewidth=width(0.4))
    for index, place in enumerate(shown):
        name = named(label, short(others["stimulus"][place].item()))
        ax.plot(time, others[:, place], **styled(style, color=colour(index), label=name))
    _time_axis(ax, time, others)
    ax.set(xlabel=f"{ax.get_xlabel()} at which it is taught", ylabel=f"projection from\n{short(taught)}")
    legend(ax)
    return finish(ax)


def generalisation(
    curves: xr.Dataset, ax: Axes | None = None, *, x: Clock = "epoch", label: str | None = None, **style: Any
) -> Axes:
    """Test and training loss from `theory.generalisation`: theory as lines, noisy copies as points.

    Examples
    --------
    >>> curves = dy.theory.generalisation(dy.tasks.hierarchy(depth=3), dy.Network(), noise=0.5, learning_rate=0.1)
    >>> ax = dy.plot.generalisation(curves)
    """
    test, train, best = variables(curves, "theory.generalisation", "test_loss", "train_loss", "best_epoch")
    ax, learners, time = axes(ax), test["learner"].to_numpy().tolist(), clock(test, curves, x)
    for learner in learners:
        points = (
            {} if learner == learners[0] else {"ls": "", "marker": "o", "ms": dot(0.75), "markevery": 0.025}
        )
        for index, (loss, name) in enumerate(((test, "test"), (train, "training"))):
            look = styled(style, color=colour(index), label=named(label, f"{name}, {learner}"), **points)
            ax.plot(time, loss.sel(learner=learner), **look)
    stop = float(best.sel(learner=learners[-1]))
    at = stop * float(time[-1] / (test["epoch"][-1] or 1))
    ax.axvline(at, color=GREY, lw=width(0.5), ls="--", label=named(label, f"best stop: epoch {stop:,.0f}"))
    _time_axis(ax, time, test.T)
    ax.set_ylabel("loss")
    reach_zero(ax)
    legend(ax)
    return finish(ax)


def _time_axis(ax: Axes, time: xr.DataArray, values: xr.DataArray) -> None:
    """Linear, or logarithmic if the (epoch, ...) values make most of their moves in a small part of the time."""
    times = time.to_numpy()
    moved = np.cumsum(np.nansum(np.abs(np.diff(values, axis=0)), axis=1))
    ax.set_xlabel(WORDS.get(str(time.name), "epoch"))
    if moved.any() and 5 * times[1:][np.searchsorted(moved, moved[-1] / 2)] < times[-1]:
        ax.set(xscale="log", xlim=(times[1:][np.searchsorted(moved, moved[-1] / 300)], 1.15 * times[-1]))
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=time.name == "epoch"))
