"""The best values for everyone together, for a population, or for each person alone."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from dynamics.learners.lanes import WIDTH

from .likelihood import Likelihood, Objective
from .population import FINE, Population
from .search import climb, derivatives_inside, evolve, newton_steps, positive

Pooling = Literal["partial", "complete", "none"]
POOLINGS = ("partial", "complete", "none")
FOLDS = 4
_GENERATIONS = 40
_REACH = 0.1  # the most that one person can move an estimate, as a share of its range


@dataclass(frozen=True, eq=False)
class Optimum:
    """A maximum of the likelihood. There is one problem, or one for each person if they are not pooled."""

    likelihood: Likelihood
    pooling: Pooling
    terms: Objective  # each person's log-likelihood at (problem or person, draw, coordinate) points
    points: np.ndarray  # (problem, coordinate)
    box: np.ndarray  # (2, coordinate)
    gradients: np.ndarray  # (person, coordinate)
    information: np.ndarray  # (problem, coordinate, coordinate)
    population: Population | None = None

    def objective(self, points: np.ndarray) -> np.ndarray:
        """(problem, draw) log-likelihoods."""
        return self.terms(points) if self.pooling == "none" else self.terms(points).sum(axis=0, keepdims=True)

    @cached_property
    def logs(self) -> np.ndarray:
        """Each person's log-likelihood."""
        return self._exact(self.points)

    def _exact(self, points: np.ndarray) -> np.ndarray:
        return (self.population(points[:, None], FINE) if self.population else self.terms(points[:, None]))[
            :, 0
        ]

    @property
    def estimated(self) -> int:
        """The number of free parameters."""
        return len(self.points) * int(np.count_nonzero(self.box[1] > self.box[0]))

    @cached_property
    def held_out(self) -> np.ndarray:
        """Each person's log-likelihood at values that were fitted without the data that they predict."""
        people, point = len(self.gradients), self.points[0]
        if not self.estimated:
            return self.logs
        if self.pooling == "none" or people == 1:
            return sum(map(self._fold, range(FOLDS)), np.zeros(people))
        # One Newton step takes each person out of the fit.
        total = self.gradients.sum(axis=0)
        gradients = (
            np.where((point <= self.box[0]) | (point >= self.box[1]), total, total / people) - self.gradients
        )
        box = np.clip([point - _REACH, point + _REACH], *self.box)
        information = self.information * (1 - 1 / people)
        moved = newton_steps(self.points.repeat(people, axis=0), gradients, information, box, np.zeros(1))
        return np.minimum(self._exact(moved[:, 0].clip(*self.box)), self.logs)

    def _fold(self, fold: int) -> np.ndarray:
        def others(points: np.ndarray) -> np.ndarray:
            return np.delete(self.likelihood.by_fold(points, FOLDS), fold, axis=1).sum(axis=1)

        return self.likelihood.by_fold(climb(others, self.points, 4)[0][:, None], FOLDS)[:, fold, 0]

    @cached_property
    def posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's values: (person, node, parameter) nodes and their weights."""
        if self.population:
            return self.population.people()
        people = len(self.gradients)
        return np.broadcast_to(self.points, (people, self.points.shape[1]))[:, None], np.ones((people, 1))

    @property
    def draws(self) -> np.ndarray:
        """(person, draw, parameter): equally probable values."""
        nodes, weights = self.posterior
        marks = (np.arange(count := min(WIDTH, weights.shape[1])) + 0.5) / count
        chosen = (np.cumsum(weights, axis=1)[:, None, :-1] < marks[:, None]).sum(axis=2)
        return np.take_along_axis(nodes, chosen[..., None], axis=1)


def maximise(
    likelihood: Likelihood,
    pooling: Pooling,
    seed: int,
    spreads: dict[str, float] | None = None,
    near: Optimum | None = None,
) -> Optimum:
    """A global search, and then Newton's method. `near` is a fit to more people, to start from."""
    free, people, generator = likelihood.space.free, len(likelihood.people), np.random.default_rng(seed)
    box = np.array([0.0, 1.0])[:, None].repeat(len(free), axis=1)
    if pooling == "partial" and (people == 1 or not any(one.varies for one in free.values())):
        pooling = "complete"
    if not free:
        return Optimum(
            likelihood,
            "complete",
            likelihood,
            np.empty((1, 0)),
            box,
            np.empty((people, 0)),
            np.empty((1, 0, 0)),
        )
    typical = np.array([one.position(min(max(one.typical or 0, one.low), one.high)) for one in free.values()])
    if near is None:
        generations = _GENERATIONS if pooling == "complete" else _GENERATIONS // 3
        rough = partial(_total, likelihood.rough())
        start = evolve(rough, typical[None, None], generations, generator)[:, 0]
        start = start if pooling == "complete" else climb(rough, start, 6)[0]
    else:
        start = near.points[:, : len(free)]
    if pooling == "partial":
        population = Population(likelihood, start[0], spreads or {})
        shared = np.array([not one.varies for one in free.values()])
        # Under complete pooling, shared parameters can bend to imitate differences between people. One is enough
        # for that if it can turn stages into gradual learning.
        if near is None and shared.sum() > (likelihood.learner.course is not None):
            rivals = [population, Population(likelihood, np.where(shared, typical, start[0]), spreads or {})]
            for one in rivals:
                one.maximise(rounds=4)
            population = max(rivals, key=lambda one: one(one.point[None, None]).sum())
        gradients, information = population.maximise()
        point = population.point[None]
        return Optimum(
            likelihood, pooling, population, point, population.box, gradients, information[None], population
        )
    if pooling == "none":
        cheaper = likelihood.take(np.arange(people))
        cheaper.runs = min(likelihood.runs, 2)
        start = evolve(cheaper, start[None].repeat(people, axis=0), _GENERATIONS * 2 // 3, generator)[:, 0]
    points = climb(
        likelihood if pooling == "none" else partial(_total, likelihood),
        start,
        15 if pooling == "none" else 40,
    )[0]
    gradients, curvature = derivatives_inside(likelihood, points)
    information = positive(curvature if pooling == "none" else curvature.sum(axis=0, keepdims=True))
    return Optimum(likelihood, pooling, likelihood, points, box, gradients, information)


def _total(likelihood: Likelihood, points: np.ndarray) -> np.ndarray:
    return likelihood(points).sum(axis=0, keepdims=True)
