"""`dynamics demo`."""

from pathlib import Path
from typing import Annotated

import typer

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
    from dynamics.report.page import check_out, write

    check_out(out, overwrite)
    from dynamics.report.demo import demo_report

    result, report = demo_report(recipe.lower(), seed, **cell_options(slurm, out, slurm_option))
    write(out, result, report, overwrite)
