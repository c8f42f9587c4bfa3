"""A network's weights, and the checks on those that a user gives."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array
from dynamics.core.errors import InputError


class Weights(NamedTuple):
    """One (..., out, in) matrix for each layer, and one (..., out) bias or None."""

    matrices: list[np.ndarray]
    biases: list[np.ndarray | None]

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Weights":
        """Apply a function to every matrix and bias."""
        return Weights([*map(change, self.matrices)], [b if b is None else change(b) for b in self.biases])


def checked_weights(
    weights: Iterable[ArrayLike], biases: Sequence[ArrayLike | None] | None, entered: Collection[int]
) -> Weights:
    """Layers that fit each other, all with a run axis or all without. The layers in `entered` also take inputs."""
    weights = list(weights) if isinstance(weights, Iterator) else weights
    if not isinstance(weights, list | tuple) or not weights:
        raise InputError("weights must be a list with one matrix for each layer.")
    matrices = [finite_array(f"weights[{layer}]", matrix) for layer, matrix in enumerate(weights)]
    if biases is not None and len(biases) != len(matrices):
        raise InputError(f"biases must have {len(matrices)} entries, one for each layer (None for no bias).")
    given = [None] * len(matrices) if biases is None else biases
    vectors = [None if b is None else finite_array(f"biases[{layer}]", b) for layer, b in enumerate(given)]
    for layer, (matrix, vector) in enumerate(zip(matrices, vectors, strict=True)):
        if matrix.ndim not in (2, 3) or not matrix.size:
            raise InputError(f"weights[{layer}] must be (out, in) or (run, out, in), not {matrix.shape}.")
        if layer and matrix.shape[-1] != matrices[layer - 1].shape[-2] and layer + 1 not in entered:
            raise InputError(
                f"weights[{layer}] takes {matrix.shape[-1]} inputs, but weights[{layer - 1}] gives "
                f"{matrices[layer - 1].shape[-2]}. Matrices are (out, in)."
            )
        if vector is not None and (vector.ndim not in (1, 2) or vector.shape[-1] != matrix.shape[-2]):
            raise InputError(
                f"biases[{layer}] must have {matrix.shape[-2]} entries, not shape {vector.shape}."
            )
    counts = {len(m) for m in matrices if m.ndim == 3} | {
        len(b) for b in vectors if b is not None and b.ndim == 2
    }
    if len(counts) > 1:
        raise InputError(f"The layers' weights disagree on the number of runs: {sorted(counts)}.")
    runs = tuple(counts)
    return Weights(
        [np.broadcast_to(matrix, runs + matrix.shape[-2:]) for matrix in matrices],
        [None if b is None else np.broadcast_to(b, runs + b.shape[-1:]) for b in vectors],
    )
