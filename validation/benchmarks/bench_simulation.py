"""Time `dynamics.simulate` beside the fastest of several peers, in one run.

DYNAMICS_PEERS can name a folder whose peers.py has more peers for
full-batch networks with one hidden layer: its PEERS are called as peer(inputs, targets, w1, w2, rate,
epochs, relu).
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
from peers import PEERS, Job, outside_peers, race
from timing import Row, best_time

import dynamics as dy
from dynamics.core import processor
from dynamics.networks.initialisation import initial_weights
from dynamics.simulation.engine import tiles

RATE = 0.05


class Case(NamedTuple):
    name: str
    sizes: tuple[int, ...]
    runs: int
    epochs: int
    stimuli: int = 0  # of dense inputs; 0 for one-hot ones
    batch: int | None = None
    activations: tuple[str, ...] = ("linear", "relu")


CASES = [
    Case("small", (4, 16, 7), 1024, 2000),
    Case("small, odd sizes", (5, 13, 9), 1000, 2000),
    Case("small, odd sizes", (3, 11, 6), 1027, 2000),
    Case("medium", (8, 32, 15), 256, 1000),
    Case("medium, odd sizes", (9, 29, 17), 250, 1000),
    Case("table", (33, 64, 102), 32, 300),
    Case("table, odd sizes", (37, 59, 97), 31, 300),
    Case("large", (256, 256, 256), 4, 50),
    Case("large, odd sizes", (701, 653, 677), 2, 10),
    Case("one run", (4, 16, 7), 1, 2000),
    Case("one run", (33, 64, 102), 1, 2000),
    Case("one run", (131, 149, 127), 1, 500),
    Case("one run", (256, 256, 256), 1, 200),
    Case("10,000 examples", (20, 32, 10), 32, 20, stimuli=10_000, activations=("linear",)),
    Case("dense inputs", (6, 16, 7), 512, 500, stimuli=12, activations=("relu",)),
    Case("dense inputs", (256, 256, 256), 4, 50, stimuli=256, activations=("relu",)),
    Case("deeper", (8, 24, 24, 24, 15), 128, 500),
    Case("mini-batches of 1", (8, 32, 15), 256, 100, batch=1, activations=("relu",)),
    Case("mini-batches of 1", (4, 16, 7), 1024, 200, batch=1, activations=("relu",)),
    Case("mini-batches of 32", (20, 32, 10), 32, 20, stimuli=1024, batch=32, activations=("relu",)),
    Case("default recording", (4, 16, 7), 1024, 800),
    Case("default recording", (33, 64, 102), 8, 500, activations=("linear",)),
    Case("float32", (4, 16, 7), 1024, 2000, activations=("relu",)),
]


@cache
def arithmetic_limit() -> float:
    """Multiply-adds a second that all cores could do in float64, from one core on operands in its cache."""
    steps, spare = 10**7, np.zeros(1024)
    work = spare[-spare.ctypes.data % 64 // 8 :]
    table = np.zeros((1, tiles.FIELDS), np.int32)
    table[0, [tiles.KIND, tiles.DEPTH]] = (
        tiles.tile_kind(True, processor.TILE_ROWS, processor.TILE_VECTORS),
        steps,
    )
    loop = numba.njit(lambda work, table: tiles.run_tiles(tiles.tile_code(work), work, table, 0, 1))
    count = steps * processor.TILE_ROWS * processor.TILE_VECTORS * processor.VECTOR_BYTES / 8
    return numba.config.NUMBA_NUM_THREADS * count / best_time(lambda: loop(work, table))


def multiply_adds(case: Case, activation: str) -> int:
    """In one epoch of one run, after the exact shortcuts for one-hot inputs and linear networks."""
    sizes, stimuli = case.sizes, case.stimuli or case.sizes[0]
    if activation == "linear" and not case.batch:
        stimuli = min(stimuli, sizes[0])
    if activation == "linear" and len(sizes) == 3 and case.epochs >= 200:
        sizes = (sizes[0], min(sizes[1], sizes[0] + sizes[2]), sizes[2])
    first, *rest = (fan_in * out for fan_in, out in pairwise(sizes))
    return stimuli * (3 * sum(rest) + (2 * first if case.stimuli or case.batch else 0))


def measure(case: Case, activation: str) -> Row:
    rng, (fan_in, *hidden, out) = np.random.default_rng(0), case.sizes
    inputs = rng.normal(size=(case.stimuli, fan_in)) / np.sqrt(fan_in) if case.stimuli else np.eye(fan_in)
    task = dy.Task(inputs, rng.integers(2, size=(len(inputs), out)))
    network, recording, relu = (
        dy.Network(hidden, activation),
        case.name == "default recording",
        activation == "relu",
    )
    rate = RATE / (10 if case.batch else 1)
    settings = {"epochs": case.epochs} if recording else {"epochs": [case.epochs], "record": ["loss"]}
    settings |= {
        "runs": case.runs,
        "batch_size": case.batch,
        "dtype": "float32" if case.name == "float32" else "float64",
    }
    ours = partial(dy.simulate, task, network, learning_rate=rate, **settings)
    seconds = best_time(ours)

    weights = initial_weights(task, network, case.runs).matrices
    projector = rng.normal(size=(task.targets.size, min(fan_in, out))) if recording else None
    job = Job(inputs, task.targets, weights, rate, case.epochs, relu, case.batch, projector)
    more = outside_peers("peers", "PEERS") if len(hidden) == 1 and not case.batch and not recording else ()

    def arguments(peer, epochs: int) -> tuple:
        return (
            (inputs, task.targets, *weights, rate, epochs, relu)
            if peer in more
            else (job._replace(epochs=epochs),)
        )

    name, _, peer_seconds = race((*PEERS, *more), arguments, case.epochs)
    seconds = min(seconds, best_time(ours, warm_up=False))

    limit = arithmetic_limit() * (2 if case.name == "float32" else 1)
    share = multiply_adds(case, activation) * case.runs * case.epochs / seconds / limit
    size = f"{'-'.join(map(str, case.sizes))} {activation}, {case.runs:,} × {case.epochs:,} epochs"
    return Row(f"simulate: {case.name}", size, seconds, name, peer_seconds, f"{share:.0%} of the limit")


def check_peers() -> None:
    """The peers must do the work that they are timed for."""
    task, network = dy.tasks.hierarchy(), dy.Network((5, 6), "relu", 0.5)
    ours = dy.simulate(task, network, learning_rate=RATE, epochs=[20], runs=3, record="weights").weights_3[
        :, 0
    ]
    job = Job(
        task.inputs, task.targets, initial_weights(task, network, 3).matrices, RATE, 20, True, None, None
    )
    for peer in PEERS:
        np.testing.assert_allclose(peer(job)[-1], ours, atol=1e-12)


def rows(words: list[str] | None = None) -> Iterator[Row]:
    check_peers()
    yield Row(
        "the arithmetic limit", "a billion multiply-adds", 1e9 / arithmetic_limit(), note=processor.NAME
    )
    for case in CASES:
        if not words or any(word in case.name for word in words):
            yield from (measure(case, activation) for activation in case.activations)
