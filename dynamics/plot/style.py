"""The look that all figures share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynamics.core.errors import InputError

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
PANEL_INCHES = (4.6, 3.4)


def colour(index: int) -> str:
    """The colour of the mode or level at this position, the same in every figure."""
    return PALETTE[int(index) % len(PALETTE)]


def mode_colour(index: int) -> str:
    """`colour` for the nine strongest modes, and a faint grey for the rest."""
    return colour(index) if index < len(PALETTE) - 1 else FAINT


def literal(text: object) -> str:
    """Make a user's text show as typed: never as mathematics, nor dropped from a legend for a leading _."""
    shown = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{shown}" if shown.startswith("_") else shown


def short(name: object, most: int = 28) -> str:
    """A user's name for a label: as typed, and cut to `most` characters."""
    text = str(name)
    return literal(text if len(text) <= most else f"{text[: most - 1]}…")


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = PANEL_INCHES, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A new figure with a (row, column) array of axes, each `size` inches."""
    figure, grid = plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
        **options,
    )
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, grid


def axes(ax: Axes | None = None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The axes given, or those of a new figure."""
    return panels(size=size)[1][0, 0] if ax is None else ax


def row_of_axes(ax: Any, count: int, size: tuple[float, float]) -> np.ndarray:
    """The `count` axes given, or those of a new figure."""
    grid = panels(1, count, size)[1][0] if ax is None else np.ravel(ax)
    if len(grid) != count:
        raise InputError(f"ax must hold {count} axes, not {len(grid)}.")
    return grid
