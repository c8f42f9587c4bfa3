"""From a frame of trials to the sequences that learners see."""

from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import each_distinct, natural_key, without_point
from dynamics.human.scores import level_order, positions
from dynamics.human.trials import SHOWN, as_trials, place_of, time_order
from dynamics.tasks.task import Task, check_task

from .cells import Levels, feature_levels
from .outputs import Outputs, outputs_for
from .sequences import MISSED, Kind, Questions, Sequences, Table

_KINDS: tuple[Kind, ...] = ("angle", "rating", "choices", "correct")


def sequences(trials: Any, task: Task | None) -> Sequences:
    """Each person's trials in order. `task` gives the stimuli their inputs, and the feedback if the trials do not."""
    trials = as_trials(trials, None if task is None else check_task(task))
    kind = next(kind for kind in _KINDS if kind in trials)
    shown = _shown(trials)
    row, structured = shown["position"].to_numpy(), kind != "correct" or _says_what_was_right(trials, task)
    if not structured:
        shown, task = _by_level(shown[row != MISSED], task), None
        row = shown["position"].to_numpy()
    outputs = outputs_for(shown, kind, task)
    if task is None:
        stimuli = sorted(pd.unique(shown["stimulus"].to_numpy()), key=natural_key)
        task = Task(None, np.zeros((len(stimuli), 1)), stimuli=stimuli, name="the trials' own")
    stimulus = positions(shown, "stimulus", task.stimuli, task)
    cue = pd.factorize(shown["cue"].to_numpy())[0]
    lessons, truth = _feedback(shown, task, outputs, stimulus, cue)
    answers = outputs.table(shown, kind, 0.0) if kind != "correct" else truth
    own = _own_task(task, outputs, lessons, stimulus)
    levels = outputs.levels or feature_levels(own)
    owner, people = pd.factorize(shown["participant"].to_numpy())
    starts = np.searchsorted(owner, np.arange(len(people) + 1)).astype(np.uint32)
    picks = (answers.rows > 0).sum(axis=1)[answers.index]
    score = shown["correct"].to_numpy(float) if kind == "correct" else np.zeros(len(row))
    if len(gaps := np.flatnonzero(np.isnan(score) & (row != MISSED))):
        raise InputError(f"{place_of(shown, gaps[0])} does not say whether it was correct.")
    return Sequences(
        own,
        levels,
        structured,
        not outputs.of_task and all(outputs.cues),
        kind,
        people.astype(str),
        shown["group"].to_numpy()[starts[:-1]].astype(str) if "group" in shown else None,
        starts,
        stimulus.astype(np.uint32),
        lessons,
        Questions(owner.astype(np.uint32), Table.of(cue, outputs.asked), truth, picks),
        answers,
        score,
        _tested(shown, own, levels, truth) if kind == "correct" else truth,
        row,
    )


