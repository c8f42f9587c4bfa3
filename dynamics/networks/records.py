"""What `simulate` and `predict` can record, and how it follows from a network's weights or outputs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import fits_in_memory, one_of
from dynamics.core.errors import InputError
from dynamics.core.schema import epoch_grid, result
from dynamics.stats import two_match
from dynamics.tasks.modes import Modes, task_modes
from dynamics.tasks.task import Task

from .accuracy import marker
from .curvature import largest_curvature
from .descent import Descent
from .losses import SQUARED
from .network import Network, Weights
from .propagation import Activities, Gates, forward, outputs, scores, tangent_kernel
from .schedule import Schedule, Source
from .teachers import Teacher

DEFAULT = ("loss", "mode_strength", "output")
FROM_HIDDEN = ("hidden_activity", "hidden_similarity", "shape_bias")
TESTED = ("test_loss", "test_accuracy")
WITHOUT_STIMULI = ("loss", *TESTED, "weights", "overlaps", "time")
NAMES = (*DEFAULT, "singular_value", "accuracy", *FROM_HIDDEN, "ntk", "curvature", *WITHOUT_STIMULI[1:])


@dataclass(frozen=True)
class Recording:
    """A checked request: who learns what and how, and which variables are kept for which runs and epochs."""

    schedule: Schedule
    network: Network
    descent: Descent
    names: tuple[str, ...]
    epochs: np.ndarray
    runs: int

    @classmethod
    def plan(
        cls,
        schedule: Schedule,
        network: Network,
        descent: Descent,
        record: Any,
        epochs: np.ndarray,
        runs: int | None,
    ) -> "Recording":
        """Check the arguments against each other, and that the result will fit in memory."""
        network.shapes(schedule.first)
        default = ("loss",) if schedule.online else DEFAULT
        asked = (
            default
            if record is None
            else [record]
            if isinstance(record, str) or not isinstance(record, Iterable)
            else record
        )
        names = [one_of("record", name, NAMES) for name in asked]
        if set(names) <= {"time"} and not schedule.tests:
            raise InputError("record must name at least one variable, such as 'loss'.")
        if schedule.tests:
            scored = any(_marker(source, network) for source in schedule.tests.values())
            names += ["test_loss", *["test_accuracy"] * (scored and (record is None or "accuracy" in names))]
        recording = cls(
            schedule, network, descent, tuple(dict.fromkeys(names)), epochs, network.count_runs(runs)
        )
        recording._check()
        recording.check_memory()
        return recording

    def _check(self) -> None:
        schedule, network, names, loss = self.schedule, self.network, set(self.names), self.descent.loss
        tasks = [source for source in schedule.sources if isinstance(source, Task)]
        teachers = [source for source in schedule.sources if isinstance(source, Teacher)]
        needs = {
            "a hidden layer, and this network has none": set()
            if network.hidden
            else {*FROM_HIDDEN, "overlaps"},
            "fixed stimuli, and a teacher draws fresh ones": set(NAMES) - set(WITHOUT_STIMULI)
            if schedule.online
            else set(),
            "a teacher": set() if teachers else {"overlaps"},
            "test sets. Give them with test=": set() if schedule.tests else set(TESTED),
            f"a gradient flow, and {self.descent.optimiser.name} has none": set()
            if self.descent.optimiser.linear
            else {"time"},
        }
        if "shape_bias" in names and not schedule.online and self.task.triples is None:
            needs["a task with triples, such as tasks.shape_colour()"] = {"shape_bias"}
        for name, sources in (
            ("accuracy", [phase.source for phase in schedule.phases]),
            ("test_accuracy", schedule.tests.values()),
        ):
            if name in names and sources and not any(self.markers[source] for source in sources):
                needs["a softmax, or targets that take two values"] = {name}
        for need, barred in needs.items():
            if found := sorted(names & barred):
                raise InputError(f"record={found[0]!r} needs {need}.")
        if schedule.length is not None and self.epochs[-1] > schedule.length * (1 + 1e-12):
            raise InputError(
                f"The curriculum has {schedule.length:,} epochs, so it cannot be followed to {self.epochs[-1]:,}."
            )
        if schedule.online and network.init == "aligned":
            raise InputError("init='aligned' needs a task's modes, and a teacher has none.")
        if network.output == "softmax" and len(schedule.first.features) < 2:
            raise InputError("A softmax of one output is always 1. Use output='sigmoid'.")
        if loss != SQUARED and any(one.noise for one in teachers):
            raise InputError("A teacher's noise needs loss='squared'.")
        if loss.probabilities and (
            any(task.targets.min() < 0 or task.targets.max() > 1 for task in tasks)
            or any(one.network.output == "linear" for one in teachers)
        ):
            raise InputError(f"loss={loss.name!r} needs targets from 0 to 1.")

    @property
    def task(self) -> Task:
        """The stimuli for which outputs and activities are recorded."""
        return self.schedule.shown

    @property
    def modes(self) -> Modes:
        return task_modes(self.schedule.first)

    @cached_property
    def markers(self) -> dict[Source, Callable[[np.ndarray], np.ndarray] | None]:
        return {source: _marker(source, self.network) for source in self.schedule.sources}

    @cached_property
    def samples(self) -> dict[Source, Task]:
        """The stimuli on which each task or teacher is scored. A teacher whose error has a formula needs none."""
        return {
            source: source if isinstance(source, Task) else source.test_set()
            for source in self.schedule.sources
            if isinstance(source, Task) or not source.has_formula(self.network, self.descent.loss)
        }

    @cached_property
    def times(self) -> np.ndarray:
        """The gradient-flow time of each recorded epoch."""
        phases, descent = self.schedule.phases, self.descent
        speeds = np.array([descent.time_per_epoch(phase.stimuli) for phase in phases])
        starts = np.array([phase.start for phase in phases])
        own, before = self.schedule.phase_of(self.epochs), np.cumsum([0, *(speeds[:-1] * np.diff(starts))])
        return before[own] + speeds[own] * (self.epochs - starts[own])

    def check_memory(self, copies: float = 1) -> None:
        """Refuse if that many copies of the result cannot be held."""
        fits_in_memory(
            8 * copies * self.runs * len(self.epochs) * self.values_per_record,
            f"recording {', '.join(self.names)} for {self.runs:,} runs at {len(self.epochs):,} epochs",
            "Record less (record=['loss']), give a list of epochs, or use fewer runs.",
        )

    @cached_property
    def axes(self) -> dict[str, dict[str, int]]:
        """Each variable's dimensions after run and epoch, with their sizes."""
        network, first = self.network, self.schedule.first
        shapes, count = network.shapes(first), 0 if self.schedule.online else len(self.task.stimuli)
        layers = [*(f"hidden_{layer}" for layer in range(1, network.depth)), "feature"]
        features = len(first.features)
        axes: dict[str, dict[str, int]] = {}
        for name in self.names:
            if name == "weights":
                for layer, ((out, fan_in), entering) in enumerate(
                    zip(shapes, network.entries(first), strict=True)
                ):
                    below = (
                        "input" if not layer else f"input_{layer + 1}" if len(entering) else layers[layer - 1]
                    )
                    axes[f"weights_{layer + 1}"] = {layers[layer]: out, below: fan_in}
                    axes |= {f"bias_{layer + 1}": {layers[layer]: out}} if network.biased[layer] else {}
            elif name == "overlaps":
                width = network.hidden[0]
                axes["student_overlap"] = {"hidden_1": width, "other_hidden_1": width}
                axes["teacher_overlap"] = {"hidden_1": width, "teacher_unit": len(self.teacher_units)}
            elif name in ("mode_strength", "singular_value"):
                axes[name] = {"mode": len(self.modes.s)}
            elif name in TESTED:
                axes[name] = {"test_set": len(self.schedule.tests)}
            elif name == "hidden_activity":
                axes[name] = {"stimulus": count, layers[-2]: network.hidden[-1]}
            elif name != "time":
                axes[name] = {
                    "output": {"stimulus": count, "feature": features},
                    "hidden_similarity": {"stimulus": count, "other_stimulus": count},
                    "ntk": {
                        "feature": features,
                        "stimulus": count,
                        "other_feature": features,
                        "other_stimulus": count,
                    },
                }.get(name, {})
        return axes

    @cached_property
    def teacher_units(self) -> np.ndarray:
        """(unit, input): the first layers of all the teachers."""
        return np.vstack(
            [source.weights.matrices[0] for source in self.schedule.sources if isinstance(source, Teacher)]
        )

    @cached_property
    def values_per_record(self) -> int:
        """How many numbers are kept for one run at one epoch."""
        return sum(math.prod(axes.values()) for axes in self.axes.values())

    def allocate(self, dtype: Any = float) -> dict[str, np.ndarray]:
        """An uninitialised (run, epoch, ...) array for each variable."""
        return {
            name: np.empty((self.runs, len(self.epochs), *axes.values()), dtype)
            for name, axes in self.axes.items()
        }

    def mean_loss(self, task: Task, sums: np.ndarray) -> np.ndarray:
        """The loss on a task, from the last layer's (..., stimulus, feature) sums."""
        entries = self.descent.loss.entries(self.network.output, scores(self.network, sums), task.targets)
        return (entries if task.mask is None else entries * task.mask).sum(axis=(-2, -1)) / len(task.inputs)

    def from_outputs(
        self, output: Callable[[Task], np.ndarray], source: Source, leading: tuple[int, ...]
    ) -> dict[str, np.ndarray]:
        """Accuracies and singular values, from a function that gives the outputs on a task."""

        def accuracy(one: Any) -> np.ndarray:
            return np.full(leading, np.nan) if (mark := self.markers[one]) is None else mark(output(one))

        measures: dict[str, Callable[[], np.ndarray]] = {
            "accuracy": lambda: accuracy(source),
            "test_accuracy": lambda: np.stack(
                [accuracy(one) for one in self.schedule.tests.values()], axis=-1
            ),
            "singular_value": lambda: self.modes.spectrum(output(self.schedule.first)),
        }
        return {name: measure() for name, measure in measures.items() if name in self.names}

    def from_weights(
        self, weights: Weights, source: Source, names: Iterable[str] | None = None, gates: Gates = None
    ) -> dict[str, np.ndarray]:
        """All of the variables, or just `names`, from weights with any leading axes while `source` is in force."""
        everything, names, network = names is None, set(self.names if names is None else names), self.network
        passes: dict[Task, Activities] = {}

        def activities(task: Any) -> Any:
            if task not in passes:
                passes[task] = forward(task, network, weights, gates)
            return passes[task]

        def output(task: Any) -> np.ndarray:
            return outputs(network, activities(task).sums[-1])

        def loss(one: Any) -> np.ndarray:
            if one not in self.samples:
                return one.error(network, weights)
            return self.mean_loss(self.samples[one], activities(self.samples[one]).sums[-1])

        tests, first = self.schedule.tests.values(), self.schedule.first
        measures: dict[str, Callable[[], Any]] = {
            "loss": lambda: loss(source) + noise_floor(source),
            "test_loss": lambda: np.stack([loss(one) for one in tests], axis=-1),
            "output": lambda: output(self.task),
            "mode_strength": lambda: self.modes.strength(output(first)),
            "hidden_activity": lambda: activities(self.task).hidden[-1],
            "hidden_similarity": lambda: (hidden := activities(self.task).hidden[-1]) @ hidden.mT,
            "shape_bias": lambda: two_match.bias(
                activities(self.task).hidden[-1], np.asarray(self.task.triples)
            ),
            "ntk": lambda: tangent_kernel(network, weights, activities(self.task), gates),
            "curvature": lambda: largest_curvature(
                self.samples[source], network, weights, self.descent.loss, self.descent.rates, gates
            ),
        }
        values = {name: measure() for name, measure in measures.items() if name in names}
        values |= self.from_outputs(output, source, weights.matrices[0].shape[:-2]) if everything else {}
        if "overlaps" in names:
            matrix = weights.matrices[0]
            values |= {
                "student_overlap": matrix @ matrix.mT,
                "teacher_overlap": matrix @ self.teacher_units.T,
            }
        for layer, (matrix, bias) in enumerate(
            zip(*weights, strict=True) if "weights" in names else (), start=1
        ):
            values |= {f"weights_{layer}": matrix} | ({} if bias is None else {f"bias_{layer}": bias})
        return values

    def dataset(self, values: dict[str, np.ndarray], **settings: Any) -> xr.Dataset:
        """Label (run, epoch, ...) arrays. `settings` join the task's and the network's as attributes."""
        schedule, first = self.schedule, self.schedule.first
        used = {dimension for axes in self.axes.values() for dimension in axes}
        coords = {
            "run": np.arange(self.runs),
            "epoch": self.epochs,
            **({} if schedule.online else self.task.coords),
        }
        entering = (
            [[first.input_names[at] for at in places] for places in self.network.entries(first)]
            if "input" in used
            else [[]]
        )
        optional = {"input": entering[0], "test_set": list(schedule.tests), "other_feature": first.features}
        for layer, (width, late) in enumerate(zip(self.network.hidden, entering[1:], strict=False), start=1):
            optional[f"input_{layer + 1}"] = [
                *(f"hidden_{layer}: {unit + 1}" for unit in range(width)),
                *late,
            ]
        optional |= {} if schedule.online else {"other_stimulus": self.task.stimuli}
        coords |= {name: np.array(labels) for name, labels in optional.items() if name in used}
        coords |= {"mode": self.modes.labels} if "mode" in used else {}
        coords |= {"phase": ("epoch", 1 + schedule.phase_of(self.epochs))} if schedule.length else {}
        coords |= {"time": ("epoch", self.times)} if "time" in self.names else {}
        if teachers := [source for source in schedule.sources if isinstance(source, Teacher)]:
            settings["generalisation_error"] = (
                "sampled" if any(one in self.samples for one in teachers) else "exact"
            )
        variables = {name: (("run", "epoch", *axes), values[name]) for name, axes in self.axes.items()}
        return result(variables, coords, task=schedule.name, **self.network.settings, **settings)


def recorded_epochs(schedule: Schedule, epochs: Any) -> np.ndarray:
    """`epoch_grid`, which for a curriculum is all of it by default."""
    if epochs is None and schedule.length is None:
        raise InputError("Say how long to train, with epochs=. Only a curriculum has a length of its own.")
    return epoch_grid(schedule.length if epochs is None else epochs)


def noise_floor(source: Source) -> float:
    """What a teacher's noise adds to the expected squared error of training."""
    return int(source.observed.sum()) * source.noise**2 / 2 if isinstance(source, Teacher) else 0.0


def _marker(source: Source, network: Network) -> Callable[[np.ndarray], np.ndarray] | None:
    return marker(source, network.output == "softmax") if isinstance(source, Task) else None
