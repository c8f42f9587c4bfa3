"""Gradient flow measured by simulation: the limit of ever smaller learning rates."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.stability import safe_learning_rate
from dynamics.simulation.simulating import simulate
from dynamics.tasks.task import Task

RECORDS = 48
MOST_STEPS = 2**22  # of one simulation
PRECISION = 1e-5  # the share of a curve's size to which the limit is sought
NOISE = 1e-9  # the share of the largest curve below which another is rounding error


class Limit(NamedTuple):
    times: np.ndarray
    values: xr.DataArray  # time first
    error: np.ndarray  # for each curve: how far it may be from the limit
    size: np.ndarray  # for each curve: its largest value


def flow_limit(task: Task, network: Network, variable: str, options: dict[str, Any]) -> Limit:
    """Halve the rate again and again, and extrapolate to 0 by Richardson's method, until that settles."""
    shares = np.asarray(options.pop("learning_rate", 1.0), float)
    rate = (
        safe_learning_rate(
            task, network, initial_weights(task, network), weight_decay=options.get("weight_decay", 0.0)
        )
        / 2
    )

    def run(rate: float, marks: np.ndarray, name: str) -> xr.DataArray:
        record = "weights" if name.startswith(("weights_", "bias_")) else name
        rates = (rate * shares / shares.max()).tolist()
        return simulate(
            task, network, learning_rate=rates, epochs=marks, record=record, threads=1, **options
        )[name].isel(run=0, drop=True)

    marks = _marks(lambda marks: run(rate, marks, "loss").values)
    times, estimates = rate * marks, list[np.ndarray]()
    for halvings in range(int(math.log2(MOST_STEPS / marks[-1])) + 1):
        found = run(rate / 2**halvings, marks * 2**halvings, variable)
        # Each column of the table removes one more power of the rate. Beyond four they only magnify rounding.
        row = [found.values]
        for order, coarser in enumerate(estimates[:4], start=1):
            row.append(row[-1] + (row[-1] - coarser) / (2**order - 1))
        size = abs(row[-1]).max(axis=0)
        floor = NOISE * size.max(initial=0)
        error = abs(row[-1] - estimates[-1]).max(axis=0) if estimates else np.full(size.shape, np.inf)
        estimates = row
        if halvings > 1 and (error <= PRECISION * size + floor).all():
            break
    return Limit(times, found.copy(data=estimates[-1]), error + floor, size)


def _marks(loss: Any) -> np.ndarray:
    """Epochs that cover all the learning: up to twice the last at which the loss still moves."""
    pilot = np.unique(np.geomspace(1, MOST_STEPS // 128, 150).round().astype(int))
    values = loss(np.append(0, pilot))
    moving = np.flatnonzero(abs(values[1:] - values[-1]) > 1e-4 * np.ptp(values))
    end = min(pilot[-1], 2 * max(pilot[moving[-1]] if len(moving) else 0, RECORDS))
    return np.unique(np.round([*np.linspace(0, end, RECORDS), *np.geomspace(1, end, RECORDS // 2)])).astype(
        int
    )
