"""`predict` beside scipy's DOP853 on the weights, at the loosest tolerance that keeps its error within 1e-7."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp
from timing import Row, best_time

import dynamics as dy
from dynamics.networks.initialisation import initial_weights

ACCURACY = 1e-7


def integrate(
    task: dy.Task,
    first: np.ndarray,
    second: np.ndarray,
    t: np.ndarray,
    tolerance: float,
    step: float = np.inf,
) -> np.ndarray:
    """(time, mode) strengths of one run, for one-hot inputs and no tied modes."""
    correlation, variance = task.correlation, 1 / len(task.inputs)

    def unpack(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lead = state.shape[:-1]
        return state[..., : first.size].reshape(*lead, *first.shape), state[..., first.size :].reshape(
            *lead, *second.shape
        )

    def velocity(_: float, state: np.ndarray) -> np.ndarray:
        w1, w2 = unpack(state)
        error = correlation - variance * (w2 @ w1)
        return np.concatenate([(w2.T @ error).ravel(), (error @ w1.T).ravel()])

    start = np.concatenate([first.ravel(), second.ravel()])
    options = {"rtol": tolerance, "atol": tolerance / 100, "max_step": step}
    w1, w2 = unpack(solve_ivp(velocity, (0, t[-1]), start, "DOP853", t, **options).y.T)
    u, _, vt = np.linalg.svd(correlation, full_matrices=False)
    return np.einsum("thk,thk->tk", w2.mT @ u, w1 @ vt.T)


def measure(
    name: str, task: dy.Task, network: dy.Network, runs: int, end: float, method: str = "auto"
) -> Row:
    epochs = np.linspace(0, 1000, 201)
    settings = {"learning_rate": end / 1000, "epochs": epochs, "runs": runs, "record": "mode_strength"}
    ours = partial(dy.predict, task, network, method=method, **settings)
    result, weights = ours(), initial_weights(task, network, runs).matrices
    one_run = partial(integrate, task, weights[0][0], weights[1][0], epochs * end / 1000)
    truth = one_run(1e-13, step=0.5 / np.linalg.norm(task.correlation, 2))
    tolerance = next(t for t in 10.0 ** np.arange(-6, -14, -1) if np.abs(one_run(t) - truth).max() < ACCURACY)

    def peer() -> None:
        for first, second in zip(*weights, strict=True):
            integrate(task, first, second, epochs * end / 1000, tolerance)

    size = f"{'-'.join(map(str, network.sizes(task)))}, {runs} × 201 times to t = {end:g}"
    error = np.abs(result["mode_strength"][0].values - truth).max()
    note = f"{result.attrs['method'].replace('_', ' ')}, error {error:.0e}"
    return Row(
        f"predict: {name}", size, best_time(ours, 7), "DOP853", best_time(peer, 2, warm_up=False), note
    )


def rows() -> Iterator[Row]:
    animals = dy.read_task(Path(os.environ["DYNAMICS_DATA"], "animals.csv"))
    small, large = (
        dy.Task(None, np.random.default_rng(0).random(shape) < 0.4) for shape in ((5, 9), (83, 131))
    )
    for name, init in (("aligned", "aligned"), ("whole matrices", "balanced"), ("Gaussian", "gaussian")):
        yield measure(f"{name}, animals", animals, dy.Network(64, init=init), 1, 400)
        yield measure(name, small, dy.Network(13, init=init), 48, 100)
    yield measure("whole matrices", large, dy.Network(97, init="balanced"), 1, 600)
    late = partial(
        dy.predict, animals, dy.Network(64, init="balanced"), learning_rate=1e9, epochs=range(0, 1001, 5)
    )
    yield Row(
        "predict: whole matrices, animals",
        "33-64-102, 1 × 201 times to t = 1e12",
        best_time(partial(late, record="mode_strength")),
    )
