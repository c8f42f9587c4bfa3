"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.core.errors import InputError
from dynamics.core.slurm import slurm_executor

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
