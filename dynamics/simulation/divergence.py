"""Which runs have blown up, short of overflowing."""

import numpy as np

from dynamics.networks.network import Weights
from dynamics.networks.propagation import forward
from dynamics.networks.records import Recording
from dynamics.tasks.task import Task

BLOWN_UP = 1e3


def blown_up(
    recording: Recording, task: Task, initial: Weights, final: np.ndarray, loss: np.ndarray
) -> np.ndarray:
    """Which runs ended far above where they began, or with every ReLU killed by weights that exploded."""
    network = recording.network
    # Any loss that the package has is at least this large for an untrained network, or near 1.
    silent = (task.targets**2).sum() / (2 * len(task.targets)) if network.output == "linear" else 1.0
    blown = ~(loss <= BLOWN_UP * silent)
    if blown.any():
        blown &= ~(loss <= BLOWN_UP * recording.mean_loss(task, forward(task, network, initial).sums[-1]))
    rectified = network.output == "linear" and any(one.name == "relu" for one in network.activations)
    if rectified and (dead := loss >= 0.99 * task.targets.var(axis=0).sum() / 2).any():
        start = np.max([abs(matrix).max(axis=(1, 2)) for matrix in initial.matrices], axis=0)
        needed = max(1.0, abs(task.targets).max() / (abs(task.inputs).max() or 1.0), abs(task.targets).max())
        blown |= dead & (abs(final).max(axis=1) > 10 * (start + needed))
    return blown
