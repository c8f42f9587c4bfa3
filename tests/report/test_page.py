import errno

import pandas as pd
import pytest
import xarray as xr

import dynamics as dy
from dynamics.plot.style import axes
from dynamics.report import page


def report(stem="table"):
    made = page.Report("<script>title</script>")
    made.say("<script>summary</script>\x1b[2J")
    table = pd.DataFrame({"<script>": ["<script>cell</script>"]})
    made.section(
        "<script>", "<script>", figures={"../figure": axes()}, tables={stem: table, f"{stem}/": table}
    )
    return made


def test_users_text_stays_text_and_files_stay_in_the_folder(tmp_path, capsys):
    page.write(tmp_path / "out", xr.Dataset(attrs={"task": "<script>"}), report("../x"))
    html = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in html
    assert "&lt;script&gt;cell" in html
    assert "\x1b" not in capsys.readouterr().out
    names = sorted(str(path.relative_to(tmp_path / "out")) for path in tmp_path.rglob("*.*"))
    assert names == ["figure.png", "report.html", "result.nc", "x.csv", "x_2.csv"]


def test_overwriting_removes_the_old_results_files_and_no_others(tmp_path):
    (tmp_path / "notes.csv").write_text("mine")
    page.write(tmp_path, xr.Dataset(), report("old"))
    with pytest.raises(dy.InputError, match="already exists"):
        page.check_out(tmp_path)
    page.write(tmp_path, xr.Dataset(), report("new"), overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["new.csv", "new_2.csv", "notes.csv"]


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_the_folder_as_it_was(failure, tmp_path, monkeypatch):
    page.write(tmp_path, xr.Dataset({"a": 1}), report())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fail(*arguments):
        raise failure

    monkeypatch.setattr(page, "write_csv", fail)
    with pytest.raises(type(failure)):
        page.write(tmp_path, xr.Dataset({"a": 2}), report(), overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
