"""Held-out sets, masks, rates for each layer and curricula."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import assert_matches_simulation, networks, tasks

TREE = dy.tasks.hierarchy()
pytestmark = pytest.mark.filterwarnings("ignore:The start is on a saddle")


@settings(max_examples=120)
@given(
    tasks(decoupled=False),
    networks(depth=st.integers(1, 3), narrow=True, imbalanced=True, bias=True),
    st.data(),
)
def test_masks_rates_decay_and_test_sets_follow_the_limit_of_simulation(task, net, data):
    rng, choose = np.random.default_rng(0), lambda *values: data.draw(st.sampled_from(values))
    shape = choose((1, 1), (1, 1), (len(task.stimuli), 1), task.targets.shape)
    mask = (rng.random(shape) < 0.7) | np.eye(*shape, dtype=bool)
    task = replace(task, mask=np.broadcast_to(mask, task.targets.shape))
    other = dy.Task(rng.normal(size=(3, task.inputs.shape[1])), rng.normal(size=(3, len(task.features))))
    rates = choose(1.0, np.roll([1.0, *(choose(0, 0.25, 1) for _ in net.hidden)], choose(0, 1, -1)).tolist())
    options = {"learning_rate": rates, "weight_decay": choose(0, 0, 0.05), "test": other}
    variable = choose("test_loss", "loss", "weights_1")
    record = "weights" if variable == "weights_1" else variable
    assert_matches_simulation(
        lambda task, net, times: dy.predict(task, net, times=times, record=record, **options)[variable][0],
        task,
        net,
        variable=variable,
        **options,
    )


@settings(max_examples=60)
@given(
    tasks(),
    networks(depth=st.integers(1, 3), narrow=True, imbalanced=True),
    st.integers(0, 99),
    st.booleans(),
)
def test_a_curriculum_follows_an_independent_integration_of_each_phase(reference, first, net, seed, blocked):
    rng = np.random.default_rng(seed)
    second = dy.Task(first.inputs, rng.normal(size=first.targets.shape))
    second = dy.Task(second.inputs[:1], second.targets[:1]) if blocked else second
    net = replace(net, init_variance=max(net.init_variance, 1e-4))
    result = dy.predict(
        dy.Curriculum([(first, 30), (second, 20), (first, 10)]),
        net,
        learning_rate=0.1,
        epochs=[7, 30, 41, 60],
    )
    matrices, expected = reference.start(first, net)[0], []
    for task, times in ((first, [0.7, 3]), (second, [1.1, 2]), (first, [1])):
        path = reference.flow(task, matrices, np.array(times))["weights"]
        matrices = [layer[-1] for layer in path]
        expected += [
            np.linalg.multi_dot([first.inputs, *(layer[at].T for layer in path)]) for at in range(len(times))
        ]
    np.testing.assert_allclose(
        result["output"][0, :, : len(first.stimuli)], np.delete(expected, 3, axis=0), atol=1e-7
    )
    loss = ((np.array(expected)[[0, 1, 2, 4]] - first.targets) ** 2).sum(2).mean(1) / 2
    np.testing.assert_allclose(result["test_loss"][0, :, 0], loss, atol=1e-6)


SEQUENCE = dy.Curriculum(
    [(TREE, 40), (dy.tasks.similar(TREE, 0.3), 60), (dy.tasks.similar(TREE, -0.2, 1), 50)]
)
MASKED = replace(TREE, mask=~np.eye(4, 7, dtype=bool))


@pytest.mark.parametrize(
    ("task", "network", "rates", "method"),
    [
        (SEQUENCE, dy.Network(init="balanced"), 1, "closed_form"),
        (SEQUENCE, dy.Network(4, init="aligned", imbalance=-0.5), 1, "closed_form"),
        (SEQUENCE, dy.Network(), 1, "integrated"),
        (TREE, dy.Network(init="aligned"), (1, 0.3), "closed_form"),
        (TREE, dy.Network((5, 6), init_variance=1), (0, 1, 0), "closed_form"),
        (MASKED, dy.Network(init_variance=1), (0, 1), "closed_form"),
        (MASKED, dy.Network(()), 1, "closed_form"),
        (MASKED, dy.Network(init="balanced"), 1, "integrated"),
    ],
)
def test_a_closed_form_is_used_wherever_one_is_exact(task, network, rates, method):
    arguments = {"learning_rate": rates, "epochs": 150, "runs": 2}
    chosen = dy.predict(task, network, **arguments)
    assert chosen.attrs["method"] == method
    xr.testing.assert_allclose(
        chosen, dy.predict(task, network, method="integrated", **arguments), atol=1e-7, rtol=0
    )


@given(tasks(), networks(init="gaussian", narrow=True))
def test_mode_strengths_alone_follow_the_same_flow_with_half_the_numbers(reference, task, net):
    times = np.linspace(0, 30, 7)
    expected = dy.mode_strength(reference.flow(task, reference.start(task, net)[0], times)["output"], task)
    np.testing.assert_allclose(
        dy.predict(task, net, times=times, record="mode_strength")["mode_strength"][0], expected, atol=1e-7
    )


@pytest.mark.parametrize("order", [[1, 0, 2, 3], [2, 1, 0, 3]])
def test_a_start_on_a_saddle_has_one_answer_whatever_is_recorded_and_says_so(order, reference):
    trained = dy.simulate(
        TREE, dy.Network(4, init="aligned"), learning_rate=0.1, epochs=[3000], record="weights"
    )
    task, net, results = dy.Task(None, TREE.targets[order]), dy.Network.from_result(trained), []
    for record in ("loss", ["loss", "weights"]):
        with pytest.warns(RuntimeWarning, match="on a saddle"):
            results.append(dy.predict(task, net, times=[1, 10, 300], record=record))
    assert all(result.attrs["saddle"] and result["loss"][0, -1] == pytest.approx(0.125) for result in results)
    early = reference.flow(task, [matrix[0] for matrix in net.weights.matrices], np.array([1, 10]))
    np.testing.assert_allclose(results[1]["weights_1"][0, :2], early["weights"][0], atol=1e-8)
    assert not dy.predict(TREE, dy.Network(2, init="aligned"), times=[1]).attrs["saddle"]


def test_momentum_and_mini_batches_only_change_the_clock():
    arguments = {"learning_rate": 2e-4, "epochs": [10_000, 20_000], "momentum": 0.5, "batch_size": 2}
    simulated, predicted = (
        how(TREE, dy.Network(init_variance=0.1), **arguments) for how in (dy.simulate, dy.predict)
    )
    xr.testing.assert_allclose(simulated, predicted, atol=3e-3)


@pytest.mark.parametrize(
    ("network", "options"),
    [
        ({"activation": "tanh"}, {}),
        ({"output": "sigmoid"}, {"loss": "cross_entropy"}),
        ({}, {"optimiser": "adam"}),
    ],
)
def test_where_no_theory_applies_it_says_so(network, options):
    with pytest.raises(dy.InputError, match="No theory applies"):
        dy.predict(TREE, dy.Network(**network), learning_rate=0.1, epochs=5, **options)
