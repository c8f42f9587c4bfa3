from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import dynamics as dy

TASK = dy.tasks.hierarchy()


def test_the_file_reads_back_and_says_that_it_is_simulated(tmp_path):
    trials = dy.simulate_participants(TASK, "relu", participants=3, blocks=2, path=tmp_path / "trials.csv")
    read = dy.read_trials(tmp_path / "trials.csv")
    assert read["participant"].str.startswith("simulated").all()
    assert read["choices"].tolist() == trials["choices"].tolist()
    assert read.groupby(["participant", "block", "stimulus"]).size().tolist() == [4] * 24
    with pytest.raises(dy.InputError, match="already exists"):
        dy.simulate_participants(TASK, path=tmp_path / "trials.csv")


def test_their_mean_is_that_of_an_independent_generator(cohort):
    network = dy.Network(init_variance=1e-3)
    trials = dy.simulate_participants(TASK, network, participants=400, time_per_block=2.5, sharpness_spread=0)
    ours, theirs = dy.response_matrices(trials, TASK), cohort(network, 2.5, people=400, seed=1)
    assert np.abs(ours.values.mean(axis=0) - theirs.values.mean(axis=0)).max() < 0.07


def test_any_recorded_learner_can_answer():
    output = xr.DataArray(
        [0 * TASK.targets, TASK.targets], {"epoch": [0, 1]}, ("epoch", "stimulus", "feature")
    )
    trials = dy.simulate_participants(TASK, output, participants=4, blocks=2, time_per_block=50, sharpness=50)
    assert (dy.accuracy(trials, TASK) == 1).all()


def test_power_grows_with_the_cohort_and_is_the_same_on_an_executor(tmp_path):
    design = {"participants": [4, 24], "blocks": 4, "cohorts": 4, "repeats": 1}
    serial = dy.power(TASK, **design)
    assert serial["power"].sel(participants=4).mean() < 0.5 < serial["power"].sel(participants=24).mean()
    with ThreadPoolExecutor(2) as pool:
        xr.testing.assert_identical(dy.power(TASK, **design, executor=pool, store=tmp_path), serial)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_relu_network_that_is_too_narrow_for_its_task_can_still_answer(data):
    task = dy.read_task(data / "rumelhart_tidy.csv")
    task = dy.Task(task.inputs[known := task.targets.any(axis=1)], task.targets[known])
    accuracy = dy.accuracy(dy.simulate_participants(task, "relu", participants=4), task).mean("participant")
    assert accuracy[-1] > 3 * accuracy[0]


def test_power_counts_what_compare_says_even_of_cohorts_that_barely_improve(monkeypatch):
    task, pair, verdicts = dy.tasks.hierarchy(), ["linear", "shallow"], []

    def simulate_and_compare(*arguments, seed, **settings):
        trials = dy.simulate_participants(*arguments, seed=seed, **settings)
        verdicts.append(dy.compare(trials, task, learners=pair, resamples=60, seed=seed))
        return trials

    monkeypatch.setattr("dynamics.fitting.planning.simulate_participants", simulate_and_compare)
    plan = dy.power(task, pair, participants=5, blocks=4, cohorts=6)
    linear = verdicts[::2]
    assert any("do not reliably improve" in found.attrs["verdict"] for found in linear)
    wins = [found["tied"].values.tolist() == [True, False] for found in linear]
    assert plan["power"].sel(learner="linear").item() == pytest.approx(sum(wins) / 6)
