"""What the likelihoods by trial and by block have in common.

A point gives each free parameter a position from 0 to 1 along its range. Points come as (person, draw, parameter),
with a single row if everyone has the same ones.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from dynamics.core.threads import in_threads
from dynamics.learners.lanes import WIDTH, packed, unpacked
from dynamics.learners.parameters import Space, Values
from dynamics.learners.protocol import Learner
from dynamics.learners.responses.rule import Response

_CHUNK = 2**19  # numbers in the outputs of one call, so that they stay in the cache
_SEARCHED = 100_000  # numbers in the outputs for one point of a global search

Objective = Callable[[np.ndarray], np.ndarray]


class Scores(NamedTuple):
    """The data and a learner's expectation of them. A cell is a level, a class of features or a mode."""

    observed: np.ndarray  # (person, block, cell) means, 0 where there are no data
    expected: np.ndarray
    counts: np.ndarray  # how many answers each mean rests on
    variances: np.ndarray  # of each mean, as the learner has it
    chance: np.ndarray  # (cell,): the mean of someone who guesses
    shown: np.ndarray  # (cell, level): which cells make up each level's accuracy
    coords: dict[str, Any]  # the labels of the blocks, and then of the levels
    scale: float = 1.0  # the range of the means
    ranked: bool = False  # whether the levels go from broad to narrow


class Likelihood:
    """Each person's log-likelihood under one learner, at any points."""

    learner: Learner
    response: Response | None
    space: Space
    people: np.ndarray  # (person,) names
    groups: np.ndarray | None  # (person,) names
    answers: np.ndarray  # (person,): how many values the likelihood is of
    sizes: np.ndarray  # (person,): how many outputs one point needs
    runs = 1  # random starts
    same_means = False  # whether people with the same values have the same predictions

    def take(self, people: np.ndarray) -> Self:
        """The likelihood of the people at these positions."""
        raise NotImplementedError

    def logs(self, values: Values, folds: int) -> np.ndarray:
        """(group, person × fold, lane) log-likelihoods at (group, person, lane) values."""
        raise NotImplementedError

    def scores(self, draws: np.ndarray | None = None) -> Scores:
        """The data beside the mean prediction at each person's `draws`, or beside guessing."""
        raise NotImplementedError

    def __call__(self, points: np.ndarray, runs: np.ndarray | None = None) -> np.ndarray:
        """(person, draw), averaged over the random starts unless `runs` gives one for each draw."""
        return self.by_fold(points, 1, runs)[:, 0]

    def by_fold(self, points: np.ndarray, folds: int, runs: np.ndarray | None = None) -> np.ndarray:
        """(person, fold, draw), for interleaved folds of each person's data."""
        if runs is None and self.runs > 1:
            each = self.by_fold(
                points.repeat(self.runs, axis=1), folds, np.arange(points.shape[1] * self.runs)
            )
            return logsumexp(each.reshape(*each.shape[:2], -1, self.runs), axis=-1) - np.log(self.runs)
        values = self.space.values(points) | {"run": np.zeros(1) if runs is None else runs % self.runs}
        return self.at(values, points.shape[:2], folds)

    def at(self, values: Values, shape: tuple[int, ...], folds: int = 1) -> np.ndarray:
        """`by_fold` at values by name, which broadcast to this (person, draw) shape."""
        rows = self.in_pieces(lambda piece, own: piece.logs(own, folds), values, shape)
        return unpacked(rows, shape[1]).reshape(len(self.people), folds, -1)

    def in_pieces(self, work: Callable[[Self, Values], np.ndarray], values: Values, shape: Any) -> np.ndarray:
        """`work` on a few people and groups of draws at a time, joined as (group, row, ..., lane)."""
        stacked = packed(np.stack([np.broadcast_to(one, shape) for one in values.values()]))
        shared = shape[0] == 1 and self.same_means
        pieces, jobs = [(slice(None), self)] if shared else self._pieces, []
        for number, (people, piece) in enumerate(pieces):
            step = max(1, _CHUNK // WIDTH // int(piece.sizes[0] if shared else piece.sizes.sum()))
            jobs += [(number, people, slice(first, first + step)) for first in range(0, len(stacked), step)]

        def one(job: tuple[int, slice, slice]) -> np.ndarray:
            piece, own = pieces[job[0]][1], stacked[job[2], :, job[1] if shape[0] > 1 else slice(None)]
            if not shared:
                own = np.broadcast_to(own, (*own.shape[:2], len(piece.people), WIDTH))
            return work(piece, dict(zip(values, own.swapaxes(0, 1).copy(), strict=True)))

        found: list[list[np.ndarray]] = [[] for _ in pieces]
        for job, part in zip(jobs, in_threads(one, jobs), strict=True):
            found[job[0]].append(part)
        return np.concatenate([np.concatenate(parts) for parts in found], axis=1)

    @cached_property
    def _pieces(self) -> list[tuple[slice, Self]]:
        starts = np.unique((np.cumsum(self.sizes) - self.sizes) // (_CHUNK // WIDTH), return_index=True)[1]
        if len(starts) == 1:
            return [(slice(None), self)]
        ends = [*starts[1:], len(self.people)]
        return [(slice(a, b), self.take(np.arange(a, b))) for a, b in zip(starts, ends, strict=True)]

    def rough(self) -> Self:
        """A cheaper likelihood for a global search: of some evenly spaced people, and two random starts."""
        count = len(self.people)
        kept = min(count, 64 if self.same_means else max(12, int(count * _SEARCHED / self.sizes.sum())))
        cheaper = self.take(np.linspace(0, count - 1, kept).round().astype(int))
        cheaper.runs = min(self.runs, 2)
        return cheaper
