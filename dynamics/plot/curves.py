"""Learning curves: theory as lines, over other learners as points and bands."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dynamics.core.errors import InputError, listing
from dynamics.networks.network import Network
from dynamics.tasks.task import Task

from . import style as look
from .families import Curve, curves_of, result_names, with_ties_joined
from .formulas import formula_result, is_formula
from .inputs import REPEATS, Clock, recorded, words

if TYPE_CHECKING:
    import sympy

    from dynamics.theory.symbolic.solution import Solution

type Source = xr.Dataset | xr.DataArray | Callable[..., Any] | sympy.Basic | Solution

POINTS_PER_INCH = 4
MOST_NAMED = 10


def learning_curves(
    *results: Source,
    variable: str = "loss",
    by: str | Sequence[str] = (),
    x: Clock = "epoch",
    test: bool = True,
    task: Task | None = None,
    network: Network | None = None,
    ax: Axes | None = None,
    log_time: bool | None = None,
    legend: bool = True,
    label: str | Sequence[str] | None = None,
    **style: Any,
) -> Axes:
    """Draw any recorded variable over time, with a curve for each place along its other dimensions.

    Runs and participants are averaged, with a band of one standard deviation, cut to their range. The
    first dimension that varies takes the colours, and the others take line styles. Theory is a line, and a
    simulation beside it is points. The even phases of a curriculum are shaded.

    Parameters
    ----------
    *results
        Results of `simulate`, `predict`, `sweep` or any other learner. After the first, one can be a formula, which is
        drawn as theory: a function of flow time, a sympy expression in ``t``, or anything that
        `dy.testing.assert_matches_simulation` takes. Beside people's results, its time is the block.
    variable
        What to draw, such as "loss", "accuracy", "curvature" or "singular_value".
    by
        The dimension that takes the colours, then any others. "run" or "participant" draws each one, unaveraged.
    x
        "time" is gradient-flow time, on which runs at different learning rates coincide.
    test
        Whether to draw the held-out sets too, if the result has ``test_loss`` or ``test_accuracy``.
    task, network
        For a formula that depends on them.
    ax
        The axes to draw on. By default, those of a new figure.
    log_time
        Whether time runs on a log scale. By default it does when the records are unevenly spaced.
    legend
        Whether to draw a legend.
    label
        A name for the legend, or one for each result. By default results are named by the settings that differ.
    **style
        Keywords of matplotlib's ``plot``, such as ``color``, ``linestyle`` and ``linewidth``. ``color`` can be a list.

    Examples
    --------
    >>> grid = dy.sweep(dy.tasks.hierarchy(), dy.Network(), {"learning_rate": [0.1, 0.2]}, epochs=200)
    >>> ax = dy.plot.learning_curves(grid, variable="loss", x="time")
    >>> [line.get_label() for line in ax.lines]
    ['learning rate 0.1', 'learning rate 0.2']
    """
    which = style.pop("which", None)
    if not results or is_formula(results[0]):
        raise InputError("Give at least one result to draw, before any formula.")
    first: Any = results[0]
    found: list[Any] = [
        formula_result(one, first, variable, x, task, network) if is_formula(one) else one for one in results
    ]
    for one in found:
        if not (test and isinstance(one, xr.Dataset) and f"test_{variable}" in one):
            recorded(one, variable)
    by = [by] if isinstance(by, str) else list(by)
    dims = dict.fromkeys(dim for one in found for dim in one.dims if dim not in ("epoch", "block"))
    if unknown := [dim for dim in by if dim not in dims]:
        raise InputError(f"by names {listing(unknown)}, and the dimensions are {listing(dims)}.")
    if which is not None:
        found = [_with_modes(one, list(which)) for one in found]
    labels = None if label is None or isinstance(label, str) else list(label)
    if labels is not None and len(labels) != len(found):
        raise InputError(f"label needs a name for each of the {len(found)} results, and has {len(labels)}.")
    curves = [
        curve._replace(names=curve.names | ({"result": name} if name else {}))
        for one, name in zip(found, labels or result_names(found), strict=True)
        for curve in curves_of(one, variable, by, x, test)
    ]
    if not curves:
        modeless = "The task has no modes, since its targets are uncorrelated with its inputs, as in XOR. "
        raise InputError(
            f"{modeless}Draw its loss." if first.sizes.get("mode") == 0 else f"{variable} has no values."
        )
    curves = with_ties_joined(curves)
    ax = look.axes(ax, (7.0, 4.2) if "mode" in curves[0].names else (6.0, 4.0))
    log = _time_axis(ax, curves, log_time)
    keys = _draw(ax, curves, by, log, label if isinstance(label, str) else None, style, which is None)
    keys += _shade_phases(ax, curves)
    ax.set_ylabel(words(first.name or variable if isinstance(first, xr.DataArray) else variable))
    if variable == "loss":
        look.reach_zero(ax)
    if legend:
        look.legend(ax, keys)
    return look.finish(ax)


def modes(
    *results: Source, which: Iterable[int] | None = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw ``mode_strength`` over time, with one colour for each mode.

    Parameters
    ----------
    *results
        Results and formulas, as in `learning_curves`.
    which
        The modes to draw, counted from 1. By default all, with those past the ninth in grey. With one mode, a swept
        setting takes the colours.
    ax, **options
        As in `learning_curves`: ``by``, ``x``, ``log_time``, ``legend``, ``label`` and matplotlib's keywords.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned")
    >>> result = dy.simulate(task, net, learning_rate=0.1, epochs=300)
    >>> ax = dy.plot.modes(result, dy.theory.balanced(), task=task, network=net, x="time")
    """
    return learning_curves(*results, variable="mode_strength", which=which, ax=ax, **options)


