"""Every learner and response rule, against a plain loop over the trials."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm, vonmises

import dynamics as dy
from dynamics.learners import stepwise

TREE = dy.tasks.hierarchy()
SETS = np.array([np.isin(range(7), chosen) for chosen in combinations(range(7), 3)], float)


class Delta(dy.learners.Learner):
    parameters = {"learning_rate": dy.learners.Parameter(0.01, 1)}  # noqa: RUF012

    def start(self, inputs, features):
        self.weights = np.zeros((features, inputs.shape[1]))

    def outputs(self, x):
        return self.weights @ x

    def update(self, x, target, taught):
        self.weights += self.learning_rate * np.outer(taught * (target - self.outputs(x)), x)


@pytest.fixture(scope="module")
def trials():
    """Three people who did different numbers of trials."""
    made = dy.simulate_participants(TREE, participants=3, blocks=3, repeats=2)
    return made[made.groupby("participant").cumcount() < 24 - 5 * made["participant"].str[-1].astype(int)]


def walk(trials):
    for _, own in trials.groupby("participant"):
        yield (
            [TREE.stimuli.index(name) for name in own["stimulus"]],
            [np.isin(TREE.features, names) for names in own["choices"]],
        )


def pick(outputs, ticks, sharpness, lapse=0.0):
    return np.log(
        (1 - lapse) * softmax(sharpness * SETS @ outputs)[(ticks == SETS).all(axis=1)][0] + lapse / 35
    )


def descent(trials, first, second, rate, act=lambda z: z, slope=np.ones_like):
    totals = []
    for shown, answers in walk(trials):
        a, b, total = first.copy(), second.copy(), 0
        for stimulus, ticks in zip(shown, answers, strict=True):
            x = TREE.inputs[stimulus]
            total += pick(b @ act(a @ x), ticks, 4, 0.1)
            error = TREE.targets[stimulus] - b @ act(a @ x)
            a, b = a + rate * np.outer(b.T @ error * slope(a @ x), x), b + rate * np.outer(error, act(a @ x))
        totals.append(total)
    return np.array(totals)


def ours(trials, learner, task=TREE, **parameters):
    return dy.log_likelihood(trials, task, learner, parameters=parameters).values


@pytest.mark.parametrize("sharpness", [0.0, 3.0, 60.0])
@pytest.mark.parametrize(
    "learner",
    [Delta(), dy.Network(()), dy.learners.Exponential(speed_1=1, speed_2=1, ceiling_1=1, ceiling_2=1)],
)
def test_the_delta_rule_picks_each_set_by_a_softmax_over_all_sets(learner, sharpness, trials):
    wanted = []
    for shown, answers in walk(trials):
        known, total = np.zeros((4, 7)), 0
        for stimulus, ticks in zip(shown, answers, strict=True):
            total += pick(known[stimulus], ticks, sharpness, 0.05)
            known[stimulus] += 0.3 * (TREE.targets[stimulus] - known[stimulus])
        wanted.append(total)
    np.testing.assert_allclose(
        ours(trials, learner, learning_rate=0.3, sharpness=sharpness, lapse=0.05)[0], wanted, rtol=1e-9
    )


def test_a_compiled_learner_of_ones_own_equals_the_built_in_one(trials, monkeypatch):
    monkeypatch.setattr(stepwise, "COMPILE_FROM", 0)
    mine, values = Delta(lapse=0, sharpness=3), {"learning_rate": np.linspace(0.01, 1, 20)}
    built_in = dy.learners.NeuralNetwork(dy.Network(()), lapse=0, sharpness=3)
    np.testing.assert_allclose(ours(trials, mine, **values), ours(trials, built_in, **values), rtol=1e-10)
    assert mine._stepper.compiled


def test_a_learner_that_numba_refuses_still_runs(trials, monkeypatch):
    class Table(Delta):
        def start(self, inputs, features):
            self.seen = pd.Series(dtype=float)
            super().start(inputs, features)

    monkeypatch.setattr(stepwise, "COMPILE_FROM", 0)
    values = {"learning_rate": 0.2, "sharpness": 3, "lapse": 0}
    with pytest.warns(UserWarning, match="plain Python"):
        np.testing.assert_allclose(ours(trials, Table(), **values), ours(trials, dy.Network(()), **values))


def test_a_network_is_averaged_over_its_starts(trials):
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 0.3, (3, 5, 4)), rng.normal(0, 0.3, (3, 7, 5))
    each = [
        descent(trials, a, b, 0.2, np.tanh, lambda z: 1 / np.cosh(z) ** 2)
        for a, b in zip(first, second, strict=True)
    ]
    found = ours(
        trials, dy.Network.from_weights([first, second], "tanh"), learning_rate=0.2, sharpness=4, lapse=0.1
    )
    np.testing.assert_allclose(found[0], logsumexp(each, axis=0) - np.log(3), rtol=1e-5)


def test_a_linear_network_is_the_limit_of_wide_ones(trials):
    rng, width = np.random.default_rng(0), 40_000
    # As wide as this, at the Gram matrices of 16 hidden units with an initial variance of 0.05.
    first, second = (
        rng.normal(0, (0.05 * 16 / 4 / width) ** 0.5, (width, 4)),
        rng.normal(0, (0.05 * 16 / 7 / width) ** 0.5, (7, width)),
    )
    found = ours(trials, dy.Network(), learning_rate=0.2, init_variance=0.05, sharpness=4, lapse=0.1)
    np.testing.assert_allclose(found[0], descent(trials, first, second, 0.2), rtol=0.005)


def test_all_or_none_sums_over_the_moment_of_insight(trials):
    wanted = []
    for shown, answers in walk(trials):
        knowing = [pick(TREE.targets[own] * (own in shown[:n]), answers[n], 2) for n, own in enumerate(shown)]
        count = len(shown)
        terms = [
            (n - 1) * np.log(0.9) + np.log(0.1) * (n < count) - n * np.log(35) + sum(knowing[n:])
            for n in range(1, count + 1)
        ]
        wanted.append(logsumexp(terms))
    np.testing.assert_allclose(
        ours(trials, "all_or_none", learning_rate=0.1, sharpness=2, lapse=0)[0], wanted, rtol=1e-9
    )


@pytest.mark.parametrize("kind", ["angle", "rating"])
def test_cues_blank_feedback_and_reversals_reach_the_learner(kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"participant": "a", "stimulus": rng.choice([*"xy"], 60), "season": rng.choice([*"sw"], 60)}
    )
    frame = frame.assign(
        answer=rng.uniform(0, 6, 60), told=np.where(rng.random(60) < 0.3, np.nan, rng.uniform(0, 6, 60))
    )
    known, wanted, length = {}, 0, np.ptp(frame["answer"])
    for row in frame.itertuples():
        now = known.get((row.stimulus, row.season), 0j)
        if kind == "angle":
            wanted += np.log(
                0.9 * vonmises.pdf(row.answer, max(7 * abs(now), 1e-12), np.angle(now)) + 0.1 / (2 * np.pi)
            )
        else:
            wanted += np.log(0.9 * norm.pdf(row.answer, now.real, 1 / 7) + 0.1 / length)
        if not np.isnan(row.told):
            known[row.stimulus, row.season] = now + 0.4 * (
                (np.exp(1j * row.told) if kind == "angle" else row.told) - now
            )
    read = dy.read_trials(frame, cue="season", feedback="told", **{kind: "answer"})
    assert ours(read, "shallow", None, learning_rate=0.4, sharpness=7, lapse=0.1).item() == pytest.approx(
        wanted, rel=1e-7
    )


def test_a_missed_trial_teaches_and_adds_no_likelihood():
    frame = pd.DataFrame(
        {"participant": "a", "stimulus": "x", "choices": ["left", "", "right"], "told": "right"}
    )
    found = ours(
        dy.read_trials(frame, feedback="told"), "shallow", None, learning_rate=0.5, sharpness=2, lapse=0
    )
    assert found.item() == pytest.approx(np.log(0.5 / (1 + np.exp(-2 * 0.75))))


@pytest.mark.parametrize(
    ("values", "wanted"),
    [((6, 2, 0.02, 0.1), -16040.80656), ((5.8219, 1.9539, 0.9856, 0.0754), -15552.90071)],
)
def test_alcove_gives_catlearns_likelihood_of_nosofskys_people(values, wanted, data):
    trials = dy.read_trials(
        data / "nosof94tld.csv.gz", participant="subj", stimulus="logstim", choices="resp", feedback="cat"
    )
    named = dict(zip(("specificity", "sharpness", "attention_rate", "learning_rate"), values, strict=True))
    assert ours(trials, dy.learners.Alcove(lapse=0), dy.tasks.shepard(1), **named).sum() == pytest.approx(
        wanted, abs=1e-4
    )


def test_a_parameter_without_a_value_or_with_a_wrong_name_is_named(trials):
    with pytest.raises(dy.InputError, match="No value is given for sharpness, lapse"):
        ours(trials, "shallow", learning_rate=0.1)
    with pytest.raises(dy.InputError, match="no parameter rate"):
        ours(trials, dy.learners.Alcove(rate=0.1))
