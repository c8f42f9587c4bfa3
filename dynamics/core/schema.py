"""What every result has in common: provenance in its attributes, and epochs as its clock."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from dynamics import __version__

from .checks import finite_array, fits_in_memory, whole
from .errors import InputError

FORMAT_VERSION = 1


def result(
    data_vars: Mapping[Any, Any], coords: Mapping[Any, Any] | None = None, **settings: Any
) -> xr.Dataset:
    """Build a Dataset whose attributes hold `settings` and the versions."""
    return xr.Dataset(data_vars, coords, _attributes(settings))


def stamp[Labelled: (xr.Dataset, xr.DataArray)](data: Labelled, **settings: Any) -> Labelled:
    """Add `settings` and the versions as attributes.

    Anything but a number, a flag or text is written as JSON, and None is left out.
    """
    return data.assign_attrs(_attributes(settings))


def _attributes(settings: Mapping[str, Any]) -> dict[str, Any]:
    attrs = {name: _attribute(value) for name, value in settings.items() if value is not None}
    return attrs | {"dynamics_version": __version__, "format_version": FORMAT_VERSION}


def _attribute(value: Any) -> str | int | float:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float):
        return value
    return json.dumps(value, default=lambda part: part.tolist() if hasattr(part, "tolist") else str(part))


def epoch_grid(epochs: Any) -> np.ndarray:
    """The epochs to record, ascending: 0 to `epochs` for a number, and just those given for a list."""
    if np.isscalar(epochs) or epochs is None:
        last = whole("epochs", epochs, least=0)
        fits_in_memory(64 * last, f"recording all {last:,} epochs", "Give a list of the epochs to record.")
        return np.arange(last + 1)
    values = finite_array("epochs", epochs)
    if values.ndim != 1 or not values.size:
        raise InputError("epochs must be a number, or a flat list of at least one epoch.")
    bad = values[(values < 0) | (values != np.round(values)) | (values >= 2.0**63)]
    if bad.size:
        raise InputError(f"epochs must be whole numbers from 0 to below 2**63, and {bad[0]:g} is not.")
    return np.unique(values.astype(np.int64))


def prefixed(result: xr.Dataset, prefix: str, *attributes: str) -> xr.Dataset:
    """`result` as one part of a study: its variables, and these `attributes` if it has them, start with `prefix`."""
    renamed = result.rename_vars({name: f"{prefix}_{name}" for name in result.data_vars})
    renamed.attrs = {f"{prefix}_{name}": result.attrs[name] for name in attributes if name in result.attrs}
    return renamed
