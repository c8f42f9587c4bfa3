"""Results for one model, or for several along `learner`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from torch import nn

from dynamics.core.errors import InputError
from dynamics.core.schema import stamp
from dynamics.vision.models.loading import ModelLike, Preprocessing, load, model_name

Models = ModelLike | Sequence[ModelLike] | Mapping[str, ModelLike]


def for_each_model(models: Models, measure: Callable[[nn.Module], xr.Dataset]) -> xr.Dataset:
    """Measure one model, or each of a list or mapping in turn, and note how its images were prepared."""

    def one(model: Any) -> xr.Dataset:
        module = load(model)
        prepare = Preprocessing.of(module)
        return stamp(
            measure(module),
            model=model_name(module),
            input_size=prepare.size,
            mean=prepare.mean,
            std=prepare.std,
            resize="bicubic",
            crop="none",
        )

    if not isinstance(models, list | tuple | Mapping):
        return one(models)
    if not models:
        raise InputError("model is an empty list.")
    results = [one(model) for model in (models.values() if isinstance(models, Mapping) else models)]
    names = pd.Series(
        [str(n) for n in models] if isinstance(models, Mapping) else [r.attrs["model"] for r in results]
    )
    copy = names.groupby(names).cumcount()
    return _join(results, names.where(copy == 0, names + " (" + (copy + 1).astype(str) + ")").tolist())


def _join(results: list[xr.Dataset], names: list[str]) -> xr.Dataset:
    """Settings that differ become coordinates, and a layer that a model lacks is NaN."""
    if "layer" in results[0].dims:
        layers = list(dict.fromkeys(layer for result in results for layer in result["layer"].values.tolist()))
        layers.sort(key=lambda layer: layer in ("pooled", "logits"))
        results = [result.reindex(layer=layers) for result in results]
    measured = [name for name in results[0].data_vars if not str(name).startswith("human")]
    joined = xr.concat(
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
        if key not in joined.attrs
    }
    return joined.assign_coords({**differing, "learner": names})
