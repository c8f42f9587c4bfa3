"""A network's mean responses, simulated once on a grid of initial variances and sharpnesses.

Each curve's clock is divided by its own learning time. Curves of neighbouring variances then nearly
coincide, so interpolation through a few of them is accurate, and a fit has no long ridge to follow.
"""

import functools
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba.extending import register_jitable
from scipy.interpolate import CubicSpline

from dynamics.core.errors import InputError
from dynamics.core.progress import progress
from dynamics.core.threads import in_threads
from dynamics.networks.initialisation import initial_weights
from dynamics.tasks.task import Task

from .cells import Cells
from .lanes import WIDTH, kernel
from .parameters import Parameter, Values
from .protocol import Readout
from .trajectory import MAX_EPOCHS, Training

VARIANCES = Parameter(1e-8, 10, varies=False)
SHARPNESSES = np.geomspace(0.5, 64, 12)
MAX_TASK_CELLS = 20_000
SEED = 1961  # not a seed that anyone's data are likely to share
# log10 of init_variance, closer where the curves change faster.
_GRID = np.array(
    [-8.0, -6.5, -5.2, -4.1, -3.2, -2.5, -1.9, -1.4, -1.0, -0.6, -0.3, 0.0, 0.25, 0.5, 0.75, 1.0]
)
# Times, in learning times, are _KNEE × sinh(_STEP × n): evenly spaced early on, and then in proportion.
_KNEE, _STEP, _TIMES = 0.15, 0.07, 120
_MOMENT = 0.004  # the half width, in steps of that grid's unit, over which a single moment is averaged


@dataclass(eq=False)
class Bank:
    """`areas` is the integral over time of the mean response less its `ends`, so that any span is a difference."""

    variances: np.ndarray  # (variance,), ascending
    learning_times: np.ndarray  # (variance,), in gradient-flow time
    areas: np.ndarray  # (variance, sharpness, time, stimulus, feature)
    ends: np.ndarray  # (variance, sharpness, stimulus, feature)
    runs: int  # that each curve is the mean of
    _tables: MutableMapping[Cells, tuple[np.ndarray, np.ndarray]] = field(default_factory=WeakKeyDictionary)

    def flow_time(self, variance: np.ndarray) -> np.ndarray:
        """The learning time at any variance."""
        if len(self.variances) == 1:
            return np.full(np.shape(variance), self.learning_times[0])
        return np.exp(
            CubicSpline(np.log(self.variances), np.log(self.learning_times))(
                np.log(np.maximum(variance, self.variances[0]))
            )
        )

    def means(self, values: Values, spans: np.ndarray, cells: Cells) -> np.ndarray:
        """`Learner.block_means`."""
        if (table := self._tables.get(cells)) is None:
            table = self._tables[cells] = cells.means(self.areas), cells.means(self.ends)
        time = values["learning_time"]
        grids = np.log(np.maximum(self.variances, 1e-300)), np.log(SHARPNESSES[: table[0].shape[1]])
        places = np.log(np.maximum(values["init_variance"], 1e-300)), np.log(values.get("sharpness", time))
        means = np.empty((*time.shape[:2], spans.shape[1], len(cells.sizes), WIDTH))
        _interpolate(*table, *grids, *places, time, spans, means)
        return means


def check_size(task: Task) -> None:
    """Refuse a task that is too large, or empty, for a fit by block."""
    if task.targets.size > MAX_TASK_CELLS:
        raise InputError(
            f"A fit by block takes tasks of up to {MAX_TASK_CELLS:,} stimuli × features, not {task.targets.size:,}."
        )
    if not task.targets.any() or not task.inputs.any():
        raise InputError(f"The task {task.name!r} has nothing to learn: its inputs or targets are all zero.")


@functools.lru_cache(maxsize=12)
def make_bank(training: Training, readout: Readout, low: float, high: float) -> Bank:
    """The curves for variances from `low` to `high`. Those that learn too slowly to simulate are left out."""
    check_size(readout.task)
    inner = 10.0 ** _GRID[(1.1 * low < 10.0**_GRID) & (high / 1.1 > 10.0**_GRID)]
    found = {}
    with progress(len(inner) + 2, "Simulating networks") as advance:
        for variance in sorted({low, high, *inner}, reverse=True):
            if curve := _curve(training.at(variance), readout):
                found[variance] = curve
            elif found:
                break
            advance()
    if not found:
        raise InputError(
            f"This network does not finish learning {readout.task.name!r} within {MAX_EPOCHS:,} epochs. "
            "Use fewer layers, or inputs and targets of a more even scale."
        )
    times, areas, ends = zip(*reversed(found.values()), strict=True)
    return Bank(
        np.array(sorted(found)), np.array(times), np.stack(areas), np.stack(ends), _runs(readout.task)
    )


