"""A user's own formula, evaluated where a result was recorded so that it can be drawn as theory."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import signature_of
from dynamics.core.errors import InputError
from dynamics.networks.network import Network
from dynamics.tasks.task import Task

from .families import Curve, Result, curves_of
from .inputs import Clock, recorded

POINTS = 120


def is_formula(thing: object) -> bool:
    return not isinstance(thing, xr.Dataset | xr.DataArray) and (
        callable(thing) or hasattr(thing, "free_symbols") or hasattr(thing, "solution")
    )


def formula_result(
    formula: Any, like: Result, variable: str, x: Clock, task: Task | None, network: Network | None
) -> xr.DataArray:
    """`formula` over the span of the result `like`: a function of flow time, or of the block for people."""
    values = recorded(like, variable)
    dim = "epoch" if "epoch" in values.dims else "block"
    timed = list(curves_of(like, variable, (), "time" if dim == "epoch" else "epoch", test=False))
    longest: Curve = max(timed, key=lambda curve: float(curve.x[-1]))
    if x == "epoch" and any(not np.array_equal(curve.x, longest.x[: len(curve.x)]) for curve in timed):
        raise InputError("These curves differ in the flow time of an epoch. Draw the formula with x='time'.")
    known = longest.x.values.astype(float)
    times = np.unique(np.r_[np.linspace(known[0], known[-1], POINTS), known[:: 1 + len(known) // POINTS]])
    if known[-1] > 0:
        times = np.union1d(times, np.geomspace(known[known > 0][0], known[-1], POINTS // 2))
    found = np.asarray(_function(formula, variable, task, network, like)(times.copy()), float)
    found = np.full(len(times), found) if not found.ndim else found
    own = [name for name in values.dims if name in ("mode", "level", "stimulus", "feature", "test_set")]
    shape = (len(times), *(values.sizes[name] for name in own))
    if found.shape not in (shape, shape[:1]):
        raise InputError(
            f"The formula gives the shape {found.shape} for {len(times)} times, and needs {shape}."
        )
    own = own[: found.ndim - 1]
    coords = {dim: np.interp(times, known, longest.x[dim]), "time": (dim, times)}
    coords |= {name: values[name].values for name in own}
    return xr.DataArray(found, coords, (dim, *own), variable, {"learner": "theory"})


def _function(
    formula: Any, variable: str, task: Task | None, network: Network | None, like: Result
) -> Callable[[np.ndarray], Any]:
    symbolic = hasattr(formula, "free_symbols") or not callable(formula)
    if symbolic and hasattr(formula, "free_symbols"):
        import sympy as sp

        expression = formula.rhs if isinstance(formula, sp.Eq) else formula
        if {symbol.name for symbol in expression.free_symbols} <= {"t"}:
            exact = sp.lambdify(list(expression.free_symbols) or [sp.Dummy()], expression, "mpmath")
            return lambda times: [complex(exact(float(time))).real for time in times]
    if not symbolic and _takes_only_times(formula):
        return formula
    if symbolic and variable != "mode_strength":
        raise InputError(
            f"An expression for {variable} can have only the symbol t. Put in the others with subs."
        )
    if task is None or network is None:
        raise InputError("This formula depends on more than time. Give task= and network=.")
    if not symbolic:
        return lambda times: formula(task, network, times)
    from dynamics.testing.formulas import mode_strengths

    return lambda times: mode_strengths(formula, task, network, times, like.attrs.get("weight_decay", 0.0))


def _takes_only_times(function: Callable[..., Any]) -> bool:
    try:
        signature_of(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # a numpy ufunc has no signature
        pass
    return True
