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
