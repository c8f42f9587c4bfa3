"""Time smooth activations, cross-entropy and Adam beside the fastest peer.

The peers are batched torch with its fused Adam, and compiled jax. DYNAMICS_PEERS can name a folder whose
peers_general.py has more, as NETWORK_PEERS with the same arguments.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from peers import SMOOTH_PEERS, outside_peers, race
from timing import Row, best_time

import dynamics as dy
from dynamics.networks.initialisation import initial_weights

RATE = 0.01
SIZES = (
    ((4, 16, 7), 1024, 1000),
    ((5, 13, 9), 1000, 1000),
    ((33, 64, 102), 32, 200),
    ((37, 59, 97), 31, 200),
)
KINDS = (
    ("tanh", "squared", "sgd"),
    ("sigmoid", "squared", "sgd"),
    ("sigmoid", "cross_entropy", "sgd"),
    ("relu", "squared", "adam"),
    ("tanh", "cross_entropy", "adam"),
)
OWN = ("x * tanh(x)", "log(1 + exp(x))", "x + sin(x)**2", "gelu")


def rows() -> Iterator[Row]:
    rng, peers = np.random.default_rng(0), (*SMOOTH_PEERS, *outside_peers("peers_general", "NETWORK_PEERS"))
    for (inputs, hidden, features), runs, epochs in SIZES:
        task = dy.Task(None, np.eye(features)[rng.integers(features, size=inputs)])
        size = f"{inputs}-{hidden}-{features}, {runs:,} × {epochs:,} epochs"
        simulate = partial(dy.simulate, task, learning_rate=RATE, epochs=[epochs], runs=runs, record="loss")
        for activation, loss, optimiser in KINDS:
            network = dy.Network(
                hidden, activation, 0.1, output="softmax" if loss == "cross_entropy" else "linear"
            )
            ours = partial(simulate, network, loss=loss, optimiser=optimiser)
            start = (task.inputs, task.targets, *initial_weights(task, network, runs).matrices, RATE)
            kind = activation, loss, optimiser
            name, call, seconds = race(peers, lambda _, epochs, a=start, b=kind: (*a, epochs, *b), epochs)
            # Adam magnifies rounding error, so a few runs part ways.
            assert np.median(abs(call()[1] - ours(record="weights")["weights_2"].values[:, 0])) < (
                1e-3 if optimiser == "adam" else 1e-12
            )
            yield Row(
                f"simulate: {activation}, {loss}, {optimiser}",
                size,
                best_time(ours, 7),
                name,
                seconds,
            )
        tanh = best_time(partial(simulate, dy.Network(hidden, "tanh", 0.1)), 7)
        for formula in OWN if inputs < 5 else ():
            yield Row(
                f"simulate: {formula}",
                size,
                best_time(partial(simulate, dy.Network(hidden, formula, 0.1)), 7),
                "our tanh",
                tanh,
            )
