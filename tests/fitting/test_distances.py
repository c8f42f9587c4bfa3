import numpy as np
import pytest
import xarray as xr

import dynamics as dy

TREE = dy.tasks.hierarchy()
MATRICES = np.random.default_rng(0).random((8, 4, 7))


def simulated(epochs):
    return dy.simulate(TREE, dy.Network(), learning_rate=0.07, epochs=epochs, runs=5)


def test_runs_and_equal_spans_are_averaged_before_the_distance():
    result = simulated(800)
    gaps = result.output.values.mean(axis=0)[:800].reshape(8, 100, 4, 7).mean(axis=1) - MATRICES
    found = dy.distance(MATRICES, result)
    np.testing.assert_allclose(found.by_block, np.linalg.norm(gaps, axis=(1, 2)))
    assert found.overall.item() == pytest.approx(np.linalg.norm(gaps))


def test_spans_go_by_epoch_value_and_not_by_position():
    uneven = dy.distance(MATRICES, simulated([*range(100), *range(100, 801, 10)]))
    xr.testing.assert_allclose(uneven, dy.distance(MATRICES, simulated(800)), atol=2e-3)


@pytest.mark.parametrize("epochs", [[800], [0, 400, 800], range(100, 801), 5])
def test_records_too_sparse_are_refused(epochs):
    with pytest.raises(dy.InputError, match=r"sparse|cannot be cut"):
        dy.distance(MATRICES, simulated(epochs))


def test_labelled_matrices_are_matched_by_label():
    labels = {"block": range(8), "stimulus": list(TREE.stimuli), "feature": list(TREE.features)}
    scrambled, result = xr.DataArray(MATRICES, labels)[::-1, ::-1, ::-1].T, simulated(80)
    found = dy.distance(scrambled, result)
    np.testing.assert_allclose(found.by_block, dy.distance(MATRICES, result).by_block)
    assert found.block.values.tolist() == list(range(8))


def test_a_missing_value_is_named():
    with pytest.raises(dy.InputError, match="stimulus item1, feature root"):
        dy.distance(MATRICES * np.nan, simulated(80))


def test_blocks_with_gaps_meet_the_networks_own():
    result, matrices = (
        simulated(80),
        xr.DataArray(MATRICES, {"block": range(1, 9)}, ("block", "stimulus", "feature")),
    )
    whole = dy.distance(matrices, result).by_block
    xr.testing.assert_allclose(
        dy.distance(matrices.sel(block=[1, 8]), result).by_block, whole.sel(block=[1, 8])
    )
    xr.testing.assert_allclose(dy.distance(matrices[::2], result, blocks=8).by_block, whole[::2])
