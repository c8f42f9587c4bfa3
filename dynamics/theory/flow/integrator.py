"""Gradient flow by the DOP853 pair, for many runs at once, each with step sizes of its own.

A run's steps depend neither on the other runs nor on the times asked for. Late times cost little:
a run stops once it has come to rest, and one that creeps on is handed to an implicit method.
"""

import numpy as np

from dynamics.core.errors import InputError

from .field import Field
from .stiff import LARGEST_STIFF, StiffRun, at_rest
from .tableau import DENSE, ERRORS, STAGES

TOLERANCE = 1e-10
# In units of 1 / (the Hessian's norm). The pair is stable to 6.39, and staying inside that damps the fast
# directions. Below the smaller figure the error estimate is rounding noise.
LONGEST_STEP, SAFE_STEP = 5.6, 0.02
MOST_STEPS = 200_000


def _interpolant() -> np.ndarray:
    """Hairer's dense output, as combinations of the 16 slopes times the step."""
    step, begin, end = STAGES[12], np.eye(16)[0], np.eye(16)[12]
    return np.vstack([step, begin - step, 2 * step - begin - end, DENSE])


INTERPOLANT = _interpolant()


class Integrator:
    """Follows `field` from its start. `states` must be called with ever later times, up to `end`."""

    def __init__(self, field: Field, end: float) -> None:
        self.field, self.end = field, end
        runs, count = field.start.shape
        # Row 0 is the state and the rest are slopes, so that a stage is one product for each run.
        self.work, self.trial = np.zeros((runs, 17, count)), np.empty((runs, count))
        self.views = [field.views(self.work[:, row]) for row in range(17)], field.views(self.trial)
        self.work[:, 0], self.work[:, 1] = field.start, field(field.start)

        sizes = field.sizes(field.start)
        self.floor = np.maximum(sizes, 1e-8 * sizes.max(axis=1, keepdims=True) + 1e-150)
        self.probe = np.tile(np.sin(np.arange(count) ** 2 + 1.0), (runs, 1))
        for _ in range(3):
            self._measure_stiffness()
        self.time, self.step = np.zeros(runs), 0.1 / self.stiffness
        self.steps = np.zeros(runs, int)
        # The last step that was interpolated: from `since`, of `length`, with these coefficients.
        self.since, self.length, self.curve = np.zeros(runs), np.ones(runs), np.zeros((runs, 8, count))
        self.curve[:, 0] = field.start
        self.stiff: dict[int, StiffRun] = {}
        self._stop(np.count_nonzero(self.work[:, 1], axis=1) == 0)

    def states(self, t: np.ndarray) -> np.ndarray:
        """(run, time, parameter) at ascending times."""
        out = np.empty((len(self.time), len(t), self.trial.shape[1]))
        done = np.zeros(len(self.time), int)
        while True:
            done = self._interpolate(t, done, out)
            if (done == len(t)).all():
                break
            self._advance(np.where(done < len(t), t[np.minimum(done, len(t) - 1)], np.nan))
        for run, solver in self.stiff.items():
            for index in np.flatnonzero(t > solver.begun):
                out[run, index] = solver.state(t[index])
        return out

    def _interpolate(self, t: np.ndarray, done: np.ndarray, out: np.ndarray) -> np.ndarray:
        reached = np.searchsorted(t, self.time, side="right")
        if (most := (reached - done).max()) > 0:
            index = done[:, None] + np.arange(most)
            share = (t[np.minimum(index, len(t) - 1)] - self.since[:, None]) / self.length[:, None]
            share = np.clip(share, 0, 1)
            basis = np.cumprod(np.stack([np.ones_like(share), *[share, 1 - share] * 3, share], -1), axis=-1)
            runs, places = np.nonzero(index < reached[:, None])
            out[runs, index[runs, places]] = (basis @ self.curve)[runs, places]
        return reached

    def _advance(self, wanted: np.ndarray) -> None:
        """Try one step of each run that has a next time `wanted`."""
        active, work = ~np.isnan(wanted), self.work
        h = np.where(active, np.minimum(self.step, LONGEST_STEP / self.stiffness), 0.0)
        mixes = np.concatenate([np.ones((len(h), 16, 1)), h[:, None, None] * STAGES], axis=-1)
        with np.errstate(over="ignore", invalid="ignore"):
            self._stages(mixes, range(1, 13))
            state, scale = self.trial.copy(), np.maximum(self.field.sizes(self.trial), self.floor)
            fifth, third = np.vecdot(errors := ERRORS @ work[:, 1:14] / scale[:, None], errors).T
            error = np.fmin(h * fifth / np.sqrt(fifth + 0.01 * third + 1e-300) / TOLERANCE, 1e30)
        safe = (h * self.stiffness < SAFE_STEP) & (error < 1e4)
        error = np.where(safe, np.minimum(error, 0.1), error)
        accepted = active & (error <= 1)
        self.step = np.where(active, h * np.clip(0.85 * (error + 1e-30) ** (-1 / 8), 0.2, 5), self.step)

        if (passed := accepted & (self.time + h >= wanted)).any():
            with np.errstate(over="ignore", invalid="ignore"):
                self._stages(mixes, range(13, 16))
            rows = slice(None) if passed.all() else passed
            self.curve[rows, 1:] = (h[rows, None, None] * INTERPOLANT) @ work[rows, 1:]
            self.curve[passed, 0] = work[passed, 0]
            self.since[passed], self.length[passed] = self.time[passed], h[passed]
        work[accepted, 0], work[accepted, 1] = state[accepted], work[accepted, 13]
        self.time += h * accepted
        self.steps += active
        # The stiffness changes slowly, unless a step has just failed or grown much.
        if (due := active & ((self.steps % 4 == 0) | ~accepted | (error < 1e-3))).any():
            self._measure_stiffness(due)
        if (free := accepted & ~passed).any():
            self._leave(free, scale, h)

    def _stages(self, mixes: np.ndarray, stages: range) -> None:
        slopes, trial = self.views
        for stage in stages:
            np.matmul(mixes[:, stage, None, : stage + 1], self.work[:, : stage + 1], out=self.trial[:, None])
            self.field.velocity(trial, slopes[stage + 1])

    def _measure_stiffness(self, moved: np.ndarray | None = None) -> None:
        """One more round of power iteration on the Hessian, by a finite difference."""
        state, slope = self.work[:, 0], self.work[:, 1]
        nudge = 1e-7 * np.maximum(_length(state), 1e-3)
        change = self.field(state + self.probe * (nudge / _length(self.probe))[:, None]) - slope
        stiffness = np.maximum(_length(change) / nudge, 1e-100)
        if moved is None:
            self.stiffness, moved = stiffness, np.ones(len(state), bool)
        np.copyto(self.stiffness, stiffness, where=moved)
        np.copyto(
            self.probe, change / (nudge * stiffness)[:, None], where=(moved & (stiffness > 1e-100))[:, None]
        )

    def _leave(self, free: np.ndarray, scale: np.ndarray, h: np.ndarray) -> None:
        """Stop the runs that are at rest, and hand over those that would take too many more steps."""
        self._stop(free & at_rest(self.field, self.work[:, 1], scale, self.stiffness))
        count = self.trial.shape[1]
        # An implicit solution costs about this many steps, so waiting as long at most doubles the work.
        patience = 600 + count**2 // 100 if count <= LARGEST_STIFF else MOST_STEPS
        for run in np.flatnonzero(
            free & (self.steps > patience) & (self.end - self.time > patience * h)
        ).tolist():
            if count > LARGEST_STIFF:
                raise InputError(
                    f"This network is still moving at time {self.time[run]:.3g} (epochs times learning rate), "
                    f"and with over {LARGEST_STIFF:,} free weights it cannot be followed to {self.end:.3g}. "
                    "Ask for earlier epochs, or use init='balanced' or method='small_weights'."
                )
            start = self.work[run, 0].copy()
            self.stiff[run] = StiffRun(
                self.field, run, self.time[run], start, self.floor[run], self.stiffness[run]
            )
            self._stop(np.arange(len(h)) == run)

    def _stop(self, runs: np.ndarray) -> None:
        if runs.any():
            self.curve[runs], self.time[runs] = 0.0, np.inf
            self.curve[runs, 0] = self.work[runs, 0]


def _length(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ri,ri->r", rows, rows))
