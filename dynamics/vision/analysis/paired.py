"""The paired test between models that were given the same images."""

import numpy as np
import xarray as xr

from dynamics.core.errors import InputError
from dynamics.core.schema import result as make_result
from dynamics.stats.two_match_interval import paired_difference
from dynamics.vision.probing.conflict_names import cues_of, shape_choices, source_images

from .answers import by_learner, pairs_of, triple_choices


def difference(result: xr.Dataset) -> xr.Dataset:
    """Test whether models differ, on the same triples, cue-conflict images or few-shot episodes.

    Some objects are hard for every model, and that widens each model's own interval. It cancels in the
    difference, so two models can differ clearly although their intervals overlap. The test is of these
    networks on other objects, and says nothing about networks trained from other seeds.

    Parameters
    ----------
    result
        From `shape_bias`, `cue_conflict` or `few_shot_accuracy`, for a list of models.

    Returns
    -------
    xarray.Dataset
        The ``difference``, first model less second; its 95% interval, ``low`` to ``high``; and two-tailed
        ``p``. Layers are kept. More than two models add the dimension ``pair``, and ``p_holm``, which is
        corrected for the number of pairs.

    Examples
    --------
    >>> found = vision.difference(vision.shape_bias(["edges", "pixels"], vision.novel_triples(20, pixels=32)))
    >>> bool(found["low"] > 0), bool(found["p"] < 0.05)
    (True, True)
    """
    result = by_learner(result)
    first, second, coords = pairs_of(result["learner"].values)
    scores, objects, measure = _scores(result)
    found = paired_difference(scores.values[first], scores.values[second], objects)
    dims = ("pair", *scores.dims[1:-1])
    variables = dict(zip(("difference", "low", "high", "p"), found, strict=True))
    if len(first) > 1:
        variables["p_holm"] = np.apply_along_axis(_holm, 0, variables["p"])
    if "layer" in result.coords:
        coords["layer"] = result["layer"].variable
    compared = make_result(
        {name: (dims, values) for name, values in variables.items()}, coords, measure=measure
    )
    return compared.isel(pair=0) if len(first) == 1 else compared


def _scores(result: xr.Dataset) -> tuple[xr.DataArray, np.ndarray, str]:
    """Scores (learner, ..., trial), the trials' objects, and the name of the scores' mean."""
    if "triple" in result.dims:
        chosen, objects = triple_choices(result)
        return chosen.transpose("learner", ...), objects, "shape_bias"
    if "decision" in result:
        cues = cues_of(result["image"].values, "the result")
        decisions = result["decision"].transpose("learner", "image")
        chosen = decisions.copy(data=shape_choices(cues, decisions.values.astype(object)))
        return chosen.where(result["shape_bias"].notnull()), source_images(cues), "shape_bias"
    if "episode_accuracy" in result:
        episodes = np.arange(result.sizes["episode"])[:, None].repeat(4, axis=1)
        return result["episode_accuracy"].transpose("learner", "episode"), episodes, "accuracy"
    raise InputError(
        "Expected a result of vision.shape_bias, vision.cue_conflict or vision.few_shot_accuracy."
    )


def _holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
