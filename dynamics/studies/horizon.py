"""A learning rate and a number of epochs that show every mode, for a user who gives neither."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.stability import round_down, safe_learning_rate
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

# At a tenth of the safe rate, descent stays close to gradient flow.
SMOOTH = 0.1
# A pilot stops growing at this many multiply-adds, half a minute's work, or this many epochs.
MOST_WORK, MOST_EPOCHS = 3e12, 10**7
ARRIVED = 0.02


def smooth_learning_rate(task: Task, network: Network, runs: int, seed: int = 0, **options: Any) -> float:
    """A stable rate. `options` are `batch_size`, `momentum` and `weight_decay`."""
    weights = initial_weights(task, network, min(runs, 64), seed)
    return round_down(SMOOTH * safe_learning_rate(task, network, weights, **options))


def horizon(
    task: Task, network: Network, learning_rate: float, runs: int, **options: Any
) -> tuple[int, bool]:
    """Epochs enough for every mode to settle, found by ever longer pilots, and whether they did settle.

    A plateau looks settled too. So where the end point is known, the pilot must reach it.
    """
    modes, sizes, runs = task_modes(task), network.sizes(task), min(runs, 8)
    known = (
        network.linear
        and not any(network.biased)
        and not options.get("weight_decay")
        and min(sizes) >= len(modes.s)
    )
    steps = math.ceil(len(task.stimuli) / (options.get("batch_size") or len(task.stimuli)))
    time_per_epoch = learning_rate * steps / (1 - options.get("momentum", 0))
    reachable = slice(min(sizes))
    slowest = (modes.s if network.hidden else modes.d)[reachable].min()
    work = 3 * runs * min(len(task.stimuli), sizes[0] if known and steps == 1 else math.inf)
    most = min(MOST_EPOCHS, max(1000, MOST_WORK / (work * sum(math.prod(pair) for pair in pairwise(sizes)))))
    epochs = min(most, max(50, 12 / (slowest * time_per_epoch)))
    while True:
        marks = np.round(np.geomspace(1, epochs, 120))
        pilot = simulate(
            task,
            network,
            learning_rate=learning_rate,
            epochs=marks,
            runs=runs,
            record="mode_strength",
            **options,
        ).mode_strength.mean("run")
        strength, final = pilot.values, abs(modes.final)
        # Mini-batch noise never dies away, so it sets a floor under the tolerance.
        noise = 4 * np.diff(strength[-10:], 2, axis=0).std(axis=0) if steps > 1 else 0
        moving = (abs(strength - (modes.final if known else strength[-1])) > ARRIVED * final + noise).any(
            axis=1
        )
        last_move = int(pilot.epoch[np.flatnonzero(moving)[-1]]) if moving.any() else 0
        if not moving[-1] and (known or 0 < last_move < epochs / 2):
            return _round_up(max(20, 1.4 * last_move)), True
        if epochs >= most:
            return _round_up(epochs), False
        epochs = min(most, 3 * epochs)


def _round_up(epochs: float) -> int:
    unit = 10 ** (math.floor(math.log10(epochs)) - 1)
    return math.ceil(epochs / unit) * unit
