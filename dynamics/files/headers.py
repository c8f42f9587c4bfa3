"""Which rows of a grid name its columns."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from .labels import name_key

_LETTER = re.compile(r"[^\W\d]")


def matches(rows: Iterable[Iterable[object]], expect: Sequence[str]) -> list[int]:
    """How many of the expected column names each row holds."""
    sets, wanted = [set(row) if expect else set() for row in rows], set(map(name_key, expect))
    found = {cell: key for cell in set().union(*sets) if (key := name_key(cell)) in wanted}
    return [len({found[cell] for cell in row & found.keys()}) for row in sets]


def header_row(cells: np.ndarray, filled: np.ndarray, expect: Sequence[str]) -> int:
    """The row with most of the names in `expect`, or else the first that fills the table's width."""
    found = matches(cells, expect)
    if max(found) > 1:
        return int(np.argmax(found))
    counts = filled.sum(axis=1)
    wide = (counts > np.median(counts) / 2) & (filled[:, 1:].any(axis=1) | (counts.max() == 1))
    return int(np.argmax(wide))


def later_headers(codes: np.ndarray, texts: np.ndarray, header: np.ndarray) -> np.ndarray:
    """The rows of ``texts[codes]`` that are a header again, as where several exports were joined.

    Over half of such a row's filled cells are the first header's names, each once, and none is a number.
    """
    names = {name_key(name) for name in header}
    worded = np.array([bool(_LETTER.search(text)) for text in texts])
    named = worded.copy()
    named[worded] = [name_key(text) in names for text in texts[worded]]
    counts = named[codes].sum(axis=1)
    rows = np.flatnonzero(counts > 1)
    filled = (texts != "")[codes[rows]].sum(axis=1)
    rows = rows[(2 * counts[rows] > filled) & (worded[codes[rows]].sum(axis=1) == filled)]
    # Cells that hold column names, as choices beside a column for each feature do, leave the first column alone.
    return np.array([row for row in rows if named[codes[row, 0]] or not texts[codes[row, 0]]], int)
