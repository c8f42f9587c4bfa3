"""Picking k of the features on offer.

A set is chosen with probability proportional to exp(sharpness × the sum of its outputs). That is the law of
independent yes-or-no answers, given that exactly k of them are yes, and it is computed so. Each feature has a
weight for yes and one for no, the larger of which is 1, so that nothing overflows.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..lanes import WIDTH, exp, if_above, kernel, lanes, larger, logistic, smaller
from ..parameters import Values
from ..sequences import MISSED, Questions, Sequences
from .rule import Response, log_with_lapse, totals
from .scored import summed_scores


class Pick(Response):
    """Picks as many features as the person did, with probability ∝ exp(sharpness × the sum of their outputs).

    For one pick that is the softmax. A lapse picks at random. It is the default for choices, and for scores
    without ``chance``, where as many features are picked as are true.

    Examples
    --------
    >>> dy.learners.Pick()
    Pick()
    """

    kinds = ("choices", "correct")

    def summed(self, outputs: np.ndarray, seen: Sequences, values: Values, slots: np.ndarray) -> np.ndarray:
        if seen.kind == "correct":
            return summed_scores(self.means(outputs, seen.questions, values), seen, slots)
        sums = totals(outputs, slots)
        _summed(
            outputs, seen.questions, seen.answers, seen.row, values["sharpness"], values["lapse"], slots, sums
        )
        return sums

    def means(self, outputs: np.ndarray, questions: Questions, values: Values) -> np.ndarray:
        shares = np.empty_like(outputs)
        _shares(outputs, questions, values["sharpness"], values["lapse"], shares)
        return shares

    def draw(self, outputs: np.ndarray, questions: Questions, values: Values, generator: Any) -> np.ndarray:
        lapsed = generator.random(len(outputs)) < values["lapse"]
        scores, chosen = np.where(lapsed, 0, values["sharpness"])[:, None] * outputs, np.zeros(outputs.shape)
        kinds = questions.asked.index.astype(int) * (outputs.shape[1] + 1) + questions.picks
        for kind in np.unique(kinds):
            offer, k = divmod(int(kind), outputs.shape[1] + 1)
            own = np.ix_(kinds == kind, questions.asked.rows[offer] > 0)
            chosen[own] = _draw(scores[own], k, generator)
        return chosen


def _draw(scores: np.ndarray, k: int, generator: np.random.Generator) -> np.ndarray:
    """Answer for one feature after another, given how many picks are left."""
    trials, features = scores.shape
    if not 0 < k < features:
        return np.full(scores.shape, k > 0)
    cut = np.sort(scores)[:, [-k - 1, -k]].mean(axis=1, keepdims=True)
    yes, no = np.exp(np.minimum(scores - cut, 0)).T, np.exp(np.minimum(cut - scores, 0)).T
    # later[f, j + 1]: the weight of exactly j picks among the features from f on.
    later = np.zeros((features + 1, k + 2, trials))
    later[features, 1] = 1
    for f in reversed(range(features)):
        later[f, 1:] = no[f] * later[f + 1, 1:] + yes[f] * later[f + 1, :-1]
    chosen, left, rows = np.empty(scores.shape, bool), np.full(trials, k), np.arange(trials)
    for f, uniform in enumerate(generator.random((features, trials))):
        chosen[:, f] = uniform * later[f, left + 1, rows] < yes[f] * later[f + 1, left, rows]
        left -= chosen[:, f]
    return chosen


@register_jitable(forceinline=True, _nrt=False)
def _offer(asked: Any, row: Any, offered: Any) -> int:
    """List the features on offer, and count them."""
    count = 0
    for feature in range(asked.shape[1]):
        offered[count] = feature
        count += asked[row, feature] > 0
    return count


@register_jitable(forceinline=True, _nrt=False)
def _weigh(
    outputs: Any, group: int, trial: int, offered: Any, count: int, k: int, sharpness: Any, yes: Any, no: Any
) -> None:
    """The weights of the offered features, relative to the k-th largest output."""
    k = max(k, 1)
    for j in range(k):  # `no` first holds the largest outputs so far, in order
        no[j] = -1e300
    for place in range(count):
        value = outputs[group, trial, offered[place]]
        for j in range(min(k, place + 1)):
            no[j], value = larger(value, no[j]), smaller(value, no[j])
    cut = no[k - 1]
    for place in range(count):
        lead = sharpness * (outputs[group, trial, offered[place]] - cut)
        other = exp(smaller(lead, 0.0 - lead))
        yes[place], no[place] = if_above(lead, 0.0, 1.0, other), if_above(lead, 0.0, other, 1.0)


@kernel
def _summed(
    outputs: Any, questions: Any, answers: Any, row: Any, sharpness: Any, lapse: Any, slots: Any, sums: Any
) -> None:
    outputs, sharpness, lapse, sums = lanes(outputs), lanes(sharpness), lanes(lapse), lanes(sums)
    owner, (offer, asked), _, picks = questions
    answer, ticks = answers
    features = outputs.shape[2]
    offered, scratch = np.empty(features + 1, np.uint32), lanes(np.empty((3, features + 2, WIDTH)))
    yes, no, ways = scratch[0], scratch[1], scratch[2]
    for group in range(len(outputs)):
        for trial in range(len(row)):
            if row[trial] == MISSED:
                continue
            count, k, person, own = (
                _offer(asked, offer[trial], offered),
                picks[trial],
                owner[trial],
                answer[trial],
            )
            if count == 2 and k == 1:
                lead = outputs[group, trial, offered[0]] - outputs[group, trial, offered[1]]
                probability, guess = (
                    logistic(sharpness[group, person] * (2 * ticks[own, offered[0]] - 1) * lead),
                    0.5,
                )
            else:
                _weigh(outputs, group, trial, offered, count, k, sharpness[group, person], yes, no)
                # ways[j + 1]: the weight of exactly j picks so far.
                for j in range(k + 2):
                    ways[j] = 1.0 * (j == 1)
                probability, guess = 1.0, 1.0
                for place in range(count):
                    for j in range(min(k, place + 1) + 1, max(0, k - count + place + 1), -1):
                        ways[np.uint32(j)] = (
                            ways[np.uint32(j)] * no[place] + ways[np.uint32(j - 1)] * yes[place]
                        )
                    probability *= yes[place] if ticks[own, offered[place]] else no[place]
                for j in range(k):
                    guess *= (j + 1) / (count - j)
                probability /= ways[k + 1]
            sums[group, slots[trial]] += log_with_lapse(probability, guess, lapse[group, person])


@kernel
def _shares(outputs: Any, questions: Any, sharpness: Any, lapse: Any, shares: Any) -> None:
    outputs, sharpness, lapse, shares = lanes(outputs), lanes(sharpness), lanes(lapse), lanes(shares)
    owner, (offer, asked), _, picks = questions
    features = outputs.shape[2]
    offered, scratch = np.empty(features + 1, np.uint32), lanes(np.empty((3, features + 2, WIDTH)))
    yes, no, after = scratch[0], scratch[1], scratch[2]
    # before[f, j + 1] and after[j + 1]: the weight of exactly j picks before feature f, and after it.
    before = lanes(np.zeros((features + 1, picks.max() + 3, WIDTH)))
    before[0, 1] = 1.0
    for group in range(len(outputs)):
        for trial in range(len(picks)):
            count, k, person = _offer(asked, offer[trial], offered), picks[trial], owner[trial]
            _weigh(outputs, group, trial, offered, count, k, sharpness[group, person], yes, no)
            for place in range(count):
                for j in range(max(1, k - count + place + 2), min(k, place + 1) + 2):
                    at, fewer = np.uint32(j), np.uint32(j - 1)
                    before[place + 1, at] = before[place, at] * no[place] + before[place, fewer] * yes[place]
            for j in range(k + 2):
                after[j] = 1.0 * (j == 1)
            for feature in range(features if count < features else 0):
                shares[group, trial, feature] = 0.0
            scale, guess = (
                (1 - lapse[group, person]) / before[count, k + 1],
                lapse[group, person] * (k / count),
            )
            for place in range(count - 1, -1, -1):
                share = 0.0
                for j in range(min(k, count - place) + 1, max(0, k - place), -1):
                    at, fewer = np.uint32(j), np.uint32(j - 1)
                    share += before[np.uint32(place), np.uint32(k + 2 - j)] * after[fewer]
                    after[at] = after[at] * no[np.uint32(place)] + after[fewer] * yes[np.uint32(place)]
                shares[group, trial, offered[place]] = share * yes[place] * scale + guess
