import numpy as np
import pytest

import dynamics as dy
from dynamics.studies.horizon import automatic_epochs, automatic_learning_rate

TREE = dy.tasks.hierarchy(3)


@pytest.mark.parametrize("scale", [0.05, 1, 100])
@pytest.mark.parametrize(
    ("network", "options"),
    [
        (dy.Network(()), {}),
        (dy.Network(16, init_variance=1e-12), {}),
        (dy.Network((16, 16)), {}),
        (dy.Network(32, "relu"), {}),
        (dy.Network(16, bias=True), {"momentum": 0.8, "batch_size": 2}),
    ],
)
def test_the_chosen_rate_and_horizon_show_every_mode_without_much_to_spare(network, options, scale):
    task = dy.Task(None, scale * TREE.targets)
    rate = automatic_learning_rate(task, network, 2, **options)
    epochs, settled = automatic_epochs(task, network, rate, 2, **options)
    result = dy.simulate(task, network, learning_rate=rate, epochs=[epochs // 4, epochs], runs=2, **options)
    early, late = result.mode_strength.mean("run") / (scale * np.sqrt([15, 7, 3, 3, 1, 1, 1, 1]))
    assert settled
    np.testing.assert_allclose(late, 1, atol=0.03)
    assert early.min() < 0.97


def test_a_network_stuck_at_zero_is_not_called_settled():
    assert not automatic_epochs(dy.Task([1], [1]), dy.Network(1, init_variance=0), 0.1, 1)[1]


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (dy.Network(16, "sigmoid", bias=True), {}),
        (dy.Network(16, "tanh", output="sigmoid", bias=True), {"loss": "cross_entropy"}),
        (dy.Network(16, "tanh"), {"optimiser": "adam"}),
    ],
)
def test_the_plateau_at_the_constant_solution_is_not_taken_for_the_end(network, options):
    rate = automatic_learning_rate(TREE, network, **options)
    epochs, settled = automatic_epochs(TREE, network, rate, **options)
    output = dy.simulate(TREE, network, learning_rate=rate, epochs=[epochs], **options)["output"]
    assert settled
    np.testing.assert_allclose(output[0, 0], TREE.targets, atol=0.1)


def test_a_bottleneck_settles_short_of_the_targets():
    network = dy.Network(2)
    epochs, settled = automatic_epochs(TREE, network, 0.1)
    strength = dy.simulate(TREE, network, learning_rate=0.1, epochs=[epochs])["mode_strength"]
    assert settled
    np.testing.assert_allclose(strength[0, 0, :3], np.sqrt([15, 7, 0]), atol=0.06)


def test_a_nonlinear_network_is_given_time_to_learn_what_no_mode_describes():
    task, network = dy.tasks.shepard(2), dy.Network(16, "tanh", 0.1, bias=True)
    epochs, settled = automatic_epochs(task, network, 0.05)
    assert settled
    assert dy.simulate(task, network, learning_rate=0.05, epochs=[epochs])["loss"].item() < 0.01
