"""`dynamics curves`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dynamics.files.folder import OutFolder
from dynamics.report.files import named

from .networks import NetworkFlags, TrainingFlags
from .options import Out, Overwrite, Seed
from .tables import TableFlags

FILES = named(
    "modes loss accuracy task_svd outputs stages typicality coherence differentiation hidden_similarity "
    "inductive_projection illusory_correlations generalisation rich_to_lazy",
    "mode_strength loss test_loss accuracy test_accuracy feature_loading input_loading distinctions coherence "
    "illusory_correlations",
)


def curves(
    table: Annotated[
        str,
        typer.Argument(
            help="A stimulus-by-feature table (CSV, TSV or xlsx; wide or long), or a generator such as "
            "hierarchy:depth=3, clusters, ring, ordering or cross_cutting."
        ),
    ] = "hierarchy",
    out: Out = Path("out"),
    test: Annotated[
        list[str] | None,
        typer.Option(help="A held-out table or generator, matched by name. Can be repeated."),
    ] = None,
    then: Annotated[
        list[str] | None, typer.Option(help="A table or generator to learn afterwards. Can be repeated.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="How many networks to train.", show_default="4, or 1 for a large table")
    ] = None,
    seed: Seed = 0,
    record: Annotated[
        list[str] | None, typer.Option(help="Another variable to keep, such as weights. Can be repeated.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    architecture: NetworkFlags,
    training: TrainingFlags,
    reader: TableFlags,
) -> None:
    """Predict and simulate how each mode of a task is learned."""
    test, then, settings = test or [], then or [], training.settings()
    with OutFolder(out, FILES, reader.files(table, *test, *then), overwrite).claimed() as folder:
        from dynamics.studies.curves import curves_study
        from dynamics.studies.horizon import automatic_width

        task, others = reader.task(table), replace(reader, levels=None)
        later, held_out = ([others.task(text) for text in texts] for texts in (then, test))
        network = architecture.network(lambda: automatic_width(task, *later))
        result = curves_study(
            task, network, runs=runs, seed=seed, record=record or [], test=held_out, then=later, **settings
        )

        from dynamics.report.curves import curves_report
        from dynamics.report.page import write

        write(folder, result, curves_report(result))
