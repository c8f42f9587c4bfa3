"""Shape against texture in images that have the shape of one category and the texture of another.

After Geirhos et al. (2019), whose images are named ``<shape><i>-<texture><j>.png``.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from scipy.special import logsumexp
from torch import nn
from torch.nn import functional

from dynamics.core.checks import whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.files.labels import label_key
from dynamics.vision.models.borrowing import evaluating, settings_of
from dynamics.vision.models.devices import full_float32
from dynamics.vision.models.libraries import library_of
from dynamics.vision.models.loading import model_name
from dynamics.vision.stimuli.imagenet_categories import CATEGORIES
from dynamics.vision.stimuli.images import image_files

from . import close_calls
from .conflict_names import CUES, count_decisions, cues_of
from .embedding import Device, Embedder, Precision
from .side_by_side import Models, for_each_model, image_reader

# Shape and texture decisions of the ten published observers. `cue_conflict_trials` recounts them.
HUMAN_DECISIONS = (9236, 398)
PROMPT = "a photo of a {}."

Scorer = Callable[[np.ndarray], np.ndarray]


class NoClassifierError(InputError):
    """The model cannot name the categories, by logits or by text."""


def cue_conflict(
    model: Models,
    folder: PathLike,
    *,
    categories: Mapping[str, Sequence[int]] | Sequence[str] | None = None,
    prompts: str | Sequence[str] = PROMPT,
    precision: Precision = "auto",
    background: str = "white",
    seed: int = 0,
    device: Device = None,
    batch_size: int | None = None,
) -> xr.Dataset:
    """Measure whether a model names cue-conflict images by their shape or by their texture.

    A classifier decides for the category whose classes have the highest mean probability. A CLIP-like model
    decides zero-shot, for the category whose text is nearest by cosine. The bias is shape decisions / (shape +
    texture decisions), over the images whose shape and texture differ. It is NaN for a model that names
    neither cue more often than chance would, such as an untrained one.

    Parameters
    ----------
    model
        One model or several, as for `shape_bias`, which also explains the last five arguments.
    folder : path
        Images named like ``cat1-elephant2.png``, shape first, in any subfolders.
    categories : mapping or list, optional
        The positions in a classifier's logits of each category's classes, or for zero-shot just the names.
        By default the 16 categories of Geirhos et al., among ImageNet's 1,000 classes.
    prompts : str or list of str
        Texts for zero-shot, with ``{}`` for the category. The unit vectors of several are averaged.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, ``low``, ``high``; the counts ``shape_decisions``, ``texture_decisions`` and
        ``other_decisions``; ``above_chance``; each ``image``'s ``decision``, ``margin`` (its lead over the
        next category, as a log ratio or a difference of cosines) and ``precision``; ``decision_without_conflict``
        for the other images; and with the default categories ``human``, the published value.

    Examples
    --------
    >>> from PIL import Image
    >>> from torch import nn
    >>> Image.new("RGB", (8, 8), "red").save("red1-blue1.png")
    >>> colours = vision.load(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), size=8, mean=0, std=1)
    >>> vision.cue_conflict(colours, ".", categories={"red": [0], "blue": [2]})["decision"].item()
    'red'
    """
    seed, classes = whole("seed", seed, least=0), _classes(categories)
    prompts = [prompts] if isinstance(prompts, str) else list(prompts)
    if not prompts or not all("{}" in prompt for prompt in prompts):
        raise InputError(f"Each of prompts needs {{}} where the category goes, as in {PROMPT!r}.")
    files = image_files(folder)
    names = np.array([file.relative_to(Path(folder).expanduser()).as_posix() for file in files])
    cues = cues_of([file.name for file in files], folder)
    if unknown := sorted({*cues["shape"], *cues["texture"]} - set(classes)):
        raise InputError(
            f"{folder} has images of {listing(unknown)}. The categories are {listing(classes, 20)}."
        )
    conflict = (cues["shape"] != cues["texture"]).to_numpy()
    if not conflict.any():
        raise InputError(f"{folder} has no image whose shape and texture differ.")
    pixels = image_reader(files, background)

    def measure(module: nn.Module) -> xr.Dataset:
        zero_shot = _zero_shot(module, list(classes), prompts)
        layer = "pooled" if zero_shot else "logits"
        embedder = Embedder(module, pixels(module), [layer], precision, device, batch_size)
        scorer = zero_shot or _by_logits(module, list(classes.values()), 1000 if categories is None else None)
        scores, exact = _scores(embedder, scorer)
        if not np.isfinite(scores).all():
            broken = files[np.argwhere(~np.isfinite(scores))[0, 0]]
            raise InputError(f"The model's output is NaN or infinite for {broken}.")
        decisions, ranked = np.array(list(classes))[scores.argmax(axis=1)], np.sort(scores[conflict])
        return result(
            {
                **count_decisions(cues[conflict], decisions[conflict], seed),
                **({"human": HUMAN_DECISIONS[0] / sum(HUMAN_DECISIONS)} if categories is None else {}),
                "decision": ("image", decisions[conflict]),
                "margin": ("image", ranked[:, -1] - ranked[:, -2]),
                "precision": ("image", np.where(exact[conflict], "float32", "bfloat16")),
                "decision_without_conflict": ("image_without_conflict", decisions[~conflict]),
            },
            {
                "image": names[conflict],
                "image_without_conflict": names[~conflict],
                **{f"{cue}_category": ("image", cues[cue].to_numpy(str)[conflict]) for cue in CUES},
            },
            probe_set="cue conflict",
            first_cue="shape",
            second_cue="texture",
            decided_by=f"zero-shot: {' | '.join(prompts)}" if zero_shot else "logits",
            images_without_conflict=int((~conflict).sum()),
            precision_asked=precision,
            transparency_on=background,
            seed=seed,
            **embedder.record(),
        )

    return for_each_model(model, measure)


def _classes(categories: Mapping[str, Sequence[int]] | Sequence[str] | None) -> dict[str, list[int]]:
    given = CATEGORIES if categories is None else categories
    positions = given if isinstance(given, Mapping) else dict.fromkeys(given, ())
    classes = {label_key(name): list(group) for name, group in positions.items()}
    if isinstance(given, str) or len(classes) < max(len(given), 2):
        raise InputError("categories needs at least two categories, each named once.")
    return classes


def _zero_shot(model: nn.Module, names: list[str], prompts: list[str]) -> Scorer | None:
    """Cosines of image embeddings with each category's text, for a model that reads text."""
    library, texts = library_of(model), [prompt.replace("{}", name) for name in names for prompt in prompts]
    with evaluating(model), torch.no_grad(), full_float32():
        vectors = library.embed_text(model, texts, settings_of(model).get("tokenizer")) if library else None
    if vectors is None:
        return None
    units = functional.normalize(vectors.cpu().double(), dim=1).view(len(names), len(prompts), -1)
    categories = functional.normalize(units.mean(dim=1), dim=1)
    return lambda rows: (functional.normalize(torch.from_numpy(rows).double(), dim=1) @ categories.T).numpy()


def _by_logits(model: nn.Module, classes: list[list[int]], outputs: int | None) -> Scorer:
    """Each category's log mean probability, up to a constant."""

    def score(logits: np.ndarray) -> np.ndarray:
        width = logits.shape[1]
        if width != (outputs or width) or not all(g and 0 <= min(g) <= max(g) < width for g in classes):
            raise NoClassifierError(
                f"{model_name(model)} has {width:,} outputs. The cue-conflict measure needs "
                "ImageNet's 1,000 classes, or categories= with positions among those outputs."
            )
        return np.stack([logsumexp(logits[:, g].astype(float), axis=1, b=1 / len(g)) for g in classes], 1)

    return score


def _scores(embedder: Embedder, score: Scorer) -> tuple[np.ndarray, np.ndarray]:
    """Scores (image, category), and which images' come from float32."""

    def run(images: np.ndarray, dtype: torch.dtype, advance: Callable | None = None) -> np.ndarray:
        return score(*embedder(images, dtype, advance).values())

    images = np.arange(len(embedder.pixels))
    with progress(len(images), "Classifying") as advance:
        if not embedder.screens:
            score(*embedder.sample(images[:1], torch.float32).values())  # a wrong model is refused at once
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
