"""From trials to response matrices and accuracy."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result, stamp
from dynamics.files.labels import each_distinct, matcher, natural_key, without_point
from dynamics.stats.resampling import mean_and_sem
from dynamics.tasks.task import Task, check_task

from .marking import follows_task, own_answers, trial_accuracy
from .rows import RESERVED
from .trials import as_trials, place_of

ONE_LEVEL = "all"


def response_matrices(trials: pd.DataFrame, task: Task) -> xr.DataArray:
    """The share of trials on which each feature was chosen for each stimulus.

    Parameters
    ----------
    trials
        From `read_trials`, with choices.
    task
        Names the stimuli and features. A name that it lacks is an error.

    Returns
    -------
    xarray.DataArray
        (participant, block, stimulus, feature), NaN where a stimulus was not answered in a block. The
        coordinate ``trials(participant, block, stimulus)`` counts the answers.

    Examples
    --------
    >>> frame = pd.DataFrame({"participant": "a", "block": 1, "stimulus": "item1", "choices": ["root;leaf1", "root"]})
    >>> matrices = dy.response_matrices(frame, dy.tasks.hierarchy())
    >>> matrices.sel(participant="a", block=1, stimulus="item1", feature=["root", "leaf1"]).values.tolist()
    [1.0, 0.5]
    """
    trials = as_trials(trials, check_task(task))
    if "choices" not in trials:
        raise InputError("Response matrices need the choices, and these trials only say what was correct.")
    if mistaken := sorted(set(trials.attrs.get("blank_choices", ())) & set(task.features)):
        raise InputError(
            f"The choice {mistaken[0]!r} was read as no response, but the task has a feature of that name. "
            "Give read_trials the task."
        )
    cell, coords = _person_and_block(trials)
    shape = (len(coords["participant"]), len(coords["block"]), len(task.stimuli))
    fits_in_memory(24 * np.prod(shape, dtype=float) * len(task.features), "the response matrices")
    cell = cell * shape[2] + positions(trials, "stimulus", task.stimuli, task)
    pattern, ticks = _ticks(trials, task)
    counts = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    chosen = [np.bincount(cell[column[pattern]], minlength=counts.size) for column in ticks.T]
    with np.errstate(invalid="ignore"):
        shares = np.stack(chosen, axis=-1).reshape(*shape, -1) / counts[..., None]
    dims = ("participant", "block", "stimulus", "feature")
    coords |= {"stimulus": list(task.stimuli), "feature": list(task.features), "trials": (dims[:3], counts)}
    return _stamped(xr.DataArray(shares, coords, dims, "response"), trials, task=task.name)


def accuracy(trials: pd.DataFrame, task: Task | None = None) -> xr.DataArray:
    """Accuracy by participant, block and level.

    With choices, it is the share of the stimulus's true features at that level that were chosen, over a
    block's trials. With ``correct`` it is that column's mean, and no task is needed.

    Trials with a ``cue``, or whose ``target`` or ``feedback`` differs from the task, as after a reversal, are scored
    against their own right answers, and ``attrs["scored_against"]`` names that column. A trial that gives none is
    then not counted, and there is one level unless the trials have a ``level`` column.

    Returns
    -------
    xarray.DataArray
        (participant, block, level), NaN where there was no trial. The coordinate ``answers`` counts what
        each value rests on. With choices, ``chance(level)`` is the accuracy of as many picks at random.

    Examples
    --------
    >>> frame = pd.DataFrame({"participant": "a", "block": [1, 1, 2, 2], "correct": [0, 1, 1, 1]})
    >>> dy.accuracy(frame).sel(participant="a", level="all").values.tolist()
    [0.5, 1.0]
    """
    trials = as_trials(trials, task)
    if "choices" in trials and task is not None and follows_task(trials, check_task(task)):
        return accuracy_of(response_matrices(trials, task), task)
    marks = trial_accuracy(trials, task)
    known = ~np.isnan(marks)
    if "correct" in trials and len(gaps := np.flatnonzero(~known)):
        raise InputError(f"{place_of(trials, gaps[0])} does not say whether it was correct. Give the task.")
    cell, coords = _person_and_block(trials)
    levels = level_order(trials, task)
    if "level" in trials:
        cell = cell * len(levels) + positions(trials, "level", levels, task)
    shape = (len(coords["participant"]), len(coords["block"]), len(levels))
    fits_in_memory(32 * np.prod(shape, dtype=float), "accuracy by participant, block and level")
    counts = np.bincount(cell[known], minlength=np.prod(shape)).reshape(shape)
    with np.errstate(invalid="ignore"):
        shares = np.bincount(cell[known], marks[known], counts.size).reshape(shape) / counts
    dims = ("participant", "block", "level")
    coords |= {"level": levels, "answers": (dims, counts)}
    return _stamped(
        xr.DataArray(shares, coords, dims, "accuracy"),
        trials,
        scored_against="correct" if "correct" in trials else own_answers(trials),
    )


def level_order(trials: pd.DataFrame, task: Task | None) -> list[Any]:
    """The levels of scored trials: in the task's order, their own, or that of their names."""
    if "level" not in trials:
        return [ONE_LEVEL] if task is None or len(task.level_names) != 1 else list(task.level_names)
    if task is not None and task.levels is not None:
        return list(task.level_names)
    if getattr(trials["level"].dtype, "ordered", False):
        return trials["level"].cat.categories.tolist()
    names = sorted({without_point(str(name)) for name in trials["level"].unique()}, key=natural_key)
    return [int(name) for name in names] if all(map(_plain_number, names)) else names


