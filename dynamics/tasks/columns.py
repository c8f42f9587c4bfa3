"""Which columns of a table name the stimuli, name the features, and hold the values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.decimals import NUMBER, looks_numeric
from dynamics.files.labels import BLANKS, each_distinct, label_key, name_key
from dynamics.files.tables import find_column, find_columns

FEATURE_COLUMNS = ("feature", "attribute", "property", "variable")
VALUE_COLUMNS = ("value", "rating", "target")
_ROW_NUMBER = re.compile(
    r"|unnamed:? ?\d+|\.\.\.\d+|#|x|n|x\.\d+|level 0|(.* )?(id|index|idx|no|nr|num|number|row)"
)
_ROWS = 1000  # from which a column's kind is judged


@dataclass(frozen=True)
class Asked:
    """What the caller of `read_task` said of the columns."""

    layout: str
    stimulus: str | Sequence[str] | None
    feature: str | None
    value: str | None
    features: str | Sequence[str] | None


@dataclass
class Roles:
    """The columns in each role. A wide table has no `feature` column, and a list of pairs no `values`."""

    stimulus: list[str]
    values: list[str]
    feature: str | None = None
    level: str | None = None
    unused: dict[str, str] = field(default_factory=dict)  # with the reason

    @property
    def labels(self) -> list[str]:
        return [*self.stimulus, *(name for name in (self.feature, self.level) if name is not None)]

    def __str__(self) -> str:
        text = f"stimuli from {listing(map(repr, self.stimulus))}"
        if self.feature is None:
            text += f", and a feature from each of {len(self.values):,} columns"
        else:
            values = f"values from {self.values[0]!r}" if self.values else "1 for each listed pair"
            text += f", features from {self.feature!r}, and {values}"
        unused = listing(f"{name!r} ({reason})" for name, reason in self.unused.items())
        return f"{text}. Columns left out: {unused}." if unused else f"{text}."


def find_roles(table: pd.DataFrame, asked: Asked) -> Roles:
    """Give every column a role or a reason to have none, or else ask."""
    if table.shape[1] < 2:
        raise InputError(
            f"{table.attrs['source']} has one column. Separate cells with commas, semicolons or tabs."
        )
    keys = None if asked.stimulus is None else find_columns(table, asked.stimulus)
    named = {name: find_column(table, name) for name in (asked.feature, asked.value) if name is not None}
    worded = _worded(table)
    chosen = [*(keys or ()), *named.values()]
    unused = {name: "row numbers" for name in _row_numbers(table, worded, keys) if name not in chosen}
    columns = [name for name in table.columns.tolist() if name not in unused]
    if asked.layout == "long" or (
        asked.layout == "auto" and (named or _looks_long(table, columns, worded, keys))
    ):
        given = (None if name is None else named[name] for name in (asked.feature, asked.value))
        roles = _long(table, columns, worded, keys, *given)
    else:
        roles = _wide(table, columns, worded, keys, asked.features)
    roles.unused = {name: why for name, why in unused.items() if name not in roles.values} | roles.unused
    return roles


def _worded(table: pd.DataFrame) -> list[str]:
    """The columns in which most filled cells are words."""
    texts = table.iloc[
        : max(20, min(_ROWS, 10**5 // table.shape[1])), (table.dtypes != np.dtype(float)).to_numpy()
    ]
    kinds = each_distinct(texts.to_numpy().ravel(), _kind, int).reshape(texts.shape)
    return texts.columns[(kinds.sum(axis=0) >= 0) & (kinds > 0).any(axis=0)].tolist()


def _kind(text: str) -> int:
    """1 for a word, −1 for a number and 0 for a blank."""
    return -1 if NUMBER.fullmatch(text) else 0 if label_key(text) in BLANKS else 1 - 2 * looks_numeric(text)


def _whole_numbers(column: pd.Series) -> np.ndarray | None:
    """The column, if it holds whole numbers that all differ."""
    values = np.asarray(pd.to_numeric(column.astype(object), errors="coerce"), float)
    return values if (values % 1 == 0).all() and len(pd.unique(values)) == len(values) else None


def _row_numbers(table: pd.DataFrame, worded: list[str], keys: list[str] | None) -> list[str]:
    """The columns that number the rows by both name and content, where something else names the stimuli."""
    columns, found = table.columns.tolist(), list[str]()
    for place, name in enumerate(columns):
        if not (name.endswith("ID") or _ROW_NUMBER.fullmatch(name_key(name))):
            continue
        values = _whole_numbers(table.iloc[:, place])
        leading = place == len(found)
        # Ratings can all differ too, so among them only a name that says "id" or a steady count will do.
        sure = values is not None and (
            leading or (len(values) > 2 and (name_key(name).endswith("id") or (np.diff(values) == 1).all()))
        )
        if sure:
            found.append(name)
    nameless = not worded and keys is None and _role(columns, FEATURE_COLUMNS) is None
    return (
        [name for name in found if name != found[-1 if len(found) < len(columns) else 0]]
        if nameless
        else found
    )


def _role(columns: Sequence[str], names: Sequence[str]) -> str | None:
    return next((column for column in columns if name_key(column) in names), None)


def _looks_long(table: pd.DataFrame, columns: list[str], worded: list[str], keys: list[str] | None) -> bool:
    feature, value = _role(columns, FEATURE_COLUMNS), _role(columns, VALUE_COLUMNS)
    of_names = feature in worded and (feature != columns[0] or len(worded) > 1)
    if feature is not None and feature not in (keys or ()) and (of_names or (value and len(columns) > 2)):
        return True
    if len(columns) == 2:
        return worded == columns and not table[columns[0]].is_unique
    last, before = columns[-1], columns[-2]
    return (
        before in worded
        and last not in worded
        and before not in (keys or ())
        and not any(table[name].is_unique for name in (before, columns[0]))
    )


def _wide(
    table: pd.DataFrame,
    columns: list[str],
    worded: list[str],
    keys: list[str] | None,
    features: str | Sequence[str] | None,
) -> Roles:
    source, header = table.attrs["source"], columns[1:]
    counted = ([str(count + first) for count in range(len(header))] for first in (0, 1))
    numeric = all(looks_numeric(name) and not name.isalpha() for name in header)
    if features is None and keys is None and numeric and header not in counted:
        raise InputError(
            f"{source} seems to have no header: its first row holds numbers, not features' names. Add one or, "
            "if those are the names, name the first column with stimulus= (--stimulus)."
        )
    if keys is None:
        keys = worded[:1] or columns[:1]
        if not worded and _whole_numbers(table.iloc[:, table.columns.tolist().index(keys[0])]) is None:
            raise InputError(
                f"{source}: the first column, {keys[0]!r}, must name the stimuli but holds repeated or "
                "fractional numbers. Add a column of names, or choose it with stimulus= (--stimulus)."
            )
    if features is not None:
        values = [name for name in find_columns(table, features) if name not in keys]
        return Roles(
            keys, values, unused={name: "not in features" for name in columns if name not in keys + values}
        )
    values = list(columns)
    for key in keys:
        values.remove(key)
    choose = "Choose the features with features= (--features), as a list or as first..last"
    if "" in values:
        place = len(columns) - columns[::-1].index("")
        raise InputError(f"{source}: column {place} has values but no name. Does a row have a cell too many?")
    if words := [name for name in worded if name in values and (name not in keys or worded.count(name) > 1)]:
        raise InputError(
            f"{source}: {listing(map(repr, words))} must hold numbers to be features, and hold words. {choose}. If "
            "each row is a stimulus and one feature, name those columns with stimulus= and feature= (--feature)."
        )
    for name in columns[: columns.index(keys[0])]:
        numbered = _whole_numbers(table[name]) if columns.count(name) == 1 else None
        if numbered is not None and len(numbered) > 2 and (np.diff(numbered) == 1).all():
            raise InputError(f"{source}: does {name!r} number the rows, or is it a feature? {choose}.")
    return Roles(keys, values)


def _long(
    table: pd.DataFrame,
    columns: list[str],
    worded: list[str],
    keys: list[str] | None,
    feature: str | None,
    value: str | None,
) -> Roles:
    source, level = table.attrs["source"], _role(columns, ("level",))
    if len(set(columns)) < len(columns):
        find_column(table, next(name for name in columns if columns.count(name) > 1))
    level = None if level in (*(keys or ()), feature, value) else level
    value = value or _role([name for name in columns if name != feature], VALUE_COLUMNS)
    rest = [name for name in columns if name not in (level, value, *(keys or ()))]
    words = [name for name in rest if name in worded]
    feature = (
        feature
        or _role(rest, FEATURE_COLUMNS)
        or next(reversed(words or rest[: None if value else -1]), None)
    )
    if feature is None:
        raise InputError(f"{source}: a long table needs columns for the stimulus and the feature.")
    rest = [name for name in rest if name != feature]
    before = [name for name in rest if columns.index(name) < columns.index(feature)]
    if value is None:
        # Where no column of words is left to name the stimuli, the first one does, in numbers.
        names_stimuli = [] if keys or set(rest) & set(worded) else rest[:1]
        numeric = [name for name in rest if name not in worded and name not in names_stimuli]
        if len(numeric) > 1 or set(numeric) & set(before):
            raise InputError(
                f"{source}: which of {listing(map(repr, numeric))} holds the values? Say so with value= (--value). "
                "If a column of numbers names the stimuli, give it as stimulus= (--stimulus)."
            )
        value = numeric[0] if numeric else None
        rest = [name for name in rest if name != value]
    if keys is None:
        keys = _keys(table, rest, before, worded, feature)
    unused = {name: "not the value" for name in rest if name not in keys}
    return Roles(keys, [] if value is None else [value], feature, level, unused)


def _keys(
    table: pd.DataFrame, rest: list[str], before: list[str], worded: list[str], feature: str
) -> list[str]:
    """Several columns name a stimulus together only if they precede the feature and none follows from the others."""
    source = table.attrs["source"]

    def follows(name: str, others: list[str]) -> bool:
        return len(table[[name, *others]].drop_duplicates()) == len(table[others].drop_duplicates())

    keys = [name for name in rest if name in before or name in worded] or rest
    if len(keys) > 1:
        keys = [name for name in keys if name in before or not follows(name, [feature])]
    if not keys:
        raise InputError(
            f"{source}: a long table needs a column for the stimulus. Name it with stimulus= (--stimulus)."
        )
    if len(keys) > 1 and any(
        name not in before or name not in worded or follows(name, [key for key in keys if key != name])
        for name in keys
    ):
        raise InputError(
            f"{source}: which of {listing(keys)} name the stimulus? Say so with stimulus= (--stimulus)."
        )
    return keys
