"""`dynamics demo`."""

from pathlib import Path
from typing import Annotated

import typer

from dynamics.files.folder import OutFolder
from dynamics.report import files

from .options import Out, Overwrite, Seed, Slurm, SlurmOptions, cell_options


def demo(
    out: Out = Path("out"),
    recipe: Annotated[
        str, typer.Option(help="paper follows the study's text; authors follows its published code.")
    ] = "paper",
    seed: Seed = 0,
    slurm: Slurm = False,
    slurm_option: SlurmOptions = None,
    overwrite: Overwrite = False,
) -> None:
    """Run the semantic-learning study from end to end, on networks and simulated participants."""
    with OutFolder(out, files.DEMO, overwrite=overwrite).claimed() as folder:
        from dynamics.report.demo import demo_report
        from dynamics.report.page import write

        result, report = demo_report(recipe.lower(), seed, **cell_options(slurm, out, slurm_option))
        write(folder, result, report)
