"""Intervals for a share of choices, where the triples reuse objects and so are not independent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr, stdtrit


def linked(items: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Number the groups (item,) that the links between `one` and `other` join the items into."""
    links = sparse.coo_matrix((np.ones(len(one), bool), (one, other)), shape=(items, items))
    return connected_components(links, directed=False)[1]


def objects_of(triples: np.ndarray) -> np.ndarray:
    """Number the two shapes and the two colours (triple, 4) of each triple.

    Images have one shape if a chain of shape matches joins them, and likewise one colour. Where that
    would give a probe the shape of its colour match, or the reverse, each image is its own object.
    """
    probe, first, second = triples.T
    items = int(triples.max()) + 1
    shape, colour = linked(items, probe, first), items + linked(items, probe, second)
    if (shape[probe] == shape[second]).any() or (colour[probe] == colour[first]).any():
        return np.stack([probe, first, second, second], axis=1)
    return np.stack([shape[probe], shape[second], colour[probe], colour[first]], axis=1)


def interval(
    choices: ArrayLike, objects: np.ndarray, confidence: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """An interval for the mean of `choices` (..., triple), had other `objects` (triple, 4) been drawn.

    The variance v of the mean p is the jackknife's, leaving out one object at a time. The interval is Wilson's
    for p (1 − p) / v trials (Korn and Graubard 1998). With n objects of the scarcer kind, Student's t on n − 1
    degrees of freedom takes the normal's place, and there are no more trials than the n (n − 1) pairs of them,
    nor than there are distinct combinations of objects. NaN choices are left out.

    Returns
    -------
    low, high : arrays (...)
    """
    choices = np.asarray(choices, float)
    design = _Design(objects)
    share, variance, combinations = design.jackknife(choices)
    most = np.minimum(combinations, design.freedom * (design.freedom + 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        trials = np.fmin(share * (1 - share) / np.where(variance > 0, variance, np.nan), most)
        low, high = _wilson(share, trials, stdtrit(design.freedom, (1 + confidence) / 2))
    return np.clip(low, 0, share), np.clip(high, share, 1)


def paired_difference(
    first: ArrayLike, second: ArrayLike, objects: np.ndarray, confidence: float = 0.95
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Test the difference between the means of two observers' choices (..., triple) on the same triples.

    Each object is left out for both at once, so what makes a triple hard for both cancels. The test is
    Student's, as in `interval`. Where the two never differ, or always do, the standard error would be 0, so it
    is at least 1 / (m + 2) for m distinct combinations of objects, as in Agresti and Min's (2005) interval.

    Returns
    -------
    difference, low, high, p : arrays (...)
    """
    design = _Design(objects)
    difference, variance, combinations = design.jackknife(np.asarray(first, float), np.asarray(second, float))
    error = np.maximum(np.sqrt(variance), 1 / (combinations + 2))
    half = stdtrit(design.freedom, (1 + confidence) / 2) * error
    low, high = np.clip([difference - half, difference + half], -1, 1)
    return difference, low, high, 2 * stdtr(design.freedom, -np.abs(difference) / error)


class _Design:
    """Which triples draw on which objects.

    Objects that only ever appear together count as one. One that is in every triple, such as either of a
    set's only two colours, cannot be left out, and so is taken as given.
    """

    def __init__(self, objects: np.ndarray) -> None:
        units, count = _units(objects)
        triples = np.arange(len(units))
        members = _indicator(triples.repeat(4), units.ravel())[:, :count]
        varies = np.flatnonzero(members.sum(axis=0) < len(units))
        self.members = members[:, varies]
        self.combinations = _indicator(
            triples, np.unique(np.sort(units), axis=0, return_inverse=True)[1].ravel()
        )
        first = np.isin(varies, units[:, :2])
        self.kinds = [kind for kind in (first, ~first) if kind.any()]
        self.freedom = max(min((int(kind.sum()) for kind in self.kinds), default=0) - 1, 1)

    def jackknife(self, choices: np.ndarray, less: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """The mean of `choices`, minus that of `less`; its variance; and the combinations that it rests on."""
        mean, without, combinations = self._means(choices)
        if less is not None:
            other = self._means(less)
            mean, without, combinations = (
                mean - other[0],
                without - other[1],
                np.minimum(combinations, other[2]),
            )
        variance = sum(((kind.sum() - 1) * without[:, kind].var(axis=1) for kind in self.kinds), 0 * mean)
        return tuple(values.reshape(choices.shape[:-1]) for values in (mean, variance, combinations))

    def _means(self, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean (row,), the means (row, object) without each object, and the combinations (row,)."""
        flat = choices.reshape(-1, choices.shape[-1])
        won, seen = np.nan_to_num(flat), np.isfinite(flat) * 1.0
        rest_won, rest_seen = (v.sum(axis=1, keepdims=True) - v @ self.members for v in (won, seen))
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = won.sum(axis=1) / seen.sum(axis=1)
            without = np.where(rest_seen > 0, rest_won / rest_seen, mean[:, None])
        return mean, without, np.count_nonzero(seen @ self.combinations, axis=1)


def _indicator(rows: np.ndarray, columns: np.ndarray) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(rows)), (rows, columns)))


def _units(objects: np.ndarray) -> tuple[np.ndarray, int]:
    """Merge objects that appear in the same triples. A repeat within a triple becomes unit `count`."""
    numbers = np.unique(objects, return_inverse=True)[1].reshape(objects.shape)
    fresh = ~_repeats(numbers)
    # Sums of random tags, wrapping at 2**64, are equal when the sets of triples are.
    tags = np.random.default_rng(0).integers(2**63, size=len(objects), dtype=np.uint64)
    sums = np.zeros(numbers.max() + 1, np.uint64)
    np.add.at(sums, numbers[fresh], np.broadcast_to(tags[:, None], objects.shape)[fresh])
    distinct, unit = np.unique(sums, return_inverse=True)
    units = unit[numbers]
    return np.where(_repeats(units), len(distinct), units), len(distinct)


def _repeats(rows: np.ndarray) -> np.ndarray:
    return np.tril(rows[:, :, None] == rows[:, None, :], -1).any(axis=2)


def _wilson(share: np.ndarray, trials: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
    centre = share + z**2 / (2 * trials)
    half = z * np.sqrt(share * (1 - share) / trials + (z / trials) ** 2 / 4)
    return (centre - half) / (1 + z**2 / trials), (centre + half) / (1 + z**2 / trials)
