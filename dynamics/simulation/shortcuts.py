"""Cheaper ways to take exactly the same steps, each with the conditions under which it does."""

from dataclasses import replace
from typing import Any

import numpy as np

from dynamics.networks.descent import Descent
from dynamics.networks.losses import SQUARED
from dynamics.networks.network import Network, Weights
from dynamics.networks.optimisers import SGD
from dynamics.networks.records import FROM_HIDDEN, Recording
from dynamics.networks.schedule import Schedule
from dynamics.tasks.task import Task

from .engine.program import Examples

NARROW_FROM = 200  # epochs, from which narrowing repays its factorisation


def in_place_holds(descent: Descent) -> bool:
    """A gradient can be summed straight into the weights if the step is nothing more, at one rate."""
    plain = descent.optimiser == SGD and not descent.momentum and not descent.weight_decay
    return plain and set(descent.rates) <= {0.0, descent.rate}


def correlations_hold(task: Task, network: Network, descent: Descent) -> bool:
    """Squared error on an affine map sees a full batch only through its correlations, unless a mask hides some.

    An optimiser that divides by the gradient's size would magnify the rounding error of one that should be 0.
    """
    affine = network.linear and descent.loss == SQUARED and descent.optimiser.linear
    return affine and task.mask is None and descent.steps(len(task.stimuli)) == 1


def narrowing_holds(network: Network, descent: Descent) -> bool:
    """One linear hidden layer stays in the span of its first weights, if the optimiser ignores the choice of basis."""
    return [one.name for one in network.activations] == ["linear"] and descent.optimiser.linear


def fewer_features_hold(recording: Recording) -> bool:
    """Linear outputs stay in the span of the targets and the first output weights, as a narrowed layer does.

    It is used where that halves the features, and nothing that is recorded names a feature.
    """
    network, descent, (task, *others) = recording.network, recording.descent, recording.schedule.sources
    rotates = network.output == "linear" and descent.loss == SQUARED and descent.optimiser.linear
    alone = isinstance(task, Task) and task.mask is None and not (others or recording.schedule.tests)
    unnamed = set(recording.names) <= {"loss", "mode_strength", "time", *FROM_HIDDEN}
    if not (rotates and alone and unnamed and network.hidden and network.weights is None):
        return False
    return (
        len(task.features) > 2 * (len(task.stimuli) + network.hidden[-1] + 1)
        and recording.epochs[-1] >= NARROW_FROM
    )


def fewer_features(recording: Recording) -> tuple[Recording, np.ndarray]:
    """The same request with the targets in a (feature, stimulus) basis of their span, and that basis.

    Further features, with targets of 0, hold what the last layer starts with outside it.
    """
    task = recording.schedule.first
    basis, r = np.linalg.qr(task.targets.T)
    targets = np.pad(r.T, [(0, 0), (0, recording.network.hidden[-1] + 1)])
    rotated = Task(task.inputs, targets, input_names=task.input_names, triples=task.triples)
    return replace(recording, schedule=Schedule.of(rotated)), basis


def in_fewer_features(weights: Weights, basis: np.ndarray) -> Weights:
    """(run, ...) weights for the task of `fewer_features`."""
    (*below, last), (*biases, bias) = weights
    joined = np.concatenate([last, 0 * last[..., :1] if bias is None else bias[..., None]], axis=-1)
    along = basis.T @ joined
    across: Any = np.linalg.qr(joined - basis @ along, mode="r")
    joined = np.concatenate([along, across], axis=-2)
    return Weights([*below, joined[..., :-1]], [*biases, None if bias is None else joined[..., -1]])


def fewer_examples(task: Task, network: Network) -> tuple[np.ndarray, Examples]:
    """The inputs of one example for each input, with the task's own correlations, and those examples.

    They are the first rows of R in [inputs, 1, targets] = QR. Its other rows hold what no affine map fits.
    """
    (count, fan_in), biased = task.inputs.shape, any(network.biased)
    kept = fan_in + biased
    r: Any = np.linalg.qr(np.hstack([task.inputs, np.ones((count, int(biased))), task.targets]), mode="r")
    rows = r[:kept] * np.sqrt(kept / count)
    floor = float((r[kept:, kept:] ** 2).sum() / (2 * count))
    inputs = [rows[:, places] for places in network.entries(task)]
    return rows[:, :fan_in], Examples(inputs, rows[:, kept:], None, rows[:, kept - 1], floor)


def narrowed(weights: Weights, keep_frame: bool) -> tuple[Weights, np.ndarray | None]:
    """Two layers in the subspace of hidden activity that they span, and never leave.

    With [W1, b1, W2ᵀ] = Z R, the columns of R are the narrow network's weights. The frame Z is
    (run, hidden, narrow).
    """
    (first, second), (bias, output_bias) = weights
    stack = np.concatenate([first, second.mT, *([] if bias is None else [bias[..., None]])], axis=-1)
    r: Any
    frame, r = np.linalg.qr(stack) if keep_frame else (None, np.linalg.qr(stack, mode="r"))
    fan_in, fan_out = first.shape[-1], second.shape[-2]
    matrices = [r[..., :fan_in], r[..., fan_in : fan_in + fan_out].mT]
    return Weights(matrices, [None if bias is None else r[..., -1], output_bias]), frame


def widened(weights: Weights, frame: np.ndarray) -> Weights:
    """Undo `narrowed` for (run, epoch, ...) weights."""
    (first, second), (bias, output_bias) = weights
    matrices = [frame[:, None] @ first, second @ frame[:, None].mT]
    return Weights(matrices, [None if bias is None else bias @ frame.mT, output_bias])
