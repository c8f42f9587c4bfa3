"""Two layers from any λ-balanced start (Fukumizu 1998; Braun et al. 2022; Dominé et al. 2024).

With Q = [W1ᵀ; W2], the matrix M = QQᵀ obeys dM/dt = FM + MF − d M², where
F = [[−dλ/2, Σyxᵀ], [Σyx, dλ/2]] − γ. This is exact for white inputs, Σx = dI, when
Q(W2ᵀW2 − W1W1ᵀ) = λQ at the start, and with weight decay γ when λ = 0. Its solution,

    M = e^(Ft) Q0 [I + d Q0ᵀ (e^(2Ft) − I)/(2F) Q0]⁻¹ Q0ᵀ e^(Ft),

overflows as written. Here each column of Q0 is first divided by its fastest exponential, so that
no exponent is positive. M fixes the weights up to a rotation of the hidden units.
"""

import numpy as np

from dynamics.networks.network import Weights
from dynamics.theory import generated

from .frame import EXACT, Frame

# Up to this condition number, normal equations lose no more than about 1e-9, in half the time of a QR.
WELL_CONDITIONED = 2e3


def imbalance(start: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Which runs are λ-balanced, and each one's λ."""
    first, second = start.matrices
    q = np.concatenate([first.mT, second], axis=1)
    size = np.sqrt(np.maximum(np.einsum("rij,rij->r", q, q), 1e-300))[:, None, None]
    q, first, second = q / size, first / size, second / size
    image = q @ (second.mT @ second - first @ first.mT)
    ratio = np.einsum("rij,rij->r", q, image)
    fits = np.abs(image - ratio[:, None, None] * q).max(axis=(1, 2)) <= EXACT / 10
    return fits, np.where(np.abs(ratio) > EXACT, ratio, 0.0) * size.ravel() ** 2


class WholeMatrix:
    """The solution for weights that are given in `frame`."""

    def __init__(self, frame: Frame, start: Weights, imbalance: np.ndarray, decay: float, width: int) -> None:
        first, second = start.matrices
        self.d, self.modes, self.inputs = float(frame.d.mean()), len(frame.s), first.shape[-1]
        shift = self.d * imbalance[:, None] / 2

        # F turns each mode's input and output into a growing and a shrinking mixture, and leaves the rest.
        angle = np.arctan2(frame.s, -shift)[..., None] / 2
        self.cos, self.sin = np.cos(angle), np.sin(angle)
        rows = self._reflect(np.concatenate([first.mT, second], axis=1), self.cos, self.sin)
        rates = np.repeat(np.hstack([-shift, shift]), [self.inputs, second.shape[1]], axis=1)
        rates[:, : self.modes] = np.hypot(frame.s, shift)
        rates[:, self.inputs : self.inputs + self.modes] = -rates[:, : self.modes]
        rates -= decay

        order = np.argsort(-rates, axis=1, kind="stable")
        stairs, opened = _staircase(np.take_along_axis(rows, order[..., None], axis=1))
        unsort = np.argsort(order, axis=1)
        self.stairs, self.rates = np.take_along_axis(stairs, unsort[..., None], axis=1), rates
        fastest = np.take_along_axis(np.take_along_axis(rates, order, axis=1), opened, axis=1)
        self.fastest = np.maximum(fastest, 0)

        # A start that leaves out a faster direction than one that it has, or has units to spare, is on a saddle.
        wanted = np.maximum(np.take_along_axis(rates, order, axis=1), 0)[:, :width].sum(axis=1)
        reached = np.sum(self.fastest * stairs.any(axis=1), axis=1)
        self.saddle = (reached < wanted * (1 - 1e-9)) & stairs.any(axis=(1, 2))

        pivots = np.take_along_axis(stairs, opened[..., None], axis=1)
        size = np.abs(stairs).max(axis=(1, 2), keepdims=True) + 1e-300
        unused = np.count_nonzero(stairs, axis=1, keepdims=True) == 0
        smallest = np.linalg.svd(np.where(unused, np.eye(unused.shape[-1]), pivots / size), compute_uv=False)
        self.delicate = smallest[:, -1] * WELL_CONDITIONED < 1

    def weights(self, t: np.ndarray) -> Weights:
        """(run, time, out, in) matrices with the right M, in the frame."""
        rates, time = self.rates[:, None, :, None], t[:, None, None]
        fastest = self.fastest[:, None, None]
        rising = int(np.flatnonzero((self.rates > 0).any(axis=0)).max(initial=-1)) + 1
        slowed = _exp(-fastest * time)
        scaled = self.stairs[:, None] * slowed
        lags = np.minimum(np.maximum(rates[:, :, :rising], 0) - fastest, 0)
        scaled[:, :, :rising] = self.stairs[:, None, :rising] * _exp(lags * time)

        top = np.sqrt(self.d * generated.relax(k=2 * np.abs(rates), t=time)) * scaled
        bottom = slowed * np.eye(scaled.shape[-1])
        gram = top.mT @ top + bottom**2
        gram[self.delicate] = np.eye(scaled.shape[-1])
        triangle = np.linalg.cholesky(gram).mT
        if self.delicate.any():
            stack = np.concatenate([top[self.delicate], bottom[self.delicate]], axis=-2)
            triangle[self.delicate] = np.linalg.qr(stack, mode="r")

        scaled *= _exp(np.minimum(rates, 0) * time)
        q = self._reflect(scaled @ np.linalg.inv(triangle), self.cos[:, None], self.sin[:, None])
        return Weights([q[..., : self.inputs, :].mT, q[..., self.inputs :, :]], [None, None])

    def _reflect(self, q: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
        """Change rows, in place, between the frame and F's eigenvectors. It is its own inverse."""
        upper, lower = q[..., : self.modes, :], q[..., self.inputs : self.inputs + self.modes, :]
        upper[...], lower[...] = cos * upper + sin * lower, sin * upper - cos * lower
        return q


def _exp(exponent: np.ndarray) -> np.ndarray:
    """Exact zeros in place of values so small that their products would be slow subnormal numbers."""
    return np.exp(np.maximum(exponent, -300)) * (exponent > -300)


def _staircase(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt down each run's rows: C with CCᵀ = BBᵀ, and the row that opens each column.

    C is exactly zero above each opening row. A row that adds only rounding error opens nothing,
    which keeps a start on a saddle there.
    """
    runs, count, width = rows.shape
    columns = min(count, width)
    basis, stairs = np.zeros((runs, columns, width)), np.zeros((runs, count, columns))
    opened, used = np.zeros((runs, columns), int), np.zeros(runs, int)
    least = EXACT * np.linalg.norm(rows, axis=(1, 2))
    for index in range(count):
        if (used == columns).all():
            stairs[:, index:] = rows[:, index:] @ basis.mT
            break
        rest = rows[:, index, None]
        for _ in range(2):
            rest = rest - rest @ basis.mT @ basis
        length = np.linalg.norm(rest[:, 0], axis=-1)
        new = np.flatnonzero((length > least) & (used < columns))
        basis[new, used[new]], opened[new, used[new]] = rest[new, 0] / length[new, None], index
        used[new] += 1
        stairs[:, index, None] = rows[:, index, None] @ basis.mT
    kept = max(used.max(), 1)
    return stairs[..., :kept], opened[:, :kept]
