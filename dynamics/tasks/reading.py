"""Tasks and their levels from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from dynamics.core.checks import number, one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.files.decimals import numbers
from dynamics.files.labels import each_distinct, matcher
from dynamics.files.tables import SUFFIXES, find_column, read_table

from .columns import Asked, Roles, find_roles
from .layouts import REPEATS, Matrix, from_long, from_wide, name_columns, value_columns
from .margins import margins as find_margins
from .task import Task


def read_task(
    path: PathLike,
    *,
    levels: Any = None,
    layout: Literal["auto", "wide", "long"] = "auto",
    stimulus: str | Sequence[str] | None = None,
    feature: str | None = None,
    value: str | None = None,
    features: str | Sequence[str] | None = None,
    fill: float | Literal["mask"] | None = None,
    repeats: Literal["error", "sum", "mean", "max", "first"] = "error",
    margins: Literal["error", "drop", "keep"] = "error",
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Task:
    """Read a stimulus-by-feature table from delimited text, JSON or a spreadsheet. The inputs are one-hot.

    A wide table has a row per stimulus: its name, then a number under each feature's name. A long table
    has a row per cell: stimulus, feature, value. Without a value it is a list of the pairs that are true.
    Where several columns name the stimulus, as an item and a relation do, each gets its own block of inputs.
    The task's `summary` says which column took which role.

    Parameters
    ----------
    path
        The table.
    levels
        As for `Task`, or a table with the columns ``feature`` and ``level``, or text such as "1,2,2".
        A long table can have a ``level`` column instead.
    layout
        "auto" takes a table as long when it has a ``feature`` or ``attribute`` column of names, or when its
        last column of names repeats and is followed by one column of numbers.
    stimulus, feature, value
        The columns with those roles, where the table leaves them in doubt.
    features
        The features to keep. In a wide table, "first..last" stands for those columns and all between.
    fill
        The value of empty cells and of pairs that a long table lacks, or "mask" to leave them out of
        the loss. Without it they are errors.
    repeats
        How to combine rows for the same stimulus or, in a long table, for the same pair.
    margins
        What to do with a row or column that has the name and the values of a sum or a mean.
    sheet, decimal, encoding
        The workbook's sheet, the decimal mark ("." or ",") and the text encoding, where the file leaves
        them in doubt.

    Examples
    --------
    >>> _ = Path("pairs.csv").write_text("concept,feature\\ncanary,flies\\ncanary,grows\\noak,grows\\n")
    >>> dy.read_task("pairs.csv").targets.tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """
    asked = Asked(one_of("layout", layout, ("auto", "wide", "long")), stimulus, feature, value, features)
    one_of("repeats", repeats, REPEATS)
    one_of("margins", margins, ("error", "drop", "keep"))
    fill = fill if fill is None or fill == "mask" else number("fill", fill)
    expect = [name for name in (*np.ravel(stimulus or []), feature, value) if name is not None]
    options: dict[str, Any] = {"expect": expect, "sheet": sheet, "encoding": encoding}
    table = read_table(
        path, **options, as_text=None if decimal == "," else lambda head: find_roles(head, asked).labels
    )
    source, roles = table.attrs["source"], find_roles(table, asked)
    if any(
        kind == np.dtype(float) for kind in table.dtypes[roles.labels]
    ):  # the first rows suggested other roles
        table = read_table(path, **options)
    matrix = (from_wide if roles.feature is None else from_long)(table, roles, decimal, repeats)
    matrix, notes = _without_margins(matrix, margins, source)
    if features is not None and roles.feature is not None:
        matrix = _only(matrix, features, source)
    if fill is None and roles.values and np.isnan(matrix.values).any():
        _refuse_gaps(table, roles, matrix, decimal)
    gaps, inputs = np.isnan(matrix.values), None
    if matrix.stimuli.shape[1] > 1:
        inputs = pd.get_dummies(
            matrix.stimuli.apply(lambda key: pd.Categorical(key, key.unique())), prefix_sep=": "
        )
    if table.attrs["encoding"] != "utf-8":
        notes += f" The text was read as {table.attrs['encoding']}."
    try:
        return Task(
            inputs,
            np.where(gaps, 0.0 if fill in (None, "mask") else fill, matrix.values)
            if gaps.any()
            else matrix.values,
            mask=~gaps if fill == "mask" else None,
            stimuli=matrix.stimuli.to_numpy().tolist(),
            features=matrix.features,
            levels=_own_levels(table, roles, matrix) if levels is None else read_levels(levels, encoding),
            name=Path(source).name.partition(".")[0],
            summary=f"Read {len(table):,} rows of {Path(source).name}: {roles}{notes}",
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _without_margins(matrix: Matrix, margins: str, source: str) -> tuple[Matrix, str]:
    if margins == "keep":
        return matrix, ""
    names = matrix.stimuli.iloc[:, 0].tolist()
    rows, columns = find_margins(names, matrix.values), find_margins(matrix.features, matrix.values.T)
    found = [f"the stimulus {names[at]!r}" for at in rows] + [
        f"the feature {matrix.features[at]!r}" for at in columns
    ]
    if not found:
        return matrix, ""
    if margins == "error":
        raise InputError(
            f"{source}: {listing(found)} can be computed from the rest, as a summary can. Leave that out with "
            'margins="drop" (--margins drop), or learn it with margins="keep".'
        )
    values = np.delete(np.delete(matrix.values, rows, axis=0), columns, axis=1)
    kept = Matrix(matrix.stimuli.drop(index=rows), np.delete(matrix.features, columns).tolist(), values)
    return kept, f" Margins left out: {listing(found)}."


def _only(matrix: Matrix, features: str | Sequence[str], source: str) -> Matrix:
    find = matcher(matrix.features)
    given = [features] if isinstance(features, str) else list(features)
    names = [part.strip() for name in given for part in ([name] if find(name) >= 0 else name.split(","))]
    if unknown := [name for name in names if find(name) < 0]:
        raise InputError(
            f"{source} has no feature {listing(unknown)}. It has {listing(matrix.features, 30)}."
        )
    places = list(dict.fromkeys(map(find, names)))
    return Matrix(matrix.stimuli, [matrix.features[place] for place in places], matrix.values[:, places])


def _refuse_gaps(table: pd.DataFrame, roles: Roles, matrix: Matrix, decimal: str | None) -> None:
    advice = 'Give their value with fill=0 (--fill 0), or leave them out of the loss with fill="mask".'
    names = name_columns(table, roles.stimulus).iloc[:, 0].to_numpy()
    numbers(value_columns(table, roles), decimal, names, advice=advice)
    gaps = np.argwhere(np.isnan(matrix.values))
    named = [f"({' '.join(matrix.stimuli.iloc[row])}, {matrix.features[column]})" for row, column in gaps[:8]]
    raise InputError(
        f"{table.attrs['source']} has no row for {len(gaps):,} pairs, such as {listing(named)}. {advice}"
    )


def _own_levels(table: pd.DataFrame, roles: Roles, matrix: Matrix) -> pd.Series | None:
    if roles.level is None:
        return None
    pairs = name_columns(table, [str(roles.feature), roles.level]).drop_duplicates()
    pairs = pairs[each_distinct(pairs.iloc[:, 0], matcher(matrix.features), int) >= 0]
    return pairs.astype(object).set_index(roles.feature)[roles.level]


def read_levels(levels: Any, encoding: str | None = None) -> Any:
    """Turn a table of features and levels, or text such as "1,2,2", into what `Task` takes."""
    if not isinstance(levels, str | Path):
        return levels
    if "," in str(levels) and Path(levels).suffix.lower() not in SUFFIXES:
        return [level.strip() for level in str(levels).split(",")]
    table = read_table(levels, ["feature", "level"], encoding=encoding)
    pairs = name_columns(table, [find_column(table, "feature"), find_column(table, "level")])
    return pairs.set_index(pairs.columns[0]).iloc[:, 0]
