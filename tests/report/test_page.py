import pandas as pd
import xarray as xr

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
