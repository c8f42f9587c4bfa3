"""Several tasks on one set of inputs and features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import matcher

from .task import Task, check_task


def align(*tasks: Task) -> list[Task]:
    """Give tasks the same inputs and features, matched by name, so that one network can learn them all.

    An input that a task lacks is 0 there, and a feature that it lacks is masked.

    Examples
    --------
    >>> birds = dy.Task(None, [[1, 1]], stimuli=["canary"], features=["flies", "grows"])
    >>> fish = dy.Task(None, [[1, 1]], stimuli=["salmon"], features=["swims", "grows"])
    >>> birds, fish = dy.tasks.align(birds, fish)
    >>> fish.inputs.tolist(), fish.mask.tolist()
    ([[0.0, 1.0]], [[False, True, True]])
    """
    inputs: list[str] = []
    features: list[str] = []
    for task in map(check_task, tasks):
        for known, names in ((inputs, task.input_names), (features, task.features)):
            find = matcher(known)
            known += [name for name in names if find(name) < 0]
    return [placed(task, inputs, features, by_name=True) for task in tasks]


def placed(task: Task, inputs: Sequence[str], features: Sequence[str], by_name: bool = False) -> Task:
    """A task on the inputs and features of another: by name or, where either only counts them, by position."""
    if (task.input_names, task.features) == (tuple(inputs), tuple(features)):
        return task
    columns = _places(task, "inputs", task.input_names, inputs, by_name)
    outputs = _places(task, "features", task.features, features, by_name)
    x, y = np.zeros((len(task.stimuli), len(inputs))), np.zeros((len(task.stimuli), len(features)))
    mask = np.zeros(y.shape, bool)
    x[:, columns], y[:, outputs], mask[:, outputs] = (
        task.inputs,
        task.targets,
        True if task.mask is None else task.mask,
    )
    whole = task.levels is not None and len(outputs) == len(features)
    levels = np.array(task.levels, object)[np.argsort(outputs)].tolist() if whole else None
    return replace(task, inputs=x, targets=y, mask=mask, input_names=inputs, features=features, levels=levels)  # type: ignore[arg-type]


def _places(task: Task, kind: str, own: Sequence[str], wanted: Sequence[str], by_name: bool) -> list[int]:
    counted = [str(number) for number in range(1, len(own) + 1)]
    places = list(map(matcher(wanted), own))
    if (
        min(places) >= 0
        and len(set(places)) == len(places)
        and (by_name or len(own) == len(wanted) or list(own) != counted)
    ):
        return places
    if len(own) == len(wanted) and counted in (list(own), list(wanted)):
        return list(range(len(own)))
    raise InputError(
        f"The task {task.name!r} has the {kind} {listing(own, 5)}, where the network has {listing(wanted, 5)}. "
        "Give them the same names or, to give each name a unit of its own, pass the tasks through dy.tasks.align."
    )
