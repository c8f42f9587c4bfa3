"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.core.errors import InputError
from dynamics.core.slurm import slurm_executor
from dynamics.files.folder import FIGURE_FORMATS

Out = Annotated[Path, typer.Option("--out", help="Folder for result.nc, CSV, figures and report.html.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that are already in the folder, except inputs.")
]
Slurm = Annotated[
    bool, typer.Option("--slurm", help="Run each cell as a Slurm job. Needs the cluster extra.")
]
SlurmOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--slurm-option",
        metavar="NAME=VALUE",
        help="An sbatch option for every job, such as partition=gpu, gres=gpu:1 or time=120. Can be repeated.",
    ),
]
Seed = Annotated[int, typer.Option(help="Seed of all random draws.")]
Device = Annotated[str | None, typer.Option(help="cpu or cuda. By default cuda, if there is a GPU.")]
FigureFormat = Annotated[
    list[str] | None,
    typer.Option(
        metavar="pdf|svg", help="Write each figure in this format too, beside its PNG. Can be repeated."
    ),
]


def with_figure_format(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --figure-format, which reaches the `OutFolder` that it makes."""

    @functools.wraps(command)
    def run(figure_format: list[str] | None = None, **given: Any) -> None:
        asked = dict.fromkeys(
            name.strip(" .").lower() for one in figure_format or () for name in one.split(",")
        )
        if unknown := [name for name in asked if name not in ("pdf", "svg", "png")]:
            raise InputError(f"--figure-format takes pdf or svg, not {unknown[0]!r}.")
        before = FIGURE_FORMATS.set(tuple(name for name in asked if name != "png"))
        try:
            command(**given)
        finally:
            FIGURE_FORMATS.reset(before)

    flag = inspect.Parameter(
        "figure_format", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=FigureFormat
    )
    run.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), flag])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"figure_format": FigureFormat}
    return run


def whole_numbers(flag: str, text: str) -> list[int]:
    """The numbers in a flag's value, such as 32,32."""
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes whole numbers with commas between them, not {text!r}.") from None


def cell_options(slurm: bool, out: Path, options: list[str] | None) -> dict[str, Any]:
    """`executor` and `store` for work in cells. Slurm jobs keep their results, so that a rerun resumes."""
    return {"executor": executor_for(slurm, out, options), "store": out / "cells" if slurm else None}


def executor_for(slurm: bool, out: Path, options: list[str] | None = None) -> Any:
    """A submitit executor that logs to out/slurm, or None without --slurm."""
    if not slurm:
        if options:
            raise InputError("--slurm-option needs --slurm.")
        return None
    settings = {}
    for option in options or ():
        name, equals, value = option.partition("=")
        if not equals or not name.replace("-", "_").isidentifier() or not value.isprintable():
            raise InputError(f"--slurm-option takes NAME=VALUE, such as partition=gpu, not {option!r}.")
        settings[name.replace("-", "_")] = value
    return slurm_executor(out / "slurm", settings)
