"""What a figure takes from a result, with a message when it is not there."""

import xarray as xr

from dynamics.core.errors import InputError, listing


def variables(result: object, source: str, *names: str) -> list[xr.DataArray]:
    """The named variables of a result, which should come from the function `source`."""
    if not isinstance(result, xr.Dataset) or not set(names) <= set(result.variables):
        raise InputError(f"This figure needs the result of {source}, with {listing(names)}.")
    return [result[name] for name in names]


def over_time(result: xr.Dataset | xr.DataArray, name: str, *own: str) -> xr.DataArray:
    """The variable to draw, which may have only the dimensions `own` besides time and repeats."""
    values = result.get(name) if isinstance(result, xr.Dataset) else result
    if not isinstance(values, xr.DataArray):
        raise InputError(f"This figure needs a result that holds {name!r}. Add it to record.")
    extra = [dim for dim in values.dims if dim not in ("run", "participant", "epoch", "block", *own)]
    if several := [dim for dim in extra if values.sizes[dim] > 1]:
        raise InputError(f"Choose one {listing(several)} to draw, as in result.sel({several[0]}=...).")
    if not {"epoch", "block"} & set(values.dims):
        raise InputError(f"{name} needs an epoch or block dimension to be drawn over time.")
    return values.squeeze(extra)
