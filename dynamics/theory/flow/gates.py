"""A ReLU network as a gated linear one (Saxe, Sodhani and Lewallen 2022)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import finite_array
from dynamics.core.errors import InputError, listing
from dynamics.networks.network import Network, Weights
from dynamics.tasks.task import Task

from .field import Gates
from .paths import Path, Problem, closed_forms


def checked_gates(gates: Any, task: Task, network: Network, runs: int) -> Gates:
    """The user's gates as a (run, stimulus, unit) array for each hidden layer."""
    depth = len(network.hidden)
    listed = isinstance(gates, list | tuple) and len(gates) == depth and all(np.ndim(g) >= 2 for g in gates)
    if not listed and depth != 1:
        raise InputError(
            f"gates must be 'initial', or a list with an array for each of {depth} hidden layers."
        )
    checked = []
    for given, width in zip(gates if listed else [gates], network.hidden, strict=True):
        array, shape = finite_array("gates", _by_label(given, task)), (runs, len(task.stimuli), width)
        if array.shape not in (shape, shape[1:]):
            raise InputError(
                f"gates must be (stimulus, unit) = {shape[1:]} or {shape} by run, not {array.shape}."
            )
        if not np.isin(array, (0, 1)).all():
            raise InputError(
                "gates must hold only zeros and ones: whether each unit is on for each stimulus."
            )
        checked.append(np.broadcast_to(array, shape))
    return checked


def _by_label(gates: Any, task: Task) -> Any:
    if isinstance(gates, pd.DataFrame) and not isinstance(gates.index, pd.RangeIndex):
        gates = xr.DataArray(gates, dims=("stimulus", "unit"))
    if not isinstance(gates, xr.DataArray) or "stimulus" not in gates.coords:
        return gates
    names = gates["stimulus"].to_numpy().astype(str)
    if sorted(names) != sorted(task.stimuli):
        raise InputError(
            f"gates must name the task's stimuli, {listing(task.stimuli)}, not {listing(names)}."
        )
    units = [name for name in gates.dims if name not in ("run", "stimulus")]
    return (
        gates.assign_coords(stimulus=names)
        .sel(stimulus=list(task.stimuli))
        .transpose(..., "stimulus", *units)
    )


def initial_gates(task: Task, start: Weights) -> Gates:
    """Which units of a ReLU network start on for which stimuli."""
    return [(drive > 0).astype(float) for drive in _drives(task, start)]


def gates_hold(task: Task, weights: Weights, gates: Gates) -> np.ndarray:
    """(run, time): whether a ReLU network with these weights has exactly the gated activities."""
    hold = np.ones(weights.matrices[0].shape[:2], bool)
    for drive, gate in zip(_drives(task, weights), gates, strict=True):
        gap = np.abs(np.maximum(drive, 0) - gate[:, None] * drive).max(axis=(-2, -1))
        hold &= gap <= 1e-9 * np.abs(drive).max(axis=(-2, -1))
    return hold


def _drives(task: Task, weights: Weights) -> Iterator[np.ndarray]:
    """Each hidden layer's pre-activations in a ReLU network."""
    activity = task.inputs
    for matrix, bias in zip(weights.matrices[:-1], weights.biases, strict=False):
        drive = activity @ matrix.mT + (0 if bias is None else bias[..., None, :])
        yield drive
        activity = np.maximum(drive, 0)


def separate_pathways(problem: Problem) -> Iterator[Path]:
    """A closed form when no stimulus uses two pathways, so that each is a linear network of its own."""
    matrices, (hidden_bias, *later) = problem.start
    if (
        problem.gates is None
        or len(matrices) != 2
        or later[0] is not None
        or problem.rates
        or problem.task.mask is not None
    ):
        return
    (gates,), task = problem.gates, problem.task
    patterns, pathway = np.unique(gates[0].T > 0, axis=0, return_inverse=True)
    if (gates != gates[0]).any() or patterns.sum(axis=0).max() > 1:
        return
    first, second = matrices
    parts = []
    for index, on in enumerate(patterns):
        if not on.any():
            continue
        units, share = (
            pathway.ravel() == index,
            np.sqrt(on.mean()),
        )  # the loss still averages over all stimuli
        inputs, below = task.inputs[on], first[:, units]
        if hidden_bias is not None:
            inputs = np.column_stack([inputs, np.ones(len(inputs))])
            below = np.concatenate([below, hidden_bias[:, units, None]], -1)
        own = Task(share * inputs, share * task.targets[on])
        start = Weights([below, second[:, :, units]], [None, None])
        path = next(closed_forms(Problem(own, start, problem.times, problem.decay, problem.literal)), None)
        if path is None or len(path.runs) < len(first):
            return
        parts.append((np.flatnonzero(units), path))

    def weights(span: slice) -> Weights:
        joined = first if hidden_bias is None else np.concatenate([first, hidden_bias[..., None]], -1)
        fading = np.exp(-problem.decay * problem.times[span])[:, None, None]  # all that a silent unit does
        below, above = joined[:, None] * fading, second[:, None] * fading
        for units, path in parts:
            (lower, upper), _ = path.weights(span)
            below[:, :, units], above[..., units] = 0, 0
            below[:, :, units[: lower.shape[2]]], above[..., units[: lower.shape[2]]] = lower, upper
        inputs = first.shape[-1]
        return Weights([below[..., :inputs], above], [None if hidden_bias is None else below[..., -1], None])

    yield Path("closed_form", np.arange(len(first)), weights)
