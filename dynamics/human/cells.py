"""What the cells of a trial file mean: lists of choices, ticks and scores."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError
from dynamics.files.decimals import numbers
from dynamics.files.labels import BLANKS, each_distinct, is_blank, label_key, without_point

_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_TICKS = {"1": True, "true": True, "0": False, "false": False}
_VERDICTS = {"correct": "1", "incorrect": "0", "wrong": "0"}


def as_text(value: Any) -> str:
    """A value of any type as a file's cell would hold it."""
    if isinstance(value, tuple):
        return json.dumps([str(part) for part in value])
    if isinstance(value, float):
        return "" if np.isnan(value) else without_point(str(value))
    return "" if pd.isna(value) else str(value).strip() or str(value)[:1]


def texts(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as strings. A file's are that already, and a DataFrame's can be anything."""
    values = table[name].to_numpy(object)
    if "encoding" in table.attrs and table[name].dtype != float:
        return values
    if table[name].dtype == object:
        listed = (list, set, np.ndarray)
        values = np.fromiter((tuple(v) if isinstance(v, listed) else v for v in values), object, len(values))
    return each_distinct(values, as_text)


def filled(column: np.ndarray) -> np.ndarray:
    """Which cells hold a value."""
    return ~each_distinct(column, lambda text: is_blank(text.strip()), bool)


def floats(table: pd.DataFrame, name: str, rows: np.ndarray, decimal: str | None) -> np.ndarray:
    """A column as numbers, NaN where it is blank and outside `rows`. The words of a score are 1 and 0."""
    values = np.full(len(table), np.nan)
    if isinstance(table[name].dtype, np.dtype) and table[name].dtype.kind in "fiub":
        cells = table.loc[rows, name].astype(float)
    else:
        words = each_distinct(texts(table, name)[rows], _score_text)
        cells = pd.Series(words, table.index[rows], object, name)
    cells.attrs = table.attrs
    values[rows] = numbers(cells, decimal, blank=np.nan) if rows.any() else np.nan
    return values


def _score_text(text: str) -> str:
    return "" if is_blank(text.strip()) else _VERDICTS.get(label_key(text), text)


def scores(table: pd.DataFrame, name: str, rows: np.ndarray, decimal: str | None) -> np.ndarray:
    """`floats` of a column that must be from 0 to 1."""
    values = floats(table, name, rows, decimal)
    if len(bad := np.flatnonzero((values < 0) | (values > 1))):
        raise InputError(
            f"{table.attrs['source']}, row {table.index[bad[0]]}: {name!r} must be from 0 to 1, not "
            f"{values[bad[0]]:g}. If that marks a missed trial, leave such rows out with where= (--where)."
        )
    return values


def are_ticks(cells: np.ndarray) -> bool:
    """Whether the cells hold only 0 and 1, or true and false."""
    values = set(map(label_key, pd.unique(cells.ravel()))) - BLANKS
    return bool(values) and values <= _TICKS.keys()


def chosen_names(
    table: pd.DataFrame, columns: list[str], names: Collection[str], words: set[str]
) -> np.ndarray:
    """Each row's choices as a tuple. Adds to the `words` that were read as no choice.

    Rows that repeat a pattern of cells share one tuple.
    """
    cells, pattern = [texts(table, name) for name in columns], np.zeros(len(table), int)
    for column in cells:
        codes, found = pd.factorize(column)
        pattern = pd.factorize(pattern * len(found) + codes)[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(pattern), prepend=-1))
    distinct = np.array([column[first] for column in cells], object).T
    if len(columns) > 1 and are_ticks(distinct):
        ticks = each_distinct(distinct.ravel(), lambda text: _TICKS.get(label_key(text), False), bool)
        parsed = [tuple(np.array(columns, object)[row]) for row in ticks.reshape(distinct.shape)]
    else:
        read = {text: parse_choices(text, names) for text in pd.unique(distinct.ravel())}
        words.update(text for text, chosen in read.items() if text and not chosen and is_blank(text))
        parsed = [tuple(name for text in row for name in read[text]) for row in distinct]
    return np.fromiter(parsed, object, len(parsed))[pattern]


def parse_choices(text: str, names: Collection[str] = ()) -> tuple[str, ...]:
    """The names in a cell: ``a;b``, ``a|b``, ``a, b``, JSON, or the text of a Python list or tuple.

    A cell that is exactly one of `names` is that name, whatever it looks like, and so is a lone comma.
    """
    if text in names or text in (",", ";", "|"):
        return (text,)
    if is_blank(text.strip()):
        return ()
    if text[0] + text[-1] in ("[]", "{}", "()"):
        try:
            return tuple(_leaves(json.loads(text)))
        except ValueError, RecursionError:
            text = text[1:-1]
        if quoted := _QUOTED.findall(text):
            return tuple(re.sub(r"\\(.)", r"\1", single or double).strip() for single, double in quoted)
    separator = next((mark for mark in ";|," if mark in text), ";")
    return tuple(name for part in text.split(separator) if (name := part.strip()))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None and (name := str(value).strip() or str(value)):
        yield name
