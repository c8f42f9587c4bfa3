"""A matrix of values out of a wide or long table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError, listing
from dynamics.files.decimals import numbers
from dynamics.files.labels import unified

from .columns import Roles

REPEATS = ("error", "sum", "mean", "max", "first")


class Matrix(NamedTuple):
    stimuli: pd.DataFrame  # a column for each part of a name
    features: list[str]
    values: np.ndarray  # NaN where a cell is empty or a pair is absent


def name_columns(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Those columns, which must be filled."""
    names = table.iloc[:, [table.columns.tolist().index(key) for key in keys]]
    if len(blank := names.index[np.any([column == "" for _, column in names.items()], axis=0)]):
        raise InputError(
            f"{table.attrs['source']} has no name under {listing(keys)} in row {listing(blank)}. Name or remove them."
        )
    return names


def value_columns(table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The columns of values, in the order of `roles`."""
    if table.columns.tolist()[1:] == roles.values:
        return table.iloc[:, 1:]
    places: dict[str, list[int]] = {}
    for place, name in enumerate(table.columns.tolist()):
        places.setdefault(name, []).append(place)
    return table.iloc[:, [places[name].pop(-1 if name in roles.stimulus else 0) for name in roles.values]]


def from_wide(table: pd.DataFrame, roles: Roles, decimal: str | None, repeats: str) -> Matrix:
    source, given = table.attrs["source"], name_columns(table, roles.stimulus)
    if alike := unified(roles.values)[1]:
        pairs = listing(f"{old!r} and {new!r}" for old, new in alike.items())
        raise InputError(
            f"{source} has columns with nearly the same name: {pairs}. Rename or remove one of each."
        )
    values = numbers(value_columns(table, roles), decimal, given.iloc[:, 0].array, blank=np.nan)
    if np.isnan(values[-1]).all():
        raise InputError(
            f"{source}, row {given.index[-1]}: {given.iat[-1, 0]!r} has no values. Remove it if it is a note below "
            "the table, and otherwise give it one."
        )
    rows, stimuli = _numbered(given)
    if len(stimuli) < len(rows):
        values = _combined(values, rows, given, repeats, f"{source} repeats a stimulus")
    return Matrix(stimuli, roles.values, values)


def from_long(table: pd.DataFrame, roles: Roles, decimal: str | None, repeats: str) -> Matrix:
    source, given = table.attrs["source"], name_columns(table, [*roles.stimulus, str(roles.feature)])
    (rows, stimuli), (columns, features) = _numbered(given.iloc[:, :-1]), _numbered(given.iloc[:, -1:])
    fits_in_memory(32 * len(stimuli) * len(features), f"the table in {source}")
    listed = np.ones((len(table), 1))
    if roles.values:
        listed = numbers(table[roles.values], decimal, given.iloc[:, 0].array, blank=np.nan)
    cells = rows * len(features) + columns
    if np.bincount(cells).max() > 1:
        pair, cells = pd.factorize(cells)
        listed = _combined(
            listed, pair, given, repeats, f"{source} gives a stimulus the same feature more than once,"
        )
    values = np.full((len(stimuli), len(features)), np.nan)
    values.flat[cells] = listed.ravel()
    return Matrix(stimuli, features.iloc[:, 0].tolist(), values)


def _numbered(names: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's place among the distinct names, and those in their usual spelling."""
    columns = (unified(column)[0] for _, column in names.items())
    parts = [(column.codes.astype(int), column.categories.to_numpy()) for column in columns]
    codes = parts[0][0]
    for own, labels in parts[1:]:
        codes = pd.factorize(codes * len(labels) + own)[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return codes, pd.DataFrame(
        np.transpose([labels[own[first]] for own, labels in parts]), columns=names.columns
    )


def _combined(
    values: np.ndarray, groups: np.ndarray, given: pd.DataFrame, repeats: str, problem: str
) -> np.ndarray:
    if repeats != "error":
        grouped = pd.DataFrame(values).groupby(groups)
        return grouped.agg(repeats).where(grouped.count() > 0).to_numpy()
    repeated = np.bincount(groups)[groups] > 1
    spellings = given[groups == groups[repeated][0]].drop_duplicates().itertuples(index=False)
    raise InputError(
        f"{problem} in rows {listing(given.index[repeated])}: "
        f"{' and '.join(repr(' '.join(row)) for row in spellings)}. "
        "Mend the file, or say how to combine them with repeats= (--repeats): sum, mean, max or first."
    )
