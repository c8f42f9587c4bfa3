"""What the cells of a trial file mean: missing values, lists of choices, and the order of labels."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError
from dynamics.files.tables import numbers

# How R, pandas, PsychoPy, jsPsych and Excel write "nothing here". Names are never read through this.
BLANKS = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "undefined"})

_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_DIGITS = re.compile(r"(\d+)")


def each_distinct(column: Any, convert: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
    """Apply `convert` to a column, once for each distinct value. A million trials have few of those."""
    codes, distinct = pd.factorize(np.asarray(column, object), use_na_sentinel=False)
    return np.fromiter(map(convert, distinct), dtype, len(distinct))[codes]


def is_blank(text: str) -> bool:
    """Whether a cell says that it has no value."""
    return text.casefold() in BLANKS


def without_point(text: str) -> str:
    """``3`` for ``3.0``, which is how a column of whole numbers with gaps gets saved."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def parse_choices(text: str, features: Collection[str] = ()) -> tuple[str, ...]:
    """The names in a cell: ``a;b``, ``a|b``, ``a, b``, JSON, or the text of a Python list or tuple.

    A cell that is exactly one of `features` is that feature, whatever it looks like.
    """
    if text in features:
        return (text,)
    if is_blank(text):
        return ()
    if text[0] + text[-1] in ("[]", "{}", "()"):
        try:
            return tuple(_leaves(json.loads(text)))
        except (ValueError, RecursionError):
            text = text[1:-1]
        if quoted := _QUOTED.findall(text):
            return tuple(re.sub(r"\\(.)", r"\1", single or double).strip() for single, double in quoted)
    separator = next((mark for mark in ";|," if mark in text), ";")
    return tuple(name for part in text.split(separator) if (name := part.strip()))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None and (name := str(value).strip()):
        yield name


def natural_key(label: object) -> list[Any]:
    """A sort key by which ``block 10`` comes after ``block 9``."""
    parts = _DIGITS.split(str(label))
    return [[(int(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)], str(label)]


def ordered_blocks(column: pd.Series) -> np.ndarray | pd.Categorical:
    """Blocks as numbers if they all are, and otherwise as categories in the order of time."""
    codes, labels = pd.factorize(column.to_numpy())
    try:
        values = numbers(pd.Series(labels, dtype=object))
    except InputError:
        return pd.Categorical(column, _in_time_order(list(labels)), ordered=True)
    return (values.astype(int) if (values % 1 == 0).all() else values)[codes]


def _in_time_order(labels: Sequence[str]) -> list[str]:
    """Order blocks' names. Those that differ only in a number go by it, and others by first appearance."""
    stems = [_DIGITS.sub("", label).casefold() for label in labels]
    first = {stem: place for place, stem in enumerate(dict.fromkeys(stems))}
    places = dict(zip(labels, (first[stem] for stem in stems), strict=True))
    return sorted(labels, key=lambda label: (places[label], natural_key(label.casefold())))


def matcher(names: Sequence[object]) -> Callable[[object], int]:
    """Give a function from a label to its position in `names`, or −1.

    An exact match comes first. Failing that, letter case and a trailing ``.0`` are passed over where
    only one name can be meant.
    """
    exact = {str(name): place for place, name in enumerate(names)}
    loose: dict[str, int] = {}
    for name, place in exact.items():
        key = without_point(name).casefold()
        loose[key] = -1 if key in loose else place
    return lambda label: exact.get(str(label), loose.get(without_point(str(label)).casefold(), -1))
