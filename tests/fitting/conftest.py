from itertools import combinations

import numpy as np
import pytest
import xarray as xr

import dynamics as dy

SETS = np.array([np.isin(range(7), chosen) for chosen in combinations(range(7), 3)], float)


@pytest.fixture(scope="session")
def cohort():
    """Makes simulated people on the four-item hierarchy, with none of the fitting code."""

    def make(network, time_per_block, spread=0.3, sharpness=5.0, people=49, seed=0):
        rng, rate = np.random.default_rng(seed), 0.01
        speeds = time_per_block * np.exp(spread * rng.standard_normal((people, 1)))
        epochs = np.round(speeds * (np.arange(32) + 0.5) / 4 / rate).astype(int)
        marks, places = np.unique(epochs, return_inverse=True)
        runs = dy.simulate(
            dy.tasks.hierarchy(), network, learning_rate=rate, epochs=marks, runs=people, seed=seed
        )
        utilities = (
            sharpness
            * runs["output"].values[np.arange(people)[:, None], places.reshape(epochs.shape)]
            @ SETS.T
        )
        chosen = SETS[np.argmax(utilities + rng.gumbel(size=utilities.shape), axis=-1)]
        shares = chosen.reshape(people, 8, 4, 4, 7).mean(axis=2)
        return xr.DataArray(shares, dims=("participant", "block", "stimulus", "feature"))

    return make