def _runs(task: Task) -> int:
    return int(np.clip(2**13 // task.targets.size // 8 * 8, 8, 256))


def _curve(training: Training, readout: Readout) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The learning time, and the `Bank`'s areas and ends for one variance."""
    task, network = readout.task, training.network
    runs = _runs(task)
    weights = initial_weights(task, network, runs, SEED)
    if network.init in ("gaussian", "orthogonal", "authors"):
        # Pairs that differ in the last layer's sign cancel the random first outputs in the mean.
        for parts in weights:
            for layer, part in enumerate(parts):
                if part is not None:
                    half = part[: runs // 2]
                    parts[layer] = np.concatenate([half, -half if layer == len(parts) - 1 else half])
    path = training.follow(task, weights, records=8)
    if not path.finished:
        return None
    shares = _mean_responses(readout, path.outputs)
    times = np.minimum(_KNEE * np.sinh(_STEP * np.arange(_TIMES)), path.times[-1] / path.learning_time)
    areas = CubicSpline(path.times / path.learning_time, np.eye(len(path.times))).antiderivative()(times)
    # Rounding keeps subnormal numbers, which are slow, out of the tables.
    shares = ((shares + 1e-6) - 1e-6).astype(np.float32)
    gaps = (shares - shares[:, -1:]).reshape(*shares.shape[:2], -1)
    areas = (areas.astype(np.float32) @ gaps).reshape(len(shares), _TIMES, *task.targets.shape)
    return path.learning_time, areas, shares[:, -1]


def _mean_responses(readout: Readout, outputs: np.ndarray) -> np.ndarray:
    """(sharpness, time, stimulus, feature): the mean over runs. A lane holds one run at one time."""
    if readout.response is None:
        return outputs.mean(axis=0, dtype=float)[None]
    runs, times, stimuli, features = outputs.shape
    rows = outputs.swapaxes(0, 1).reshape(-1, stimuli, features)
    rows = np.resize(rows, (-(-len(rows) // WIDTH), WIDTH, stimuli, features))
    rows = np.ascontiguousarray(np.moveaxis(rows, 1, -1), float)

    def mean(sharpness: float) -> np.ndarray:
        values = {
            "sharpness": np.full((len(rows), 1, WIDTH), sharpness),
            "lapse": np.zeros((len(rows), 1, WIDTH)),
        }
        shares = readout.means(rows, np.arange(stimuli), values)
        eights = shares.reshape(len(rows), -1, WIDTH // 8, 8) @ np.full(8, 1 / runs)
        return (
            eights.swapaxes(1, 2)
            .reshape(-1, stimuli, features)[: times * runs // 8]
            .reshape(times, -1, stimuli, features)
            .sum(axis=1)
        )

    return np.stack(in_threads(mean, SHARPNESSES))


@register_jitable(forceinline=True, _nrt=False)
def _cubic(grid: Any, x: float, weights: Any) -> tuple[int, int]:
    """Lagrange's weights for up to four points of a grid around x. Gives the first point, and how many."""
    x, count, first = min(max(x, grid[0]), grid[-1]), min(4, len(grid)), 0
    while first + count < len(grid) and x > grid[first + 2]:
        first += 1
    for one in range(count):
        above = below = 1.0
        for other in range(count):
            if other != one:
                above, below = (
                    above * (x - grid[first + other]),
                    below * (grid[first + one] - grid[first + other]),
                )
        weights[one] = above / below
    return first, count


@kernel
def _interpolate(
    areas: Any,
    ends: Any,
    variances: Any,
    sharpnesses: Any,
    variance: Any,
    sharpness: Any,
    time: Any,
    spans: Any,
    means: Any,
) -> None:
    classes, flat = areas.shape[3], areas.reshape(-1)
    across, down, window = np.empty(4), np.empty(4), np.empty(4 * classes, np.float32)
    rows, weights = np.empty(16, np.uint64), np.empty(16, np.float32)
    end, area = np.empty(classes), np.empty((2, classes))
    for group, person, lane in np.ndindex(time.shape):
        first, count = _cubic(variances, variance[group, person, lane], across)
        left, width = _cubic(sharpnesses, sharpness[group, person, lane], down)
        end[:], speed, previous = 0, 1 / time[group, person, lane], -1.0
        for corner in range(count * width):
            a, b = divmod(corner, width)
            rows[corner] = ((first + a) * len(sharpnesses) + left + b) * _TIMES * classes
            weights[corner] = across[a] * down[b]
            for own in range(classes):
                end[own] += across[a] * down[b] * ends[first + a, left + b, own]
        for span in range(spans.shape[1]):
            start, stop = spans[person, span, 0] * speed, spans[person, span, 1] * speed
            if stop == start:
                start, stop = (
                    max(0.0, start - _MOMENT * (start + _KNEE)),
                    stop + _MOMENT * (start + _KNEE * (start > 0) + 1e-3),
                )
            for own in range(classes):
                area[0, own] = area[1, own]
            for side in range(start == previous, 2):
                x = (stop if side else start) / _KNEE
                place = min(np.log(x + np.sqrt(1 + x * x)) / _STEP, _TIMES - 1.0)
                step = min(max(int(place) - 1, 0), _TIMES - 4)
                window[:], u = 0, place - step
                for corner in range(count * width):
                    row, weight = rows[corner] + np.uint64(step * classes), weights[corner]
                    for own in range(np.uint64(4 * classes)):
                        window[own] += weight * flat[row + own]
                for own in range(classes):
                    outer = u * window[3 * classes + own] - (u - 3) * window[own]
                    inner = (u - 2) * window[classes + own] - (u - 1) * window[2 * classes + own]
                    area[side, own] = outer * (u - 1) * (u - 2) * (1 / 6) + inner * u * (u - 3) * 0.5
            previous, scale = stop, 1 / (stop - start)
            for own in range(classes):
                means[group, person, span, own, lane] = end[own] + (area[1, own] - area[0, own]) * scale
