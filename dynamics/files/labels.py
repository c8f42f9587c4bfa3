"""When two names are the same name, and which cells say that they hold nothing."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

# How R, pandas, PsychoPy, jsPsych and Excel write "nothing here". Names of people and stimuli are never read so.
BLANKS = frozenset({"", "na", "nan", "n/a", "<na>", "null", "none", "undefined"})
SPREADSHEET_ERRORS = frozenset(
    {"#n/a", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)

_WIDTH = {code: unicodedata.normalize("NFKC", chr(code)) for code in (0x3000, *range(0xFF01, 0xFFEF))}
_POINT = re.compile(r"^(-?\d+)[.,]0+$")
_GAPS = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
_DIGITS = re.compile(r"(\d+)")


def narrow(text: str) -> str:
    """`text` with the ordinary forms of full-width and half-width characters."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_WIDTH)).strip()


def without_point(text: str) -> str:
    """``3`` for ``3.0``, which is how a column of whole numbers with gaps gets saved."""
    return _POINT.sub(r"\1", text) if text.endswith("0") else text


def label_key(label: object) -> str:
    """What is left of a label without its case, width, last full stop or ``.0``. ``001`` is still not ``1``."""
    text = narrow(str(label)).casefold()
    return without_point(text.removesuffix(".") or text)


@functools.lru_cache(maxsize=2**14, typed=True)
def name_key(name: object) -> str:
    """`label_key` for a column's name, in which a space, a hyphen and an underscore are also alike."""
    key = label_key(name).strip()
    return key if key.isalnum() else _GAPS.sub(" ", key)


def is_blank(text: str) -> bool:
    """Whether a cell says that it has no value, or that a spreadsheet could not compute one."""
    key = label_key(text)
    return key in BLANKS or key in SPREADSHEET_ERRORS


def factorised(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among the distinct ones, and those in the order in which they first appear."""
    coded = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    codes, distinct = pd.factorize(column if coded else np.asarray(column, object), use_na_sentinel=False)
    return codes, np.asarray(distinct, object)


def each_distinct(column: Any, convert: Callable[[Any], Any], dtype: Any = object) -> np.ndarray:
    """Apply `convert` to a column, once for each distinct value. A million trials have few of those."""
    codes, distinct = factorised(column)
    return np.fromiter(map(convert, distinct), dtype, len(distinct))[codes]


def unified(labels: Any) -> tuple[pd.Categorical, dict[str, str]]:
    """The labels with one spelling for each `label_key`, the commonest; and each other spelling's replacement.

    The categories are in the order in which they first appear.
    """
    codes, distinct = factorised(labels)
    keys, usual = [label_key(label) for label in distinct], dict[str, str]()
    alike = len(set(keys)) < len(keys)
    for place in np.argsort(-np.bincount(codes), kind="stable").tolist() if alike else range(len(keys)):
        usual.setdefault(keys[place], distinct[place])
    chosen = np.array([usual[key] for key in keys], object)
    changes = {old: new for old, new in zip(distinct, chosen, strict=True) if old != new}
    merged, spellings = pd.factorize(chosen)
    return pd.Categorical.from_codes(
        merged[codes] if alike else codes, pd.Index(spellings, object), validate=False
    ), changes


def matcher(names: Sequence[object]) -> Callable[[object], int]:
    """Give a function from a label to its position in `names`, or −1.

    An exact match comes first. Failing that, `label_key` decides, where only one name can be meant.
    """
    exact = {str(name): place for place, name in enumerate(names)}
    loose: dict[str, int] = {}
    for name, place in exact.items():
        key = label_key(name)
        loose[key] = -1 if key in loose else place
    return lambda label: exact[str(label)] if str(label) in exact else loose.get(label_key(label), -1)


def natural_key(label: object) -> list[Any]:
    """A sort key by which ``p10`` comes after ``p9``."""
    parts = _DIGITS.split(str(label))
    return [[(int(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)], str(label)]
