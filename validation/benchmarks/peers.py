"""How many small networks are trained without this package: batched numpy, batched torch and compiled jax.

Each peer takes a `Job` and does the same work as `dynamics.simulate` in float64. Activities are
(run, unit, stimulus), and weights (run, out, in).
"""

import functools
import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from timing import best_time


class Job(NamedTuple):
    inputs: np.ndarray  # (stimulus, in)
    targets: np.ndarray  # (stimulus, out)
    weights: list[np.ndarray]
    rate: float
    epochs: int
    relu: bool
    batch: int | None  # must divide the number of stimuli
    projector: np.ndarray | None  # (out × stimulus, mode), to record loss, modes and outputs at every epoch


def update(weights, x, y, rate, relu):
    """One step of backpropagation, in place where the library allows. Also gives the outputs before it."""
    layers = [x]
    for matrix in weights[:-1]:
        layers.append(matrix @ layers[-1])
        if relu:
            layers[-1] *= layers[-1] > 0
    output = weights[-1] @ layers[-1]
    delta = y - output
    delta *= rate / x.shape[-1]
    for layer in reversed(range(len(weights))):
        change = delta @ layers[layer].mT
        if layer:
            delta = weights[layer].mT @ delta
            if relu:
                delta *= layers[layer] > 0
        weights[layer] += change
    return weights, output


def summaries(outputs, y, projector):
    return (
        ((outputs - y) ** 2).sum((-1, -2)) / (2 * y.shape[-1]),
        outputs.reshape(*outputs.shape[:-2], -1) @ projector,
        outputs,
    )


def _eager(job, array, stack):
    x, y, weights = array(job.inputs.T), array(job.targets.T), [array(matrix) for matrix in job.weights]
    rng, outputs = np.random.default_rng(0), []
    order = np.tile(np.arange(x.shape[1]), (len(weights[0]), 1))
    for _ in range(job.epochs):
        if job.batch:
            for rows in np.split(rng.permuted(order, axis=1), x.shape[1] // job.batch, axis=1):
                update(weights, x.T[rows].mT, y.T[rows].mT, job.rate, job.relu)
        else:
            output = update(weights, x, y, job.rate, job.relu)[1]
            outputs += [] if job.projector is None else [output]
    return summaries(stack(outputs), y, array(job.projector)) if outputs else weights


def batched_numpy(job):
    return _eager(job, np.array, np.stack)


def batched_torch(job):
    import torch

    return _eager(job, torch.tensor, torch.stack)


@functools.cache
def _compiled(epochs, relu, batch):
    import jax

    jax.config.update("jax_enable_x64", True)

    def one_run(weights, orders, x, y, rate, projector):
        def on_batch(weights, rows):
            return update(weights, x[:, rows], y[:, rows], rate, relu)[0], None

        def epoch(weights, order):
            if batch:
                return jax.lax.scan(on_batch, weights, order.reshape(-1, batch))
            weights, output = update(weights, x, y, rate, relu)
            return weights, None if projector is None else output

        weights, outputs = jax.lax.scan(epoch, weights, orders, length=epochs)
        return weights if projector is None else summaries(outputs, y, projector)

    return jax.jit(jax.vmap(one_run, in_axes=(0, 0, None, None, None, None)))


def compiled_jax(job):
    import jax

    orders = None
    if job.batch:  # numpy shuffles several times as fast as jax does on a CPU
        plain = np.tile(np.arange(len(job.inputs)), (len(job.weights[0]), job.epochs, 1))
        orders = np.random.default_rng(0).permuted(plain, axis=-1)
    train = _compiled(job.epochs, job.relu, job.batch)
    return jax.block_until_ready(
        train(job.weights, orders, job.inputs.T, job.targets.T, job.rate, job.projector)
    )


def smooth_torch(inputs, targets, first, second, rate, epochs, activation, loss, optimiser):
    """One hidden layer of tanh, sigmoid or ReLU units, with gradients written out."""
    import torch

    x, y, first, second = (torch.tensor(part) for part in (inputs.T, targets.T, first, second))
    kind = functools.partial(torch.optim.Adam, fused=True) if optimiser == "adam" else torch.optim.SGD
    stepper = kind([first, second], rate)
    slope = {"tanh": torch.ops.aten.tanh_backward, "sigmoid": torch.ops.aten.sigmoid_backward}.get(
        activation, lambda back, hidden: back * (hidden > 0)
    )
    for _ in range(epochs):
        hidden = getattr(first @ x, f"{activation}_")()
        sums = second @ hidden
        error = (sums.softmax(1) if loss == "cross_entropy" else sums).sub_(y).div_(x.shape[1])
        second.grad, first.grad = error @ hidden.mT, slope(second.mT @ error, hidden) @ x.T
        stepper.step()
    return first.numpy(), second.numpy()


@functools.cache
def _smooth_compiled(epochs, activation, loss, optimiser):
    import jax
    from jax import numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def one_run(weights, x, y, rate):
        def objective(weights):
            sums = weights[1] @ getattr(jax.nn, activation)(weights[0] @ x)
            return (
                jnp.sum(-y * jax.nn.log_softmax(sums, 0) if loss == "cross_entropy" else (sums - y) ** 2 / 2)
                / x.shape[1]
            )

        def adam(w, g, m, v, t):
            m, v = m + (g - m) / 10, v + (g * g - v) / 1000
            return w - rate * m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), m, v

        def epoch(layers, t):
            gradients = jax.grad(objective)([layer[0] for layer in layers])
            if optimiser == "adam":
                return [adam(w, g, m, v, t) for (w, m, v), g in zip(layers, gradients, strict=True)], None
            return [(w - rate * g,) for (w,), g in zip(layers, gradients, strict=True)], None

        start = [(w, 0 * w, 0 * w) if optimiser == "adam" else (w,) for w in weights]
        return [layer[0] for layer in jax.lax.scan(epoch, start, 1.0 + jnp.arange(epochs))[0]]

    return jax.jit(jax.vmap(one_run, in_axes=(0, None, None, None)))


