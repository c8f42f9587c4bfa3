"""A legend that covers no data."""

from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, ScaledTranslation

from .fonts import keep_glyphs

WIDE_INCHES = 4.5  # axes this wide have room for a legend at their side
PLACES: Any = (
    "best",
    "upper right",
    "upper left",
    "lower right",
    "lower left",
    "center right",
    "center left",
)


def legend(ax: Axes, handles: Iterable[Artist] = (), **options: Any) -> Legend | None:
    """Name the labelled artists, then `handles`, keeping the entries of an earlier legend.

    The legend goes in a free corner. If there is none it goes beside wide axes, and under narrow ones. Call it once
    the limits and axis labels are set.
    """
    entries: dict[str, Any] = {}
    if (earlier := ax.get_legend()) is not None:
        entries = dict(getattr(earlier, "entries", {}))
    entries |= {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    entries |= {str(handle.get_label()): handle for handle in handles}
    if not entries:
        return None
    for name, value in (("frameon", False), ("fontsize", "small"), ("title_fontsize", "small")):
        if mpl.rcParams[f"legend.{name}"] == mpl.rcParamsDefault[f"legend.{name}"]:  # type: ignore[index]
            options.setdefault(name, value)

    def make(**place: Any) -> Legend:
        made = ax.legend(list(entries.values()), list(entries), **place | options)
        made.entries = entries  # type: ignore[attr-defined]
        keep_glyphs(made)
        return made

    if "loc" in options or mpl.rcParams["legend.loc"] != "best":
        return make()
    ax.autoscale_view()
    made = make()
    for place in PLACES:
        made.set_loc(place)
        if _is_free(ax, made.get_window_extent()):
            return made
    size, dpi = made.get_window_extent(), ax.figure.dpi
    if (
        ax.bbox.width > WIDE_INCHES * dpi
        and size.width < 0.45 * ax.bbox.width
        and size.height < ax.bbox.height
    ):
        made = make(loc="upper left", bbox_to_anchor=(1, 1))
        _make_room(ax, size.width, 0)
        return made
    labels = ax.xaxis.get_tightbbox()
    drop = (ax.bbox.y0 - labels.y0) / dpi if labels else 0
    under = ax.transAxes + ScaledTranslation(0, -drop, ax.figure.dpi_scale_trans)
    tight = {"columnspacing": 1.0, "handlelength": 1.5, "handletextpad": 0.5, "borderaxespad": 0.1}
    for columns in range(min(len(entries), 5), 0, -1):
        made = make(loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=under, ncols=columns, **tight)
        if made.get_window_extent().width <= max(ax.bbox.width, (inches(ax)[0] - 0.3) * dpi):
            break
    _make_room(ax, 0, made.get_window_extent().height)
    return made


def inches(ax: Axes) -> tuple[float, float]:
    """The width and height of the space that these axes have, labels included."""
    place = ax.get_subplotspec()
    if place is None:
        return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
    rows, columns = place.get_topmost_subplotspec().get_gridspec().get_geometry()
    across, down = (side / ax.figure.dpi for side in ax.figure.bbox.size)
    return across * len(place.colspan) / columns, down * len(place.rowspan) / rows


def _is_free(ax: Axes, box: Bbox) -> bool:
    """Whether a box, in pixels, lies within the axes and touches no line, point, bar or text."""
    if box.width > ax.bbox.width or box.height > ax.bbox.height:
        return False
    box = box.padded(0.03 * ax.figure.dpi)
    paths = [line.get_transform().transform_path(line.get_path()) for line in ax.lines]
    for many in ax.collections:
        if isinstance(many, QuadMesh):
            return False
        if not isinstance(many, PathCollection):
            paths += [many.get_transform().transform_path(path) for path in many.get_paths()]
        elif box.count_contains(many.get_offset_transform().transform(many.get_offsets())):
            return False
    solids = [
        solid for solid in (*ax.patches, *ax.texts, *ax.images) if solid.zorder > 0 or solid in ax.images
    ]
    return not (
        any(box.count_contains(path.vertices) or path.intersects_bbox(box, filled=False) for path in paths)
        or any(box.overlaps(solid.get_window_extent()) for solid in solids)
    )


def _make_room(ax: Axes, right: float, below: float) -> None:
    """Shrink the axes by these pixels, as a colour bar does, in a figure that has no layout engine to do it."""
    place = ax.get_subplotspec()
    if place is not None and ax.figure.figure.get_layout_engine() is None:
        box, (across, down) = place.get_position(ax.figure.figure), ax.figure.bbox.size
        lift = min(below / down, box.height / 2)
        ax.set_position((box.x0, box.y0 + lift, box.width - right / across, box.height - lift))
        ax.set_in_layout(True)
