"""One insight: nothing is known until a random trial, and everything after it."""

from typing import Any

import numpy as np

from dynamics.tasks.task import Task

from .cells import Cells
from .lanes import WIDTH, exp, kernel, lanes, larger, log
from .parameters import Parameter, Values
from .protocol import Learner, Readout
from .responses.rule import Response, totals
from .sequences import Sequences, Table

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread the runs' insights evenly


class AllOrNone(Learner):
    """Guesses until an insight, and from then on knows the last feedback for every stimulus.

    By trial, each trial with feedback brings the insight with probability ``learning_rate``, and the likelihood
    is summed exactly over when it came. By block it comes at the person's ``learning_time``.

    Examples
    --------
    >>> dy.learners.AllOrNone(learning_rate=0.02).course
    'abrupt'
    """

    parameters = {"learning_rate": Parameter(1e-4, 1, typical=0.02)}  # noqa: RUF012
    course = "abrupt"
    default_name = "all_or_none"

    def runs(self, exact: bool) -> int:
        return 1 if exact else 256

    def trial_outputs(self, seen: Sequences, values: Values) -> np.ndarray:
        owner, taught = seen.questions.owner, _taught(seen.lessons)
        before = np.cumsum(taught) - taught
        waiting = (1 - values["learning_rate"][:, owner]) ** (before - before[seen.starts[:-1]][owner])[
            :, None
        ]
        come = waiting < ((values["run"] + 1) * _GOLDEN % 1)[:, owner]
        return np.multiply(_known(seen)[:, :, None], come[:, :, None], order="C")

    def log_probability(
        self, seen: Sequences, values: Values, response: Response, slots: np.ndarray
    ) -> np.ndarray:
        each, outputs = (
            np.arange(len(slots)),
            np.empty((len(values["run"]), len(slots), len(seen.task.features), WIDTH)),
        )
        outputs[:] = _known(seen)[:, :, None]
        knowing = response.summed(outputs, seen, values, each)
        guessing, sums = response.summed(0 * outputs, seen, values, each), totals(outputs, slots)
        _filter(
            seen.starts, 1.0 * _taught(seen.lessons), knowing, guessing, values["learning_rate"], slots, sums
        )
        return sums

    def block_parameters(self, task: Task) -> dict[str, Any]:
        return {}

    def block_means(self, readout: Readout, values: Values, spans: np.ndarray, cells: Cells) -> np.ndarray:
        targets, (groups, people, _) = readout.task.targets, values["learning_time"].shape
        outputs = np.empty((groups, people, 2, *targets.shape, WIDTH))
        outputs[:, :, 0], outputs[:, :, 1] = 0, targets[..., None]
        shares = readout.means(
            outputs.reshape(groups, -1, targets.shape[1], WIDTH), np.arange(len(targets)), values
        )
        ends = (
            cells.sums(np.moveaxis(shares.reshape(outputs.shape), -1, 3)).swapaxes(3, 4)
            / cells.sizes[:, None]
        )
        starts, stops = spans[..., :1], spans[..., 1:]
        after = np.clip(
            (stops - values["learning_time"][:, :, None]) / np.maximum(stops - starts, 1e-300), 0, 1
        )
        return ends[:, :, :1] + after[:, :, :, None] * (ends[:, :, 1:] - ends[:, :, :1])

    def outputs_over_time(
        self, task: Task, values: Values, times: np.ndarray, shown: np.ndarray, seed: int
    ) -> np.ndarray:
        return (times > values["learning_time"][:, None])[..., None] * task.targets[shown]


def _taught(lessons: Table) -> np.ndarray:
    return ~np.isnan(lessons.rows).all(axis=1)[lessons.index]


def _known(seen: Sequences) -> np.ndarray:
    """(trial, feature): the last feedback for the trial's stimulus, or 0."""
    known = np.empty((len(seen.stimulus), len(seen.task.features)))
    _remember(seen.starts, seen.stimulus, seen.lessons, np.empty(seen.task.targets.shape), known)
    return known


@kernel
def _remember(starts: Any, stimulus: Any, lessons: Any, memory: Any, known: Any) -> None:
    for person in range(len(starts) - 1):
        memory[:] = 0
        for trial in range(starts[person], starts[person + 1]):
            for feature in range(known.shape[1]):
                known[trial, feature] = memory[stimulus[trial], feature]
                target = lessons.rows[lessons.index[trial], feature]
                if not np.isnan(target):
                    memory[stimulus[trial], feature] = target


@kernel
def _filter(starts: Any, taught: Any, knowing: Any, guessing: Any, rate: Any, slots: Any, sums: Any) -> None:
    """The forward algorithm, with the probabilities that the insight has come and that it has not."""
    knowing, guessing, rate, sums = lanes(knowing), lanes(guessing), lanes(rate), lanes(sums)
    for group, person in np.ndindex(rate.shape):
        come, waiting = 0.0, 1.0
        for trial in range(starts[person], starts[person + 1]):
            most = larger(knowing[group, trial], guessing[group, trial])
            come, waiting = (
                come * exp(knowing[group, trial] - most),
                waiting * exp(guessing[group, trial] - most),
            )
            total = come + waiting
            sums[group, slots[trial]] += most + log(total)
            arriving = taught[trial] * rate[group, person] * waiting
            come, waiting = (come + arriving) / total, larger((waiting - arriving) / total, 1e-300)
