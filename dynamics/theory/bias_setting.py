"""The shape bias of a two-layer linear network over time, across Gaussian initial weights.

Each cue is a block of tied modes. A probe lies at squared hidden distance 2·D_S from its colour
match and 2·D_C from its shape match, so shape wins when D_S > D_C. The formulas are first order in
1/width, and need far more hidden units than values of a cue.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, owens_t

from dynamics.core.checks import number
from dynamics.core.errors import InputError
from dynamics.networks.network import Network, check_network
from dynamics.tasks.task import Task
from dynamics.tasks.two_cues import shape_colour

from . import generated


class Setting(NamedTuple):
    """A task and a network in the theory's terms. Pairs are (shape, colour), and entries broadcast."""

    values: int
    reliability: Sequence[Any]
    salience: Sequence[Any]
    alpha: Any  # hidden units times the variance of a first-layer weight
    beta: Any  # the same for the second layer
    hidden: Any

    def distances(self, t: Any) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each cue's D, and the variance of ln D across seeds."""
        distances, variances = [], []
        for p, sigma in zip(self.reliability, self.salience, strict=True):
            mode = {"s": p * sigma / self.values, "d": sigma**2 / self.values}
            n, v = generated.hidden_distance(t=t, alpha=self.alpha, beta=self.beta, H=self.hidden, **mode)
            distances.append(sigma**2 * n)
            variances.append(v)
        return distances, variances

    def score(self, t: Any) -> np.ndarray:
        (shape, colour), (v_shape, v_colour) = self.distances(t)
        return generated.bias_score(D_S=shape, D_C=colour, v_S=v_shape, v_C=v_colour)

    def mean_and_sd(self, t: Any) -> tuple[np.ndarray, np.ndarray]:
        score, (v_shape, v_colour) = self.score(t), self.distances(t)[1]
        # Two distances within a cue share both of its values, one, or none.
        pairs = self.values * (self.values - 1) / 2
        shares = {1.0: 1 / pairs, 0.25: 2 * (self.values - 2) / pairs}
        shares[0.0] = 1 - sum(shares.values())
        variance = ndtr(score) * ndtr(-score)
        for shape, colour in product(shares, repeat=2):
            slope = generated.choice_slope(kappa_S=shape, kappa_C=colour, v_S=v_shape, v_C=v_colour)
            variance = variance - 2 * shares[shape] * shares[colour] * owens_t(score, slope)
        return ndtr(score), np.sqrt(np.maximum(variance, 0))

    def crossing(self) -> np.ndarray:
        """The first time at which D_S = D_C, or NaN."""
        spans = []
        for p, sigma in zip(self.reliability, self.salience, strict=True):
            rate = np.hypot(p * sigma, sigma**2 * (self.alpha + self.beta) / 2) / self.values
            spans.append((np.log1p(4 * p / sigma / (self.alpha + self.beta)) + 36) / (2 * rate))
        ends = np.array(np.broadcast_arrays(*spans))  # by which each cue has converged
        grid = np.sort(np.concatenate(np.multiply.outer(np.linspace(0, 1, 128), ends)), axis=0)
        side = np.sign(self.salience[0] - self.salience[1])
        crossed = self.score(grid) * side < -1e-12
        first = crossed.argmax(axis=0)[None]
        low, high = (
            np.take_along_axis(grid, index, axis=0)[0] for index in (np.maximum(first - 1, 0), first)
        )
        for _ in range(50):
            middle = (low + high) / 2
            beyond = self.score(middle) * side < 0
            low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
        return np.where(side == 0, 0.0, np.where(crossed.any(axis=0), high, np.nan))


def read_setting(task: Task, network: Network) -> tuple[Setting, bool]:
    """The setting that a task's arrays imply, and whether its label is shared."""
    inputs, *_, features = check_network(network).sizes(task)
    if not (len(network.hidden) == 1 and network.linear and network.init == "gaussian") or network.bias:
        raise InputError(
            "The theory of shape bias is for a linear network with one hidden layer, Gaussian weights and no "
            "biases. For any other, use simulate with record=['shape_bias']."
        )
    variance = number("init_variance", network.init_variance, least=1e-60)
    values, shared = inputs // 2, features < inputs
    other = InputError("The theory of shape bias needs a task from dynamics.tasks.shape_colour.")
    if values < 2 or task.inputs.shape != (values**2, 2 * values) or features not in (values, inputs):
        raise other
    # Stimulus `values` differs from the first in shape alone, and stimulus 1 in colour alone.
    rivals, labels = [values, 1], [0, 0 if shared else values]
    sigma = task.inputs[0, [0, values]] - task.inputs[rivals, [0, values]]
    p = np.clip(task.targets[0, labels] - task.targets[rivals, labels], 0, 1)
    try:
        built = shape_colour(values, p, sigma, shared)
    except InputError:
        raise other from None
    if not (np.allclose(task.inputs, built.inputs) and np.allclose(task.targets, built.targets)):
        raise other
    (width,) = network.hidden
    reliability, salience = (
        [float(f"{value:.14g}") for value in pair] for pair in (p, sigma)
    )  # undo rounding
    return Setting(
        values, reliability, salience, width * variance / inputs, width * variance / features, width
    ), shared
