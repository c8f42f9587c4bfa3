"""Check that a plot of the theory was given the result that it draws."""

import xarray as xr

from dynamics.core.errors import InputError, listing


def variables(result: object, source: str, *names: str) -> list[xr.DataArray]:
    """The named variables of a result, which should come from the function `source`."""
    if not isinstance(result, xr.Dataset) or not set(names) <= set(result.variables):
        raise InputError(f"This plot needs the result of {source}, with {listing(names)}.")
    return [result[name] for name in names]
