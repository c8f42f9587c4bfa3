"""Which features are broad, and which (stimulus, feature) cells of a task are alike."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dynamics.human.scores import ONE_LEVEL
from dynamics.tasks.task import Task

MOST_CLASSES = 64


class Levels(NamedTuple):
    names: list[Any]
    index: np.ndarray  # type: ignore[assignment]  # (feature,): each one's place among the names
    ranked: bool = True  # whether the names are known to go from broad to narrow

    @property
    def members(self) -> np.ndarray:
        """(feature, level) ones and zeros."""
        return np.eye(len(self.names))[self.index]


def feature_levels(task: Task) -> Levels:
    """A task's own levels or, if it has none, up to three by the number of stimuli that have a feature."""
    if task.levels is not None:
        return Levels(list(task.level_names), np.array([task.level_names.index(one) for one in task.levels]))
    breadth = (task.targets > 0).sum(axis=0)
    cuts = np.unique(breadth[breadth > 0])[:-1]
    if len(cuts) > 2:
        thirds = np.quantile(np.repeat(breadth, breadth), [1 / 3, 2 / 3], method="lower")
        cuts = np.unique(np.minimum(thirds, cuts[-1]))
    names = ([ONE_LEVEL], ["broad", "narrow"], ["broad", "middle", "narrow"])[len(cuts)]
    return Levels(names, len(cuts) - np.searchsorted(cuts, breadth))


@dataclass(frozen=True, eq=False)
class Cells:
    """A partition of a task's cells into classes. A fit by block sees the mean response in each class."""

    index: np.ndarray  # (stimulus, feature): each cell's class

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.index.ravel())

    @functools.cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """One stimulus of each set whose cells fall in the same classes, and the size of its set."""
        return np.unique(np.sort(self.index), axis=0, return_index=True, return_counts=True)[1:]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(..., class) sums of (..., stimulus, feature) values."""
        flat = values.reshape(-1, self.index.size)
        if len(self.sizes) <= MOST_CLASSES:
            flat = flat @ np.eye(len(self.sizes), dtype=values.dtype)[self.index.ravel()]
        return flat.reshape(*values.shape[:-2], -1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """`sums` over each class's size. With a class for every cell, that is a view."""
        sums = self.sums(values)
        return sums if self.sizes.max() == 1 else sums / self.sizes.astype(values.dtype)


@functools.lru_cache(maxsize=8)
def each_cell(task: Task) -> Cells:
    """Every cell in a class of its own."""
    return Cells(np.arange(task.targets.size).reshape(task.targets.shape))


@functools.lru_cache(maxsize=8)
def alike_cells(task: Task) -> Cells:
    """Cells are alike if they agree in target and level, and in what the task's strong modes make of them.

    On a symmetric task that loses nothing. On a large one, agreement is coarsened until few classes are left.
    """
    u, s, vt = np.linalg.svd(task.inputs @ task.correlation.T, full_matrices=False)
    views = [task.targets, *((u * (s / (s[0] or 1)) ** power) @ vt for power in (1, 2, 3))]
    scaled = np.stack([view.ravel() / (np.ptp(view) or 1) for view in views], axis=1)
    levels = np.broadcast_to(feature_levels(task).index, task.targets.shape).ravel()
    exact = np.column_stack([levels, task.targets.ravel() > 0])
    for step in np.geomspace(0.001, 4, 40):
        keys = np.hstack([exact, np.floor(scaled / step + 0.137)])  # no regular structure sits on this edge
        if (index := np.unique(keys, axis=0, return_inverse=True)[1]).max() < MOST_CLASSES:
            return Cells(index.reshape(task.targets.shape))
    return each_cell(task)
