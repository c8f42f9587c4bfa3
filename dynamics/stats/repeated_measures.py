"""Repeated-measures ANOVA by orthonormal contrasts.

Each effect's contrasts turn a participant's cells into scores. The scores' mean gives the effect, their
group means its interaction with the between factor, and what is left the error term. With unequal
groups, type II sums of squares weight each participant equally and add up to the total, and type III weight each
group equally.
"""

from functools import cache, reduce
from itertools import combinations

import numpy as np
from scipy.special import fdtrc

# The between factor, in an effect's tuple of factors. Within factors count from 0.
BETWEEN = -1


def repeated_measures(
    values: np.ndarray, groups: np.ndarray | None = None, ss_type: int = 2
) -> tuple[list[tuple[int, ...]], dict[str, np.ndarray]]:
    """Test every effect of complete (participant, factor, ...) `values`.

    `groups` numbers each participant's group from 0. Returns each effect's factors, and the table's
    columns with one entry per effect. F is NaN where neither the effect nor its error varies.
    """
    people, shape = len(values), values.shape[1:]
    cells = values.reshape(people, -1) - values.mean()
    groups = np.zeros(people, int) if groups is None else groups
    members = groups == np.arange(groups.max() + 1)[:, None]
    sizes = members.sum(axis=1)
    effects, rows, all_error = [], [], 0.0
    for factors, contrasts in _contrasts(shape):
        scores = cells @ contrasts
        mean, group_means = scores.mean(axis=0), members @ scores / sizes[:, None]
        residuals = scores - group_means[groups]
        scatter = residuals.T @ residuals
        df, error = len(scatter), np.trace(scatter)
        all_error += error
        epsilon = error**2 / (df * np.sum(scatter**2)) if error else 1.0
        shared = (error, df * (people - len(sizes)), min(epsilon, 1.0))
        if factors:
            effects.append(factors)
            even = group_means.mean(axis=0)
            ss = people * mean @ mean if ss_type == 2 else len(sizes) ** 2 / np.sum(1 / sizes) * even @ even
            rows.append((ss, df, *shared))
        if len(sizes) > 1:
            effects.append((BETWEEN, *factors))
            rows.append((sizes @ np.sum((group_means - mean) ** 2, axis=1), df * (len(sizes) - 1), *shared))
    ss, df1, ss_error, df2, epsilon = np.array(rows).T
    # Sums of squares at the level of rounding error would give an arbitrary F.
    rounding = 1e-26 * np.sum(values**2)
    ss, ss_error = ss * (ss > rounding), ss_error * (ss_error > rounding)
    with np.errstate(divide="ignore", invalid="ignore"):
        f = ss / df1 / (ss_error / df2)
        return effects, {
            "F": f,
            "df1": df1.astype(int),
            "df2": df2.astype(int),
            "p": fdtrc(df1, df2, f),
            "eta2": ss / np.sum(cells**2),
            "eta2_partial": ss / (ss + ss_error),
            "eta2_generalised": ss / (ss + all_error),
            "epsilon": epsilon,
            "p_corrected": fdtrc(epsilon * df1, epsilon * df2, f),
            "ss": ss,
            "ss_error": ss_error,
        }


@cache
def _contrasts(shape: tuple[int, ...]) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """For each set of within factors, the empty one first, its (cell, df) orthonormal contrasts."""
    bases: list[np.ndarray] = [np.linalg.qr(np.ones((size, 1)), mode="complete")[0] for size in shape]
    axes = range(len(shape))
    return [
        (factors, reduce(np.kron, [bases[a][:, 1:] if a in factors else bases[a][:, :1] for a in axes]))
        for count in range(len(shape) + 1)
        for factors in combinations(axes, count)
    ]
