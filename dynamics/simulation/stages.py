"""One phase of a simulation in the engine's terms: its program, its examples, and where each record comes from."""

from typing import Any

import numpy as np

from dynamics.networks.records import Recording
from dynamics.networks.schedule import Source
from dynamics.tasks.task import Task

from .engine.backprop import scalar_values
from .engine.kernel import padded
from .engine.program import Examples, best_program
from .engine.shapes import Rows, Shape
from .shortcuts import correlations_hold, fewer_examples, in_place_holds

_WATCHED = 4  # a teacher's examples, whose loss shows whether a run has diverged


class Stage:
    """Trains on `source`, with hidden layers of these `widths`.

    `direct` lists what the kernel writes straight into the result: a variable, its place on the last axis if it has
    only one, and the program's record. `outputs` has the program's record for each task whose outputs are needed
    afterwards, and `by_weights` names the variables that follow from the weights.
    """

    def __init__(self, recording: Recording, source: Source, widths: tuple[int, ...], threads: int) -> None:
        self.recording, self.source = recording, source
        network, descent = recording.network, recording.descent
        self.task = source if isinstance(source, Task) else source.test_set(_WATCHED)
        self.per_epoch = len(source.stimuli) if isinstance(source, Task) else descent.batch_size or 1
        batch = min(descent.batch_size or self.per_epoch, self.per_epoch)
        self.batch = 0 if batch == self.per_epoch and source is self.task else batch
        self.steps = descent.steps(self.per_epoch)
        self.sets: dict[tuple[Task, bool], tuple[Rows, Examples]] = {}
        self.direct: list[tuple[str, int | None, tuple[str, int]]] = []
        self.outputs: dict[Task, tuple[str, int]] = {}
        self.by_weights: list[str] = []
        self._place(self.task, reduced=source is self.task)
        for name in recording.names:
            self._plan(name)
        self.shape = Shape(
            widths=(*widths, len(self.task.features)),
            entering=tuple(map(len, network.entries(self.task))),
            biased=network.biased,
            trained=tuple(rate > 0 for rate in descent.rates),
            activations=network.activations,
            output=network.output,
            loss=descent.loss,
            optimiser=None if in_place_holds(descent) else descent.optimiser,
            sets=tuple(rows for rows, _ in self.sets.values()),
            batch=self.batch,
            last_batch=self.per_epoch % batch,
        )
        self.program = best_program(self.shape, descent.dtype, recording.runs, threads)
        self.cycles = self.program.cycles * self.steps  # for an epoch of one block of runs
        own = next(iter(self.sets.values()))[1]
        parts = (
            [*own.inputs, own.targets, *([] if own.mask is None else [own.mask])]
            if self.batch
            else [np.empty((0, 0))]
        )
        self.columns, self.examples = (
            sum(part.shape[1] for part in parts),
            padded([np.hstack(parts)], descent.dtype),
        )

    def workspace(self) -> np.ndarray:
        descent = self.recording.descent
        scalars = scalar_values(self.shape, descent.rates, descent.momentum, descent.weight_decay)
        return self.program.workspace([examples for _, examples in self.sets.values()], scalars)

    def _plan(self, name: str) -> None:
        recording = self.recording
        tests, samples = list(recording.schedule.tests.values()), recording.samples
        scored: Any = {"loss": {None: self.source}, "test_loss": dict(enumerate(tests))}.get(name)
        marked: Any = {"accuracy": [self.source], "test_accuracy": tests}.get(name)
        if (
            scored
            and all(one in samples for one in scored.values())
            and not (name == "loss" and recording.schedule.online)
        ):
            self.direct += [
                (name, at, ("loss", self._place(samples[one], True))) for at, one in scored.items()
            ]
        elif name == "output":
            self.direct.append((name, None, ("output", self._place(recording.task, False))))
        elif name == "mode_strength":
            self.direct.append((name, None, ("strength", self._with_modes())))
        elif marked or name == "singular_value":
            tasks = (
                [one for one in marked if recording.markers[one]] if marked else [recording.schedule.first]
            )
            self.outputs |= {task: ("output", self._place(task, False)) for task in tasks}
        elif name != "time":
            self.by_weights.append(name)

    def _place(self, task: Task, reduced: bool) -> int:
        """The number of the set that holds a task or, if that may be `reduced`, examples with its correlations."""
        network = self.recording.network
        count, inputs = task.inputs.shape
        reduced = (
            reduced
            and count > inputs + any(network.biased)
            and correlations_hold(task, network, self.recording.descent)
        )
        if (task, reduced) not in self.sets:
            if reduced:
                examples = fewer_examples(task, network)[1]
            else:
                entering = [
                    task.inputs if len(places) == inputs else task.inputs[:, places]
                    for places in network.entries(task)
                ]
                examples = Examples(entering, task.targets, task.mask)
            one_hot = task.one_hot and not network.late
            self.sets[task, reduced] = (
                Rows(len(examples.targets), one_hot, task.mask is not None, not reduced),
                examples,
            )
        return list(self.sets).index((task, reduced))

    def _with_modes(self) -> int:
        """The number of the first task's set, which from now on is projected on the modes."""
        first, modes = self.recording.schedule.first, self.recording.modes
        place = self._place(first, True)
        key, (rows, examples) = list(self.sets.items())[place]
        readout = modes.readout
        if key[1]:
            readout = np.linalg.pinv(fewer_examples(first, self.recording.network)[0], rtol=1e-12).T @ modes.v
        count, tied = len(modes.s), len(set(modes.tie)) < len(modes.s)
        rows = Rows(rows.count, rows.one_hot, rows.masked, rows.unit_constant, count, tied)
        self.sets[key] = (
            rows,
            examples._replace(u=modes.u, readout=readout, pool=modes.pool(np.eye(count)) if tied else None),
        )
        return place
