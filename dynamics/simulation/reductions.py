"""Smaller problems on which a linear network takes exactly the same steps."""

from typing import Any, NamedTuple

import numpy as np

from dynamics.networks.network import Weights
from dynamics.tasks.task import Task


class Examples(NamedTuple):
    """What the kernel trains on."""

    task: Task
    constant: np.ndarray  # (stimulus,): the input that feeds the biases
    floor: float  # the loss that this task leaves out of the real one


def fewer_examples(task: Task, biased: bool) -> Examples:
    """One example per input, with the task's own correlations, which are all that full-batch descent sees.

    They are the first rows of R in [inputs, 1, targets] = QR. Its other rows hold what no affine map fits.
    """
    count, fan_in = task.inputs.shape
    kept = fan_in + biased
    r: Any = np.linalg.qr(np.hstack([task.inputs, np.ones((count, int(biased))), task.targets]), mode="r")
    rows = r[:kept] * np.sqrt(kept / count)
    floor = float((r[kept:, kept:] ** 2).sum() / (2 * count))
    return Examples(Task(rows[:, :fan_in], rows[:, kept:]), rows[:, kept - 1], floor)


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
