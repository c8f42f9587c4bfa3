import numpy as np
import pandas as pd
import pytest
import xarray as xr

import dynamics as dy

TASK = dy.tasks.hierarchy()
MATRICES = xr.DataArray(
    np.random.default_rng(0).random((3, 4, 7)),
    {"block": [1, 2, 3], "stimulus": list(TASK.stimuli), "feature": list(TASK.features)},
    name="value",
)
V, S, UT = np.linalg.svd(MATRICES.values, full_matrices=False)


def svd_table():
    rows = []
    for block, mode in np.ndindex(3, 4):
        rows.append((block + 1, "S", mode + 1, "", S[block, mode]))
        rows += [
            (block + 1, "U", mode + 1, *pair) for pair in zip(TASK.features, UT[block, mode], strict=True)
        ]
        rows += [
            (block + 1, "V", mode + 1, *pair) for pair in zip(TASK.stimuli, V[block, :, mode], strict=True)
        ]
    return pd.DataFrame(rows, columns=["block", "matrix", "mode", "label", "value"])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("long.csv", lambda path: MATRICES.to_series().sample(frac=1, random_state=0).to_csv(path)),
        ("wide.csv", lambda path: MATRICES.to_series().unstack().to_csv(path, sep=";", decimal=",")),
        ("svd.csv", lambda path: svd_table().to_csv(path, index=False)),
        ("matrices.npy", lambda path: np.save(path, MATRICES)),
        ("svd.npz", lambda path: np.savez(path, U=UT.mT, S=S, V=V)),
        ("result.nc", lambda path: dy.save(MATRICES, path)),
    ],
)
def test_every_layout_gives_the_same_matrices(name, write, tmp_path):
    write(tmp_path / name)
    xr.testing.assert_allclose(dy.read_matrices(tmp_path / name, TASK), MATRICES)


def test_singular_values_alone(tmp_path):
    pd.DataFrame(S, pd.Index([1, 2, 3], name="block"), ["s1", "s2", "s3", "s4"]).to_csv(tmp_path / "s.csv")
    np.testing.assert_allclose(dy.read_matrices(tmp_path / "s.csv", TASK), S)


def test_a_missing_cell_is_named(tmp_path):
    MATRICES.to_series().iloc[:-1].to_csv(tmp_path / "a.csv")
    with pytest.raises(dy.InputError, match="no value for block 3, stimulus item4, feature leaf4"):
        dy.read_matrices(tmp_path / "a.csv", TASK)


def test_a_pickled_array_is_not_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(dy.InputError, match="must hold one array"):
        dy.read_matrices(tmp_path / "a.npy", TASK)


def test_numbered_stimuli_and_features_go_by_the_tasks_order(tmp_path):
    MATRICES.assign_coords(stimulus=range(1, 5), feature=range(1, 8)).to_series()[::-1].to_csv(
        tmp_path / "a.csv"
    )
    xr.testing.assert_allclose(dy.read_matrices(tmp_path / "a.csv", TASK), MATRICES)
