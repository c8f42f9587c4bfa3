"""Simulated cohorts in the semantic study's design, made with none of the fitting code."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import xarray as xr

import dynamics as dy

TASK = dy.tasks.hierarchy()
PEOPLE, BLOCKS, REPEATS = 49, 8, 4
SETS = np.array([np.isin(range(7), chosen) for chosen in combinations(range(7), 3)], float)
LEVEL = np.array([0, 1, 1, 2, 2, 2, 2])
TIMES = (np.arange(BLOCKS * REPEATS) + 0.5) / REPEATS  # in blocks

# From (person, time) times at each person's own speed to (person, time, stimulus, feature) outputs.
Generator = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def cohort(generator: Generator, seed: int, noisy_outputs: bool = False) -> xr.DataArray:
    """Response matrices of people whose log speed has an SD of 0.3, and whose log sharpness has one of 0.2.

    With `noisy_outputs` they pick the three largest outputs after noise, which is not the rule that a fit assumes.
    """
    rng = np.random.default_rng(seed)
    speeds, sharpness = np.exp(np.array([[0.3], [0.2]]) * rng.standard_normal((2, PEOPLE)))
    scores = 5 * sharpness[:, None, None, None] * generator(speeds[:, None] * TIMES, rng)
    if noisy_outputs:
        utilities = (scores + rng.gumbel(size=scores.shape)) @ SETS.T
    else:
        utilities = scores @ SETS.T + rng.gumbel(size=(*scores.shape[:3], len(SETS)))
    shares = SETS[utilities.argmax(axis=-1)].reshape(PEOPLE, BLOCKS, REPEATS, 4, 7).mean(axis=2)
    return xr.DataArray(shares, dims=("participant", "block", "stimulus", "feature"))


def network(net: dy.Network, time_per_block: float, rate: float = 0.02) -> Generator:
    """Each person is one run of the simulator."""

    def outputs(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        marks, places = np.unique(np.round(times * time_per_block / rate).astype(int), return_inverse=True)
        seed = int(rng.integers(2**31))
        runs = dy.simulate(
            TASK, net, learning_rate=rate, epochs=marks, runs=len(times), seed=seed, record="output"
        )
        return runs["output"].values[np.arange(len(times))[:, None], places.reshape(times.shape)]

    return outputs


def curve(
    shape: Callable[[np.ndarray], np.ndarray],
    rates: tuple[float, ...],
    ceilings: tuple[float, ...] = (1, 1, 1),
) -> Generator:
    """Knowledge of each level is ceiling × shape(rate × time / 2.5)."""
    rate, ceiling = np.array(rates)[LEVEL] / 2.5, np.array(ceilings)[LEVEL]
    return lambda times, rng: shape(times[..., None, None] * rate) * ceiling * TASK.targets


def exponential(x: np.ndarray) -> np.ndarray:
    return 1 - np.exp(-x)


def delta_rule(inputs: np.ndarray, time_per_block: float) -> Generator:
    """The delta rule's exact curve from zero weights, for stimuli that are coded by these inputs."""
    values, vectors = np.linalg.eigh(inputs @ inputs.T / len(inputs))

    def outputs(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        learned = exponential(times[..., None] * time_per_block * values)
        return np.einsum("sm,ptm,mf->ptsf", vectors, learned, vectors.T @ TASK.targets)

    return outputs


def own_rates(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exponential curves, with a rate for every person and level."""
    rates = (np.array([2, 1, 0.5]) * np.exp(0.5 * rng.standard_normal((len(times), 3))))[:, LEVEL] / 2.5
    return exponential(times[..., None, None] * rates[:, None, None]) * TASK.targets


def insight(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One insight for all levels."""
    return (times > rng.uniform(1, 6, (len(times), 1)))[..., None, None] * TASK.targets


_SIMILAR = np.linalg.cholesky(np.exp(-abs(TASK.targets[:, None] - TASK.targets).sum(axis=2) / 3))

GRADUAL: dict[str, Generator] = {
    "shallow network": network(dy.Network((), init_variance=1e-4), 1.5),
    "shallow network with a bias": network(dy.Network((), bias=True, init_variance=1e-4), 0.8),
    "exponential, rates 2 : 1 : 0.5": curve(exponential, (2, 1, 0.5)),
    "exponential, rates 1.5 : 1 : 0.67": curve(exponential, (1.5, 1, 0.67)),
    "delta rule with a context cue": delta_rule(np.hstack([np.eye(4), np.full((4, 1), 0.5)]), 1.2),
    "linear network from large weights": network(dy.Network(init_variance=2.0), 0.3, 0.005),
    # None of these is among the rivals.
    "two time constants, by level": curve(
        lambda x: (exponential(3 * x) + exponential(x / 3)) / 2, (2, 1, 0.5)
    ),
    "square root of time, by level": curve(lambda x: np.sqrt(x / 3), (3, 1, 0.4)),
    "Hebbian growth without limit": curve(lambda x: x / 2, (4, 2, 1)),
    "exponential, a rate per person and level": own_rates,
    "delta rule on similar inputs": delta_rule(_SIMILAR, 1.5),
}
DEEP: dict[str, Generator] = {
    f"deep linear, variance {variance:g}": network(dy.Network(init_variance=variance), time)
    for variance, time in ((1e-2, 1.8), (1e-4, 3.2))
}
