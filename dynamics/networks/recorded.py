"""Take what an analysis needs from a result of `predict` or `simulate`, with a message when it is not there."""

import json
from typing import Any

import xarray as xr

from dynamics.core.errors import InputError

from .weights import Weights

OWN_DIMENSIONS = ("run", "epoch", "mode", "stimulus", "other_stimulus", "feature", "input")


def held(result: object, *names: str) -> xr.DataArray:
    """The first of the named variables that `result` holds."""
    if isinstance(result, xr.Dataset):
        for name in names:
            if name in result:
                return result[name]
    raise InputError(
        f"This needs a result of predict or simulate. Add {names[0].removesuffix('_1')!r} to record."
    )


def of_one_network(values: xr.DataArray) -> xr.DataArray:
    """Return `values`, which must not span a sweep or several learners."""
    if extra := [
        dim for dim in map(str, values.dims) if dim not in OWN_DIMENSIONS and not dim.startswith("hidden_")
    ]:
        raise InputError(
            f"The result has a {extra[0]!r} dimension. Pick one first, with .sel({extra[0]}=...)."
        )
    return values


def recorded(result: object, *names: str) -> xr.DataArray:
    """The first of the named variables that `result` holds, as (run, epoch, ...)."""
    values = of_one_network(held(result, *names)).reset_coords(drop=True)
    if "epoch" not in values.dims:
        raise InputError(f"This needs {values.name} over epochs, and the result has it at one.")
    values = values if "run" in values.dims else values.expand_dims("run")
    return values.transpose("run", "epoch", ...)


def last_weights(result: xr.Dataset) -> Weights:
    """The weights of every run at the last recorded epoch."""
    of_one_network(held(result, "weights_1"))
    last = result.isel(epoch=int(result["epoch"].values.argmax())) if "epoch" in result.dims else result
    layers = range(1, 1 + sum(str(name).startswith("weights_") for name in last))
    return Weights(
        [last[f"weights_{layer}"].values for layer in layers],
        [last[f"bias_{layer}"].values if f"bias_{layer}" in last else None for layer in layers],
    )


def setting(result: xr.Dataset, name: str, default: Any) -> Any:
    """One of a result's settings. A sweep has it as a coordinate, and a tuple is stored as JSON."""
    value = result[name].item() if name in result.coords else result.attrs.get(name, default)
    return json.loads(value) if isinstance(value, str) and value[:1] in "[{" else value
