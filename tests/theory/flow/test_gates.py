import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynamics as dy

TREE = dy.tasks.hierarchy()
OWN_UNITS = dy.Network.from_weights([0.01 * np.eye(4), 0.01 * TREE.targets.T / np.sqrt(3)], "relu")


@given(st.integers(0, 2**32 - 1), st.sampled_from([(4,), (3, 5)]), st.booleans(), st.sampled_from([0, 0.1]))
def test_any_gates_follow_an_independent_integration(reference, seed, hidden, bias, decay):
    rng, t = np.random.default_rng(seed), np.array([0, 1, 4, 9])
    task, network = reference.task(rng, 5, 3, 8), dy.Network(hidden, init_variance=0.3, bias=bias)
    gates = [rng.integers(0, 2, (5, width)) for width in hidden]
    matrices, biases = reference.start(task, network)
    expected = reference.flow(task, matrices, t, biases, decay, gates)
    for record in (["output"], ["output", "hidden_activity"]):
        predicted = dy.predict(
            task, network, learning_rate=1, epochs=t, gates=gates, weight_decay=decay, record=record
        )
        np.testing.assert_allclose(predicted["output"][0], expected["output"], atol=1e-8)
    np.testing.assert_allclose(predicted["hidden_activity"][0], expected["hidden"], atol=1e-8)


def test_one_unit_for_each_item_is_a_sigmoid_that_the_relu_network_follows():
    run = {"learning_rate": 1e-3, "epochs": range(0, 30_001, 1000)}
    predicted = dy.predict(TREE, OWN_UNITS, gates=np.eye(4), **run)
    sigmoid = dy.theory.mode_curve(np.arange(31), np.sqrt(3) / 4, 1e-4, d=1 / 4)
    assert (predicted.attrs["method"], predicted.attrs["gates_hold_until"]) == ("closed_form", 30_000)
    np.testing.assert_allclose(
        predicted["output"][0], sigmoid[:, None, None] * TREE.targets / np.sqrt(3), atol=1e-12
    )
    np.testing.assert_allclose(predicted["output"], dy.simulate(TREE, OWN_UNITS, **run)["output"], atol=2e-3)


def test_separate_pathways_of_balanced_matrices_and_a_silent_unit(reference):
    rng, t = np.random.default_rng(0), np.array([0, 2, 9])
    first, second = rng.normal(size=(5, 4)), rng.normal(size=(7, 5))
    gates = np.zeros((4, 5))
    for part in (slice(0, 2), slice(2, 4)):
        left, values, right = np.linalg.svd(rng.normal(size=(7, 2)), full_matrices=False)
        gates[part, part], first[part, part], second[:, part] = 1, values[:, None] * right, left * values
    run = {"learning_rate": 1, "epochs": t, "gates": gates, "method": "closed_form", "weight_decay": 0.1}
    predicted = dy.predict(TREE, dy.Network.from_weights([first, second]), **run)
    expected = reference.flow(TREE, [first, second], t, decay=0.1, gates=[gates])["output"]
    np.testing.assert_allclose(predicted["output"][0], expected, atol=1e-9)


def test_initial_gates_are_exact_until_a_unit_switches():
    network, run = (
        dy.Network(4, "relu", init_variance=1),
        {"learning_rate": 1e-4, "epochs": range(0, 100_001, 500)},
    )
    predicted = dy.predict(TREE, network, gates="initial", **run)
    simulated = dy.simulate(TREE, network, record=["output", "hidden_activity"], **run)
    active = simulated["hidden_activity"][0] > 0
    switched = active["epoch"][(active != active[0]).any(["stimulus", "hidden_1"])]
    assert predicted.attrs["gates_hold_until"] == switched[0] - 500
    early = {"epoch": slice(predicted.attrs["gates_hold_until"])}
    np.testing.assert_allclose(predicted["output"].sel(early), simulated["output"].sel(early), atol=1e-4)


def test_labelled_gates_are_matched_by_stimulus():
    gates = pd.DataFrame(np.eye(4), index=TREE.stimuli)
    run = {"learning_rate": 1, "epochs": [30]}
    assert dy.predict(TREE, OWN_UNITS, gates=gates[::-1], **run).equals(
        dy.predict(TREE, OWN_UNITS, gates=np.eye(4), **run)
    )
    with pytest.raises(dy.InputError, match="must name the task's stimuli"):
        dy.predict(TREE, OWN_UNITS, gates=gates.set_axis(list("abcd")), **run)
