"""A network in which one layer learns. Its flow is linear, so this is exact for any task and any start."""

from functools import reduce

import numpy as np

from dynamics.networks.network import Weights
from dynamics.tasks.task import Task
from dynamics.theory import generated

from .frame import EXACT


class OneLayer:
    """Along the singular vectors of what lies above and below the layer, every weight is a shallow mode of its own.

    A mask is allowed if the layer is the last, since each feature's weights then learn alone.
    """

    def __init__(self, task: Task, start: Weights, layer: int, decay: float) -> None:
        self.start, self.layer, self.decay = start, layer, decay
        below = reduce(lambda seen, matrix: seen @ matrix.mT, start.matrices[:layer], task.inputs[None])
        later = start.matrices[layer + 1 :]
        above = _svd(reduce(lambda lower, matrix: matrix @ lower, later)) if later else None
        patterns, group = np.unique(
            np.ones((1, 1), bool) if task.mask is None else task.mask, axis=1, return_inverse=True
        )
        self.parts = []
        for number, seen in enumerate(patterns.T):
            rows = slice(None) if task.mask is None else np.flatnonzero(group.ravel() == number)
            stimuli, size, axes = _svd(below * seen[:, None] / np.sqrt(len(task.inputs)))
            s, d = (
                task.targets[:, rows].T @ stimuli * size[:, None] / np.sqrt(len(task.inputs)),
                size[:, None] ** 2,
            )
            if above is not None:
                s, d = above[1][..., None] * (above[0].mT @ s), above[1][..., None] ** 2 * d
            self.parts.append((rows, None if above is None else above[2], axes, s[:, None], d[:, None]))

    def weights(self, t: np.ndarray) -> Weights:
        """The (run, time, out, in) matrices."""
        start, time = self.start.matrices[self.layer][:, None], t[:, None, None]
        fading = np.exp(-self.decay * time)  # all that happens off the singular vectors
        matrix = start * fading
        for rows, left, right, s, d in self.parts:
            a0 = start[:, :, rows] @ right[:, None].mT
            a0 = a0 if left is None else left[:, None] @ a0
            change = (
                generated.shallow_strength(t=time, s=s, d=d, a0=a0, gamma=self.decay) - a0 * fading
            ) @ right[:, None]
            matrix[:, :, rows] += change if left is None else left[:, None].mT @ change
        matrices = [
            np.broadcast_to(one[:, None], (len(one), len(t), *one.shape[1:])) for one in self.start.matrices
        ]
        matrices[self.layer] = matrix
        return Weights(matrices, self.start.biases)


def _svd(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With exact zeros for what is only rounding error, which would otherwise be learned in the end."""
    left, sizes, right = np.linalg.svd(matrices, full_matrices=False)
    return left, sizes * (sizes > EXACT * sizes[..., :1]), right
