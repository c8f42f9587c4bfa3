"""The trials in one table, and an account of the rows that are none."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.decimals import numbers
from dynamics.files.labels import BLANKS, SPREADSHEET_ERRORS, each_distinct, label_key
from dynamics.files.tables import find_column

from .cells import as_text, chosen_names, filled, floats, scores, texts
from .columns import ROLES, Roles
from .exports import are_responses, event_column, numbers_trials

# Names that mean something in a frame of trials. A file's own column of such a name gets a suffix.
RESERVED = frozenset({*ROLES, "file", "row", "missed", "missed_before"} - {"trial", "response", "error"})
ORDER = "_trial"


@dataclass(frozen=True)
class Rules:
    """What the caller of `read_trials` said of rows and cells."""

    names: frozenset[str]  # cells that are one choice, whatever they look like
    where: Mapping[str, Any]
    missed: str
    duplicates: str
    degrees: bool
    decimal: str | None


@dataclass
class Account:
    """All that was left out or decided on the way."""

    left_out: Counter[str] = field(default_factory=Counter)
    unread: dict[str, str] = field(default_factory=dict)  # files, with the reason
    notes: dict[str, None] = field(default_factory=dict)  # sentences, each once
    blank_words: set[str] = field(default_factory=set)  # what was read as no choice

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None


def wanted_rows(table: pd.DataFrame, where: Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    """For each condition of `where`, the reason that it gives to leave a row out, and the rows it keeps."""
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f"where must map columns to values, as in {{'phase': 'main'}}, not be {where!r}.")
    kept = {}
    for name, value in (where or {}).items():
        values = [as_text(part) for part in (value if pd.api.types.is_list_like(value) else [value])]
        codes, distinct = pd.factorize(texts(table, find_column(table, name)))
        found = np.isin([label_key(text) for text in distinct], [label_key(text) for text in values])
        kept[f"{name} is not {listing(values)}"] = found[codes]
    return kept


def table_trials(
    table: pd.DataFrame, roles: Roles, rules: Rules, account: Account, owner: str | None
) -> pd.DataFrame:
    """A column for each role, ``missed``, ``file``, ``row`` and the others. `owner` is whose file it is."""
    keep = np.ones(len(table), bool)

    def require(reason: str, present: np.ndarray) -> None:
        account.left_out[reason] += int(np.count_nonzero(keep & ~present))
        keep[~present] = False

    account.left_out.update(table.attrs["skipped"])
    require("end-of-file marker", ~table.iloc[:, 0].isin(["END OF FILE"]).to_numpy())
    for reason, present in wanted_rows(table, rules.where).items():
        require(reason, present)
    if (events := event_column(table)) and events not in (find_column(table, name) for name in rules.where):
        require(f"{events} is no response", are_responses(table, events))
    cells: dict[str, np.ndarray] = {}
    for role in ("block", "participant", "stimulus", "cue", "level", "group"):
        if role in roles:
            cells[role] = _labels(table, roles[role], names=role in ("participant", "stimulus", "group"))
    if owner is not None and not (cells.get("participant", np.array([""])) != "").any():
        cells["participant"] = np.full(len(table), owner, object)
    scored = not roles.keys() & {"choices", "angle", "rating"}
    for role in ("block", "participant", *(() if scored else ("stimulus",))):
        if role in cells:
            require(f"no {role}", cells[role] != "")
    cells |= _answers(table, roles, rules, keep, account)
    if scored and "level" in cells:
        require("no level", cells["missed"] | (cells["level"] != ""))
    if "trial" in roles:
        cells[ORDER] = floats(table, roles["trial"][0], keep, rules.decimal)
        require("no trial number", ~np.isnan(cells[ORDER]))
    if rules.duplicates != "keep":
        require("repeats an earlier row", ~_repeats(table, cells, keep & ~cells["missed"], rules.duplicates))
    frame = pd.DataFrame(
        {
            role: pd.Series(cells[role][keep], dtype=cells[role].dtype)
            for role in (*ROLES, "missed", ORDER)
            if role in cells
        }
    ).assign(file=pd.Series([table.attrs["source"]] * keep.sum(), dtype=object), row=table.index[keep])
    used = {
        names[0] for role, names in roles.items() if len(names) == 1 and role not in ("trial", "response")
    }
    others = _other_columns(table, used | set(roles.get("choices", ())), keep, rules.decimal)
    return pd.concat([frame, pd.DataFrame(others)], axis=1) if others else frame


def _labels(table: pd.DataFrame, columns: list[str], names: bool) -> np.ndarray:
    """One label from each row's cells, or "" if one is blank. Among `names`, NA can be somebody's."""
    parts = [texts(table, name) for name in columns]
    if names:
        present = [
            each_distinct(part, lambda text: text.strip() and label_key(text) not in SPREADSHEET_ERRORS, bool)
            for part in parts
        ]
    else:
        present = [filled(part) for part in parts]
    joined = parts[0]
    for part in parts[1:]:
        joined = joined + "/" + part
    return joined if np.all(present) else np.where(np.all(present, axis=0), joined, "")


def _answers(
    table: pd.DataFrame, roles: Roles, rules: Rules, keep: np.ndarray, account: Account
) -> dict[str, np.ndarray]:
    """The answers, scores and feedback, and which trials were ``missed``."""
    cells: dict[str, np.ndarray] = {}
    numeric = bool(roles.keys() & {"angle", "rating"})
    for role in ("choices", "angle", "rating", "feedback", "target"):
        if role in roles and (role == "choices" or not numeric):
            cells[role] = chosen_names(table, roles[role], rules.names, account.blank_words)
        elif role in roles:
            cells[role] = floats(table, roles[role][0], keep, rules.decimal)
            cells[role] = (
                _radians(table, roles[role][0], cells[role], rules) if "angle" in roles else cells[role]
            )
    if "correct" in roles:
        cells["correct"] = scores(table, roles["correct"][0], keep, rules.decimal)
    elif "error" in roles:
        cells["correct"] = 1 - scores(table, roles["error"][0], keep, rules.decimal)
    answer = next(role for role in ("choices", "angle", "rating", "correct") if role in cells)
    missed = ~each_distinct(cells[answer], bool, bool) if answer == "choices" else np.isnan(cells[answer])
    if "response" in roles:
        (name,) = roles["response"]
        silent = ~filled(
            each_distinct(texts(table, name), lambda text: {" ": "space", "[]": ""}.get(text, text))
        )
        if "correct" in cells and (cells["correct"][silent] > 0).any():
            account.note(f"Trials with nothing under {name!r} can be right, so they are not taken as missed.")
        else:
            missed |= silent
    if rules.missed == "wrong" and not numeric:
        if (count := int(np.count_nonzero(missed & keep))) > 0:
            account.note(f"{table.attrs['source']} has {count:,} missed trials, which count as wrong.")
        if "correct" in cells:
            cells["correct"][missed] = 0
        missed[:] = False
    return cells | {"missed": missed}


def _radians(table: pd.DataFrame, name: str, angles: np.ndarray, rules: Rules) -> np.ndarray:
    if rules.degrees:
        return np.radians(angles)
    if len(far := np.flatnonzero(abs(angles) > 4 * np.pi)):
        raise InputError(
            f"{table.attrs['source']}, row {table.index[far[0]]}: {name!r} is {angles[far[0]]:g}, which is too large "
            "for radians. If the angles are in degrees, say degrees=True (--degrees)."
        )
    return angles


def _repeats(
    table: pd.DataFrame, cells: dict[str, np.ndarray], rows: np.ndarray, duplicates: str
) -> np.ndarray:
    """The `rows` that equal an earlier one in every column. Without a trial number, two trials can do so by chance."""
    again = np.zeros(len(table), bool)
    numbered = {"trial": cells[ORDER]} if ORDER in cells else {}
    for place, name in enumerate(table.columns):
        if numbers_trials(name) and _typed(table.iloc[:, place], rows, None).dtype.kind in "if":
            numbered[name] = table.iloc[:, place].to_numpy()
    if not numbered:
        return again
    keys = pd.DataFrame(
        {role: cells[role] for role in ("participant", "block") if role in cells} | numbered, dtype=object
    )
    suspects = np.flatnonzero(rows)[keys[rows].duplicated(keep=False)]
    again[suspects] = table.iloc[suspects].astype(str).duplicated()
    if again.any() and duplicates == "error":
        raise InputError(
            f"{table.attrs['source']}: rows {listing(table.index[again])} repeat an earlier row in every column, "
            'the trial number included. Count each once with duplicates="drop" (--duplicates drop) or, if they '
            'are trials of their own, say duplicates="keep".'
        )
    return again


def _other_columns(
    table: pd.DataFrame, used: set[str], keep: np.ndarray, decimal: str | None
) -> dict[str, pd.Series]:
    others: dict[str, pd.Series] = {}
    for place, name in enumerate(table.columns):
        if name not in used and name:
            while name in RESERVED or name in others:
                name += "_in_file"
            column = table.iloc[:, place]
            others[name] = (
                _typed(column, keep, decimal)
                if "encoding" in table.attrs
                else column[keep].reset_index(drop=True)
            )
    return others


def _typed(column: pd.Series, rows: np.ndarray, decimal: str | None) -> pd.Series:
    """Whole numbers, other numbers or text, whichever holds these rows of a column without loss."""
    values = np.asarray(column)[rows]
    if values.dtype == object:
        codes, found = pd.factorize(values, use_na_sentinel=False)
        if not all(map(_could_be_number, found)):
            return pd.Series(values, dtype=object)
        with suppress(InputError):
            values = numbers(pd.Series(found, dtype=object), decimal, blank=np.nan)[codes]
    whole = values.dtype == float and (abs(values) < 2**53).all() and (values % 1 == 0).all()
    return pd.Series(values.astype(int) if whole else values, dtype=int if whole else values.dtype)


def _could_be_number(text: Any) -> bool:
    """Codes such as 007, long identifiers and words such as yes would not come back as they were."""
    if not isinstance(text, str) or (
        text.isdecimal() and (len(text) > 15 or (text[0] == "0" and len(text) > 1))
    ):
        return False
    return text[-1:].isdigit() or label_key(text) in BLANKS
