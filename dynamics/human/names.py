"""The names in trials: the task's in place of the file's, and one spelling of each."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import each_distinct, matcher, unified

from .rows import Account

_RENAMED = ("stimulus", "choices", "level", "cue")


def checked_renamings(rename: Mapping[str, Mapping[Any, Any]]) -> dict[str, dict[str, str]]:
    for role, pairs in rename.items():
        if role not in _RENAMED or not isinstance(pairs, Mapping):
            raise InputError(
                f"rename must map {listing(map(repr, _RENAMED))} to old and new names, as in "
                f"{{'choices': {{'f': 'left'}}}} (--rename choices:f=left). It has {role!r}."
            )
    return {role: {str(old): str(new) for old, new in pairs.items()} for role, pairs in rename.items()}


def apply_renamings(trials: pd.DataFrame, renamings: dict[str, dict[str, str]]) -> None:
    for role, pairs in renamings.items():
        if role not in trials:
            raise InputError(
                f"rename gives names for {role!r}, and no column has that role. Name it with {role}=."
            )
        # Feedback names the same things as choices do.
        for column in {role, *(("feedback", "target") if role == "choices" else ())} & set(trials):
            convert = partial(_renamed, matcher(list(pairs)), list(pairs.values()))
            trials[column] = pd.Series(each_distinct(trials[column], convert), dtype=object)


def _renamed(find: Callable[[object], int], names: list[str], old: Any) -> Any:
    if isinstance(old, tuple):
        return tuple(_renamed(find, names, part) for part in old)
    return old if (place := find(old)) < 0 else names[place]


def merge_spellings(trials: pd.DataFrame, account: Account) -> None:
    """Stimuli and choices keep their spellings, since a task can tell A from a. They are matched to it later."""
    for role in ("participant", "block", "level", "group", "cue"):
        if role in trials and (found := unified(trials[role].to_numpy()))[1]:
            trials[role] = pd.Series(np.asarray(found[0]), dtype=object)
            account.note(
                f"Read as one {role}: {listing(f'{old!r} and {new!r}' for old, new in found[1].items())}."
            )
