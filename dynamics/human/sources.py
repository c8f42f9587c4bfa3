"""The tables behind a set of trials: one file, a folder of them, or a DataFrame."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.grids import WORKBOOKS, name_key
from dynamics.files.tables import find_column, read_table

from .cells import each_distinct, natural_key, without_point

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", *WORKBOOKS)


def table_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's tables, and its other files. Hidden files and a spreadsheet's lock files are neither."""
    files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith((".", "~$"))]
    files.sort(key=lambda file: natural_key(file.name))
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    if any(file.suffix.lower() != ".txt" for file in tables):  # beside real tables, .txt is a log or a note
        tables = [file for file in tables if file.suffix.lower() != ".txt"]
    if not tables:
        raise InputError(f"{folder} holds no table. Its files must end in {listing(SUFFIXES)}.")
    return tables, sorted(set(files) - set(tables))


def text_table(source: Any, expect: Sequence[str], **options: Any) -> pd.DataFrame:
    """A file's or DataFrame's cells as stripped strings, indexed by row number."""
    if not isinstance(source, pd.DataFrame):
        return read_table(source, expect, **options)
    frame = source.reset_index() if any(source.index.names) else source
    texts = [_texts(frame.iloc[:, place]) for place in range(frame.shape[1])]
    table = pd.DataFrame(dict(enumerate(texts)), index=np.arange(1, len(frame) + 1), dtype=object)
    table.columns = [str(name) for name in frame.columns]
    table.attrs["source"] = "The DataFrame"
    return table


def _texts(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(object)
    if column.dtype == object:
        listed = (list, set, np.ndarray)
        values = np.fromiter((tuple(v) if isinstance(v, listed) else v for v in values), object, len(values))
    return each_distinct(values, _text)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return json.dumps([str(part) for part in value])
    if isinstance(value, float):
        return "" if np.isnan(value) else without_point(str(value))
    return "" if pd.isna(value) else str(value).strip()


def has_column(table: pd.DataFrame, name: str) -> bool:
    """Whether a table has the column `name`, whatever its letter case."""
    return name_key(name) in map(name_key, table.columns)


def wanted_rows(table: pd.DataFrame, where: Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    """For each condition of `where`, the reason that it gives to leave a row out, and the rows it keeps."""
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f"where must map columns to values, as in {{'phase': 'main'}}, not be {where!r}.")
    kept = {}
    for name, value in (where or {}).items():
        values = [_text(part) for part in (value if pd.api.types.is_list_like(value) else [value])]
        codes, distinct = pd.factorize(table[find_column(table, name)].to_numpy())
        found = np.isin([_loosely(text) for text in distinct], [_loosely(text) for text in values])
        kept[f"{name} is not {listing(values)}"] = found[codes]
    return kept


def _loosely(text: str) -> str:
    return without_point(text).casefold()
