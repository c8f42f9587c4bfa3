"""Leaving people out: by name, or for their accuracy."""

from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import number
from dynamics.core.errors import InputError, listing
from dynamics.files.labels import each_distinct, label_key, matcher
from dynamics.tasks.task import Task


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


def trial_accuracy(trials: pd.DataFrame, task: Task | None) -> np.ndarray:
    """How right each trial was, from 0 to 1. It is NaN where the right answer is not known.

    That is the score, or the share of the right answers that were chosen, or 1 − |error| / π for an angle.
    """
    truth = next((trials[role].to_numpy() for role in ("target", "feedback") if role in trials), None)
    if "correct" in trials:
        return trials["correct"].to_numpy(float)
    if "angle" in trials and truth is not None:
        return 1 - abs(np.angle(np.exp(1j * (trials["angle"].to_numpy() - truth)))) / np.pi
    if "choices" in trials and truth is None and task is not None:
        find, features = matcher(task.stimuli), np.array(task.features, object)
        truth = each_distinct(
            trials["stimulus"],
            lambda name: tuple(features[task.targets[find(name)] > 0]) if find(name) >= 0 else (),
        )
    if "choices" not in trials or truth is None:
        raise InputError(
            "Accuracy needs to know what was right. Give the task (--task), or name a column with correct= "
            "(--correct), feedback= (--feedback) or target= (--target)."
        )

    def share(pair: tuple[Any, Any]) -> float:
        chosen, right = (set(map(label_key, names)) for names in pair)
        return len(chosen & right) / len(right) if right else np.nan

    pairs = np.fromiter(zip(trials["choices"].to_numpy(), truth, strict=True), object, len(trials))
    return each_distinct(pairs, share, float)
