"""The flags of `read_trials`."""

import csv
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar

import typer

from dynamics.core.errors import InputError


def _column(role: str) -> Any:
    return typer.Option(
        metavar="COLUMN", help=role, rich_help_panel="Columns of the trials", show_default=False
    )


def _flag(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, rich_help_panel="Rows of the trials", show_default=False
    )


@dataclass
class TrialFlags:
    participant: Annotated[list[str] | None, _column("Who answered. Several columns: a,b.")] = None
    block: Annotated[list[str] | None, _column("The block. Several columns: a,b.")] = None
    stimulus: Annotated[str | None, _column("What was shown.")] = None
    choices: Annotated[list[str] | None, _column("What was chosen. Several columns: a,b.")] = None
    level: Annotated[str | None, _column("The level that a trial tests.")] = None
    correct: Annotated[str | None, _column("1 for a right answer, in place of choices.")] = None
    error: Annotated[str | None, _column("1 for a wrong answer, in place of choices.")] = None
    angle: Annotated[str | None, _column("An answer on a circle, in place of choices.")] = None
    rating: Annotated[str | None, _column("An answer on a scale, in place of choices.")] = None
    group: Annotated[str | None, _column("Each participant's group.")] = None
    trial: Annotated[str | None, _column("Orders the trials of a block, if the rows do not.")] = None
    cue: Annotated[str | None, _column("Which features the trial asks about.")] = None
    feedback: Annotated[str | None, _column("The answer shown after the trial; blank for none.")] = None
    target: Annotated[str | None, _column("The true answer, where the feedback can differ.")] = None
    response: Annotated[str | None, _column("Beside a score, blank when the trial was missed.")] = None
    where: Annotated[
        list[str] | None,
        _flag("Keep only these rows. block=1,2,3 keeps any of the values.", metavar="COLUMN=VALUE"),
    ] = None
    rename: Annotated[
        list[str] | None,
        _flag(
            "Give a stimulus, choices, level or cue the task's name: choices:f=left.", metavar="ROLE:OLD=NEW"
        ),
    ] = None
    exclude: Annotated[list[str] | None, _flag("Participants to leave out: a,b.")] = None
    exclude_below: Annotated[float | None, _flag("Leave out people who are less accurate than this.")] = None
    trials_per_block: Annotated[int | None, _flag("Cut each person's trials into blocks of this length.")] = (
        None
    )
    block_order: Annotated[str | None, _flag("The blocks in the order of time: a,b,c.")] = None
    missed: Annotated[str, _flag("A missed trial: omit (the default) or wrong.")] = "omit"
    duplicates: Annotated[str, _flag("drop or keep copied files and rows.")] = "error"
    degrees: Annotated[bool, _flag("The angles are in degrees.", "--degrees")] = False
    sheet: Annotated[str | None, _flag("The sheet to read, if the workbook has several.")] = None
    decimal: Annotated[str | None, _flag("The decimal mark, if a file leaves it in doubt.")] = None
    encoding: Annotated[str | None, _flag("The text encoding, if names come out wrong without it.")] = None

    prefix: ClassVar[str] = "trial"

    @property
    def arguments(self) -> dict[str, Any]:
        """The flags as `read_trials` takes them."""
        given = {name: None if value == [] else value for name, value in asdict(self).items()}
        least = given.pop("exclude_below")
        exclude = [name for text in self.exclude or () for name in _values(text)] + (
            [] if least is None else [least]
        )
        return given | {
            "where": _conditions(self.where or []),
            "rename": _renamings(self.rename or []),
            "exclude": exclude or None,
            "block_order": None if self.block_order is None else _values(self.block_order),
        }


def _values(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True)) or [""]


def _conditions(texts: list[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--where takes COLUMN=VALUE, such as trial_type=main, not {text!r}.")
        conditions.setdefault(name.strip(), []).extend(_values(value))
    return conditions


def _renamings(texts: list[str]) -> dict[str, dict[str, str]]:
    renamings: dict[str, dict[str, str]] = {}
    for text in texts:
        role, _, pair = text.partition(":")
        old, equals, new = pair.rpartition("=")
        if not equals:
            raise InputError(f"--rename takes ROLE:OLD=NEW, such as choices:f=left, not {text!r}.")
        renamings.setdefault(role, {})[old] = new
    return renamings
