"""What a network learns when, and what it is tested on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynamics.core.errors import InputError
from dynamics.tasks.alignment import placed
from dynamics.tasks.curriculum import Curriculum
from dynamics.tasks.task import Task

from .teachers import Teacher

Source = Task | Teacher
FOREVER = 2**63 - 1


class Phase(NamedTuple):
    source: Source
    start: int  # epochs
    stop: int

    @property
    def stimuli(self) -> int | None:
        """How many an epoch passes through. A teacher has no such number."""
        return len(self.source.stimuli) if isinstance(self.source, Task) else None


@dataclass(frozen=True)
class Schedule:
    """A task, a teacher or a curriculum, with its test sets, all on the same inputs and features."""

    name: str
    phases: tuple[Phase, ...]
    tests: dict[str, Source]

    @classmethod
    def of(cls, task: Any, test: Any = None) -> "Schedule":
        if not isinstance(task, Source | Curriculum):
            raise InputError(
                f"task must be a Task, a Curriculum or a teacher, not a {type(task).__name__}. See read_task and "
                "dynamics.tasks."
            )
        pairs = task.phases if isinstance(task, Curriculum) else ((task, FOREVER),)
        first = pairs[0][0]
        if len({type(source) for source, _ in pairs}) > 1:
            raise InputError(
                "A curriculum holds tasks or teachers, not both. A teacher's .sample(size) is a task."
            )
        own = {source: _fitted(source, first) for source in dict.fromkeys(source for source, _ in pairs)}
        edges = np.cumsum([0, *(epochs for _, epochs in pairs)]).tolist()
        phases = tuple(Phase(own[source], *edges[at : at + 2]) for at, (source, _) in enumerate(pairs))
        tests: dict[str, Source] = {}
        if isinstance(task, Curriculum | Teacher):
            names, sources = [source.name for source in own], [phase.source for phase in phases]
            for source in own.values():
                tests[
                    source.name if names.count(source.name) == 1 else f"phase {sources.index(source) + 1}"
                ] = source
        given = {"test": test} if isinstance(test, Source) else {} if test is None else test
        if not isinstance(given, Mapping) or not all(isinstance(source, Source) for source in given.values()):
            raise InputError("test must be a Task, or map names to Tasks, as in {'held_out': other}.")
        for name, source in given.items():
            if str(name) in tests:
                raise InputError(f"The test set {name!r} has the name of a phase. Call it something else.")
            tests[str(name)] = _fitted(source, first)
        return cls(task.name, phases, tests)

    @property
    def first(self) -> Any:
        """The first task or teacher, which gives the network its size and its modes."""
        return self.phases[0].source

    @property
    def online(self) -> bool:
        """Whether teachers give the examples."""
        return isinstance(self.first, Teacher)

    @property
    def length(self) -> int | None:
        """A curriculum's epochs."""
        return None if self.phases[-1].stop == FOREVER else self.phases[-1].stop

    @cached_property
    def sources(self) -> list[Any]:
        """Every task or teacher, the phases' first, each once."""
        return list(dict.fromkeys([*(phase.source for phase in self.phases), *self.tests.values()]))

    @cached_property
    def shown(self) -> Task:
        """The first task, and after it the stimuli that only later phases have. Those have no targets here."""
        first = self.first
        inputs = {row.tobytes() for row in first.inputs} if self.length else set()
        names, rows = dict.fromkeys(first.stimuli), []
        for number, (source, *_) in enumerate(self.phases[1:], start=2):
            assert isinstance(source, Task)
            for name, row in zip(source.stimuli, source.inputs, strict=True):
                if row.tobytes() not in inputs:
                    inputs.add(row.tobytes())
                    names[f"{name} (phase {number})" if name in names else name] = None
                    rows.append(row)
        if not rows:
            return first
        targets = np.pad(first.targets, [(0, len(rows)), (0, 0)])
        labels = {"features": first.features, "input_names": first.input_names, "levels": first.levels}
        return Task(
            np.vstack([first.inputs, rows]), targets, stimuli=list(names), triples=first.triples, **labels
        )

    def phase_of(self, epochs: np.ndarray) -> np.ndarray:
        """The position of the phase in force. A boundary belongs to the one that ends there."""
        return np.minimum(
            np.searchsorted([phase.stop for phase in self.phases], epochs), len(self.phases) - 1
        )


def _fitted(source: Source, first: Source) -> Source:
    if isinstance(source, Task):
        return placed(source, first.input_names, first.features)
    if (source.inputs, len(source.features)) != (len(first.input_names), len(first.features)):
        raise InputError(
            f"The teacher {source.name!r} has {source.inputs} inputs and {len(source.features)} outputs, where "
            f"the network has {len(first.input_names)} and {len(first.features)}."
        )
    return source
