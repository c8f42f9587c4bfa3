"""The task's singular vectors, and any learner's strength along them."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr

from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result

from .task import Task, check_task

# Singular values closer than this share of the largest are tied, or null if as close to zero.
TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Modes:
    """Σyx = u diag(s) vᵀ without its null modes, in a basis and with signs that do not depend on LAPACK."""

    u: np.ndarray  # (feature, mode)
    s: np.ndarray  # (mode,), descending, and exactly equal within a tie
    v: np.ndarray  # (input, mode)
    d: np.ndarray  # (mode,): the input variance vᵀ Σx v
    tie: np.ndarray  # (mode,): the number of each mode's block of tied modes
    decoder: (
        np.ndarray
    )  # (input, stimulus): the inputs' pseudo-inverse, which turns outputs into the best map
    targets: np.ndarray  # (stimulus, feature)

    @property
    def labels(self) -> np.ndarray:
        """The `mode` coordinate, which counts from 1."""
        return np.arange(1, len(self.s) + 1)

    @cached_property
    def readout(self) -> np.ndarray:
        """(stimulus, mode): mode k's strength is readout[:, k] · output · u[:, k]."""
        return self.decoder.T @ self.v

    @cached_property
    def final(self) -> np.ndarray:
        """The strengths of the best linear map from inputs to targets."""
        return self.strength(self.targets)

    def strength(self, output: np.ndarray) -> np.ndarray:
        """Project (..., stimulus, feature) outputs on the modes: (..., mode)."""
        if self.targets.size * len(self.s) <= 2**20:
            return self.pool(output.reshape(*output.shape[:-2], self.targets.size) @ self._projector)
        return self.pool(np.einsum("...pk,pk->...k", output @ self.u, self.readout))

    @cached_property
    def _projector(self) -> np.ndarray:
        """(stimulus × feature, mode): on a small task, one long product beats many short ones."""
        return (self.readout[:, None] * self.u).reshape(self.targets.size, len(self.s))

    def pool(self, diagonal: np.ndarray) -> np.ndarray:
        """Give tied modes their block's mean, on the last axis."""
        sizes = np.bincount(self.tie)
        if len(sizes) == len(self.tie):
            return diagonal
        return (np.add.reduceat(diagonal, np.cumsum(sizes) - sizes, axis=-1) / sizes)[..., self.tie]

    def spectrum(self, output: np.ndarray) -> np.ndarray:
        """The leading singular values of the best linear map to (..., stimulus, feature) outputs."""
        return np.linalg.svd(self.decoder @ output, compute_uv=False)[..., : len(self.s)]


_KNOWN: WeakKeyDictionary[Task, Modes] = WeakKeyDictionary()


def task_modes(task: Task) -> Modes:
    """The modes of a task, computed once."""
    if check_task(task) not in _KNOWN:
        _KNOWN[task] = _decompose(task)
    return _KNOWN[task]


def _decompose(task: Task) -> Modes:
    u, s, vt = np.linalg.svd(task.correlation, full_matrices=False)
    # Inputs that are uncorrelated with the targets leave only rounding error in Σyx.
    rounding = 1e-14 * np.linalg.norm(task.inputs) * np.linalg.norm(task.targets) / len(task.inputs)
    kept = s > max(TOLERANCE * s[0], rounding)
    u, s, v = u[:, kept], s[kept], vt[kept].T
    tie = _blocks(s)
    for block in np.unique(tie):
        members = tie == block
        rotation = _canonical_rotation(v[:, members], task.inputs)
        u[:, members], v[:, members] = u[:, members] @ rotation, v[:, members] @ rotation
        s[members] = s[members].mean()
    d = ((task.inputs @ v) ** 2).mean(axis=0)
    decoder = task.inputs if task.one_hot else np.linalg.pinv(task.inputs, rtol=1e-12)
    return Modes(u, s, v, d, tie, decoder, task.targets)


def _blocks(descending: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(descending, prepend=descending[:1]) < -TOLERANCE * descending[:1])


