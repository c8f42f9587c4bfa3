"""Parameters by name, each with its own range and scale."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dynamics.core.checks import number, one_of
from dynamics.core.errors import InputError, listing

Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Parameter:
    """The values that a fit may give a parameter.

    Parameters
    ----------
    low, high
        The ends of the range that is searched.
    scale
        The scale on which it is searched, and on which people are normally distributed. By default "log" if
        `low` is above 0, and otherwise "linear".
    varies
        Whether people differ in it under partial pooling.
    typical
        The value that simulated participants get if none is given. By default the middle of the range.

    Examples
    --------
    >>> dy.learners.Parameter(0.001, 10).typical
    0.1
    """

    low: float
    high: float
    scale: Literal["log", "linear"] | None = None
    varies: bool = True
    typical: float | None = None

    def __post_init__(self) -> None:
        low = number("low", self.low)
        number("high", self.high, above=low)
        scale = one_of("scale", self.scale or ("log" if low > 0 else "linear"), ("log", "linear"))
        if scale == "log" and low <= 0:
            raise InputError(f"A parameter on the log scale needs a low end above 0, not {low:g}.")
        self.__dict__["scale"] = scale
        self.__dict__["typical"] = float(f"{self.at(0.5):.12g}") if self.typical is None else self.typical

    @property
    def length(self) -> float:
        """The length of the range, on its scale."""
        return math.log(self.high / self.low) if self.scale == "log" else self.high - self.low

    def at(self, position: Any) -> Any:
        """The value at a position from 0 to 1 along the range. Positions beyond it give its ends."""
        along = np.clip(position, 0, 1) * self.length
        return self.low * np.exp(along) if self.scale == "log" else self.low + along

    def position(self, value: Any) -> Any:
        """The inverse of `at`."""
        return (np.log(value / self.low) if self.scale == "log" else value - self.low) / self.length


@dataclass(frozen=True)
class Space:
    """The parameters of a learner and its response rule. A point has a position for each free one."""

    free: dict[str, Parameter]
    fixed: dict[str, float]

    @classmethod
    def of(cls, defaults: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> "Space":
        """Each of `defaults` and `given` is a range, or a number that fixes the parameter."""
        if unknown := [name for name in given if name not in defaults]:
            raise InputError(f"{owner} has no parameter {listing(unknown)}. It has {listing(defaults, 20)}.")
        settings = {**defaults, **given}
        free = {name: one for name, one in settings.items() if isinstance(one, Parameter)}
        return cls(free, {name: float(one) for name, one in settings.items() if name not in free})

    @property
    def names(self) -> list[str]:
        return [*self.free, *self.fixed]

    def values(self, points: np.ndarray) -> Values:
        """Every parameter's value at (..., free parameter) points."""
        free = {name: one.at(points[..., place]) for place, (name, one) in enumerate(self.free.items())}
        return free | {name: np.broadcast_to(one, points.shape[:-1]) for name, one in self.fixed.items()}
