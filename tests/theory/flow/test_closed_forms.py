import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import assert_matches_simulation, networks, tasks

TREE = dy.tasks.hierarchy()
EPOCHS = np.array([0, 1, 10**5, 10**6, 4 * 10**6, 10**7])
RUN = {"learning_rate": 1e-6, "epochs": EPOCHS}
seeds = st.integers(0, 2**32 - 1)
spectra = st.lists(
    st.sampled_from([0.0, 0.4, 1.0, 1 + 1e-9, 1 + 1e-5]) | st.floats(0.1, 1.2), min_size=1, max_size=4
)


def frames(rng, *shapes):
    return [np.linalg.qr(rng.normal(size=shape))[0] for shape in shapes]


@given(seeds, spectra, st.integers(1, 4), st.booleans(), st.sampled_from(["balanced", "unbalanced", "decay"]))
@settings(max_examples=60)
def test_aligned_weights_in_any_basis_are_recognised(reference, seed, s, depth, white, kind):
    rng, count = np.random.default_rng(seed), len(s)
    s = np.round(s, 4)  # the singular vectors of a near tie are only known to rounding / gap
    d = None if white else rng.choice([0.5, 1.0, 1.7], count + 1)
    task, u, v = reference.task(rng, count + 2, count + 1, count + 2, s, d)
    a0 = rng.choice([0, 1e-4, 0.3, -0.2, 3.0], count) * rng.uniform(0.5, 1, count)
    gains = [np.abs(a0) ** (1 / depth)] * (depth - 1) + [np.sign(a0) * np.abs(a0) ** (1 / depth)]
    if kind == "unbalanced" and depth == 2:
        gains = list(rng.normal(size=(2, count)))
    decay = 0.4 * (kind == "decay" and depth <= 2)
    axes = [v[:, :count], *frames(rng, *[(count + 1, count)] * (depth - 1)), u[:, :count]]
    matrices = [axes[k + 1] * gains[k] @ axes[k].T for k in range(depth)]

    network, expected = (
        dy.Network.from_weights(matrices),
        reference.flow(task, matrices, 1e-6 * EPOCHS, decay=decay),
    )
    quick = dy.predict(task, network, weight_decay=decay, **RUN).isel(run=0)
    full = dy.predict(task, network, weight_decay=decay, record="weights", **RUN).isel(run=0)
    assert quick.attrs["method"] == full.attrs["method"] == "closed_form"
    np.testing.assert_allclose(quick["output"], expected["output"], atol=1e-8)
    np.testing.assert_allclose(
        quick["loss"], ((quick["output"] - task.targets) ** 2).sum(axis=(1, 2)) / (2 * count + 4), atol=1e-10
    )
    for layer, matrix in enumerate(expected["weights"], start=1):
        np.testing.assert_allclose(full[f"weights_{layer}"], matrix, atol=1e-8)


def test_a_mode_may_have_a_random_vector_in_each_layer(reference):
    rng = np.random.default_rng(0)
    task, u, v = reference.task(rng, 4, 2, 3, [1.0, 0.5], [1.0, 2.0])
    own = np.kron(np.eye(2), np.ones((3, 1)))  # three hidden units for each mode
    matrices = [own * rng.normal(size=(6, 2)) @ v.T, u[:, :2] @ (own * rng.normal(size=(6, 2))).T]
    predicted = dy.predict(
        task, dy.Network.from_weights(matrices), method="closed_form", record="weights", **RUN
    )
    expected = reference.flow(task, matrices, 1e-6 * EPOCHS)["weights"]
    np.testing.assert_allclose(predicted["weights_1"][0], expected[0], atol=1e-9)


@given(
    seeds,
    spectra,
    st.tuples(*[st.integers(0, 2)] * 2),
    st.integers(1, 7),
    st.sampled_from([0, 0.3, -2.0]),
    st.sampled_from([1e-12, 1e-2, 2.0]),
)
@settings(max_examples=80)
def test_whole_matrices_equal_an_independent_integration(
    reference, seed, s, extra, hidden, imbalance, variance
):
    inputs, features = len(s) + extra[0], len(s) + extra[1]
    task, *_ = reference.task(np.random.default_rng(seed), inputs + 1, inputs, features, s, 0.7)
    network = dy.Network(hidden, init="balanced", imbalance=imbalance, init_variance=variance)
    decay = 0.1 * (seed % 2) * (imbalance == 0)
    expected = reference.flow(task, reference.start(task, network)[0], 1e-6 * EPOCHS, decay=decay)
    record = ["output", "hidden_similarity", "ntk"]
    predicted = dy.predict(
        task, network, method="closed_form", record=record, weight_decay=decay, **RUN
    ).isel(run=0)

    similarity, second = expected["hidden"] @ expected["hidden"].mT, expected["weights"][1]
    gram = task.inputs @ task.inputs.T
    kernel = [
        np.kron(np.eye(features), h) + np.kron(w @ w.T, gram) for h, w in zip(similarity, second, strict=True)
    ]
    np.testing.assert_allclose(predicted["output"], expected["output"], atol=1e-8)
    np.testing.assert_allclose(predicted["hidden_similarity"], similarity, atol=1e-8)
    np.testing.assert_allclose(predicted["ntk"].values.reshape(np.shape(kernel)), kernel, atol=1e-7)


@given(tasks(white=True), st.sampled_from(["balanced", "aligned"]), st.data())
def test_descent_approaches_the_closed_forms(task, init, data):
    def formula(task, net, times):
        return dy.predict(task, net, times=times, method="closed_form")["output"][0]

    square = task.inputs.shape[1] == len(task.features)
    assert_matches_simulation(
        formula, task, data.draw(networks(init=init, narrow=True, imbalanced=square)), variable="output"
    )


