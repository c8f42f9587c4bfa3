"""A bank of learning curves: a family of networks, simulated once at a ladder of initial variances.

Each curve's clock is divided by its own learning time. Curves of neighbouring variances then nearly
coincide, so splines through a few of them are accurate, and a fit has no long ridge to follow.
"""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from dynamics.core.errors import InputError
from dynamics.core.progress import progress
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network, check_network
from dynamics.tasks.task import Task

from .choice import choice_shares
from .splines import spline_weights
from .trajectory import MAX_EPOCHS, follow

# log10 of init_variance, closer where the curves change faster.
LADDER = (-8.0, -6.5, -5.2, -4.1, -3.2, -2.5, -1.9, -1.4, -1.0, -0.6, -0.3, 0.0, 0.25, 0.5, 0.75, 1.0)
LOG_SHARPNESS = np.linspace(np.log(0.5), np.log(64), 12)
MAX_TASK_CELLS = 20_000
SEED = 1961  # not a seed that anyone's data are likely to share


class Curve(NamedTuple):
    times: np.ndarray  # (time,), in units of learning_time
    values: np.ndarray  # (sharpness, time, stimulus, feature), the mean over runs
    learning_time: float  # in gradient-flow time

    def span_means(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """(..., time) weights that average `values` over spans, which can be single moments."""
        spline = CubicSpline(self.times, np.eye(len(self.times)))
        area, last = spline.antiderivative(), self.times[-1]
        weights = area(np.minimum(ends, last)) - area(np.minimum(starts, last))
        weights[..., -1] += np.maximum(ends, last) - np.maximum(starts, last)  # at rest after the end
        moment = ends == starts
        weights /= np.where(moment, 1, ends - starts)[..., None]
        weights[moment] = spline(np.minimum(ends[moment], last))
        return weights


class Bank(NamedTuple):
    log_variance: np.ndarray  # (variance,), base 10
    log_sharpness: np.ndarray  # (sharpness,); one dummy value for raw outputs
    curves: list[Curve]

    def learning_time(self, log_variance: np.ndarray) -> np.ndarray:
        """The gradient-flow time that the network needs, at any variance."""
        times = np.log([curve.learning_time for curve in self.curves])
        return np.exp(spline_weights(self.log_variance, log_variance) @ times)


def make_bank(
    task: Task, network: Network, picks: Sequence[int] | None, ladder: Sequence[float] = LADDER
) -> Bank:
    """Curves of choice shares for `picks` per stimulus, or of raw outputs for None.

    A variance at which the network learns too slowly to simulate is left off the ladder.
    """
    if check_network(network).weights is not None:
        raise InputError("A fit varies init_variance, so network cannot have explicit weights.")
    check_size(task)
    key, found = (len(task.inputs), task.inputs.tobytes(), task.targets.tobytes()), {}
    with progress(len(ladder), "Simulating networks") as advance:
        for rung in sorted(ladder, reverse=True):
            start = dataclasses.replace(network, init_variance=10.0**rung)
            if curve := _curve(key, start, None if picks is None else tuple(picks)):
                found[rung] = curve
            elif found:
                break
            advance()
    if not found:
        raise InputError(
            f"This network does not finish learning {task.name!r} within {MAX_EPOCHS:,} epochs. "
            "Use fewer layers, or inputs and targets of a more even scale."
        )
    rungs = sorted(found)
    return Bank(np.array(rungs), np.zeros(1) if picks is None else LOG_SHARPNESS, [found[r] for r in rungs])


def check_size(task: Task) -> None:
    """Refuse a task that is too large, or empty, for a bank of networks."""
    if task.targets.size > MAX_TASK_CELLS:
        raise InputError(
            f"A fit takes tasks of up to {MAX_TASK_CELLS:,} stimuli × features, not {task.targets.size:,}."
        )
    if not task.targets.any() or not task.inputs.any():
        raise InputError(f"The task {task.name!r} has nothing to learn: its inputs or targets are all zero.")


@lru_cache(maxsize=128)
def _curve(key: tuple[int, bytes, bytes], network: Network, picks: tuple[int, ...] | None) -> Curve | None:
    task = Task(*(np.frombuffer(part).reshape(key[0], -1) for part in key[1:]))
    runs = 16 * int(np.clip(2**13 // (16 * task.targets.size), 1, 16))
    weights = initial_weights(task, network, runs, SEED)
    if network.init in ("gaussian", "orthogonal", "authors"):
        # Pairs that differ in the last layer's sign cancel the random first outputs in the mean.
        for parts in weights:
            for layer, part in enumerate(parts):
                if part is not None:
                    half = part[: runs // 2]
                    parts[layer] = np.concatenate([half, -half if layer == len(parts) - 1 else half])
    path = follow(task, network, weights, records=8)
    if not path.finished:
        return None
    if picks is None:
        values = path.outputs.mean(axis=0, dtype=float)[None]
    else:
        values = choice_shares(path.outputs, np.array(picks), np.exp(LOG_SHARPNESS))
    learning_time = path.learning_time or 1.0
    return Curve(path.times / learning_time, values, learning_time)
