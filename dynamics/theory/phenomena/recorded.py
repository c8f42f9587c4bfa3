"""Take what a phenomenon needs from a result of `predict` or `simulate`."""

import xarray as xr

from dynamics.core.errors import InputError


def recorded(result: object, *names: str) -> xr.DataArray:
    """The first of the named variables that `result` holds, as (run, epoch, ...)."""
    found = [name for name in names if isinstance(result, xr.Dataset) and name in result]
    if not isinstance(result, xr.Dataset) or not found or "epoch" not in result[found[0]].dims:
        raise InputError(
            f"This needs a result of predict or simulate with record=[{names[0]!r}], over epochs."
        )
    values = result[found[0]].reset_coords(drop=True)
    own = ("run", "epoch", "mode", "stimulus", "other_stimulus", "feature")
    if extra := [str(dim) for dim in values.dims if dim not in own and not str(dim).startswith("hidden_")]:
        raise InputError(
            f"The result has a {extra[0]!r} dimension. Pick one first, with .sel({extra[0]}=...)."
        )
    values = values if "run" in values.dims else values.expand_dims("run")
    return values.transpose("run", "epoch", ...)