@given(seeds, st.integers(1, 6), st.sampled_from([0, 0.5, -0.5]), st.sampled_from([1e-60, 1e-4, 10.0]))
def test_at_very_late_times_whole_matrices_are_the_best_of_their_rank(
    reference, seed, hidden, imbalance, variance
):
    variance = max(variance, 1e-4) if imbalance else variance
    task, *_ = reference.task(np.random.default_rng(seed), 5, 5, 4, [2, 1 + 1e-6, 1, 0])
    network = dy.Network(hidden, init="balanced", imbalance=imbalance, init_variance=variance)
    predicted = dy.predict(task, network, learning_rate=1, epochs=[10**12, 10**18], method="closed_form")
    left, values, right = np.linalg.svd(task.targets, full_matrices=False)
    best = left[:, :hidden] * values[:hidden] @ right[:hidden]
    np.testing.assert_allclose(predicted["output"][0], [best, best], atol=1e-8)


def test_a_bottleneck_inside_a_tie_keeps_its_choice():
    run = {"learning_rate": 1, "epochs": [400, 10**12], "method": "closed_form"}
    output = dy.predict(TREE, dy.Network(3, init="balanced"), runs=5, **run)["output"]
    np.testing.assert_allclose(output[:, 0], output[:, 1], atol=1e-10)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("faint", [0, 1e-6])
def test_whole_matrices_stay_on_a_saddle_and_leave_its_neighbourhood_on_time(reference, faint, sign):
    rng = np.random.default_rng(1)
    task = dy.Task(np.sqrt(3) * np.eye(3), np.sqrt(3) * np.diag([1, 0.6, 0.3]))
    start = np.zeros((3, 3))
    start[1:, 1:], start[0, 0] = rng.normal(size=(2, 2)), faint**2
    # A balanced square network cannot change the sign of its determinant, so a negative one costs the last mode.
    start[2] *= sign * np.sign(np.linalg.det(start[1:, 1:]))
    left, values, right = np.linalg.svd(start)
    matrices = [np.sqrt(values)[:, None] * right, left * np.sqrt(values)]
    t = np.array([5, 13, 14, 40])
    run = {"learning_rate": 1, "epochs": [*t, 10**12], "method": "closed_form"}
    output = dy.predict(task, dy.Network.from_weights(matrices), **run)["output"][0]
    np.testing.assert_allclose(output[:-1], reference.flow(task, matrices, t)["output"], atol=1e-7)
    np.testing.assert_allclose(output[-1], task.targets * [faint > 0, 1, sign > 0], atol=1e-10)


@pytest.mark.parametrize("hidden", [(), 3, (3, 3)])
def test_zero_weights_and_zero_targets(hidden):
    run = {"learning_rate": 1, "epochs": [0, 10**12]}
    still = dy.predict(TREE, dy.Network(hidden, init_variance=0), **run)
    np.testing.assert_allclose(still["output"][0, 1], TREE.targets * (hidden == ()), atol=1e-12)
    nothing = dy.predict(dy.Task(np.eye(2), np.zeros((2, 2))), dy.Network(hidden, init_variance=0.5), **run)
    np.testing.assert_allclose(nothing["output"][0, 1], 0, atol=1e-8)


def test_a_hidden_bias_is_a_constant_input(reference):
    augmented = dy.Task(np.column_stack([TREE.inputs, np.ones(4)]), TREE.targets)
    assert dy.task_svd(augmented)["correlation_strength"][0] == pytest.approx(np.sqrt(35) / 4)
    (first, second), _ = reference.start(augmented, dy.Network(5, init="aligned"))
    matrices, biases = [first[:, :4], second], [first[:, 4], None]
    predicted = dy.predict(
        TREE, dy.Network.from_weights(matrices, biases=biases), method="closed_form", **RUN
    )
    expected = reference.flow(TREE, matrices, 1e-6 * EPOCHS, biases)["output"]
    np.testing.assert_allclose(predicted["output"][0], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("bias", "variance", "error"),
    [(False, 1e-2, 5e-3), (False, 1e-5, 5e-6), (True, 1e-4, 1e-2), ("output", 1e-8, 1e-4)],
)
def test_the_small_weights_error_shrinks_with_the_variance(bias, variance, error):
    network, run = (
        dy.Network(init_variance=variance, bias=bias),
        {"learning_rate": 0.5, "epochs": 200, "runs": 20},
    )
    approximate = dy.predict(TREE, network, method="small_weights", **run)
    gap = abs(approximate["output"] - dy.predict(TREE, network, **run)["output"]).max(
        ["epoch", "stimulus", "feature"]
    )
    assert approximate.attrs["method"] == "small_weights"
    assert error / 10 < gap.median() < error


def test_results_depend_on_neither_stimulus_order_nor_the_basis_of_a_tie():
    order, run = [2, 0, 3, 1], {"learning_rate": 1, "epochs": 40}
    shuffled = dy.Task(
        TREE.inputs[order], TREE.targets[order], stimuli=np.array(TREE.stimuli)[order], features=TREE.features
    )
    for init in ("gaussian", "balanced", "aligned"):
        one, other = (dy.predict(task, dy.Network(init=init), **run) for task in (TREE, shuffled))
        for name in ("output", "mode_strength"):
            np.testing.assert_allclose(*xr.align(one[name], other[name], join="left"), atol=1e-9)
