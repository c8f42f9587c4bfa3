"""Late times for a run whose fast directions have settled while slow ones still move."""

from typing import Any

import numpy as np

from .field import Field

LARGEST_STIFF = 5000  # parameters: the Jacobian is dense
# A relative speed below this share of the fastest rate is rounding error.
RESTING = 1e-14
TOLERANCE = 1e-12


def at_rest(field: Field, slope: np.ndarray, scale: np.ndarray, stiffness: Any) -> np.ndarray:
    """Which runs have stopped. Speeds are relative, so a tiny mode that is growing counts as moving."""
    if not field.diagonal:  # the large weights' rounding error then reaches all others
        scale = np.maximum(scale, 1e-2 * scale.max(axis=1, keepdims=True))
    return (np.abs(slope) / scale).max(axis=1) <= RESTING * stiffness


class StiffRun:
    """One run by backward differences with an exact Jacobian. `state` takes ever later times."""

    def __init__(
        self, field: Field, run: int, begun: float, start: np.ndarray, floor: np.ndarray, stiffness: float
    ) -> None:
        from scipy.integrate import BDF

        self.field, self.runs, self.begun = field, slice(run, run + 1), begun
        self.floor, self.stiffness, self.resting = floor, stiffness, False
        scale = np.maximum(field.sizes(start[None])[0], floor)
        scale = np.maximum(scale, (1e-6 if field.diagonal else 1e-2) * scale.max())
        self.solver = BDF(
            lambda _, state: field(state[None], self.runs)[0],
            begun,
            start,
            np.inf,
            rtol=TOLERANCE,
            atol=TOLERANCE * scale,
            jac=self._jacobian,
            first_step=1 / stiffness,
        )

    def state(self, t: float) -> np.ndarray:
        """The parameters at time t."""
        solver = self.solver
        while solver.t < t and not self.resting:
            if message := solver.step():
                raise RuntimeError(f"The integration failed at time {solver.t:g}: {message}")
            state = solver.y[None]
            scale = np.maximum(self.field.sizes(state), self.floor)
            self.resting = at_rest(self.field, self.field(state, self.runs), scale, self.stiffness)[0]
        return solver.y if t >= solver.t else solver.dense_output()(t)

    def _jacobian(self, _: float, state: np.ndarray) -> np.ndarray:
        """By complex steps, which are exact to rounding since the field is a polynomial."""
        count, tiny = len(state), 1e-100
        rows = [
            self.field(state + 1j * tiny * np.eye(min(64, count - first), count, first), self.runs).imag
            for first in range(0, count, 64)
        ]
        return np.concatenate(rows).T / tiny
