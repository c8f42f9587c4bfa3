"""What a figure takes from a result, with a message when it is not there."""

import json
from typing import Literal

import numpy as np
import xarray as xr

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing

Clock = Literal["epoch", "time"]

REPEATS = ("run", "participant")
WORDS = {"init_variance": "initial variance", "time": "flow time"}


def words(name: object) -> str:
    """A variable or dimension as a label names it."""
    return WORDS.get(str(name), str(name).replace("_", " "))


def variables(result: object, source: str, *names: str) -> list[xr.DataArray]:
    """The named variables of a result, which should come from the function `source`."""
    if not isinstance(result, xr.Dataset) or not set(names) <= set(result.variables):
        raise InputError(f"This figure needs the result of {source}, with {listing(names)}.")
    return [result[name] for name in names]


def recorded(result: object, name: str) -> xr.DataArray:
    """A variable over epochs or blocks, given alone or in its result."""
    values = result.get(name) if isinstance(result, xr.Dataset) else result
    if not isinstance(values, xr.DataArray):
        raise InputError(f"This figure needs a result that holds {name!r}. Add it to record.")
    if not {"epoch", "block"} & set(values.dims):
        raise InputError(f"{name} needs an epoch or block dimension to be drawn over time.")
    return values


def only(values: xr.DataArray, *own: str) -> xr.DataArray:
    """`values`, which may vary only along the dimensions `own`."""
    extra = [dim for dim in values.dims if dim not in own]
    if several := [dim for dim in extra if values.sizes[dim] > 1]:
        raise InputError(f"Choose one {listing(several)} to draw, as in result.sel({several[0]}=...).")
    return values.squeeze(extra)


def over_time(result: xr.Dataset | xr.DataArray, name: str, *own: str) -> xr.DataArray:
    """The variable to draw, which may have only the dimensions `own` besides time and repeats."""
    return only(recorded(result, name), *REPEATS, "epoch", "block", *own)


def clock(values: xr.DataArray, result: xr.Dataset | xr.DataArray, x: Clock) -> xr.DataArray:
    """The x axis of `values`, which are part of `result`: its epochs or blocks, or their flow time."""
    if one_of("x", x, ("epoch", "time")) == "epoch":
        return values["epoch" if "epoch" in values.dims else "block"]
    if "time" in values.coords:
        return values["time"]
    return (values["epoch"] * time_per_epoch(values, result)).rename("time")


def time_per_epoch(values: xr.DataArray, result: xr.Dataset | xr.DataArray) -> float:
    """The flow time of an epoch, from the swept or stored settings of a result that did not record it."""
    swept = {name: coord.item() for name, coord in values.coords.items() if not coord.ndim}
    settings, stimuli = {**result.attrs, **swept}, result.sizes.get("stimulus")
    rate, batch = settings.get("learning_rate"), settings.get("batch_size")
    if settings.get("optimiser") == "adam":
        raise InputError("Adam follows no gradient flow, so this result has no flow time. Draw it by epoch.")
    uneven = not stimuli or "phase" in values.coords or "task" in swept
    if "epoch" not in values.coords or rate is None or (batch and uneven):
        raise InputError(
            "The flow time of this result is not known. Pass the whole Dataset of simulate or predict, with "
            "'time' in its record."
        )
    steps = np.ceil(stimuli / batch) if batch else 1
    largest = np.max(json.loads(rate) if isinstance(rate, str) else rate)
    return float(largest * steps / (1 - settings.get("momentum", 0)))
