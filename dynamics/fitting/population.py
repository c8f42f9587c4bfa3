"""Partial pooling: the likelihood of a normal population of people, with each person's own values integrated out.

A point here has the means of all parameters, and then the variances of those that vary. Each person's
log-likelihood is approximated by a quadratic near their most probable values. That only places the nodes of an
importance sample, at which the likelihood itself is evaluated.
"""

import functools

import numpy as np
from scipy.special import ndtri, softmax

from dynamics.learners.lanes import WIDTH

from .likelihood import Likelihood
from .search import DAMPINGS, STEP, derivatives, newton_steps, positive

_WIDER = 1.2  # the nodes spread this much more than the approximate posterior
_MOST_VARIANCE = 0.3**2  # in squared ranges
_CHUNK = 2**21
FINE = 128  # nodes for the final likelihoods


class Population:
    """Call it for (person, draw) log-likelihoods at (person or 1, draw, mean and variance) points."""

    def __init__(self, likelihood: Likelihood, means: np.ndarray, spreads: dict[str, float]) -> None:
        """Start at `means`. `spreads` fixes the standard deviations of some parameters, on their scales."""
        self.likelihood, self.count, free = likelihood, len(means), likelihood.space.free
        varying = {name: one for name, one in free.items() if one.varies}
        self.varying = np.flatnonzero([one.varies for one in free.values()])
        start = np.array(
            [
                spreads.get(name, 0.4 if one.scale == "log" else one.length / 10) / one.length
                for name, one in varying.items()
            ]
        )
        given = np.isin(list(varying), list(spreads))
        self.point = np.r_[means, np.minimum(start**2, _MOST_VARIANCE)]
        self.box = np.array(
            [
                np.r_[0 * means, given * start**2],
                np.r_[1 + 0 * means, np.where(given, start**2, _MOST_VARIANCE)],
            ]
        )
        self.nodes = WIDTH if len(varying) <= 2 and likelihood.runs == 1 else 2 * WIDTH
        # Each person's nodes are turned another way, so that the rule's errors cancel and do not add up.
        shape = (len(likelihood.people), 1, len(varying), len(varying))
        self.turns = np.linalg.qr(np.random.default_rng(0).standard_normal(shape))[0]
        self.centres = np.tile(means, (len(likelihood.people), 1))
        self.slopes, self.bends = np.zeros(self.centres.shape), np.zeros((*self.centres.shape, self.count))

    def __call__(self, points: np.ndarray, nodes: int | None = None) -> np.ndarray:
        nodes = nodes or self.nodes
        step, parts = max(1, _CHUNK // (self.centres.size * nodes)), []
        for first in range(0, points.shape[1], step):
            logs = self._sample(points[:, first : first + step], nodes)[1]
            most = logs.max(axis=2)
            parts.append(most + np.log(np.exp(logs - most[..., None]).sum(axis=2)))
        return np.hstack(parts)

    def _posterior(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The approximate mean and root of the covariance of each person's deviation, in population SDs."""
        spread, own = np.sqrt(points[..., self.count :]), self.varying
        pull = (self.slopes[:, None] - (points[..., : self.count] - self.centres[:, None]) @ self.bends)[
            ..., own
        ]
        precision = (
            np.eye(len(own))
            + spread[..., None] * self.bends[:, None, own[:, None], own] * spread[..., None, :]
        )
        root = np.linalg.inv(np.linalg.cholesky(precision))
        return ((root @ (spread * pull)[..., None]).mT @ root)[..., 0, :], root

    def _placed(self, points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """(person, draw, node, parameter)."""
        placed = np.broadcast_to(points[:, :, None, : self.count], (*deviations.shape[:3], self.count)).copy()
        placed[..., self.varying] += np.sqrt(points[:, :, None, self.count :]) * deviations
        return placed

    def _sample(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The nodes, and the logs of their terms in the integral. Each node takes another random start."""
        (mean, root), (normals, weights) = self._posterior(points), _nodes(len(self.varying), count)
        deviations = mean[:, :, None] + normals @ (self.turns @ root)
        placed = self._placed(points, deviations)
        logs = self.likelihood(
            placed.reshape(len(placed), -1, self.count), np.tile(np.arange(count), points.shape[1])
        )
        volume = np.log(np.diagonal(root, axis1=2, axis2=3)).sum(axis=2, keepdims=True)
        prior = np.einsum("pdnv,pdnv->pdn", deviations, deviations) / -2
        return placed, logs.reshape(placed.shape[:3]) + prior + weights + volume

    def _steady(self, points: np.ndarray) -> np.ndarray:
        """The likelihood from at most two random starts, which is enough to place the nodes."""
        runs = range(min(self.likelihood.runs, 2))
        return np.logaddexp.reduce([self.likelihood(points, np.full(points.shape[1], run)) for run in runs])

    def _recentre(self, count: int) -> None:
        """Move each person's centre to the most probable of some candidates, and fit the quadratic there."""
        point, own, people = self.point[None, None], self.varying, np.arange(len(self.centres))
        (mean, root), spread = self._posterior(point), np.sqrt(self.point[self.count :])
        old = ((self.centres[:, own] - self.point[own]) / np.maximum(spread, 1e-9)).clip(-9, 9)[:, None, None]
        between = old + np.array([0, 0.2, 0.5, 1])[:, None] * (mean[:, :, None] - old)
        anywhere = np.broadcast_to(_nodes(len(own), count - 4)[0], (len(people), 1, count - 4, len(own)))
        deviations = np.concatenate([between, anywhere], axis=2)
        placed = self._placed(point, deviations)[:, 0]
        best = np.argmax(self._steady(placed) - np.sum(deviations[:, 0] ** 2, axis=2) / 2, axis=1)
        self.centres = placed[people, best]
        # Steps as wide as the posterior smooth over kinks. Shared parameters must stay within their ranges.
        steps, shared = np.full(self.centres.shape, 2 * STEP), np.setdiff1d(np.arange(self.count), own)
        steps[:, own] = np.maximum(0.7 * spread * np.diagonal(root[:, 0], axis1=1, axis2=2), 2 * STEP)
        self.centres[:, shared] = self.centres[:, shared].clip(2 * STEP, 1 - 2 * STEP)
        self.slopes, self.bends = derivatives(self._steady, self.centres, steps)
        self.bends[:, own[:, None], own] = positive(self.bends[:, own[:, None], own])

    def information(self) -> np.ndarray:
        """Fisher's information about the means and variances, from the quadratics."""
        own, size = self.varying, len(self.point)
        root = self._posterior(self.point[None, None])[1][:, 0] * np.sqrt(self.point[self.count :])
        absorbed = root @ self.bends[:, own]
        each, total = self.bends - absorbed.mT @ absorbed, np.zeros((size, size))
        total[: self.count, : self.count] = positive(each.sum(axis=0))
        total[self.count :, self.count :] = np.sum(each[:, own[:, None], own] ** 2, axis=0) / 2
        return total

    def gradients(self, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's log-likelihood and its gradient, by one-sided differences that allow for the curvature."""
        bends = np.diag(information)
        steps = np.minimum(0.1 / np.sqrt(bends + 1), STEP)
        steps = np.where(self.point + steps > self.box[1].clip(min=_MOST_VARIANCE), -steps, steps)
        values = self((self.point + np.vstack([0 * steps, np.diag(steps)]))[None])
        return values[:, 0], (values[:, 1:] - values[:, :1]) / steps + steps * bends / (2 * len(values))

    def maximise(self, rounds: int = 40) -> tuple[np.ndarray, np.ndarray]:
        """Move to the maximum by Fisher scoring. Gives the gradients and the information there."""
        self._recentre(4 * WIDTH)
        history: list[float] = []
        before = [self.point] * 2
        for _ in range(rounds):
            self._recentre(WIDTH)
            information = self.information()
            values, gradients = self.gradients(information)
            history.append(values.sum())
            tried = newton_steps(
                self.point[None],
                gradients.sum(axis=0)[None],
                information[None],
                self.box,
                DAMPINGS[[0, 2, 4, 6]],
            )
            # The quadratics overstate the curvature along a valley. Longer steps, and momentum, make up for it.
            step, onward = tried[0, 1] - self.point, self.point - before[-2]
            longer = self.point + np.array([2.5 * step, step + onward / 2, step + 1.5 * onward])
            tried, before = np.hstack([tried, longer.clip(*self.box)[None]]), [before[-1], self.point]
            # Far from here the quadratics place the nodes badly.
            reach = abs(tried - self.point)[..., : self.count].max(axis=2, keepdims=True)
            tried = self.point + (tried - self.point) * np.minimum(1, 0.2 / np.maximum(reach, 1e-9))
            found = np.nan_to_num(self(tried).sum(axis=0), nan=-np.inf)
            stalled = len(history) > 4 and max(history[-3:]) < max(history[:-3]) + 0.05
            if stalled or (len(history) > 1 and found.max() < history[-1] + 0.03):
                break
            if found.max() > history[-1]:
                self.point = tried[0, found.argmax()].clip(*self.box)
        return gradients, information

    def people(self) -> tuple[np.ndarray, np.ndarray]:
        """Each person's posterior: (person, node, parameter) nodes and their weights."""
        placed, logs = self._sample(self.point[None, None], FINE)
        return placed[:, 0].clip(0, 1), softmax(logs[:, 0], axis=1)


@functools.cache
def _nodes(dimensions: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread pairs of opposite normal points, and log weights that make the rule exact for a normal density."""
    root = 2.0
    for _ in range(50):  # the generalised golden ratio, whose powers step through a cube most evenly
        root = (1 + root) ** (1 / dimensions) if dimensions > 1 else 2.0
    numbers = np.arange(count // 2)[:, None] + 0.5
    cube = np.hstack([0.5 + numbers / count, (0.3 + numbers * root ** -np.arange(1.0, dimensions)) % 1])
    normals = ndtri(np.vstack([cube, 1 - cube]).clip(0.01, 0.99))
    normals = (
        _WIDER
        * normals
        @ np.linalg.inv(np.linalg.cholesky(normals.T @ normals / count + 1e-6 * np.eye(dimensions))).T
    )
    squares = np.sum(normals**2, axis=1) / 2
    weights = squares / _WIDER**2
    return normals, weights - np.logaddexp.reduce(weights - squares)
