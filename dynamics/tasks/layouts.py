"""Names and values out of wide and long tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError, listing
from dynamics.files.grids import name_key
from dynamics.files.tables import find_column, first_spellings, numbers

FEATURE_COLUMNS = ("feature", "attribute", "property", "variable")
VALUE_COLUMNS = ("value", "rating", "target")
SUMMARIES = ("total", "totals", "grand total", "sum", "average")


def _numeric(cells: Any) -> np.ndarray:
    texts = pd.Series(np.asarray(cells), dtype=object)
    return texts.str.fullmatch(
        r"[-+−]?[\d.,]+([eE][-+]?\d+)?|true|false|yes|no|na|nan|", case=False
    ).to_numpy(bool)


def _has_names(table: pd.DataFrame, position: int) -> bool:
    return bool(_numeric(table.iloc[:1000, position]).mean() < 0.5)


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """R and pandas put a nameless column of row numbers before the stimuli's names."""
    numbered = not table.columns[0] and table.iloc[:, 0].str.isdecimal().all()
    return table.iloc[:, 1:] if numbered and table.shape[1] > 2 and _has_names(table, 1) else table


def _role(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    return next((column for column in table.columns if name_key(column) in names), None)


def looks_long(table: pd.DataFrame, keys: list[str] | None) -> bool:
    if (feature := _role(table, FEATURE_COLUMNS)) is not None:
        named = _has_names(table, list(table.columns).index(feature))
        if table.shape[1] > 2 and (named or _role(table, VALUE_COLUMNS)) and feature != table.columns[0]:
            return True
        if table.shape[1] == 3 and _role(table, VALUE_COLUMNS):
            return True
    if table.shape[1] < 3 or table.columns[-2] in (keys or ()):
        return False
    return _has_names(table, -2) and not _has_names(table, -1) and not table.iloc[:, -2].is_unique


def name_columns(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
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


def from_wide(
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
        numeric = _numeric(table.iloc[:5].to_numpy().ravel()).reshape(-1, table.shape[1]).all(axis=0)
        worded = [place for place in np.flatnonzero(~numeric)[:2] if _has_names(table, place)]
        first = table.iloc[:, worded[0] if len(worded) == 1 else 0]
        if _numeric(first).all() and not (first.is_unique and first.str.isdecimal().all()):
            raise InputError(
                f"{source}: the first column, {table.columns[0]!r}, must name the stimuli but holds "
                "repeated or fractional numbers. Add a column of names, or choose it with stimulus= (--stimulus)."
            )
        keys = [first.name]
    names, cells = name_columns(table, keys), table.drop(columns=keys)
    for kind, last in (("row", names.iat[-1, 0]), ("column", table.columns[-1])):
        if name_key(last).rstrip(":") in SUMMARIES:
            raise InputError(
                f"{source}: the last {kind}, {last!r}, looks like a summary. Remove it, or rename it if it is data."
            )
    if len(repeated := names.index[names.duplicated(keep=False)]):
        raise InputError(
            f"{source} repeats a stimulus in rows {listing(repeated)}: {names.loc[repeated[0]].iat[0]}."
        )
    return names, pd.DataFrame(_values(cells, fill, decimal, names), columns=cells.columns)


def from_long(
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
    if keys is None:
        keys = [column for column in rest if column != feature]
        if len(keys) > 1 and (rest[-1] != feature or (table[keys].nunique() == 1).any()):
            raise InputError(
                f"{source}: which of {listing(keys)} name the stimulus? Say so with stimulus= (--stimulus)."
            )
    if not keys:
        raise InputError(f"{source}: a long table needs columns for the stimulus, the feature and the value.")
    pairs = name_columns(table, [*keys, feature])
    # "Fur" is "fur", unless the table gives both for one stimulus and so tells them apart.
    respelled = pairs.apply(first_spellings)
    pairs = pairs if respelled.duplicated().any() else respelled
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
    levels = None
    if level is not None:
        levels = name_columns(table, [level]).join(pairs[feature]).drop_duplicates().set_index(feature)[level]
    return pd.DataFrame(list(stimuli), columns=keys), pd.DataFrame(targets, columns=features), levels
