"""Tables as people save them, and CSV that is safe to open."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, atomic_path, existing_file

from .grids import SAMPLE_ROWS, WORKBOOKS, matches, name_key, text_grid, workbook_grid

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BOTH_MARKS = re.compile(r"[+-]?[1-9]\d{0,2}(?:[., ]\d{3})+([.,])\d+")
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def read_table(
    path: PathLike, expect: Sequence[str] = (), *, sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, gzipped or spreadsheet table as stripped strings, "" where empty.

    The header is the row with most of the names in `expect`, or else the first that fills the table's
    width. Empty rows and columns are left out. The index holds the file's row numbers, counted from 1.
    ``attrs["source"]`` is the path, and ``attrs["title_rows"]`` counts the filled rows above the header.
    """
    file = existing_file(path)
    workbook = file.suffix.lower() in WORKBOOKS
    grid, separator = (
        (workbook_grid(file, expect, sheet), "") if workbook else text_grid(file, expect, encoding)
    )
    codes, texts = pd.factorize(grid.ravel())
    clean = np.array(
        [unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip() for text in texts], object
    )
    cells, filled = clean[codes].reshape(grid.shape), (clean != "")[codes].reshape(grid.shape)
    rows, columns = np.flatnonzero(filled.any(axis=1)), filled.any(axis=0)
    if not rows.size:
        raise InputError(f"{file} is empty.")
    sample = np.ix_(rows[:SAMPLE_ROWS], columns)
    top = _header_row(cells[sample], filled[sample], expect)
    if top + 1 == len(rows):
        raise InputError(f"{file} has no rows below its header, row {rows[top] + 1}.")
    columns = filled[rows[top:]].any(axis=0)
    header, body = cells[rows[top], columns], np.ix_(rows[top + 1 :], columns)
    if not workbook and all(header[:-1]) and not header[-1] and filled[body][:, [0, -1]].all():
        header = np.roll(header, 1)  # R's write.table gives its first column, the row names, no header cell
    table = pd.DataFrame(cells[body], index=rows[top + 1 :] + 1, columns=header.tolist(), dtype=object)
    table.attrs.update(source=str(file), title_rows=top, separator=separator)
    return table


def _header_row(cells: np.ndarray, filled: np.ndarray, expect: Sequence[str]) -> int:
    found = [matches(row, expect) for row in cells]
    if max(found) > 1:
        return int(np.argmax(found))
    counts = filled.sum(axis=1)
    wide = (counts > np.median(counts) / 2) & (filled[:, 1:].any(axis=1) | (counts.max() == 1))
    return int(np.argmax(wide))


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of the column `name`, whatever its letter case."""
    source = table.attrs.get("source", "The table")
    found = [column for column in table.columns if column == name] or [
        column for column in table.columns if name_key(column) == name_key(name)
    ]
    if not found:
        raise InputError(f"{source} has no column {name!r}. Its columns are {listing(table.columns, 30)}.")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns called {name!r}.")
    return found[0]


def first_spellings(names: Any) -> np.ndarray:
    """The names, with those that differ only in letter case all spelled as the first of them is."""
    codes, distinct = pd.factorize(np.asarray(names, object))
    first: dict[str, str] = {}
    return np.array([first.setdefault(name.casefold(), name) for name in distinct], object)[codes]


def numbers(
    cells: pd.DataFrame | pd.Series, decimal: str | None = None, row_names: Sequence[str] | None = None
) -> np.ndarray:
    """Read text cells as floats, with a decimal point or comma. True and false, or yes and no, are 1 and 0.

    Errors name the cells. ``1,234`` could be either of two numbers, so it needs another cell that shows
    the decimal mark, or `decimal`.
    """
    one_of("decimal", decimal, (None, ".", ","))
    table = cells.to_frame() if isinstance(cells, pd.Series) else cells
    codes, found = pd.factorize(table.to_numpy(object).ravel(), use_na_sentinel=False)
    texts = [str(text).replace("−", "-") for text in found]
    texts = [_TRUTH.get(text.lower(), text) for text in texts]

    def refuse(flags: Sequence[Any], problem: str, advice: str = "") -> None:
        if not any(flags):
            return
        places = np.argwhere(np.array(flags, bool)[codes].reshape(table.shape))
        named = [
            f"row {table.index[row]}{'' if row_names is None else f' ({row_names[row]})'}, "
            f"column {table.columns[column]!r}{f': {table.iat[row, column]!r}' if table.iat[row, column] else ''}"
            for row, column in places[:10]
        ]
        rest = f"; and {len(places) - 10:,} more" if len(places) > 10 else ""
        count = "1 cell is" if len(places) == 1 else f"{len(places):,} cells are"
        source = cells.attrs.get("source", "The table")
        raise InputError(f"{source}: {count} {problem}: {'; '.join(named)}{rest}. {advice}".strip())

    refuse([not text for text in texts], "empty", "Fill in or remove those rows or columns.")
    if decimal is None:
        decimal = next(
            (both[1] for text in texts if (both := _BOTH_MARKS.fullmatch(text)) and text.count(both[1]) == 1),
            None,
        )
    if decimal is not None:
        group = "," if decimal == "." else "."
        grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group} ]\d{{3}})+([{decimal}]\d*)?")
        texts = [re.sub(f"[{group} ]", "", text) if grouped.fullmatch(text) else text for text in texts]
        refuse([group in text for text in texts], f"not written with the decimal mark {decimal!r}")
    refuse([not _NUMBER.fullmatch(text) for text in texts], "not a number")
    if decimal is None:
        advice = "Give the decimal mark with decimal= (--decimal)."
        if any("." in text for text in texts):
            refuse(["," in text for text in texts], "written with a comma, where others have a point", advice)
        # Semicolons come from places where a point can group thousands.
        for mark in ",." if cells.attrs.get("separator") == ";" else ",":
            if all(_THOUSANDS.fullmatch(text) for text in texts if mark in text):
                refuse(
                    [mark in text for text in texts],
                    f"ambiguous, since {mark!r} could mark decimals or thousands",
                    advice,
                )
    values = np.array([float(text.replace(",", ".")) for text in texts])
    refuse(np.isinf(values).tolist(), "too large")
    return values[codes].reshape(cells.shape)


def write_csv(table: pd.DataFrame, path: PathLike, overwrite: bool = False) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets a leading '."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            codes, found = pd.factorize(table.iloc[:, position], use_na_sentinel=False)
            safe.isetitem(position, np.array([_inert(value) for value in found], object)[codes])
    with atomic_path(path, overwrite) as partial:
        safe.to_csv(partial, index=False)


def _inert(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if formula and not _NUMBER.fullmatch(str(value)) else value
