import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import assert_matches_simulation, networks, tasks

TREE = dy.tasks.hierarchy(depth=2, branching=2)
seeds, sizes = st.integers(0, 2**32 - 1), st.integers(1, 5)
widths = st.lists(st.integers(1, 9), max_size=3).map(tuple)
biases = st.sampled_from([False, True, "hidden", "output"])


@given(
    seeds,
    st.tuples(st.integers(1, 8), sizes, sizes),
    widths,
    biases,
    st.sampled_from(["gaussian", "orthogonal", "balanced", "aligned"]),
    st.sampled_from([1e-4, 0.1, 1.0]),
    st.sampled_from([0.0, 0.05]),
)
@settings(max_examples=60)
def test_any_linear_network_follows_an_independent_integration(
    reference, seed, shape, hidden, bias, init, variance, decay
):
    task = reference.task(np.random.default_rng(seed), *shape)
    network = dy.Network(hidden, init=init, init_variance=variance, bias=bias)
    epochs, arguments = [0, 1, 7, 30, 100], {"learning_rate": 0.1, "seed": seed, "weight_decay": decay}
    matrices, offsets = reference.start(task, network, seed)
    expected = reference.flow(task, matrices, 0.1 * np.array(epochs), offsets, decay)

    quick = dy.predict(task, network, epochs=epochs, **arguments).isel(run=0)
    np.testing.assert_allclose(quick["output"], expected["output"], atol=1e-8, rtol=0)
    loss = ((expected["output"] - task.targets) ** 2).sum(axis=2).mean(axis=1) / 2
    np.testing.assert_allclose(quick["loss"], loss, atol=1e-8, rtol=1e-8)
    xr.testing.assert_allclose(quick["mode_strength"], dy.mode_strength(quick["output"], task), atol=1e-9)

    full = dy.predict(task, network, epochs=epochs, record=["weights", "output"], **arguments).isel(run=0)
    np.testing.assert_allclose(full["output"], expected["output"], atol=1e-8, rtol=0)
    for layer, matrix in enumerate(expected["weights"], start=1):
        np.testing.assert_allclose(full[f"weights_{layer}"], matrix, atol=1e-8, rtol=0)


@given(
    tasks(decoupled=False),
    networks(depth=st.integers(1, 4), narrow=True, bias=True),
    st.sampled_from([0.0, 0.05]),
)
def test_descent_approaches_the_prediction(task, network, decay):
    def formula(task, net, times):
        return dy.predict(task, net, times=times, weight_decay=decay)["output"][0]

    assert_matches_simulation(formula, task, network, variable="output", weight_decay=decay)


@given(seeds, st.tuples(st.integers(1, 6), sizes, sizes), widths.filter(len), st.sampled_from([0.0, 0.05]))
def test_flow_conserves_the_layers_imbalance_but_for_decay(reference, seed, shape, hidden, decay):
    task = reference.task(np.random.default_rng(seed), *shape)
    arguments = {"learning_rate": 1, "epochs": 20, "runs": 2, "record": "weights", "weight_decay": decay}
    result = dy.predict(task, dy.Network(hidden, init_variance=0.5), seed=seed, **arguments)
    for layer in range(1, len(hidden) + 1):
        below, above = result[f"weights_{layer}"].values, result[f"weights_{layer + 1}"].values
        imbalance = above.mT @ above - below @ below.mT
        fading = np.exp(-2 * decay * np.arange(21))[:, None, None]
        np.testing.assert_allclose(imbalance, imbalance[:, :1] * fading, atol=1e-8)


def test_it_has_the_simulators_schema_and_start():
    network = dy.Network(5, init_variance=0.5, bias=True)
    record = ["loss", "mode_strength", "output", "weights", "hidden_similarity", "ntk", "singular_value"]
    arguments = {"learning_rate": 0.1, "epochs": 3, "runs": 40, "seed": 7, "record": record}
    simulated, predicted = (f(TREE, network, **arguments) for f in (dy.simulate, dy.predict))
    assert predicted.sizes == simulated.sizes
    xr.testing.assert_allclose(predicted.sel(epoch=0), simulated.sel(epoch=0), atol=1e-12)


