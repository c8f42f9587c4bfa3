from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import networks, tasks


@given(
    tasks(decoupled=False),
    networks(init="gaussian", depth=st.integers(1, 2)),
    st.sampled_from([0.9, 0.3, -0.5]),
)
def test_forgetting_and_transfer_are_what_a_simulated_network_shows(first, net, similarity):
    assume(first.inputs.shape[1] * len(first.features) > 1)
    second, net = dy.tasks.similar(first, similarity), replace(net, init_variance=0.1)
    rate, epochs = 0.02, 200_000
    loss = dy.simulate(
        dy.Curriculum([(first, epochs), (second, epochs)]),
        net,
        learning_rate=rate,
        epochs=[epochs, 2 * epochs],
    )["test_loss"][0].values
    found, silent = dy.theory.forgetting(first, second), (second.targets**2).sum(1).mean() / 2
    assert found["similarity"] == pytest.approx(similarity)
    assert (found["forgetting"], found["transfer"]) == pytest.approx(
        (loss[1, 0] - loss[0, 0], silent - loss[0, 1]), rel=1e-3, abs=1e-3
    )


@given(tasks(), st.sampled_from([1, -0.1, 1e-3]))
def test_a_reversal_follows_an_independent_integration(reference, task, imbalance):
    net = dy.Network(4, init="aligned", init_variance=0.1, imbalance=imbalance)
    learned = [
        layer[-1]
        for layer in reference.flow(task, reference.start(task, net)[0], np.array([100.0]))["weights"]
    ]
    escape = dy.theory.reversal(task, net, [0])["escape_time"].values
    times = np.unique([0, 1, escape[0], 2 * escape.max()])
    expected = dy.mode_strength(
        reference.flow(dy.Task(task.inputs, -task.targets), learned, times)["output"], task
    )
    np.testing.assert_allclose(dy.theory.reversal(task, net, times)["mode_strength"], expected, atol=1e-5)
    assert expected[times == escape[0]][0, 0] == pytest.approx(-expected[0, 0].item() / 2, rel=1e-4)


def test_balanced_layers_never_escape_and_other_tasks_are_refused():
    task = dy.tasks.hierarchy()
    found = dy.theory.reversal(task, dy.Network(init="aligned"), [1e3])
    assert np.isinf(found["escape_time"]).all() and abs(found["mode_strength"]).max() < 1e-9
    with pytest.raises(dy.InputError, match="same input correlation"):
        dy.theory.forgetting(task, replace(task, inputs=2 * task.inputs))


def test_deeper_networks_complete_a_matrix_at_lower_rank():
    seen, unseen = dy.tasks.low_rank(16, 2, 0.5)
    nets = [dy.Network((16,) * hidden, init_variance=1e-3) for hidden in (0, 1, 2)]
    ends = dy.sweep(
        seen, nets[0], {"network": nets}, using=dy.predict, times=[1e4], test=unseen, record="singular_value"
    )
    assert (np.diff(dy.theory.effective_rank(ends).values.ravel()) < 0).all()
    assert (np.diff(ends["test_loss"].values.ravel()) < 0).all()
