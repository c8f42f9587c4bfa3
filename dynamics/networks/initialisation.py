"""The weights with which a network starts, the same for theory and simulation."""

from itertools import pairwise

import numpy as np

from dynamics.core.checks import fits_in_memory, whole
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .network import Network, Weights, check_network

RUNS_PER_STREAM = 32


def initial_weights(task: Task, network: Network, runs: int = 1, seed: int = 0, first: int = 0) -> Weights:
    """The weights with which runs `first` to `first + runs` start, each with a leading run axis.

    Run k depends only on `seed` and k. The arrays may be read-only views.
    """
    sizes = check_network(network).sizes(task)
    if network.weights is not None:
        return Weights(
            [_some_runs(matrix, 2, first, runs) for matrix in network.weights.matrices],
            [None if bias is None else _some_runs(bias, 1, first, runs) for bias in network.weights.biases],
        )
    shapes = network.shapes(task)
    # Biases are always drawn, so that adding them leaves the matrices as they were.
    lengths = [out * fan_in for out, fan_in in shapes] + list(sizes[1:])
    parts = _normals(whole("seed", seed, least=0), 0, first, runs, lengths)
    normals = [part.reshape(runs, *shape) for part, shape in zip(parts, shapes, strict=False)]
    frames = []
    if network.hidden and network.init in ("balanced", "aligned"):
        rank = min(*network.hidden, max(sizes[0], sizes[-1]))
        drawn = _normals(seed, 1, first, runs, [width * rank for width in network.hidden])
        frames = [part.reshape(runs, -1, rank) for part in drawn]
    bias_scale = network.init_variance / sizes[-1] if network.init == "authors" else 0.0
    biases = [
        part * bias_scale + 0.0 if biased else None
        for part, biased in zip(parts[len(shapes) :], network.biased, strict=True)
    ]
    return Weights(_matrices(task, network, normals, frames), biases)


def _some_runs(array: np.ndarray, axes: int, first: int, runs: int) -> np.ndarray:
    return array[first : first + runs] if array.ndim > axes else np.broadcast_to(array, (runs, *array.shape))


def _normals(seed: int, purpose: int, first: int, runs: int, lengths: list[int]) -> list[np.ndarray]:
    """(run, length) standard normals. Seeding costs more than a small run, so runs share a stream in order."""
    count = sum(lengths)
    fits_in_memory(
        24 * runs * count, f"the weights of {runs:,} networks", "Use fewer runs or narrower layers."
    )
    share = max(1, min(RUNS_PER_STREAM, 2**14 // count))
    start = first - first % share
    normals = np.empty((first + runs - start, count))
    for offset in range(0, len(normals), share):
        stream = np.random.SeedSequence(seed, spawn_key=(purpose, (start + offset) // share))
        np.random.Generator(np.random.SFC64(stream)).standard_normal(out=normals[offset : offset + share])
    return np.split(normals[first - start :], np.cumsum(lengths)[:-1], axis=1)


def _matrices(
    task: Task, network: Network, normals: list[np.ndarray], frames: list[np.ndarray]
) -> list[np.ndarray]:
    sizes = network.sizes(task)
    if network.init == "authors":
        return [normal * (network.init_variance / sizes[0]) for normal in normals]
    fans = [normal.shape[-1] for normal in normals]
    fans[-1] = sizes[-1] if network.hidden else fans[-1]
    scales = np.sqrt(np.array(network.init_variance) / fans)
    if network.gain is not None:
        scales = np.array(network.gain) / np.sqrt([max(normal.shape[1:]) for normal in normals])
    if network.init == "orthogonal":
        normals = [_orthonormal(normal) * np.sqrt(max(normal.shape[1:])) for normal in normals]
    matrices = [normal * scale for normal, scale in zip(normals, scales, strict=True)]
    if network.init in ("gaussian", "orthogonal"):
        return matrices
    if network.init == "aligned":
        modes = task_modes(task)
        rank = min(len(modes.s), *sizes)
        u, v = modes.u[:, :rank], modes.v[:, :rank]
        strengths = np.full((len(normals[0]), 1, rank), network.init_variance)
    else:
        product = matrices[0]
        for matrix in matrices[1:]:
            product = matrix @ product
        # With an imbalance, the heavier layer also fills directions that carry nothing from input to output.
        rank = (
            min((*network.hidden, sizes[-1] if network.imbalance > 0 else sizes[0]))
            if network.imbalance
            else min(sizes)
        )
        u, s, vt = np.linalg.svd(product, full_matrices=bool(network.imbalance))
        u, v, strengths = (_columns(part, rank) for part in (u, vt.mT, s[:, None]))
        signs = np.where(u[:, :1] + v[:, :1] < 0, -1.0, 1.0)
        u, v = u * signs, v * signs
    return _spread(u, strengths, v, network, [_orthonormal(normal[..., :rank]) for normal in frames])


def _columns(array: np.ndarray, count: int) -> np.ndarray:
    """The first `count` columns, padded with zeros."""
    return np.pad(array[..., :count], [(0, 0), (0, 0), (0, max(0, count - array.shape[-1]))])


def _orthonormal(normal: np.ndarray) -> np.ndarray:
    """Haar-distributed orthonormal columns or rows, whichever the shape allows."""
    if normal.shape[-2] < normal.shape[-1]:
        return _orthonormal(normal.mT).mT
    q, r = np.linalg.qr(normal)
    return q * np.where(r.diagonal(axis1=-2, axis2=-1) < 0, -1.0, 1.0)[..., None, :]


def _spread(
    u: np.ndarray, strengths: np.ndarray, v: np.ndarray, network: Network, frames: list[np.ndarray]
) -> list[np.ndarray]:
    """Factor u diag(strengths) vᵀ over the layers, through the hidden layers' orthonormal `frames`."""
    gains = [strengths ** (1 / (len(frames) + 1))] * (len(frames) + 1)
    if network.imbalance:
        heavy = np.sqrt((np.hypot(network.imbalance, 2 * strengths) + abs(network.imbalance)) / 2)
        gains = [strengths / heavy, heavy] if network.imbalance > 0 else [heavy, strengths / heavy]
    return [
        (after * gain) @ before.mT
        for gain, (before, after) in zip(gains, pairwise([v, *frames, u]), strict=True)
    ]
