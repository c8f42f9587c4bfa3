"""Online learning from a teacher, by the equations of the overlaps (Saad and Solla 1995).

With N inputs, a step at rate η/N moves the overlaps Q = W Wᵀ and R = W Bᵀ by O(1/N), so for large N they follow
their mean. Write h for the hidden sums of student and teacher together, c for their readouts with the student's
negated, e = Σ c g(h) + noise for the error, and δₖ = g′(hₖ) Σₒ vₒₖ eₒ. Then in each step

    ΔRₖₙ = r₁ E[δₖ hₙ],   ΔQₖₗ = r₁ E[δₖ hₗ + δₗ hₖ] + r₁² N E[δₖ δₗ] / batch,   Δvₒₖ = r₂ E[eₒ g(hₖ)].
"""

import functools
import inspect
from typing import Any

import numpy as np

from dynamics.core.errors import InputError
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.records import Recording, noise_floor
from dynamics.networks.teachers import Teacher, overlap_error

from . import generated

MOST_UNITS = 40  # of student and teacher together: a step of the integration costs their fourth power


def follow_overlaps(recording: Recording) -> dict[str, np.ndarray]:
    """Fill a recording from the overlaps with which each run of `simulate` starts."""
    _check(recording)
    schedule, values = recording.schedule, recording.allocate()
    for run in range(recording.runs):
        matrices = initial_weights(schedule.first, recording.network, 1, recording.descent.seed, run).matrices
        first, readout = _two_layers([matrix[0] for matrix in matrices])
        equations = _Equations(recording, len(first))
        state = np.concatenate(
            [(first @ np.vstack([first, recording.teacher_units]).T).ravel(), readout.ravel()]
        )
        own_phase = schedule.phase_of(recording.epochs)
        for number, phase in enumerate(schedule.phases[: own_phase[-1] + 1]):
            marks = np.flatnonzero(own_phase == number)
            steps = np.append(recording.epochs[marks], min(phase.stop, recording.epochs[-1])) - phase.start
            *states, state = equations.solve(phase.source, state, steps)
            for name, value in equations.records(
                phase.source, np.reshape(states, (len(marks), len(state)))
            ).items():
                if name in values:
                    values[name][run, marks] = value
    return values


def _check(recording: Recording) -> None:
    network, descent, sources = recording.network, recording.descent, recording.schedule.sources
    networks = [network, *(source.network for source in sources if isinstance(source, Teacher))]
    kinds = {"linear" if one.linear else one.activation for one in networks}
    for unmet, need in (
        (len(networks) <= len(sources), "test sets that are teachers too"),
        (kinds not in ({"linear"}, {"erf"}), "erf units in both student and teacher, or linear ones"),
        (
            any(one.depth > 2 or any(one.biased) or one.output != "linear" for one in networks),
            "at most one hidden layer, no biases and linear outputs",
        ),
        (descent.momentum, "no momentum"),
        (
            "weights" in recording.names,
            "record='overlaps' in place of 'weights', which depend on the very examples",
        ),
    ):
        if unmet:
            raise InputError(f"No theory applies: that of online learning needs {need}. Use simulate.")
    if (units := network.shapes(sources[0])[0][0] + len(recording.teacher_units)) > MOST_UNITS:
        raise InputError(
            f"The overlaps are followed for up to {MOST_UNITS} units of student and teachers, not {units}."
        )


