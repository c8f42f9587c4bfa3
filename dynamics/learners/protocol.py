"""What a learner must do to be fitted, compared, replayed and simulated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dynamics.core.checks import number
from dynamics.core.errors import InputError
from dynamics.tasks.task import Task

from .cells import Cells
from .parameters import Parameter, Space, Values
from .responses.rule import Response
from .sequences import Questions, Sequences, Table
from .stepwise import Stepper

Course = Literal["gradual", "abrupt", "stages"]


@dataclass(frozen=True, eq=False)
class Readout:
    """How a fit by block turns a task's outputs into what was measured: by a response rule, or not at all."""

    task: Task
    response: Response | None = None
    picks: tuple[int, ...] = ()  # for each stimulus

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        arrays = (self.task.inputs, self.task.targets, self.task.mask)
        numbers = [None if one is None else (one.shape, one.tobytes()) for one in arrays]
        return *numbers, self.task.input_names, repr(self.response), self.picks

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Readout) and self._identity == other._identity

    def means(self, outputs: np.ndarray, stimuli: np.ndarray, values: Values) -> np.ndarray:
        """The mean responses to (group, row, feature, lane) outputs. Each person's rows cycle through `stimuli`."""
        if self.response is None:
            return outputs
        rows = np.arange(outputs.shape[1])
        stimulus, owner = stimuli[rows % len(stimuli)], rows // (len(rows) // values["sharpness"].shape[1])
        everything = Table.of(np.zeros(len(rows)), np.ones((1, outputs.shape[2])))
        truth, picks = Table.of(stimulus, self.task.targets), np.array(self.picks)[stimulus]
        return self.response.means(
            outputs, Questions(owner.astype(np.uint32), everything, truth, picks), values
        )


class Learner:
    """The base of every learner. One of your own defines `parameters`, `start`, `outputs` and `update`.

    The three methods find each parameter as an attribute, and keep what is learned in attributes of their own.
    They are compiled if numba can compile them, and otherwise run as plain Python.

    Parameters
    ----------
    name
        What results call it.
    **given
        A number fixes a parameter, and a `Parameter` gives it another range. The response rule's ``sharpness``
        and ``lapse`` are given here too.

    Examples
    --------
    >>> class Table(dy.learners.Learner):
    ...     parameters = {"learning_rate": dy.learners.Parameter(0.01, 1)}
    ...
    ...     def start(self, inputs, features):
    ...         self.weights = np.zeros((features, inputs.shape[1]))
    ...
    ...     def outputs(self, x):
    ...         return self.weights @ x
    ...
    ...     def update(self, x, target, taught):
    ...         self.weights += self.learning_rate * np.outer(taught * (target - self.outputs(x)), x)
    >>> Table(lapse=0)
    Table(lapse=0.0)
    """

    parameters: dict[str, Any] = {}  # noqa: RUF012
    # How each person's knowledge grows, if that is known. `compare` reads its verdicts from it.
    course: Course | None = None
    default_name = ""  # if it is not the class's

    def __init__(self, name: str | None = None, **given: float | Parameter) -> None:
        self.name = str(name or self.default_name or type(self).__name__.lower())
        self.given = {
            key: one if isinstance(one, Parameter) else number(key, one) for key, one in given.items()
        }

    def __repr__(self) -> str:
        settings = self.options | self.given
        return f"{type(self).__name__}({', '.join(f'{key}={one!r}' for key, one in settings.items())})"

    @property
    def options(self) -> dict[str, Any]:
        """The arguments other than parameters that make this learner again."""
        return {}

    def start(self, inputs: np.ndarray, features: int) -> None:
        """Set up a new person, given the (stimulus, input) array of the task and the number of outputs."""
        raise InputError(f"{type(self).__name__} must define start, outputs and update.")

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """One output for each feature, when the stimulus with the inputs `x` is shown."""
        raise InputError(f"{type(self).__name__} must define outputs(self, x).")

    def update(self, x: np.ndarray, target: np.ndarray, taught: np.ndarray) -> None:
        """Learn from a trial. `taught` is 1 for the features that had feedback, and 0 for the others."""
        raise InputError(f"{type(self).__name__} must define update(self, x, target, taught).")

    def runs(self, exact: bool) -> int:
        """How many random starts to average over, by the value ``run``. `log_probability` may be `exact` without."""
        return 1

    @property
    def any_run(self) -> bool:
        """Whether it has more random starts than a likelihood averages over."""
        return False

    def space(self, seen: Sequences, response: Response) -> Space:
        """The parameters of a fit by trial."""
        return Space.of(self.trial_parameters(seen) | response.parameters, self.given, self.name)

    def trial_parameters(self, seen: Sequences) -> dict[str, Any]:
        """`parameters`, for a learner in which they depend on the trials."""
        return self.parameters

    def trial_outputs(self, seen: Sequences, values: Values) -> np.ndarray:
        """The outputs on every trial, (group, trial, feature, lane), from (group, person, lane) values."""
        if "_stepper" not in self.__dict__:
            self._stepper = Stepper(self, seen, values)
        return self._stepper(seen, values)

    def log_probability(
        self, seen: Sequences, values: Values, response: Response, slots: np.ndarray
    ) -> np.ndarray:
        """(group, slot, lane): the log probabilities of the responses, added up by each trial's slot."""
        return response.summed(self.trial_outputs(seen, values), seen, values, slots)

    def block_parameters(self, task: Task) -> dict[str, Any] | None:
        """Its parameters in a fit by block, besides ``learning_time``. None says that it needs the trials."""
        return None

    def block_means(self, readout: Readout, values: Values, spans: np.ndarray, cells: Cells) -> np.ndarray:
        """The mean response in each class of cells, (group, person, span, class, lane).

        `spans` is (person, span, 2): when each block starts and ends.
        """
        raise NotImplementedError

    def outputs_over_time(
        self, task: Task, values: Values, times: np.ndarray, shown: np.ndarray, seed: int
    ) -> np.ndarray:
        """The (person, time, feature) outputs behind `block_means`, for (person,) values and the stimuli `shown`."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {key: one for key, one in self.__dict__.items() if key != "_stepper"}


def needs_features(learner: Learner, seen: Sequences) -> Task:
    """The task, for a learner that cannot do with the levels alone."""
    if not seen.structured:
        raise InputError(
            f"The learner {learner.name!r} needs to know what each trial showed and taught. Name the column of stimuli "
            "with stimulus= (--stimulus), and give the task (--task) or the right answers with feedback= (--feedback)."
        )
    return seen.task