def level_masks(task: Task) -> tuple[list[Any], np.ndarray]:
    """The task's levels, and (stimulus, feature, level): which features are true at each."""
    true = task.targets > 0
    if task.levels is None:
        return [ONE_LEVEL], true[..., None].astype(float)
    at_level = np.array([[own == level for level in task.level_names] for own in task.levels])
    return list(task.level_names), (true[..., None] & at_level).astype(float)


def accuracy_of(matrices: xr.DataArray, task: Task) -> xr.DataArray:
    """Accuracy by level of (..., stimulus, feature) shares that are in the task's order."""
    levels, masks = level_masks(task)
    if len(np.unique(task.targets[task.targets > 0])) > 1:
        raise InputError(f"Accuracy needs true and false features, but {task.name!r} has graded targets.")
    seen = np.isfinite(matrices.values).all(axis=-1)
    counts = seen * (matrices["trials"].values if "trials" in matrices.coords else 1)
    chosen = np.nan_to_num(matrices.values) * counts[..., None]
    answers = counts @ masks.sum(axis=1)
    picks = chosen.sum(axis=-1).reshape(-1, len(masks)).sum(axis=0)
    rest = matrices.isel(stimulus=0, feature=0, drop=True).drop_vars("trials", errors="ignore")
    dims = (*rest.dims, "level")
    with np.errstate(invalid="ignore"):
        shares = np.tensordot(chosen, masks, 2) / answers
        chance = picks @ masks.mean(axis=1) / answers.reshape(-1, len(levels)).sum(axis=0)
    coords = {**rest.coords, "level": levels, "answers": (dims, answers), "chance": ("level", chance)}
    return xr.DataArray(shares, coords, dims, "accuracy", matrices.attrs)


