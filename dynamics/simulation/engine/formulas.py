"""The entrywise parts of a step. Each function gives, in sympy, the new value of the blocks that it changes."""

from typing import Any

from dynamics.networks.activations import Activation
from dynamics.networks.losses import Loss
from dynamics.networks.optimisers import VARIABLES, Optimiser


def _symbols(names: str) -> list[Any]:
    from dynamics.networks.expressions import symbol

    return [symbol(name) for name in names.split()]


def activate(activation: Activation, with_slope: bool) -> dict[str, Any]:
    return {"activity": activation.symbolic()} | ({"slope": activation.symbolic(1)} if with_slope else {})


def multiply() -> dict[str, Any]:
    first, second = _symbols("first second")
    return {"first": first * second}


def shift() -> dict[str, Any]:
    """The first half of a softmax, once `spread` holds each row's largest sum."""
    from sympy import exp

    z, spread = _symbols("z spread")
    return {"z": z - spread, "p": exp(z - spread)}


def _entry(loss: Loss, output: str, masked: bool, order: int) -> Any:
    """An entry's loss or its derivative. After a softmax, z is shifted, p is exp(z), and `spread` is p's row sum."""
    from sympy import exp, log

    from dynamics.networks.expressions import derivative

    z, p, spread, mask = _symbols("z p spread mask")
    entry = derivative(loss.symbolic(output), z) if order else loss.symbolic(output)
    if output == "softmax":
        entry = entry.subs(exp(z), p / spread).xreplace({z: z - log(spread)})
    return entry * mask if masked else entry


def score(loss: Loss, output: str, masked: bool) -> dict[str, Any]:
    """Each entry's loss, and the output where that is not z itself."""
    from dynamics.networks.expressions import logistic

    z, p, spread = _symbols("z p spread")
    shown = {"linear": {}, "sigmoid": {"shown": logistic(z)}, "softmax": {"shown": p / spread}}[output]
    return {"error": _entry(loss, output, masked, 0), **shown}


def pull(loss: Loss, output: str, masked: bool) -> dict[str, Any]:
    """The derivative of the loss by z, times `scale`."""
    p, spread, scale = _symbols("p spread scale")
    return {"error": scale * _entry(loss, output, masked, 1)} | (
        {"p": p / spread} if output == "softmax" else {}
    )


def through_softmax() -> dict[str, Any]:
    """From the derivative by the log of the outputs to that by the sums, once `spread` holds its row sum."""
    error, p, spread = _symbols("error p spread")
    return {"error": error - p * spread}


def update(optimiser: Optimiser) -> dict[str, Any]:
    """The new state, and then the weight, which is the one value that sees new values of the others."""
    from dynamics.networks.expressions import expression

    weight, g, decay = _symbols("_weight g _decay")
    step, *states = (
        expression(text, *VARIABLES, *optimiser.states)
        for text in (optimiser.step, *optimiser.states.values())
    )
    return {
        **dict(
            zip(optimiser.states, (state.xreplace({g: g + decay * weight}) for state in states), strict=True)
        ),
        "_weight": weight - step.xreplace({g: g + decay * weight}),
    }
