"""A forced choice between a true feature and some false ones."""

from typing import Any

import numpy as np

from dynamics.core.checks import number, one_of

from ..lanes import WIDTH, exp, kernel, lanes
from ..parameters import Values
from ..sequences import Questions, Sequences
from .rule import Response
from .scored import summed_scores


class Alternatives(Response):
    """For scored trials: a softmax over one true feature and `n` − 1 false ones, whose names the file lacks.

    Parameters
    ----------
    n
        The number of alternatives, which is 1 / chance.
    foils
        "false" takes the other alternatives from the features on offer that the stimulus lacks, each equally
        often. With more than two alternatives, the average is over sets of neighbouring foils, in place of all
        sets. "new" takes ones that nobody has learned about, whose outputs are 0.

    Examples
    --------
    >>> dy.learners.Alternatives(4, foils="new")
    Alternatives(n=4.0, foils='new')
    """

    kinds = ("correct",)

    def __init__(self, n: float = 2, foils: str = "false") -> None:
        self.n, self.foils = number("n", n, above=1), one_of("foils", foils, ("false", "new"))

    @property
    def options(self) -> dict[str, Any]:
        return {"n": self.n, "foils": self.foils}

    def summed(self, outputs: np.ndarray, seen: Sequences, values: Values, slots: np.ndarray) -> np.ndarray:
        return summed_scores(self.means(outputs, seen.questions, values), seen, slots)

    def means(self, outputs: np.ndarray, questions: Questions, values: Values) -> np.ndarray:
        shares = np.empty_like(outputs)
        _shares(outputs, questions, self.n, self.foils == "new", values["sharpness"], values["lapse"], shares)
        return shares


@kernel
def _shares(
    outputs: Any, questions: Any, n: float, new: bool, sharpness: Any, lapse: Any, shares: Any
) -> None:
    """The chance of choosing each true feature when it is the one that is tested."""
    outputs, sharpness, lapse, shares = lanes(outputs), lanes(sharpness), lanes(lapse), lanes(shares)
    owner, asked, truth, _ = questions
    features = outputs.shape[2]
    foils, rivals = lanes(np.empty((features, WIDTH))), lanes(np.empty((features, WIDTH)))
    for group in range(len(outputs)):
        for trial in range(len(owner)):
            own, slip, count = sharpness[group, owner[trial]], lapse[group, owner[trial]], 0
            for feature in range(0 if new else features):
                if asked.rows[asked.index[trial], feature] > 0 >= truth.rows[truth.index[trial], feature]:
                    foils[count] = exp(own * outputs[group, trial, feature])
                    count += 1
            if not count:
                foils[0], count = 1.0, 1
            taken = max(1, min(round(n) - 1, count))
            sets = count if taken < count else 1
            for first in range(sets):
                total = 0.0
                for place in range(first, first + taken):
                    total += foils[place % count]
                rivals[first] = total * ((n - 1) / taken)
            for feature in range(features):
                share = 0.0
                if truth.rows[truth.index[trial], feature] > 0:
                    weight = exp((0.0 - own) * outputs[group, trial, feature])
                    for first in range(sets):
                        share += 1 / (1 + weight * rivals[first])
                    share = share * (1 - slip) / sets + slip / n
                shares[group, trial, feature] = share
