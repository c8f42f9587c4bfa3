"""The networks to which the semantic-learning study measures distances, for any task."""

import dataclasses
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.errors import InputError
from dynamics.learners.bank import check_size
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.stability import safe_learning_rate
from dynamics.simulation.sweeps import sweep
from dynamics.tasks.modes import task_modes
from dynamics.tasks.structures import hierarchy
from dynamics.tasks.task import Task

from .presets import EPOCHS, LEARNING_RATE, VARIANCES

MOST_EPOCHS = 20_000


def scaled_study(task: Task, network: Network, blocks: int, seed: int) -> xr.Dataset:
    """The study's sweep, with its rate and length scaled to the task's strongest and weakest modes."""
    check_size(task)
    own, reference = task_modes(task).s, task_modes(hierarchy()).s
    if not len(own):
        raise InputError(f"{task.name} has no modes.")
    network = dataclasses.replace(network, init_variance=max(VARIANCES))
    runs = int(np.clip(2**13 // task.targets.size, 8, 48))
    stable = safe_learning_rate(task, network, initial_weights(task, network, runs, seed))
    rate = min(LEARNING_RATE * reference[0] / own[0], stable)
    time = EPOCHS * LEARNING_RATE * max(reference[-1] / own[-1], reference[0] / own[0])
    last = max(min(round(time / rate), MOST_EPOCHS), blocks)
    epochs = np.linspace(0, last, min(last, 20 * blocks) + 1).round()
    over: dict[str, Any] = {"activation": ("linear", "relu"), "init_variance": VARIANCES}
    return sweep(
        task, network, over, learning_rate=rate, epochs=epochs, runs=runs, seed=seed, record="output"
    )
