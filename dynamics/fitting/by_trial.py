"""The likelihood of each response, given all that the person was shown before it."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from dynamics.learners.lanes import WIDTH, packed, unpacked
from dynamics.learners.parameters import Values
from dynamics.learners.protocol import Learner
from dynamics.learners.responses.rule import Response
from dynamics.learners.sequences import MISSED, Sequences

from .likelihood import Likelihood, Scores

_BINS = 8  # of trials that have no blocks


class TrialLikelihood(Likelihood):
    """`blocks` has the block of each row of the trials, if they have any."""

    response: Response

    def __init__(
        self, seen: Sequences, learner: Learner, response: Response, blocks: pd.Series | None
    ) -> None:
        self.seen, self.learner, self.response, self.blocks = seen, learner, response, blocks
        self.space, self.runs = learner.space(seen, response), learner.runs(exact=True)
        self.people, self.groups = seen.people, seen.groups
        self.answers = np.bincount(seen.questions.owner, seen.row != MISSED)
        self.sizes = np.diff(seen.starts).astype(int) * len(seen.task.features)

    def take(self, people: np.ndarray) -> Self:
        return type(self)(self.seen.take(people), self.learner, self.response, self.blocks)

    @cached_property
    def _places(self) -> np.ndarray:
        """Each trial's number among its person's, from 0."""
        return np.arange(len(self.seen.row)) - self.seen.starts[self.seen.questions.owner]

    def logs(self, values: Values, folds: int) -> np.ndarray:
        slots = self.seen.questions.owner
        if folds > 1:
            # Folds take trials in turn, with a shift that keeps them out of step with alternating cues.
            slots = (slots * folds + (self._places + self._places // folds) % folds).astype(np.uint32)
        found = self.learner.log_probability(self.seen, values, self.response, slots)
        return (
            np.pad(found, [(0, 0), (0, len(self.people) * folds - found.shape[1]), (0, 0)])
            if folds > 1
            else found
        )

    def expected(self, values: Values) -> np.ndarray:
        """(trial, feature): the mean answer over (person, draw) values, and random starts as the data weigh them."""
        shape: tuple[int, ...] = next(iter(values.values())).shape
        people, draws = shape
        count, weights = self.learner.runs(exact=False), np.ones(shape)
        if count > 1:
            each = [self.at(values | {"run": np.full(1, run)}, shape)[:, 0] for run in range(self.runs)]
            columns = np.arange(max(count, draws)) % draws
            values = {name: one[:, columns] for name, one in values.items()} | {
                "run": np.arange(len(columns)) % count
            }
            shape = people, len(columns)
            own = unpacked(self.in_pieces(type(self)._one_run, values, shape), len(columns))
            weights = softmax(own - np.logaddexp.reduce(each)[:, columns], axis=1)
        weights = packed(weights / weights.sum(axis=1, keepdims=True))
        weights[-1, :, shape[1] % WIDTH or WIDTH :] = 0
        values = {
            name: packed(np.broadcast_to(one, shape)) for name, one in ({"run": np.zeros(1)} | values).items()
        }
        parts = []
        for own_people, piece in self._pieces:
            total = 0.0
            for group, shares in enumerate(weights):
                lanes = {name: one[group : group + 1, own_people].copy() for name, one in values.items()}
                outputs = np.nan_to_num(self.learner.trial_outputs(piece.seen, lanes), posinf=0, neginf=0)
                means = np.nan_to_num(self.response.means(outputs, piece.seen.questions, lanes)[0])
                total += np.einsum("tfl,tl->tf", means, shares[own_people][piece.seen.questions.owner])
            parts.append(total)
        return np.concatenate(parts)

    def _one_run(self, values: Values) -> np.ndarray:
        outputs = self.learner.trial_outputs(self.seen, values)
        return self.response.summed(outputs, self.seen, values, self.seen.questions.owner)

    @cached_property
    def tested(self) -> np.ndarray:
        """(trial, feature): the weights that turn an answer into its accuracy, or give a rating itself."""
        seen = self.seen
        weights = {"correct": seen.tested, "rating": seen.questions.asked}.get(
            seen.kind, seen.questions.truth
        ).dense
        return (weights > 0 if seen.kind == "choices" else weights) * (seen.row != MISSED)[:, None].astype(
            float
        )

    @cached_property
    def answered(self) -> np.ndarray:
        """(trial, feature): the answers, in the form of `expected`."""
        return (
            self.seen.score[:, None] * np.ones_like(self.tested)
            if self.seen.kind == "correct"
            else self.seen.answers.dense
        )

    @cached_property
    def amounts(self) -> np.ndarray:
        """(trial, feature): how much of an answer each feature makes."""
        return self.tested**2 if self.seen.kind == "angle" else self.tested

    def scores(self, draws: np.ndarray | None = None) -> Scores:
        seen, members = self.seen, self.seen.levels.members
        asked = seen.questions.asked.dense
        guess = (
            asked
            * (seen.questions.picks / asked.sum(axis=1))[:, None]
            * (seen.kind in ("choices", "correct"))
        )
        guess = np.full(asked.shape, 1 / n) if (n := getattr(self.response, "n", 0)) else guess
        values = {} if draws is None else self.space.values(draws)
        means = self.expected(values) if values else guess
        sharpness = values.get("sharpness", np.ones((len(self.people), 1))).mean(axis=1)[
            seen.questions.owner, None
        ]
        variances = self.amounts * self.response.variances(means, sharpness)
        block, labels = self._blocks()
        slot, shape = seen.questions.owner * len(labels) + block, (len(self.people), len(labels), -1)

        def pooled(terms: np.ndarray) -> np.ndarray:
            sums = [np.bincount(slot, column, shape[0] * shape[1]) for column in (terms @ members).T]
            return np.stack(sums, axis=-1).reshape(shape)

        counts = pooled(self.amounts)
        counts[counts < 1e-9] = 0
        inverse = np.divide(1, counts, out=np.zeros(counts.shape), where=counts > 0)
        return Scores(
            pooled(self.tested * self.answered) * inverse,
            pooled(self.tested * means) * inverse,
            counts,
            pooled(variances) * inverse**2,
            pooled(self.tested * guess).sum(axis=(0, 1)) / np.maximum(counts.sum(axis=(0, 1)), 1e-300),
            np.eye(members.shape[1]),
            {"block": labels, "level": seen.levels.names},
            {"angle": 2.0, "rating": np.ptp(seen.answers.rows) or 1.0}.get(seen.kind, 1.0),
            seen.levels.ranked and seen.kind != "rating",
        )

    def _blocks(self) -> tuple[np.ndarray, list[Any]]:
        if self.blocks is None:
            length = -(-(self._places.max() + 1) // _BINS)
            return self._places // length, list(range(1, self._places.max() // length + 2))
        codes, labels = pd.factorize(self.blocks, sort=True)
        return codes[self.seen.row], list(labels)
