"""A network's outputs in gradient-flow time, from its first weights until it stops learning.

Time is covered in stages that each double it, with a step in proportion. The step is then small beside
whichever mode is being learned, which keeps times within about 1% of the flow's at little cost.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamics.networks.network import Network, Weights
from dynamics.networks.stability import curvature_bound
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

EPOCHS_PER_STAGE = 256
MAX_EPOCHS = 100_000
SETTLED = 2e-3  # root-mean-square change of the outputs, as a share of the largest target
# A ReLU network that is too narrow for its task never quite stops. Its mean may still move by this many times SETTLED.
CREEPING = 5


class Trajectory(NamedTuple):
    times: np.ndarray  # (time,), from 0
    outputs: np.ndarray  # (run, time, stimulus, feature)
    finished: bool  # false if it was still learning at MAX_EPOCHS

    @property
    def learning_time(self) -> float:
        """The mean time at which the mean output's squared distance from its end is removed."""
        mean = self.outputs.mean(axis=0, dtype=float)
        remaining = np.sum((mean - mean[-1]) ** 2, axis=(1, 2))
        return float(np.trapezoid(remaining, self.times) / max(remaining.max(), 1e-300))


def follow(
    task: Task, network: Network, weights: Weights, records: int, until: float = math.inf
) -> Trajectory:
    """Train from `weights`, which have a run axis, keeping `records` outputs for each doubling of time."""
    curvature, tolerance = (
        curvature_bound(task, network, weights) or 1.0,
        SETTLED * np.abs(task.targets).max(),
    )
    horizon = _horizon(task, weights)
    times: list[np.ndarray] = []
    outputs: list[np.ndarray] = []
    now, spent, creeping = 0.0, 0, False
    while True:
        span = max(now, 0.5 / curvature)
        gap = math.ceil(max(EPOCHS_PER_STAGE, 2 * span * curvature) / records)
        if (spent := spent + gap * records) > MAX_EPOCHS:
            return Trajectory(np.concatenate(times), np.concatenate(outputs, axis=1), creeping)
        epochs, rate = gap * np.arange(1 if now else 0, records + 1), span / (gap * records)
        start = Network.from_weights(weights.matrices, network.activation, weights.biases)
        stage = simulate(task, start, learning_rate=rate, epochs=epochs, record=["output", "weights"])
        layers = range(1, len(weights.matrices) + 1)
        weights = Weights(
            [stage.variables[f"weights_{layer}"].values[:, -1] for layer in layers],
            [stage.variables[f"bias_{n}"].values[:, -1] if f"bias_{n}" in stage else None for n in layers],
        )
        output = stage.variables["output"].values
        times.append(now + rate * epochs)
        outputs.append(output.astype(np.float32))
        now += span
        learned = np.sqrt(np.mean((output[:, -1] - task.targets) ** 2)) < tolerance
        change = output[:, -1] - output[:, 0]
        still = np.sqrt(np.mean(change**2)) < tolerance
        creeping = now > horizon and np.sqrt(np.mean(change.mean(axis=0) ** 2)) < CREEPING * tolerance
        if learned or now >= until or (still and now > horizon):
            return Trajectory(np.concatenate(times), np.concatenate(outputs, axis=1), True)


def _horizon(task: Task, weights: Weights) -> float:
    """A time by which the weakest mode has left its plateau, so that stillness means the end."""
    depth, strengths = len(weights.matrices), task_modes(task).s
    top = np.linalg.norm(task.inputs, 2) * np.linalg.norm(task.targets, 2) / len(task.inputs)
    # A ReLU network finds modes that Σyx lacks, and these are weaker than any that it could have.
    weakest = max(min([*strengths, top / 8]), top / 200)
    size = np.clip(min(np.mean(np.sum(matrix**2, axis=2)) for matrix in weights.matrices), 1e-30, 1)
    return 0.0 if depth == 1 else float((4 - np.log(size)) * size ** (1 - depth / 2) / weakest)