def loss(*results: Source, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw ``loss`` over time, and that of each held-out set. The arguments are those of `learning_curves`.

    Examples
    --------
    >>> result = dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.1, epochs=300)
    >>> ax = dy.plot.loss(result, label="small weights", color="black")
    >>> ax.set_yscale("log")
    """
    return learning_curves(*results, variable="loss", ax=ax, **options)


def _with_modes(result: Any, wanted: list[int]) -> Any:
    if "mode" not in result.dims:
        return result
    labels = result["mode"].values.tolist()
    if unknown := [mode for mode in wanted if mode not in labels]:
        raise InputError(f"which names mode {listing(unknown)}, and the modes are {listing(labels)}.")
    return result.sel(mode=wanted)


def _time_axis(ax: Axes, curves: list[Curve], log: bool | None) -> bool:
    time = curves[0].x
    if log is None:
        gaps = np.diff(time) if time.name != "block" else np.array([])
        uneven = len(gaps) > 10 and bool(gaps.max() > 10 * gaps.min()) and "phase" not in time.coords
        log = ax.get_xscale() == "log" or (uneven and not ax.lines)
    ax.set_xlabel(words(time.name))
    later = [curve for curve in curves if log and (curve.x.values > 0).any()]
    if later:
        # On a log scale, the wait before anything is learned would fill most of the figure.
        changes = [abs(curve.mean - curve.mean[0]) for curve in later]
        small = 0.01 * max(change.max() for change in changes)
        onsets = [curve.x.values[change > small][:1] for curve, change in zip(later, changes, strict=True)]
        earliest = min(curve.x.values[curve.x.values > 0][0] for curve in later)
        start = max(earliest, min(np.concatenate(onsets), default=0) / 3)
        limits = [start, 1.1 * max(curve.x.values[-1] for curve in later)]
        limits += ax.get_xlim() if ax.lines and ax.get_xscale() == "log" else ()
        ax.set(xscale="log", xlim=(min(limits), max(limits)))
    return log


def _draw(
    ax: Axes,
    curves: list[Curve],
    by: list[str],
    log: bool,
    label: str | None,
    style: dict[str, Any],
    fade: bool,
) -> list[Any]:
    """Draw the curves, naming one line of each colour. Return legend keys for the line styles and learners."""
    style, learners = look.styled(style), list(dict.fromkeys(curve.learner for curve in curves))
    order = dict.fromkeys([*by, "mode", "test_set", *(dim for curve in curves for dim in curve.names)])
    varying = [dim for dim in order if len({curve.names.get(dim) for curve in curves} - {None}) > 1]
    varying.sort(key=lambda dim: dim in REPEATS)  # runs take the colours only if nothing else does
    if "learner" in by or (not varying and len(set(learners) - {"theory"}) > 1):
        curves = [
            curve._replace(names=curve.names | {"learner": look.literal(curve.learner)}) for curve in curves
        ]
        varying.insert(0, "learner")
    if not varying:  # a lone mode or result is still named
        varying = [dim for dim in ("mode", "result") if any(dim in curve.names for curve in curves)][:1]
    given = style.pop("color", None)
    hue = varying.pop(0) if varying and not is_color_like(given) else ""
    colours = _colours(ax, curves, hue, given, fade)
    varying = [dim for dim in varying if dim not in REPEATS]
    rests = [", ".join(curve.names[dim] for dim in varying if dim in curve.names) for curve in curves]
    if len(set(rests)) > len(look.LINES):
        if hue:
            raise InputError(
                f"With {hue} as the colours, {listing(varying)} would need {len(set(rests))} line styles, and only "
                f"{len(look.LINES)} can be told apart. Choose fewer with .sel(), or give the colours to another "
                "dimension with by=."
            )
        rests = [""] * len(curves)
    kinds = list(dict.fromkeys((curve.learner, rest) for curve, rest in zip(curves, rests, strict=True)))
    marks = {kind: look.styled(style, **mark) for kind, mark in zip(kinds, _marks(kinds), strict=True)}
    members = [name for name, shade in colours.items() if not _is_faint(shade)]
    listed = {members[round(at)] for at in np.linspace(0, len(members) - 1, MOST_NAMED)} if members else set()
    lines: dict[str | None, Line2D] = {}
    for curve, rest in zip(curves, rests, strict=True):
        member = curve.names.get(hue, "")
        shade, mark = colours[member], dict(marks[curve.learner, rest])
        line = _line(ax, curve, shade, mark, log, band=curve.learner != "theory" or len(learners) == 1)
        name = "weaker modes" if _is_faint(shade) else member if member in listed else None
        if name is not None and (name not in lines or curve.learner == "theory"):
            lines[name] = line
    alone = len(colours) == 1 and len(kinds) > 1
    for name, line in lines.items():
        if (text := look.named(label, name)) and not (alone and not name):
            line.set_label(text)
    keys: dict[str | None, Line2D] = {}
    shade = next(iter(colours.values())) if len(colours) == 1 else look.ink()
    for (learner, rest), mark in marks.items() if len(kinds) > 1 else ():
        who = look.literal(learner) if len(learners) > 1 and hue != "learner" else None
        if text := look.named(label if alone else None, look.named(rest, who)):
            keys[text] = Line2D([], [], color=shade, label=text, **mark)
    return list(keys.values())


def _is_faint(shade: Any) -> bool:
    return shade is look.FAINT


def _colours(ax: Axes, curves: list[Curve], hue: str, given: Any, fade: bool) -> dict[str, Any]:
    """The colour of each place along the dimension `hue`. A curve that has no such place is under ""."""
    if not hue:
        if given is not None and not is_color_like(given):
            raise InputError(f"color must be one colour for this one curve, not {given!r}.")
        return {"": look.next_colour(ax) if given is None else given}
    members = list(dict.fromkeys(curve.names[hue] for curve in curves if hue in curve.names))
    if given is not None:
        if isinstance(given, str) or len(given) != len(members):
            raise InputError(f"color must be one colour, or a list with one for each of {listing(members)}.")
        shades = list(given)
    elif hue == "mode":
        places = [int(name.split()[1].split("–")[0].strip(",")) - 1 for name in members]
        shades = [(look.mode_colour if fade else look.colour)(place) for place in places]
    else:
        shades = look.family_colours(members)
    others = {"": look.ink()} if any(hue not in curve.names for curve in curves) else {}
    return dict(zip(members, shades, strict=True)) | others


def _marks(kinds: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """Theory is a line. Other learners are points beside it, and points on a thin line without it."""
    learners = {learner for learner, _ in kinds}
    joined = "none" if "theory" in learners and len(learners) == 2 else ":"
    marks: list[dict[str, Any]] = []
    for learner, _ in kinds:
        if learner == "theory" or len(learners) == 1:
            marks.append(
                {"linestyle": look.LINES[sum("marker" not in mark for mark in marks) % len(look.LINES)]}
            )
        else:
            marker = look.MARKERS[sum("marker" in mark for mark in marks) % len(look.MARKERS)]
            marks.append(
                {"ls": joined, "lw": look.width(0.5), "marker": marker, "ms": look.dot(), "mfc": "none"}
            )
    return marks


def _line(ax: Axes, curve: Curve, shade: Any, mark: dict[str, Any], log: bool, band: bool) -> Line2D:
    shown = curve.x.values > 0 if log else slice(None)
    time, mean, faint = curve.x.values[shown], curve.mean[shown], _is_faint(shade)
    points = round(POINTS_PER_INCH * look.inches(ax)[0])
    if "marker" in mark and len(time) > points and time.dtype.kind in "iuf":
        start = max(time[0], ax.get_xlim()[0]) if log else time[0]
        places = (np.geomspace if log else np.linspace)(start, time[-1], points)
        mark.setdefault(
            "markevery", np.unique(np.searchsorted(time, places).clip(max=len(time) - 1)).tolist()
        )
    if faint:
        mark |= {"linewidth": look.width(0.45), "markersize": look.dot(0.5)}
    mark.setdefault("zorder", (1 if faint else 3) + ("marker" not in mark))
    (line,) = ax.plot(time, mean, color=shade, **mark)
    if band and curve.band is not None and not faint:
        ax.fill_between(time, *curve.band[:, shown], color=shade, alpha=0.18, linewidth=0)
    return line


def _shade_phases(ax: Axes, curves: list[Curve]) -> list[Patch]:
    """Shade a curriculum's even phases from their first record to their last, if all the curves share them."""
    clocks = [curve.x for curve in curves if "phase" in curve.x.coords]
    spans = {
        tuple(
            (phase, *x.values[x["phase"].values == phase][[0, -1]])
            for phase in np.unique(x["phase"])
            if not phase % 2
        )
        for x in clocks
    }
    if len(spans) != 1 or not (even := spans.pop()):
        return []
    shade: dict[str, Any] = {"color": look.ink(), "alpha": 0.07, "linewidth": 0}
    for _, start, end in even:
        ax.axvspan(start, end, zorder=0, **shade)
    return [Patch(label=f"phase {even[0][0]}" if len(even) == 1 else "even phases", **shade)]
