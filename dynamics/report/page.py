"""A report, and the folder that holds it with its result, tables and figures."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from dynamics.core.paths import safe_name
from dynamics.core.schema import stamp
from dynamics.files.folder import PAGE, OutFolder
from dynamics.files.writing import write_csv

DPI = 150
LONG_TABLE = 120  # rows, past which the page only names a table's file


@dataclass
class Section:
    title: str
    text: str
    figures: dict[str, Figure]
    tables: dict[str, pd.DataFrame]


@dataclass
class Report:
    """Summary lines and sections. All text is plain text, and is escaped in the page."""

    title: str
    summary: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def say(self, line: str) -> None:
        """Add a line to the summary, which heads the page and is printed."""
        self.summary.append(line)

    def section(
        self,
        title: str,
        text: str = "",
        figures: Mapping[str, Any] | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        """Add a section, with figures (or their axes) and tables by file stem. A blank line ends a paragraph."""
        self.sections.append(Section(title, text, {}, {}))
        for stem, drawn in (figures or {}).items():
            figure = (drawn.flat[0] if hasattr(drawn, "flat") else drawn).figure
            plt.close(figure)
            self.sections[-1].figures[self._file(stem, "png")] = figure
        for stem, table in (tables or {}).items():
            self.sections[-1].tables[self._file(stem, "csv")] = table

    @property
    def files(self) -> list[str]:
        return [name for section in self.sections for name in (*section.figures, *section.tables)]

    def _file(self, stem: str, suffix: str) -> str:
        taken, name, copy = {name.lower() for name in self.files}, f"{safe_name(stem)}.{suffix}", 1
        while name.lower() in taken:
            copy += 1
            name = f"{safe_name(stem)}_{copy}.{suffix}"
        return name


def write(folder: OutFolder, result: xr.Dataset, report: Report) -> None:
    """Write result.nc, the tables, the figures and report.html, then print the summary."""

    def draw(stage: Path) -> None:
        template = files("dynamics.report").joinpath("page.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True).render(
            title=report.title,
            summary=report.summary,
            sections=[_render(section, stage) for section in report.sections],
            settings=stamp(result).attrs,
        )
        (stage / PAGE).write_text(page, encoding="utf-8")

    folder.publish(result, draw)
    for line in (*report.summary, f"Report: {folder.path / PAGE}"):
        print("".join(letter if letter.isprintable() else " " for letter in line))


def _render(section: Section, stage: Path) -> dict[str, Any]:
    figures, tables = [], []
    for name, figure in section.figures.items():
        figure.savefig(stage / name, dpi=DPI, pil_kwargs={"compress_level": 3})
        data = base64.b64encode((stage / name).read_bytes()).decode()
        figures.append({"file": name, "data": data, "width": round(75 * figure.get_figwidth())})
    for name, table in section.tables.items():
        flat = table.reset_index() if any(table.index.names) else table
        write_csv(flat, stage / name)
        shown = flat if len(flat) <= LONG_TABLE else flat.head(0)
        rows = [[_cell(value) for value in row] for row in shown.itertuples(index=False, name=None)]
        tables.append(
            {
                "file": name,
                "header": [str(column).replace("_", " ") for column in flat],
                "rows": rows,
                "length": len(flat),
            }
        )
    paragraphs = [paragraph for paragraph in section.text.split("\n\n") if paragraph.strip()]
    return {"title": section.title, "paragraphs": paragraphs, "figures": figures, "tables": tables}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None or value is pd.NA else value
