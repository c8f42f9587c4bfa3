"""Choose a seed or a checkpoint for a wanted shape bias, and score it on other triples."""

from itertools import compress
from typing import Literal

import numpy as np
import xarray as xr

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import result as make_result
from dynamics.stats.two_match import choices
from dynamics.stats.two_match_interval import interval
from dynamics.vision.analysis.seeds import variable


def select_for_bias(
    result: xr.Dataset,
    wanted: float,
    *,
    among: Literal["checkpoints", "seeds"] = "checkpoints",
    probe_set: str | None = None,
    layer: str | None = None,
    least_accuracy: float = 0.0,
    seed: int = 0,
) -> xr.Dataset:
    """Find the network whose shape bias is nearest to `wanted`.

    The nearest of many noisy values looks nearer than it is. So the triples are split into two groups
    that share no object: one chooses the network, and the other scores it.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    wanted
        The shape bias, from 0 to 1.
    among : {"checkpoints", "seeds"}
        Every checkpoint, or only the last of each seed. Of equally near ones, the most accurate wins.
    probe_set, layer
        Which to go by. The default is the first.
    least_accuracy
        Leave out networks that are less accurate than this.
    seed
        Seed of the split.

    Returns
    -------
    xarray.Dataset
        The `run`, `epoch` and `accuracy` of the network; `choosing_bias`; and `shape_bias`, with its 95%
        interval from `low` to `high`, on the triples that had no part in the choice.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16}, "matching": {"nets": 0}}
    >>> result = vision.train(small, runs=2, steps=2, triples=vision.novel_triples(12, pixels=16))
    >>> dy.select_for_bias(result, 0.5, among="seeds")["epoch"].item()
    2
    """
    number("wanted", wanted, least=0, most=1)
    number("least_accuracy", least_accuracy, least=0, most=1)
    margin = variable(result, "margin", "run", "epoch", "layer", "triple")
    sets, layers = result["probe_set"].values.tolist(), result["layer"].values.tolist()
    probe_set, layer = (
        one_of("probe_set", probe_set or sets[0], sets),
        one_of("layer", layer or layers[0], layers),
    )
    triples = result["triple_set"].values == probe_set
    objects = result["objects"].values[triples]
    chosen = choices(
        margin.sel(layer=layer).transpose("run", "epoch", "triple").values[..., triples].astype(float)
    )
    choosing, scoring = split_triples(objects, np.nanmean(chosen, axis=(0, 1)), whole("seed", seed, least=0))
    bias, accuracy = chosen[..., choosing].mean(-1), result["accuracy"].transpose("run", "epoch").values
    eligible = (np.nan_to_num(accuracy) >= least_accuracy) & np.isfinite(bias)
    if one_of("among", among, ("checkpoints", "seeds")) == "seeds":
        eligible[:, :-1] = False
    if not eligible.any():
        raise InputError(
            f"None of the {among} measured so far has an accuracy of {least_accuracy:g} or more."
        )
    gaps = np.where(eligible, np.abs(bias - wanted), np.inf).round(12)
    best = np.unravel_index(np.lexsort([-accuracy.ravel(), gaps.ravel()])[0], gaps.shape)
    low, high = interval(chosen[best][scoring], objects[scoring])
    found = {"run": result["run"].values[best[0]], "epoch": result["epoch"].values[best[1]]}
    found |= {
        "accuracy": accuracy[best],
        "choosing_bias": bias[best],
        "shape_bias": chosen[best][scoring].mean(),
    }
    found |= {"low": low, "high": high, "choosing_triples": choosing.sum(), "scoring_triples": scoring.sum()}
    return make_result(found, wanted=wanted, among=among, probe_set=probe_set, layer=layer, seed=seed)


def split_triples(objects: np.ndarray, usual: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Two masks over triples, about equal in size, that share none of their `objects` (triple, role).

    Triples that would join the two groups are in neither. A few colours or shapes can be far from typical, so
    of the larger splits the one is taken whose groups are most like the whole in their `usual` (triple,) bias.
    """
    ids = np.unique(objects, return_inverse=True)[1].reshape(objects.shape)
    rng, splits = np.random.default_rng(seed), []
    for _ in range(np.clip(10**6 // len(ids), 20, 500)):
        # Line the objects up as shuffled triples first use them, and cut where the smaller side is largest.
        place = np.unique(rng.permutation(ids).ravel(), return_index=True)[1][ids]
        first, last = place.min(axis=1), place.max(axis=1)
        cuts = np.unique(last)
        before = np.searchsorted(np.sort(last), cuts, side="right")
        after = len(ids) - np.searchsorted(np.sort(first), cuts, side="right")
        cut = cuts[np.argmax(np.minimum(before, after))]
        splits.append((last <= cut, first > cut))
    sizes = np.array([min(map(np.sum, masks)) for masks in splits])
    if not sizes.any():
        raise InputError(
            "These triples cannot be split into two groups that share no object. Use more objects."
        )
    larger = compress(splits, sizes > 0.6 * sizes.max())
    return min(larger, key=lambda masks: max(abs(usual[mask].mean() - usual.mean()) for mask in masks))
