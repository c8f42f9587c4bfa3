"""What a fit reports: each parameter in its own units, with an interval if the data allow one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import bdtr, ndtri

from dynamics.learners.network import NeuralNetwork
from dynamics.stats.resampling import CONFIDENCE

from .by_block import BlockLikelihood
from .intervals import covariances, limits
from .pooling import Optimum

BOUNDS = np.array(["interval", "upper bound", "lower bound", "unconstrained"])
_CURVE_ERROR = 0.03  # of times and sharpness, from taking each person's curve as the mean of simulated ones
_RUN_ERROR = 4.0  # of the variance, if that mean were of a single run
_SPECTRUM_ERROR = 1.3  # of the variance, from not knowing how much of small singular values is sampling error
_RULE_ERROR = 0.6  # of the variance, from not knowing which response rule people follow
_WIDTH_ERROR = 5.0  # of the variance, from taking a network of one hidden unit as infinitely wide
_SPEED_SHARE = 1 / 6  # an error in the variance moves the speed by about this share of it
_GROUP_FACTOR = 1.45  # a group's errors carry over from block to block, and its likelihood cannot see that
_LEVEL = (1 + CONFIDENCE) / 2


class Quantity(NamedTuple):
    scale: str  # "log", "linear", or "spread" for a standard deviation between people
    at: Callable[[np.ndarray], np.ndarray]  # its value on that scale, at (..., coordinate) points


class Table:
    """The quantities of one optimum. Ends and estimates are on their scales until `natural` is applied."""

    def __init__(self, optimum: Optimum) -> None:
        self.optimum, self.quantities = optimum, _quantities(optimum)
        self.names = list(self.quantities)
        self.scales = np.array([one.scale for one in self.quantities.values()], str)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        columns = [one.at(points) for one in self.quantities.values()]
        return np.stack(columns, axis=-1) if columns else np.empty((*points.shape[:-1], 0))

    def natural(self, values: np.ndarray) -> np.ndarray:
        return np.where(
            self.scales == "log", np.exp(np.minimum(values, np.where(np.isinf(values), np.inf, 700))), values
        )

    def _each(self, **values: float) -> np.ndarray:
        return np.array([values.get(name.replace("_epoch", "_block"), 0.0) for name in self.names])

    def _approximations(self) -> np.ndarray:
        """Errors in the logs that no number of participants removes. Intervals allow for them in quadrature."""
        likelihood, learner = self.optimum.likelihood, self.optimum.likelihood.learner
        if not isinstance(likelihood, BlockLikelihood):
            wide = isinstance(learner, NeuralNetwork) and learner.wide
            variance = _WIDTH_ERROR / learner.network.hidden[0] if wide else 0.0  # type: ignore[attr-defined]
            return self._each(init_variance=variance, learning_rate=variance * _SPEED_SHARE)
        variance = 0.0
        if likelihood.bank and "init_variance" in self.names:
            chosen, spectrum = likelihood.response is not None, likelihood.data.kind == "singular_value"
            runs = _RUN_ERROR / np.sqrt(likelihood.bank.runs)
            variance = math.hypot(runs, _RULE_ERROR * chosen, _SPECTRUM_ERROR * chosen * spectrum)
        bent = isinstance(learner, NeuralNetwork) and not learner.network.linear
        curve = _CURVE_ERROR * (2 if bent else 1)  # the runs of a nonlinear network differ more
        speed = np.hypot(curve, variance * _SPEED_SHARE)
        return self._each(init_variance=variance, time_per_block=speed, learning_time=curve, sharpness=curve)

    def intervals(self, group_size: int | None = None) -> np.ndarray:
        """(2, problem, quantity). An end that the data leave open is infinite."""
        optimum, likelihood = self.optimum, self.optimum.likelihood
        if not self.names:
            return np.empty((2, len(optimum.points), 0))
        people = len(likelihood.people)
        alone = optimum.pooling == "none" or people == 1
        ends, is_open = limits(
            optimum, self, max(likelihood.answers.min() - len(self.names), 2) if alone else people - 1
        )
        centre, extra = self(optimum.points), self._approximations()
        if isinstance(likelihood, BlockLikelihood) and likelihood.data.unit == "group":
            # Who was tested moves a group's mean along the model, and leaves no residual.
            spread = likelihood.speed_spread
            spread = ends[1, 0, self.names.index("speed_spread")] if spread is None else spread
            shares = self._each(learning_time=1, time_per_block=1, sharpness=1, speed_spread=0.7)
            extra = np.hypot(extra, ndtri(_LEVEL) * spread * shares / np.sqrt(group_size or 1))
            ends = centre + _GROUP_FACTOR * (ends - centre)
        ends = centre + np.array([-1, 1])[:, None, None] * np.hypot(ends - centre, extra)
        # A range that starts at 0 has nothing below it.
        floor = (self.scales == "spread") | (np.array(self.names) == "speed_spread")
        low = np.where(floor, np.maximum(ends[0], 0), np.where(is_open[0], -np.inf, ends[0]))
        return np.array([low, np.where(is_open[1], np.inf, ends[1])])

    def _median_interval(self, values: np.ndarray) -> np.ndarray:
        """From the order of people's own estimates, which holds even if some lie on the edge of their range."""
        rank = np.count_nonzero(bdtr(np.arange(len(values)), len(values), 0.5) <= 1 - _LEVEL)
        edges = np.sort(self(self.optimum.box), axis=0)
        low, high = np.sort(np.vstack([edges, values]), axis=0)[[rank, -1 - rank]]
        return np.array(
            [np.where(low <= edges[0] + 1e-9, -np.inf, low), np.where(high >= edges[1] - 1e-9, np.inf, high)]
        )[:, None]

    def summary(
        self, trusted: bool, idle: bool, group_size: int | None = None, each_person: bool = True
    ) -> dict[str, np.ndarray]:
        """``estimate``, ``low``, ``high`` and ``bound``, and the first three for each participant."""
        optimum, people = self.optimum, len(self.optimum.likelihood.people)
        centre = self(optimum.points)
        ends = np.full((2, *centre.shape), np.nan)
        if idle:
            ends[0], ends[1] = np.where(self.scales == "spread", 0, -np.inf), np.inf
        elif trusted and (each_person or len(centre) == 1):
            ends = self.intervals(group_size)
        own = np.broadcast_to(np.array([centre, *ends]), (3, people, len(self.names))).copy()
        if optimum.population:
            nodes, weights = optimum.posterior
            padded = np.concatenate(
                [nodes, np.zeros((*nodes.shape[:2], len(optimum.population.varying)))], axis=2
            )
            values = self(padded)
            mean = np.einsum("pn,pnq->pq", weights, values)
            error = np.sqrt(np.einsum("pn,pnq->pq", weights, (values - mean[:, None]) ** 2))
            # The population's own uncertainty adds to that of where the person lies in it.
            with np.errstate(invalid="ignore"):
                own = np.array(
                    [
                        mean,
                        *(
                            mean + sign * np.hypot(ndtri(_LEVEL) * error, end - centre)
                            for sign, end in zip((-1, 1), ends, strict=True)
                        ),
                    ]
                )
            own[..., self.scales == "spread"] = np.nan
        if len(centre) > 1:
            ends = self._median_interval(centre) if trusted and not idle else ends[:, :1]
            centre = np.median(centre, axis=0, keepdims=True)
        low, high = ends[:, 0]
        bound = np.where(np.isnan(low), "none", BOUNDS[np.isinf(low) + 2 * np.isinf(high)])
        parts = {"estimate": centre[0], "low": low, "high": high}
        parts |= {f"participant_{name}": one for name, one in zip(list(parts), own, strict=True)}
        return {name: self.natural(one) for name, one in parts.items()} | {"bound": bound}


