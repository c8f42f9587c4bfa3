"""Intervals for a share of choices, where the triples reuse objects and so are not independent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

RESAMPLES = 2000
_BLOCK = 2**22  # weights in one temporary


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
    choices: ArrayLike, objects: np.ndarray, seed: int = 0, confidence: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """Bootstrap the mean of `choices` (..., triple) over the `objects` (triple, 4) that they draw on.

    Each object is drawn a Poisson(1) number of times, and a triple counts as often as the product for its
    objects (Owen and Eckles 2012). Objects that only ever appear together are drawn together, so for
    unrelated triples this is the ordinary bootstrap. A bootstrap has no width when all choices agree, so
    the interval is never narrower than Wilson's for as many trials as there are distinct combinations of
    objects. NaN choices are left out.

    Returns
    -------
    low, high : arrays (...)
    """
    choices = np.asarray(choices, float)
    rng = np.random.default_rng(seed)
    units, count = _units(objects)
    # A triple's weight is that of its first two units times that of its last two, so the weighted sums
    # of all resamples are one sparse product.
    (rows, row), (columns, column) = (
        np.unique(half.min(axis=1) * (count + 1) + half.max(axis=1), return_inverse=True)
        for half in (units[:, :2], units[:, 2:])
    )
    flat = choices.reshape(-1, len(objects))
    tables = [
        sparse.csr_matrix((values, (row, column)), dtype=np.float32)
        for one in flat
        for values in (np.nan_to_num(one), np.isfinite(one) * 1.0)
    ]
    sums = np.empty((len(tables), RESAMPLES))
    step = max(1, _BLOCK // max(count, len(rows), len(columns)))
    for start in range(0, RESAMPLES, step):
        draws = rng.poisson(size=(count + 1, min(step, RESAMPLES - start))).astype(np.float32)
        draws[count] = 1
        left, right = (draws[pair // (count + 1)] * draws[pair % (count + 1)] for pair in (rows, columns))
        for number, table in enumerate(tables):
            sums[number, start : start + step] = (left * (table @ right)).sum(axis=0, dtype=float)

    tail = (1 - confidence) / 2
    bounds = np.full((len(flat), 2), np.nan)
    for number, (one, won, seen) in enumerate(zip(flat, sums[::2], sums[1::2], strict=True)):
        if seen.any():
            drawn = np.quantile(won[seen > 0] / seen[seen > 0], [tail, 1 - tail])
            floor = _wilson(
                np.nanmean(one), int(np.count_nonzero(tables[2 * number + 1].data)), ndtri(1 - tail)
            )
            bounds[number] = (
                min(drawn[0], floor[0], np.nanmean(one)),
                max(drawn[1], floor[1], np.nanmean(one)),
            )
    low, high = np.clip(bounds, 0, 1).T
    return low.reshape(choices.shape[:-1]), high.reshape(choices.shape[:-1])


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


def _wilson(share: float, trials: int, z: float) -> tuple[float, float]:
    centre, half = (
        share + z**2 / (2 * trials),
        z * np.sqrt(share * (1 - share) / trials + (z / trials) ** 2 / 4),
    )
    return (centre - half) / (1 + z**2 / trials), (centre + half) / (1 + z**2 / trials)
