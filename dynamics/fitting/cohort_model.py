"""The likelihood of each person's own learning curve, with their speed and sharpness integrated out.

The group's mean curve cannot tell sharp stages at scattered times from gradual learning. Each person's
curve can. Choices get a binomial likelihood and raw outputs a normal one, both divided by a dispersion
that the residuals give, so neither needs the trials to be counted or independent.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from dynamics.core.checks import fits_in_memory

from .population import TIME_STEP, Population
from .splines import interpolate, single

LAPSE = 5e-4  # nobody is surer than this, so one slip cannot decide a fit
_FLOOR = -40.0  # log-likelihoods further below a person's best count as this, which float32 holds


class CohortModel:
    """Scores a population by how likely it makes each participant."""

    points = (13, 11, 7, 9, 5)
    fine_points = (27, 15, 9, 13, 5)

    def __init__(self, population: Population) -> None:
        self.population, data = population, population.data
        people = len(data.values)
        fits_in_memory(3e6 * people, f"a fit of {people:,} participants", "Fit a random part of them.")
        self.deviance, expected = self._deviances()
        used, fitted = np.count_nonzero(data.weights), people * (2 if data.picks is None else 3)
        noise = np.sum(data.weights * (data.values - expected) ** 2) / max(1 - fitted / used, 0.25)
        if data.picks is None:
            estimate = noise / used
        else:
            estimate = noise / np.sum((data.weights > 0) * expected * (1 - expected))
            # A stimulus's shares add up to its picks, so one of them says nothing new.
            features = len(data.task.features)
            estimate = max(estimate * (features / max(features - 1, 1) if data.kind == "matrices" else 1), 0)
            if data.weights.max() > 1:  # counted trials are at least nearly as noisy as coin tosses
                estimate = max(estimate, 0.5)
        best = self.deviance.reshape(people, -1).argmin(axis=1)
        variance, sharpness, time = np.unravel_index(best, self.deviance.shape[1:])
        self.own_best = np.array([variance, time, sharpness])
        around = np.clip(time, 1, len(population.log_time) - 2) + np.array([[-1], [0], [1]])
        bends = np.array([1, -2, 1]) @ self.deviance[np.arange(people), variance, sharpness, around]
        self._bend = max(float(np.median(bends)) / (2 * TIME_STEP**2), 1e-12)
        # The integral over speeds cannot resolve a likelihood that is narrower than its finest grid.
        self._finest = 0.005 if data.picks is None else 0.02
        self.dispersion = max(float(estimate), self._bend * (0.7 * self._finest) ** 2, 1e-12)

    def _deviances(self) -> tuple[np.ndarray, np.ndarray]:
        """(person, variance, sharpness, learning time) deviances, and each person's best prediction."""
        population, data = self.population, self.population.data
        bank, people = population.bank, len(data.values)
        hits, misses = data.weights * data.values, data.weights * (1 - data.values)
        if data.picks is None:
            counts, exact = np.hstack([-2 * hits, data.weights]), np.sum(hits * data.values, axis=1)
        else:
            shares = np.clip(data.values, 0, 1)
            counts = -2 * np.hstack([hits, misses]).astype(np.float32)
            exact = 2 * np.sum(xlogy(hits, shares) + xlogy(misses, 1 - shares), axis=1)
        shape = (people, len(bank.curves), len(bank.log_sharpness), len(population.log_time))
        deviance, least, expected = np.empty(shape), np.full(people, np.inf), np.zeros(data.values.shape)
        for variance, (curve, averaging) in enumerate(zip(bank.curves, population.averaging, strict=True)):
            for sharpness, values in enumerate(data.cells(curve.values)):
                means = (averaging.reshape(-1, len(values)) @ values).reshape(len(averaging), -1)
                if data.picks is None:
                    terms = np.hstack([means, means**2])
                else:
                    means = LAPSE + (1 - 2 * LAPSE) * np.clip(means, 0, 1)
                    terms = np.log(np.hstack([means, 1 - means]))
                found = deviance[:, variance, sharpness] = counts @ terms.T + exact[:, None]
                better = found.min(axis=1) < least
                least[better], expected[better] = (
                    found[better].min(axis=1),
                    means[found[better].argmin(axis=1)],
                )
        return deviance, expected

    @property
    def start(self) -> np.ndarray:
        """A first box, with the centre of the speeds among the people's own."""
        box, own = self.population.limits.copy(), self.population.log_time[self.own_best[1]]
        box[:, 1] = np.clip(np.quantile(own, [0.25, 0.75]) + np.array([-0.3, 0.3]), *box[:, 1])
        return box

    @cached_property
    def _likelihood(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """(variance, person, sharpness, time) likelihoods, their log scales, and the last two axes."""
        log_time, log_sharpness = self.population.log_time, self.population.bank.log_sharpness
        step = np.clip(np.sqrt(self.dispersion / self._bend), self._finest, TIME_STEP / 2)
        times = np.linspace(log_time[0], log_time[-1], int(np.ptp(log_time) / step) + 1)
        sharpnesses = np.linspace(log_sharpness[0], log_sharpness[-1], 4 * len(log_sharpness) - 3)
        least = self.deviance.min(axis=(2, 3)).T
        shape = (*least.shape, len(sharpnesses), len(times))
        fine, peaks = np.empty(shape, np.float32), np.empty(least.shape)
        for variance, logs in enumerate(fine):
            coarse = (self.deviance[:, variance] - least[variance, :, None, None]) / (-2 * self.dispersion)
            coarse = interpolate(coarse.T.astype(np.float32, order="C"), log_time, times).transpose(1, 2, 0)
            coarse = interpolate(np.ascontiguousarray(coarse), log_sharpness, sharpnesses).swapaxes(0, 1)
            peak = coarse.max(axis=(1, 2), keepdims=True)
            np.exp(np.maximum(np.subtract(coarse, peak, out=logs), _FLOOR, out=logs), out=logs)
            peaks[variance] = peak.ravel()
        return fine, peaks - least / (2 * self.dispersion), times, sharpnesses

    @cached_property
    def offset(self) -> np.ndarray:
        """What `score` leaves out of each person's log-likelihood, to keep float32 precise."""
        return self._likelihood[1].max(axis=0)

    def score(self, axes: Sequence[np.ndarray]) -> np.ndarray:
        """(person, *grid) marginal log-likelihoods."""
        likelihood, scale, times, sharpnesses = self._likelihood
        variances, people = scale.shape
        speeds = _normal_masses(times, axes[1], axes[2])
        used = np.flatnonzero(speeds.any(axis=0))
        span = slice(used[0], used[-1] + 1)
        mixed = likelihood.reshape(-1, len(times))[:, span] @ speeds[:, span].T
        mixed = mixed.reshape(variances * people, len(sharpnesses), -1).mT
        mixed = mixed @ _normal_masses(sharpnesses, axes[3], axes[4]).T
        logs = np.log(mixed, out=mixed).reshape(variances, people, -1)
        logs += (scale - self.offset).astype(np.float32)[..., None]
        scores = interpolate(logs, self.population.bank.log_variance, axes[0])
        return np.ascontiguousarray(scores.swapaxes(0, 1)).reshape(people, *map(len, axes))

    def own_score(self, person: int, axes: Sequence[np.ndarray]) -> np.ndarray:
        """(1, *grid) log-likelihoods of one person alone. The axes of spread must be fixed."""
        bank = self.population.bank
        found = interpolate(self.deviance[person].T, self.population.log_time, axes[1])
        found = interpolate(found.swapaxes(0, 1), bank.log_sharpness, axes[3])
        found = interpolate(found.T, bank.log_variance, axes[0])
        return found.reshape(1, *map(len, axes)) / (-2 * self.dispersion)


def _normal_masses(grid: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """(centre × spread, grid) normal distributions, each at least wide enough for the grid to hold."""
    if len(grid) == 1:
        return np.ones((1, 1), np.float32)
    variances = spreads**2 + (0.55 * (grid[1] - grid[0])) ** 2
    masses = np.exp(-((grid - centres[:, None, None]) ** 2) / (2 * variances[:, None])).reshape(-1, len(grid))
    return single(masses / masses.sum(axis=1, keepdims=True))
