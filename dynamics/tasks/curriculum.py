"""Tasks that are learned one after another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dynamics.core.checks import whole
from dynamics.core.errors import InputError


@dataclass(frozen=True, init=False, eq=False)
class Curriculum:
    """A sequence of tasks, or of teachers, each with its number of epochs.

    A result has one ``epoch`` axis with the coordinate ``phase``, counted from 1, and the optimiser keeps its
    state throughout. ``loss`` is that of the task in force, which at a boundary is the one that has just ended.
    ``test_loss`` follows every phase's task all the time. ``output`` covers the stimuli of all phases, and
    ``mode_strength`` is along the first task's modes.

    Parameters
    ----------
    phases
        Pairs of a task and its epochs. Inputs and features are matched to the first task's by name.
    name
        What results call it.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> reverse = dy.Task(None, task.targets[::-1], name="reversed")
    >>> result = dy.simulate(dy.Curriculum([(task, 500), (reverse, 300)]), dy.Network(), learning_rate=0.1)
    >>> result["test_set"].values.tolist(), result["phase"].sel(epoch=[500, 501]).values.tolist()
    (['hierarchy', 'reversed'], [1, 2])
    """

    phases: tuple[tuple[Any, int], ...]
    name: str

    def __init__(self, phases: Iterable[tuple[Any, int]], name: str = "curriculum") -> None:
        try:
            pairs = [(task, epochs) for task, epochs in phases]
        except TypeError, ValueError:
            pairs = []
        if not pairs or not all(hasattr(task, "input_names") for task, _ in pairs):
            raise InputError(
                "A curriculum is a list of (task, epochs) pairs, such as [(first, 500), (second, 300)]."
            )
        self.__dict__.update(
            phases=tuple((task, whole("A phase's epochs", n)) for task, n in pairs), name=str(name)
        )

    @property
    def epochs(self) -> int:
        """The length of all the phases together."""
        return sum(epochs for _, epochs in self.phases)
