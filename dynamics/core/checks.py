"""Checks of arguments, made once at the edge."""

import inspect
import math
import operator
from annotationlib import Format
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .errors import InputError, listing
from .limits import free_memory

MEMORY_SHARE = 0.8


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, which must be at least `least`."""
    integral = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not integral or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if value >= 2**63:
        raise InputError(f"{name} must be below 2**63, not {value!r}.")
    return int(value)


def number(
    name: str,
    value: Any,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
) -> float:
    """Return `value` as a finite float within the bounds given."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    for bound, holds, words in (
        (least, operator.ge, "at least"),
        (above, operator.gt, "above"),
        (most, operator.le, "at most"),
        (below, operator.lt, "below"),
    ):
        if bound is not None and not holds(float(value), bound):
            raise InputError(f"{name} must be {words} {bound:g}, not {float(value):g}.")
    return float(value)


def one_of[T](name: str, value: T, options: Collection[Any]) -> T:
    """Return `value`, which must be among `options`."""
    if isinstance(value, np.ndarray) or value not in list(options):
        raise InputError(f"{name} must be one of {listing(map(repr, options), 20)}, not {value!r}.")
    return value


def finite_array(name: str, values: Any) -> np.ndarray:
    """Return a read-only float64 copy of `values`, all of which must be finite."""
    if np.ma.is_masked(values):
        raise InputError(
            f"{name} has masked entries, and only a task's targets may. Fill them in with .filled()."
        )
    values = values.detach().cpu().double().numpy() if hasattr(values, "detach") else values  # a torch tensor
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}.") from None
    if not np.isfinite(array).all():
        places = np.argwhere(~np.isfinite(array))
        raise InputError(
            f"{name} has {len(places):,} NaN or infinite values, the first at index {places[0].tolist()}."
        )
    array.flags.writeable = False
    return array


def fits_in_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Refuse work that needs more than four fifths of the free memory."""
    if n_bytes < 2**26:
        return
    free = free_memory()
    if n_bytes > MEMORY_SHARE * free:
        raise InputError(
            f"{what[:1].upper()}{what[1:]} would need {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {advice}".strip()
        )


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """The signature of a user's function, whose annotations may name types that were never imported."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
