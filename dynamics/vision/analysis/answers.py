"""What each observer in a probe's result chose, in the form that comparisons need."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.errors import InputError
from dynamics.stats.two_match import choices
from dynamics.stats.two_match_interval import objects_of
from dynamics.vision.probing.conflict_names import cues_of
from dynamics.vision.stimuli.triples import image_columns


class Tallies(NamedTuple):
    """Cue-conflict answers, each (observer, stimulus), with the learner that each observer counts towards."""

    learners: np.ndarray
    cues: pd.DataFrame
    trials: np.ndarray
    shape: np.ndarray
    texture: np.ndarray


def by_learner(result: xr.Dataset) -> xr.Dataset:
    """The result along ``learner``, even if it is of one model."""
    if not isinstance(result, xr.Dataset):
        raise InputError(f"Expected the result of a probe, and not a {type(result).__name__}.")
    if "learner" in result.dims:
        return result
    name = result["learner"].item() if "learner" in result.coords else result.attrs.get("model", "model")
    return result.drop_vars("learner", errors="ignore").expand_dims(learner=[name])


def triple_choices(result: xr.Dataset) -> tuple[xr.DataArray, np.ndarray]:
    """The choices (..., triple) in a result of `shape_bias`, and the objects (triple, 4) that they draw on."""
    if "margin" not in result or "probe" not in result.coords:
        raise InputError("Expected a result of vision.shape_bias, which has a margin for each triple.")
    if "object" in result.coords:
        objects = pd.factorize(result["object"].values)[0][:, None].repeat(4, axis=1)
    else:
        columns = image_columns(result.attrs["first_cue"], result.attrs["second_cue"])
        names = np.stack([result[column].values for column in columns], axis=1)
        objects = objects_of(pd.factorize(names.ravel())[0].reshape(-1, 3))
    margin = result["margin"].transpose(..., "triple").reset_coords(drop=True)
    return margin.copy(data=choices(margin.values)), objects


def tallies(result: xr.Dataset) -> Tallies:
    """The answers in a result of `cue_conflict` or `cue_conflict_trials`, for images with a conflict or none."""
    result = by_learner(result) if "observer" not in getattr(result, "dims", ()) else result
    if "shape_answers" in result:
        kept = result.isel(observer=np.isin(result["observer_learner"], result["learner"]))
        counts = (kept[name].values for name in ("trials", "shape_answers", "texture_answers"))
        return Tallies(
            kept["observer_learner"].values, cues_of(kept["stimulus"].values, "the result"), *counts
        )
    if "decision" not in result:
        raise InputError("Expected a result of vision.cue_conflict or vision.cue_conflict_trials.")
    parts = [
        result[name].transpose("learner", ...)
        for name in ("decision", "decision_without_conflict")
        if name in result
    ]
    cues = cues_of([image for part in parts for image in part[part.dims[1]].values], "the result")
    decisions = np.concatenate([part.values.astype(object) for part in parts], axis=1)
    shape, texture = ((decisions == cues[cue].to_numpy()) * 1 for cue in ("shape", "texture"))
    return Tallies(result["learner"].values, cues, np.ones_like(shape), shape, texture)


def pairs_of(names: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, object]]:
    """The positions of the first and the second of every pair of models, and coordinates that name them."""
    if len(names) < 2:
        raise InputError("A comparison needs a result of two models or more. Probe them together, in a list.")
    first, second = np.array(list(combinations(range(len(names)), 2))).T
    coords: dict[str, object] = {
        "pair": [f"{names[one]} and {names[other]}" for one, other in zip(first, second, strict=True)],
        "first": ("pair", names[first]),
        "second": ("pair", names[second]),
    }
    return first, second, coords