def _canonical_rotation(v: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Within a tie, first diagonalise Σx so that modes decouple where they can, then follow the input axes."""
    seen = inputs @ v
    variances, axes = np.linalg.eigh(seen.T @ seen)
    parts, axes = _blocks(variances[::-1]), axes[:, ::-1]
    columns = []
    for part in np.unique(parts):
        basis = axes[:, parts == part]
        rows = v @ basis
        for _ in range(basis.shape[1]):
            lengths = np.einsum("ij,ij->i", rows, rows)
            first = np.argmax(lengths > 0.0137 * lengths.max())  # no regular structure sits on this threshold
            direction = rows[first] / np.sqrt(lengths[first])
            rows = rows - np.outer(rows @ direction, direction)
            columns.append(basis @ direction)
    return np.column_stack(columns)


def task_svd(task: Task) -> xr.Dataset:
    """The modes of a task: the singular vectors of its input-output correlation Σyx.

    Returns
    -------
    xarray.Dataset
        ``feature_loading(feature, mode)``, ``input_loading(input, mode)``, the singular values of Σyx as
        ``correlation_strength(mode)``, and ``target_strength(mode)``, where a linear learner ends.

    Examples
    --------
    >>> dy.task_svd(dy.tasks.hierarchy())["target_strength"].round(3).values.tolist()
    [2.646, 1.732, 1.0, 1.0]
    """
    modes = task_modes(task)
    return result(
        {
            "feature_loading": (("feature", "mode"), modes.u.copy()),
            "input_loading": (("input", "mode"), modes.v.copy()),
            "correlation_strength": ("mode", modes.s.copy()),
            "target_strength": ("mode", modes.final.copy()),
        },
        {**task.coords, "input": np.array(task.input_names), "mode": modes.labels},
        task=task.name,
    )


def mode_strength(matrices: xr.DataArray | np.ndarray, task: Task) -> xr.DataArray:
    """Project any learner's (..., stimulus, feature) outputs on the task's modes.

    The strength of a mode is that of the best linear map from the task's inputs to those outputs. Tied
    modes each get the mean of their block. Labelled arrays are matched to the task by label.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> (dy.mode_strength(task.targets, task) ** 2).round(6).values.tolist()
    [7.0, 3.0, 1.0, 1.0]
    """
    modes = task_modes(task)
    ordered = in_order(matrices, task.stimuli, task.features)
    rest = ordered.isel(stimulus=0, feature=0, drop=True)
    return xr.DataArray(
        modes.strength(np.asarray(ordered, float)),
        {**rest.coords, "mode": modes.labels},
        (*rest.dims, "mode"),
        "mode_strength",
    )


def in_order(matrices: xr.DataArray | np.ndarray, stimuli: object, features: object) -> xr.DataArray:
    """Put `stimulus` and `feature` last and in the given order: by label if they have any, else by position."""
    if not isinstance(matrices, xr.DataArray):
        try:
            array = np.asarray(matrices, float)
        except TypeError, ValueError:
            raise InputError(
                f"matrices must be an array of numbers, not a {type(matrices).__name__}."
            ) from None
        if not 2 <= array.ndim <= 4:
            raise InputError(f"matrices must be (block, stimulus, feature), not of shape {array.shape}.")
        matrices = xr.DataArray(array, dims=("participant", "block", "stimulus", "feature")[-array.ndim :])
    for dimension, labels in (("stimulus", stimuli), ("feature", features)):
        names = np.asarray(labels).astype(str)
        if dimension not in matrices.dims:
            raise InputError(f"matrices needs a {dimension!r} dimension, and has {listing(matrices.dims)}.")
        if matrices.sizes[dimension] != len(names):
            raise InputError(
                f"matrices has {matrices.sizes[dimension]} along {dimension!r}, not {len(names)}."
            )
        if dimension in matrices.coords:
            place = {str(name): index for index, name in enumerate(matrices[dimension].values)}
            if missing := [name for name in names if name not in place]:
                raise InputError(f"matrices has no {dimension} {listing(missing)}. It has {listing(place)}.")
            matrices = matrices.isel({dimension: [place[name] for name in names]})
        matrices = matrices.assign_coords({dimension: names})
    return matrices.transpose(..., "stimulus", "feature")
