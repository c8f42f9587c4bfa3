"""The smallest coordinates in which a linear network's flow can be followed exactly.

Weights move only within the span of the inputs, of the targets and of their own initial values.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from dynamics.networks.network import Network, Weights
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

# Relative differences this small are rounding: weights this close to aligned or balanced count as such.
EXACT = 1e-12


@dataclass(frozen=True, eq=False)
class Frame:
    """Orthonormal bases of a task's inputs and targets that begin with its modes."""

    s: np.ndarray  # (mode,)
    v: np.ndarray  # (input, r)
    u: np.ndarray  # (feature, c)
    x: np.ndarray  # (stimulus, r): the inputs in v
    y: np.ndarray  # (stimulus, c): the targets in u
    mask: np.ndarray | None = None  # (stimulus, feature). With one, u is the identity and there are no modes

    @cached_property
    def d(self) -> np.ndarray:
        """The input variance along each column of v."""
        return (self.x**2).mean(axis=0)

    @cached_property
    def decoupled(self) -> bool:
        """Whether Σx is diagonal in v."""
        unit = self.x / np.sqrt(len(self.x) * self.d)
        return bool(np.allclose(unit.T @ unit, np.eye(len(self.d)), rtol=0, atol=EXACT))

    @cached_property
    def white(self) -> bool:
        """Whether Σx is a multiple of the identity on the span of the inputs."""
        return self.decoupled and bool(np.allclose(self.d, self.d[:1], rtol=EXACT, atol=0))

    def unseen(self, first: np.ndarray, t: np.ndarray, decay: float) -> np.ndarray | float:
        """(run, time, out, input): the part of a first layer that no input reaches. It only decays."""
        if self.v.shape[0] == self.v.shape[1]:
            return 0.0
        return (first - first @ self.v @ self.v.T)[:, None] * np.exp(-decay * t)[:, None, None]


_KNOWN: WeakKeyDictionary[Task, Frame] = WeakKeyDictionary()


def task_frame(task: Task) -> Frame:
    """The frame of a task, computed once."""
    if task not in _KNOWN:
        modes = task_modes(task)
        v, u = _extended(modes.v, task.inputs), _extended(modes.u, task.targets)
        s, u = (modes.s, u) if task.mask is None else (modes.s[:0], np.eye(len(u)))
        _KNOWN[task] = Frame(s, v, u, task.inputs @ v, task.targets @ u, task.mask)
    return _KNOWN[task]


def plain_product(task: Task, network: Network) -> bool:
    """Whether the network is a product of matrices that sees every target, as the formulas for modes assume."""
    return network.linear and not (network.bias or network.late) and task.mask is None


def _extended(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Add to `basis` the principal axes of what it leaves of `rows`."""
    rest, least = rows - rows @ basis @ basis.T, EXACT * np.linalg.norm(rows)
    if np.linalg.norm(rest) <= least and basis.size:
        return basis
    _, sizes, axes = np.linalg.svd(rest - rest @ basis @ basis.T, full_matrices=False)
    # One axis is always kept, so that a task of zeros has coordinates too.
    kept = max((sizes > least).sum(), 1 - basis.shape[1])
    return np.column_stack([basis, axes[:kept].T])


class Reduction:
    """Some runs' weights in a frame, and the way back.

    `weights` has inputs along the frame's v, and outputs along its u followed by whatever else
    the last layer starts with. With `narrow`, a single hidden layer keeps only the units' span.
    """

    def __init__(self, frame: Frame, start: Weights, narrow: bool) -> None:
        self.frame, self.start = frame, start
        matrices, biases = list(start.matrices), list(start.biases)
        matrices[0] = matrices[0] @ frame.v

        last = _with_bias(matrices[-1], biases[-1])
        features, spanned = frame.u.shape
        along = frame.u.T @ last
        if features - spanned <= last.shape[-1]:
            others = np.linalg.qr(frame.u, mode="complete")[0][None, :, spanned:]
            across = others.mT @ last
        else:
            others, across = np.linalg.qr(last - frame.u @ along)
        self.outputs = np.concatenate([np.broadcast_to(frame.u, (len(others), *frame.u.shape)), others], -1)
        matrices[-1], biases[-1] = _split(np.concatenate([along, across], -2), biases[-1])

        self.units = None
        first = _with_bias(matrices[0], biases[0])
        if narrow and len(matrices) == 2 and first.shape[1] > first.shape[2] + matrices[1].shape[1]:
            self.units, both = np.linalg.qr(np.concatenate([first, matrices[1].mT], -1))
            first, second = np.split(both, [first.shape[2]], axis=-1)
            (matrices[0], biases[0]), matrices[1] = _split(first, biases[0]), second.mT
        self.weights = Weights(matrices, biases)

    def restore(self, weights: Weights, t: np.ndarray, decay: float, literal: bool) -> Weights:
        """(run, time, ...) weights in the task's own axes; unless `literal`, up to a hidden rotation."""
        matrices, biases = list(weights.matrices), list(weights.biases)
        if literal and self.units is not None:
            units = self.units[:, None]
            matrices[0], biases[0] = _split(units @ _with_bias(matrices[0], biases[0]), biases[0])
            matrices[1] = matrices[1] @ units.mT
        last = self.outputs[:, None] @ _with_bias(matrices[-1], biases[-1])
        matrices[-1], biases[-1] = _split(last, biases[-1])
        matrices[0] = matrices[0] @ self.frame.v.T
        if literal:
            matrices[0] += self.frame.unseen(self.start.matrices[0], t, decay)
        return Weights(matrices, biases)


def some_runs(weights: Weights, runs: np.ndarray) -> Weights:
    """The weights of the runs that a mask or index picks."""
    biases = [None if bias is None else bias[runs] for bias in weights.biases]
    return Weights([matrix[runs] for matrix in weights.matrices], biases)


def _with_bias(matrix: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    return matrix if bias is None else np.concatenate([matrix, bias[..., None]], -1)


def _split(joined: np.ndarray, bias: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    return (joined, None) if bias is None else (joined[..., :-1], joined[..., -1])
