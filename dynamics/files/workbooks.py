"""The raw cells of a spreadsheet."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import python_calamine

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import check_archive

from .headers import matches
from .labels import name_key
from .sizes import MAX_TABLE_BYTES, SAMPLE_ROWS, check_cells

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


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
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for name in names
            }
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from error
    scores = {
        name: max(matches(([_cell_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]), expect))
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
                check_cells(path, int(corner[2]), columns)


def _cell_text(cell: object) -> str:
    if isinstance(cell, python_calamine.CellError):
        return cell.value
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
