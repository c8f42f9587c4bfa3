"""A width, a learning rate and a number of epochs that show every mode, for a user who gives none."""

import math
from typing import Any, NamedTuple

import numpy as np

from dynamics.core.errors import InputError
from dynamics.networks.descent import Descent
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.stability import round_down, safe_learning_rate
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory.flow.frame import plain_product

LARGE = 2 * 10**7  # cells times modes, past which learning every mode takes minutes
LEADING = 32  # the modes of a large table that the automatic width is for
# At a tenth of the safe rate, descent stays close to gradient flow.
SMOOTH = 0.1
ADAM_RATE = 1e-3  # torch's default
# A pilot stops growing at this many multiply-adds, a quarter of a minute's work, or this many epochs.
MOST_WORK, MOST_EPOCHS = 1e12, 10**7
# A nonlinear network may rest for very long before it learns what no linear map explains, so it gets this much.
LEAST_WORK, LEAST_EPOCHS = 3e10, 10**5
# How near its end a mode must be. The leading modes of a large table close their last gap very slowly.
ARRIVED, NEARLY_ARRIVED = 0.02, 0.05
PATIENCE = (
    10  # a rest short of the targets counts as the end once it is this many times as long as the way there
)


class Horizon(NamedTuple):
    """What `automatic_epochs` returns."""

    epochs: int
    settled: bool


def is_large(task: Task) -> bool:
    return task.targets.size * len(task_modes(task).s) > LARGE


def followed_modes(task: Task, network: Network) -> int:
    """All of a task's modes or, of a large task, the leading ones that this network holds with room to spare.

    Near the network's width, modes compete for the last units and take very long to settle.
    """
    count = len(task_modes(task).s)
    width = min(network.hidden, default=count)
    return max(1, width // 2) if is_large(task) and width < count else count


def automatic_width(*tasks: Task) -> int:
    """A hidden width for these tasks: a multiple of 16 above one and a half times their modes.

    Of a large table, whose cells times modes exceed 20 million, only the 32 strongest modes count.

    Examples
    --------
    >>> dy.studies.automatic_width(dy.tasks.hierarchy()), dy.studies.automatic_width(dy.tasks.hierarchy(5))
    (16, 64)
    """
    modes = sum(min(len(task_modes(task).s), LEADING if is_large(task) else LARGE) for task in tasks)
    return 16 * (1 + modes * 3 // 32)


def automatic_learning_rate(task: Task, network: Network, runs: int | None = None, **options: Any) -> float:
    """A rate at which training is stable and smooth. `options` are those of `simulate` that say how to train.

    It is a tenth of a safe rate for squared error, estimated from the task and the initial weights. A sigmoid or
    softmax output flattens the loss, and gets all of that rate. Adam gets torch's default, 0.001.

    Examples
    --------
    >>> dy.studies.automatic_learning_rate(dy.tasks.hierarchy(), dy.Network())
    0.075
    """
    descent = Descent.of(network, 1.0, **options)
    if not descent.optimiser.linear:
        return ADAM_RATE
    weights = initial_weights(task, network, min(network.count_runs(runs), 64), descent.seed)
    safe = safe_learning_rate(
        task, network, weights, descent.batch_size, descent.momentum, descent.weight_decay
    )
    return round_down(SMOOTH * safe) if network.output == "linear" else safe


def automatic_epochs(
    task: Task,
    network: Network,
    learning_rate: float | tuple[float, ...],
    runs: int | None = None,
    **options: Any,
) -> Horizon:
    """Epochs enough for learning to settle, found by ever longer pilots. `options` are those of `simulate`.

    A plateau looks settled too. So a linear network that can reach the task's own mode strengths must come within
    2% of them, or 5% for the leading modes of a large table. Any other network that stops short of them must rest
    for nine tenths of the pilot.

    Returns
    -------
    tuple
        ``epochs``, and whether learning had ``settled`` by then. If not, a longer pilot would have cost too much.

    Examples
    --------
    >>> dy.studies.automatic_epochs(dy.tasks.hierarchy(), dy.Network(init="aligned"), 0.1)
    Horizon(epochs=290, settled=True)
    """
    modes, descent = task_modes(task), Descent.of(network, learning_rate, **options)
    if not len(modes.s) and network.linear:
        raise InputError(f"{task.name} has no modes to learn: its features are uncorrelated with its inputs.")
    runs = network.count_runs(runs) if network.weights else min(network.count_runs(runs), 8)
    count, sizes, steps = followed_modes(task, network), network.sizes(task), descent.steps(len(task.stimuli))
    roomy = count < len(modes.s) or min(sizes) >= count
    known = plain_product(task, network) and roomy and min(descent.rates) > 0 and not descent.weight_decay
    slowest = (modes.s if network.hidden else modes.d)[: min(count, *sizes)].min(
        initial=modes.s.max(initial=0) or 1
    )
    rows = min(len(task.stimuli), sizes[0] if known and steps == 1 else math.inf)
    work = 3 * runs * rows * sum(map(math.prod, network.shapes(task)))
    most = min(MOST_EPOCHS, max(1000, MOST_WORK / work))
    least = 0 if network.linear else min(LEAST_EPOCHS, LEAST_WORK / work)
    time = 16 / slowest if descent.optimiser.linear else 2
    epochs = min(most, max(50, time / descent.time_per_epoch(len(task.stimuli))))
    while True:
        marks = np.round(np.geomspace(1, epochs, 120))
        pilot = simulate(
            task,
            network,
            learning_rate=learning_rate,
            epochs=marks,
            runs=runs,
            record=["mode_strength", "loss"],
            **options,
        ).mean("run")
        loss, final = pilot["loss"].values, modes.final[:count]
        curves = np.column_stack([pilot["mode_strength"].values[:, :count], loss])
        # Mini-batch noise never dies away, so it sets a floor under the tolerance.
        noise = 4 * np.diff(curves[-10:], 2, axis=0).std(axis=0) if steps > 1 else 0
        tolerance = (ARRIVED if count == len(modes.s) else NEARLY_ARRIVED) * np.append(
            abs(final), np.ptp(loss)
        ) + noise
        targets = np.append(final, loss[-1] if network.linear else 0)
        arrived = (abs(curves[-1] - targets) <= tolerance).all()
        moving = (abs(curves - (targets if arrived else curves[-1])) > tolerance).any(axis=1)
        last_move = int(pilot["epoch"][np.flatnonzero(moving)[-1]]) if moving.any() else 0
        if arrived or (not known and last_move and epochs > max(least, PATIENCE * last_move)):
            return Horizon(_round_up(max(20, 1.4 * last_move)), True)
        if epochs >= most:
            return Horizon(_round_up(epochs), False)
        epochs = min(most, 3 * epochs)


def _round_up(epochs: float) -> int:
    unit = 10 ** (math.floor(math.log10(epochs)) - 1)
    return math.ceil(epochs / unit) * unit
