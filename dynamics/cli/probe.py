"""`dynamics probe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dynamics.cli.options import Device, Out, Overwrite, Seed
from dynamics.core.errors import InputError
from dynamics.files.folder import OutFolder
from dynamics.report import files

if TYPE_CHECKING:
    import xarray as xr


def probe(
    model: Annotated[str, typer.Argument(help="A timm name, a safetensors checkpoint, or 'pixels'.")],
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
    distance: Annotated[
        str | None, typer.Option(help="euclidean (the default for triples) or cosine (for --few-shot).")
    ] = None,
    precision: Annotated[str, typer.Option(help="auto, or float32 to use no bfloat16 at all.")] = "auto",
    cues: Annotated[str | None, typer.Option(help="The two rival cues, such as colour,texture.")] = None,
    pattern: Annotated[
        str | None, typer.Option(help="How a folder's images are labelled, such as '{shape}/{colour}'.")
    ] = None,
    sets: Annotated[int, typer.Option(help="Sets of novel objects, with four triples each.")] = 50,
    curves: Annotated[
        bool, typer.Option("--curves", help="Also measure bias against how different shapes and colours are.")
    ] = False,
    cue_conflict: Annotated[
        Path | None, typer.Option(help="A folder of cue-conflict images to classify.")
    ] = None,
    few_shot: Annotated[
        Path | None, typer.Option(help="A folder with a subfolder per class, for N-way k-shot accuracy.")
    ] = None,
    ways: Annotated[int, typer.Option(help="Classes in a few-shot episode.")] = 5,
    shots: Annotated[int, typer.Option(help="Examples of each class in an episode.")] = 1,
    episodes: Annotated[int, typer.Option(help="Number of few-shot episodes.")] = 1000,
    architecture: Annotated[
        str | None, typer.Option(help="The timm architecture of a bare checkpoint.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(help="Input size in pixels, in place of each model's own.")
    ] = None,
    background: Annotated[str, typer.Option(help="The colour behind transparent images.")] = "white",
    device: Device = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Measure the shape bias of a vision model, with an interval."""
    inputs = [Path(one) for one in (model, *(also or ()), triples, cue_conflict, few_shot) if one]
    with OutFolder(out, files.PROBE, inputs, overwrite).claimed() as folder:
        from dynamics import vision
        from dynamics.report.page import Report, write

        vision.require_extra()
        from dynamics.report import probe as sections
        from dynamics.vision.probing.conflict_names import holds_cue_conflict
        from dynamics.vision.stimuli.images import image_files

        if triples is None and (cues or pattern):
            raise InputError("--cues and --pattern describe your own triples, and none were given.")
        if triples and not (cue_conflict or pattern) and holds_cue_conflict(triples):
            triples, cue_conflict = None, triples
        for images in filter(None, (cue_conflict, few_shot)):
            image_files(images)
        probes = None
        if triples is not None:
            probes = vision.read_triples(triples, cues.split(",") if cues else None, pattern)
        elif not (few_shot or (cue_conflict and not layer)):
            probes = vision.novel_triples(sets, seed)
        loaded = [vision.load(name, architecture=architecture, size=size) for name in (model, *(also or ()))]
        models: Any = loaded if also else loaded[0]
        layers: Any = layer if layer and len(layer) > 1 else (layer or ["pooled"])[0]
        options: dict[str, Any] = {
            "precision": precision,
            "background": background,
            "seed": seed,
            "device": device,
        }
        compared: dict[str, Any] = options | ({"distance": distance} if distance else {})

        report, parts = Report("Shape bias"), {}
        # First, since it refuses a model that is no ImageNet classifier.
        conflict = vision.cue_conflict(models, cue_conflict, **options) if cue_conflict else None
        if probes is not None:
            parts["triples"] = vision.shape_bias(models, probes, layers, **compared)
            sections.add_triples(report, parts["triples"], probes)
        if conflict is not None:
            parts["cue_conflict"] = conflict
            sections.add_cue_conflict(report, conflict)
        if curves:
            parts["curve"] = vision.bias_curves(models, layer=layers, **compared)
            sections.add_curves(report, parts["curve"])
        if few_shot:
            one = layers if isinstance(layers, str) and layers != "all" else "pooled"
            parts["few_shot"] = vision.few_shot_accuracy(
                models, few_shot, ways, shots, episodes=episodes, layer=one, **compared
            )
            sections.add_few_shot(report, parts["few_shot"])
        write(folder, _flat(parts), report)


def _flat(parts: dict[str, "xr.Dataset"]) -> "xr.Dataset":
    """The first measure keeps its names, and those of the others start with the measure's."""
    (_, whole), *others = parts.items()
    for prefix, part in others:
        if prefix == "few_shot":
            part = part.drop_vars("layer").assign_attrs(layer=part["layer"].item())
        own = {f"{prefix}_{key}": value for key, value in part.attrs.items() if whole.attrs.get(key) != value}
        part = part.rename({name: f"{prefix}_{name}" for name in part.data_vars})
        whole = whole.merge(part, compat="override", join="outer").assign_attrs(own)
    return whole
