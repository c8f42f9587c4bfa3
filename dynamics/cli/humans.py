"""`dynamics humans`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.files.folder import OutFolder
from dynamics.report import files

from .options import Out, Overwrite, Seed
from .tables import TableFlags
from .trials import TrialFlags


def humans(
    trials: Annotated[
        list[Path],
        typer.Argument(
            help="Trials as CSV, TSV, gzip or xlsx, or a folder of such files. Or a group's results by block: "
            "matrices, their U, S and V, or singular values."
        ),
    ],
    out: Out = Path("out"),
    task: Annotated[
        str | None,
        typer.Option(
            help="A stimulus-by-feature table, or a generator such as hierarchy:depth=3 or shepard:4.",
            show_default="hierarchy, if the file has choices",
        ),
    ] = None,
    missing: Annotated[
        str,
        typer.Option(
            help="If someone has an empty cell: error, drop (them from the ANOVA) or skip (the ANOVA)."
        ),
    ] = "error",
    chance: Annotated[float | None, typer.Option(help="Chance accuracy, for a file without choices.")] = None,
    readout: Annotated[
        str, typer.Option(help="choice models the picks; raw compares outputs directly.")
    ] = "choice",
    hidden: Annotated[int, typer.Option(help="The networks' hidden width.")] = 16,
    activation: Annotated[str, typer.Option(help="The network to fit: linear or relu.")] = "linear",
    bias: Annotated[bool, typer.Option("--bias", help="Give the networks a bias in every layer.")] = False,
    resamples: Annotated[int, typer.Option(help="Resamples of the participants.")] = 1000,
    seed: Seed = 0,
    ss_type: Annotated[
        int, typer.Option(help="The ANOVA's sums of squares: 2, or 3 as in afex and SPSS.")
    ] = 2,
    overwrite: Overwrite = False,
    *,
    reader: TrialFlags,
    table: TableFlags,
) -> None:
    """Analyse an experiment: accuracy, ANOVA, SVD by block, and the network that fits it."""
    with OutFolder(out, files.HUMANS, [*trials, *table.files(task)], overwrite).claimed() as folder:
        from dynamics.human.published import holds_group_results, read_matrices
        from dynamics.human.trials import read_trials
        from dynamics.networks.network import Network
        from dynamics.report.humans import analyse_people
        from dynamics.report.page import Report, write

        network, options = Network(hidden, activation.lower(), bias=bias), reader.arguments
        chosen = table.task(task or "hierarchy", decimal=reader.decimal, encoding=reader.encoding)
        assumed = task is None and table.levels is None
        data: Any
        answers = any(
            options[role] for role in ("participant", "choices", "correct", "error", "angle", "rating")
        )
        if not answers and len(trials) == 1 and holds_group_results(trials[0], reader.sheet, reader.encoding):
            names: dict[str, Any] = {
                "block": (reader.block or ["block"])[0],
                "stimulus": reader.stimulus or "stimulus",
            }
            shared = {name: options[name] for name in ("where", "sheet", "decimal", "encoding")}
            data = read_matrices(trials[0], chosen, **names, **shared, value=table.value)
        else:
            data = read_trials(trials if len(trials) > 1 else trials[0], chosen, **options)
        report = Report(f"Human learning: {trials[0].absolute().name}")
        settings: dict[str, Any] = {"readout": readout.lower(), "missing": missing.lower(), "chance": chance}
        scored_only = assumed and "choices" not in getattr(data, "columns", ["choices"])
        result = analyse_people(
            report,
            data,
            None if scored_only else chosen,
            network=network,
            resamples=resamples,
            seed=seed,
            **settings,
        )
        write(folder, result, report)
