"""Cubic splines as matrices, so that one product interpolates many curves."""

from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike
from scipy.interpolate import CubicSpline


def spline_weights(knots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., knot) weights that interpolate values at `knots`, and hold the end values beyond them."""
    if len(knots) == 1:
        return np.ones((*np.shape(points), 1))
    return _cardinal(knots.tobytes())(np.clip(points, knots[0], knots[-1]))


@lru_cache(maxsize=32)
def _cardinal(knots: bytes) -> CubicSpline:
    return CubicSpline(np.frombuffer(knots), np.eye(len(knots) // 8))


def interpolate(values: np.ndarray, knots: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A spline along the first axis that does not ring.

    Where a log-likelihood is flat and then falls steeply, a plain spline invents a peak. Here a value passes
    its two knots only next to a turn, and by no more than the gentler of their curvatures allows.
    """
    flat = values.reshape(len(knots), -1)
    found = single(spline_weights(knots, points), values.dtype) @ flat
    if len(knots) > 3:
        widths = np.diff(knots).astype(values.dtype)[:, None]
        slopes = np.diff(flat, axis=0) / widths
        bends = np.abs(np.diff(slopes, axis=0)) / (widths[1:] + widths[:-1])
        turns = (slopes[1:] > 0) != (slopes[:-1] > 0)
        slack = np.zeros_like(slopes)  # where it is not 0, twice a parabola's bulge
        slack[1:-1] = np.minimum(bends[1:], bends[:-1]) * (turns[1:] | turns[:-1]) * (widths[1:-1] ** 2 / 2)
        places = np.searchsorted(knots[1:-1], points)
        np.maximum(found, (np.minimum(flat[1:], flat[:-1]) - slack)[places], out=found)
        np.minimum(found, (np.maximum(flat[1:], flat[:-1]) + slack)[places], out=found)
    return found.reshape(len(points), *values.shape[1:])


def single(weights: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Weights without the tiny values whose products in float32 would be slow denormals."""
    return np.where(np.abs(weights) < 1e-9, 0, weights).astype(dtype)
