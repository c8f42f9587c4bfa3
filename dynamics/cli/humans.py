"""`dynamics humans`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.core.errors import InputError
from dynamics.files.folder import OutFolder
from dynamics.report.files import named

from .options import Out, Overwrite, Seed, whole_numbers
from .tables import TableFlags
from .trials import TrialFlags

FILES = named(
    "accuracy svd svd_* mode_strength mode_strength_* distances fit error_surface residuals "
    "participant_fits comparison",
    "accuracy accuracy_by_participant anova singular_values response_matrices svd mode_strength distances "
    "distances_by_block fit participant_fits error_surface residuals group_fits contrasts comparison *_by_group",
)


def _fitting(text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Fitting", **options)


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
            show_default="hierarchy, if the file has choices and no feedback",
        ),
    ] = None,
    missing: Annotated[
        str,
        typer.Option(
            help="If someone has an empty cell: error, drop (them from the ANOVA) or skip (the ANOVA)."
        ),
    ] = "error",
    chance: Annotated[float | None, typer.Option(help="Chance accuracy, for a file without choices.")] = None,
    learner: Annotated[
        str | None,
        _fitting(
            "The learner to fit: linear, relu, lazy, shallow, base_rates, exponential, flexible, "
            "all_or_none or alcove.",
            show_default="the network below",
        ),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        _fitting(
            "Fix one of its parameters, as lapse=0, or set its range, as later_variance=1e-8:10.",
            metavar="NAME=VALUE",
        ),
    ] = None,
    learners: Annotated[
        str | None, _fitting("The learners to compare: a,b. Or none.", show_default="all that apply")
    ] = None,
    by: Annotated[
        str | None, _fitting("trial or block.", show_default="trial, if the design needs it")
    ] = None,
    pooling: Annotated[str, _fitting("partial, complete or none.")] = "partial",
    readout: Annotated[str, _fitting("choice models the picks; raw compares outputs directly.")] = "choice",
    hidden: Annotated[int, _fitting("The networks' hidden width.")] = 16,
    activation: Annotated[str, _fitting("The fitted network's activation.")] = "linear",
    bias: Annotated[bool, _fitting("Give the networks a bias in every layer.", "--bias")] = False,
    group_size: Annotated[int | None, _fitting("How many people a group's results rest on.")] = None,
    block_lengths: Annotated[
        str | None, _fitting("The trials in each block of a group's results: 8,16,16.")
    ] = None,
    tolerance: Annotated[
        float, _fitting("The misfit that passes the predictive check even if significant.")
    ] = 0.03,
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
    """Analyse an experiment: accuracy, ANOVA, SVD by block, and the learner that fits it."""
    with OutFolder(out, FILES, [*trials, *table.files(task)], overwrite).claimed() as folder:
        from dynamics.human.published import holds_group_results, read_matrices
        from dynamics.human.trials import read_trials
        from dynamics.networks.network import Network
        from dynamics.report.humans import add_people
        from dynamics.report.page import Report, write
        from dynamics.studies.humans import humans_study

        network, options = Network(hidden, activation.lower(), bias=bias), reader.arguments
        fitted = _learner(learner, parameter or [], network)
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
        columns = set(getattr(data, "columns", ["choices"]))
        own_feedback = "choices" not in columns or bool({"feedback", "target"} & columns)
        names_given = learners and [
            name.strip() for name in learners.lower().split(",") if name.strip() != "none"
        ]
        settings: dict[str, Any] = {
            "learners": names_given,
            "by": by and by.lower(),
            "pooling": pooling.lower(),
            "readout": readout.lower(),
            "missing": missing.lower(),
            "ss_type": ss_type,
            "block_lengths": block_lengths and whole_numbers("--block-lengths", block_lengths),
        }
        result = humans_study(
            data,
            None if assumed and own_feedback else chosen,
            learner=fitted,
            network=network,
            chance=chance,
            group_size=group_size,
            tolerance=tolerance,
            resamples=resamples,
            seed=seed,
            **settings,
        )
        report = Report(f"Human learning: {trials[0].absolute().name}")
        add_people(report, result)
        write(folder, result, report)


def _learner(name: str | None, settings: list[str], network: Any) -> Any:
    from dynamics.learners.families import as_learner, with_parameters
    from dynamics.learners.parameters import Parameter

    given: dict[str, Any] = {}
    for text in settings:
        key, _, value = text.partition("=")
        try:
            low, *high = map(float, value.split(":", 1))
        except ValueError:
            raise InputError(
                f"--parameter takes NAME=VALUE or NAME=LOW:HIGH, such as lapse=0, not {text!r}."
            ) from None
        given[key.strip()] = Parameter(low, high[0]) if high else low
    if name is None and not given:
        return None
    return with_parameters(as_learner(name and name.lower(), network), given)
