"""Gradual learning with no mechanism: knowledge approaches a ceiling, ever more slowly."""

import functools
from typing import Any

import numpy as np

from dynamics.tasks.task import Task

from .cells import Cells, Levels, feature_levels
from .lanes import WIDTH, exp, if_above, kernel, lanes, larger, log, packed, smaller, unpacked
from .parameters import Parameter, Values
from .protocol import Learner, Readout
from .sequences import Sequences

SHAPE = Parameter(-1, 3, varies=False, typical=0.0)
GENERALISATION = Parameter(0, 1, varies=False, typical=0.0)
START = Parameter(-0.5, 0.9, varies=False, typical=0.0)
_RATIO = Parameter(0.03, 30, varies=False, typical=1.0)
_GAUSS = {count: np.polynomial.legendre.leggauss(count) for count in (1, 2, 4)}


class Exponential(Learner):
    """An exponential approach to the targets, with a rate and a ceiling for each level.

    The output is ceiling × target × (1 − exp(−rate × time)). ``speed_1``, ``ceiling_1`` and so on are relative to
    the last level's. By trial, each piece of feedback closes a share ``learning_rate`` × speed of the gap.

    Three more parameters are 0 unless they are given a value or a range, and the learner "flexible" frees them all:

    - ``shape`` ξ makes the curve 1 − (1 + ξ × rate × time)^(−1/ξ): a ramp at −1, and a power law above 0;
    - ``generalisation`` is the share of each step that spreads over stimuli with similar targets;
    - ``start`` is the share of the targets that is known from the outset.

    Examples
    --------
    >>> dy.learners.Exponential(speed_1=4, speed_2=2, ceiling_1=1, ceiling_2=1).course
    'gradual'
    """

    course = "gradual"

    def trial_parameters(self, seen: Sequences) -> dict[str, Any]:
        return {"learning_rate": Parameter(1e-4, 1, typical=0.1)} | _parameters(seen.levels)

    def trial_outputs(self, seen: Sequences, values: Values) -> np.ndarray:
        outputs = np.empty((len(values["run"]), len(seen.stimulus), len(seen.task.features), WIDTH))
        speeds, ceilings = _by_level(seen.levels, values)
        similarity = _similarity(seen.task) if values["generalisation"].any() else np.empty((0, 0))
        trials = seen.starts, seen.stimulus, seen.lessons, seen.questions.truth, seen.levels.index
        form = values["shape"], values["generalisation"], values["start"]
        _run(
            *trials,
            similarity,
            len(seen.task.stimuli),
            speeds * values["learning_rate"],
            ceilings,
            *form,
            outputs,
        )
        return outputs

    def block_parameters(self, task: Task) -> dict[str, Any]:
        return _parameters(feature_levels(task))

    def block_means(self, readout: Readout, values: Values, spans: np.ndarray, cells: Cells) -> np.ndarray:
        times, span, weights = _nodes(spans)
        stimuli, counts = cells.distinct
        clock = times[..., None] / values["learning_time"][:, :, None]
        shares = readout.means(_outputs(readout.task, values, clock, stimuli), stimuli, values)
        means = np.zeros((*clock.shape[:2], spans.shape[1], len(cells.sizes), WIDTH))
        _average(
            shares,
            span,
            weights,
            cells.index[stimuli],
            counts[:, None] / cells.sizes[cells.index[stimuli]],
            means,
        )
        return means

    def outputs_over_time(
        self, task: Task, values: Values, times: np.ndarray, shown: np.ndarray, seed: int
    ) -> np.ndarray:
        stimuli, parts = np.arange(len(task.stimuli)), []
        for first in range(0, len(times), WIDTH):
            own = slice(first, first + WIDTH)
            lanes_of = {name: packed(one[None, own]) for name, one in values.items()}
            outputs = _outputs(
                task, lanes_of, packed(times[own].T[None] / values["learning_time"][own]), stimuli
            )
            outputs = np.moveaxis(unpacked(outputs, len(times[own])), -1, 0).reshape(
                *times[own].shape, *task.targets.shape
            )
            parts.append(np.take_along_axis(outputs, shown[own, :, None, None], axis=2)[:, :, 0])
        return np.concatenate(parts)


def _parameters(levels: Levels) -> dict[str, Any]:
    ratios = {f"{kind}_{level}": _RATIO for kind in ("speed", "ceiling") for level in levels.names[:-1]}
    return ratios | {"shape": 0.0, "generalisation": 0.0, "start": 0.0}


def _by_level(levels: Levels, values: Values) -> list[np.ndarray]:
    """(level, group, person, lane) speeds and ceilings."""
    last = np.ones_like(values["shape"])
    return [
        np.stack([*(values[f"{kind}_{one}"] for one in levels.names[:-1]), last])
        for kind in ("speed", "ceiling")
    ]


@functools.lru_cache(maxsize=8)
def _similarity(task: Task) -> np.ndarray:
    """The products of the stimuli's targets, with a largest eigenvalue of 1. Without targets, all are alike."""
    targets = task.targets if task.targets.any() else np.ones((len(task.targets), 1))
    return targets @ targets.T / np.linalg.norm(targets, 2) ** 2


