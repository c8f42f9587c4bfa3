"""A formula against the limit of simulation."""

import sys
from typing import Any

import numpy as np

from dynamics.core.errors import InputError
from dynamics.networks.network import Network, check_network
from dynamics.tasks.task import Task, check_task

from .limit import PRECISION, Limit, flow_limit

COARSEST = 2e-3  # a tolerance above this share of a curve could let a formula through that is 1% off


def assert_matches_simulation(
    formula: Any, task: Task, network: Network, *, variable: str = "mode_strength", **options: Any
) -> None:
    """Check a formula for gradient flow against simulation, with no tolerance to choose.

    The learning rate is halved until the extrapolation to 0 settles, and the tolerance is what doubt is left: about
    0.003% of each curve's size. A case in which it does not settle within 0.2%, as on a saddle, is rejected under
    Hypothesis and is an `InputError` otherwise.

    Parameters
    ----------
    formula
        ``formula(task, network, times)``, which gives `variable` for run 0 of seed 0 with flow time first. Or a sympy
        expression for one mode's strength, or a `Solution`, in symbols named as in ``dy.theory.symbols``: t, s, d,
        a0, D, gamma, z0 and q, and A for s / d.
    task, network
        What is learned, and by what.
    variable
        Any that `simulate` records, such as "loss", "output" or "weights_1".
    **options
        Further arguments of `simulate`, such as `weight_decay`. Of a `learning_rate` only the layers' ratios count.

    Raises
    ------
    AssertionError
        With the mode or entry, the time and the size of the largest gap.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned")
    >>> dy.testing.assert_matches_simulation(dy.theory.balanced(), task, net)
    """
    __tracebackhide__ = True
    symbolic = not callable(formula) or hasattr(formula, "free_symbols")
    if symbolic and not (
        variable == "mode_strength" and (hasattr(formula, "free_symbols") or hasattr(formula, "where"))
    ):
        raise InputError(
            "formula must be a function of (task, network, times) or, for mode_strength, a sympy expression."
        )
    limit = flow_limit(check_task(task), check_network(network), variable, dict(options))
    if symbolic:
        from .formulas import mode_strengths

        claimed = mode_strengths(formula, task, network, limit.times, options.get("weight_decay", 0.0))
    else:
        claimed = np.asarray(formula(task, network, limit.times.copy()), float)
    if claimed.shape != limit.values.shape:
        dims = ", ".join(["time", *map(str, limit.values.dims[1:])])
        raise AssertionError(
            f"The formula gives the shape {claimed.shape}, and {variable} is ({dims}) = {limit.values.shape}."
        )
    tolerance = 2 * limit.error + PRECISION * limit.size + 1e-300
    excess = np.nan_to_num(abs(claimed - limit.values.values) / tolerance, nan=np.inf, posinf=np.inf)
    if (tolerance > COARSEST * np.maximum(limit.size, 1e-5 * limit.size.max(initial=0)) + 1e-300).any():
        _give_up(task)
    if excess.max(initial=0) > 1:
        raise AssertionError(
            _message(variable, limit, claimed, excess, tolerance, f"{task!r} and {network!r}")
        )


def _give_up(task: Task) -> None:
    hypothesis = sys.modules.get("hypothesis")
    if hypothesis is not None and hypothesis.currently_in_test_context():
        hypothesis.reject()
    raise InputError(
        f"Simulations of {task.name!r} do not settle as the rate shrinks, so they cannot judge a formula. "
        f"The start may "
        "be on a saddle, or the network not smooth."
    )


def _message(
    variable: str, limit: Limit, claimed: np.ndarray, excess: np.ndarray, tolerance: np.ndarray, case: str
) -> str:
    worst = np.unravel_index(excess.argmax(), excess.shape)
    entry, expected = worst[1:], limit.values.values[worst]
    where = "".join(
        f"{dim} {limit.values[dim].values[at]}, "
        for dim, at in zip(limit.values.dims[1:], entry, strict=True)
    )
    gap = abs(claimed[worst] - expected)
    return (
        f"The formula's {variable} differs from simulation by {gap:.3g} at {where}time "
        f"{limit.times[worst[0]]:.4g}: it gives "
        f"{claimed[worst]:.6g}, where gradient flow has {expected:.6g} ± {tolerance[entry]:.1g}. That is "
        f"{gap / (limit.size[entry] or np.inf):.2%} of the curve's size. The case is {case}."
    )
