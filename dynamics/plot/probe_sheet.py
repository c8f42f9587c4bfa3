"""A contact sheet of triples, with the choice that a model made on each."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from dynamics.core.checks import whole
from dynamics.core.errors import InputError

from .probe import each_model, main_layer
from .style import colour, finish, inches, literal, panels, short, styled, width

if TYPE_CHECKING:
    from dynamics.vision.stimuli.triples import Triples

_SIDE, _GAP, _CAPTION, _COLUMNS = 72, 24, 34, 5  # pixels
_NARROWEST = 1.4  # inches for a triple and its caption


def contact_sheet(
    result: xr.Dataset,
    triples: "Triples",
    most: int = 60,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> Axes:
    """Draw each triple as probe, first match and second match, with the chosen match framed and its margin.

    Parameters
    ----------
    result
        From ``vision.shape_bias(model, triples)``. Of several models the first is drawn, and of several
        layers the pooled one, or else the last.
    triples
    most : int
        Triples go from the lowest margin to the highest. If there are more, this many are spread over them.
        Narrow axes show fewer, so that the captions stay legible.
    ax, label, style
        The axes, a name for the model in the title, and matplotlib's keywords for the frames.

    Examples
    --------
    >>> triples = vision.novel_triples(2, pixels=32)
    >>> len(dy.plot.contact_sheet(vision.shape_bias("pixels", triples), triples).texts)
    8
    """
    name, one = next(each_model(result))
    if one.sizes.get("triple") != len(triples):
        raise InputError(f"The result must have a margin for each of these {len(triples):,} triples.")
    margins = main_layer(one)["margin"].values
    count = min(whole("most", most), len(margins))
    columns = min(count, _COLUMNS)
    wide, tall = 3 * _SIDE + _GAP, _SIDE + _CAPTION
    if ax is None:
        ax = panels(size=(max(columns * wide, 700) / 130, math.ceil(count / columns) * tall / 130 + 0.8))[1][
            0, 0
        ]
    across, down = inches(ax)
    columns = min(columns, max(int(across / _NARROWEST), 1))
    count = min(count, columns * max(int((down - 0.55) / (_NARROWEST * tall / wide)), 1))
    shown = np.argsort(margins, kind="stable")[np.linspace(0, len(margins) - 1, count).round().astype(int)]
    some = triples.subset(shown)
    thumbnails = some.pixels(_SIDE, result.attrs.get("transparency_on", "white")).permute(0, 2, 3, 1).numpy()

    sheet = np.full((math.ceil(count / columns) * tall, columns * wide, 3), 255, np.uint8)
    for place, (number, images) in enumerate(zip(shown, some.index, strict=True)):
        top, left = place // columns * tall + 3, place % columns * wide + 3
        sheet[top : top + _SIDE, left : left + 3 * _SIDE] = np.hstack(list(thumbnails[images]))
        margin, choice = margins[number], "tie"
        if margin:
            side = int(margin < 0)
            choice, corner = triples.cues[side], (left + (1 + side) * _SIDE - 0.5, top - 0.5)
            look = styled(style, Rectangle, fill=False, color=colour(side), linewidth=width(1.2))
            ax.add_artist(Rectangle(corner, _SIDE, _SIDE, **look))
        caption = literal(f"{number}: {choice}, {margin:+.2g}")
        ax.text(left, top + _SIDE + 4, caption, fontsize="x-small", va="top", in_layout=False)
    ax.imshow(sheet)
    ax.set_axis_off()
    first, second = triples.cues
    which = f"{count} of {len(margins):,} triples" if count < len(margins) else "each triple"
    ax.set_title(
        f"{label or short(name, 48)}\n" + literal(f"{which}:\nprobe, {first} match, {second} match"),
        fontsize="small",
    )
    return finish(ax)
