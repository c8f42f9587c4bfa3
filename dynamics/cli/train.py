"""`dynamics train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.cli.options import Device, Out, Overwrite, Slurm, SlurmOptions, executor_for
from dynamics.files.folder import OutFolder
from dynamics.report.files import named
from dynamics.vision.training.ranks import leads

FILES = named(
    "bias bias_densities bias_fluctuation bias_against_accuracy accuracy matching_bias matching_accuracy "
    "matching_inheritance",
    "windows shape_bias fluctuation emergence correlation accuracy inheritance matching_shape_bias "
    "matching_one_shot_accuracy selection",
)


def train(
    recipe: Annotated[
        Path | None, typer.Argument(help="A TOML recipe. The default is the generated naming set.")
    ] = None,
    out: Out = Path("out"),
    data: Annotated[
        list[Path] | None,
        typer.Option(help="A folder, or a zip or tar archive, with a folder per class. Can be repeated."),
    ] = None,
    triples: Annotated[
        list[str] | None,
        typer.Option(
            help="Triples to probe with: a CSV, a folder, or 'novel' for the built-in. Can be repeated."
        ),
    ] = None,
    runs: Annotated[int | None, typer.Option(help="Number of seeds.")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Updates for each seed. 0 leaves a pretrained network as it is.")
    ] = None,
    probe_every: Annotated[
        int | None, typer.Option(help="Steps between probes, each with a checkpoint.")
    ] = None,
    device: Device = None,
    select: Annotated[
        float | None, typer.Option(help="Name the checkpoint nearest to this shape bias.")
    ] = None,
    select_among: Annotated[
        str, typer.Option(help="checkpoints, or seeds for their last ones.")
    ] = "checkpoints",
    least_accuracy: Annotated[float, typer.Option(help="Select only networks at least this accurate.")] = 0.0,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Train nothing: report the results so far in --out.")
    ] = False,
    slurm: Slurm = False,
    slurm_option: SlurmOptions = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a population of vision networks and watch their shape bias emerge. Run it again to resume."""
    from dynamics.core.checks import number, one_of

    if select is not None:
        number("--select", select, least=0, most=1)
    number("--least-accuracy", least_accuracy, least=0, most=1)
    among: Any = one_of("--select-among", select_among, ("checkpoints", "seeds"))
    inputs = [Path(one) for one in (recipe, *(data or ()), *(triples or ())) if one]
    # A report drawn from this folder's checkpoints can be drawn again.
    folder = OutFolder(
        out,
        FILES,
        inputs,
        overwrite,
        lambda attrs: "finished_runs" in attrs and (out / "recipe.json").exists(),
    )
    with folder.claimed(lock=leads() and not report_only):
        from dynamics import vision

        vision.require_extra()
        if report_only:
            result = vision.read_population(out)
        else:
            result = vision.train(
                recipe,
                out=out,
                data=data or None,
                triples=triples or None,
                runs=runs,
                steps=steps,
                probe_every=probe_every,
                device=device,
                executor=executor_for(slurm, out, slurm_option),
            )
        if not leads():
            return
        from dynamics.report.page import write
        from dynamics.report.train import train_report
        from dynamics.studies.training import training_study
        from dynamics.vision.training.study import Study

        study = training_study(result, select=select, among=among, least_accuracy=least_accuracy)
        write(folder, study, train_report(study, Study.open(out).checkpoint))
