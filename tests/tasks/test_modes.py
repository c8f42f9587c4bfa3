import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

import dynamics as dy

TREE = dy.tasks.hierarchy(3)


@given(st.integers(0, 1000))
def test_mode_strength_does_not_depend_on_the_basis_of_tied_modes(seed):
    """Rotating inputs and features makes LAPACK pick another basis within each tie."""
    rng = np.random.default_rng(seed)
    before, after = ortho_group.rvs(8, random_state=rng), ortho_group.rvs(15, random_state=rng)
    w1, w2 = rng.normal(0, 0.1, (5, 8)), rng.normal(0, 0.1, (15, 5))
    plain, turned = (
        dy.simulate(task, dy.Network.from_weights(weights), learning_rate=0.2, epochs=80).mode_strength
        for task, weights in (
            (TREE, [w1, w2]),
            (dy.Task(before, TREE.targets @ after), [w1 @ before, after.T @ w2]),
        )
    )
    np.testing.assert_allclose(plain, turned, atol=1e-9)
    assert (plain.sel(mode=5) == plain.sel(mode=8)).all()


def test_mode_strength_projects_the_least_squares_map():
    rng = np.random.default_rng(0)
    x, y, output = rng.normal(1, 1, (30, 4)), rng.normal(size=(30, 6)), rng.normal(size=(30, 6))
    u, _, vt = np.linalg.svd(y.T @ x, full_matrices=False)
    best = np.linalg.lstsq(x, output)[0].T
    np.testing.assert_allclose(dy.mode_strength(output, dy.Task(x, y)), np.diag(u.T @ best @ vt.T))


def test_a_large_task_ends_at_its_singular_values():
    y = np.random.default_rng(0).normal(size=(110, 120))
    np.testing.assert_allclose(dy.mode_strength(y, dy.Task(None, y)), np.linalg.svd(y, compute_uv=False))


def test_a_task_that_no_linear_map_explains_has_no_modes():
    xor = dy.Task([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, -1, -1, 1])
    result = dy.simulate(xor, dy.Network(32, "relu", 0.1), learning_rate=0.1, epochs=[500])
    assert result.sizes["mode"] == 0
    assert result.loss.item() < 1e-6


def test_labelled_matrices_are_matched_by_label():
    targets = xr.DataArray(TREE.targets, {"stimulus": list(TREE.stimuli), "feature": list(TREE.features)})
    scrambled = targets[::-1, ::-1].T
    np.testing.assert_allclose(dy.mode_strength(scrambled, TREE) ** 2, [15, 7, 3, 3, 1, 1, 1, 1])
    with pytest.raises(dy.InputError, match="item1"):
        dy.mode_strength(targets.assign_coords(stimulus=list("abcdefgh")), TREE)
