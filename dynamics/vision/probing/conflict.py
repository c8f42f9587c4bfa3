"""Shape against texture in images that have the shape of one category and the texture of another.

After Geirhos et al. (2019), whose images are named ``<shape><i>-<texture><j>.png``.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from scipy.special import logsumexp

from dynamics.core.checks import whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.files.tables import find_column, read_table
from dynamics.stats.two_match_interval import interval
from dynamics.vision.models.loading import Preprocessing, model_name
from dynamics.vision.stimuli.imagenet_categories import CATEGORIES
from dynamics.vision.stimuli.images import decode_all, image_files, is_stray

from . import close_calls
from .embedding import Embedder
from .side_by_side import Models, for_each_model

# Shape and texture decisions of the ten published observers. `cue_conflict_trials` recounts them.
HUMAN_DECISIONS = (9236, 398)
_NAME = re.compile(r"(?:.*_)?(([a-z]+)\d*)-(([a-z]+)\d*)(?:\.\w+)?")


def cue_conflict(
    model: Models,
    folder: PathLike,
    *,
    categories: Mapping[str, Sequence[int]] | None = None,
    precision: str = "auto",
    background: str = "white",
    seed: int = 0,
    device: str | torch.device | None = None,
    batch_size: int | None = None,
) -> xr.Dataset:
    """Measure whether a classifier names cue-conflict images by their shape or by their texture.

    The decision is the category whose classes have the highest mean probability. Images whose shape and
    texture agree are left out, and the bias is shape decisions / (shape + texture decisions).

    Parameters
    ----------
    model
        A classifier, or several, as for `shape_bias`, which also explains the last five arguments.
    folder : path
        Images named like ``cat1-elephant2.png``, shape first, in any subfolders.
    categories : mapping, optional
        The positions in the model's logits of each category's classes. By default the 16 categories of
        Geirhos et al., for a model with ImageNet's 1,000 classes.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, ``low``, ``high``; the counts ``shape_decisions``, ``texture_decisions`` and
        ``other_decisions``; each ``image``'s ``decision``, ``margin`` (its lead over the next category, as
        a log ratio) and ``precision``; and with the default categories ``human``, the published value.
    """
    seed = whole("seed", seed, least=0)
    classes = {
        name.lower(): list(v) for name, v in (CATEGORIES if categories is None else categories).items()
    }
    if len(classes) < 2 or not all(classes.values()):
        raise InputError("categories needs at least two categories, each with at least one class.")
    files = image_files(folder)
    cues = _cues([file.name for file in files], folder)
    if unknown := sorted({*cues["shape"], *cues["texture"]} - set(classes)):
        raise InputError(
            f"{folder} has images of {listing(unknown)}. The categories are {listing(classes, 20)}."
        )
    cues = cues[cues["shape"] != cues["texture"]]
    if cues.empty:
        raise InputError(f"{folder} has no image whose shape and texture differ.")

    def measure(module: torch.nn.Module) -> xr.Dataset:
        pixels = decode_all([files[i] for i in cues.index], Preprocessing.of(module).size, background)
        embedder = Embedder(module, pixels, ["logits"], precision, device, batch_size)
        scores, exact = _scores(embedder, list(classes.values()), 1000 if categories is None else None)
        if not np.isfinite(scores).all():
            broken = files[cues.index[np.argwhere(~np.isfinite(scores))[0, 0]]]
            raise InputError(f"The model's logits are NaN or infinite for {broken}.")
        decisions, ranked = np.array(list(classes))[scores.argmax(axis=1)], np.sort(scores)
        return result(
            {
                **_count(cues, decisions, seed),
                **({"human": HUMAN_DECISIONS[0] / sum(HUMAN_DECISIONS)} if categories is None else {}),
                "decision": ("image", decisions),
                "margin": ("image", ranked[:, -1] - ranked[:, -2]),
                "precision": ("image", np.where(exact, "float32", "bfloat16")),
            },
            {
                "image": [files[i].relative_to(Path(folder).expanduser()).as_posix() for i in cues.index],
                **{f"{cue}_category": ("image", cues[cue].to_numpy(str)) for cue in ("shape", "texture")},
            },
            probe_set="cue conflict",
            first_cue="shape",
            second_cue="texture",
            images_without_conflict=len(files) - len(cues),
            precision_asked=precision,
            transparency_on=background,
            seed=seed,
            device=str(embedder.device),
        )

    return for_each_model(model, measure)


def cue_conflict_trials(paths: PathLike | Sequence[PathLike], seed: int = 0) -> xr.Dataset:
    """Compute the cue-conflict bias from recorded trials, such as the published ones.

    Parameters
    ----------
    paths
        Tables with the columns ``subj``, ``object_response`` and ``imagename``, or a folder of them.
        Observers called ``subject-01`` and so on are pooled as ``"humans"``.
    seed : int
        Seed of the resampling.

    Returns
    -------
    xarray.Dataset
        The bias, interval and counts of `cue_conflict`, over ``learner``.
    """
    files: list[Path] = []
    for path in (Path(p).expanduser() for p in (paths if isinstance(paths, list | tuple) else [paths])):  # type: ignore[arg-type]
        inside = sorted(f for f in path.glob("*.[cC][sS][vV]") if not is_stray(f.name))
        files += inside or [path]
    parts, columns = [], ("subj", "object_response", "imagename")
    for file in files:
        table = read_table(file, expect=columns)
        observer, response, image = (
            table[find_column(table, name)].str.lower().to_numpy(str) for name in columns
        )
        parts.append(_cues(image.tolist(), file).assign(observer=observer, response=response, file=str(file)))
    trials = pd.concat(parts).query("shape != texture")
    if trials.empty:
        raise InputError(f"{listing(files)} has no trial whose shape and texture differ.")
    people = trials["observer"].str.fullmatch(r"subject[-_ ]?\d+")
    sources = trials[~people].groupby("observer")["file"].unique()
    for observer, twice in sources[sources.map(len) > 1].items():
        raise InputError(
            f"{listing(twice)} each have a {observer!r}, which may differ. Read them separately."
        )
    groups = trials.groupby(trials["observer"].where(~people, "humans"))
    counts = pd.DataFrame({name: _count(part, part["response"].to_numpy(), seed) for name, part in groups}).T
    variables = {
        key: ("learner", v.to_numpy(int if key.endswith("decisions") else float)) for key, v in counts.items()
    }
    return result(
        variables, {"learner": list(counts.index)}, first_cue="shape", second_cue="texture", seed=seed
    )


def holds_cue_conflict(path: Path) -> bool:
    """Whether `path` is a folder of images that are all named after two of the 16 categories."""
    files = image_files(path) if path.is_dir() and not any(path.glob("*.[cC][sS][vV]")) else []
    names = [_NAME.fullmatch(file.name.lower()) for file in files]
    return bool(names) and all(name and {name[2], name[4]} <= CATEGORIES.keys() for name in names)


def _cues(names: list[str], source: object) -> pd.DataFrame:
    found = [_NAME.fullmatch(name.lower()) for name in names]
    if odd := [name for name, match in zip(names, found, strict=True) if not match]:
        raise InputError(
            f"In {source}, {listing(map(repr, odd))} is not named like cat1-elephant2.png, shape first."
        )
    return pd.DataFrame(
        [m.groups() for m in found if m], columns=["shape_image", "shape", "texture_image", "texture"]
    )


def _count(cues: pd.DataFrame, decisions: np.ndarray, seed: int) -> dict[str, Any]:
    """The interval resamples the images that gave the shapes, and those that gave the textures."""
    shape, texture = ((cues[cue].to_numpy() == decisions) for cue in ("shape", "texture"))
    sources = np.stack(
        [pd.factorize(cues["shape_image"])[0], -1 - pd.factorize(cues["texture_image"])[0]], axis=1
    )
    low, high = interval(np.where(shape | texture, shape, np.nan), sources.repeat(2, axis=1), seed)
    decided = int(shape.sum() + texture.sum())
    return {
        "shape_bias": shape.sum() / decided if decided else np.nan,
        "low": float(low),
        "high": float(high),
        "shape_decisions": int(shape.sum()),
        "texture_decisions": int(texture.sum()),
        "other_decisions": len(cues) - decided,
    }


def _scores(
    embedder: Embedder, classes: list[list[int]], outputs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Log mean probabilities (image, category) up to a constant, and which images' come from float32."""

    def run(images: np.ndarray, dtype: torch.dtype, advance: Any = None) -> np.ndarray:
        logits = embedder(images, dtype, advance)["logits"]
        width = logits.shape[1]
        if width != (outputs or width) or not all(0 <= at < width for group in classes for at in group):
            raise InputError(
                f"{model_name(embedder.taps.model)} has {width:,} outputs. The cue-conflict measure needs "
                "ImageNet's 1,000 classes, or categories= with positions among those outputs."
            )
        return np.stack(
            [logsumexp(logits[:, group].astype(float), axis=1, b=1 / len(group)) for group in classes], 1
        )

    images = np.arange(len(embedder.pixels))
    with progress(len(images), "Classifying") as advance:
        if not embedder.screens:
            return run(images, torch.float32, advance), np.ones(len(images), bool)
        sample = images[np.linspace(0, len(images) - 1, close_calls.SAMPLE).astype(int)]
        embedder.sample(sample, torch.float32)
        truth = run(sample, torch.float32)
        scores = run(images, torch.bfloat16, advance)
    errors = truth - scores[sample]
    best = np.argsort(-scores)[:, :2]

    def lead(positions: np.ndarray) -> np.ndarray:
        return np.subtract(*np.take_along_axis(scores[positions], best[positions], axis=1).T)[None]

    def redo(positions: np.ndarray) -> np.ndarray:
        scores[positions] = run(positions, torch.float32)
        return lead(positions)

    room = close_calls.slack((errors[:, :, None] - errors[:, None]).reshape(1, -1))
    return scores, close_calls.settle(lead(images), room, redo) | (not embedder.screens)
