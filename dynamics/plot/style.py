"""The look that all figures share. Whatever the user's matplotlib style sets comes first."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dynamics.core.errors import InputError

from .fonts import keep_glyphs
from .legends import inches as inches
from .legends import legend as legend

# Okabe and Ito's palette without its pale yellow, then three of Tol's: distinct for colour-blind readers.
PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#555555",
)
FAINT = "#c4c4c4"
GREY = "#666666"
LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 3)))
MARKERS = "o^sDvPX*"
PANEL_INCHES = (4.6, 3.4)

SeveralAxes = Sequence[Axes] | np.ndarray


def colour(index: int | np.integer) -> Any:
    """The colour of the mode or level at this position: from the user's cycle, if they have set one."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    own = cycle != mpl.rcParamsDefault["axes.prop_cycle"] and cycle.by_key().get("color")
    colours = own or PALETTE
    return colours[int(index) % len(colours)]


def mode_colour(index: int | np.integer) -> Any:
    """`colour` for the nine strongest modes, and a faint grey for the rest."""
    return colour(index) if index < len(PALETTE) - 1 else FAINT


def next_colour(ax: Axes) -> Any:
    """The first colour that no line on these axes has, so that a second call can be told from the first."""
    taken = {mpl.colors.to_hex(line.get_color()) for line in ax.lines}
    free = (colour(index) for index in range(len(PALETTE)) if mpl.colors.to_hex(colour(index)) not in taken)
    return next(free, colour(len(ax.lines)))


def family_colours(values: Sequence[Any] | np.ndarray) -> list[Any]:
    """A colour for each member of a family. More than the cycle holds run along the style's colour map."""
    colours = [colour(index) for index in range(len(values))]
    if len(set(map(mpl.colors.to_hex, colours))) == len(colours):
        return colours
    return [
        tuple(shade)
        for shade in mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])(np.linspace(0, 0.9, len(values)))
    ]


def ink() -> Any:
    """The style's colour for text, for marks that belong to no series."""
    return mpl.rcParams["text.color"]


def width(share: float = 1.0) -> float:
    """A share of the style's line width."""
    return share * mpl.rcParams["lines.linewidth"]


def dot(share: float = 1.0) -> float:
    """The size of a data point, which follows the style's marker size."""
    return share * mpl.rcParams["lines.markersize"] * 2 / 3


def styled(given: Mapping[str, Any], kind: type[Artist] = Line2D, /, **defaults: Any) -> dict[str, Any]:
    """A plot's own keywords for an artist, overridden by the user's under any alias (lw, ls, c). None is unset."""
    chosen = {name: value for name, value in normalize_kwargs(dict(given), kind).items() if value is not None}
    return normalize_kwargs(defaults, kind) | chosen


def named(label: object, name: object = None) -> str | None:
    """A legend entry: the user's `label` as they wrote it, then the name of one of the series that it covers."""
    return ", ".join(str(part) for part in (label, name) if part not in (None, "")) or None


def literal(text: object) -> str:
    """Make a user's text show as typed: never as mathematics, nor dropped from a legend for a leading _."""
    shown = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{shown}" if shown.startswith("_") else shown


def short(name: object, most: int = 28) -> str:
    """A user's name for a label: as typed, and cut to `most` characters."""
    text = str(name)
    return literal(text if len(text) <= most else f"{text[: most - 1]}…")


def lines_of_text(ax: Axes, points: float = 7) -> tuple[int, int]:
    """How many names of this size fit side by side across these axes, and down them."""
    across, down = inches(ax)
    return max(2, int((across - 0.5) * 60 / points)), max(2, int((down - 0.7) * 66 / points))


def _own_size() -> Sequence[float] | None:
    own = mpl.rcParams["figure.figsize"]
    return None if list(own) == list(mpl.rcParamsDefault["figure.figsize"]) else own


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = PANEL_INCHES, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A new figure with a (row, column) array of axes, each `size` inches.

    A figure size in the user's style sets the whole figure's width, and its height too if there is one panel.
    """
    whole, own = (size[0] * columns, size[1] * rows), _own_size()
    if own is not None:
        whole = own[0], own[1] if rows * columns == 1 else max(own[1], whole[1] * min(1, own[0] / whole[0]))
    figure, grid = plt.subplots(rows, columns, figsize=whole, layout="constrained", squeeze=False, **options)
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, grid


def axes(ax: Axes | None = None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return panels(size=size)[1][0, 0] if ax is None else ax


def row_of_axes(
    ax: SeveralAxes | Axes | None,
    count: int,
    size: tuple[float, float],
    most_across: int = 99,
    margin: float = 0,
) -> np.ndarray:
    """The `count` axes given, or those of a new figure, in several rows if the user's style makes it narrow.

    `margin` is the width, in inches, of the names at the left of each row.
    """
    if ax is None:
        own = _own_size()
        columns = min(
            count, most_across, count if own is None else max(1, int((own[0] - margin) // (0.55 * size[0])))
        )
        grid = panels(-(-count // columns), columns, size)[1].ravel()
        for spare in grid[count:]:
            spare.remove()
        return grid[:count]
    grid = np.ravel(np.asarray(ax, object))
    if len(grid) != count:
        raise InputError(f"ax must hold {count} axes, not {len(grid)}.")
    return grid


def reach_zero(ax: Axes) -> None:
    """Let the y axis start at 0 without pinning it there, so that it can still be made logarithmic."""
    ax.update_datalim([(0, 0)], updatex=False)
    ax.lines[0].sticky_edges.y.append(0)
    ax.autoscale_view()


def finish[Drawn: Axes | np.ndarray](drawn: Drawn) -> Drawn:
    """What every plot returns: its axes, with a font for each character of their text."""
    for ax in np.ravel(np.asarray(drawn, object)):
        keep_glyphs(ax)
    return drawn
