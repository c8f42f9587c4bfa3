"""The weights themselves, where a closed form gives them only up to a rotation of the hidden units.

Gradient flow never turns the hidden units, so between two close times the weights are the nearest pair that have
the right products. Integrating would not do on a saddle, which rounding error would leave.
"""

import numpy as np

from dynamics.networks.network import Weights

from .whole_matrix import WholeMatrix

STEP = 3e-4  # of the weights' size between two times. The error is about a hundredth of its square


def transported(solution: WholeMatrix, start: Weights, times: np.ndarray) -> Weights:
    """(1, time, out, in) weights of the one run of a solution."""

    def stacked(weights: Weights) -> np.ndarray:
        return np.concatenate([weights.matrices[0].mT, weights.matrices[1]], axis=-2)[0]

    grid = np.unique([0, *times, *np.geomspace(1e-3, max(times[-1], 1), 200)])
    path = stacked(solution.weights(grid))
    while True:
        gaps = np.linalg.norm(np.diff(path, axis=0), axis=(1, 2)) / (
            np.linalg.norm(path, axis=(1, 2)).max() or 1
        )
        middles = (grid[:-1] + grid[1:]) / 2
        if not (wide := (gaps > STEP) & (grid[:-1] < middles) & (middles < grid[1:])).any():
            break
        places = np.flatnonzero(wide) + 1
        path = np.insert(path, places, stacked(solution.weights(middles[wide])), axis=0)
        grid = np.insert(grid, places, middles[wide])
    turn, turns = _nearest_rotation(path[0].T @ stacked(start)), []
    for step in (np.eye(path.shape[-1]), *_nearest_rotation(path[1:].mT @ path[:-1])):
        turns.append(turn := step @ turn)
    places, inputs = np.searchsorted(grid, times), start.matrices[0].shape[-1]
    rows = (path[places] @ np.array(turns)[places])[None]
    return Weights([rows[..., :inputs, :].mT, rows[..., inputs:, :]], [None, None])


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return left @ right
