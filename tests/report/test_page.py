from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from dynamics.cli.options import with_figure_format
from dynamics.core.errors import InputError
from dynamics.files.folder import OutFolder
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
    page.write(OutFolder(tmp_path / "out", ()), xr.Dataset(attrs={"task": "<script>"}), report("../x"))
    html = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in html
    assert "&lt;script&gt;cell" in html
    assert "\x1b" not in capsys.readouterr().out
    names = sorted(str(path.relative_to(tmp_path / "out")) for path in tmp_path.rglob("*.*"))
    assert names == ["figure.png", "report.html", "result.nc", "x.csv", "x_2.csv"]


def test_a_page_opens_with_its_finding_and_that_figure_and_folds_long_tables(tmp_path, capsys):
    made = page.Report("Title")
    made.say("A note.")
    tables = {"short": pd.DataFrame({"a": range(3)}), "long": pd.DataFrame({"a": range(500)})}
    made.section("Section", figures={"other": axes(), "main": axes()}, tables=tables)
    made.finding("The finding.", "main")
    page.write(OutFolder(tmp_path, ()), xr.Dataset(), made)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    order = [html.index(text) for text in ("The finding.", "main.png", "A note.", "other.png")]
    assert order == sorted(order)
    assert html.count("<img") == 2
    assert "<summary>long.csv: 500 rows" in html
    assert "<summary>short.csv" not in html
    assert len(pd.read_csv(tmp_path / "long.csv")) == 500
    assert capsys.readouterr().out.startswith("The finding.\nA note.\n")


def test_a_command_writes_pdf_and_svg_on_request_and_replaces_none_of_the_users(tmp_path):
    def command(out: Path) -> None:
        with OutFolder(out, ("figure.png",)).claimed() as folder:
            started.append(out)
            page.write(folder, xr.Dataset(), report())

    started, run = [], with_figure_format(command)
    run(out=tmp_path / "a", figure_format=["PDF", "svg"])
    assert (tmp_path / "a/figure.pdf").read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in (tmp_path / "a/figure.pdf").read_bytes()
    assert "<svg" in (tmp_path / "a/figure.svg").read_text(encoding="utf-8")
    (tmp_path / "figure.pdf").write_text("mine")
    with pytest.raises(InputError, match=r"figure\.pdf already exists"):
        run(out=tmp_path, figure_format=["pdf"])
    assert started == [tmp_path / "a"]
    run(out=tmp_path)
    assert (tmp_path / "figure.pdf").read_text() == "mine"
    with pytest.raises(InputError, match="pdf or svg"):
        run(out=tmp_path / "b", figure_format=["gif"])
