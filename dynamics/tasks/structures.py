"""Tasks with a known structure. Each stimulus has its own input unit."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from dynamics.core.checks import fits_in_memory, whole
from dynamics.core.errors import InputError

from .task import Task

MAX_STIMULI = 100_000


def hierarchy(depth: int = 2, branching: int | Sequence[int] = 2) -> Task:
    """Stimuli at the leaves of a tree. Each has the features on its path to the root.

    Parameters
    ----------
    depth
        The number of splits between the root and a leaf. Level 1 is the root, and the leaves come last.
    branching
        The children of each node: one number, or one for each split from the top.

    Examples
    --------
    >>> dy.tasks.hierarchy(depth=2, branching=(2, 3))
    <Task 'hierarchy': 6 stimuli, 6 inputs, 9 features>
    """
    depth = whole("depth", depth)
    _check_size(2 ** min(depth, 64))
    splits = list(branching) if isinstance(branching, Sequence | np.ndarray) else [branching] * depth
    if len(splits) != depth:
        raise InputError(f"branching has {len(splits)} numbers, and depth={depth} needs one for each split.")
    splits = [whole("branching", split, least=2) for split in splits]
    size = _check_size(math.prod(splits))
    blocks, names, levels = [np.ones((size, 1))], ["root"], [1]
    for level in range(1, depth + 1):
        paths = list(itertools.product(*(range(1, split + 1) for split in splits[:level])))
        blocks.append(_groups(len(paths), size // len(paths)))
        if level == depth:
            names += _numbered("leaf", size)
        else:
            names += ["branch" + ".".join(map(str, path)) for path in paths]
        levels += [level + 1] * len(paths)
    return _task("hierarchy", np.hstack(blocks), names, levels)


def clusters(sizes: Sequence[int] = (4, 3, 2)) -> Task:
    """Separate groups of the given sizes. A stimulus has its group's feature (level 1) and its own (2).

    Examples
    --------
    >>> dy.tasks.clusters((2, 1)).features
    ('cluster1', 'cluster2', 'own1', 'own2', 'own3')
    """
    if np.ndim(sizes) != 1 or not len(sizes):
        raise InputError(f"sizes must list the size of each cluster, such as (4, 3, 2), not be {sizes!r}.")
    counts = [whole("sizes", size) for size in sizes]
    size = _check_size(sum(counts))
    names = _numbered("cluster", len(counts)) + _numbered("own", size)
    targets = np.hstack([_groups(len(counts), counts), np.eye(size)])
    return _task("clusters", targets, names, [1] * len(counts) + [2] * size)


def ring(size: int = 8, width: int = 3) -> Task:
    """Stimuli on a circle, with a feature for each arc of `width` neighbours. Its modes are sinusoids.

    Examples
    --------
    >>> dy.tasks.ring(4, width=2).targets[1].tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    size, width = _check_size(whole("size", size, least=3)), whole("width", width)
    if width >= size:
        raise InputError(f"width must be below size ({size}), not {width}.")
    offsets = np.subtract.outer(np.arange(size), np.arange(size)) % size
    return _task("ring", offsets < width, _numbered("arc", size))


def ordering(size: int = 8) -> Task:
    """Stimuli in a transitive order. Stimulus i has feature j when i ≥ j.

    Examples
    --------
    >>> dy.tasks.ordering(3).targets.tolist()
    [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 1.0]]
    """
    size = _check_size(whole("size", size, least=2))
    return _task("ordering", np.tri(size), _numbered("at_least", size))


def cross_cutting(depth: int = 2, branching: int | Sequence[int] = 2, values: int = 2) -> Task:
    """A hierarchy crossed with a second distinction, as sex cuts across species.

    Each leaf comes in `values` variants. A stimulus has its leaf's features and its variant's. The
    variants' features form the last level.

    Examples
    --------
    >>> dy.tasks.cross_cutting().features[-3:]
    ('leaf4', 'variant1', 'variant2')
    """
    tree, values = hierarchy(depth, branching), whole("values", values, least=2)
    _check_size(len(tree.stimuli) * values)
    across = np.tile(np.eye(values), (len(tree.stimuli), 1))
    targets = np.hstack([np.repeat(tree.targets, values, axis=0), across])
    levels = [*(tree.levels or ()), *[len(tree.level_names) + 1] * values]
    return _task("cross_cutting", targets, [*tree.features, *_numbered("variant", values)], levels)


def _groups(count: int, sizes: int | list[int]) -> np.ndarray:
    return np.repeat(np.eye(count), sizes, axis=0)


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{index}" for index in range(1, count + 1)]


def _check_size(stimuli: int) -> int:
    if stimuli > MAX_STIMULI:
        raise InputError(
            f"This task would have more than {MAX_STIMULI:,} stimuli, the limit for a generator."
        )
    fits_in_memory(80 * stimuli**2, f"a task of {stimuli:,} stimuli")
    return stimuli


def _task(
    name: str, targets: np.ndarray, features: list[str], levels: Sequence[object] | None = None
) -> Task:
    stimuli = _numbered("item", len(targets))
    return Task(None, targets, stimuli=stimuli, features=features, levels=levels, name=name)
