import numpy as np
import pytest

import dynamics as dy
from dynamics.networks.weights import Weights
from dynamics.theory.flow import integrator
from dynamics.theory.flow.field import Field

TREE = dy.tasks.hierarchy()


@pytest.mark.parametrize("variance", [1e-30, 1e-12, 1e-3, 30.0])
def test_it_meets_the_closed_form_from_any_initial_scale(variance):
    network, run = (
        dy.Network(6, init="balanced", init_variance=variance),
        {"learning_rate": 0.5, "epochs": 400},
    )
    integrated, exact = (
        dy.predict(TREE, network, method=m, runs=3, **run) for m in ("integrated", "closed_form")
    )
    np.testing.assert_allclose(integrated["output"], exact["output"], atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    "network",
    [
        dy.Network(),
        dy.Network(bias=True),
        dy.Network(init_variance=1e-20),
        dy.Network((5, 5, 5), init_variance=1e-3),
    ],
)
def test_a_very_late_time_is_the_solution(network):
    late = dy.predict(TREE, network, learning_rate=1, epochs=[10**12])
    np.testing.assert_allclose(late["output"][0, 0], TREE.targets, atol=1e-9)


def test_a_run_that_looks_settled_still_feels_a_faint_weight_decay():
    run = {"learning_rate": 1, "epochs": [10**3, 10**9, 10**12], "record": "weights", "weight_decay": 1e-9}
    result = dy.predict(TREE, dy.Network(5, init_variance=1), **run).isel(run=0)
    first, second = result["weights_1"].values, result["weights_2"].values
    imbalance = second.mT @ second - first @ first.mT
    fading = np.exp(-2e-9 * (result["epoch"].values - 1000))[:, None, None]
    np.testing.assert_allclose(imbalance, imbalance[0] * fading, atol=1e-8)


@pytest.mark.parametrize("depth", [2, 3])
def test_a_null_mode_fades_as_a_power_of_time(depth):
    task, epochs = dy.Task(np.eye(2), np.diag([1.0, 0])), 10 ** np.arange(13)
    network = dy.Network.from_weights([0.5 * np.eye(2)] * depth)
    output = dy.predict(task, network, learning_rate=1, epochs=epochs, method="integrated")["output"]
    expected = dy.theory.mode_curve(epochs, 0, 0.5**depth, d=0.5, depth=depth)
    np.testing.assert_allclose(output[0, :, 1, 1], expected, atol=1e-8)


def test_a_long_plateau_ends_on_time():
    network, strongest = dy.Network((4, 4), init="aligned", init_variance=1e-9), np.sqrt(7) / 4
    times = dy.theory.learning_time([strongest, 1 / 4], 1e-9, d=1 / 4, depth=3)
    run = {"learning_rate": 1, "epochs": np.round(np.outer(times, [0.99, 1, 1.01])).ravel()}
    integrated, exact = (dy.predict(TREE, network, method=m, **run) for m in ("integrated", "closed_form"))
    np.testing.assert_allclose(integrated["output"], exact["output"], atol=1e-7)


def test_inputs_of_very_unequal_variance(reference):
    task, *_ = reference.task(np.random.default_rng(0), 3, 2, 2, [1, 1e-5], [1, 1e-6])
    task = dy.Task(task.inputs, task.targets @ [[1, 0.3], [0.2, 1]])
    network, t = dy.Network(2, init_variance=0.5), np.array([1, 1e3, 1e5, 1e6, 1e7])
    expected = reference.flow(task, reference.start(task, network)[0], t, method="LSODA")["output"]
    np.testing.assert_allclose(
        dy.predict(task, network, learning_rate=1, epochs=t)["output"][0], expected, atol=1e-8
    )


def test_a_network_too_large_for_the_implicit_method_is_refused_in_the_end(monkeypatch):
    monkeypatch.setattr(integrator, "LARGEST_STIFF", 10)
    monkeypatch.setattr(integrator, "MOST_STEPS", 100)
    with pytest.raises(dy.InputError, match="earlier epochs"):
        dy.predict(TREE, dy.Network(), learning_rate=1, epochs=[10**12], weight_decay=1e-9)


def test_a_real_table_from_a_gaussian_start(reference, data):
    task, network, t = dy.read_task(data / "animals.csv"), dy.Network(16), np.arange(0, 301, 3)
    expected = reference.flow(task, reference.start(task, network)[0], t)["output"]
    np.testing.assert_allclose(
        dy.predict(task, network, learning_rate=1, epochs=t)["output"][0], expected, atol=1e-8, rtol=0
    )


def test_a_bottleneck_is_followed_through_its_gram_matrices_to_the_same_weights(monkeypatch):
    task = dy.Task(None, np.random.default_rng(0).random((20, 31)) < 0.3)
    run = {
        "times": [3, 60, 1e4],
        "runs": 2,
        "record": "weights",
        "weight_decay": 0.01,
        "learning_rate": (1, 0.5),
    }
    quick, taken = dy.predict(task, dy.Network(3), **run), []

    def backpropagate(self, matrices, out):
        taken.append(
            self._backpropagate(Weights(matrices, [None] * 2), Weights(out, [None] * 2), slice(None))
        )

    monkeypatch.setattr(Field, "_by_grams", backpropagate)
    plain = dy.predict(task, dy.Network(3), **run)
    assert taken
    np.testing.assert_allclose(quick["weights_2"], plain["weights_2"], atol=1e-7)
