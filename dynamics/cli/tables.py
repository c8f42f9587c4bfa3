"""The flags of `read_task`."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from dynamics.core.errors import InputError

if TYPE_CHECKING:
    from dynamics.tasks.task import Task


def _flag(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="The task's table", show_default=False)


@dataclass
class TableFlags:
    levels: Annotated[
        str | None,
        _flag("Each feature's level: a table with columns feature and level, or a list such as 1,2,2."),
    ] = None
    layout: Annotated[str, _flag("auto, wide or long.")] = "auto"
    stimulus: Annotated[list[str] | None, _flag("The column that names the stimuli. Can be repeated.")] = None
    feature: Annotated[str | None, _flag("The column of a long table that names the features.")] = None
    value: Annotated[str | None, _flag("The column of a long table that holds the values.")] = None
    features: Annotated[list[str] | None, _flag("The features to keep: a,b,c or first..last.")] = None
    fill: Annotated[str | None, _flag("The value of empty cells, or mask to leave them out of the loss.")] = (
        None
    )
    repeats: Annotated[str, _flag("How to combine repeated rows: sum, mean, max or first.")] = "error"
    margins: Annotated[str, _flag("drop or keep a row or column of totals or means.")] = "error"
    sheet: Annotated[str | None, _flag("The sheet to read, if the workbook has several.")] = None
    decimal: Annotated[str | None, _flag("The decimal mark, if the file leaves it in doubt.")] = None
    encoding: Annotated[str | None, _flag("The text encoding, if names come out wrong without it.")] = None

    prefix: ClassVar[str] = "task"

    def __post_init__(self) -> None:
        self.renamed: dict[str, str] = {}

    def files(self, *tables: str | None) -> list[Path]:
        """The files that may be read, for the output folder to protect."""
        return [Path(text) for text in (*tables, self.levels) if text and len(text) < 255]

    def task(self, text: str, **defaults: Any) -> "Task":
        """Read a table or make a generator's task. `defaults` stand in for flags that were not given."""
        from dynamics.tasks.naming import named

        options = defaults | {name: value for name, value in asdict(self).items() if value not in (None, [])}
        try:
            if self.fill not in (None, "mask"):
                options["fill"] = float(str(self.fill).replace(",", "."))
        except ValueError:
            raise InputError(f"--fill takes a number or mask, not {self.fill!r}.") from None
        try:
            return named(text, **options)
        except InputError as error:
            flags = "|".join(self.renamed) or "(?!)"
            raise InputError(re.sub(rf"\(--({flags})\b", rf"(--{self.prefix}-\1", str(error))) from None
