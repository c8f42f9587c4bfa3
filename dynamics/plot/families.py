"""Results taken apart into single curves, each with the names that tell it from the others."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from dynamics.core.errors import InputError, listing

from .inputs import REPEATS, Clock, clock, recorded, words
from .style import literal

Result = xr.Dataset | xr.DataArray

# Attributes that say how a result was found, and not of what.
INCIDENTAL = ("learner", "method", "saddle", "dtype", "shuffle", "dynamics_version", "format_version")
DIVERGED = 1e150  # past which a value's square overflows


class Curve(NamedTuple):
    learner: str
    names: dict[str, str]  # its place along each dimension, and "result" for the result that it came from
    x: xr.DataArray
    mean: np.ndarray
    band: np.ndarray | None  # one standard deviation each way, within the range of the runs


def curves_of(result: Result, variable: str, by: Sequence[str], x: Clock, test: bool) -> Iterator[Curve]:
    """A curve for each place along every dimension but time. Runs and participants are averaged unless in `by`."""
    held_out = test and isinstance(result, xr.Dataset) and f"test_{variable}" in result
    parts = [recorded(result, f"test_{variable}")] if held_out else []
    if not held_out or variable in result:
        own = recorded(result, variable)
        parts.insert(0, own.assign_coords(test_set="training") if held_out else own)
    for values in parts:
        time = "epoch" if "epoch" in values.dims else "block"
        repeats = [dim for dim in REPEATS if dim in values.dims and dim not in by]
        dims = [str(dim) for dim in values.dims if dim not in (time, *repeats)]
        if (count := np.prod([values.sizes[dim] for dim in dims if dim != "mode"])) > 2000:
            raise InputError(f"That is {count:,} curves. Choose some, as in result.sel({dims[0]}=...).")
        for place in itertools.product(*(range(values.sizes[dim]) for dim in dims)):
            # Learners that share a Dataset need not share their runs or their epochs.
            part = values.isel(dict(zip(dims, place, strict=True))).transpose(time, ...)
            part = part.where(abs(part) < DIVERGED)
            part = part[~np.isnan(part.values).reshape(len(part), -1).all(axis=1)]
            if not part.size:
                continue
            draws = part.values.reshape(len(part), -1)
            at = {
                dim: part[dim].item() if dim in part.coords else i for dim, i in zip(dims, place, strict=True)
            }
            at |= {"test_set": part["test_set"].item()} if held_out else {}
            learner = part["learner"].item() if "learner" in part.coords else result.attrs.get("learner", "")
            yield Curve(
                str(at.pop("learner", learner)),
                {dim: _name(dim, value) for dim, value in at.items()},
                clock(part, result, x),
                np.nanmean(draws, axis=1),
                _band(draws) if draws.shape[1] > 1 else None,
            )


def _band(draws: np.ndarray) -> np.ndarray:
    ends = np.nanmean(draws, axis=1) + np.outer([-1, 1], np.nanstd(draws, axis=1))
    return ends.clip(np.nanmin(draws, axis=1), np.nanmax(draws, axis=1))


def _name(dim: str, value: object) -> str:
    if isinstance(value, str) and not value[:1].isdigit() and not value.startswith("["):
        return literal(value)
    return literal(f"{words(dim)} {value:g}" if isinstance(value, float) else f"{words(dim)} {value}")


def result_names(results: Sequence[Result]) -> list[str]:
    """Name results by the settings in which those of one learner differ. Theory thus shares its simulation's name.

    The name is empty for a result that needs none, as a learner's only result does.
    """
    settings = [
        {**result.attrs, **{name: coord.item() for name, coord in result.coords.items() if not coord.ndim}}
        for result in results
    ]
    peers = [[other for other in settings if other.get("learner") == own.get("learner")] for own in settings]
    differing = dict.fromkeys(
        name
        for group in peers
        for own in group
        for name in own
        if name not in INCIDENTAL and len({str(other.get(name)) for other in group}) > 1
    )
    names = [", ".join(_name(str(key), own[key]) for key in differing if key in own) for own in settings]
    keys = [(own.get("learner"), name) for own, name in zip(settings, names, strict=True)]
    if len(set(keys)) < len(keys) or max(map(len, names)) > 48:
        names = [
            f"result {1 + [other is own for other in group].index(True)}"
            for own, group in zip(settings, peers, strict=True)
        ]
    return [name if len(group) > 1 else "" for name, group in zip(names, peers, strict=True)]


def with_ties_joined(curves: list[Curve]) -> list[Curve]:
    """Draw modes that are equal in every result once, under one name."""
    values: dict[str, bytes] = {}
    for curve in curves:
        if mode := curve.names.get("mode"):
            values[mode] = values.get(mode, b"") + curve.mean.tobytes()
    ties: dict[bytes, list[str]] = {}
    for mode, key in values.items():
        ties.setdefault(key, []).append(mode)
    names = {tied[0]: _joined([mode.removeprefix("mode ") for mode in tied]) for tied in ties.values()}
    return [
        curve._replace(names=curve.names | {"mode": names[curve.names["mode"]]})
        if "mode" in curve.names
        else curve
        for curve in curves
        if "mode" not in curve.names or curve.names["mode"] in names
    ]


def _joined(modes: list[str]) -> str:
    if len(modes) == 1:
        return f"mode {modes[0]}"
    unbroken = all(mode.isdigit() for mode in modes) and int(modes[-1]) - int(modes[0]) == len(modes) - 1
    return f"modes {modes[0]}–{modes[-1]}" if unbroken else f"modes {listing(modes, 4)}"
