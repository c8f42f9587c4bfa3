import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy

TASK, NETWORK = dy.tasks.shape_colour(), dy.Network(16, init_variance=0.005)
cues = st.tuples(st.floats(0.5, 1), st.floats(0, 1), st.floats(0.6, 1.6))


def test_the_worked_example():
    predicted = dy.theory.shape_bias(TASK, NETWORK, learning_rate=1, epochs=[0, 3, 6, 10**15])
    np.testing.assert_allclose(predicted["mean"], [0.147, 0.523, 0.968, 1], atol=6e-4)
    np.testing.assert_allclose(predicted["sd"], [0.155, 0.240, 0.064, 0], atol=6e-4)


ERRORS = {  # in the mean and the SD, by width and alpha
    (16, 0.02): (0.052, 0.036),
    (64, 0.02): (0.011, 0.020),
    (256, 0.02): (0.008, 0.008),
    (64, 1.0): (0.048, 0.032),
    (256, 1.0): (0.014, 0.014),
}


def assert_within_errors(task, hidden, alpha, runs=1000):
    values = task.inputs.shape[1] // 2
    network = dy.Network(hidden, init_variance=2 * values * alpha / hidden)
    arguments = {"learning_rate": 0.005 * values, "epochs": range(0, 701, 100)}
    predicted = dy.theory.shape_bias(task, network, **arguments)
    bias = dy.simulate(task, network, runs=runs, record="shape_bias", **arguments)["shape_bias"]
    mean_error, sd_error = ERRORS[hidden, alpha]
    sampling = 2 * predicted["sd"] / np.sqrt(runs)
    assert (abs(bias.mean("run") - predicted["mean"]) <= mean_error + sampling).all()
    assert (abs(bias.std("run") - predicted["sd"]) <= sd_error + sampling).all()


@pytest.mark.parametrize(("hidden", "alpha"), ERRORS)
def test_simulation_of_the_default_task_is_within_the_stated_errors(hidden, alpha):
    assert_within_errors(TASK, hidden, alpha)


@given(
    st.sampled_from([16, 64]), st.integers(3, 4), st.floats(0.7, 1), st.floats(0, 0.3), st.floats(0.6, 1.4)
)
@settings(max_examples=8)
def test_from_small_weights_so_is_any_task_with_a_clear_winner(hidden, values, shape, colour, salience):
    """Where the cues end nearly level, or the weights start large, the errors are larger: see the docs."""
    assert_within_errors(dy.tasks.shape_colour(values, (shape, colour), (1, salience)), hidden, 0.02)


def test_the_baseline_is_exact_even_for_two_hidden_units():
    network = dy.Network(2)
    bias = dy.simulate(TASK, network, learning_rate=0.1, epochs=0, runs=20_000, record="shape_bias")
    baseline = dy.theory.shape_bias(TASK, network, learning_rate=0.1, epochs=0)["baseline"]
    assert float(bias["shape_bias"].mean()) == pytest.approx(float(baseline), abs=0.005)


@pytest.mark.parametrize(("shared", "salience"), [(False, (1, 1.3)), (True, (1.2, 1.2))])
def test_wide_networks_have_the_predicted_hidden_distances(shared, salience):
    task = dy.tasks.shape_colour(3, (0.6, 0.3), salience, shared)
    network, arguments = dy.Network(20_000, init_variance=1e-5), {"learning_rate": 1, "epochs": 30}
    hidden = dy.predict(task, network, record="hidden_similarity", runs=8, **arguments)["hidden_similarity"]
    gram = hidden.mean("run").to_numpy()
    halved = [(gram[:, 0, 0] + gram[:, k, k]) / 2 - gram[:, 0, k] for k in (3, 1)]
    predicted = dy.theory.cue_distances(task, network, **arguments)["distance"]
    np.testing.assert_allclose(predicted, np.transpose(halved), rtol=0.02)


@given(cues, st.sampled_from([1e-12, 1e-3, 1.0]))
def test_the_crossing_is_the_first_time_at_one_half(cues, variance):
    task, network = dy.tasks.shape_colour(4, cues[:2], (1, cues[2])), dy.Network(init_variance=variance)
    crossing = dy.theory.crossing_time(task, network)
    t = np.linspace(0, 5000 if np.isnan(crossing) else crossing, 2001)
    scale = {"alpha": 2 * variance, "beta": 2 * variance, "hidden": 16}
    mean, _ = dy.theory.shape_bias_curve(t, reliability=cues[:2], salience=(1, cues[2]), **scale)
    assert np.isnan(crossing) or mean[-1] == pytest.approx(0.5, abs=1e-9)
    assert ((mean[:-1] - 0.5) * (1 - cues[2]) >= -1e-9).all()


def test_from_small_weights_salience_wins_first_and_salience_times_reliability_last():
    network = dy.Network(init_variance=1e-9)
    grid = {"colour_reliability": [0.1, 0.45, 0.95], "colour_salience": [0.5, 0.8, 1.3, 3]}
    phases = dy.theory.phase_diagram(network, shape_reliability=0.5, learning_rate=0.1, **grid)
    first = phases["colour_salience"] < 1
    last = phases["colour_salience"] * phases["colour_reliability"] < 0.5
    assert (phases["phase"].str.startswith("shape") == first).all()
    assert ((phases["final"] > 0.5) == last).all()
    assert (phases["crossing_epoch"].notnull() == (first != last)).all()
    task = dy.tasks.shape_colour(4, (0.5, 0.1), (1, 3))
    alone = dy.theory.crossing_time(task, network, learning_rate=0.1)
    assert float(phases["crossing_epoch"][-1, 0]) == pytest.approx(alone)


@pytest.mark.parametrize(
    ("task", "network", "message"),
    [
        (dy.tasks.hierarchy(), NETWORK, "tasks.shape_colour"),
        (dy.Task(TASK.inputs, TASK.targets[::-1]), NETWORK, "tasks.shape_colour"),
        (TASK, dy.Network(activation="relu"), "use simulate"),
        (TASK, dy.Network(bias=True), "use simulate"),
        (dy.tasks.shape_colour(3, (0.6, 0.3), shared_label=True), NETWORK, "shared label"),
    ],
)
def test_outside_its_assumptions_it_says_so(task, network, message):
    with pytest.raises(dy.InputError, match=message):
        dy.theory.shape_bias(task, network, learning_rate=0.1, epochs=5)