def _shown(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials in order, with the missed ones put back, and each one's ``position`` in `trials`."""
    roles = ("participant", "group", *SHOWN, "target", "level", *_KINDS, "file", "row", "missed_before")
    order = time_order(trials)
    person, names = pd.factorize(trials["participant"].to_numpy()[order])
    ranks = np.argsort(sorted(range(len(names)), key=lambda at: natural_key(names[at])))
    order = order[np.argsort(ranks[person], kind="stable")]
    shown = trials[[role for role in roles if role in trials]].iloc[order].assign(position=order)
    if "missed_before" in shown:
        before = shown.pop("missed_before")
        counts = each_distinct(before, len, int)
        shown = shown.iloc[np.repeat(np.arange(len(shown)), counts + 1)].reset_index(drop=True)
        missed = np.ones(len(shown), bool)
        missed[np.cumsum(counts + 1) - 1] = False
        told = pd.DataFrame([one for some in before for one in some], np.flatnonzero(missed), SHOWN)
        for role in set(SHOWN) & set(shown):
            shown[role] = shown[role].where(~missed, told[role])
        for role in {"target", *_KINDS} & set(shown):
            shown[role] = shown[role].where(~missed)
        shown.loc[missed, "position"] = MISSED
    return shown.assign(
        cue=each_distinct(shown["cue"], lambda cue: without_point(str(cue))) if "cue" in shown else ""
    )


def _says_what_was_right(trials: pd.DataFrame, task: Task | None) -> bool:
    return "stimulus" in trials and (task is not None or "feedback" in trials or "target" in trials)


def _by_level(shown: pd.DataFrame, task: Task | None) -> pd.DataFrame:
    """Bare scores as a task of their own: each stimulus and cue is a thing to learn, whose feature is its level."""
    levels = level_order(shown, task)
    place = positions(shown, "level", levels, task) if "level" in shown else np.zeros(len(shown), int)
    names = np.array([str(level) for level in levels], object)
    things = shown["cue"].astype(str) + "/" + (shown["stimulus"].astype(str) if "stimulus" in shown else "")
    if task is not None and task.levels is not None and "level" in shown:
        shown = shown.assign(level=pd.Categorical.from_codes(place, levels, ordered=True))
    return shown.assign(
        stimulus=things, cue=names[place], feedback=np.fromiter([("known",)] * len(place), object)
    )


def _feedback(
    shown: pd.DataFrame, task: Task, outputs: Outputs, stimulus: np.ndarray, cue: np.ndarray
) -> tuple[Table, Table]:
    """What each trial taught, and its right answer."""
    told, right = (
        next((role for role in roles if role in shown), None)
        for roles in (("feedback", "target"), ("target", "feedback"))
    )
    if told and right:
        lessons, truth = outputs.table(shown, told, np.nan), outputs.table(shown, right, 0.0)
        if right == "feedback" and outputs.of_task and _agree(lessons, task, stimulus):
            truth = _from_task(task, outputs, stimulus, cue, 0.0)
        return lessons, truth
    return _from_task(task, outputs, stimulus, cue, np.nan), _from_task(task, outputs, stimulus, cue, 0.0)


def _from_task(task: Task, outputs: Outputs, stimulus: np.ndarray, cue: np.ndarray, blank: float) -> Table:
    index, pairs = pd.factorize(stimulus * len(outputs.asked) + cue)
    own, asked = np.divmod(pairs, len(outputs.asked))
    known = outputs.asked[asked] & (True if task.mask is None else task.mask[own])
    return Table.of(index, np.where(known, task.targets[own], blank))


def _agree(lessons: Table, task: Task, stimulus: np.ndarray) -> bool:
    """Whether all the feedback is the task's target."""
    lesson, own = np.divmod(
        pd.unique(lessons.index.astype(int) * len(task.stimuli) + stimulus), len(task.stimuli)
    )
    return not (abs(lessons.rows[lesson] - task.targets[own]) > 1e-9).any()


def _own_task(task: Task, outputs: Outputs, lessons: Table, stimulus: np.ndarray) -> Task:
    if outputs.of_task and _agree(lessons, task, stimulus):
        return task
    names: dict[str, Any] = {"stimuli": task.stimuli, "input_names": task.input_names, "name": task.name}
    nothing = np.zeros((len(task.stimuli), len(outputs.features)))
    levels = task.levels if outputs.of_task else None
    return Task(task.inputs, nothing, features=outputs.features, levels=levels, **names)


def _tested(shown: pd.DataFrame, task: Task, levels: Levels, truth: Table) -> Table:
    """A scored trial asks for one of its true features: any, or any at the trial's level."""
    level, members = np.zeros(len(shown), int), np.ones((1, len(task.features)), bool)
    if "level" in shown and (task.levels is not None or task.targets.any()):
        level, members = positions(shown, "level", levels.names, task), levels.members.T > 0
    index, pairs = pd.factorize(truth.index.astype(int) * len(members) + level)
    rows = (truth.rows[pairs // len(members)] > 0) & members[pairs % len(members)]
    if len(empty := np.flatnonzero(~rows.any(axis=1)[index] & (shown["position"].to_numpy() != MISSED))):
        raise InputError(
            f"{place_of(shown, empty[0])} has no right answer among the features {listing(task.features)} that it "
            "asks about. Name the column of right answers with target= (--target)."
        )
    return Table.of(index, rows / np.maximum(rows.sum(axis=1, keepdims=True), 1))
