"""Trials that only say how right the answer was."""

from typing import Any

import numpy as np

from ..lanes import kernel, lanes, larger, log
from ..sequences import MISSED, Sequences
from .rule import totals

_LEAST = 1e-15  # below this, 1 − p is rounding error


def summed_scores(shares: np.ndarray, seen: Sequences, slots: np.ndarray) -> np.ndarray:
    """s log p + (1 − s) log(1 − p) by slot, for the score s and the chance p of choosing the tested feature."""
    sums = totals(shares, slots)
    _summed(shares, seen.tested, seen.score, seen.row, slots, sums)
    return sums


@kernel
def _summed(shares: Any, tested: Any, score: Any, row: Any, slots: Any, sums: Any) -> None:
    shares, sums = lanes(shares), lanes(sums)
    for group in range(len(shares)):
        for trial in range(len(row)):
            right = 0.0
            for feature in range(shares.shape[2]):
                right += tested.rows[tested.index[trial], feature] * shares[group, trial, feature]
            if row[trial] != MISSED and score[trial] > 0:
                sums[group, slots[trial]] += score[trial] * log(larger(right, _LEAST))
            if row[trial] != MISSED and score[trial] < 1:
                sums[group, slots[trial]] += (1 - score[trial]) * log(larger(1 - right, _LEAST))
