"""Results for one model, or for several along `learner`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from torch import Tensor, nn

from dynamics.core.errors import InputError
from dynamics.core.schema import stamp
from dynamics.vision.models.loading import ModelLike, load, model_name
from dynamics.vision.models.preprocessing import Preprocessing
from dynamics.vision.stimuli.images import Source

Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


def for_each_model(models: Models, measure: Callable[[nn.Module], xr.Dataset]) -> xr.Dataset:
    """Measure one model, or each of a list or mapping in turn, and note how its images were prepared."""

    def one(model: Any) -> xr.Dataset:
        module = load(model)
        return stamp(measure(module), model=model_name(module), **Preprocessing.of(module).record())

    if not isinstance(models, list | tuple | Mapping):
        return one(models)
    if not models:
        raise InputError("model is an empty list.")
    results = [one(model) for model in (models.values() if isinstance(models, Mapping) else models)]
    names = [str(n) for n in models] if isinstance(models, Mapping) else [r.attrs["model"] for r in results]
    return joined(results, distinct(names))


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    series = pd.Series(names)
    copy = series.groupby(series).cumcount()
    return series.where(copy == 0, series + " (" + (copy + 1).astype(str) + ")").tolist()


def image_reader(sources: Sequence[Source], background: str) -> Callable[[nn.Module], Tensor]:
    """Gives the images as a model needs them. They are decoded again only when the need changes."""
    read = lru_cache(maxsize=1)(lambda prepare: prepare.read(sources, background))
    return lambda model: read(replace(Preprocessing.of(model), mean=(), std=()))


def joined(results: list[xr.Dataset], names: list[str]) -> xr.Dataset:
    """Results along ``learner``. Settings that differ become coordinates, and a layer that a model lacks is NaN."""
    if "layer" in results[0].dims:
        layers = _merged([result["layer"].values.tolist() for result in results])
        results = [result.reindex(layer=layers) for result in results]
    measured = [name for name in results[0].data_vars if not str(name).startswith("human")]
    whole = xr.concat(
        results,
        "learner",
        data_vars=measured,
        coords="minimal",
        compat="override",
        join="exact",
        combine_attrs="drop_conflicts",
    )
    differing = {
        key: ("learner", np.array([result.attrs[key] for result in results], str))
        for key in results[0].attrs
        if key not in whole.attrs
    }
    return whole.assign_coords({**differing, "learner": names})


def _merged(orders: list[list[str]]) -> list[str]:
    """All the models' layers. One that is new goes before the next of its own model's that is already there."""
    merged: list[str] = []
    for order in orders:
        place = len(merged)
        for layer in reversed(order):
            if layer in merged:
                place = merged.index(layer)
            else:
                merged.insert(place, layer)
    return merged