def test_a_run_depends_neither_on_the_other_runs_nor_on_the_epochs_asked_for():
    network = dy.Network(16, init_variance=1e-2)
    many = dy.predict(TREE, network, learning_rate=0.1, epochs=300, runs=400, record="loss")
    few = dy.predict(TREE, network, learning_rate=0.1, epochs=[40, 200], runs=3, record="loss")
    xr.testing.assert_allclose(few, many.sel(run=few.run, epoch=few.epoch), rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("network", "method"),
    [
        (dy.Network(), "integrated"),
        (dy.Network(()), "closed_form"),
        (dy.Network((), bias=True), "closed_form"),
        (dy.Network(init="balanced"), "closed_form"),
        (dy.Network(init="balanced", imbalance=-2), "closed_form"),
        (dy.Network(3, init="aligned", imbalance=0.5), "closed_form"),
        (dy.Network((5, 6, 4), init="aligned"), "closed_form"),
        (dy.Network((5, 6), init="balanced"), "integrated"),
        (dy.Network(init="aligned", bias=True), "integrated"),
    ],
)
def test_a_closed_form_is_used_where_one_is_exact(network, method):
    arguments = {"learning_rate": 1, "epochs": 60, "runs": 2}
    chosen = dy.predict(TREE, network, **arguments)
    assert chosen.attrs["method"] == method
    xr.testing.assert_allclose(
        chosen, dy.predict(TREE, network, method="integrated", **arguments), atol=1e-8, rtol=0
    )


def test_each_run_gets_its_own_method_so_a_saddle_stays_one_beside_a_random_start():
    rng, svd = np.random.default_rng(0), dy.task_svd(TREE)
    u, v = svd["feature_loading"].values, svd["input_loading"].values
    first, second = np.stack([v.T, rng.normal(size=(4, 4))]), np.stack([-u, rng.normal(size=(7, 4))])
    result = dy.predict(TREE, dy.Network.from_weights([first, second]), learning_rate=1, epochs=[10**9])
    np.testing.assert_allclose(result["output"][:, 0], [0 * TREE.targets, TREE.targets], atol=1e-9)
    assert result.attrs["method"] == "integrated"


@pytest.mark.parametrize(
    ("network", "arguments", "message"),
    [
        (dy.Network(activation="relu"), {}, "No theory applies to a ReLU"),
        (dy.Network(), {"method": "closed_form"}, "No closed form is exact"),
        (dy.Network(), {"method": "euler"}, "method must be one of"),
        (dy.Network(), {"learning_rate": -1}, "learning_rate"),
        (dy.Network(), {"weight_decay": float("nan")}, "weight_decay"),
        (dy.Network(), {"epochs": 10**12}, "memory"),
        (dy.Network((4, 4)), {"method": "small_weights"}, "one hidden layer"),
        (dy.Network(), {"method": "small_weights", "record": "weights"}, "rotation"),
        (dy.Network(3, "relu"), {"gates": np.ones((3, 4))}, r"\(stimulus, unit\) = \(4, 3\)"),
        (dy.Network(3, "relu"), {"gates": np.full((4, 3), 0.5)}, "zeros and ones"),
        (dy.Network(()), {"gates": "initial"}, "hidden layer"),
    ],
)
def test_what_cannot_be_predicted_is_refused_with_the_cause(network, arguments, message):
    with pytest.raises(dy.InputError, match=message):
        dy.predict(TREE, network, **{"learning_rate": 0.1, "epochs": 5} | arguments)


def test_predicting_imports_nothing_slow():
    script = (
        "import sys, dynamics as dy\n"
        "for init in ('gaussian', 'balanced', 'aligned'):\n"
        "    dy.predict(dy.tasks.hierarchy(), dy.Network(init=init), learning_rate=0.1, epochs=500)\n"
        "print(*{'sympy', 'numba', 'scipy.integrate', 'scipy.linalg', 'matplotlib'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script], text=True).strip()
