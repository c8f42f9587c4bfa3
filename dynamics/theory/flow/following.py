"""Gradient flow through the phases of a schedule, from the weights with which `simulate` starts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dynamics.core.progress import progress
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Weights
from dynamics.networks.records import DEFAULT, Recording
from dynamics.tasks.task import Task

from .choice import choose_paths
from .frame import task_frame
from .gates import gates_hold, initial_gates
from .paths import Path, Problem, known_imbalance
from .readout import from_modes, from_reduced

# Numbers handled at once, as weights of a batch of runs and as its records: enough to hide numpy's
# overhead, and few enough to stay in cache.
BATCH, CHUNK = 2**16, 2**18


@dataclass
class Followed:
    values: dict[str, np.ndarray]
    gates_broken: int  # the first record at which a ReLU network leaves the gates
    methods: set[str] = field(default_factory=set)
    saddle: bool = False


def follow(recording: Recording, method: str, gates: Any) -> Followed:
    """Fill a recording. `gates` is None, "initial", or those of every run."""
    schedule, network, descent = recording.schedule, recording.network, recording.descent
    found, literal = Followed(recording.allocate(), len(recording.epochs)), _needs_literal_weights(recording)
    own_phase, names = schedule.phase_of(recording.epochs), set(recording.names) - {"time"}
    rates = None if len(set(descent.rates)) == 1 else tuple(rate / descent.rate for rate in descent.rates)
    batch = max(1, BATCH // _count_weights(recording))
    with progress(recording.runs * len(recording.epochs), "Predicting") as advance:
        for first in range(0, recording.runs, batch):
            count = min(batch, recording.runs - first)
            start = initial_weights(schedule.first, network, count, descent.seed, first)
            own = (
                initial_gates(schedule.first, start)
                if isinstance(gates, str)
                else gates and [gate[first : first + count] for gate in gates]
            )
            imbalance = known_imbalance(start, rates) if schedule.length else None
            for number, phase in enumerate(schedule.phases[: own_phase[-1] + 1]):
                marks, goes_on = np.flatnonzero(own_phase == number), number < int(own_phase[-1])
                epochs = np.append(recording.epochs[marks], [phase.stop] * goes_on) - phase.start
                times = epochs * descent.time_per_epoch(phase.stimuli)
                assert isinstance(phase.source, Task)
                problem = Problem(
                    phase.source, start, times, descent.weight_decay, literal, own, rates, imbalance
                )
                problem = replace(problem, modes_only=names == {"mode_strength"} and not schedule.length)
                ends = start.map(np.zeros_like) if goes_on else start
                for path in choose_paths(problem, method):
                    found.methods.add(path.method)
                    found.saddle |= path.saddle
                    for span, chunk, hold in _records(recording, problem, path, len(marks)):
                        for name, value in chunk.items():
                            found.values[name][
                                first + path.runs, marks[span.start] : marks[span.stop - 1] + 1
                            ] = value
                        if not hold.all():
                            found.gates_broken = min(
                                found.gates_broken, span.start + int(hold.all(axis=0).argmin())
                            )
                        advance(len(path.runs) * (span.stop - span.start))
                    if goes_on:
                        _store(path.weights(slice(len(marks), len(times))), ends, path.runs)
                start = ends
    return found


def _needs_literal_weights(recording: Recording) -> bool:
    """Whether weights that are right only up to a rotation, and only on the span of a task's inputs, would not do."""
    network, schedule = recording.network, recording.schedule
    if not network.linear or {"weights", "hidden_activity", "curvature"} & set(recording.names):
        return True
    tasks: list[Any] = [phase.source for phase in schedule.phases]
    return len(schedule.sources) > 1 and (
        any(network.biased)
        or any(task.mask is not None or task_frame(task).v.shape[1] < task.inputs.shape[1] for task in tasks)
    )


def _store(weights: Weights, into: Weights, runs: np.ndarray) -> None:
    """Keep the weights at one time. Those that come with fewer hidden units leave the others at 0."""
    for part, whole in zip((*weights.matrices, *weights.biases), (*into.matrices, *into.biases), strict=True):
        if part is not None and whole is not None:
            corner: Any = (runs, *map(slice, part.shape[2:]))
            whole[corner] = part[:, 0]


def _records(
    recording: Recording, problem: Problem, path: Path, count: int
) -> Iterator[tuple[slice, dict[str, np.ndarray], np.ndarray]]:
    """For each span of the first `count` times: the variables, and whether a ReLU network still has the gates."""
    task, names, times = problem.task, tuple(set(recording.names) - {"time"}), problem.times
    relu = not recording.network.linear
    gates = None if problem.gates is None else [gate[path.runs] for gate in problem.gates]
    quick = set(names) <= set(DEFAULT) and not relu and task.mask is None
    width = recording.values_per_record
    if quick and path.aligned is not None:
        width += 4 * path.aligned.v.shape[-1]
    else:
        stimuli = sum(len(source.stimuli) for source in recording.samples.values())
        width += _count_weights(recording) + stimuli * max(recording.network.sizes(task)[1:])
    length = max(1, CHUNK // (width * len(path.runs)))
    for begin in range(0, count, length):
        span, hold = slice(begin, min(begin + length, count)), np.ones((1, 1), bool)
        if quick and path.aligned is not None:
            chunk = from_modes(path.aligned, times[span], recording.modes, names)
        elif quick and path.reduced is not None:
            reduction, reduced = path.reduced
            chunk = from_reduced(reduction, reduced(span), gates, recording.modes, names)
        elif gates is None:
            chunk = recording.from_weights(path.weights(span), task)
        else:
            weights = path.weights(span)
            chunk = recording.from_weights(weights, task, gates=[gate[:, None] for gate in gates])
            hold = gates_hold(task, weights, gates) if relu else hold
        yield span, chunk, hold


def _count_weights(recording: Recording) -> int:
    return sum(map(math.prod, recording.network.shapes(recording.schedule.first)))
