"""`dynamics probe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dynamics.cli.options import Device, Out, Overwrite, Seed
from dynamics.core.errors import InputError
from dynamics.files.folder import OutFolder
from dynamics.report.files import named

FILES = named(
    "bias bias_by_layer contact_sheet* bias_by_difference cue_conflict bias_by_category error_consistency "
    "bias_over_training*",
    "bias baselines untrained differences agreement preprocessing layers triples bias_by_difference cue_conflict "
    "cue_conflict_differences cue_conflict_preprocessing decisions bias_by_category error_consistency "
    "error_consistency_of_models few_shot few_shot_differences bias_over_training",
)


def probe(
    model: Annotated[
        str,
        typer.Argument(
            help="A timm name, hf:NAME for transformers, open_clip:MODEL/WEIGHTS, a checkpoint, or one of the "
            "baselines pixels, grey and edges."
        ),
    ],
    triples: Annotated[
        Path | None,
        typer.Argument(help="A table or folder of triples. The default is generated novel objects."),
    ] = None,
    out: Out = Path("out"),
    also: Annotated[
        list[str] | None, typer.Option(help="Another model, shown beside it. Can be repeated.")
    ] = None,
    layer: Annotated[
        list[str] | None,
        typer.Option(help="pooled (the default), logits, a module's name, or all. Can be repeated."),
    ] = None,
    pool: Annotated[bool, typer.Option("--pool", help="Average each layer over space or tokens.")] = False,
    distance: Annotated[
        str | None, typer.Option(help="euclidean (the default for triples) or cosine (for --few-shot).")
    ] = None,
    precision: Annotated[str, typer.Option(help="auto, or float32 to use no bfloat16 at all.")] = "auto",
    cues: Annotated[str | None, typer.Option(help="The two rival cues, such as shape,texture.")] = None,
    pattern: Annotated[
        str | None, typer.Option(help="How a folder's images are labelled, such as '{shape}/{colour}'.")
    ] = None,
    sets: Annotated[int, typer.Option(help="Sets of novel objects, with four triples each.")] = 50,
    every_background: Annotated[
        bool, typer.Option("--every-background", help="Repeat each novel triple on all five backgrounds.")
    ] = False,
    baselines: Annotated[
        bool, typer.Option(help="Also measure pixels, grey pixels, edges and the untrained network.")
    ] = True,
    curves: Annotated[
        bool, typer.Option("--curves", help="Also measure bias against how different shapes and colours are.")
    ] = False,
    cue_conflict: Annotated[
        Path | None, typer.Option(help="A folder of cue-conflict images to classify.")
    ] = None,
    people: Annotated[
        list[Path] | None,
        typer.Option(
            help="People's cue-conflict trials, a table or folder, for error consistency. Can be repeated."
        ),
    ] = None,
    few_shot: Annotated[
        Path | None, typer.Option(help="A folder with a subfolder per class, for N-way k-shot accuracy.")
    ] = None,
    ways: Annotated[int, typer.Option(help="Classes in a few-shot episode.")] = 5,
    shots: Annotated[int, typer.Option(help="Examples of each class in an episode.")] = 1,
    episodes: Annotated[int, typer.Option(help="Number of few-shot episodes.")] = 1000,
    class_depth: Annotated[
        int | None, typer.Option(help="How many levels of folders name a few-shot class.")
    ] = None,
    features: Annotated[
        Path | None, typer.Option(help="A folder of images whose features are saved in result.nc.")
    ] = None,
    checkpoints: Annotated[
        bool,
        typer.Option(
            "--checkpoints", help="MODEL is a folder or a quoted pattern of checkpoints from training."
        ),
    ] = False,
    architecture: Annotated[
        str | None,
        typer.Option(
            help="What a checkpoint is for: a timm name, or FILE.py:NAME of a class or function to run."
        ),
    ] = None,
    transform: Annotated[
        str | None,
        typer.Option(help="imagenet, for a checkpoint that takes images as torchvision's models do."),
    ] = None,
    mean: Annotated[
        str | None, typer.Option(help="A checkpoint's channel means, such as 0.5,0.5,0.5.")
    ] = None,
    std: Annotated[str | None, typer.Option(help="A checkpoint's channel SDs.")] = None,
    embedding: Annotated[
        str | None, typer.Option(help="The module of a checkpoint that gives its embedding, or output.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(help="Input size in pixels, in place of each model's own.")
    ] = None,
    background: Annotated[str, typer.Option(help="The colour behind transparent images.")] = "white",
    device: Device = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Measure the shape bias of a vision model, beside its baselines, other models and people."""
    names = [model, *(also or ())]
    inputs = [
        Path(one) for one in (*names, triples, cue_conflict, few_shot, features, *(people or ())) if one
    ]
    with OutFolder(out, FILES, inputs, overwrite).claimed() as folder:
        from dynamics import vision
        from dynamics.report.page import write

        vision.require_extra()
        from dynamics.report.probe import probe_report
        from dynamics.studies.probe import needs_triples, probe_study
        from dynamics.vision.probing.conflict_names import holds_cue_conflict

        if checkpoints and also:
            raise InputError(
                "--checkpoints takes one pattern, and no --also. Put each run in its own folder."
            )
        if triples and not (cue_conflict or pattern) and holds_cue_conflict(triples):
            triples, cue_conflict = None, triples
        pair, probes = [cue.strip() for cue in cues.split(",")] if cues else None, None
        if triples is not None:
            if every_background:
                raise InputError("--every-background is for the generated triples, and you gave your own.")
            probes = vision.read_triples(triples, pair, pattern)
        elif pattern or pair not in (None, ["shape", "colour"], ["shape", "color"], ["shape", "texture"]):
            raise InputError(
                "Without triples of your own there is no --pattern, and --cues is shape,colour or shape,texture."
            )
        elif pair or every_background or needs_triples(layer, cue_conflict, few_shot, features):
            against: Any = "texture" if pair and "texture" in pair else "colour"
            probes = vision.novel_triples(sets, seed, against=against, every_background=every_background)

        shared: dict[str, Any] = {"architecture": architecture, "size": size}
        own = {"transform": transform, "mean": _numbers("--mean", mean), "std": _numbers("--std", std)}
        own["features"] = embedding
        models: Any = model
        if not checkpoints:
            # A named model states its own settings, so beside a checkpoint it keeps them.
            described = [name for name in names if Path(name).expanduser().exists()] or [model]
            models = [vision.load(name, **(shared | (own if name in described else {}))) for name in names]
            models = models if also else models[0]
        options: dict[str, Any] = {"distance": distance, "precision": precision}
        episode = {"ways": ways, "shots": shots, "episodes": episodes}
        study = probe_study(
            models,
            probes,
            layer[0] if layer and len(layer) == 1 else layer,
            baselines=baselines,
            curves=curves,
            cue_conflict=cue_conflict,
            people=people or None,
            few_shot=few_shot,
            episodes=episode | ({} if class_depth is None else {"class_depth": class_depth}),
            features=features,
            checkpoints=checkpoints,
            loading=shared | own if checkpoints else None,
            pool=pool,
            background=background,
            seed=seed,
            device=device,
            **options,
        )
        write(folder, study, probe_report(study, probes))


def _numbers(flag: str, text: str | None) -> Any:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} takes one or three numbers with commas between them, not {text!r}."
        ) from None
