"""Leaving people out: by name, or for their accuracy."""

from typing import Any

import pandas as pd

from dynamics.core.checks import number
from dynamics.core.errors import InputError, listing
from dynamics.files.labels import matcher
from dynamics.tasks.task import Task

from .marking import trial_accuracy


def excluded(trials: pd.DataFrame, task: Task | None, exclude: Any) -> dict[str, list[str]]:
    """The participants that each part of `exclude` leaves out, by reason."""
    parts = list(exclude) if pd.api.types.is_list_like(exclude) else [exclude]
    people, found = pd.unique(trials["participant"].to_numpy()), {}
    if names := [part for part in parts if not isinstance(part, float)]:
        find = matcher(people)
        if unknown := [name for name in names if find(name) < 0]:
            raise InputError(
                f"exclude names {listing(unknown)}, and the participants are {listing(people, 12)}."
            )
        found["excluded by name"] = [people[find(name)] for name in names]
    for least in (part for part in parts if isinstance(part, float)):
        number("The accuracy in exclude", least, least=0, most=1)
        answered = trials[~trials["missed"]]
        means = pd.Series(trial_accuracy(answered, task)).groupby(answered["participant"].to_numpy()).mean()
        found[f"accuracy below {least:g}"] = means.index[means < least].tolist()
    return found
