import numpy as np
import pytest

import dynamics as dy
from dynamics.studies.horizon import horizon, smooth_learning_rate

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
    rate = smooth_learning_rate(task, network, 2, **options)
    epochs, settled = horizon(task, network, rate, 2, **options)
    result = dy.simulate(task, network, learning_rate=rate, epochs=[epochs // 4, epochs], runs=2, **options)
    early, late = result.mode_strength.mean("run") / (scale * np.sqrt([15, 7, 3, 3, 1, 1, 1, 1]))
    assert settled
    np.testing.assert_allclose(late, 1, atol=0.03)
    assert early.min() < 0.97


def test_a_network_stuck_at_zero_is_not_called_settled():
    assert not horizon(dy.Task([1], [1]), dy.Network(1, init_variance=0), 0.1, 1)[1]
