import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynamics as dy

TASK = dy.tasks.hierarchy()


@pytest.fixture(scope="module")
def trials():
    return dy.simulate_participants(TASK, participants=12, blocks=4).sample(frac=0.8, random_state=0)


def test_accuracy_is_the_share_of_true_features_chosen_at_each_level(trials):
    rows = [
        (trial.participant, trial.block, level, feature in trial.choices)
        for trial in trials.itertuples()
        for feature, level, true in zip(
            TASK.features, TASK.levels, TASK.targets[int(trial.stimulus[-1]) - 1], strict=True
        )
        if true
    ]
    expected = pd.DataFrame(rows).groupby([0, 1, 2])[3].mean().values.reshape(12, 4, 3)
    accuracy = dy.accuracy(trials, TASK)
    np.testing.assert_allclose(accuracy, expected)
    np.testing.assert_allclose(accuracy["chance"], 3 / 7)
    np.testing.assert_allclose(dy.group_accuracy(accuracy)["sem"], stats.sem(expected))


def test_response_matrices_are_shares_of_trials(trials):
    ticks = pd.DataFrame([[f in row for f in TASK.features] for row in trials["choices"]], trials.index)
    expected = ticks.groupby([trials[key] for key in ("participant", "block", "stimulus")]).mean()
    np.testing.assert_allclose(
        dy.response_matrices(trials, TASK), expected.to_xarray().to_dataarray().transpose(..., "variable")
    )


def test_the_svd_rebuilds_the_responses_and_follows_the_tasks_signs(trials):
    svd = dy.response_svd(dy.response_matrices(trials, TASK), TASK)
    rebuilt = np.einsum("bfk,bk,bsk->bsf", svd["u"], svd["singular_value"], svd["v"])
    np.testing.assert_allclose(rebuilt, svd["group_response"], atol=1e-12)
    agreement = (svd["u"].isel(block=-1) * dy.task_svd(TASK)["feature_loading"]).sum("feature")
    assert (agreement[:2] > 0.9).all()


def test_perfect_knowledge_has_the_tasks_spectrum_and_bands_of_no_width():
    modes = dy.group_modes(np.tile(TASK.targets, (5, 2, 1, 1)), TASK)
    for name in ("mode_strength", "low", "high"):
        np.testing.assert_allclose(modes[name], np.sqrt([[7, 3, 1, 1]] * 2))


def test_the_bands_are_near_students_interval():
    matrices = TASK.targets + np.random.default_rng(0).normal(size=(30, 1, 4, 7))
    strengths = dy.mode_strength(matrices, TASK).values
    bands = dy.group_modes(matrices, TASK, resamples=4000)
    np.testing.assert_allclose(
        (bands["high"] - bands["low"]) / 2, stats.t.ppf(0.975, 29) * stats.sem(strengths), rtol=0.08
    )


def test_choices_are_scored_against_the_trials_own_answers_where_those_differ_from_the_task():
    task = dy.Task(None, np.eye(2), stimuli=["s", "t"], features=["A", "B"])
    frame = pd.DataFrame(
        {"participant": "p", "block": [1, 1, 2, 2], "stimulus": "s", "choices": list("AABB")}
    )
    agreeing = dy.accuracy(frame.assign(feedback=["A", "a", "", "A"]), task)
    assert agreeing.values.ravel().tolist() == [1, 0]
    assert agreeing["answers"].values.ravel().tolist() == [2, 2]
    reversal = dy.accuracy(frame.assign(feedback=["A", "A", "B", ""]), task)
    assert reversal.values.ravel().tolist() == [1, 1]
    assert reversal["answers"].values.ravel().tolist() == [2, 1]
    assert reversal.attrs["scored_against"] == "feedback"


def test_a_cued_trial_is_not_scored_against_the_features_that_it_did_not_ask_for():
    task = dy.tasks.hierarchy()
    frame = pd.DataFrame({"participant": "p", "block": 1, "stimulus": "item1", "cue": [2, 3]})
    frame["choices"] = frame["right"] = ["branch1", "leaf1"]
    assert dy.accuracy(dy.read_trials(frame, cue="cue", target="right"), task).item() == 1
    with pytest.raises(dy.InputError, match="target="):
        dy.accuracy(frame, task)
