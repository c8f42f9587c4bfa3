"""A network's outputs in gradient-flow time, from its first weights until it stops learning.

Time is covered in stages that each double it, with a step in proportion. The step is then small beside
whichever mode is being learned, which keeps times within about 1% of the flow's at little cost.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from dynamics.core.errors import InputError
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.losses import Loss
from dynamics.networks.network import Network, Weights, each_layer
from dynamics.networks.stability import curvature_bound
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

EPOCHS_PER_STAGE = 256
MAX_EPOCHS = 100_000
SETTLED = 2e-3  # root-mean-square change of the outputs, as a share of the largest target
# A network that is too narrow, or whose outputs saturate, never quite stops.
# It may still move by this many times SETTLED.
CREEPING = 5


class Trajectory(NamedTuple):
    times: np.ndarray  # (time,), from 0
    outputs: np.ndarray  # (run, time, stimulus, feature)
    finished: bool = True  # false if it was still learning at MAX_EPOCHS

    @property
    def learning_time(self) -> float:
        """The area under the mean output's squared distance from its end, scaled to a peak of 1."""
        mean = self.outputs.mean(axis=0, dtype=float)
        remaining = np.sum((mean - mean[-1]) ** 2, axis=(1, 2))
        return float(np.trapezoid(remaining, self.times) / max(remaining.max(), 1e-300)) or 1.0

    def at(self, times: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """(person, time, feature) for (person, time) times and stimuli. People take the runs in turn."""
        place = np.interp(times, self.times, np.arange(len(self.times)))
        before, run = (
            np.minimum(place.astype(int), len(self.times) - 2),
            np.arange(len(times))[:, None] % len(self.outputs),
        )
        share = (place - before)[..., None]
        return (1 - share) * self.outputs[run, before, shown] + share * self.outputs[run, before + 1, shown]


class Training(NamedTuple):
    """A network and its loss."""

    network: Network
    loss: Loss

    def at(self, variance: float) -> "Training":
        """With another variance in the first layer, and in all that shared it."""
        if self.network.weights is not None:
            return self
        own = each_layer("init_variance", self.network.init_variance, self.network.depth)
        variances = variance if len(set(own)) == 1 else (variance, *own[1:])
        return self._replace(network=dataclasses.replace(self.network, init_variance=variances))

    def runs(self, task: Task, count: int, seed: int, until: float) -> Trajectory:
        """Finely recorded runs, for people to follow."""
        count = count if self.network.weights is None else self.network.count_runs(None)
        path = self.follow(task, initial_weights(task, self.network, count, seed), records=32, until=until)
        if not path.finished:
            raise InputError(f"This network would need over {MAX_EPOCHS:,} epochs. Give it larger weights.")
        return path

    def follow(self, task: Task, weights: Weights, records: int, until: float = math.inf) -> Trajectory:
        """Train from `weights`, which have a run axis, keeping `records` outputs for each doubling of time."""
        network = self.network
        curvature, tolerance = (
            curvature_bound(task, network, weights) or 1.0,
            SETTLED * np.abs(task.targets).max(),
        )
        horizon, layers = _horizon(task, weights), range(1, network.depth + 1)
        times: list[np.ndarray] = []
        outputs: list[np.ndarray] = []
        now, spent, creeping = 0.0, 0, False
        while True:
            span = max(now, 0.5 / curvature)
            gap = math.ceil(max(EPOCHS_PER_STAGE, span * curvature) / records)
            if (spent := spent + gap * records) > MAX_EPOCHS:
                return Trajectory(np.concatenate(times), np.concatenate(outputs, axis=1), creeping)
            epochs, rate = gap * np.arange(1 if now else 0, records + 1), span / (gap * records)
            start = Network.from_weights(
                weights.matrices,
                network.activation,
                weights.biases,
                output=network.output,
                enters=network.enters,
            )
            stage = simulate(
                task,
                start,
                learning_rate=rate,
                epochs=epochs,
                record=["output", "weights"],
                loss=self.loss,
                dtype="float32",
            ).variables
            weights = Weights(
                [stage[f"weights_{layer}"].values[:, -1] for layer in layers],
                [
                    stage[f"bias_{layer}"].values[:, -1] if f"bias_{layer}" in stage else None
                    for layer in layers
                ],
            )
            times.append(now + rate * epochs)
            outputs.append(output := stage["output"].values)
            now += span
            learned = np.sqrt(np.mean((output[:, -1] - task.targets) ** 2)) < tolerance
            change = output[:, -1] - output[:, 0]
            still = np.sqrt(np.mean(change**2)) < tolerance
            creeping = now > horizon and np.sqrt(np.mean(change.mean(axis=0) ** 2)) < CREEPING * tolerance
            if learned or now >= until or (still and now > horizon):
                return Trajectory(np.concatenate(times), np.concatenate(outputs, axis=1))


def _horizon(task: Task, weights: Weights) -> float:
    """A time by which the weakest mode has left its plateau, so that stillness means the end."""
    depth, strengths = (
        len(weights.matrices),
        task_modes(task).s[: min(len(matrix[0]) for matrix in weights.matrices)],
    )
    top = np.linalg.norm(task.inputs, 2) * np.linalg.norm(task.targets, 2) / len(task.inputs)
    # A ReLU network finds modes that Σyx lacks, and these are weaker than any that it could have.
    weakest = max(min([*strengths, top / 8]), top / 200)
    size = np.clip(min(np.mean(np.sum(matrix**2, axis=2)) for matrix in weights.matrices), 1e-30, 1)
    return 0.0 if depth == 1 else float((4 - np.log(size)) * size ** (1 - depth / 2) / weakest)
