import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

import dynamics as dy

TYPE_IV = dy.tasks.shepard(4)
DELTA = dy.learners.NeuralNetwork(dy.Network(()), lapse=0)


def people(count=24, rate=0.15, spread=0.5, seed=0, group="a"):
    """Simulated people who follow the delta rule on six stimuli, with feedback that reverses halfway."""
    rng, rows = np.random.default_rng(seed), []
    for person, own in enumerate(rate * np.exp(spread * rng.standard_normal(count))):
        known, right = np.zeros((6, 2)), rng.integers(2, size=6)
        for trial, shown in enumerate(rng.integers(6, size=120)):
            told = right[shown] ^ (trial >= 60)
            chosen = np.argmax(4 * known[shown] + rng.gumbel(size=2))
            known[shown] += own * (np.eye(2)[told] - known[shown])
            rows.append((f"simulated-{group}{person}", group, f"s{shown}", "AB"[chosen], "AB"[told]))
    return pd.DataFrame(rows, columns=["participant", "group", "stimulus", "choices", "feedback"])


def read(frame, **options):
    return dy.read_trials(frame, feedback="feedback", **options)


@pytest.fixture(scope="module")
def trials():
    return read(people())


def test_complete_pooling_finds_scipys_optimum(trials):
    best = dy.fit(trials, learner=DELTA, pooling="complete")

    def cost(x):
        return (
            -dy.log_likelihood(
                trials, None, DELTA, parameters={"learning_rate": np.exp(x[0]), "sharpness": np.exp(x[1])}
            )
            .sum()
            .item()
        )

    wanted = minimize(cost, [-2, 1], method="Nelder-Mead")
    assert best.attrs["by"] == "trial"
    assert best.attrs["log_likelihood"] == pytest.approx(-wanted.fun, abs=0.01)
    assert best.attrs["aic"] == pytest.approx(2 * wanted.fun + 4, abs=0.02)
    assert best.attrs["bic"] == pytest.approx(2 * wanted.fun + 2 * np.log(len(trials)), abs=0.02)


def test_the_held_out_likelihood_is_that_of_refits_without_each_person():
    trials, wanted = read(people(8)), 0
    for name, own in trials.groupby("participant"):
        rest = dy.fit(trials[trials["participant"] != name], learner=DELTA, pooling="complete", resamples=20)
        wanted += dy.log_likelihood(
            own, None, DELTA, parameters=rest["estimate"].to_pandas().to_dict()
        ).item()
    best = dy.fit(trials, learner=DELTA, pooling="complete").attrs
    assert best["log_likelihood"] - best["held_out_log_likelihood"] == pytest.approx(
        best["log_likelihood"] - wanted, rel=0.2
    )


def test_partial_pooling_integrates_each_person_out_as_a_dense_grid_does(trials):
    best = dy.fit(trials, learner=DELTA)
    value = best["estimate"].to_pandas()
    z = np.stack(np.meshgrid(*[np.linspace(-4, 4, 41)] * 2)).reshape(2, -1)
    grid = {
        name: value[name] * np.exp(value[f"{name}_spread"] * own)
        for name, own in zip(("learning_rate", "sharpness"), z, strict=True)
    }
    logs = (
        dy.log_likelihood(trials, None, DELTA, parameters=grid).values + norm.logpdf(z).sum(axis=0)[:, None]
    )
    assert best.attrs["log_likelihood"] == pytest.approx(
        logsumexp(logs + np.log(0.2**2), axis=0).sum(), abs=0.3
    )
    for name, truth in {"learning_rate": 0.15, "learning_rate_spread": 0.5, "sharpness": 4}.items():
        assert best["low"].sel(parameter=name) < truth < best["high"].sel(parameter=name)


