import numpy as np
import pytest
import xarray as xr

import dynamics as dy

TASK = dy.tasks.hierarchy()
TRUTH = {"init_variance": 2e-3, "time_per_block": 2.5}


@pytest.fixture(scope="module")
def matrices(cohort):
    return cohort(dy.Network(init_variance=TRUTH["init_variance"]), TRUTH["time_per_block"])


def covers(best, truth):
    rows = best.sel(parameter=list(truth))
    return bool(((rows["low"] <= list(truth.values())) & (rows["high"] >= list(truth.values()))).all())


def test_it_recovers_the_network_and_how_people_differ(cohort):
    truth, covered, agreement = TRUTH | {"speed_spread": 0.3, "sharpness": 5}, [], []
    for seed in range(8):
        best = dy.fit(cohort(dy.Network(init_variance=2e-3), 2.5, seed=seed), TASK)
        covered.append([covers(best, {name: value}) for name, value in truth.items()])
        assert (best["high"] / best["low"]).sel(parameter="time_per_block") < 1.5
        own = best["participant_estimate"].sel(parameter="learning_time")
        agreement.append(np.corrcoef(-np.log(own), np.random.default_rng(seed).standard_normal(49))[0, 1])
    assert np.mean(agreement) > 0.8
    assert (np.sum(covered, axis=0) >= 6).all()  # of 8, which a true 95% interval manages 99% of the time


@pytest.mark.parametrize("kind", ["accuracy", "group", "svd", "singular values"])
def test_so_do_summaries_of_the_same_people(kind, matrices):
    hits = np.add.reduceat((matrices.values * TASK.targets).mean(axis=2), [0, 1, 3], axis=-1)
    svd = dy.response_svd(matrices, TASK)
    data = {
        "accuracy": xr.DataArray(hits, dims=("participant", "block", "level")),
        "group": matrices.mean("participant"),
        "svd": svd[["u", "singular_value", "v"]],
        "singular values": svd["singular_value"],
    }[kind]
    best = dy.fit(data, TASK)
    assert covers(best, TRUTH)
    assert 0.6 < best["estimate"].sel(parameter="time_per_block") / TRUTH["time_per_block"] < 1.6


@pytest.mark.parametrize("variance", [3e-5, 7e-3, 0.4])
def test_raw_outputs_give_a_networks_variance_and_rate_off_any_grid(variance):
    network = dy.Network(init_variance=variance)
    simulated = dy.simulate(TASK, network, learning_rate=0.01, epochs=range(0, 3201, 10), runs=200, seed=3)
    for data, name, time in (
        (simulated, "time_per_epoch", 0.01),
        (dy.block_means(simulated), "time_per_block", 4),
    ):
        estimate = dy.fit(data, TASK, readout="raw")["estimate"]
        assert abs(np.log10(estimate.sel(parameter="init_variance") / variance)) < 0.15
        assert estimate.sel(parameter=name) == pytest.approx(time, rel=0.05)


def test_guessing_is_not_mistaken_for_knowledge(cohort):
    best = dy.fit(cohort(dy.Network(), 2.5, sharpness=0, people=20), TASK)
    assert best["bound"].sel(parameter="init_variance") == "unconstrained"
    assert best["bound"].sel(parameter="learning_time") != "interval"


def test_weights_too_small_to_tell_apart_give_a_bound(cohort):
    best = dy.fit(cohort(dy.Network(init_variance=1e-12), 8.0, people=10), TASK).sel(
        parameter="init_variance"
    )
    assert (best["bound"], best["low"]) == ("upper bound", 0)
    assert best["high"] < 1e-4


def test_the_order_of_labelled_data_does_not_matter(matrices):
    labelled = matrices[:8].assign_coords(stimulus=list(TASK.stimuli), feature=list(TASK.features))
    turned = labelled.isel(stimulus=[2, 0, 3, 1], feature=slice(None, None, -1)).transpose("feature", ...)
    xr.testing.assert_allclose(dy.fit(turned, TASK)["estimate"], dy.fit(labelled, TASK)["estimate"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.isel(block=[0]), "at least two blocks"),
        (lambda m: 2 * m, 'readout="raw"'),
        (lambda m: m.where(m["participant"] != 3), "no data for participant 3"),
        (lambda m: m[..., :5], "5 along 'feature', not 7"),
    ],
)
def test_data_that_cannot_be_fitted_say_why(change, message, matrices):
    with pytest.raises(dy.InputError, match=message):
        dy.fit(change(matrices), TASK)


@pytest.mark.parametrize("blocks", [[1, 3, 5, 7], [1, 8], [3, 4, 5, 6]])
def test_numbered_blocks_keep_their_place_in_time(blocks, matrices):
    some = matrices.assign_coords(block=range(1, 9)).sel(block=blocks)
    whole = dy.fit(matrices, TASK)["estimate"].sel(parameter="learning_time").item()
    assert covers(dy.fit(some, TASK), {"learning_time": whole})


def test_blocks_may_differ_in_length():
    trials = dy.simulate_participants(
        TASK, dy.Network(init_variance=1e-3), blocks=32, repeats=1, learning_time=10
    )
    trials["block"] = np.searchsorted([1, 2, 4, 8, 12, 18, 24], trials["block"]) + 1
    assert covers(dy.fit(trials, TASK), {"init_variance": 1e-3, "learning_time": 10 / 4})


def test_two_alternative_scores_recover_the_network():
    rng, rate = np.random.default_rng(0), 0.01
    runs = dy.simulate(
        TASK, dy.Network(init_variance=1e-3), learning_rate=rate, epochs=range(0, 6000, 5), runs=49
    )
    times = 2.5 * np.exp(0.3 * rng.standard_normal((49, 1))) * (np.arange(64) + 0.5) / 8
    outputs = runs["output"].values[np.arange(49)[:, None], (times / rate / 5).round().astype(int)]
    true, false = (outputs[..., TASK.targets == one].reshape(49, 64, 4, -1) for one in (1, 0))
    foils = np.take_along_axis(false, rng.integers(4, size=true.shape), axis=-1)
    right = rng.logistic(size=true.shape) < 5 * (true - foils)
    accuracy = xr.DataArray(right.reshape(49, 8, 32, 3).mean(axis=2), dims=("participant", "block", "level"))
    assert covers(dy.fit(accuracy, TASK, chance=0.5), {"init_variance": 1e-3, "time_per_block": 2.5})


def test_matrices_divided_by_the_number_of_stimuli_are_read_and_the_scale_is_named(matrices):
    group = matrices.mean("participant")
    divided = dy.fit(group / 4, TASK, group_size=49)
    xr.testing.assert_allclose(divided["estimate"], dy.fit(group, TASK, group_size=49)["estimate"])
    assert "1/P" in divided.attrs["notes"]


def test_the_size_of_a_group_is_not_guessed(matrices):
    unknown, known = (dy.fit(matrices.mean("participant"), TASK, group_size=size) for size in (None, 49))
    ratios = [(one["high"] / one["low"]).sel(parameter="learning_time") for one in (unknown, known)]
    assert ratios[0] > 2 * ratios[1] and "group_size" in unknown.attrs["notes"]


def test_stages_at_different_speeds_are_not_taken_for_one_gradual_curve(cohort):
    """The best single curve for these people is that of large weights."""
    relu = dy.Network(activation="relu", init_variance=0.02)
    for seed in range(3):
        best = dy.fit(cohort(relu, 2.6, spread=0.5, seed=seed), dy.tasks.hierarchy(), learner="relu")
        assert best["estimate"].sel(parameter="init_variance") < 0.1
