"""`dynamics curves`."""

from pathlib import Path
from typing import Annotated

import typer

from dynamics.files.folder import OutFolder
from dynamics.report import files

from .options import Out, Overwrite, Seed, whole_numbers
from .tables import TableFlags

LARGE_TABLE = 20_000  # cells


def curves(
    table: Annotated[
        str,
        typer.Argument(
            help="A stimulus-by-feature table (CSV, TSV or xlsx; wide or long), or a generator such as "
            "hierarchy:depth=3, clusters, ring, ordering or cross_cutting."
        ),
    ] = "hierarchy",
    out: Out = Path("out"),
    hidden: Annotated[
        str | None,
        typer.Option(
            help="Hidden widths, such as 16 or 32,32; 0 for none.", show_default="enough for every mode"
        ),
    ] = None,
    activation: Annotated[str, typer.Option(help="linear or relu.")] = "linear",
    init_variance: Annotated[float, typer.Option(help="The scale a0² of the initial weights.")] = 1e-3,
    init: Annotated[str, typer.Option(help="gaussian, orthogonal, balanced or aligned.")] = "gaussian",
    bias: Annotated[bool, typer.Option("--bias", help="Train a bias in every layer.")] = False,
    learning_rate: Annotated[
        float | None, typer.Option(help="The size of a step.", show_default="a stable one")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="How long to train.", show_default="until every mode settles")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="How many networks to train.", show_default="4, or 1 for a large table")
    ] = None,
    seed: Seed = 0,
    weight_decay: Annotated[float, typer.Option(help="The strength of weight decay.")] = 0.0,
    momentum: Annotated[float, typer.Option(help="The share of a step that carries over.")] = 0.0,
    batch_size: Annotated[int | None, typer.Option(help="Stimuli per step.", show_default="all")] = None,
    record: Annotated[
        list[str] | None, typer.Option(help="Another variable to keep, such as weights. Can be repeated.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    reader: TableFlags,
) -> None:
    """Predict and simulate how each mode of a task is learned."""
    from dynamics.core.checks import whole
    from dynamics.networks.network import Network
    from dynamics.report.page import write
    from dynamics.tasks.modes import task_modes

    with OutFolder(out, files.CURVES, reader.files(table), overwrite).claimed() as folder:
        task = reader.task(table)
        if hidden is None:
            widths = [16 * (1 + len(task_modes(task).s) * 3 // 32)]
        else:
            widths = [] if hidden.strip().lower() in ("", "0", "none") else whole_numbers("--hidden", hidden)
        network = Network(widths, activation.lower(), init_variance, init.lower(), bias)

        from dynamics.report.curves import curves_report

        runs = (4 if task.targets.size <= LARGE_TABLE else 1) if runs is None else whole("runs", runs)
        options = {"weight_decay": weight_decay, "momentum": momentum, "batch_size": batch_size}
        result, report = curves_report(
            task, network, learning_rate, epochs, runs, seed, record or [], **options
        )
        write(folder, result, report)