def test_each_person_alone_has_their_own_optimum(trials):
    best = dy.fit(trials, learner=DELTA, pooling="none")
    rates, sharpnesses = np.meshgrid(np.geomspace(0.01, 1, 30), np.geomspace(0.5, 30, 30))
    grid = dy.log_likelihood(
        trials, None, DELTA, parameters={"learning_rate": rates, "sharpness": sharpnesses}
    )
    assert (best["participant_log_likelihood"] > grid.max("draw") - 0.02).all()
    assert best.attrs["held_out_log_likelihood"] < best.attrs["log_likelihood"] - 24


def test_a_contrast_finds_a_real_difference_and_not_a_false_one():
    frame = pd.concat(
        [people(16, 0.1), people(16, 0.1, seed=1, group="b"), people(16, 0.4, seed=2, group="c")]
    )
    found = dy.contrast(dy.fit(read(frame, group="group"), learner=DELTA), "learning_rate")
    assert found["p"].sel(contrast="a - b") > 0.05 > 0.001 > found["p"].sel(contrast="a - c")
    assert found["low"].sel(contrast="a - c") < np.log(0.25) < found["high"].sel(contrast="a - c")


def test_a_saved_fit_replays_to_its_own_likelihood(trials, tmp_path):
    dy.save(best := dy.fit(trials, learner=DELTA, pooling="none"), tmp_path / "fit.nc")
    shuffled = trials.sort_values("participant", ascending=False, kind="stable")
    replayed = dy.replay(shuffled, None, dy.load(tmp_path / "fit.nc"))
    chance = np.where(replayed["choices"] == ("A",), replayed["p(A)"], replayed["p(B)"])
    assert np.log(chance).sum() == pytest.approx(best.attrs["log_likelihood"])


def test_a_fit_by_block_replays_its_mean():
    task = dy.tasks.hierarchy()
    trials = dy.simulate_participants(task, participants=12)
    means = (
        dy.replay(trials, task, dy.fit(trials, task))
        .groupby("block")[["accuracy", "expected_accuracy"]]
        .mean()
    )
    np.testing.assert_allclose(means["accuracy"], means["expected_accuracy"], atol=0.05)


@pytest.mark.parametrize("name", ["alcove", "shallow", "linear", "relu", "exponential", "all_or_none"])
def test_every_learner_answers_a_real_design_and_fits_its_own_answers(name):
    design = dy.simulate_participants(TYPE_IV, "shallow", participants=10, blocks=4, repeats=2)
    trials = dy.simulate_participants(TYPE_IV, name, like=design, speed_spread=0, sharpness_spread=0)
    assert trials["stimulus"].tolist() == design["stimulus"].tolist()
    assert dy.fit(trials, TYPE_IV, learner=name, by="trial", pooling="complete").attrs["fits"]


def test_a_learner_that_cannot_learn_the_task_gets_no_intervals():
    task = dy.tasks.shepard(2)
    trials = dy.simulate_participants(task, "alcove", participants=16)
    for by in ("trial", "block"):
        best = dy.fit(trials, task, by=by)
        assert not best.attrs["fits"] and best["low"].isnull().all() and "misses" in best.attrs["check"]


def test_a_fit_by_block_refuses_what_it_cannot_model(trials):
    task = dy.tasks.hierarchy()
    even = dy.simulate_participants(task, participants=8)
    blocked = even[(even["block"] % 2 == 0) == even["stimulus"].isin(task.stimuli[:2])]
    for data, own, learner in ((trials, None, DELTA), (blocked, task, None), (even, task, "alcove")):
        with pytest.raises(dy.InputError, match='by="trial"'):
            dy.fit(data, own, learner=learner, by="block")


def test_the_global_search_beats_local_ones_on_nosofskys_people(data):
    trials = dy.read_trials(
        data / "nosof94tld.csv.gz", participant="subj", stimulus="logstim", choices="resp", feedback="cat"
    )
    best = dy.fit(trials, TYPE_IV, learner=dy.learners.Alcove(lapse=0), pooling="complete")
    assert best.attrs["log_likelihood"] > -13989.5
