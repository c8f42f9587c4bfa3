import numpy as np
import pytest
import xarray as xr

import dynamics as dy
from dynamics.studies import curves_study, horizon, part

TREE = dy.tasks.hierarchy()
SWAPPED = dy.Task(
    None, TREE.targets[[0, 2, 1, 3]], stimuli=TREE.stimuli, features=TREE.features, name="swapped"
)


def test_the_parts_survive_a_file_and_equal_what_the_theory_gives(tmp_path):
    network = dy.Network(init="aligned", init_variance=1e-4)
    dy.save(curves_study(TREE, network, learning_rate=0.01), tmp_path / "study.nc")
    study = dy.load(tmp_path / "study.nc")
    s = np.sqrt([7, 3, 1, 1]) / 4
    half = np.log(4 * s / 1e-4 - 1) / (2 * s) / 0.01
    np.testing.assert_allclose(study["expected_half_epoch"], half)
    np.testing.assert_allclose(study["stages_half_epoch"], half, rtol=0.01)
    assert study["stages_in_order"] == 1
    assert study["stability_limit"] == pytest.approx(1 / s[0])
    xr.testing.assert_equal(
        part(study, "regimes"), dy.theory.rich_to_lazy(TREE, dy.Network(init="aligned", init_variance=1e-6))
    )
    with pytest.raises(dy.InputError, match="nothing_"):
        part(study, "nothing")


def test_a_second_task_is_learned_to_the_end_and_the_first_forgotten_as_the_formula_says():
    study = curves_study(TREE, then=SWAPPED)
    ends = study["test_loss"].isel(epoch=-1).mean("run")
    expected = dy.theory.forgetting(TREE, SWAPPED)["forgetting"].item()
    np.testing.assert_allclose(ends, [[expected, 0]] * 2, atol=0.02)
    assert study["stages_half_epoch"].max() < study["epoch"].where(study["phase"] == 1).max()


def test_held_out_data_are_matched_by_name_and_untrained_inputs_are_counted():
    other = dy.Task(
        None, [[1, 0], [1, 1]], stimuli=["new", "item2"], features=["root", "leaf2"], name="other"
    )
    study = curves_study(TREE, test=other)
    assert (study.attrs["untrained_inputs"], study.attrs["untrained_features"]) == (1, 0)
    np.testing.assert_allclose(study["test_loss"].isel(epoch=-1), 1 / 4, atol=0.03)


@pytest.mark.parametrize(
    ("task", "network", "options"),
    [
        (dy.Task(None, TREE.targets, mask=~np.eye(4, 7, 3, dtype=bool)), dy.Network(), {}),
        (TREE, dy.Network(), {"optimiser": "adam"}),
        (TREE, dy.Network(), {"learning_rate": (0.1, 0.01)}),
    ],
)
def test_no_formula_is_applied_beyond_its_assumptions(task, network, options):
    study = curves_study(task, network, epochs=50, **options)
    assert not [
        name for name in study if name.startswith(("expected", "stopping", "regimes", "stability_limit"))
    ]


def test_a_large_table_is_followed_in_its_leading_modes(monkeypatch):
    monkeypatch.setattr(horizon, "LARGE", 1000)
    monkeypatch.setattr(horizon, "LEADING", 8)
    table = np.random.default_rng(0).random((40, 150)) < 0.1
    study = curves_study(dy.Task(None, table), runs=1)
    assert (study.sizes["mode"], study.attrs["task_modes"], study.attrs["settled"]) == (8, 40, True)
    ends = study["mode_strength"].isel(epoch=-1, run=0)
    np.testing.assert_allclose(ends, [np.linalg.svd(table, compute_uv=False)[:8]] * 2, rtol=0.05)


@pytest.mark.filterwarnings("error")
def test_the_stimuli_of_a_later_task_join_the_outputs_in_their_order():
    study = curves_study(TREE, then=dy.tasks.ring(11), epochs=20, runs=1)
    assert study["stimulus"].values.tolist() == list(dy.tasks.ring(11).stimuli)
    assert part(study, "graded")["stimulus"].values.tolist() == list(TREE.stimuli)
