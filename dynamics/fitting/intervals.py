"""95% intervals: how far a quantity can move before the likelihood rejects it, with the other parameters following.

The drop that is allowed grows in proportion wherever people disagree more than the likelihood expects (the
sandwich estimate), and by Student's t for the number of people.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from dynamics.stats.resampling import CONFIDENCE

from .pooling import Optimum
from .search import STEP

_RAY = np.array([0, 0.1, 0.3, 0.7, 1, 1.4, 2, 3.5, 8, 50])  # in half widths of Wald's interval
_ONWARD = np.array([0, 0.15, 0.5, 1.5, 6])  # in distances from the best point
_NARROW = 0.05  # of a range: over such a distance the log-likelihood is as good as quadratic


class Limits(NamedTuple):
    """Each part is (problem, quantity), after a first axis for the low and high ends."""

    ends: np.ndarray
    open: np.ndarray  # whether the end lies on the edge of what was searched


def covariances(optimum: Optimum) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood's own, and the sandwich. A coordinate on an edge cannot follow the others."""
    (low, high), points = optimum.box, optimum.points
    inside, unit = (points > low) & (points < high), np.eye(points.shape[1])
    own = np.linalg.inv(
        optimum.information * np.maximum(inside[:, None] & inside[:, :, None], unit) + unit
    ) * (high > low)
    if optimum.pooling == "none" or len(optimum.gradients) < 3:
        return own, own
    return own, own @ np.atleast_2d(np.cov(optimum.gradients.T)) * len(optimum.gradients) @ own


def limits(optimum: Optimum, quantities: Callable[[np.ndarray], np.ndarray], freedom: float) -> Limits:
    """The ends of (..., quantity) functions of (..., coordinate) points."""
    best, box, (own, sandwich) = optimum.points[:, None], optimum.box, covariances(optimum)
    steps = np.where(best > (box[1] + box[0]) / 2, -1e-6, 1e-6)
    slopes = ((quantities(best + steps * np.eye(best.shape[2])) - quantities(best)) / steps.mT).mT
    slopes = np.concatenate([-slopes, slopes], axis=1)  # (problem, end, coordinate)
    ends = np.arange(slopes.shape[1])
    variance, robust = (np.maximum(np.sum(slopes @ one * slopes, axis=2), 1e-300) for one in (own, sandwich))
    level = (1 + CONFIDENCE) / 2
    critical = (stdtrit(freedom, level) if np.isfinite(freedom) else ndtri(level)) * np.sqrt(
        np.maximum(robust / variance, 1)
    )
    rays, top = slopes @ own * (critical / np.sqrt(variance))[..., None], optimum.objective(best)

    def reach(points: np.ndarray) -> np.ndarray:
        return np.where(ends < len(ends) // 2, -1, 1) * quantities(points)[:, ends, ends % (len(ends) // 2)]

    def drops(points: np.ndarray) -> np.ndarray:
        found = optimum.objective(points.reshape(len(points), -1, points.shape[-1]))
        return np.nan_to_num(top - found, nan=np.inf).reshape(points.shape[:-1])

    def walk(origin: np.ndarray, way: np.ndarray, marks: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """The furthest point that is not rejected, between the marks. NaN if all are."""
        points = np.clip(origin[:, :, None] + marks[:, None] * way[:, :, None], *box)
        excess = np.sqrt(2 * drops(points).clip(0, 1e12)) - allowed[..., None]
        last = len(marks) - 1 - np.argmax(excess[..., ::-1] <= 0, axis=2, keepdims=True)
        pair = np.concatenate([last, np.minimum(last + 1, len(marks) - 1)], axis=2)
        (before, after), (near, far) = (
            np.moveaxis(np.take_along_axis(one, pair[..., None], 2), 2, 0)
            for one in (excess[..., None], points)
        )
        found = near + (far - near) * np.clip(before / np.minimum(before - after, -1e-12), 0, 1)
        return np.where((excess <= 0).any(axis=2, keepdims=True), found, np.nan)

    def further(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        new = np.where(np.isnan(new), old, new)
        return np.where((reach(new) > reach(old))[..., None], new, old)

    found = further(best + 0 * rays, walk(best + 0 * rays, rays, _RAY, critical))
    narrow = abs(rays).max(axis=2, keepdims=True) < _NARROW
    found = further(found, np.where(narrow, np.clip(best + rays, *box), np.nan))
    # A long valley may bend. Step back into it without changing the quantity, and walk on.
    wide = np.flatnonzero((abs(found - best) > _NARROW).any(axis=(0, 2)))
    for _ in range(2 if len(wide) else 0):
        at, along = found[:, wide], rays[:, wide]
        nudges = np.minimum(STEP, 0.1 * np.sqrt(np.diagonal(own, axis1=1, axis2=2) + 1e-18))[:, None]
        nudges = np.where(at > (box[1] + box[0]) / 2, -nudges, nudges)
        near = drops(at[:, :, None] + nudges[:, :, None] * np.eye(at.shape[2] + 1, at.shape[2], -1))
        back = np.nan_to_num((near[..., :1] - near[..., 1:]) / nudges, posinf=0, neginf=0) @ own
        back -= (
            along
            * (np.sum(back * slopes[:, wide], 2) / np.maximum(np.sum(along * slopes[:, wide], 2), 1e-300))[
                ..., None
            ]
        )
        origin = np.clip(
            at + back / np.maximum(1, abs(back).max(axis=2, keepdims=True) / (2 * _NARROW)), *box
        )
        moved = np.full(found.shape, np.nan)
        moved[:, wide] = walk(origin, origin - best, _ONWARD, critical[:, wide])
        found = further(found, moved)
    pushing = slopes / np.maximum(abs(slopes).max(axis=2, keepdims=True), 1e-300)
    edge = ((pushing > 0.02) & (found >= box[1] - 1e-9)) | ((pushing < -0.02) & (found <= box[0] + 1e-9))
    values, is_open = (
        np.split(reach(found), 2, axis=1),
        np.split((edge & (box[1] > box[0])).any(axis=2), 2, axis=1),
    )
    return Limits(np.array([-values[0], values[1]]), np.array(is_open))
