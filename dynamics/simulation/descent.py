"""Simulated learning curves."""

import warnings
from collections.abc import Iterable

import numba
import numpy as np
import xarray as xr

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import DivergenceError, listing
from dynamics.core.progress import progress
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.records import Recording
from dynamics.networks.stability import round_down, safe_learning_rate
from dynamics.tasks.task import Task

from .settings import Descent
from .training import Training


def simulate(
    task: Task,
    network: Network,
    *,
    learning_rate: float,
    epochs: int | Iterable[int],
    runs: int | None = None,
    seed: int = 0,
    record: str | Iterable[str] | None = None,
    weight_decay: float = 0.0,
    momentum: float = 0.0,
    batch_size: int | None = None,
    shuffle: bool = True,
    dtype: str = "float64",
    threads: int | None = None,
    on_divergence: str = "raise",
) -> xr.Dataset:
    """Train networks by gradient descent on half the mean, over stimuli, of the summed squared error.

    Parameters
    ----------
    task, network
        What is learned, and by what.
    learning_rate
        The size of each step. One full-batch epoch advances gradient-flow time by this much.
    epochs
        A number records epochs 0 to that number, and a list records just those. Epoch 0 is before any update.
    runs
        How many networks to train: 1 by default, or as many as the explicit weights hold.
    seed
        Decides the initial weights, as in `predict`, and the order of mini-batches. Run k is the same
        whatever `runs` and `threads`.
    record
        The variables to keep: by default "loss", "mode_strength" and "output". The others are
        "singular_value", "weights", "hidden_activity", "hidden_similarity", "ntk" and "shape_bias".
    weight_decay
        γ, which adds γ/2 times the squared weights and biases to what is minimised. `loss` leaves it out.
    momentum
        The share of each step that carries over to the next, as in ``torch.optim.SGD``.
    batch_size
        Stimuli per step: all by default, or 1 for one at a time. Each step follows its batch's mean
        gradient, and an epoch is one pass through the stimuli.
    shuffle
        Whether each run draws a new order of mini-batches for each epoch.
    dtype
        "float64", or "float32" for about twice the speed and half the memory.
    threads
        How many cores to use. By default all, or ``NUMBA_NUM_THREADS``.
    on_divergence
        "raise" a `DivergenceError`, or "warn" and mark the runs in the coordinate ``diverged``. Either
        message gives a learning rate that is stable.

    Returns
    -------
    xarray.Dataset
        The recorded variables over ``run`` and ``epoch``.
    """
    descent = Descent(learning_rate, seed, weight_decay, momentum, batch_size, shuffle, dtype)
    strict = one_of("on_divergence", on_divergence, ("raise", "warn")) == "raise"
    recording = Recording.plan(task, network, record, epochs, runs)
    result, problem = train(recording, descent, threads, strict)
    if problem:
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    return result


def train(
    recording: Recording, descent: Descent, threads: int | None, strict: bool
) -> tuple[xr.Dataset, str]:
    """The result for checked settings, and what to tell the user about divergence. With `strict` that is raised."""
    cores = whole("threads", numba.config.NUMBA_NUM_THREADS if threads is None else threads)
    training = Training(recording, descent, cores)
    with progress(recording.runs * training.horizon, "Simulating") as advance:
        training.run(advance, strict)
    problem = _divergence(recording, descent, training.diverged) if training.diverged.any() else ""
    if problem and strict:
        raise DivergenceError(problem)
    result = recording.dataset(training.values, learner="simulation", **vars(descent))
    return result if strict else result.assign_coords(diverged=("run", training.diverged)), problem


def _divergence(recording: Recording, descent: Descent, diverged: np.ndarray) -> str:
    task, network, runs = recording.task, recording.network, np.flatnonzero(diverged)
    # The rate has to suit the runs that have not been reached too, so a sample of them is taken in.
    samples = [
        initial_weights(task, network, min(recording.runs, 64), descent.seed),
        *(initial_weights(task, network, 1, descent.seed, int(run)) for run in runs[:16]),
    ]
    options = descent.batch_size, descent.momentum, descent.weight_decay
    rate = min(safe_learning_rate(task, network, weights, *options) for weights in samples)
    return (
        f"Training diverged at learning_rate={descent.learning_rate:g} (run {listing(runs, 5)}). "
        f"A stable choice is learning_rate={min(rate, round_down(descent.learning_rate / 2)):g}."
    )
