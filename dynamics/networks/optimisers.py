"""How a weight moves, given its gradient."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError

# The gradient with weight decay's term, the layer's learning rate, the momentum, and the step's number from 1.
VARIABLES = ("g", "rate", "momentum", "t")
MOST_STATES = 4


@dataclass(frozen=True)
class Optimiser:
    """An optimiser that treats each weight alone.

    Its formulas are sympy expressions or text, in ``g`` (the gradient, with weight decay's term), ``rate``,
    ``momentum``, ``t`` (the step, from 1) and the names in `state`.

    Parameters
    ----------
    name
        What results call it.
    step
        What is taken from the weight, in terms of the new state.
    state
        The new value of each number that is kept for a weight, in terms of the old ones. They start at 0.
    linear
        Whether all the formulas are linear in the gradients. Only then is there a gradient flow to compare with,
        and only then do the simulator's exact shortcuts hold.

    Examples
    --------
    >>> rmsprop = dy.Optimiser("rmsprop", "rate * g / (sqrt(v) + 1e-8)", {"v": "0.99 * v + 0.01 * g**2"})
    >>> result = dy.simulate(dy.tasks.hierarchy(), dy.Network(), optimiser=rmsprop, learning_rate=0.003, epochs=[500])
    >>> result["loss"].item() < 0.01
    True
    """

    name: str
    step: Any
    state: Mapping[str, Any] | tuple[tuple[str, Any], ...] = ()
    linear: bool = False

    def __post_init__(self) -> None:
        self.__dict__["state"] = tuple(dict(self.state).items())

    @property
    def states(self) -> dict[str, Any]:
        return dict(self.state)

    def uses(self, variable: str) -> bool:
        return any(variable in str(formula) for formula in (self.step, *self.states.values()))


SGD = Optimiser("sgd", "rate * v", {"v": "momentum * v + g"}, linear=True)
ADAM = Optimiser(
    "adam",
    "rate * m / (1 - 0.9**t) / (sqrt(v / (1 - 0.999**t)) + 1e-8)",
    {"m": "0.9 * m + 0.1 * g", "v": "0.999 * v + 0.001 * g**2"},
)
OPTIMISERS = (SGD, ADAM)


def check_optimiser(optimiser: Any) -> Optimiser:
    """An optimiser by name, or the user's own with its formulas checked."""
    if not isinstance(optimiser, Optimiser):
        named = {one.name: one for one in OPTIMISERS}
        return named[one_of("optimiser", optimiser, named)]
    if optimiser in OPTIMISERS:
        return optimiser
    from .expressions import checked_text

    names = list(optimiser.states)
    if len(names) > MOST_STATES or set(names) & set(VARIABLES):
        raise InputError(
            f"An optimiser keeps up to {MOST_STATES} numbers for each weight, under names of their own."
        )
    step, *state = (
        checked_text("An optimiser's formula", formula, [*VARIABLES, *names])
        for formula in (optimiser.step, *optimiser.states.values())
    )
    return Optimiser(str(optimiser.name), step, dict(zip(names, state, strict=True)), bool(optimiser.linear))
