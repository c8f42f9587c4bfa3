"""A balanced mode of three or more layers. Its solution is implicit, so a clock is tabulated and inverted."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from . import generated

# Cubic interpolation on this grid is good to about 1e-11. By x = 40 a mode has converged in float64.
STEP, CONVERGED = 1 / 256, 40
NODES, WEIGHTS = np.polynomial.legendre.leggauss(3)


class Chart(NamedTuple):
    """Coordinates x for one kind of start: see `symbolic.stable_forms.deep_charts`."""

    ratio: Callable[..., np.ndarray]
    clock: Callable[..., np.ndarray]
    position: Callable[[np.ndarray], np.ndarray]  # the inverse of `ratio`


BELOW = Chart(generated.deep_below_ratio, generated.deep_below_clock, lambda r: np.log(r) - np.log1p(-r))
ABOVE = Chart(generated.deep_above_ratio, generated.deep_above_clock, lambda r: -np.log(r - 1))
NEGATIVE = Chart(generated.deep_negative_ratio, generated.deep_negative_clock, lambda r: -np.log(-r))


def deep_strength(t: np.ndarray, s: np.ndarray, d: np.ndarray, a0: np.ndarray, depth: int) -> np.ndarray:
    """The strength at time t. Arguments broadcast."""
    null = s <= 1e-100 * d * np.abs(a0)
    shape = np.broadcast_shapes(t.shape, null.shape)
    final = np.where(null, 1.0, s / d)
    strength = np.array(np.broadcast_to(a0, shape))
    if null.any():
        np.copyto(strength, generated.deep_null_strength(D=depth, a0=a0, d=d, t=t), where=null)
    start = np.where(null, 0.0, a0 / final)
    elapsed = np.broadcast_to(_speed(s, final, depth) * t, shape)
    for chart, members, x0 in _charts(start):
        grid, clock, slope = table = _table(chart, depth, x0)
        begun = np.zeros(start.shape)
        begun[members] = _read(chart, depth, table, x0)
        chosen = np.broadcast_to(members, shape)
        now = np.minimum(np.broadcast_to(begun, shape)[chosen] + elapsed[chosen], clock[-1])
        left = np.clip(np.searchsorted(clock, now) - 1, 0, len(grid) - 2)
        span = clock[left + 1] - clock[left]
        u = (now - clock[left]) / span
        bend = (1 - u) * (span / slope[left] - STEP) - u * (span / slope[left + 1] - STEP)
        x = grid[left] + u * (STEP + (1 - u) * bend)
        strength[chosen] = np.broadcast_to(final, shape)[chosen] * chart.ratio(x=x)
    return strength


def deep_time(s: np.ndarray, d: np.ndarray, a0: np.ndarray, fraction: np.ndarray, depth: int) -> np.ndarray:
    """When a mode that starts in (0, fraction · s/d) reaches that fraction. Arguments have one shape."""
    x = BELOW.position(np.stack([a0 * d / s, fraction]))
    begun, ended = _read(BELOW, depth, _table(BELOW, depth, x), x)
    return (ended - begun) / _speed(s, s / d, depth)


def _speed(s: np.ndarray, final: np.ndarray, depth: int) -> np.ndarray:
    return depth * s * final ** (1 - 2 / depth)


def _charts(start: np.ndarray) -> Iterator[tuple[Chart, np.ndarray, np.ndarray]]:
    """Group the starts a0 / (s/d) that move: those at 0 or 1 stay there."""
    tiny = 1e-280
    for chart, members in (
        (BELOW, (start > tiny) & (start < 1)),
        (ABOVE, start > 1),
        (NEGATIVE, start < -tiny),
    ):
        if members.any():
            yield chart, members, chart.position(start[members])


def _table(chart: Chart, depth: int, x: np.ndarray) -> np.ndarray:
    low, high = 8 * np.floor(min(x.min(), 0) / 8) - 8, 8 * np.ceil(max(x.max(), 0) / 8) + CONVERGED
    return _tabulate(chart, depth, low, high)


@lru_cache(maxsize=16)
def _tabulate(chart: Chart, depth: int, low: float, high: float) -> np.ndarray:
    """(3, node): x, the clock's reading and its slope."""
    grid = np.arange(low, high + STEP, STEP)
    ticks = _integral(chart, depth, grid[:-1], grid[1:])
    # Sums run outwards from where the clock is slowest, so that small ticks are not lost in large sums.
    origin = round(-low / STEP) if chart is BELOW else 0
    before, after = np.cumsum(ticks[:origin][::-1])[::-1], np.cumsum(ticks[origin:])
    return np.stack([grid, np.concatenate([-before, [0.0], after]), chart.clock(D=depth, x=grid)])


def _read(chart: Chart, depth: int, table: np.ndarray, x: np.ndarray) -> np.ndarray:
    grid, clock, _ = table
    left = ((x - grid[0]) / STEP).astype(int)
    return clock[left] + _integral(chart, depth, grid[left], x)


def _integral(chart: Chart, depth: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    half = (end - start) / 2
    return half * (chart.clock(D=depth, x=start[..., None] + half[..., None] * (1 + NODES)) @ WEIGHTS)
