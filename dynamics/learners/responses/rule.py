"""What every response rule does."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from dynamics.core.errors import InputError

from ..lanes import WIDTH, larger, log
from ..parameters import Parameter, Values
from ..sequences import MISSED, Questions, Sequences

SHARPNESS = Parameter(0.05, 64, typical=5.0)
LAPSE = Parameter(1e-4, 0.9, typical=0.0)
LEAST = 1e-300  # the probability of a response that a learner rules out, or gives after it has diverged


class Response:
    """The base of every response rule. One of your own defines `parameters`, `log_probability` and `expected`.

    In their arguments, `outputs` is (..., trial, feature), and `asked` is 1 for the features on offer.
    `answers` has ticks for choices, the cosine and sine for an angle, or a rating. Each parameter comes as a
    keyword, of shape (..., trial, 1).

    Examples
    --------
    >>> class Matching(dy.learners.Response):  # Luce's ratio rule, for one choice
    ...     parameters = {"noise": dy.learners.Parameter(0.001, 10)}
    ...
    ...     def expected(self, outputs, asked, noise):
    ...         strengths = asked * (np.maximum(outputs, 0) + noise)
    ...         return strengths / strengths.sum(axis=-1, keepdims=True)
    ...
    ...     def log_probability(self, outputs, asked, answers, noise):
    ...         return np.log((answers * self.expected(outputs, asked, noise)).sum(axis=-1))
    >>> Matching().expected(np.array([0.5, 0.0]), np.ones(2), 0.25).tolist()
    [0.75, 0.25]
    """

    parameters: dict[str, Any] = {"sharpness": SHARPNESS, "lapse": LAPSE}  # noqa: RUF012
    kinds: tuple[str, ...] = ("choices", "angle", "rating")  # the answers that it can explain

    def log_probability(
        self, outputs: np.ndarray, asked: np.ndarray, answers: np.ndarray, **values: Any
    ) -> np.ndarray:
        """(..., trial): the log probability or density of each answer."""
        raise InputError(f"{type(self).__name__} must define log_probability and expected.")

    def expected(self, outputs: np.ndarray, asked: np.ndarray, **values: Any) -> np.ndarray:
        """(..., trial, feature): the mean of the answers that it would give."""
        raise InputError(f"{type(self).__name__} must define log_probability and expected.")

    def draw(self, outputs: np.ndarray, questions: Questions, values: Values, generator: Any) -> np.ndarray:
        """(trial, feature) answers, from (trial, feature) outputs and (trial,) values."""
        raise InputError(f"{type(self).__name__} must define draw before it can simulate participants.")

    def summed(self, outputs: np.ndarray, seen: Sequences, values: Values, slots: np.ndarray) -> np.ndarray:
        """`log_probability` of (group, trial, feature, lane) outputs, added up by slot: (group, slot, lane)."""
        questions = seen.questions
        with np.errstate(all="ignore"):
            logs = self.log_probability(
                np.moveaxis(outputs, -1, 1),
                questions.asked.dense,
                seen.answers.dense,
                **self._each(questions, values),
            )
        sums = totals(outputs, slots)
        np.add.at(
            sums.swapaxes(0, 1),
            slots,
            np.moveaxis(np.fmax(logs, np.log(LEAST)) * (seen.row != MISSED), -1, 0),
        )
        return sums

    def means(self, outputs: np.ndarray, questions: Questions, values: Values) -> np.ndarray:
        """`expected`, for (group, trial, feature, lane) outputs."""
        found = self.expected(
            np.moveaxis(outputs, -1, 1), questions.asked.dense, **self._each(questions, values)
        )
        return np.ascontiguousarray(np.moveaxis(found, 1, -1))

    def variances(self, means: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
        """At least the variance of each part of an answer, from (trial, feature) means and (trial, 1) sharpnesses."""
        return means * (1 - means)

    def _each(self, questions: Questions, values: Values) -> Values:
        return {name: values[name][:, questions.owner].swapaxes(1, 2)[..., None] for name in self.parameters}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={one!r}' for key, one in self.options.items())})"

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that make this rule again."""
        return {}


def totals(outputs: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """(group, slot, lane) zeros, for a kernel to add to."""
    return np.zeros((len(outputs), int(slots.max()) + 1, WIDTH))


@register_jitable(forceinline=True)
def log_with_lapse(probability: Any, guess: float, lapse: Any) -> Any:
    """For kernels. A learner that has diverged leaves only the lapses."""
    return log(larger((1 - lapse) * larger(probability, 0.0) + lapse * guess, LEAST))
