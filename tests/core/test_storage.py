import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import dynamics as dy


def simulated():
    task = dy.Task(None, np.eye(3), stimuli=["NA", "ü/é", ""], levels=["top", "top", "leaf"])
    record = ["loss", "mode_strength", "output", "weights", "hidden_similarity"]
    network = dy.Network(2, bias=True)
    return dy.sweep(
        task, network, {"activation": ["linear", "relu"]}, learning_rate=0.1, epochs=3, runs=2, record=record
    )


def test_a_result_round_trips_exactly_and_opens_in_plain_xarray(tmp_path):
    result = simulated()
    dy.save(result, tmp_path / "new" / "r.nc")
    loaded = dy.load(tmp_path / "new" / "r.nc")
    xr.testing.assert_identical(loaded, result)
    assert {name: each.dtype for name, each in loaded.variables.items()} == {
        name: each.dtype for name, each in result.variables.items()
    }
    with xr.open_dataset(tmp_path / "new" / "r.nc") as plain:
        xr.testing.assert_equal(plain, result)
        assert plain.format_version == 1


@pytest.mark.parametrize("name", [None, "accuracy"])
def test_an_array_with_any_json_attributes_round_trips(name, tmp_path):
    attrs = {"flag": True, "nothing": None, "nested": {"a": [1]}, "one": [1], "empty": ""}
    array = xr.DataArray([1.0, np.nan], {"participant": ["001", "1"]}, name=name, attrs=attrs)
    dy.save(array, tmp_path / "r.nc")
    xr.testing.assert_identical(dy.load(tmp_path / "r.nc"), array)
    assert array.attrs == attrs


def test_a_file_of_format_1_opens_whole():
    stored = dy.load(Path(__file__).with_name("format_1.nc"))
    xr.testing.assert_allclose(stored, simulated())
    assert stored.learning_rate == 0.1


def test_a_file_is_replaced_only_when_asked(tmp_path):
    dy.save(xr.Dataset({"a": 1}), tmp_path / "r.nc")
    with pytest.raises(dy.InputError, match="overwrite"):
        dy.save(xr.Dataset({"a": 2}), tmp_path / "r.nc")
    assert dy.load(tmp_path / "r.nc").a == 1
    dy.save(xr.Dataset({"a": 2}), tmp_path / "r.nc", overwrite=True)
    xr.testing.assert_identical(dy.load(tmp_path / "r.nc"), xr.Dataset({"a": 2}))


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    dy.save(xr.Dataset({"a": 1}), tmp_path / "r.nc")
    with pytest.raises(dy.InputError, match="cannot be stored"):
        dy.save(xr.Dataset({"a": 2, "b": ("x", [object(), {}])}), tmp_path / "r.nc", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["r.nc"]
    assert dy.load(tmp_path / "r.nc").a == 1


def test_newer_and_foreign_files_are_refused(tmp_path):
    xr.Dataset({"a": 1}, attrs={"format_version": 99}).to_netcdf(tmp_path / "new.nc", engine="h5netcdf")
    (tmp_path / "text.nc").write_text("hello")
    for name, named in (("new.nc", "Upgrade"), ("text.nc", "not a readable"), ("none.nc", "does not exist")):
        with pytest.raises(dy.InputError, match=named):
            dy.load(tmp_path / name)


def test_a_write_that_the_system_refuses_is_an_error_and_no_crash_wherever_it_stops(tmp_path):
    pytest.importorskip("resource")
    script = """if True:
        import resource, numpy as np, xarray as xr, dynamics as dy
        data = xr.Dataset({f"v{n}": ("x", np.ones(5000)) for n in range(12)}, {"x": list(map(str, range(5000)))})
        for size in np.geomspace(10, 700_000, 40).astype(int).tolist():
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
            try:
                dy.save(data, "a.nc")
            except OSError as error:
                print(error.strerror)
                assert error.__context__ is None, 'HDF5 itself met the failure'
    """
    dirty = os.environ | {"MALLOC_PERTURB_": "85"}  # so that uninitialised memory is never zero by luck
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, env=dirty, capture_output=True, text=True
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (0, []), done.stderr
    assert done.stdout.splitlines() == ["File too large"] * 40
