"""Which column of a trial file takes which role."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import label_key, name_key
from dynamics.files.tables import find_column, find_columns, has_column

from .cells import are_ticks, filled, parse_choices, texts
from .exports import response_column

ANSWERS = ("choices", "angle", "rating")
SCORES = ("correct", "error")
ROLES = (
    *("participant", "group", "block", "trial", "stimulus", "cue", "level"),
    *(*ANSWERS, *SCORES, "response", "feedback", "target"),
)
_SEVERAL = ("participant", "block", "choices")

Roles = dict[str, list[str]]


class NoAnswersError(InputError):
    """A table that records no answer or score, as a session that was abandoned early leaves."""


def find_roles(table: pd.DataFrame, named: Mapping[str, Any], features: Sequence[str]) -> Roles:
    """The columns in each role: those `named`, and those that have a role's name and plainly that role."""
    answers = [role for role in (*ANSWERS, *SCORES) if role in named]
    try:
        roles = {role: _named(table, role, named[role]) for role in answers}
    except InputError as error:
        raise NoAnswersError(str(error)) from None
    roles |= {role: _named(table, role, name) for role, name in named.items() if role not in answers}

    def take(role: str) -> bool:
        """Give a role the column of its own name, unless that has another."""
        taken = {name for names in roles.values() for name in names}
        if role not in roles and has_column(table, role) and find_column(table, role) not in taken:
            roles[role] = [find_column(table, role)]
        return role in roles

    for role in ("participant", "block", "stimulus"):
        take(role)
    if not answers:
        if picks := _choice_columns(table, roles, features):
            roles["choices"] = picks
        elif not any(map(take, (*SCORES, "angle", "rating"))):
            raise NoAnswersError(
                missing(table, "'choices' or 'correct'", "choices", "correct", "error", "angle")
            )
    answered = bool(roles.keys() & set(ANSWERS))
    if answered and "stimulus" not in roles:
        raise InputError(missing(table, "'stimulus'", "stimulus"))
    if "choices" in roles and not roles.keys() & set(SCORES) and has_column(table, "level"):
        take("correct")
    if roles.keys() & set(SCORES):
        take("level")
    if roles.keys() & {"angle", "rating"}:
        for role in ("cue", "feedback", "target"):
            take(role)
    elif "choices" in roles and _names_answers(table, roles["choices"], features):
        take("feedback")
    elif not answered and "response" not in roles:
        (score,) = roles.get("correct") or roles["error"]
        roles |= {"response": [found]} if (found := response_column(table, score)) else {}
    return {role: roles[role] for role in ROLES if role in roles}


def missing(table: pd.DataFrame, wanted: str, *roles: str) -> str:
    """The message for a column that the table lacks."""
    advice = " or ".join(f"{role}= (--{role})" for role in roles)
    return (
        f"{table.attrs['source']} has no column {wanted}. Name the column with {advice}. "
        f"Its columns are {listing(table.columns, 30)}."
    )


def _named(table: pd.DataFrame, role: str, name: Any) -> list[str]:
    if role in _SEVERAL:
        return find_columns(table, name)
    if not isinstance(name, str):
        raise InputError(f"{role} must be the name of one column, not {name!r}.")
    return [find_column(table, name)]


def _choice_columns(table: pd.DataFrame, roles: Roles, features: Sequence[str]) -> list[str]:
    if has_column(table, "choices"):
        return [find_column(table, "choices")]
    if numbered := [name for name in table.columns if re.fullmatch(r"choice ?\d*", name_key(name))]:
        return numbered
    if features and all(has_column(table, feature) for feature in features):
        return [find_column(table, feature) for feature in features]
    if "stimulus" not in roles or any(has_column(table, role) for role in (*SCORES, "angle", "rating")):
        return []
    taken = {name_key(name) for names in (ROLES, *roles.values()) for name in names}
    free = [name for name in table.columns if name and name_key(name) not in taken]
    ticked = [name for name in free if free.count(name) == 1 and are_ticks(texts(table, name))]
    return ticked if len(ticked) > 1 else []


def _names_answers(table: pd.DataFrame, choices: list[str], features: Sequence[str]) -> bool:
    """Whether a column called feedback holds right answers. It can also hold words such as "Well done"."""
    if not has_column(table, "feedback"):
        return False

    def names(column: str) -> set[str]:
        cells = pd.unique(texts(table, column))
        return {label_key(name) for text in cells[filled(cells)] for name in parse_choices(text, features)}

    given, known = (
        names(find_column(table, "feedback")),
        set(map(label_key, features)).union(*map(names, choices)),
    )
    return bool(given) and given <= known
