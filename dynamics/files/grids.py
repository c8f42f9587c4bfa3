"""The raw cells of a text table or workbook, before any row is known to be the header."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import python_calamine

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import check_archive

MAX_TABLE_BYTES = 500 * 10**6
MAX_TABLE_CELLS = 100 * 10**6
SAMPLE_ROWS = 200
SEPARATORS = "\t;,|"
# Unicode, and what Western Windows saves. A table's few names are too little text to tell other code pages apart.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# No Western word has three accents in a row, as Cyrillic or East Asian text read as cp1252 does.
_GARBLED = re.compile(r"[^\x00-\x7f]{3}")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def name_key(name: object) -> str:
    """What is left of a name without its case, padding and the choice of space, hyphen or underscore."""
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()


def matches(row: Iterable[object], expect: Sequence[str]) -> int:
    """How many of the expected column names a row holds."""
    return len(set(map(name_key, row)) & set(map(name_key, expect))) if expect else 0


def text_grid(path: Path, expect: Sequence[str], encoding: str | None) -> tuple[np.ndarray, str]:
    """The cells of a delimited text file, gzipped or not, as (row, column) strings, and its separator."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            too_large = path.stat().st_size > MAX_TABLE_BYTES
            content = b"" if too_large else file.read(MAX_TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if too_large or len(content) > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_TABLE_BYTES // 10**6} MB of text, the limit for a table."
        )
    readings = charset_normalizer.from_bytes(
        content, threshold=1e9, cp_isolation=[encoding] if encoding else ENCODINGS
    )
    # They come likeliest first, by how natural the text looks. Names need not look so, and valid UTF-8 is no accident.
    decoded = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    text = str(decoded)
    if (
        decoded is None
        or "\0" in text
        or (not encoding and decoded.encoding == "cp1252" and _GARBLED.search(text))
    ):
        raise InputError(
            f"{path} is not text in {encoding or 'Unicode or Western European encoding'}. Save it as UTF-8 CSV or "
            "xlsx, or name its encoding with encoding= (--encoding), such as cp1251 or shift_jis."
        )
    stream = io.StringIO(text.rstrip("\x1a"), newline=None)
    sample = list(islice((line for line in stream if line.strip()), SAMPLE_ROWS))
    if not sample:
        return np.empty((0, 0), object), ""
    separator = max(SEPARATORS, key=lambda candidate: _evidence(_split(sample, candidate), expect))
    # A spare column takes a trailing separator that first appears after the sample.
    width = max(map(len, _split(sample, separator)), default=0) + 1
    _check_cells(path, max(text.count("\n"), text.count("\r")), width - 1)
    stream.seek(0)
    try:
        return pd.read_csv(
            stream,
            sep=separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).to_numpy(), separator
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise InputError(f"{path} has a row with too many cells or an unclosed quote: {cause}.") from None


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell past the csv module's size limit, as a wrong separator can make of a long line
        return rows or [line.split(separator) for line in lines]
    return rows


def _evidence(rows: list[list[str]], expect: Sequence[str]) -> tuple[int, int]:
    """How well a separator splits the rows. The header decides between ';' and a decimal comma."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((matches(row, expect) for row in rows), default=0), max(widths.values(), default=0)


def workbook_grid(path: Path, expect: Sequence[str], sheet: str | None) -> np.ndarray:
    """The cells of one sheet as (row, column) strings. Several sheets that could be meant are an error."""
    try:
        if zipfile.is_zipfile(path):
            _check_workbook(path)
        with python_calamine.CalamineWorkbook.from_path(str(path)) as book:
            names = [name for name in book.sheet_names if sheet is None or name_key(name) == name_key(sheet)]
            if not names:
                raise InputError(
                    f"{path} has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}."
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    scores = {
        name: max(matches(row, expect) for row in rows[:SAMPLE_ROWS])
        for name, rows in sheets.items()
        if len(rows) > 1 and len(rows[0]) > 1
    }
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(f"{path} has several tables ({listing(best)}). Choose one with sheet= (--sheet).")
    rows = sheets[best[0] if best else names[0]]
    return np.array([[_cell_text(cell) for cell in row] for row in rows], object, ndmin=2)


def _check_workbook(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for any amount of memory."""
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, MAX_TABLE_BYTES)
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                _check_cells(path, int(corner[2]), columns)


def _check_cells(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_TABLE_CELLS:
        raise InputError(f"{path} spans {rows:,} × {columns:,} cells; the limit is {MAX_TABLE_CELLS:,}.")


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
