import errno
import subprocess
import sys

import pytest
import xarray as xr

import dynamics as dy
from dynamics.files.folder import OutFolder, locked


def publish(path, *names, **options):
    with OutFolder(path, ("*.csv",), **options).claimed() as folder:
        folder.publish(xr.Dataset(), lambda stage: [(stage / name).write_text("ours") for name in names])


def contents(path):
    return {file.name: file.read_text() for file in path.glob("*.csv")}


def test_overwriting_removes_the_old_results_files_but_no_input_edited_file_or_stranger(tmp_path):
    publish(tmp_path, "old.csv", "edited.csv")
    (tmp_path / "edited.csv").write_text("mine")
    (tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(dy.InputError, match="already exists"):
        publish(tmp_path, "new.csv")
    publish(tmp_path, "new.csv", overwrite=True)
    assert contents(tmp_path) == {"new.csv": "ours", "edited.csv": "mine", "notes.csv": "mine"}


def test_a_result_that_can_be_drawn_again_is_replaced_until_the_user_edits_part_of_it(tmp_path):
    for _ in range(2):
        publish(tmp_path, "a.csv", redraws=lambda attrs: True)
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(dy.InputError, match=r"a\.csv already exists"):
        publish(tmp_path, "a.csv", redraws=lambda attrs: True)


@pytest.mark.parametrize("source", ["out/a.csv", "out", "link.csv", "out/../out/a.csv"])
def test_an_input_is_never_replaced_however_it_is_named(source, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to(tmp_path / "out/a.csv")
    with pytest.raises(dy.InputError, match="is an input"):
        publish(tmp_path / "out", "a.csv", inputs=[tmp_path / source], overwrite=True)
    assert contents(tmp_path / "out") == {"a.csv": "mine"}


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with OutFolder(tmp_path, ("a.csv",)).claimed() as folder:
        (tmp_path / "a.csv").write_text("mine")
        with pytest.raises(dy.InputError, match="already exists"):
            folder.publish(xr.Dataset(), lambda stage: (stage / "a.csv").write_text("ours"))
    assert contents(tmp_path) == {"a.csv": "mine"}


def test_a_second_command_is_refused_until_the_first_is_killed_and_its_leftovers_then_go(tmp_path):
    script = "import sys, dynamics.files.folder as f\nwith f.locked(sys.argv[1]): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdin=-1, stdout=-1) as first:
        first.stdout.readline()
        (tmp_path / ".partial-left").mkdir()
        with pytest.raises(dy.InputError, match="Another command"):
            publish(tmp_path, "a.csv")
        with OutFolder(tmp_path, ()).claimed(lock=False) as folder:  # as --report-only does
            folder.publish(xr.Dataset(), lambda stage: None)
        first.kill()
    publish(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["result.nc"]


def test_the_holder_can_take_the_lock_again_and_an_unused_folder_is_removed(tmp_path):
    with locked(tmp_path / "a/b"), locked(tmp_path / "a/b"):
        assert (tmp_path / "a/b").is_dir()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_the_folder_as_it_was(failure, tmp_path):
    publish(tmp_path, "a.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fail(stage):
        (stage / "a.csv").write_text("half")
        raise failure

    with pytest.raises(type(failure)), OutFolder(tmp_path, (), overwrite=True).claimed() as folder:
        folder.publish(xr.Dataset({"a": 2}), fail)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
