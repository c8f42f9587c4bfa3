"""The two-match decision rule: which of two rival matches lies nearer to a probe.

A triple is three row numbers: the probe, the first match (same shape, in a shape-bias test) and
the second (same colour). Every function broadcasts over leading axes, such as run and epoch.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError

Distance = Literal["euclidean", "cosine"]
DISTANCES = ("euclidean", "cosine")

# Two distances tie when they differ by no more than float64 rounding of their dot products can.
_ROUNDING = 1e-13
_BLOCK = 2**22  # float64 values in one temporary


def margins(features: ArrayLike, triples: ArrayLike, distance: str = "euclidean") -> np.ndarray:
    """Say how much nearer each probe is to its first match than to its second.

    The margin is (d2 - d1) / (d2 + d1), where d1 and d2 are the distances from the probe to the
    two matches. It lies in [-1, 1], is positive when the first match wins and is 0 for a tie.

    Parameters
    ----------
    features : array (..., item, unit)
    triples : integer array (triple, 3)
        Items that serve as probe, first match and second match.
    distance : {"euclidean", "cosine"}
        Cosine distance is 1 - cos; a zero vector is at distance 1 from everything.

    Returns
    -------
    array (..., triple)
        NaN where a feature of the triple is not finite.
    """
    return margin_between(*match_distances(features, triples, distance))


def match_distances(
    features: ArrayLike, triples: ArrayLike, distance: str = "euclidean"
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances (..., triple) from each probe to its first and its second match."""
    one_of("distance", distance, DISTANCES)
    features, triples = np.asarray(features), np.asarray(triples)
    if features.ndim < 2 or triples.ndim != 2 or triples.shape[1] != 3:
        raise InputError(
            "features must be (..., item, unit) and triples (triple, 3), "
            f"not {features.shape} and {triples.shape}."
        )
    items = features.shape[-2]
    if triples.size and not 0 <= triples.min() <= triples.max() < items:
        raise InputError(f"triples must hold item numbers from 0 to {items - 1}.")

    probe, matches = triples[:, 0].astype(np.int64), triples[:, 1:].T.astype(np.int64)
    codes = np.minimum(probe, matches) * items + np.maximum(probe, matches)
    pairs, pair_of = np.unique(codes, return_inverse=True)
    left, right = np.divmod(pairs, items)
    first, second = pair_of.reshape(2, -1)
    with np.errstate(invalid="ignore", over="ignore"):
        squares, dots = _dot_products(features, left, right, centre=distance == "euclidean")
        if distance == "euclidean":
            scale = squares[..., left] + squares[..., right]
            gaps = scale - 2 * dots
        else:
            norms = np.sqrt(squares[..., left]) * np.sqrt(squares[..., right])
            gaps, scale = 1 - dots / np.where(norms == 0, 1, norms), np.ones_like(dots)
        gaps = np.where(np.isfinite(gaps), gaps, np.nan)
        slack = _ROUNDING * scale
        gaps[gaps <= slack] = 0
        near, far = gaps[..., first], gaps[..., second]
        far = np.where(np.abs(far - near) <= slack[..., first] + slack[..., second], near, far)
    return (np.sqrt(near), np.sqrt(far)) if distance == "euclidean" else (near, far)


def margin_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (second - first) / (second + first) for two distances, and 0 where both are 0."""
    total = first + second
    return (second - first) / np.where(total == 0, 1, total)


def choices(margin: ArrayLike) -> np.ndarray:
    """Return 1 where the first match won, 0 where the second did, and one half for a tie."""
    return (np.sign(margin) + 1) / 2


def bias(features: ArrayLike, triples: ArrayLike, distance: str = "euclidean") -> np.ndarray:
    """Return the share (...) of triples won by the first match. See `margins` for the arguments."""
    return choices(margins(features, triples, distance)).mean(axis=-1)


def all_triples(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Form every triple (triple, 3) of items that carry two labels, such as shape and colour.

    The first match shares only the probe's `first` label, and the second only its `second`.
    """
    a, b = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    found = [np.empty((0, 3), np.int64)]
    for probe in range(len(a)):
        same_a, same_b = a == a[probe], b == b[probe]
        rivals = np.flatnonzero(same_a & ~same_b), np.flatnonzero(same_b & ~same_a)
        found.append(np.stack(np.meshgrid(probe, *rivals, indexing="ij"), -1).reshape(-1, 3))
    return np.concatenate(found)


def _dot_products(
    features: np.ndarray, left: np.ndarray, right: np.ndarray, centre: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sum squared norms (..., item) and pairs' dot products (..., pair) in float64.

    Units are taken a block at a time, so a wide float32 layer is never copied whole.
    """
    *lead, items, units = features.shape
    squares, dots = np.zeros((*lead, items)), np.zeros((*lead, len(left)))
    # A matrix product does about 50 pairs in the time that gathering rows does one.
    dense = items**2 <= min(50 * len(left), 16 * _BLOCK)
    rows = (items if dense else max(items, len(left))) * int(np.prod(lead))
    step = max(_BLOCK // max(rows, 1), 64 if dense else 8)
    for start in range(0, units, step):
        x = features[..., start : start + step].astype(np.float64)
        if centre:  # a shared offset would cost digits and move no distance
            x -= np.nan_to_num(x[..., :1, :], posinf=0, neginf=0)
        squares += np.einsum("...u,...u->...", x, x)
        if dense:
            dots += (x @ x.swapaxes(-1, -2))[..., left, right]
        else:
            dots += np.einsum("...u,...u->...", x[..., left, :], x[..., right, :])
    return squares, dots
