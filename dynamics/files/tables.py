"""Tables as people save them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, existing_file

from .decimals import certain_mark
from .delimited import Delimited
from .headers import header_row, later_headers
from .labels import BLANKS, name_key
from .records import JSON, json_grid
from .sizes import SAMPLE_ROWS
from .text import read_text, suffix
from .workbooks import WORKBOOKS, workbook_grid

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", *JSON, *WORKBOOKS)
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
# Numbers that lose nothing as floats: codes such as 007 and long identifiers are not among them.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})?([.,]\d+)?([eE][+-]?\d+)?", re.ASCII)
_TYPED_FROM = 2**14  # bytes


class EmptyTableError(InputError):
    """A file with no rows, as an experiment that was closed at once leaves."""


def read_table(
    path: PathLike,
    expect: Sequence[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    as_text: Callable[[pd.DataFrame], Collection[str]] | None = None,
    keep_spaces: bool = False,
) -> pd.DataFrame:
    """Read delimited text, JSON or a spreadsheet as stripped strings, "" where empty.

    The header is the row with most of the names in `expect`, or else the first that fills the table's
    width. Empty rows and columns are left out. The index holds the file's row numbers, counted from 1.

    `as_text` is shown the first rows, and names the columns that must stay strings. Any other that holds
    only numbers may then come as floats, and the rest as categories, which is several times faster. With
    `keep_spaces`, a cell of one space stays so. ``attrs`` has the ``source``, ``separator`` and ``encoding``, and
    in ``skipped`` the number of rows that were titles or further headers.
    """
    file = existing_file(path)
    attrs = {"source": str(file), "separator": "", "encoding": "utf-8"}
    if suffix(file) in WORKBOOKS:
        return _table(workbook_grid(file, expect, sheet), expect, attrs, keep_spaces)
    text, attrs["encoding"] = read_text(file, encoding)
    if suffix(file) in JSON:
        return _table(json_grid(file, text), (), attrs, True, top=0)
    delimited = Delimited(file, text, expect, keep_spaces, attrs["encoding"])
    attrs["separator"] = delimited.separator
    typed = _typed(delimited, expect, attrs, as_text) if as_text and len(text) > _TYPED_FROM else None
    return _table(delimited.grid(), expect, attrs, keep_spaces) if typed is None else typed


def has_column(table: pd.DataFrame, name: str) -> bool:
    """Whether a table has the column `name`, whatever its letter case."""
    return name_key(name) in map(name_key, table.columns)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of the column `name`, whatever its letter case."""
    source, columns = table.attrs.get("source", "The table"), table.columns.tolist()
    found = [column for column in columns if column == name] or [
        column for column in columns if name_key(column) == name_key(name)
    ]
    if not found:
        raise InputError(f"{source} has no column {name!r}. Its columns are {listing(columns, 30)}.")
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns called {name!r}. Rename all but one.")
    return found[0]


def find_columns(table: pd.DataFrame, names: str | Sequence[str]) -> list[str]:
    """The columns in a list, or in one text with commas. ``first..last`` stands for those and all between."""
    found, columns = [], table.columns.tolist()
    for name in map(str, [names] if isinstance(names, str) else names):
        for part in [name] if name in columns or has_column(table, name) else name.split(","):
            ends = [part] if part in columns or has_column(table, part) else part.split("..", 1)
            places = [columns.index(find_column(table, end.strip())) for end in ends]
            found += columns[min(places) : max(places) + 1]
    return list(dict.fromkeys(found))


def _table(
    grid: np.ndarray, expect: Sequence[str], attrs: dict[str, str], keep_spaces: bool, top: int | None = None
) -> pd.DataFrame:
    file = attrs["source"]
    codes, texts = _cleaned(grid, keep_spaces)
    filled = (texts != "")[codes]
    rows, columns = np.flatnonzero(filled.any(axis=1)), filled.any(axis=0)
    if not rows.size:
        raise EmptyTableError(f"{file} is empty.")
    sample = np.ix_(rows[:SAMPLE_ROWS], columns)
    top = header_row(texts[codes[sample]], filled[sample], expect) if top is None else top
    if top + 1 == len(rows):
        raise EmptyTableError(f"{file} has no rows below its header, row {rows[top] + 1}.")
    columns = filled[rows[top:]].any(axis=0)
    first, rows = rows[top], rows[top + 1 :]
    header, body = texts[codes[first, columns]], codes[rows][:, columns]
    _check_quotes(file, body, texts, rows + 1, attrs["separator"], np.flatnonzero(columns)[-1] + 1)
    again = later_headers(body, texts, header)
    in_place = bool(columns[: columns.sum()].all())
    if attrs["separator"] and all(header[:-1]) and not header[-1] and (texts != "")[body[:, [0, -1]]].all():
        header, in_place = np.roll(header, 1), False  # R's write.table gives the row names no header cell
    if len(again):
        table = _joined(texts[body], rows + 1, header, again)
    else:
        table = pd.DataFrame(texts[body.T].T, index=rows + 1, columns=header.tolist(), dtype=object)
    table.attrs = attrs | {
        "skipped": {"above the header": top, "header repeated": len(again)},
        "header": first + 1 if in_place and not len(again) else 0,
    }
    return table


