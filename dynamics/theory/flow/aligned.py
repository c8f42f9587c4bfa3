"""Networks whose modes are decoupled, so that each follows its own scalar solution.

Exact when Σx is diagonal in the task's modes and the weights start aligned with them. With weight
decay, or with three layers or more, the layers must be balanced as well.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from dynamics.networks.network import Weights
from dynamics.theory.one_mode import balanced_layers, two_layers

from .frame import EXACT, Frame


@dataclass(frozen=True)
class Aligned:
    """Decoupled runs. Their modes are the task's, then one with s = 0 for each other input direction."""

    frame: Frame
    start: Weights
    decay: float
    u: np.ndarray  # (run, feature, mode): within a tie, each run has its own basis
    v: np.ndarray  # (run, input, mode)
    plus: np.ndarray  # (run, mode): the initial strength is plus - minus
    minus: np.ndarray

    @property
    def saddle(self) -> bool:
        """Whether a run that has weights never learns a mode for which it has room."""
        room = min(len(self.frame.s), *(matrix.shape[1] for matrix in self.start.matrices))
        growing, s = self.plus[:, : len(self.frame.s)] > 0, np.maximum(self.frame.s - self.decay, 0)
        stuck = (growing @ s < s[:room].sum() * (1 - 1e-9)) & (self.plus + self.minus).any(axis=1)
        return len(self.start.matrices) > 1 and bool(stuck.any())

    def strength(self, t: np.ndarray) -> np.ndarray:
        """(run, time, mode), with a single run if all start alike."""
        if len(self.start.matrices) == 2:
            return np.subtract(*two_layers(*self._arguments(t), decay=self.decay))
        t, s, d, plus, minus = self._arguments(t)
        return balanced_layers(t, s, d, plus - minus, len(self.start.matrices), self.decay)

    def weights(self, t: np.ndarray) -> Weights:
        """(run, time, out, in) matrices: each mode's vectors keep their directions and change length."""
        first, *later = self.start.matrices
        u, v = self.u[:, None], self.v[:, None]
        if not later:
            matrices = [u * self.strength(t)[:, :, None] @ v.mT]
        elif len(later) == 1:
            w, r = first @ self.v, later[0].mT @ self.u
            plus, minus = (
                _unit(half)[:, None] * np.sqrt(size)[:, :, None]
                for half, size in zip(
                    (w + r, w - r), two_layers(*self._arguments(t), decay=self.decay), strict=True
                )
            )
            matrices = [(plus + minus) @ v.mT, u @ (plus - minus).mT]
        else:
            gains = np.abs(self.strength(t))[:, :, None] ** (1 / len(self.start.matrices))
            axes = [self.v]
            for matrix in self.start.matrices:
                axes.append(_unit(matrix @ axes[-1]))
            matrices = [after[:, None] * gains @ before[:, None].mT for before, after in pairwise(axes)]
        matrices[0] += self.frame.unseen(first, t, self.decay)
        return Weights(matrices, [None] * len(matrices))

    def _arguments(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        s = np.zeros(len(self.frame.d))
        s[: len(self.frame.s)] = self.frame.s
        starts = np.stack([self.plus, self.minus])
        if (np.abs(starts - starts[:, :1]) <= EXACT * starts).all():
            starts = starts[:, :1]
        return t[:, None], s, self.frame.d, starts[0, :, None], starts[1, :, None]


def recognise_aligned(frame: Frame, start: Weights, decay: float) -> tuple[np.ndarray, Aligned | None]:
    """Which of the runs are decoupled, and their solution."""
    matrices = start.matrices
    fits = np.zeros(len(matrices[0]), bool)
    if not frame.decoupled or not frame.d.all() or (decay and len(matrices) > 2):
        return fits, None
    u, v = _own_modes(frame, matrices)
    first = matrices[0] @ v
    if len(matrices) == 2:
        fits, plus, minus = _two_layers(first, matrices[1], u)
        if decay:
            fits &= ((plus == 0) | (minus == 0)).all(axis=-1)
    else:
        fits, a0 = _balanced_layers([first, *matrices[1:]], u)
        plus, minus = np.maximum(a0, 0), np.maximum(-a0, 0)
    if not fits.any():
        return fits, None
    chosen = slice(None) if fits.all() else fits
    start = Weights([matrix[chosen] for matrix in matrices], start.biases)
    return fits, Aligned(frame, start, decay, u[chosen], v[chosen], plus[chosen], minus[chosen])


def _own_modes(frame: Frame, matrices: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where the task leaves the basis open, in ties and null spaces, the one that each run's weights pick."""
    runs, count = len(matrices[0]), len(frame.s)
    s = np.concatenate([frame.s, np.zeros(len(frame.d) - count)])
    edges = (np.diff(s) != 0) | (np.abs(np.diff(frame.d)) > 1e-10 * frame.d[1:])
    u, v = (np.broadcast_to(basis, (runs, *basis.shape)) for basis in (frame.u[:, :count], frame.v))
    if edges.all() and count == len(s):
        return u, v
    u, v = np.concatenate([u, np.zeros((runs, len(frame.u), len(s) - count))], -1), v.copy()
    for block in np.split(np.arange(len(s)), np.flatnonzero(edges) + 1):
        if len(block) == 1 and block[0] < count:
            continue
        w = matrices[0] @ v[..., block]
        image = reduce(lambda below, matrix: matrix @ below, matrices[1:], w)
        # Matrices with common eigenvectors share them with any mixture, and an irregular one has no ties.
        mixed = u[..., block].mT @ image if block[0] < count else image.mT @ image
        mixture = _scaled(w.mT @ w) + np.e / 4 * _scaled(mixed + mixed.mT)
        rotation = np.linalg.eigh(mixture)[1]
        v[..., block] = v[..., block] @ rotation
        if block[0] < count:
            u[..., block] = u[..., block] @ rotation
        else:
            image = image @ rotation
            size = np.prod([_norm(matrix) for matrix in matrices], axis=0)
            u[..., block] = _unit(image) * (_lengths(image) > EXACT * size[:, None])[:, None]
    # Outputs that were chosen for null modes must be orthogonal to all others, or the run cannot fit.
    if count < len(s):
        overlap = np.abs(u[..., count:].mT @ u) * ~np.eye(len(s), dtype=bool)[count:]
        u[overlap.max(axis=(1, 2)) > 1e-9, :, count:] = 0
    return u, v


def _two_layers(w: np.ndarray, second: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, ...]:
    r = second.mT @ u
    slack = EXACT * np.hypot(_norm(w), _norm(second))
    fits = _norm(second - u @ r.mT) <= slack
    halves = [(w + r) / 2, (w - r) / 2]
    plus, minus = (_lengths(half) for half in halves)
    # Halves at the level of rounding are zero, which keeps a start on a saddle there.
    plus, minus = (size * (size > slack[:, None]) for size in (plus, minus))
    reach = slack[:, None] * (plus + minus + slack[:, None])
    allowed = reach[:, :, None] + reach[:, None]
    allowed[:, *np.diag_indices(w.shape[-1])] = np.inf
    for left, right in ((0, 0), (0, 1), (1, 1)) if minus.any() else ((0, 0),):
        if fits.any():
            fits &= (np.abs(halves[left].mT @ halves[right]) <= allowed).all(axis=(1, 2))
    return fits, plus**2, minus**2


def _balanced_layers(matrices: list[np.ndarray], u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In a balanced network the product of the layers obeys an equation of its own, so it must be diagonal."""
    size = _norm(matrices[0])
    fits = np.ones(len(u), bool)
    image = matrices[0]
    for below, above in pairwise(matrices):
        fits &= _norm(above.mT @ above - below @ below.mT) <= EXACT * size**2
        image = above @ image
    a0 = np.einsum("rfk,rfk->rk", u, image)
    moving = _lengths(matrices[0]) > EXACT * size[:, None]
    slack = EXACT * size[:, None] if len(matrices) == 1 else 1e-9 * np.abs(a0)
    fits &= ((_lengths(image - u * a0[:, None]) <= slack) | ~moving).all(axis=-1)
    return fits, a0 * moving


def _lengths(columns: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("rik,rik->rk", columns, columns))


def _norm(matrices: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("rik,rik->r", matrices, matrices))


def _unit(columns: np.ndarray) -> np.ndarray:
    return columns / np.maximum(_lengths(columns), 1e-300)[:, None]


def _scaled(matrices: np.ndarray) -> np.ndarray:
    return matrices / np.maximum(np.abs(matrices).max(axis=(1, 2), keepdims=True), 1e-300)
