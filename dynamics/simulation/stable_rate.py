"""A learning rate to suggest after a divergence, found by trying some."""

import math
from dataclasses import replace

import numpy as np

from dynamics.core.errors import listing
from dynamics.networks.curvature import largest_curvature
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network, Weights
from dynamics.networks.records import Recording
from dynamics.networks.stability import round_down, safe_learning_rate
from dynamics.tasks.task import Task

from .training import Training

PILOT_CYCLES = 1e9  # about a third of a second for each rate that is tried
PILOT_EPOCHS = 200, 2000  # the fewest that show anything, and the fewest that are run if they can be afforded


def divergence_message(recording: Recording, diverged: np.ndarray, threads: int) -> str:
    """Which runs diverged, and at which rate they and a sample of the others do not."""
    descent, runs = recording.descent, np.flatnonzero(diverged)
    share = _stable_rate(recording, runs[:16].tolist(), threads) / descent.rate

    def text(factor: float) -> str:
        rates = [f"{rate * factor:.4g}" for rate in descent.rates]
        return rates[0] if len(set(descent.rates)) == 1 else f"({', '.join(rates)})"

    return (
        f"Training diverged at learning_rate={text(1)} (run {listing(runs, 5)}). "
        f"A stable choice is learning_rate={text(share)}."
    )


def _stable_rate(recording: Recording, runs: list[int], threads: int) -> float:
    """Half of the largest rate that pilots survive, between a sure bound and the limits at the start and end."""
    descent, network, schedule = recording.descent, recording.network, recording.schedule
    samples = [
        initial_weights(schedule.first, network, min(recording.runs, 64), descent.seed),
        *(initial_weights(schedule.first, network, 1, descent.seed, run) for run in runs if run >= 64),
    ]
    matrices, biases = (zip(*layers, strict=True) for layers in zip(*samples, strict=True))
    start = Weights(
        [*map(np.concatenate, matrices)], [None if b[0] is None else np.concatenate(b) for b in biases]
    )
    sources = dict.fromkeys(phase.source for phase in schedule.phases)
    tasks = [source if isinstance(source, Task) else source.test_set(256) for source in sources]
    options = descent.batch_size or (1 if schedule.online else None), descent.momentum, descent.weight_decay
    small = start.map(lambda part: 0 * part[:1])
    low, high = (
        min(safe_learning_rate(task, network, weights, *options) for task in tasks)
        for weights in (start, small)
    )
    sure = low = min(low, round_down(descent.rate / 2))
    fixed = Network.from_weights(
        start.matrices, network.activation, start.biases, output=network.output, enters=network.enters
    )
    pilot = replace(
        recording, network=fixed, names=(), runs=len(start.matrices[0]), epochs=recording.epochs[-1:]
    )
    stage = next(iter(Training(pilot, threads).stages.values()))
    affordable = PILOT_CYCLES / (stage.cycles * math.ceil(pilot.runs / stage.program.lanes))
    epochs = int(min(affordable, schedule.length or max(pilot.epochs[-1], PILOT_EPOCHS[1])))

    def survives(rate: float) -> bool:
        rates = tuple(own * rate / descent.rate for own in descent.rates)
        training = Training(
            replace(pilot, descent=replace(descent, rates=rates), epochs=np.array([epochs])), threads
        )
        training.run(lambda _: None, halt_on_divergence=True)
        return not training.diverged.any()

    if epochs < min(PILOT_EPOCHS[0], pilot.epochs[-1]):
        return sure
    sharpest = largest_curvature(tasks[0], network, start, descent.loss, descent.rates).max()
    high = min(2 * high, descent.rate, 2 / sharpest if sharpest > 0 else np.inf)
    while high > 2 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if survives(middle) else (low, middle)
    rate = max(sure, round_down(low / 2))
    for _ in range(20):
        if survives(rate):
            break
        rate = round_down(rate / 3)
    return rate
