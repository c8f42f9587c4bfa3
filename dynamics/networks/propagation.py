"""A network's activities and derivatives in numpy, for what is measured at recorded epochs. Training never uses it."""

from typing import NamedTuple

import numpy as np

from dynamics.tasks.task import Task

from .network import Network, Weights

# For each hidden layer, a (..., stimulus, unit) array of 0 and 1 that stands in for its activation.
Gates = list[np.ndarray] | None


class Activities(NamedTuple):
    """One forward pass. Arrays are (..., stimulus, unit)."""

    seen: list[np.ndarray]  # what each layer's matrix multiplies
    sums: list[np.ndarray]  # each layer's, before its activation
    hidden: list[np.ndarray]


def forward(task: Task, network: Network, weights: Weights, gates: Gates = None) -> Activities:
    """The activities for a task's stimuli, from weights with any leading axes."""
    found, activations = Activities([], [], []), network.activations
    for layer, (matrix, bias, entering) in enumerate(zip(*weights, network.entries(task), strict=True)):
        own = task.inputs if len(entering) == task.inputs.shape[1] else task.inputs[:, entering]
        seen = joined(found.hidden[-1], own) if layer else own
        total = matrix.mT if seen is task.inputs and task.one_hot else seen @ matrix.mT
        total = total if bias is None else total + bias[..., None, :]
        found.seen.append(seen)
        found.sums.append(total)
        if layer < len(activations):
            found.hidden.append(activations[layer](total) if gates is None else total * gates[layer])
    return found


def joined(below: np.ndarray, late: np.ndarray) -> np.ndarray:
    """A hidden layer's activity, followed by the inputs that enter beside it."""
    if not late.shape[-1]:
        return below
    return np.concatenate([below, np.broadcast_to(late, (*below.shape[:-1], late.shape[-1]))], axis=-1)


def slopes(network: Network, found: Activities, gates: Gates = None, order: int = 1) -> list[np.ndarray]:
    """The derivative of each hidden layer's activation at its sums."""
    if gates is not None:
        return [gate * (order == 1) for gate in gates]
    return [
        np.full((1, 1), float(order == 1)) if activation.name == "linear" else activation(total, order)
        for activation, total in zip(network.activations, found.sums, strict=False)
    ]


def backward(matrices: list[np.ndarray], gains: list[np.ndarray], error: np.ndarray) -> list[np.ndarray]:
    """A derivative by the last layer's sums, carried back to every layer's through the hidden units' `gains`."""
    errors = [error]
    for layer in range(len(matrices) - 1, 0, -1):
        width = matrices[layer - 1].shape[-2]
        errors.insert(0, errors[0] @ matrices[layer][..., :width] * gains[layer - 1])
    return errors


def scores(network: Network, sums: np.ndarray) -> np.ndarray:
    """What a loss is a formula of: the last layer's sums or, for a softmax, the log of its outputs."""
    if network.output != "softmax":
        return sums
    shifted = sums - sums.real.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def outputs(network: Network, sums: np.ndarray) -> np.ndarray:
    """The outputs for the last layer's sums."""
    if network.output == "linear":
        return sums
    return np.exp(scores(network, sums) if network.output == "softmax" else -np.logaddexp(0, -sums))


def tangent_kernel(network: Network, weights: Weights, found: Activities, gates: Gates = None) -> np.ndarray:
    """(..., feature, stimulus, feature, stimulus): the Gram matrix of the last layer's sums' derivatives."""
    *leading, features, _ = weights.matrices[-1].shape
    stimuli = found.seen[0].shape[-2]
    each = np.broadcast_to(np.eye(features)[:, None], (*leading, features, stimuli, features))
    matrices, gains = (
        [part[..., None, :, :] for part in parts]
        for parts in (weights.matrices, slopes(network, found, gates))
    )
    kernel = np.zeros((*leading, features, stimuli, features, stimuli))
    for jacobian, seen, bias in zip(backward(matrices, gains, each), found.seen, weights.biases, strict=True):
        rows = jacobian.reshape(*leading, features * stimuli, -1)
        overlap = seen @ seen.mT + (bias is not None)
        kernel += (rows @ rows.mT).reshape(kernel.shape) * overlap[..., None, :, None, :]
    return kernel
