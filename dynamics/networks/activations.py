"""What a hidden unit does to its input. sympy derives the rest from one formula."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from dynamics.core.errors import InputError, listing

if TYPE_CHECKING:
    from sympy import Expr

ActivationName = Literal["linear", "relu", "leaky_relu", "tanh", "sigmoid", "erf", "gelu"]
type ActivationLike = ActivationName | str | Expr  # any other text is a formula
FORMULAS = {
    "linear": "x",
    "relu": "Piecewise((0, x <= 0), (x, True))",
    "leaky_relu": "Piecewise((x / 100, x <= 0), (x, True))",
    "tanh": "tanh(x)",
    "sigmoid": "logistic(x)",
    "erf": "erf(x / sqrt(2))",
    "gelu": "x * (1 + erf(x / sqrt(2))) / 2",
}


@dataclass(frozen=True)
class Activation:
    """One of `FORMULAS` by name, or a formula in x as checked text."""

    name: str

    @property
    def formula(self) -> str:
        return FORMULAS.get(self.name, self.name)

    def symbolic(self, order: int = 0) -> Any:
        """The formula, or a derivative of it, in the real symbol x."""
        from .expressions import derivative, expression, symbol

        return derivative(self.symbolic(order - 1), symbol("x")) if order else expression(self.formula, "x")

    def __call__(self, x: np.ndarray, order: int = 0) -> np.ndarray:
        """The activation of an array, or a derivative of it."""
        return x if self.name == "linear" and not order else _numeric(self, order)(x)


@functools.lru_cache(maxsize=64)
def _numeric(activation: Activation, order: int) -> Callable[..., np.ndarray]:
    from .expressions import numeric, symbol

    return numeric(activation.symbolic(order), symbol("x"))


def activation_name(activation: Any) -> str:
    """A built-in activation's name, or the text of the user's own formula."""
    if isinstance(activation, str) and activation in FORMULAS:
        return activation
    if isinstance(activation, str) and activation.isidentifier() and activation != "x":
        raise InputError(
            f"activation must be one of {listing(map(repr, FORMULAS))} or a formula such as 'x * tanh(x)', "
            f"not {activation!r}."
        )
    from .expressions import checked_text

    text = checked_text("activation", activation, ["x"])
    return "linear" if text == "x" else text
