"""Maximise a sum of scores over participants, for the sample and all of its resamples at once.

A grid is laid over a box, and the box closes in on the points that are plausible or that some resample
prefers. On a grid, the whole bootstrap is one matrix product, and flat directions, ridges and limits
need no special care.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# From the values along each axis to (unit, *grid) log-likelihoods.
Score = Callable[[Sequence[np.ndarray]], np.ndarray]

PLAUSIBLE = 1.92  # the drop in log-likelihood that bounds a 95% interval
_MARGIN = 4.0
_ROUNDS = 16


class Sweep(NamedTuple):
    """One grid's verdict. Points are rows of parameter values."""

    box: np.ndarray  # (2, axis)
    cell: np.ndarray  # (axis,): the grid's spacing
    best: np.ndarray  # (axis,)
    near: np.ndarray  # (point, axis): those within the margin of the best
    drop: np.ndarray  # (point,): how far below the best they score
    resampled: np.ndarray  # (resample, axis): each resample's best point
    resampled_scores: np.ndarray  # (unit, resample): everyone's score at those points


def grid_axes(box: np.ndarray, points: Sequence[int]) -> list[np.ndarray]:
    """Even values along each axis of a box, and a single one along an axis that is fixed."""
    return [np.linspace(low, high, n if high > low else 1) for low, high, n in zip(*box, points, strict=True)]


def sweep(score: Score, axes: Sequence[np.ndarray], weights: np.ndarray | None) -> Sweep:
    """Score one grid, and find the best point for each row of (resample, unit) `weights`."""
    grid = score(axes)
    scores = grid.reshape(len(grid), -1)
    totals = scores.sum(axis=0, dtype=float)
    top = int(totals.argmax())
    drop, winners = totals[top] - totals, np.empty(0, int)
    if weights is not None:
        gaps = scores - scores[:, top, None]
        # A point that trails by over four standard errors wins no resample that matters.
        spread = np.einsum("ij,ij->j", gaps, gaps) - drop**2 / len(gaps)
        rivals = np.flatnonzero((drop**2 <= 16 * spread) | (drop == 0))
        gaps, parts = gaps[:, rivals], min(len(weights), 1 + len(weights) * len(rivals) // 2**22)
        chunks = np.array_split(weights.astype(gaps.dtype), parts)
        winners = rivals[np.concatenate([(chunk @ gaps).argmax(axis=1) for chunk in chunks])]
    near = np.flatnonzero(drop < _MARGIN)

    def points(flat: np.ndarray) -> np.ndarray:
        places = np.unravel_index(flat, grid.shape[1:])
        return np.column_stack([axis[place] for axis, place in zip(axes, places, strict=True)])

    box = np.array([[axis[0], axis[-1]] for axis in axes]).T
    cell = (box[1] - box[0]) / np.maximum(np.array(grid.shape[1:]) - 1, 1)
    return Sweep(
        box, cell, points(np.array([top]))[0], points(near), drop[near], points(winners), scores[:, winners]
    )


def search(
    score: Score,
    limits: np.ndarray,
    start: np.ndarray,
    points: Sequence[int],
    weights: np.ndarray | None = None,
    anchor: np.ndarray | None = None,
) -> Sweep:
    """Move and shrink the box `start`, within `limits`, until it just holds all that is plausible."""
    box = start
    for _ in range(_ROUNDS):
        found = sweep(score, grid_axes(box, points), weights)
        kept = np.vstack([found.near, found.resampled, *([] if anchor is None else [anchor])])
        low, high, width = kept.min(axis=0), kept.max(axis=0), box[1] - box[0]
        pressed = np.array([(low <= box[0]) & (low > limits[0]), (high >= box[1]) & (high < limits[1])])
        room = np.where(pressed, width / 2, np.maximum(found.cell, 1e-3))
        box = np.clip([low - room[0], high + room[1]], *limits)
        if not pressed.any() and (box[1] - box[0] >= 0.6 * width).all():
            break
    return found


def polish(score: Score, limits: np.ndarray, start: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Climb from a grid point to the maximum itself. `scale` is about a standard error along each axis."""
    scale = np.where(scale > 0, scale, 1.0)

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        point = start + steps * scale
        stencil = np.clip(point + np.array([[-0.05], [0], [0.05]]) * scale, *limits)
        axes = [column if column[2] > column[0] else column[:1] for column in stencil.T]
        totals = -score(axes).sum(axis=0, dtype=float)
        centre = [size // 2 for size in totals.shape]
        slopes = np.zeros(len(axes))
        for place, axis in enumerate(axes):
            if len(axis) > 1:
                line = totals[(*centre[:place], slice(None), *centre[place + 1 :])]
                slopes[place] = (line[2] - line[0]) / (axis[2] - axis[0])
        return totals[tuple(centre)], slopes * scale

    bounds = ((limits - start) / scale).T
    options = {"maxfun": 80, "gtol": 5e-3, "maxls": 6}
    found = minimize(cost, np.zeros(len(start)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.clip(start + found.x * scale, *limits)