def _quantities(optimum: Optimum) -> dict[str, Quantity]:
    likelihood, found = optimum.likelihood, {}
    free = likelihood.space.free
    varying = [] if optimum.population is None else optimum.population.varying.tolist()

    def scaled(place: int, name: str) -> Quantity:
        one = free[name]
        start = np.log(one.low) if one.scale == "log" else one.low
        return Quantity(str(one.scale), lambda points: start + one.length * points[..., place].clip(0, 1))

    def spread(place: int, length: float) -> Quantity:
        return Quantity("spread", lambda points: length * np.sqrt(abs(points[..., place])))

    for place, name in enumerate(free):
        if name == "learning_time" and (speed := _speed(optimum)):
            found[f"time_per_{likelihood.data.clock}"] = Quantity("log", speed)  # type: ignore[attr-defined]
        found[name] = scaled(place, name)
        if place in varying and np.ptp(optimum.box[:, own := len(free) + varying.index(place)]):
            found["speed_spread" if name == "learning_time" else f"{name}_spread"] = spread(
                own, free[name].length
            )
    return found


def _speed(optimum: Optimum) -> Callable[[np.ndarray], np.ndarray] | None:
    """For a network by block, the log of the gradient-flow time that passes in one block."""
    likelihood = optimum.likelihood
    if not isinstance(likelihood, BlockLikelihood) or (bank := likelihood.bank) is None:
        return None

    def speed(points: np.ndarray) -> np.ndarray:
        values = likelihood.space.values(points)
        return np.log(bank.flow_time(values["init_variance"]) / values["learning_time"])

    return speed


def surface(optimum: Optimum) -> dict[str, Any]:
    """Twice the drop in log-likelihood over initial variance and learning time, with the other parameters following."""
    free, speed = optimum.likelihood.space.free, _speed(optimum)
    if speed is None or len(optimum.points) > 1 or not {"init_variance", "learning_time"} <= set(free):
        return {}
    pair, best = [list(free).index(name) for name in ("init_variance", "learning_time")], optimum.points[0]
    covariance = covariances(optimum)[0][0]
    errors = np.sqrt(np.diag(covariance)[pair]).clip(0.003, 0.1)
    near = best[pair, None] + errors[:, None] * np.linspace(-4, 4, 9)
    wide = np.linspace(0, 1, 10), best[pair[1]] + max(8 * errors[1], 0.06) * np.array([-1, -0.7, 0.7, 1])
    axes = [np.unique(np.r_[a, b].clip(0, 1).round(9)) for a, b in zip(near, wide, strict=True)]
    moves = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) - best[pair]
    following = moves.clip(-4 * errors, 4 * errors) @ np.linalg.solve(
        covariance[np.ix_(pair, pair)], covariance[pair]
    )
    points = np.clip(best + following, *optimum.box)
    points[..., pair] = best[pair] + moves
    totals = optimum.objective(points.reshape(1, -1, len(best))).reshape(points.shape[:2])
    dims = ("surface_variance", "surface_time")
    coords = {
        dim: free[name].at(axis)
        for dim, name, axis in zip(dims, ("init_variance", "learning_time"), axes, strict=True)
    }
    return {
        "surface": xr.DataArray(
            2 * (totals.max() - totals), coords | {"surface_speed": (dims, np.exp(speed(points)))}, dims
        )
    }
