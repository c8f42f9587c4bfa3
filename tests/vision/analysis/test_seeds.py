import numpy as np
import pytest
import xarray as xr
from scipy import stats
from statsmodels.stats.weightstats import ttost_paired

import dynamics as dy
from dynamics.stats.two_match import all_triples
from dynamics.vision.analysis.seeds import comparable
from dynamics.vision.analysis.selection import split_triples

EPOCHS = np.arange(0, 101, 2)


def population(bias, accuracy=None, **more):
    """A result from curves (run, epoch)."""
    variables = {
        "shape_bias": (("run", "epoch", "probe_set", "layer"), bias[:, :, None, None]),
        "accuracy": (("run", "epoch"), bias if accuracy is None else accuracy),
    }
    coords = {"run": np.arange(len(bias)), "epoch": EPOCHS, "probe_set": ["set"], "layer": ["pooled"]}
    return xr.Dataset(variables | more, coords)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_windows_are_tenths_of_training(rng):
    bias = rng.random((6, 51))
    found = dy.bias_windows(population(bias)).squeeze()
    means = [bias[:, (low <= EPOCHS) & (low + 10 >= EPOCHS)].mean(1) for low in (0, 45, 90)]
    np.testing.assert_allclose(found["mean"], np.mean(means, 1))
    np.testing.assert_allclose(found["sd"], np.std(means, 1, ddof=1))


def test_fluctuation_recovers_the_two_sources_of_spread_under_a_common_trend(rng):
    bias = EPOCHS / 200 + rng.normal(0, 0.05, (400, 1)) + rng.normal(0, 0.02, (400, 51))
    found = dy.bias_fluctuation(population(bias))
    assert found["within_sd"].item() == pytest.approx(0.02, rel=0.03)
    assert found["between_sd"].item() == pytest.approx(0.05, rel=0.1)


def test_the_correlation_is_scipys(rng):
    bias, accuracy = rng.random((2, 15, 51))
    expected = stats.pearsonr(bias[:, 45:].mean(1), accuracy[:, 45:].mean(1))
    found = dy.bias_accuracy_correlation(population(bias, accuracy))
    assert [found["r"].item(), found["p"].item()] == pytest.approx(list(expected))


def test_the_paired_and_equivalence_tests_are_those_of_scipy_and_statsmodels(rng):
    bias = rng.random((15, 51))
    nets = bias[:, -1, None, None, None] + rng.normal(0.02, 0.08, (15, 3, 2, 1))
    result = population(
        bias, matching_shape_bias=(("run", "matching_net", "matching_epoch", "probe_set"), nets)
    )
    found, pairs = dy.bias_inheritance(result), (nets[:, :, -1, 0].mean(1), bias[:, -1])
    paired = stats.ttest_rel(*pairs)
    expected = [*paired, 14, *paired.confidence_interval(0.9), ttost_paired(*pairs, -0.05, 0.05)[0]]
    assert [found[name].item() for name in ("t", "p", "df", "low", "high", "p_equivalent")] == pytest.approx(
        expected
    )


def test_emergence_times_are_the_halfway_points_and_a_flat_bias_has_none():
    rising, slow = np.clip(EPOCHS / 30, 0, 1), np.clip(EPOCHS / 90, 0, 1)
    bias = np.stack([0.1 + 0.8 * rising, 0.6 - 0.5 * rising, 0.3 + 0.01 * rising])
    found = dy.bias_emergence(population(bias, np.tile(slow, (3, 1)))).squeeze()
    np.testing.assert_allclose(found["bias_epoch"], [15, 15, np.nan])
    np.testing.assert_allclose(found["lead"], [30, 30, np.nan])
    np.testing.assert_allclose(found["accuracy_share"], [1 / 6, 1 / 6, np.nan])


def test_a_passing_spike_is_not_the_emergence():
    bias = np.clip((EPOCHS - 40) / 40, 0, 1)
    bias[1] = 0.6
    assert dy.bias_emergence(population(bias[None]))["bias_epoch"].item() == pytest.approx(60, abs=1)