def group_accuracy(accuracy: xr.DataArray) -> xr.Dataset:
    """The mean of `accuracy` over participants, with its standard error.

    Returns
    -------
    xarray.Dataset
        ``mean``, ``sem`` and the number of ``participants`` who have data, each (block, level).

    Examples
    --------
    >>> frame = pd.DataFrame({"participant": ["a", "b"], "block": 1, "correct": [0, 1]})
    >>> group = dy.group_accuracy(dy.accuracy(frame))
    >>> group["mean"].item(), group["sem"].item()
    (0.5, 0.5)
    """
    if not isinstance(accuracy, xr.DataArray) or "participant" not in accuracy.dims:
        raise InputError("group_accuracy takes what dy.accuracy returns, with a participant dimension.")
    values = accuracy.transpose("participant", ...)
    rest = values.isel(participant=0, drop=True).drop_vars("answers", errors="ignore")
    columns = zip(("mean", "sem", "participants"), mean_and_sem(values.values), strict=True)
    return result({name: (rest.dims, column) for name, column in columns}, rest.coords, **accuracy.attrs)


def _plain_number(text: str) -> bool:
    return text.isdecimal() and text == str(int(text))


def _stamped(array: xr.DataArray, trials: pd.DataFrame, **settings: Any) -> xr.DataArray:
    return stamp(array, left_out=trials.attrs.get("left_out"), **settings)


def _person_and_block(trials: pd.DataFrame) -> tuple[np.ndarray, dict[str, Any]]:
    """Each trial's flat (participant, block) position, and those coordinates."""
    if "block" not in trials:
        others = [name for name in trials.columns if name not in RESERVED]
        raise InputError(
            "These trials have no blocks. Name their column with block= (--block), or cut them into blocks with "
            f"trials_per_block= (--trials-per-block). The other columns are {listing(others, 30) or 'none'}."
        )
    codes, found = pd.factorize(trials["participant"])
    order = sorted(range(len(found)), key=lambda code: natural_key(found[code]))
    block, blocks = pd.factorize(trials["block"], sort=True)
    coords: dict[str, Any] = {"participant": [str(found[code]) for code in order], "block": list(blocks)}
    if "group" in trials:
        first = np.unique(codes, return_index=True)[1]
        coords["group"] = ("participant", trials["group"].to_numpy()[first[order]].astype(str))
    return np.argsort(order)[codes] * len(blocks) + block, coords


def unknown_name(
    trials: pd.DataFrame, rows: np.ndarray, kind: str, name: str, known: Any, task: Any
) -> InputError:
    """The error for `rows` whose stimulus, feature or level is not among those `known`."""
    owner = "that this trial offers" if task is None else f"of the task {task.name!r}"
    more = f" {len(rows) - 1:,} more rows have an unknown {kind}." if len(rows) > 1 else ""
    return InputError(
        f"{place_of(trials, rows[0])}: {name!r} is not a {kind} {owner}, which has "
        f"{listing(known, 12)}.{more} Give the right task (--task), map names with rename= (--rename), "
        "or leave rows out with where= (--where)."
    )


def positions(trials: pd.DataFrame, role: str, names: Any, task: Task | None) -> np.ndarray:
    """The place among `names` of each trial's stimulus or level."""
    places = each_distinct(trials[role], matcher(names), int)
    if len(rows := np.flatnonzero(places < 0)):
        raise unknown_name(trials, rows, role, trials[role].iat[rows[0]], names, task)
    return places


def _ticks(trials: pd.DataFrame, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's pattern of choices, and (pattern, feature): what each pattern chose."""
    pattern, distinct = pd.factorize(trials["choices"].to_numpy())
    find = matcher(task.features)
    place = {name: find(name) for name in set().union(*distinct)}
    if min(place.values(), default=0) < 0:
        rows = np.flatnonzero(
            np.array([any(place[name] < 0 for name in names) for names in distinct])[pattern]
        )
        name = next(name for name in distinct[pattern[rows[0]]] if place[name] < 0)
        raise unknown_name(trials, rows, "feature", name, task.features, task)
    ticks = np.zeros((len(distinct), len(task.features)), bool)
    rows = np.repeat(np.arange(len(distinct)), [len(names) for names in distinct])
    ticks[rows, [place[name] for names in distinct for name in names]] = True
    return pattern, ticks
