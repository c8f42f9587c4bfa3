"""A sympy expression for one mode, as a function of a task, a network and times."""

from typing import Any

import mpmath
import numpy as np
import sympy as sp

from dynamics.core.errors import InputError, listing
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task


def mode_strengths(formula: Any, task: Task, network: Network, times: np.ndarray, decay: float) -> np.ndarray:
    """(time, mode) values of an expression, an equation a(t) = ..., or a `Solution`. Symbols go by their names."""
    if hasattr(formula, "where"):  # a Solution, whose abbreviations may define the strength in other terms
        steps = {line.lhs: line.rhs for line in (formula.solution, *formula.where)}
        formula = next((value for name, value in steps.items() if str(name) == "a(t)"), None)
        if formula is None:
            raise InputError("This solution gives the time for a strength. Pass a function that inverts it.")
        formula = formula.subs(steps).subs(steps)
    formula = formula.rhs if isinstance(formula, sp.Eq) else formula
    known = _mode_values(task, network) | {"t": times[:, None], "gamma": decay}
    symbols = sorted(formula.free_symbols, key=str)
    if unknown := [one for one in symbols if one.name not in known]:
        raise InputError(f"The formula has the symbol {unknown[0]}. It can use {listing(known, 20)}.")
    # mpmath does not overflow where a formula is written as it is derived.
    exact = sp.lambdify(symbols, formula, "mpmath")
    function = np.vectorize(lambda _t, _s, *values: complex(exact(*map(mpmath.mpf, values))).real, [float])
    with mpmath.workdps(40):
        values = function(known["t"], known["s"], *(known[one.name] for one in symbols))
    return task_modes(task).pool(values)


def _mode_values(task: Task, network: Network) -> dict[str, Any]:
    modes, matrices = task_modes(task), [matrix[0] for matrix in initial_weights(task, network).matrices]
    image = modes.v
    for matrix in matrices:
        image = matrix @ image
    values = {
        "s": modes.s,
        "d": modes.d,
        "A": modes.s / modes.d,
        "a0": np.sum(modes.u * image, axis=0),
        "D": float(network.depth),
    }
    if network.depth == 2:
        w, r = matrices[0] @ modes.v, matrices[1].T @ modes.u
        plus, minus = (np.sum((w + sign * r) ** 2, axis=0) / 4 for sign in (1, -1))
        values |= {"z0": plus, "q": plus * minus}
    return values
