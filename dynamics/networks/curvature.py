"""The largest eigenvalue of the loss's Hessian, for many networks at once."""

from collections.abc import Callable

import numpy as np

from dynamics.tasks.task import Task

from .losses import Loss
from .network import Network, Weights
from .propagation import Gates, backward, forward, joined, scores, slopes

TOLERANCE, MOST_ITERATIONS = 1e-10, 300
# An imaginary part this small carries a directional derivative, exact to rounding.
_TINY = 1e-60


def largest_curvature(
    task: Task, network: Network, weights: Weights, loss: Loss, rates: tuple[float, ...], gates: Gates = None
) -> np.ndarray:
    """The top of the Hessian's spectrum over the weights' leading axes, by Lanczos' method.

    A layer's coordinates are scaled by the root of its share of the largest rate, so frozen layers are left out
    and plain descent is stable below a rate of 2 / curvature.
    """
    leading = weights.matrices[0].shape[:-2]
    parts = [
        (layer, part)
        for layer, pair in enumerate(zip(*weights, strict=True))
        for part in pair
        if part is not None
    ]
    scale = np.concatenate(
        [np.full(part[(0,) * len(leading)].size, np.sqrt(rates[layer] / max(rates))) for layer, part in parts]
    )
    edges = np.cumsum([part[(0,) * len(leading)].size for _, part in parts])[:-1]
    gradient = _gradient_near(task, network, weights, loss, gates)

    def product(vectors: np.ndarray) -> np.ndarray:
        pieces = zip(parts, np.split(vectors * scale, edges, axis=-1), strict=True)
        moved = (part + 1j * _TINY * piece.reshape(part.shape) for (_, part), piece in pieces)
        layers = [(next(moved), None if bias is None else next(moved)) for bias in weights.biases]
        changes = [
            part.imag.reshape(len(vectors), -1)
            for part in gradient(Weights(*map(list, zip(*layers, strict=True))))
        ]
        return np.concatenate(changes, axis=-1) * scale / _TINY

    start = np.sin(np.arange(len(scale)) ** 2 + 1.0) * (scale > 0)
    return _lanczos(product, np.tile(start, (int(np.prod(leading)), 1))).reshape(leading)


def _gradient_near(
    task: Task, network: Network, weights: Weights, loss: Loss, gates: Gates
) -> Callable[[Weights], list[np.ndarray]]:
    """The gradient, matrix and bias of each layer in turn, at `weights` plus a tiny imaginary part."""
    at = forward(task, network, weights, gates)
    first, second = (slopes(network, at, gates, order) for order in (1, 2))
    share = (1 if task.mask is None else task.mask) / len(task.inputs)
    score = scores(network, at.sums[-1])
    pull, bend = (share * loss.entries(network.output, score, task.targets, order) for order in (1, 2))

    def gradient(near: Weights) -> list[np.ndarray]:
        seen, gains = [at.seen[0]], []
        for layer, (matrix, bias) in enumerate(zip(*near, strict=True)):
            total = seen[-1] @ matrix.mT + (0 if bias is None else bias[..., None, :])
            if layer < len(first):
                hidden = at.hidden[layer] + 1j * first[layer] * total.imag
                seen.append(joined(hidden, at.seen[layer + 1][..., hidden.shape[-1] :]))
                gains.append(first[layer] + 1j * second[layer] * total.imag)
        moved = scores(network, total)
        error = pull + 1j * bend * moved.imag
        if network.output == "softmax":
            error = error - np.exp(moved) * error.sum(axis=-1, keepdims=True)
        layers = zip(backward(near.matrices, gains, error), seen, near.biases, strict=True)
        return [
            part
            for back, below, bias in layers
            for part in (back.mT @ below, *(() if bias is None else (back.sum(axis=-2),)))
        ]

    return gradient


def _lanczos(product: Callable[[np.ndarray], np.ndarray], vectors: np.ndarray) -> np.ndarray:
    """The largest eigenvalue of each of some symmetric matrices. Lost orthogonality only repeats an eigenvalue."""
    vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    before, link, top = np.zeros_like(vectors), np.zeros(len(vectors)), np.full(len(vectors), -np.inf)
    diagonal, links = list[np.ndarray](), list[np.ndarray]()
    for count in range(1, MOST_ITERATIONS + 1):
        image = product(vectors) - link[:, None] * before
        diagonal.append(np.vecdot(image, vectors))
        image -= diagonal[-1][:, None] * vectors
        if count % max(6, count // 24 * 6) == 0:
            matrix, places = np.zeros((len(vectors), count, count)), np.arange(count)
            matrix[:, places, places], matrix[:, places[1:], places[:-1]] = (
                np.transpose(diagonal),
                np.transpose(links),
            )
            earlier, top = top, np.linalg.eigvalsh(np.nan_to_num(matrix, posinf=0, neginf=0))[:, -1]
            if (top - earlier <= TOLERANCE * abs(matrix).max(axis=(1, 2)))[np.isfinite(diagonal[-1])].all():
                break
        link = np.linalg.norm(image, axis=-1)
        links.append(link)
        before, vectors = vectors, image / np.where(link > 0, link, 1)[:, None]
    return np.where(np.isfinite(diagonal[-1]), top, np.nan)
