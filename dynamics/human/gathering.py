"""The trials of every table of a source, in one frame."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.core.progress import progress
from dynamics.files.tables import EmptyTableError, find_column, read_table

from .columns import NoAnswersError, Roles, find_roles, missing
from .rows import RESERVED, Account, Rules, table_trials
from .sources import frame_table, named_as_copy, stem, table_files, twins

_EXPECTED = ("participant", "block", "stimulus", "choices", "level", "correct", "error", "angle", "rating")


def gather(
    source: Any,
    named: Mapping[str, Any],
    features: Sequence[str],
    rules: Rules,
    account: Account,
    **options: Any,
) -> tuple[pd.DataFrame, Roles]:
    """The frames of `table_trials` joined, and the first table's roles. `options` go to `read_table`."""

    def kept_as_text(head: pd.DataFrame) -> list[str]:
        roles = find_roles(head, named, features)
        numeric = {"trial", "correct", "error", "angle", "rating"}
        numeric |= {"feedback", "target"} if roles.keys() & {"angle", "rating"} else set()
        labels = [name for role, names in roles.items() if role not in numeric for name in names]
        return labels + [find_column(head, name) for name in rules.where]

    def trials_of(one: Any, owner: str | None) -> tuple[pd.DataFrame, Roles]:
        if isinstance(one, pd.DataFrame):
            table = frame_table(one)
        else:
            expect = [*_EXPECTED, *np.hstack([*named.values(), []])]
            table = read_table(one, expect, **options, as_text=None if rules.decimal == "," else kept_as_text)
            if not table.attrs["encoding"].startswith("utf"):
                account.note(f"Text was read as {table.attrs['encoding']}.")
        roles = find_roles(table, named, features)
        if "participant" not in roles and owner is None:
            raise InputError(missing(table, "'participant'", "participant"))
        return table_trials(table, roles, rules, account, owner), roles

    several = isinstance(source, list | tuple) or (
        isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
    )
    if not several:
        return trials_of(source, None)
    files, account.unread = table_files(source)
    parts, failures = {}, {}
    with progress(len(files), "Reading trials") as advance:
        for file in dict.fromkeys(files):
            try:
                parts[file] = trials_of(file, stem(file))
            except (EmptyTableError, NoAnswersError) as error:
                failures[file] = error
            advance()
    if not parts:
        raise next(
            (error for error in failures.values() if isinstance(error, NoAnswersError)), failures[files[0]]
        )
    for file, failure in failures.items():
        account.unread[file.name] = (
            "empty" if isinstance(failure, EmptyTableError) else "no column of answers"
        )
    if unanswered := [file.name for file, failure in failures.items() if isinstance(failure, NoAnswersError)]:
        warnings.warn(f"Not read, for want of a column of answers: {listing(unanswered)}.", stacklevel=3)
    if rules.duplicates != "keep":
        _drop_copies(parts, rules.duplicates, account)
    (first, (frame, roles)), *_ = parts.items()
    for file, (other, _) in parts.items():
        if differing := sorted((set(frame) ^ set(other)) & RESERVED):
            raise InputError(
                f"Only one of {first} and {file} records {listing(differing)}. Mend its header, or give a list of "
                "the files to read."
            )
    return pd.concat([frame for frame, _ in parts.values()], ignore_index=True), roles


def _drop_copies(parts: dict[Path, tuple[pd.DataFrame, Roles]], duplicates: str, account: Account) -> None:
    """Equal files are copies if they name the same person, or if one is named as a copy. Others can be chance."""
    for file, original in twins(list(parts)).items():
        people = [set(parts[one][0]["participant"]) for one in (file, original)]
        if people[0] != people[1] and not named_as_copy(file, original):
            account.note(f"{file.name} is the same as {original.name}; both were read.")
        elif duplicates == "drop":
            account.unread[file.name] = f"a copy of {original.name}"
            del parts[file]
        else:
            raise InputError(
                f'{file} is a copy of {original.name}. Count it once with duplicates="drop" (--duplicates drop) or, '
                'if both are real, say duplicates="keep".'
            )
