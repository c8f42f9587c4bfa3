import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import sympy
import xarray as xr

import dynamics as dy

TREE = dy.tasks.hierarchy()
SETTINGS = {"learning_rate": 0.1, "epochs": 20, "runs": 3}


def test_each_combination_is_the_simulation_with_those_settings():
    over = {
        "hidden": [(), 8, (4, 4)],
        "bias": [False, "hidden"],
        "batch_size": [1, None],
        "momentum": np.array([0, 0.5]),
    }
    swept = dy.sweep(TREE, dy.Network(activation="relu"), over, **SETTINGS)
    assert swept.loss.dims == (*over, "run", "epoch")
    one = dy.simulate(TREE, dy.Network((4, 4), "relu", bias="hidden"), batch_size=1, momentum=0.5, **SETTINGS)
    np.testing.assert_array_equal(
        swept.output.sel(hidden="4x4", bias="hidden", batch_size=1, momentum=0.5), one.output
    )
    assert "hidden" not in swept.attrs


def test_tasks_with_the_same_labels_can_be_swept():
    tasks = [dy.Task(None, scale * np.eye(2), name=f"times {scale}") for scale in (1, 2)]
    swept = dy.sweep(tasks[0], dy.Network(init_variance=0), {"task": tasks}, **SETTINGS)
    assert swept.loss.sel(task="times 2", run=0, epoch=0) == 2


def test_an_unstable_combination_is_marked_and_loses_no_other():
    with pytest.warns(RuntimeWarning, match=r"learning_rate=40.0: Training diverged.*stable"):
        swept = dy.sweep(TREE, dy.Network(), {"learning_rate": [0.5, 40.0]}, epochs=200, runs=2)
    assert swept.diverged.values.tolist() == [[False, False], [True, True]]
    assert swept.loss.sel(learning_rate=0.5, epoch=200).max() < 1e-6


@pytest.mark.parametrize("kind", ["processes", "submitit"])
def test_an_executor_gives_the_serial_result_and_stores_it(kind, tmp_path):
    job = TREE, dy.Network(), {"activation": ["linear", "relu"]}
    serial = dy.sweep(*job, **SETTINGS)
    if kind == "submitit":
        result = dy.sweep(
            *job,
            executor=pytest.importorskip("submitit").LocalExecutor(tmp_path / "logs"),
            store=tmp_path,
            **SETTINGS,
        )
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            result = dy.sweep(*job, executor=executor, store=tmp_path, **SETTINGS)
    xr.testing.assert_identical(result, serial)
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.nc")}
    xr.testing.assert_identical(dy.sweep(*job, store=tmp_path, **SETTINGS), serial)
    assert len(stored) == 2
    assert stored == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.nc")}
    assert not dy.sweep(*job, store=tmp_path, seed=1, **SETTINGS).loss.equals(serial.loss)


@pytest.mark.parametrize(
    ("over", "more", "named"),
    [
        ({"variance": [1]}, {}, "init_variance"),
        ({"init_variance": 1}, {}, "list"),
        ({"init_variance": [1, -1]}, {"epochs": [10**12]}, "init_variance"),
        ({"seed": [1, 1]}, {}, "repeats"),
        ({"hidden": [2, (3, 3)]}, {"record": "weights"}, "one shape"),
        ({"seed": [1]}, {"rate": 1}, "rate"),
        ({"seed": range(1000)}, {"runs": 10**5}, "memory"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(over, more, named):
    with pytest.raises(dy.InputError, match=named):
        dy.sweep(TREE, dy.Network(), over, **SETTINGS | more)


def test_tasks_of_different_sizes_are_joined_by_label():
    tasks = [dy.tasks.ring(4), dy.tasks.hierarchy(depth=3)]
    swept = dy.sweep(tasks[0], dy.Network(), {"task": tasks}, **SETTINGS)
    for task in tasks:
        own, part = dy.simulate(task, dy.Network(), **SETTINGS), swept.sel(task=task.name)
        np.testing.assert_array_equal(
            part["output"].sel(stimulus=own.stimulus, feature=own.feature), own["output"]
        )
        assert part["mode_strength"].count() == own["mode_strength"].size


def test_every_option_can_be_swept_and_the_result_saved(tmp_path):
    over = {"activation": ["tanh", sympy.sin(sympy.Symbol("x"))], "output": ["sigmoid", "softmax"]}
    over |= {"loss": ["squared", dy.Loss("quartic", "(p - y)**4")], "learning_rate": [0.1, (0.1, 0.0)]}
    swept = dy.sweep(TREE, dy.Network(), over, epochs=5, record=["loss", "weights"])
    dy.save(swept, tmp_path / "a.nc")
    one = dy.load(tmp_path / "a.nc").sel(
        activation="sin(x)", output_function="softmax", loss_function="quartic"
    )
    network = dy.Network.from_result(one.sel(learning_rate="[0.1, 0.0]"))
    assert (network.activation, network.output) == ("sin(x)", "softmax")


def test_a_sweep_can_use_the_theory():
    swept = dy.sweep(TREE, dy.Network(), {"init": ["aligned", "gaussian"]}, using=dy.predict, **SETTINGS)
    np.testing.assert_array_equal(
        swept["loss"].sel(init="gaussian"), dy.predict(TREE, dy.Network(), **SETTINGS)["loss"]
    )
