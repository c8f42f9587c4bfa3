"""`dynamics power`."""

from pathlib import Path
from typing import Annotated

import typer

from dynamics.files.folder import OutFolder
from dynamics.report.files import named

from .options import Out, Overwrite, Seed, Slurm, SlurmOptions, cell_options, whole_numbers
from .tables import TableFlags

FILES = named("power", "power anova_power")


def power(
    task: Annotated[
        str, typer.Argument(help="A stimulus-by-feature table, or a generator such as hierarchy:depth=3.")
    ] = "hierarchy",
    out: Out = Path("out"),
    learners: Annotated[
        str, typer.Option(help="Two learners, by the names that humans takes.")
    ] = "linear,shallow",
    participants: Annotated[str, typer.Option(help="The numbers of participants to try.")] = "5,10,20,40",
    blocks: Annotated[str, typer.Option(help="The numbers of blocks to try.")] = "4,8",
    cohorts: Annotated[int, typer.Option(help="Simulated experiments for each size and learner.")] = 30,
    target: Annotated[float, typer.Option(help="The power wanted.")] = 0.8,
    repeats: Annotated[int, typer.Option(help="How often a block shows each stimulus.")] = 4,
    learning_time: Annotated[
        float | None, typer.Option(help="In blocks, as fitted to pilot data.", show_default="3")
    ] = None,
    speed_spread: Annotated[float, typer.Option(help="The SD of log speed between people.")] = 0.3,
    sharpness: Annotated[float, typer.Option(help="How closely choices follow what is known.")] = 5.0,
    seed: Seed = 0,
    slurm: Slurm = False,
    slurm_option: SlurmOptions = None,
    overwrite: Overwrite = False,
    *,
    table: TableFlags,
) -> None:
    """Say how many participants and blocks would tell two learners apart."""
    with OutFolder(out, FILES, table.files(task), overwrite).claimed() as folder:
        from dynamics.fitting import planning
        from dynamics.report.page import write
        from dynamics.report.power import power_report

        result = planning.power(
            table.task(task),
            [name.strip().lower() for name in learners.split(",")],
            participants=whole_numbers("--participants", participants),
            blocks=whole_numbers("--blocks", blocks),
            cohorts=cohorts,
            target=target,
            repeats=repeats,
            learning_time=learning_time,
            speed_spread=speed_spread,
            sharpness=sharpness,
            seed=seed,
            **cell_options(slurm, out, slurm_option),
        )
        write(folder, result, power_report(result))
