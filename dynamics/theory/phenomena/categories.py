"""What a mode means: its typical members, its prototype, and whether such a category stands out from noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task, check_task
from dynamics.theory import generated

from .noise import signal_in_noise


def typicality(task: Task) -> xr.Dataset:
    """Each mode as a graded category.

    Returns
    -------
    xarray.Dataset
        ``typicality(stimulus, mode)``, the input's projection on the mode, and ``prototype(feature, mode)``,
        the typicality-weighted sum of the stimuli's features over P·s. With one-hot inputs these are V and
        U, and a stimulus is typical as far as its features match the prototype. Modes with the same ``tie``
        are equally strong, and any rotation among them would do as well.

    Examples
    --------
    >>> dy.theory.typicality(dy.tasks.hierarchy())["typicality"].sel(mode=2).round(2).values.tolist()
    [0.5, 0.5, -0.5, -0.5]
    """
    modes = task_modes(task)
    typical = task.inputs @ modes.v
    return result(
        {
            "typicality": (("stimulus", "mode"), typical),
            "prototype": (("feature", "mode"), task.targets.T @ typical / (len(typical) * modes.s)),
        },
        {**task.coords, "mode": modes.labels, "tie": ("mode", modes.tie + 1)},
        task=task.name,
    )


def distinctions(task: Task, examples: int = 4) -> xr.Dataset:
    """Each mode in words: the stimuli at its two ends, and the features that go with each.

    Returns
    -------
    xarray.Dataset
        Text over ``mode``: ``these`` stimuli, which have ``these_features``, against ``those``, which have
        ``those_features``. Each names up to `examples`, most typical first. A mode with an empty side is
        what the stimuli of its other side have in common.

    Examples
    --------
    >>> words = dy.theory.distinctions(dy.tasks.hierarchy()).sel(mode=2)
    >>> words["these"].item(), words["those"].item()
    ('item1, item2', 'item3, item4')
    """
    graded, examples = typicality(task), whole("examples", examples)
    words = {}
    for sign, side in ((1, "these"), (-1, "those")):
        words[side] = _leading(sign * graded["typicality"].to_numpy(), task.stimuli, examples)
        words[f"{side}_features"] = _leading(sign * graded["prototype"].to_numpy(), task.features, examples)
    return result(
        {name: ("mode", text) for name, text in words.items()}, graded["mode"].coords, task=task.name
    )


def _leading(loadings: np.ndarray, names: Sequence[str], examples: int) -> np.ndarray:
    texts = []
    for column in np.round(
        loadings / np.abs(loadings).max(axis=0), 9
    ).T:  # rounded, so that equals keep their order
        members = np.flatnonzero(column > 0.2)
        chosen = members[np.argsort(-column[members], kind="stable")[:examples]]
        more = f" and {len(members) - examples} more" if len(members) > examples else ""
        texts.append(", ".join(names[index] for index in chosen) + more)
    return np.array(texts, dtype=str)


def coherence(
    p: ArrayLike,
    q: ArrayLike,
    *,
    members: ArrayLike,
    shared: ArrayLike,
    stimuli: ArrayLike,
    features: ArrayLike,
) -> np.ndarray:
    """The coherence of `members` stimuli that have `shared` features with probability `p`, and others with `q`.

    `stimuli` and `features` are the table's size. The category can be learned if its coherence exceeds 1.

    Examples
    --------
    >>> dy.theory.coherence(0.3, 0.1, members=40, shared=60, stimuli=200, features=400).round(2).item()
    3.77
    """
    sizes = {"members": members, "shared": shared, "stimuli": stimuli, "features": features}
    k_in, k_out, n_in, n_out = counts = [finite_array(name, size) for name, size in sizes.items()]
    p, q = finite_array("p", p), finite_array("q", q)
    if (p < 0).any() or (p > 1).any() or (q <= 0).any() or (q >= 1).any():
        raise InputError("p must lie from 0 to 1, and q strictly between them.")
    if any((count <= 0).any() for count in counts) or (k_in > n_in).any() or (k_out > n_out).any():
        raise InputError("members and shared must be above 0, and at most stimuli and features.")
    return generated.coherence(p=p, p_0=q, v=q * (1 - q), K_in=k_in, K_out=k_out, N_in=n_in, N_out=n_out)


def category_coherence(
    task: Task, categories: Mapping[str, Sequence[object]] | None = None, modes: int = 6
) -> xr.Dataset:
    """How far groups of a table's stimuli stand out from the rest of it.

    A group's shared features are those whose excess over the other stimuli is at least half of the
    largest, and the background is every other cell. Since the features are picked from the same table,
    small groups score higher than chance alone would suggest.

    Parameters
    ----------
    categories
        Each category's stimuli by name. By default, the two ends of each of the first `modes` modes.

    Returns
    -------
    xarray.Dataset
        Over ``category``: the counts ``members`` and ``shared``, the mean entries ``inside`` and
        ``background``, the ``coherence``, and the ``recovery`` that it predicts: the cosine between the
        category's true and learned members, which is 0 up to a coherence of 1.

    Examples
    --------
    >>> found = dy.theory.category_coherence(dy.tasks.clusters(), {"first": ["item1", "item2", "item3", "item4"]})
    >>> found["coherence"].round(1).item()
    2.5
    """
    table = check_task(task).targets
    groups = _ends(task, whole("modes", modes)) if categories is None else _members(task, categories)
    rows = {}
    for name, inside in groups.items():
        excess = table[inside].mean(axis=0) - table[~inside].mean(axis=0)
        shared = excess >= excess.max() - np.abs(excess.max()) / 2 - 1e-12
        block = np.outer(inside, shared)
        rest = table[~block]
        rows[name] = (inside.sum(), shared.sum(), table[block].mean(), rest.mean(), rest.var())
    members, shared, p, q, variance = np.array(list(rows.values())).reshape(-1, 5).T
    (n_in, n_out), gain = table.shape, np.maximum(p, q)
    found = generated.coherence(p=gain, p_0=q, v=variance, K_in=members, K_out=shared, N_in=n_in, N_out=n_out)
    found = np.where(gain > q, found, 0.0)
    strength = np.sqrt(np.minimum(found, 1e30) * np.sqrt(n_in / n_out))
    variables = {
        "members": members.astype(int),
        "shared": shared.astype(int),
        "inside": p,
        "background": q,
        "coherence": found,
        "recovery": signal_in_noise(strength, n_in / n_out)[1],
    }
    coords = {"category": np.array(list(rows), dtype=str)}
    return result({name: ("category", values) for name, values in variables.items()}, coords, task=task.name)


def _ends(task: Task, count: int) -> dict[str, np.ndarray]:
    groups: dict[str, np.ndarray] = {}
    for column in (task.inputs @ task_modes(task).v[:, :count]).T:
        for side in (column, -column) if column.min() < -1e-9 * column.max() else ():
            side = np.round(side / np.abs(side).max(), 9)
            inside = side > side.max() / 2
            if inside.sum() > 1 and not any((inside == group).all() for group in groups.values()):
                groups[str(_leading((side * inside)[:, None], task.stimuli, 4)[0])] = inside
    return groups


def _members(task: Task, categories: Mapping[str, Any]) -> dict[str, np.ndarray]:
    if not isinstance(categories, Mapping) or any(np.ndim(names) != 1 for names in categories.values()):
        raise InputError(
            "categories must map each name to a list of stimuli, as {'birds': ['robin', 'eagle']}."
        )
    groups = {}
    for name, members in categories.items():
        if unknown := sorted(set(map(str, members)) - set(task.stimuli)):
            raise InputError(
                f"Category {name!r} has {listing(unknown)}; the stimuli are {listing(task.stimuli)}."
            )
        groups[str(name)] = np.isin(task.stimuli, list(map(str, members)))
        if groups[str(name)].all() or not groups[str(name)].any():
            raise InputError(f"Category {name!r} must hold some of the stimuli, and not all.")
    return groups
