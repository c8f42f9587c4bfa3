"""`dynamics humans`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.core.errors import InputError

from .options import Decimal, Encoding, Levels, Out, Overwrite, Seed, Sheet


def _column(role: str) -> Any:
    return typer.Option(metavar="COLUMN", help=role, rich_help_panel="Columns", show_default=False)


def humans(
    trials: Annotated[
        Path,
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
    levels: Levels = None,
    participant: Annotated[str | None, _column("Who answered.")] = None,
    block: Annotated[str | None, _column("The block.")] = None,
    stimulus: Annotated[str | None, _column("What was shown.")] = None,
    choices: Annotated[
        list[str] | None,
        _column("What was chosen. For several columns, repeat it or separate them by commas."),
    ] = None,
    level: Annotated[str | None, _column("The level that a trial tests.")] = None,
    correct: Annotated[str | None, _column("1 for a right answer, in place of choices.")] = None,
    error: Annotated[str | None, _column("1 for a wrong answer, in place of choices.")] = None,
    group: Annotated[str | None, _column("A between-participants factor for the ANOVA.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE", help="Keep only these rows. block=1,2,3 keeps any of the values."
        ),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE:OLD=NEW", help="Give a stimulus, choices or level the task's name: choices:f=left."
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
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Analyse an experiment: accuracy, ANOVA, SVD by block, and the network that fits it."""
    from dynamics.human.published import holds_group_results, read_matrices
    from dynamics.human.trials import read_trials
    from dynamics.networks.network import Network
    from dynamics.report.humans import analyse_people
    from dynamics.report.page import Report, check_out, write
    from dynamics.tasks.naming import named

    check_out(out, overwrite)
    network, chosen = (
        Network(hidden, activation.lower(), bias=bias),
        named(task or "hierarchy", levels, decimal=decimal),
    )
    assumed = task is None and levels is None
    options: dict[str, Any] = {"where": _conditions(where or []), "sheet": sheet, "encoding": encoding}
    data: Any
    if not (participant or choices or correct or error) and holds_group_results(trials, sheet, encoding):
        data = read_matrices(
            trials,
            chosen,
            block=block or "block",
            stimulus=stimulus or "stimulus",
            decimal=decimal,
            **options,
        )
    else:
        data = read_trials(
            trials,
            chosen,
            participant=participant,
            block=block,
            stimulus=stimulus,
            choices=choices or None,
            level=level,
            correct=correct,
            error=error,
            group=group,
            rename=_renamings(rename or []),
            **options,
        )
    report = Report(f"Human learning: {trials.absolute().name}")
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
    write(out, result, report, overwrite)


def _conditions(texts: list[str]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--where takes COLUMN=VALUE, such as trial_type=main, not {text!r}.")
        conditions.setdefault(name.strip(), []).extend(
            next(csv.reader([value], skipinitialspace=True)) or [""]
        )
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
