"""Screen decisions in bfloat16, and make the close ones again in float32.

A decision is close when its lead is within a slack that is measured on the model and images at hand:
first on a few images run in both formats, and then on every decision that is made again.
"""

from collections.abc import Callable

import numpy as np

SAMPLE = 8  # images that are run in both formats
_SDS, _LARGEST = 6.0, 1.5


def slack(errors: np.ndarray) -> np.ndarray:
    """How far (layer, 1) bfloat16 may move a lead, from a sample of such moves (layer, sample)."""
    usual, largest = np.sqrt(np.mean(errors**2, axis=1)), np.abs(errors).max(axis=1)
    return np.maximum(_SDS * usual, _LARGEST * largest)[:, None]


def is_close(leads: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Which decisions are within `room` of a tie in any layer. One that is not a number counts."""
    return ~(np.abs(leads) > room).all(axis=0)


def settle(leads: np.ndarray, room: np.ndarray, redo: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Make close decisions again until none is left, and return a mask of those.

    `leads` (layer, decision) are from bfloat16, and NaN where it was not used. ``redo(positions)`` makes
    those decisions in float32, and returns the same leads as float32 has them.
    """
    exact = np.zeros(leads.shape[1], bool)
    while (close := np.flatnonzero(is_close(leads, room) & ~exact)).size:
        errors = np.nan_to_num(np.abs(redo(close) - leads[:, close]))
        room = np.maximum(room, _LARGEST * errors.max(axis=1, keepdims=True))
        exact[close] = True
    return exact
