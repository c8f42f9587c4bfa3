"""Two layers' flow with half the numbers, for when only the task's modes are watched.

Λ = W2ᵀW2 − W1W1ᵀ is conserved, so W2ᵀW2 is known without the rows of W2 that no target uses. In the basis of
hidden units that makes Λ diagonal, and with Σx = diag(d) and Σyx = diag(s),

    dW1ᵀ/dt = s W2 − d (W1ᵀΛ + W1ᵀW1 W1ᵀ),    dW2/dt = s W1ᵀ − W2 W1 d W1ᵀ.
"""

import numpy as np

from dynamics.networks.network import Weights

from .field import Field
from .frame import Frame


class ConservedField(Field):
    """Its state is one matrix for each run: the rows of W1ᵀ, and then the modes' rows of W2."""

    diagonal = True

    def __init__(self, frame: Frame, start: Weights) -> None:
        first, second = start.matrices
        imbalance, units = np.linalg.eigh(second.mT @ second - first @ first.mT)
        self.inputs, self.modes = first.shape[-1], len(frame.s)
        rows = np.concatenate([first.mT, second[:, : len(frame.s)]], axis=1) @ units
        self.shape, self.start = rows.shape[1:], rows.reshape(len(rows), -1)
        # Both of the terms of dW1ᵀ/dt that need no product, as factors on the rows.
        self.factors = np.empty(rows.shape)
        self.factors[:, : self.inputs], self.factors[:, self.inputs :] = (
            -frame.d[:, None] * imbalance[:, None],
            frame.s[:, None],
        )
        self.variances = -np.vstack(
            [np.repeat(frame.d[:, None], self.inputs, 1), np.tile(frame.d, (len(frame.s), 1))]
        )
        self.target = np.eye(self.shape[0], self.inputs, -self.inputs) * np.pad(
            frame.s, (0, self.inputs - len(frame.s))
        )

    def views(self, state: np.ndarray) -> np.ndarray:
        return state.reshape(*state.shape[:-1], *self.shape)

    def weights(self, state: np.ndarray) -> Weights:
        rows = self.views(state)
        return Weights([rows[..., : self.inputs, :].mT, rows[..., self.inputs :, :]], [None, None])

    def velocity(self, rows: np.ndarray, out: np.ndarray, runs: slice = slice(None)) -> None:
        first = rows[:, : self.inputs]
        error = rows @ first.mT
        error *= self.variances
        error += self.target
        np.matmul(error, first, out=out)
        terms = self.factors[runs] * rows
        out[:, : self.inputs] += terms[:, : self.inputs]
        out[:, : self.modes] += terms[:, self.inputs :]

    def sizes(self, state: np.ndarray) -> np.ndarray:
        rows = self.views(state)
        return np.repeat(np.sqrt(np.vecdot(rows, rows)), self.shape[1], axis=1)
