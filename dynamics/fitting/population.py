"""A population of learners: one initial variance, and a speed and sharpness that vary between people.

A point in parameter space has five axes: log10 variance, log learning time, speed spread, log sharpness and
sharpness spread. The second and fourth are the centres of normal distributions over people, and the third
and fifth their standard deviations.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .bank import Bank
from .observations import Observations
from .splines import spline_weights

MAX_SPEED_SPREAD, MAX_SHARPNESS_SPREAD = 1.5, 1.0
TIME_STEP = 0.08
# Nodes and weights for the mean over a standard normal.
_NODES = np.linspace(-3.5, 3.5, 43)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Population:
    """What a bank of curves predicts for the blocks or epochs of some data."""

    def __init__(self, data: Observations, bank: Bank, speed_spread: float | None = None) -> None:
        self.data, self.bank = data, bank
        ends = data.spans[1]
        low, high = np.log(0.05 * ends[ends > 0].min()), np.log(30 * ends.max())
        self.log_time = np.linspace(low, high, int((high - low) / TIME_STEP) + 1)
        spread = (0.0, MAX_SPEED_SPREAD) if speed_spread is None else (speed_spread,) * 2
        varied = MAX_SHARPNESS_SPREAD * (data.picks is not None and data.individuals and len(data.values) > 1)
        self.limits = np.array(
            [bank.log_variance[[0, -1]], (low, high), spread, bank.log_sharpness[[0, -1]], (0, varied)]
        ).T

    @cached_property
    def averaging(self) -> list[np.ndarray]:
        """For each variance, (learning time, record, the curve's time) weights."""
        starts, ends = self.data.spans[:, None] / np.exp(self.log_time)[:, None]
        return [curve.span_means(starts, ends).astype(curve.values.dtype) for curve in self.bank.curves]

    def mean_weights(self, axes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights on the bank's variances, learning times and sharpnesses that give the population mean."""
        return (
            spline_weights(self.bank.log_variance, axes[0]),
            _normal_means(self.log_time, axes[1], axes[2]),
            _normal_means(self.bank.log_sharpness, axes[3], axes[4]),
        )

    def mean(self, point: np.ndarray) -> np.ndarray:
        """(record, stimulus, feature): the population's mean at one point."""
        variances, times, sharpnesses = (part[0] for part in self.mean_weights(list(point[:, None])))
        parts = (
            np.tensordot(np.tensordot(times, weights, 1), np.tensordot(sharpnesses, curve.values, 1), 1)
            for weights, curve in zip(self.averaging, self.bank.curves, strict=True)
        )
        return np.tensordot(variances, list(parts), 1)


def _normal_means(knots: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """(centre × spread, knot) weights for the mean of a spline over each normal distribution."""
    nodes, masses = (_NODES, _MASSES) if spreads.any() else (np.zeros(1), np.ones(1))
    points = centres[:, None, None] + spreads[:, None] * nodes
    return (masses @ spline_weights(knots, points)).reshape(-1, len(knots))
