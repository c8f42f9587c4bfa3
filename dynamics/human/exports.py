"""What is known of the exports of Gorilla, PsychoPy and jsPsych."""

import re

import numpy as np
import pandas as pd

from dynamics.files.labels import each_distinct, label_key, name_key
from dynamics.files.tables import find_column, has_column

from .cells import texts

_RESPONSES = ("response", "key press", "button pressed", "choices", "choice")
_TRIAL_NUMBER = re.compile(
    r"(.* )?trials?( ?(n|no|nr|num|number|index|idx|id))?|.*trial.*\.this(trial)?n|event index"
)


def event_column(table: pd.DataFrame) -> str | None:
    """The column in which Gorilla, which writes a row for every event, says what kind each was."""
    if not has_column(table, "Event Index"):
        return None
    return next(
        (find_column(table, name) for name in ("Response Type", "Zone Type") if has_column(table, name)), None
    )


def are_responses(table: pd.DataFrame, events: str) -> np.ndarray:
    """Which of Gorilla's events are responses."""
    return each_distinct(texts(table, events), lambda kind: label_key(kind).startswith("response"), bool)


def response_column(table: pd.DataFrame, score: str) -> str | None:
    """The column that holds the answer behind a score. PsychoPy and E-Prime name it after the score."""
    component, dot, _ = score.rpartition(".")
    names = [f"{component}.{part}" for part in ("keys", "resp")] if dot else []
    return next((find_column(table, name) for name in (*names, *_RESPONSES) if has_column(table, name)), None)


def numbers_trials(name: str) -> bool:
    """Whether a column's name is that of a trial's number."""
    return bool(_TRIAL_NUMBER.fullmatch(name_key(name)))
