"""The raw cells of delimited text, before any row is known to be the header."""

import csv
import io
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError

from .decimals import NUMBER
from .headers import matches
from .labels import BLANKS
from .sizes import MAX_TABLE_CELLS, SAMPLE_ROWS, check_cells
from .text import suffix

SEPARATORS = "\t;,| "
_SAMPLE_CHARACTERS, _LEAST_ROWS = 2**14, 12
_WIDE = 64  # columns
_BLANK_SPELLINGS = ["NaN", *BLANKS, *map(str.upper, BLANKS), *map(str.capitalize, BLANKS)]


class Delimited:
    """Text with its separator found. `sample` holds the cells of its first rows."""

    def __init__(
        self, path: Path, text: str, expect: Sequence[str], keep_spaces: bool, encoding: str
    ) -> None:
        self.path, self.content, self.keep_spaces = path, text.encode(), keep_spaces
        # pandas reads a file on several cores, and bytes on one.
        self.as_saved = (
            encoding == "utf-8" and suffix(path) == path.suffix and len(self.content) == path.stat().st_size
        )
        lines = _first_lines(self.content)
        splits = {mark: _split(lines, mark) for mark in SEPARATORS if mark == "\t" or mark in "".join(lines)}
        self.separator = max(splits, key=lambda mark: _evidence(splits[mark], mark, expect))
        rows = splits[self.separator]
        # A spare column takes a trailing separator that first appears after the sample.
        self.width = max(map(len, rows), default=0) + 1
        if len(self.content) * self.width > MAX_TABLE_CELLS:
            ends = np.frombuffer(self.content, np.uint8)
            check_cells(
                path, int(np.count_nonzero(ends == 10) or np.count_nonzero(ends == 13)), self.width - 1
            )
        self.sample = np.array([row + [""] * (self.width - len(row)) for row in rows], object, ndmin=2)

    def grid(self) -> np.ndarray:
        """Every cell, as (row, column) strings."""
        if not any(map(any, self.sample)):
            return np.empty((0, 0), object)
        try:
            return self._read(dtype=object, na_filter=False).to_numpy()
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("C error: ")[2].strip()
            raise InputError(
                f"{self.path} has a row with too many cells or an unclosed quote: {cause}."
            ) from None

    def typed(
        self, skip: int, numeric: np.ndarray, decimal: str
    ) -> tuple[np.ndarray, list[pd.Categorical]] | None:
        """The rows after the first `skip`: the `numeric` columns as floats, and the others as text.

        It is None if a numeric column holds anything else.
        """
        worded = np.setdiff1d(np.arange(self.width), numeric).tolist()
        coded = {"dtype": dict.fromkeys(worded, "category"), "low_memory": False}
        careful = {
            "dtype": dict.fromkeys(worded, object),
            "keep_default_na": False,
            "na_values": dict.fromkeys(numeric.tolist(), _BLANK_SPELLINGS),
        }
        # Naming any column's type slows pandas on every column, so a wide table is first left to its own guess.
        # Categories are quickest, but pandas 3.1 turns those that look like numbers into numbers.
        for options in ({"na_filter": False} | ({} if self.width > _WIDE else coded), careful):
            try:
                with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                    body = self._read(skiprows=skip, decimal=decimal, **options)
            except ValueError:
                return None
            texts = [body[at].astype("category").array for at in worded]
            values = body.select_dtypes([np.int64, np.float64])
            strings = all(one.categories.inferred_type == "string" and not one.isna().any() for one in texts)
            if strings and isinstance(body.index, pd.RangeIndex) and values.shape[1] == len(numeric):
                return values.to_numpy(float), texts
        return None

    def _read(self, **options: Any) -> pd.DataFrame:
        return pd.read_csv(
            self.path.absolute() if self.as_saved else io.BytesIO(self.content),
            compression=None,
            sep=r"\s+" if self.separator == " " else self.separator,
            header=None,
            names=range(self.width),
            skip_blank_lines=False,
            skipinitialspace=not self.keep_spaces,
            **options,
        )


def _first_lines(content: bytes) -> list[str]:
    lines, filled, size = [], 0, 0
    for line in io.TextIOWrapper(io.BytesIO(content), "utf-8"):
        lines.append(line)
        filled, size = filled + bool(line.strip()), size + len(line)
        if filled >= SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and filled >= _LEAST_ROWS):
            break
    return lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell past the csv module's size limit, as a wrong separator can make of a long line
        return rows or [line.split(separator) for line in lines]
    return rows


def _evidence(rows: list[list[str]], separator: str, expect: Sequence[str]) -> tuple[int, int]:
    """How well a separator splits the rows. The header decides between ';' and a decimal comma."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    found = max(matches(rows, expect), default=0)
    if separator == " ":
        # Titles and names have spaces too, so these count only where nothing else separates.
        last = (
            cell for cell in next((row for row in reversed(rows) if row), []) if not NUMBER.fullmatch(cell)
        )
        if found < 2 and any(mark in cell for cell in last for mark in ";,|"):
            return 0, 0
    return found * (found > 1), max(widths.values(), default=0)
