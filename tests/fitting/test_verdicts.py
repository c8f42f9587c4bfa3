"""Cohorts that no verdict of stages may be given for, made with none of the fitting code."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynamics as dy

COHORTS = runpy.run_path(str(Path(__file__).parents[2] / "validation/cohorts.py"))
TASK, cohort = COHORTS["TASK"], COHORTS["cohort"]


def words(ranking):
    return [ranking.attrs[question] for question in ("ordered", "abrupt", "stage_like")]


@pytest.mark.parametrize(
    "name",
    [
        "shallow network with a bias",
        "exponential, rates 2 : 1 : 0.5",
        "exponential, rates 1.5 : 1 : 0.67",
        "delta rule with a context cue",
        "two time constants, by level",
    ],
)
def test_gradual_learners_with_an_order_are_not_stage_like(name):
    assert words(dy.compare(cohort(COHORTS["GRADUAL"][name], 0), TASK)) == ["yes", "no", "no"]


def test_one_insight_is_abrupt_but_not_ordered():
    assert words(dy.compare(cohort(COHORTS["insight"], 0), TASK)) == ["no", "yes", "no"]


def test_beating_a_few_rivals_is_not_enough():
    ranking = dy.compare(
        cohort(COHORTS["DEEP"]["deep linear, variance 0.01"], 0), TASK, learners=["linear", "shallow"]
    )
    assert (ranking.attrs["best"], ranking.attrs["stage_like"]) == ("linear", "undecided")
    assert "were not in the comparison" in ranking.attrs["verdict"]


def test_unmapped_counterbalancing_gets_no_verdict_and_no_intervals():
    matrices, rng = cohort(COHORTS["DEEP"]["deep linear, variance 0.01"], 0), np.random.default_rng(0)
    matrices = matrices.copy(data=[own[:, rng.permutation(4)] for own in matrices.values])
    ranking = dy.compare(matrices, TASK)
    assert words(ranking) == ["undecided"] * 3 and "No verdict" in ranking.attrs["verdict"]
    assert dy.fit(matrices, TASK)["low"].isnull().all()


@pytest.mark.parametrize("by", ["block", "trial"])
def test_padding_after_a_criterion_is_no_evidence(by):
    task, rng, rows = dy.tasks.shepard(4), np.random.default_rng(0), []
    for person, time in enumerate(80 * np.exp(0.3 * rng.standard_normal(30))):
        run = 0
        for trial, shown in enumerate(np.concatenate([rng.permutation(8) for _ in range(24)])):
            right = run >= 12 or rng.random() < 1 - 0.5 * np.exp(-trial / time)
            run = (run + 1) * right
            rows.append((f"simulated-{person}", 1 + trial // 16, task.stimuli[shown], int(right)))
    trials = dy.read_trials(pd.DataFrame(rows, columns=["participant", "block", "stimulus", "correct"]))
    learners = None if by == "block" else ["exponential", "flexible", "all_or_none"]
    ranking = dy.compare(trials, task, by=by, learners=learners)
    assert "yes" not in words(ranking)
    assert "Nobody errs after 12 perfect trials" in ranking.attrs["notes"]


def test_a_groups_singular_values_are_no_claim_of_stages():
    matrices = cohort(COHORTS["GRADUAL"]["shallow network with a bias"], 0)
    best = dy.fit(dy.response_svd(matrices, TASK)["singular_value"], TASK, group_size=49)
    assert "cannot show whether each person learns in stages" in best.attrs["notes"]