def _two_layers(matrices: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A shallow network is one whose readout is the identity."""
    return matrices[0], matrices[1] if len(matrices) > 1 else np.eye(len(matrices[0]))


@functools.cache
def _average(activation: str, name: str) -> tuple[Any, list[str]]:
    """One of `gaussian_averages` in numpy, and the covariances that it takes."""
    function = getattr(generated, f"{activation}_{name}")
    return function, list(inspect.signature(function).parameters)


class _Equations:
    """The state is [Q, R], with R over the units of all teachers, and then the student's readout."""

    def __init__(self, recording: Recording, width: int) -> None:
        self.recording, self.width, self.descent = recording, width, recording.descent
        self.activation = "linear" if recording.network.linear else "erf"
        self.overlaps = recording.teacher_units @ recording.teacher_units.T
        self.readouts, start = {}, 0
        for teacher in recording.schedule.sources:
            own = _two_layers(teacher.weights.matrices)[1]
            self.readouts[teacher] = np.pad(own, [(0, 0), (start, len(self.overlaps) - start - own.shape[1])])
            start += own.shape[1]

    def _parts(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lead, count = state.shape[:-1], self.width * (self.width + len(self.overlaps))
        rows = state[..., :count].reshape(*lead, self.width, count // self.width)
        return (
            rows[..., : self.width],
            rows[..., self.width :],
            state[..., count:].reshape(*lead, (state.shape[-1] - count) // self.width, self.width),
        )

    def solve(self, teacher: Any, state: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(step, state) after each of these ascending numbers of steps."""
        from scipy.integrate import solve_ivp

        if not steps[-1]:
            return np.tile(state, (len(steps), 1))
        wanted, places = np.unique(steps, return_inverse=True)
        with np.errstate(all="ignore"):
            solved = solve_ivp(
                lambda _, now: self._change(teacher, now),
                (0, steps[-1]),
                state,
                "LSODA",
                wanted,
                rtol=1e-9,
                atol=1e-12,
            )
        if not solved.success or not np.isfinite(solved.y).all():
            raise InputError(f"The overlaps diverge at learning_rate={self.descent.rate:g}. Lower it.")
        return solved.y.T[places]

    def _change(self, teacher: Any, state: np.ndarray) -> np.ndarray:
        (q, r, readout), own, descent = self._parts(state), np.arange(self.width), self.descent
        covariance, seen = np.block([[q, r], [r.T, self.overlaps]]), teacher.observed[:, None]
        error = seen * np.hstack([-readout, self.readouts[teacher]])
        back, used = readout.T @ error, np.flatnonzero(error.any(axis=0))

        def mean(name: str, *axes: np.ndarray) -> np.ndarray:
            """One of the Gaussian integrals, for every combination of these units."""
            units, (function, entries) = np.ix_(*axes), _average(self.activation, name)
            value = function(
                **{entry: covariance[units[int(entry[1]) - 1], units[int(entry[2]) - 1]] for entry in entries}
            )
            return np.broadcast_to(value, tuple(map(len, axes)))

        every, weight = np.arange(len(covariance)), back[:, used]
        drift = np.einsum("ki,kni->kn", weight, mean("drift", own, every, used))
        spread = np.einsum("ki,lj,klij->kl", weight, weight, mean("spread", own, own, used, used))
        spread += teacher.noise**2 * readout.T @ (seen * readout) * mean("slopes", own, own)
        first, last, decay = descent.rates[0], sum(descent.rates[1:]), descent.weight_decay
        change = first * (drift - decay * covariance[own])
        change[:, own] += change[:, own].T + first**2 * teacher.inputs / (descent.batch_size or 1) * spread
        return np.concatenate(
            [change.ravel(), last * (error[:, used] @ mean("product", used, own) - decay * readout).ravel()]
        )

    def records(self, teacher: Any, states: np.ndarray) -> dict[str, np.ndarray]:
        q, r, readout = self._parts(states)

        def error(one: Any) -> np.ndarray:
            seen = one.observed[:, None]
            return overlap_error(
                self.activation, q, r, self.overlaps, seen * readout, seen * self.readouts[one]
            )

        tests = np.stack([error(one) for one in self.recording.schedule.tests.values()], axis=-1)
        return {
            "loss": error(teacher) + noise_floor(teacher),
            "test_loss": tests,
            "student_overlap": q,
            "teacher_overlap": r,
        }
