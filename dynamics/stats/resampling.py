"""Random draws from a sample. The bootstrap is a matrix of weights, so any sum over people is one product."""

import numpy as np
from scipy.special import ndtr, stdtrit

from dynamics.core.checks import fits_in_memory, whole

CONFIDENCE = 0.95


def bootstrap_weights(people: int, resamples: int, seed: int) -> np.ndarray:
    """(resample, person): how often each person is drawn, with replacement."""
    resamples = whole("resamples", resamples, least=20)
    fits_in_memory(32 * people * resamples, f"{resamples:,} resamples", "Use fewer resamples.")
    generator = np.random.default_rng(whole("seed", seed, least=0))
    return generator.multinomial(people, np.full(people, 1 / people), resamples).astype(float)


def percentile_interval(resampled: np.ndarray, people: int) -> np.ndarray:
    """The 95% interval (2, ...) of statistics resampled along the first axis.

    Plain percentiles are too narrow in a small sample. These are expanded so that, for a normal mean,
    they give Student's interval.
    """
    if people < 2:
        return np.full((2, *resampled.shape[1:]), np.nan)
    tail = ndtr(-np.sqrt(people / (people - 1)) * stdtrit(people - 1, (1 + CONFIDENCE) / 2))
    return np.quantile(resampled, [tail, 1 - tail], axis=0)


def draw_distinct(rng: np.random.Generator, sizes: np.ndarray, count: int) -> np.ndarray:
    """(..., count): different numbers below each of `sizes`, by Floyd's algorithm."""
    chosen = np.empty((*sizes.shape, count), np.int64)
    for k in range(count):
        last = sizes - count + k
        pick = rng.integers(last + 1)
        chosen[..., k] = np.where((chosen[..., :k] == pick[..., None]).any(-1), last, pick)
    return rng.permuted(chosen, axis=-1)


def mean_and_sem(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, its standard error and the count along the first axis, passing over NaN."""
    count = np.isfinite(values).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis=0) / count
        variance = np.nansum((values - mean) ** 2, axis=0) / (count - 1)
        return mean, np.sqrt(variance / count), count
