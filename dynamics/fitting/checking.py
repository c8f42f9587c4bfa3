"""The predictive check: whether a fitted learner's means lie within the noise of the data's."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import ndtr, stdtrit

from dynamics.core.checks import fits_in_memory
from dynamics.stats.resampling import mean_and_sem

from .likelihood import Scores

ALPHA = 0.005
MIN_PARTICIPANTS = 4  # for any test across people


class Check(NamedTuple):
    fits: bool
    p: float
    misfit: float  # the root mean square of the residuals beyond their noise, as a share of the scale
    text: str


def members(groups: np.ndarray | None, people: int) -> dict[str, np.ndarray]:
    """The positions of the people in each group."""
    if groups is None:
        return {"": np.arange(people)}
    return {str(name): np.flatnonzero(groups == name) for name in dict.fromkeys(groups)}


def check(scores: Scores, groups: np.ndarray | None, tolerance: float, resamples: int, seed: int) -> Check:
    """Test the mean residual of every group, block and cell against the larger of two noises.

    One is the spread of people's own residuals, and the other is what the learner expects. The null distribution
    comes from giving each person's residuals a random weight, which keeps their correlation over blocks.
    """
    generator, people = np.random.default_rng(seed), len(scores.counts)
    fits_in_memory(
        24 * resamples * (people + scores.counts[0].size), f"{resamples:,} resamples", "Use fewer resamples."
    )
    statistic, null, excess, answers = 0.0, np.zeros(resamples), 0.0, 0.0
    for own in members(groups, people).values():
        counts, gaps, variances = (
            one[own].reshape(len(own), -1)
            for one in (scores.counts, scores.observed - scores.expected, scores.variances)
        )
        known = counts.any(axis=0)
        weights, present = (
            counts[:, known] / counts[:, known].sum(axis=0),
            np.count_nonzero(counts[:, known], axis=0),
        )
        mean = np.sum(weights * gaps[:, known], axis=0)
        centred = weights * (gaps[:, known] - mean) * np.sqrt(present / np.maximum(present - 1, 1))
        seen = np.sum(centred**2, axis=0)
        noise = np.maximum(
            np.maximum(seen, np.sum(weights**2 * variances[:, known], axis=0)), 1e-12 * scores.scale**2
        )
        drawn = generator.standard_normal((resamples, len(own))) @ centred
        drawn += generator.standard_normal(drawn.shape) * np.sqrt(noise - seen)
        statistic, null = statistic + np.sum(mean**2 / noise), null + np.sum(drawn**2 / noise, axis=1)
        # Most cells are features that a stimulus lacks. They count for no more, each, than a level does.
        size = np.minimum(
            counts[:, known].sum(axis=0),
            (counts.sum(axis=0).reshape(-1, len(scores.shown)) @ scores.shown).max(),
        )
        excess, answers = excess + np.sum(size * (mean**2 - noise)), answers + size.sum()
    # A normal approximation to the cube roots gives p a tail beyond the number of resamples.
    p = float(ndtr((np.cbrt(null).mean() - np.cbrt(statistic)) / np.cbrt(null).std()))
    misfit = float(np.sqrt(max(excess, 0) / answers) / scores.scale)
    fits = p >= ALPHA or misfit <= tolerance
    figures = f"p {'< .001' if p < 0.001 else f'= {p:.3f}'}; misfit {misfit:.3f}, tolerance {tolerance:g}"
    text = (
        "fits within the noise"
        if p >= ALPHA
        else "fits within the tolerance"
        if fits
        else "misses the data by more than their noise"
    )
    return Check(fits, p, misfit, f"{text} ({figures})")


def by_level(scores: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(person, block, level) observed and expected accuracy, NaN without data, and the accuracy of guessing."""
    with np.errstate(invalid="ignore", divide="ignore"):
        observed, expected, chance = (
            (one * scores.counts) @ scores.shown / (scores.counts @ scores.shown)
            for one in (scores.observed, scores.expected, scores.chance)
        )
    return observed, expected, chance


def residuals(scores: Scores, groups: np.ndarray | None) -> xr.Dataset:
    """The means over people by block and level, and by group if there are any."""
    observed, expected, _ = by_level(scores)
    rows = []
    for own in members(groups, len(observed)).values():
        (mean, sem, count), (gap, gap_sem, _) = (
            mean_and_sem(observed[own]),
            mean_and_sem((observed - expected)[own]),
        )
        rows.append([mean, sem, mean - gap, gap, gap_sem, count])
    names = ("level_observed", "level_sem", "level_fitted", "residual", "residual_sem", "participants")
    coords = {"group": list(members(groups, len(observed))), **scores.coords}
    table = xr.Dataset(
        {name: (tuple(coords), one) for name, one in zip(names, np.swapaxes(rows, 0, 1), strict=True)}, coords
    )
    return table.isel(group=0, drop=True) if groups is None else table


def idle(scores: Scores, trend: bool) -> bool:
    """Whether a one-sided t test at 1% fails to show that people improve (`trend`), or else that they beat guessing."""
    observed, _, chance = by_level(scores)
    if (people := len(observed)) < MIN_PARTICIPANTS or "level" not in scores.coords:
        return False
    weights, signs = scores.counts @ scores.shown, np.ones(observed.shape)
    if trend:
        clock = np.log1p(np.arange(observed.shape[1]))[:, None]
        signs = clock - np.sum(weights * clock, axis=1, keepdims=True) / np.maximum(
            weights.sum(axis=1, keepdims=True), 1e-300
        )
    gains = np.nansum(weights * signs * (observed - chance), axis=(1, 2)) / np.maximum(
        weights.sum(axis=(1, 2)), 1e-300
    )
    return bool(gains.mean() <= stdtrit(people - 1, 0.99) * gains.std(ddof=1) / np.sqrt(people) + 1e-12)
