"""How right each trial was, and by whose right answers."""

from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError
from dynamics.files.labels import each_distinct, label_key, matcher
from dynamics.tasks.task import Task


def own_answers(trials: pd.DataFrame) -> str | None:
    """The column in which the trials give their own right answers, if they do."""
    return next((role for role in ("target", "feedback") if role in trials), None)


def follows_task(trials: pd.DataFrame, task: Task) -> bool:
    """Whether every trial asks for all of a stimulus's features, and none gives right answers other than the task's."""
    if "cue" in trials:
        return False
    if (role := own_answers(trials)) is None:
        return True
    pairs = trials[["stimulus", role]].drop_duplicates()
    return all(
        _keys(own) in (set(), _keys(true))
        for own, true in zip(pairs[role], _task_answers(pairs, task), strict=True)
    )


def _task_answers(trials: pd.DataFrame, task: Task) -> np.ndarray:
    """Each trial's true features as a tuple, which is empty for a stimulus that the task lacks."""
    find, features = matcher(task.stimuli), np.array(task.features, object)
    return each_distinct(
        trials["stimulus"],
        lambda name: tuple(features[task.targets[find(name)] > 0]) if find(name) >= 0 else (),
    )


def _keys(names: Any) -> set[str]:
    return set(map(label_key, names)) if isinstance(names, tuple) else set()


def trial_accuracy(trials: pd.DataFrame, task: Task | None) -> np.ndarray:
    """How right each trial was, from 0 to 1. It is NaN where the right answer is not known.

    That is the score, or the share of the right answers that were chosen, or 1 − |error| / π for an angle.
    """
    truth = trials[role].to_numpy() if (role := own_answers(trials)) else None
    if "correct" in trials:
        return trials["correct"].to_numpy(float)
    if "angle" in trials and truth is not None:
        return 1 - abs(np.angle(np.exp(1j * (trials["angle"].to_numpy() - truth)))) / np.pi
    if "choices" in trials and truth is None and task is not None:
        if "cue" in trials:
            raise InputError(
                "These trials have cues, so not all of a stimulus's features are right answers. Name the column that "
                "says what was right, with target= (--target), feedback= (--feedback) or correct= (--correct)."
            )
        truth = _task_answers(trials, task)
    if "choices" not in trials or truth is None:
        raise InputError(
            "Accuracy needs to know what was right. Give the task (--task), or name a column with correct= "
            "(--correct), feedback= (--feedback) or target= (--target)."
        )

    def share(pair: tuple[Any, Any]) -> float:
        chosen, right = map(_keys, pair)
        return len(chosen & right) / len(right) if right else np.nan

    pairs = np.fromiter(zip(trials["choices"].to_numpy(), truth, strict=True), object, len(trials))
    return each_distinct(pairs, share, float)
