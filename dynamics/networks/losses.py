"""What training minimises: a formula for one output, summed over observed features and averaged over stimuli."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing

OUTPUTS = ("linear", "sigmoid", "softmax")


@dataclass(frozen=True)
class Loss:
    """A loss, as a formula in one output p and its target y.

    Parameters
    ----------
    name
        What results call it.
    formula
        A sympy expression or text.
    after_softmax
        The formula where the outputs are a softmax, if that is another.
    probabilities
        Whether outputs and targets must lie between 0 and 1.

    Examples
    --------
    >>> quartic = dy.Loss("quartic", "(p - y)**4")
    >>> net = dy.Network(init_variance=0)
    >>> result = dy.simulate(dy.tasks.hierarchy(), net, loss=quartic, learning_rate=0.1, epochs=1)
    >>> result["loss"].values.tolist()
    [[3.0, 3.0]]
    """

    name: str
    formula: Any
    after_softmax: Any = None
    probabilities: bool = False

    def symbolic(self, output: str) -> Any:
        """One entry's loss in y and z. z is the last layer's sum or, for a softmax, the log of its output."""
        import sympy as sp

        from .expressions import expression, logistic, softplus, symbol

        p, z = symbol("p"), symbol("z")
        formula = expression((output == "softmax" and self.after_softmax) or self.formula, "p", "y")
        if output == "sigmoid":
            return formula.xreplace({sp.log(p): -softplus(-z), sp.log(1 - p): -softplus(z), p: logistic(z)})
        return formula.xreplace({sp.log(p): z, p: sp.exp(z)} if output == "softmax" else {p: z})

    def entries(self, output: str, z: np.ndarray, y: np.ndarray, order: int = 0) -> np.ndarray:
        """`symbolic` on arrays, or a derivative of it by z."""
        if self == SQUARED and output == "linear" and not order:
            return (z - y) ** 2 / 2
        return _numeric(self, output, order)(z, y)


@functools.lru_cache(maxsize=32)
def _numeric(loss: Loss, output: str, order: int) -> Callable[..., np.ndarray]:
    from .expressions import derivative, numeric, symbol

    formula = functools.reduce(derivative, [symbol("z")] * order, loss.symbolic(output))
    return numeric(formula, symbol("z"), symbol("y"))


SQUARED = Loss("squared", "(p - y)**2 / 2")
CROSS_ENTROPY = Loss("cross_entropy", "-y * log(p) - (1 - y) * log(1 - p)", "-y * log(p)", probabilities=True)
LOSSES = (SQUARED, CROSS_ENTROPY)


def check_loss(loss: Any, output: str) -> Loss:
    """A loss by name or the user's own, which must suit the network's output."""
    if not isinstance(loss, Loss):
        named = {one.name: one for one in LOSSES}
        loss = named[one_of("loss", loss, named)]
    elif loss not in LOSSES:
        from .expressions import checked_text

        texts = (one and checked_text("A loss", one, "py") for one in (loss.formula, loss.after_softmax))
        loss = Loss(str(loss.name), next(texts), next(texts), loss.probabilities)
    if loss.probabilities and output == "linear":
        raise InputError(
            f"loss={loss.name!r} needs outputs that are probabilities. Give the network "
            f"output={listing(map(repr, OUTPUTS[1:])).replace(', ', ' or ')} (--output)."
        )
    return loss
