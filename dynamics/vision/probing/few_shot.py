"""N-way k-shot accuracy on a folder of labelled images."""

from typing import Any

import numpy as np
import torch
import xarray as xr
from scipy import stats

from dynamics.core.checks import fits_in_memory, one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.stats.resampling import draw_distinct
from dynamics.stats.two_match import DISTANCES
from dynamics.vision.models.hooks import evaluating
from dynamics.vision.models.loading import Preprocessing
from dynamics.vision.stimuli.images import class_folders, decode_all

from .embedding import PRECISIONS, Embedder
from .margins import matcher_of
from .side_by_side import Models, for_each_model

_BLOCK = 2**23  # feature values in one batch of episodes


def few_shot_accuracy(
    model: Models,
    folder: PathLike,
    ways: int = 5,
    shots: int = 1,
    *,
    episodes: int = 1000,
    layer: str = "pooled",
    distance: str = "cosine",
    precision: str = "auto",
    background: str = "white",
    seed: int = 0,
    device: str | torch.device | None = None,
    batch_size: int | None = None,
) -> xr.Dataset:
    """Measure how well a model's features name new images from a few examples.

    An episode draws `ways` classes, and from each `shots` examples and one other image as a query. The
    query takes the class of its nearest example, and tied classes share the credit. A Matching Net answers
    in its own way. Every image is in some close call, so all are embedded in float32, whatever `precision`.

    Parameters
    ----------
    model
        As for `shape_bias`, which also explains the arguments from `layer` on.
    folder : path
        Holds a subfolder of images for each class.
    ways, shots, episodes : int

    Returns
    -------
    xarray.Dataset
        ``accuracy``; ``low`` and ``high``, a 95% interval for its mean over episodes of these images; and
        ``episode_accuracy``. Chance is 1 / ways.
    """
    ways, shots = whole("ways", ways, least=2), whole("shots", shots)
    episodes, seed = whole("episodes", episodes, least=2), whole("seed", seed, least=0)
    one_of("distance", distance, DISTANCES)
    one_of("precision", precision, PRECISIONS)
    if not isinstance(layer, str):
        raise InputError(f"layer must be one name, not {layer!r}.")
    classes = class_folders(folder)
    if len(classes) < ways:
        raise InputError(f"{folder} has {len(classes)} classes, which is too few for ways={ways}.")
    if small := [name for name, files in classes.items() if len(files) <= shots]:
        raise InputError(
            f"shots={shots} needs {shots + 1} images of each class, and {listing(small)} has fewer."
        )
    fits_in_memory(48 * episodes * ways * (shots + 1), f"{episodes:,} episodes", "Ask for fewer.")
    drawn = _draw_episodes([len(files) for files in classes.values()], episodes, ways, shots + 1, seed)
    used, local = np.unique(drawn, return_inverse=True)
    files = [file for group in classes.values() for file in group]

    def measure(module: torch.nn.Module) -> xr.Dataset:
        pixels = decode_all([files[i] for i in used], Preprocessing.of(module).size, background)
        embedder = Embedder(module, pixels, [layer], "float32", device, batch_size)
        with progress(len(used), "Embedding") as advance:
            features = torch.from_numpy(embedder(np.arange(len(used)), advance=advance)[layer])
        matcher = matcher_of(module) if layer == "pooled" else None
        step = max(1, _BLOCK // (drawn[0].size * max(features.shape[1], ways)))
        batches = torch.from_numpy(local.reshape(drawn.shape)).split(step)
        scores = np.concatenate([_correct(features[batch], distance, matcher) for batch in batches])
        half = stats.t.ppf(0.975, episodes - 1) * stats.sem(scores)
        low, high = np.clip([scores.mean() - half, scores.mean() + half], 0, 1)
        return result(
            {"accuracy": scores.mean(), "low": low, "high": high, "episode_accuracy": ("episode", scores)},
            {"layer": layer},
            ways=ways,
            shots=shots,
            classes=len(classes),
            distance=distance if matcher is None else "matching net",
            precision="float32",
            transparency_on=background,
            seed=seed,
            device=str(embedder.device),
        )

    return for_each_model(model, measure)


def _draw_episodes(sizes: list[int], episodes: int, ways: int, each: int, seed: int) -> np.ndarray:
    """Positions (episode, way, each) among all the images, without replacement within an episode."""
    rng = np.random.default_rng(seed)
    classes = draw_distinct(rng, np.full(episodes, len(sizes)), ways)
    return np.r_[0, np.cumsum(sizes)][classes][..., None] + draw_distinct(rng, np.array(sizes)[classes], each)


def _correct(features: torch.Tensor, distance: str, matcher: Any) -> np.ndarray:
    """Each episode's accuracy, from features (episode, way, query and shots, unit)."""
    if not features.isfinite().all():
        raise InputError("The model's features are NaN or infinite for some images.")
    episodes, ways, shots = *features.shape[:2], features.shape[2] - 1
    if matcher is not None:
        features = features.to(next(matcher.parameters()))
        labels = torch.arange(ways, device=features.device).repeat_interleave(shots).expand(episodes, -1)
        with evaluating(matcher), torch.no_grad():
            scores = matcher(features[:, :, 1:].flatten(1, 2), labels, features[:, :, 0], ways)
    else:
        features = features.double()
        if distance == "cosine":
            features = torch.nn.functional.normalize(features, dim=-1, eps=1e-150)
        query, support = features[:, :, 0], features[:, :, 1:].flatten(1, 2)
        nearness = query @ support.mT - (
            support.square().sum(-1)[:, None] / 2 if distance == "euclidean" else 0
        )
        scores = nearness.view(episodes, ways, ways, shots).amax(dim=-1)
    top = scores.amax(dim=-1, keepdim=True)
    best = (scores >= top - 1e-13 * top.abs()).double()
    return (best.diagonal(dim1=1, dim2=2) / best.sum(dim=-1)).mean(dim=1).cpu().numpy()