def _cleaned(grid: np.ndarray, keep_spaces: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the distinct texts, and those stripped."""
    codes, texts = pd.factorize(grid.ravel("F"))
    return codes.reshape(grid.shape, order="F"), _stripped(texts, keep_spaces)


def _stripped(texts: Iterable[str], keep_spaces: bool) -> np.ndarray:
    """Without padding and invisible characters."""
    clean = [
        text
        if text == " " and keep_spaces
        else (text if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE))).strip()
        for text in texts
    ]
    return np.array(clean, object)


def _check_quotes(
    file: str, codes: np.ndarray, texts: np.ndarray, rows: np.ndarray, separator: str, width: int
) -> None:
    """Refuse a quoted cell whose lines are whole rows: a stray quote has swallowed them."""
    for code in (code for code, text in enumerate(texts) if "\n" in text or "\r" in text):
        counts = [line.count(separator) for line in texts[code].splitlines()] if separator.strip() else [0]
        whole = set(counts[1:-1]) == {width - 1} if len(counts) > 2 else sum(counts) == width - 1 > 1
        if whole and len(found := rows[(codes == code).any(axis=1)]):
            raise InputError(
                f'{file}, row {found[0]}: a quote (") opens a cell that takes in the next {len(counts) - 1:,} '
                f"rows: {texts[code][:40]!r}. Remove that quote, or close it on its own line."
            )


def _joined(cells: np.ndarray, rows: np.ndarray, header: np.ndarray, again: np.ndarray) -> pd.DataFrame:
    """One table from the parts under each header, matched by column name."""
    spelling, parts = {name_key(name): name for name in header}, []
    for start, stop in zip([-1, *again], [*again, len(cells)], strict=True):
        names = pd.Index(
            [spelling.get(name_key(name), name) for name in (cells[start] if start >= 0 else header)]
        )
        part = pd.DataFrame(cells[start + 1 : stop], rows[start + 1 : stop], names, dtype=object)
        parts.append(part.loc[:, (names != "") | (part != "").any().to_numpy()])
    if not all(part.columns.is_unique or part.columns.equals(parts[0].columns) for part in parts):
        raise InputError(
            f"The header in row {rows[again[0]]} differs from the first, and names a column twice."
        )
    joined = pd.concat(parts)
    return joined.where(joined.notna(), "")


def _typed(
    delimited: Delimited,
    expect: Sequence[str],
    attrs: dict[str, str],
    as_text: Callable[[pd.DataFrame], Collection[str]],
) -> pd.DataFrame | None:
    """The table with its numbers as floats. None where anything is unusual, which the slow way then deals with."""
    try:
        head = _table(delimited.sample, expect, attrs, delimited.keep_spaces)
        kept = set(as_text(head))
    except InputError:
        return None
    codes, texts = pd.factorize(head.to_numpy().ravel())
    codes, names = codes.reshape(head.shape), head.columns.tolist()
    plain = np.array([bool(_PLAIN_NUMBER.fullmatch(text)) or text.lower() in BLANKS for text in texts])
    numeric = np.flatnonzero(plain[codes].all(axis=0) & [name not in kept for name in names])
    mark = certain_mark(texts[np.unique(codes[:, numeric])], delimited.separator, delimited.content)
    if not (head.attrs["header"] and len(numeric) and mark):
        return None
    if (body := delimited.typed(head.attrs["header"], numeric, mark)) is None:
        return None
    values, worded = body
    rows, used = np.arange(len(values)) + head.attrs["header"] + 1, np.zeros(len(values), bool)
    table = pd.DataFrame(values, rows, copy=False)
    for place, column in zip(np.setdiff1d(np.arange(delimited.width), numeric), worded, strict=True):
        merged, texts = pd.factorize(_stripped(column.categories, delimited.keep_spaces))
        if place < len(names):
            codes = merged[column.codes]
            _check_quotes(attrs["source"], codes[:, None], texts, rows, delimited.separator, len(names))
            table.insert(place, f"text {place}", pd.Categorical.from_codes(codes, pd.Index(texts, object)))
            used |= (texts != "")[codes]
        elif any(texts):
            return None
    table.columns = names
    if not used.all():
        table = table[used | ~np.isnan(values).all(axis=1)]
    table.attrs = head.attrs
    return table
