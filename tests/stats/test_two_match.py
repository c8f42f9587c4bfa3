import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance as scipy_distance
from scipy.stats import binomtest

from dynamics.stats import two_match
from dynamics.stats.two_match_interval import interval, objects_of, paired_difference


@given(
    st.integers(0, 99), st.integers(2, 40), st.sampled_from(two_match.DISTANCES), st.sampled_from([3, 200])
)
def test_margins_follow_from_scipys_distances(seed, units, distance, items):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(items, units))
    triples = np.array([rng.choice(items, 3, replace=False) for _ in range(20)])
    between = getattr(scipy_distance, distance)
    near, far = np.array([[between(features[p], features[m]) for m in matches] for p, *matches in triples]).T
    np.testing.assert_allclose(
        two_match.margins(features, triples, distance), (far - near) / (far + near), atol=1e-8
    )


@pytest.mark.parametrize("distance", two_match.DISTANCES)
def test_a_tie_counts_one_half(distance):
    assert two_match.bias([[0.1, 0.1], [0.1, 0.7], [0.7, 0.1]], [[0, 1, 2]], distance) == 0.5
    assert two_match.bias(np.zeros((3, 2)), [[0, 1, 2]], distance) == 0.5


def test_for_unrelated_triples_the_interval_is_near_wilsons():
    choices = np.arange(200) < 140
    expected = binomtest(140, 200).proportion_ci(method="wilson")
    np.testing.assert_allclose(
        interval(choices, objects_of(np.arange(600).reshape(-1, 3))), expected, atol=0.015
    )


def test_intervals_cover_when_triples_share_their_objects():
    shapes, colours = np.divmod(np.arange(64), 8)
    triples, rng = two_match.all_triples(shapes, colours), np.random.default_rng(0)
    features = np.concatenate(
        [rng.normal(size=(60, 8, 3))[:, labels] for labels in (shapes, colours)], axis=-1
    )
    choices = two_match.choices(two_match.margins(features, triples))
    low, high = interval(choices, objects_of(triples))
    naive = np.abs(choices.mean(axis=1) - 0.5) < 1.96 * np.sqrt(0.25 / len(triples))
    assert naive.mean() < 0.3 < 0.9 <= np.mean((low <= 0.5) & (high >= 0.5))


@pytest.mark.parametrize(("colours", "weight", "units"), [(3, 1, 3), (8, 1.6, 3), (8, 1.2, 20), (12, 2, 10)])
def test_intervals_cover_with_only_three_shapes(colours, weight, units):
    shape, colour = np.divmod(np.arange(3 * colours), colours)
    triples, rng = two_match.all_triples(shape, colour), np.random.default_rng(0)
    shapes = weight * rng.normal(size=(300, 3, units)) * rng.lognormal(0, 0.3, (300, 3, 1))
    features = np.concatenate([shapes[:, shape], rng.normal(size=(300, colours, units))[:, colour]], axis=-1)
    choices = two_match.choices(two_match.margins(features, triples))
    low, high = interval(choices, objects_of(triples))
    assert np.mean((low <= choices.mean()) & (choices.mean() <= high)) >= 0.9


def test_the_paired_test_keeps_its_level_and_finds_what_overlapping_intervals_hide():
    rng, objects = np.random.default_rng(0), np.arange(50).repeat(4)[:, None].repeat(4, axis=1)
    shared = 2 * rng.normal(size=(1000, 50)).repeat(4, axis=1)
    first, second, better = (shared + gain + rng.normal(size=(1000, 200)) > 0 for gain in (0, 0, 0.7))
    assert 0.02 < np.mean(paired_difference(first, second, objects)[3] < 0.05) < 0.065
    assert np.mean(paired_difference(better, first, objects)[3] < 0.05) > 0.8
    assert np.mean(interval(better, objects)[0] > interval(first, objects)[1]) < 0.05
