"""Tasks from wide and long tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import fits_in_memory, one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.files import PathLike
from dynamics.core.grids import name_key
from dynamics.core.tables import find_column, numbers, read_table

from .task import Task

FEATURE_COLUMNS = ("feature", "attribute", "property", "variable")
VALUE_COLUMNS = ("value", "rating", "target")


def read_task(
    path: PathLike,
    *,
    levels: Any = None,
    layout: str = "auto",
    stimulus: str | Sequence[str] | None = None,
    feature: str | None = None,
    value: str | None = None,
    fill: float | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Task:
    """Read a stimulus-by-feature table from CSV, TSV, gzip or xlsx. The inputs are one-hot.

    A wide table has a row per stimulus: its name, then a number under each feature's name. A long table
    has a row per cell: stimulus, feature, value. Where several columns name the stimulus, as an item and a
    relation do, each gets its own one-hot block of inputs.

    Parameters
    ----------
    path
        The table.
    levels
        As for `Task`, or a table with the columns ``feature`` and ``level``, or text such as "1,2,2".
        A long table can have a ``level`` column instead.
    layout
        "wide", "long", or "auto", which takes a table as long when its last column of names is followed
        by one column of numbers, or when it has a ``feature`` or ``attribute`` column of names.
    stimulus, feature, value
        The columns with those roles, where the defaults pick the wrong ones.
    fill
        The value of empty cells and of pairs that a long table lacks. Without it they are errors.
    sheet, decimal, encoding
        The workbook's sheet, the decimal mark ("." or ",") and the text encoding, where the file leaves
        them in doubt.
    """
    one_of("layout", layout, ("auto", "wide", "long"))
    table = read_table(path, sheet=sheet, encoding=encoding)
    source = table.attrs["source"]
    if table.shape[1] < 2:
        raise InputError(f"{source} has one column. Separate cells with commas, semicolons or tabs.")
    table = _without_row_numbers(table)
    keys = (
        None if stimulus is None else [find_column(table, name) for name in np.atleast_1d(stimulus).tolist()]
    )
    if layout == "long" or (layout == "auto" and (feature or value or _looks_long(table, keys))):
        names, targets, own_levels = _long(table, keys, feature, value, fill, decimal)
    else:
        names, targets, own_levels = *_wide(table, keys, fill, decimal), None
    inputs = None
    if names.shape[1] > 1:
        inputs = pd.get_dummies(names.apply(lambda key: pd.Categorical(key, key.unique())), prefix_sep=": ")
    try:
        return Task(
            inputs,
            targets.to_numpy(),
            stimuli=list(names.itertuples(index=False, name=None)),
            features=targets.columns,
            levels=own_levels if levels is None else read_levels(levels),
            name=Path(source).name.partition(".")[0],
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def read_levels(levels: Any) -> Any:
    """Turn a table of features and levels, or text such as "1,2,2", into what `Task` takes."""
    if not isinstance(levels, str | Path):
        return levels
    if "," in str(levels) and Path(levels).suffix.lower() not in (".csv", ".tsv", ".txt", ".gz", ".xlsx"):
        return [level.strip() for level in str(levels).split(",")]
    table = read_table(levels, ["feature", "level"])
    pairs = _names(table, [find_column(table, "feature"), find_column(table, "level")])
    return pairs.set_index(pairs.columns[0]).iloc[:, 0]


def _numeric(cells: Any) -> np.ndarray:
    texts = pd.Series(np.asarray(cells), dtype=object)
    return texts.str.fullmatch(
        r"[-+−]?[\d.,]+([eE][-+]?\d+)?|true|false|yes|no|na|nan|", case=False
    ).to_numpy(bool)


def _has_names(table: pd.DataFrame, position: int) -> bool:
    return bool(_numeric(table.iloc[:1000, position]).mean() < 0.5)


def _without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """R and pandas put a nameless column of row numbers before the stimuli's names."""
    numbered = not table.columns[0] and table.iloc[:, 0].str.isdecimal().all()
    return table.iloc[:, 1:] if numbered and table.shape[1] > 2 and _has_names(table, 1) else table


