"""`dynamics demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.files.folder import OutFolder
from dynamics.report.files import named

from .humans import FILES as HUMANS_FILES
from .options import Out, Overwrite, Seed, Slurm, SlurmOptions, cell_options

FILES = (*HUMANS_FILES, *named("task_svd modes outputs", "network_mode_strength loss"))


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
    with OutFolder(out, FILES, overwrite=overwrite).claimed() as folder:
        from dynamics.report.demo import demo_report
        from dynamics.report.page import write
        from dynamics.studies.demo import demo_study

        name: Any = recipe.lower()
        result = demo_study(name, seed=seed, **cell_options(slurm, out, slurm_option))
        write(folder, result, demo_report(result))
