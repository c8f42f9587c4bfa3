"""Several results in one Dataset, each under a prefix, though their epochs or stimuli differ."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from dynamics.core.errors import InputError
from dynamics.core.schema import prefixed


def with_part(whole: xr.Dataset, prefix: str, own: xr.Dataset, *attributes: str) -> xr.Dataset:
    """Add a result, and these of its attributes. A coordinate keeps its name only if `whole` has the same one."""
    own = own.drop_vars([name for name in ("level", "feature_level", "phase") if name in own.coords])
    shared = {
        name
        for name in own.indexes
        if name in whole.indexes and own.indexes[name].equals(whole.indexes[name])
    }
    renamed = prefixed(own, prefix, *attributes).rename(
        {name: f"{prefix}_{name}" for name in {*own.coords} - shared}
    )
    return whole.assign(renamed.data_vars).assign_attrs(renamed.attrs)


def has_part(whole: xr.Dataset, prefix: str) -> bool:
    return any(str(name).startswith(f"{prefix}_") for name in whole.data_vars)


def part(result: xr.Dataset, prefix: str) -> xr.Dataset:
    """One part of `curves_study` under its own names, as the function that computed it gave it.

    Examples
    --------
    >>> study = dy.studies.curves_study(dy.tasks.hierarchy())
    >>> sorted(dy.studies.part(study, "differentiation"))
    ['position', 'stress']
    """
    if not isinstance(result, xr.Dataset) or not has_part(result, prefix):
        raise InputError(f"This result has no variable that starts with '{prefix}_'.")

    def short(names: Iterable[Any]) -> dict[str, str]:
        return {name: name[len(prefix) + 1 :] for name in names if name.startswith(f"{prefix}_")}

    own = result[list(short(result.data_vars))]
    own = own.rename(short(own.variables))
    own.attrs = {new: result.attrs[old] for old, new in short(result.attrs).items()}
    return own
