"""What the plots of the theory take from their input: the right variables, and names that fit."""

import xarray as xr

from dynamics.core.errors import InputError, listing

from .style import literal


def variables(result: object, source: str, *names: str) -> list[xr.DataArray]:
    """The named variables of a result, which should come from the function `source`."""
    if not isinstance(result, xr.Dataset) or not set(names) <= set(result.variables):
        raise InputError(f"This plot needs the result of {source}, with {listing(names)}.")
    return [result[name] for name in names]


def short(name: object, most: int = 28) -> str:
    """A user's name for a label: as typed, and cut to `most` characters."""
    text = str(name)
    return literal(text if len(text) <= most else f"{text[: most - 1]}…")
