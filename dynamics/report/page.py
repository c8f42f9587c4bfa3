"""A report, and the folder that holds it with its result, tables and figures."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from dynamics.core.paths import safe_name
from dynamics.core.schema import stamp
from dynamics.files.folder import PAGE, OutFolder
from dynamics.files.writing import write_csv
from dynamics.plot.fonts import keep_glyphs

DPI = 150
SHORT_TABLE = 12  # rows, past which a table is folded away
LONG_TABLE = 200  # rows, past which only the table's file has the rest


@dataclass
class Section:
    title: str
    text: str
    figures: dict[str, Figure]
    tables: dict[str, pd.DataFrame]


@dataclass
class Report:
    """Findings, notes and sections. All text is plain text, and is escaped in the page."""

    title: str
    summary: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    findings: list[tuple[str, str | None]] = field(default_factory=list)

    def finding(self, text: str, figure: str | None = None) -> None:
        """Add a finding, with any caveat that it needs. Findings head the page, and are printed first.

        `figure` is the stem of the figure that shows it, in any section. It is drawn under the finding.
        """
        self.findings.append((text, figure and f"{safe_name(figure)}.png"))

    def say(self, line: str) -> None:
        """Add a note on the data or the method, which follows the findings and is printed."""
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
            keep_glyphs(figure)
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
        sections = [_render(section, stage, folder.figure_formats) for section in report.sections]
        figures = {figure["file"]: figure for section in sections for figure in section["figures"]}
        page = jinja2.Template(template, autoescape=True).render(
            title=report.title,
            summary=report.summary,
            findings=[{"text": text, "figure": figures.pop(name, None)} for text, name in report.findings],
            moved={name for _, name in report.findings},
            sections=sections,
            settings=stamp(result).attrs,
        )
        (stage / PAGE).write_text(page, encoding="utf-8")

    folder.publish(result, draw)
    for line in (*(text for text, _ in report.findings), *report.summary, f"Report: {folder.path / PAGE}"):
        print("".join(letter if letter.isprintable() else " " for letter in line))


def _render(section: Section, stage: Path, formats: tuple[str, ...]) -> dict[str, Any]:
    figures, tables = [], []
    for name, figure in section.figures.items():
        figure.savefig(stage / name, dpi=DPI, pil_kwargs={"compress_level": 3})
        data = base64.b64encode((stage / name).read_bytes()).decode()
        vectors = [f"{name.removesuffix('png')}{suffix}" for suffix in formats]
        for vector in vectors:
            with mpl.rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3 fonts
                figure.savefig(stage / vector, dpi=2 * DPI)
        figures.append(
            {"file": name, "vectors": vectors, "data": data, "width": round(90 * figure.get_figwidth())}
        )
    for name, table in section.tables.items():
        flat = table.reset_index() if any(table.index.names) else table
        write_csv(flat, stage / name)
        shown = flat.head(LONG_TABLE)
        rows = [[_cell(value) for value in row] for row in shown.itertuples(index=False, name=None)]
        tables.append(
            {
                "file": name,
                "header": [str(column).replace("_", " ") for column in flat],
                "rows": rows,
                "length": len(flat),
                "folded": len(flat) > SHORT_TABLE,
            }
        )
    paragraphs = [paragraph for paragraph in section.text.split("\n\n") if paragraph.strip()]
    return {"title": section.title, "paragraphs": paragraphs, "figures": figures, "tables": tables}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "" if value is None or value is pd.NA else value