def smooth_jax(inputs, targets, first, second, rate, epochs, *kind):
    return [
        np.asarray(w) for w in _smooth_compiled(epochs, *kind)([first, second], inputs.T, targets.T, rate)
    ]


def race(peers, arguments, epochs):
    """The name, call and time of the fastest peer. `arguments(peer, epochs)` gives what a peer takes.

    The compiled ones always run in full. Each of the others first runs a twentieth of the epochs, and goes on
    unless that shows it to be half as slow again.
    """

    def call(peer, epochs):
        return functools.partial(peer, *arguments(peer, epochs))

    times = {}
    for peer in sorted(peers, key=lambda peer: "jax" not in peer.__name__):
        heat = max(1, epochs // 20)
        if "jax" in peer.__name__ or best_time(call(peer, heat), 2, False) * epochs / heat < 1.5 * min(
            times.values()
        ):
            times[peer] = best_time(call(peer, epochs), 2, warm_up=False)
    winner = min(times, key=times.get)
    return winner.__name__.split("_")[1], call(winner, epochs), times[winner]


@functools.cache
def outside_peers(file, name):
    """The tuple `name` from a Python file in the folder DYNAMICS_PEERS, if that is set."""
    if not os.environ.get("DYNAMICS_PEERS"):
        return ()
    ours = sys.modules.pop("peers")  # that folder's files may import a module of this name
    sys.path.insert(0, os.environ["DYNAMICS_PEERS"])
    try:
        return runpy.run_path(str(Path(sys.path[0]) / f"{file}.py"))[name]
    finally:
        sys.modules["peers"] = ours
        del sys.path[0]


PEERS = (batched_numpy, batched_torch, compiled_jax)
SMOOTH_PEERS = (smooth_torch, smooth_jax)