@functools.lru_cache(maxsize=8)
def _parts(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The distinct eigenvalues of `_similarity`, and the (eigenvalue, stimulus, feature) parts of the targets."""
    u, s, vt = np.linalg.svd(task.targets, full_matrices=False)
    values, tie = np.unique(((s / s[0]) ** 2).round(9), return_inverse=True)
    return values, np.stack([(u * s * (tie == one)) @ vt for one in range(len(values))])


def _nodes(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss's rule in each span, with more points early on: (person, node) times, and each node's span and weight."""
    starts, lengths = spans[..., 0], spans[..., 1] - spans[..., 0]
    late = np.min(starts / np.maximum(lengths, 1e-300), axis=0)
    counts = np.select([~lengths.any(axis=0) | (late >= 3.5), late >= 0.5], [1, 2], 4)
    points, weights = np.hstack([_GAUSS[count] for count in counts])
    span = np.repeat(np.arange(len(counts)), counts)
    return starts[:, span] + lengths[:, span] * (1 + points) / 2, span, weights / 2


def _outputs(task: Task, values: Values, clock: np.ndarray, stimuli: np.ndarray) -> np.ndarray:
    """(group, person × time × stimulus, feature, lane), at (group, person, time, lane) multiples of learning_time."""
    levels = feature_levels(task)
    eigenvalues, parts = _parts(task) if values["generalisation"].any() else (np.ones(1), task.targets[None])
    outputs = np.empty((*clock.shape[:3], len(stimuli), len(task.features), WIDTH))
    form = values["shape"], values["generalisation"], values["start"]
    _curve(
        np.ascontiguousarray(clock),
        eigenvalues,
        parts[:, stimuli].copy(),
        levels.index,
        *_by_level(levels, values),
        *form,
        outputs,
    )
    return outputs.reshape(len(clock), -1, len(task.features), WIDTH)


@kernel
def _curve(
    clock: Any,
    eigenvalues: Any,
    parts: Any,
    level: Any,
    speeds: Any,
    ceilings: Any,
    shape: Any,
    spread: Any,
    start: Any,
    outputs: Any,
) -> None:
    clock, speeds, ceilings, outputs = lanes(clock), lanes(speeds), lanes(ceilings), lanes(outputs)
    shape, spread, start = lanes(shape), lanes(spread), lanes(start)
    known = lanes(np.empty((len(parts), len(speeds), WIDTH)))
    for group, person, time in np.ndindex(clock.shape):
        xi, share = shape[group, person], spread[group, person]
        for part, own in np.ndindex(known.shape):
            x = (
                clock[group, person, time]
                * speeds[own, group, person]
                * (1 + share * (eigenvalues[part] - 1))
            )
            hazard = if_above(xi * xi, 1e-16, log(larger(1 + xi * x, 0.0)) / xi, x)
            known[part, own] = ceilings[own, group, person] * (
                1 - (1 - start[group, person]) * exp(0.0 - hazard)
            )
        for stimulus in range(parts.shape[1]):
            for feature in range(parts.shape[2]):
                output = 0.0
                for part in range(len(parts)):
                    output += parts[part, stimulus, feature] * known[part, level[feature]]
                outputs[group, person, time, stimulus, feature] = output


@kernel
def _average(shares: Any, span: Any, weights: Any, classes: Any, cell_weights: Any, means: Any) -> None:
    shares, means = lanes(shares), lanes(means)
    for group in range(len(means)):
        for person, node, stimulus in np.ndindex(means.shape[1], len(span), len(classes)):
            row = (person * len(span) + node) * len(classes) + stimulus
            for feature in range(classes.shape[1]):
                weight = weights[node] * cell_weights[stimulus, feature]
                means[group, person, span[node], classes[stimulus, feature]] += (
                    weight * shares[group, row, feature]
                )


@kernel
def _run(
    starts: Any,
    stimulus: Any,
    lessons: Any,
    truth: Any,
    level: Any,
    similarity: Any,
    stimuli: int,
    rates: Any,
    ceilings: Any,
    shape: Any,
    spread: Any,
    start: Any,
    outputs: Any,
) -> None:
    rates, ceilings, outputs = lanes(rates), lanes(ceilings), lanes(outputs)
    shape, spread, start = lanes(shape), lanes(spread), lanes(start)
    known, lessons_had = lanes(np.empty((stimuli, len(level), WIDTH))), np.empty((stimuli, len(level)))
    for group, person in np.ndindex(shape.shape):
        lessons_had[:], given, share = 0, start[group, person], spread[group, person]
        for other, feature in np.ndindex(known.shape):
            known[other, feature] = 0.0
        for trial in range(starts[person], starts[person + 1]):
            shown = stimulus[trial]
            for feature in range(len(level)):
                now = (1 - given) * known[shown, feature] + given * truth.rows[truth.index[trial], feature]
                outputs[group, trial, feature] = ceilings[level[feature], group, person] * now
                target = lessons.rows[lessons.index[trial], feature]
                if not np.isnan(target):
                    rate = rates[level[feature], group, person]
                    slowing = larger(1 + shape[group, person] * rate * lessons_had[shown, feature], 1e-9)
                    step = smaller(rate / slowing, 1.0) * (target - known[shown, feature])
                    lessons_had[shown, feature] += 1
                    known[shown, feature] += (1 - share) * step
                    for other in range(len(similarity)):
                        known[other, feature] += similarity[shown, other] * (share * step)
