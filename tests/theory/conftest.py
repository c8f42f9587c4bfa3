"""References that share no code with the theory: scipy's integrators on the unreduced weights."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import dynamics as dy


class Reference:
    @staticmethod
    def start(task, network, seed=0):
        """Run 0's initial matrices and biases, as the simulator reports them."""
        first = dy.simulate(task, network, learning_rate=1e-3, epochs=[0], seed=seed, record="weights")
        first = first.isel(run=0, epoch=0)
        layers = range(1, len(network.hidden) + 2)
        biases = [first[f"bias_{k}"].values if f"bias_{k}" in first else None for k in layers]
        return [first[f"weights_{k}"].values for k in layers], biases

    @staticmethod
    def flow(task, matrices, t, biases=None, decay=0.0, gates=None, method="DOP853"):
        """Outputs, last hidden activities and weights at each time, by backpropagation."""
        x, y, depth = task.inputs, task.targets, len(matrices)
        biases = biases or [None] * depth
        gates = [*(gates or [1.0] * (depth - 1)), 1.0]
        parts = [
            *matrices,
            *(np.zeros(len(m)) if b is None else b for m, b in zip(matrices, biases, strict=True)),
        ]
        edges = np.cumsum([0] + [part.size for part in parts])

        def forward(state):
            pieces = [state[a:b].reshape(p.shape) for (a, b), p in zip(pairwise(edges), parts, strict=True)]
            layers = [x]
            for k in range(depth):
                layers.append((layers[-1] @ pieces[k].T + pieces[depth + k]) * gates[k])
            return pieces, layers

        def velocity(_, state):
            pieces, layers = forward(state)
            error, slopes = (y - layers[-1]) / len(x), [None] * (2 * depth)
            for k in reversed(range(depth)):
                error = error * gates[k]
                slopes[k], slopes[depth + k] = (
                    error.T @ layers[k],
                    error.sum(axis=0) * (biases[k] is not None),
                )
                error = error @ pieces[k]
            return np.concatenate([slope.ravel() for slope in slopes]) - decay * state

        start = np.concatenate([part.ravel() for part in parts])
        atol = 1e-13 * min(1.0, np.abs(start).max() or 1.0) if method == "DOP853" else 1e-14
        solved = solve_ivp(velocity, (0, max(t)), start, method, t_eval=t, rtol=1e-12, atol=atol)
        passes = [forward(state) for state in solved.y.T]
        return {
            "output": np.array([layers[-1] for _, layers in passes]),
            "hidden": np.array([layers[-2] for _, layers in passes]),
            "weights": [np.array([pieces[k] for pieces, _ in passes]) for k in range(depth)],
        }

    @staticmethod
    def task(rng, stimuli, inputs, features, s=None, d=None):
        """A random task, or one with singular values `s` and input variances `d` in random bases u and v."""
        if s is None:
            return dy.Task(rng.normal(size=(stimuli, inputs)), rng.normal(size=(stimuli, features)))
        d = np.broadcast_to(1.0 if d is None else d, inputs)
        u, v, p = (np.linalg.qr(rng.normal(size=(n, n)))[0] for n in (features, inputs, stimuli))
        count, p = len(s), p * np.sqrt(stimuli)
        x = p[:, :inputs] * np.sqrt(d) @ v.T
        y = p[:, :count] * (np.array(s) / np.sqrt(d[:count])) @ u[:, :count].T
        return dy.Task(x, y), u, v


@pytest.fixture(scope="session")
def reference():
    return Reference
