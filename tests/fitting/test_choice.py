from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from dynamics.fitting.choice import choice_shares, draw_choices


def every_set(scores, k):
    sets = np.array([np.isin(range(len(scores)), chosen) for chosen in combinations(range(len(scores)), k)])
    return sets, softmax(sets @ scores)


@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from([0.0, 1.0, 8.0, 64.0]))
def test_shares_equal_a_sum_over_all_sets(seed, k, sharpness):
    outputs = np.random.default_rng(seed).normal(0.5, 0.5, 7)
    sets, chances = every_set(sharpness * outputs, k)
    shares = choice_shares(outputs[None, None, None], np.array([k]), np.array([sharpness]))
    np.testing.assert_allclose(shares.ravel(), chances @ sets, atol=2e-5)


def test_draws_follow_the_same_law():
    scores = np.array([2.0, 1.0, 0.0, -1.0, 0.5])
    sets, chances = every_set(scores, 2)
    drawn = draw_choices(np.tile(scores, (50_000, 1)), 2, np.random.default_rng(0))
    np.testing.assert_allclose((drawn[:, None] == sets).all(axis=2).mean(axis=0), chances, atol=0.007)
