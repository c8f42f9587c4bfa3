"""How large a learning rate gradient descent can take."""

import math

import numpy as np

from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .network import Network, Weights


def curvature_bound(task: Task, network: Network, weights: Weights, batch_size: int | None = None) -> float:
    """An estimate from above of the loss's sharpest curvature on the way from `weights` to the solution.

    A layer contributes its input's variance times the squared gain of the layers after it. Each layer's
    squared gain is taken as its initial one plus an equal share, A^(2/D), of the solution's gain A. For a
    linear network with small weights and white inputs this is the curvature at the solution, D·d·A^(2−2/D).
    """
    inputs, depth = task.inputs, len(weights.matrices)
    variance = (1 if task.one_hot else np.linalg.norm(inputs, 2) ** 2) / len(inputs)
    if batch_size is not None:
        variance = min((inputs**2).sum(axis=1).max(), variance * len(inputs) / min(batch_size, len(inputs)))
    gain = np.linalg.norm(task_modes(task).decoder @ task.targets, 2)
    if not network.linear and inputs.any():
        # A nonlinear network also learns what no linear map explains.
        gain = max(gain, np.linalg.norm(task.targets, 2) / np.linalg.norm(inputs, 2))
    squares = [
        np.linalg.norm(matrix, 2, axis=(-2, -1)) ** 2 + gain ** (2 / depth) for matrix in weights.matrices
    ]
    curvature, entering = 0.0, variance * network.late
    for layer, bias in enumerate(weights.biases):
        variance = (
            variance
            + (layer > 0) * entering
            + _at_rest(network, layer)
            + (0 if bias is None else 1 + (bias**2).sum(axis=-1) / np.maximum(squares[layer], 1))
        )
        curvature = curvature + variance * math.prod(squares[layer + 1 :])
        variance = variance * squares[layer]
    return float(np.max(curvature))


def _at_rest(network: Network, layer: int) -> float:
    """The squared length of a layer's input when the units below get nothing, which for sigmoid units is not 0."""
    if not layer or network.activations[layer - 1].name in ("linear", "relu"):
        return 0.0
    return network.hidden[layer - 1] * float(network.activations[layer - 1](np.zeros(1))[0]) ** 2


def safe_learning_rate(
    task: Task,
    network: Network,
    weights: Weights,
    batch_size: int | None = None,
    momentum: float = 0.0,
    weight_decay: float = 0.0,
) -> float:
    """Half of the limit 2/curvature, less with momentum, and rounded down to two digits."""
    rate = (1 - momentum) / ((curvature_bound(task, network, weights, batch_size) + weight_decay) or 1.0)
    return round_down(rate)


def round_down(value: float) -> float:
    """Keep two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.floor(value / unit) * unit:.2g}")
