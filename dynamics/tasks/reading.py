"""Tasks and their levels from files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import number, one_of
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike
from dynamics.files.tables import find_column, read_table

from .layouts import from_long, from_wide, looks_long, name_columns, without_row_numbers
from .task import Task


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
    fill = None if fill is None else number("fill", fill)
    table = read_table(path, sheet=sheet, encoding=encoding)
    source = table.attrs["source"]
    if table.shape[1] < 2:
        raise InputError(f"{source} has one column. Separate cells with commas, semicolons or tabs.")
    table = without_row_numbers(table)
    keys = (
        None if stimulus is None else [find_column(table, name) for name in np.atleast_1d(stimulus).tolist()]
    )
    if layout == "long" or (layout == "auto" and (feature or value or looks_long(table, keys))):
        names, targets, own_levels = from_long(table, keys, feature, value, fill, decimal)
    else:
        names, targets, own_levels = *from_wide(table, keys, fill, decimal), None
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
    pairs = name_columns(table, [find_column(table, "feature"), find_column(table, "level")])
    return pairs.set_index(pairs.columns[0]).iloc[:, 0]
