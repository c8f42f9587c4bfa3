"""Random linear tasks: one that resembles another, and a matrix to complete."""

from dataclasses import replace

import numpy as np

from dynamics.core.checks import fits_in_memory, number, whole
from dynamics.core.errors import InputError

from .modes import task_modes
from .task import Task, check_task


def similar(task: Task, similarity: float, seed: int = 0) -> Task:
    """A task on the same stimuli whose best linear map is as large as this one's, at a given cosine to it.

    Parameters
    ----------
    task
        The first task.
    similarity
        From −1, its reversal, to 1, itself.
    seed
        Seed of the part that is new.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> bool(np.allclose(dy.tasks.similar(task, -1).targets, -task.targets))
    True
    """
    similarity = number("similarity", similarity, least=-1, most=1)
    decoder = task_modes(check_task(task)).decoder
    noise = np.random.default_rng(whole("seed", seed, least=0)).standard_normal(task.targets.shape)
    own, other = (task.inputs @ (decoder @ targets) for targets in (task.targets, noise))
    size, full = np.linalg.norm(own), np.linalg.norm(other)
    other = other - own * np.sum(own * other) / (size**2 or 1)
    if not size or np.linalg.norm(other) < 1e-9 * full:
        raise InputError(f"{task.name!r} has no linear map, or none that another could be at an angle to.")
    targets = similarity * own + np.sqrt(1 - similarity**2) * size * other / np.linalg.norm(other)
    return replace(task, targets=targets, name=f"{task.name} at similarity {similarity:g}")


def low_rank(size: int = 40, rank: int = 3, observed: float = 0.3, seed: int = 0) -> tuple[Task, Task]:
    """Matrix completion: a random square matrix of low rank, as its observed entries and as the others.

    Parameters
    ----------
    size, rank
        Of the matrix, whose entries have a mean square of 1.
    observed
        The share of the entries that the first task has. The second, for ``test=``, has the rest.
    seed
        Seed of the matrix and of the mask.

    Examples
    --------
    >>> seen, unseen = dy.tasks.low_rank(10, rank=2, observed=0.3)
    >>> int(seen.mask.sum()), int(unseen.mask.sum())
    (30, 70)
    """
    size, rank, observed = (
        whole("size", size, least=2),
        whole("rank", rank),
        number("observed", observed, above=0, below=1),
    )
    fits_in_memory(80 * size**2, f"a matrix of size {size:,}")
    generator = np.random.default_rng(whole("seed", seed, least=0))
    matrix = generator.standard_normal((size, min(rank, size))) @ generator.standard_normal(
        (min(rank, size), size)
    )
    matrix *= size / np.linalg.norm(matrix)
    mask = generator.permutation(size**2).reshape(size, size) < np.clip(
        round(observed * size**2), 1, size**2 - 1
    )
    return Task(None, matrix, mask=mask, name="observed entries"), Task(
        None, matrix, mask=~mask, name="other entries"
    )
