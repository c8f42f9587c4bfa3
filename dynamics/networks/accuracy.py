"""The share of a task that a network's outputs get right."""

from collections.abc import Callable

import numpy as np

from dynamics.tasks.task import Task


def marker(task: Task, softmax: bool) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function from (..., stimulus, feature) outputs to their accuracy, or None if the targets are graded.

    After a softmax, or where every stimulus has exactly one true feature, it is the share of stimuli whose
    largest output is on their largest target. Otherwise it is the share of observed entries that are nearer to
    their target than to the other of the two values that targets take.
    """
    seen = np.ones(task.targets.shape, bool) if task.mask is None else task.mask
    values, asked = np.unique(task.targets[seen]), seen.any(axis=1)
    low, high = (
        (0, 1)
        if np.isin(values, (0, 1)).all()
        else (-1, 1)
        if np.isin(values, (-1, 1)).all()
        else values[[0, -1]]
    )
    true = (task.targets == high) & seen
    if softmax or (
        len(values) == 2 and seen.sum(axis=1)[asked].min() > 1 and (true.sum(axis=1)[asked] == 1).all()
    ):
        targets = np.where(seen, task.targets, -np.inf)
        best = targets == targets.max(axis=1, keepdims=True)

        def by_stimulus(output: np.ndarray) -> np.ndarray:
            output = np.where(seen, output, -np.inf)
            chosen = output == output.max(axis=-1, keepdims=True)  # a tie is a guess among the tied
            return ((chosen & best).sum(axis=-1) / chosen.sum(axis=-1))[..., asked].mean(axis=-1)

        return by_stimulus
    if len(values) > 2 or low == high:
        return None
    return lambda output: (
        (1 + (np.sign(output - (low + high) / 2) * (2 * true - 1))[..., seen].mean(axis=-1)) / 2
    )