@pytest.mark.filterwarnings("error")
def test_one_seed_gives_no_spread_and_no_test(rng):
    result = population(rng.random((1, 51)))
    assert dy.bias_windows(result)["sd"].isnull().all()
    assert dy.bias_fluctuation(result)["ratio"].isnull().all()
    assert dy.bias_accuracy_correlation(result)["p"].isnull().all()


def test_unfinished_runs_never_mix_with_finished_ones(rng):
    bias = rng.random((3, 51))
    bias[1, 20:], bias[2] = np.nan, np.nan
    assert comparable(population(bias))["shape_bias"].shape[:2] == (1, 51)
    bias[0, 30:] = np.nan
    assert comparable(population(bias))["shape_bias"].shape[:2] == (2, 20)


def test_the_two_groups_of_crossed_triples_share_no_shape_or_colour():
    shape, colour = np.divmod(np.arange(56), 7)
    probe, first, second = all_triples(shape, colour).T
    objects = np.stack([shape[probe], shape[second], 8 + colour[probe], 8 + colour[first]], axis=1)
    usual = abs(colour[probe] - colour[first]) < 3  # near colours let shape win
    choosing, scoring = split_triples(objects, usual)
    assert abs(usual[choosing].mean() - usual[scoring].mean()) < 0.2
    assert not set(objects[choosing].flat) & set(objects[scoring].flat)
    assert min(choosing.sum(), scoring.sum()) >= 72  # 4 shapes by 3 colours


def test_selection_finds_the_network_and_its_score_has_no_winners_curse(rng):
    def select(true_bias, wanted, **options):
        margin = np.sign(true_bias[:, :, None, None] - rng.random((4, 51, 1, 200)))
        result = population(true_bias, margin=(("run", "epoch", "layer", "triple"), margin))
        coords = {
            "triple_set": ("triple", ["set"] * 200),
            "objects": (("triple", "role"), np.arange(800).reshape(200, 4)),
        }
        return dy.select_for_bias(result.assign_coords(coords), wanted, **options)

    alike = [select(np.full((4, 51), 0.5), 1.0) for _ in range(15)]
    assert np.mean([found["choosing_bias"] for found in alike]) > 0.6
    assert np.mean([found["shape_bias"] for found in alike]) == pytest.approx(0.5, abs=0.04)
    varied = np.full((4, 51), 0.1)
    varied[2, 10], varied[1, -1] = 0.9, 0.5
    for among, expected in ("checkpoints", [2, 20]), ("seeds", [1, 100]):
        found = select(varied, 0.9, among=among)
        assert [found["run"], found["epoch"]] == expected
    with pytest.raises(dy.InputError, match=r"accuracy of 0\.95"):
        select(varied, 0.9, least_accuracy=0.95)


def test_the_correlations_interval_is_scipys(rng):
    bias, accuracy = rng.random((2, 8, 51))
    expected = stats.pearsonr(bias[:, 45:].mean(1), accuracy[:, 45:].mean(1)).confidence_interval()
    found = dy.bias_accuracy_correlation(population(bias, accuracy))
    assert [found["low"].item(), found["high"].item()] == pytest.approx(list(expected))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("windows", "width"),
        ("fluctuation", "width"),
        ("accuracy_correlation", "width"),
        ("emergence", "least_change"),
        ("inheritance", "bound"),
    ],
)
def test_a_statistic_records_its_version_and_settings_and_bears_unknown_accuracy(rng, name, setting):
    nets = ("run", "matching_net", "matching_epoch", "probe_set"), rng.random((4, 1, 2, 1))
    result = population(rng.random((4, 51)), np.full((4, 51), np.nan), matching_shape_bias=nets)
    attrs = getattr(dy, f"bias_{name}")(result, **{setting: 0.3}).attrs
    assert (attrs["dynamics_version"], attrs[setting]) == (dy.__version__, 0.3)