def _role(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    return next((column for column in table.columns if name_key(column) in names), None)


def _looks_long(table: pd.DataFrame, keys: list[str] | None) -> bool:
    if (feature := _role(table, FEATURE_COLUMNS)) is not None:
        named = _has_names(table, list(table.columns).index(feature))
        if table.shape[1] > 2 and (named or _role(table, VALUE_COLUMNS)) and feature != table.columns[0]:
            return True
        if table.shape[1] == 3 and _role(table, VALUE_COLUMNS):
            return True
    if table.shape[1] < 3 or table.columns[-2] in (keys or ()):
        return False
    return _has_names(table, -2) and not _has_names(table, -1) and table.iloc[:, 0].duplicated().any()


def _names(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    names = table[[find_column(table, key) for key in keys]]
    if len(blank := names.index[(names == "").any(axis=1)]):
        raise InputError(
            f"{table.attrs['source']} has no name under {listing(keys)} in row {listing(blank)}."
        )
    return names


def _values(cells: Any, fill: float | None, decimal: str | None, names: pd.DataFrame) -> np.ndarray:
    filled = cells if fill is None else cells.mask(cells == "", "0")
    values = numbers(filled, decimal, names.iloc[:, 0].tolist())
    return values if fill is None else np.where(cells == "", fill, values)


def _wide(
    table: pd.DataFrame, keys: list[str] | None, fill: float | None, decimal: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    source = table.attrs["source"]
    header = table.columns[1:]
    if _numeric(header).all() and list(header) not in (
        [str(count + first) for count in range(len(header))] for first in (0, 1)
    ):
        raise InputError(
            f"{source} seems to have no header: its first row holds numbers, not features' names."
        )
    if "" in header:
        place = list(header).index("") + 2
        raise InputError(f"{source}: column {place} has values but no name. Does a row have a cell too many?")
    if keys is None:
        first = table.iloc[:, 0]
        if _numeric(first).all() and not (first.is_unique and first.str.isdecimal().all()):
            raise InputError(
                f"{source}: the first column, {table.columns[0]!r}, must name the stimuli but holds "
                "repeated or fractional numbers. Add a column of names, or choose it with stimulus=."
            )
        keys = [table.columns[0]]
    names, cells = _names(table, keys), table.drop(columns=keys)
    if len(repeated := names.index[names.duplicated(keep=False)]):
        raise InputError(
            f"{source} repeats a stimulus in rows {listing(repeated)}: {names.loc[repeated[0]].iat[0]}."
        )
    return names, pd.DataFrame(_values(cells, fill, decimal, names), columns=cells.columns)


def _long(
    table: pd.DataFrame,
    keys: list[str] | None,
    feature: str | None,
    value: str | None,
    fill: float | None,
    decimal: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None]:
    source, level = table.attrs["source"], _role(table, ("level",))
    rest = [column for column in table.columns if column != level]
    value = find_column(table, value or _role(table, VALUE_COLUMNS) or rest[-1])
    rest.remove(value)
    feature = find_column(table, feature or _role(table, FEATURE_COLUMNS) or rest[-1])
    keys = keys or [column for column in rest if column != feature]
    if not keys:
        raise InputError(f"{source}: a long table needs columns for the stimulus, the feature and the value.")
    pairs = _names(table, [*keys, feature])
    if len(repeated := pairs.index[pairs.duplicated(keep=False)]):
        raise InputError(
            f"{source} gives a stimulus the same feature more than once, in rows {listing(repeated)}."
        )
    rows, stimuli = pd.MultiIndex.from_frame(pairs[keys]).factorize()
    columns, features = pd.factorize(pairs[feature])
    fits_in_memory(32 * len(stimuli) * len(features), f"the table in {source}")
    targets = np.full((len(stimuli), len(features)), np.nan if fill is None else fill, float)
    targets[rows, columns] = _values(table[value], fill, decimal, pairs)
    if len(gaps := np.argwhere(np.isnan(targets))):
        named = [f"({' '.join(stimuli[row])}, {features[column]})" for row, column in gaps[:8]]
        raise InputError(
            f"{source} has no row for {len(gaps):,} pairs, such as {listing(named)}. "
            "If absent means 0, say so with fill=0 (--fill 0)."
        )
    levels = (
        None if level is None else _names(table, [feature, level]).drop_duplicates().set_index(feature)[level]
    )
    return pd.DataFrame(list(stimuli), columns=keys), pd.DataFrame(targets, columns=features), levels
