"""Simulated learning curves."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import xarray as xr

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import DivergenceError
from dynamics.core.limits import cores
from dynamics.core.progress import progress
from dynamics.networks.descent import Descent
from dynamics.networks.losses import Loss
from dynamics.networks.network import Network, check_network
from dynamics.networks.optimisers import Optimiser
from dynamics.networks.records import Recording, recorded_epochs
from dynamics.networks.schedule import Schedule
from dynamics.networks.teachers import Teacher
from dynamics.tasks.curriculum import Curriculum
from dynamics.tasks.task import Task

from .stable_rate import divergence_message
from .training import Training


def simulate(
    task: Task | Curriculum | Teacher,
    network: Network,
    *,
    learning_rate: float | Sequence[float],
    epochs: int | Iterable[int] | None = None,
    runs: int | None = None,
    seed: int = 0,
    record: str | Iterable[str] | None = None,
    test: Task | Mapping[str, Task | Teacher] | None = None,
    loss: Literal["squared", "cross_entropy"] | Loss = "squared",
    optimiser: Literal["sgd", "adam"] | Optimiser = "sgd",
    weight_decay: float = 0.0,
    momentum: float = 0.0,
    batch_size: int | None = None,
    shuffle: bool = True,
    dtype: Literal["float64", "float32"] = "float64",
    threads: int | None = None,
    on_divergence: Literal["raise", "warn"] = "raise",
) -> xr.Dataset:
    """Train networks by gradient descent.

    Parameters
    ----------
    task, network
        What is learned, and by what.
    learning_rate
        The size of each step, or a tuple with one for each layer, in which 0 freezes a layer. One full-batch
        epoch advances gradient-flow time by the largest.
    epochs
        A number records epochs 0 to that number, and a list records just those. Epoch 0 is before any update.
        By default a curriculum is recorded throughout.
    runs
        How many networks to train: 1 by default, or as many as the explicit weights hold.
    seed
        Decides the initial weights, as in `predict`, and the order of mini-batches. Run k is the same
        whatever `runs` and `threads`.
    record
        The variables to keep: by default "loss", "mode_strength" and "output". The others are
        "accuracy", "curvature", "time", "singular_value", "weights", "hidden_activity", "hidden_similarity",
        "ntk", "shape_bias" and, with a teacher, "overlaps".
    test
        Held-out tasks by name. They add ``test_loss`` over ``test_set``, and ``test_accuracy`` if `record` has
        "accuracy" or is left out.
    loss
        "squared" is half the squared error. "cross_entropy" is categorical after a softmax and Bernoulli
        after a sigmoid. Either is summed over a stimulus's observed features and averaged over stimuli.
    optimiser
        "sgd" and "adam" are those of ``torch.optim``, with its defaults.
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
        How many cores to use. By default all that the job may, or ``NUMBA_NUM_THREADS``.
    on_divergence
        "raise" a `DivergenceError`, or "warn" and mark the runs in the coordinate ``diverged``. Either
        message gives a learning rate that is stable.

    Returns
    -------
    xarray.Dataset
        The recorded variables over ``run`` and ``epoch``.

    Examples
    --------
    >>> net = dy.Network(16, "tanh", init_variance=0.1, output="sigmoid")
    >>> result = dy.simulate(dy.tasks.hierarchy(), net, learning_rate=0.5, epochs=500, runs=8, record="accuracy")
    >>> result["accuracy"].sel(epoch=500).mean().item()
    1.0
    """
    strict = one_of("on_divergence", on_divergence, ("raise", "warn")) == "raise"
    options: dict[str, Any] = {
        "loss": loss,
        "optimiser": optimiser,
        "seed": seed,
        "weight_decay": weight_decay,
    }
    options |= {"momentum": momentum, "batch_size": batch_size, "shuffle": shuffle, "dtype": dtype}
    schedule, descent = Schedule.of(task, test), Descent.of(check_network(network), learning_rate, **options)
    recording = Recording.plan(schedule, network, descent, record, recorded_epochs(schedule, epochs), runs)
    result = train(recording, threads, strict)
    if not strict and result["diverged"].any():
        message = divergence_message(recording, result["diverged"].values, thread_count(threads))
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return result


def thread_count(threads: int | None) -> int:
    return whole(
        "threads", int(os.environ.get("NUMBA_NUM_THREADS") or cores()) if threads is None else threads
    )


def train(recording: Recording, threads: int | None, strict: bool) -> xr.Dataset:
    """The result of a checked request. Runs that diverge are an error if `strict`, and are otherwise marked."""
    training = Training(recording, thread_count(threads))
    with progress(recording.runs * training.horizon, "Simulating") as advance:
        training.run(advance, strict)
    if strict and training.diverged.any():
        raise DivergenceError(divergence_message(recording, training.diverged, thread_count(threads)))
    result = recording.dataset(training.values, learner="simulation", **recording.descent.settings)
    return result if strict else result.assign_coords(diverged=("run", training.diverged))
