from itertools import pairwise

import numpy as np
import pytest

import dynamics as dy
from dynamics.networks.initialisation import initial_weights

TREE = dy.tasks.hierarchy()


@pytest.mark.parametrize("init", ["gaussian", "orthogonal"])
@pytest.mark.parametrize(("hidden", "fans"), [((), [4]), (16, [4, 7]), ((16, 9), [4, 16, 7])])
def test_entries_have_the_stated_variance(init, hidden, fans):
    matrices = initial_weights(TREE, dy.Network(hidden, init_variance=0.5, init=init), 2000).matrices
    np.testing.assert_allclose([matrix.var() for matrix in matrices], 0.5 / np.array(fans), rtol=0.02)


def test_orthogonal_layers_have_equal_singular_values():
    for matrix in initial_weights(TREE, dy.Network((16, 3), init="orthogonal"), 3).matrices:
        assert np.ptp(np.linalg.svd(matrix, compute_uv=False)) < 1e-14


@pytest.mark.parametrize("init", ["balanced", "aligned"])
@pytest.mark.parametrize(("hidden", "imbalance"), [(16, 0), ((5, 2, 9), 0), (3, 0.7), (4, -0.7)])
def test_neighbouring_layers_differ_by_the_imbalance(init, hidden, imbalance):
    network = dy.Network(hidden, init_variance=0.5, init=init, imbalance=imbalance)
    for before, after in pairwise(initial_weights(TREE, network, 1).matrices):
        gap = (after.mT @ after - before @ before.mT)[0]
        np.testing.assert_allclose(gap, imbalance * np.eye(len(gap)), atol=1e-13)


@pytest.mark.parametrize("hidden", [(), 16, (5, 6)])
def test_aligned_networks_start_every_mode_at_the_initial_variance(hidden):
    network = dy.Network(hidden, init_variance=0.02, init="aligned")
    start = dy.simulate(
        TREE, network, learning_rate=0.1, epochs=0, record=["mode_strength", "singular_value"]
    )
    np.testing.assert_allclose(start.to_dataarray(), 0.02)


@pytest.mark.parametrize("init", ["gaussian", "orthogonal", "balanced", "aligned", "authors"])
def test_a_run_depends_only_on_the_seed_and_its_number(init):
    network = dy.Network(init=init)
    many, one, other = (
        initial_weights(TREE, network, *which).matrices[0] for which in ((70, 3), (1, 3, 37), (1, 4, 37))
    )
    np.testing.assert_array_equal(many[37], one[0])
    assert len({matrix.tobytes() for matrix in [*many, *other]}) == 71


def test_explicit_weights_set_the_runs():
    network = dy.Network.from_weights([np.ones((3, 2, 4)), np.ones((7, 2))], biases=[None, np.ones(7)])
    assert (
        dy.simulate(TREE, network, learning_rate=0.01, epochs=0).output.values.tolist()
        == np.full((3, 1, 4, 7), 3).tolist()
    )
    with pytest.raises(dy.InputError, match="3 runs"):
        dy.simulate(TREE, network, learning_rate=0.01, epochs=0, runs=2)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: dy.Network(hidden=0), "hidden"),
        (lambda: dy.Network(activation="tan_h"), "activation"),
        (lambda: dy.Network(init_variance=-1), "init_variance"),
        (lambda: dy.Network(imbalance=1), "imbalance"),
        (lambda: dy.Network.from_weights([np.ones((2, 4)), np.ones((2, 7))]), r"weights\[1\] takes 7"),
        (lambda: dy.Network.from_weights([[[np.inf]]]), "infinite"),
        (lambda: dy.Network.from_weights([np.ones((4, 7))]).sizes(TREE), "4 inputs"),
        (lambda: dy.simulate(TREE, dy.Network((10**6, 10**6)), learning_rate=0.1, epochs=1), "memory"),
    ],
)
def test_a_bad_network_is_named(make, named):
    with pytest.raises(dy.InputError, match=named):
        make()
