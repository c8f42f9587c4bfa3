"""N-way k-shot accuracy on a folder of labelled images."""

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
from dynamics.stats.two_match import DISTANCES, Distance
from dynamics.vision.folders import class_folders

from .embedding import Device, Embedder
from .margins import matcher_of
from .scoring import share_correct
from .side_by_side import Models, for_each_model, image_reader

_BLOCK = 2**23  # feature values in one batch of episodes


def few_shot_accuracy(
    model: Models,
    folder: PathLike,
    ways: int = 5,
    shots: int = 1,
    *,
    episodes: int = 1000,
    layer: str = "pooled",
    distance: Distance = "cosine",
    pool: bool = False,
    class_depth: int | None = None,
    background: str = "white",
    seed: int = 0,
    device: Device = None,
    batch_size: int | None = None,
) -> xr.Dataset:
    """Measure how well a model's features name new images from a few examples.

    An episode draws `ways` classes, and from each `shots` examples and one other image as a query. The
    query takes the class of its nearest example, and tied classes share the credit. A Matching Net answers
    in its own way. Every image is in some close call, so all are embedded in float32.

    Parameters
    ----------
    model
        As for `shape_bias`, which also explains the arguments from `layer` on.
    folder : path
        A folder or archive with a subfolder of images for each class, as `train` reads them.
    ways, shots, episodes : int
    class_depth : int, optional
        How many levels of folders name a class. Those below are merged.

    Returns
    -------
    xarray.Dataset
        ``accuracy``; ``low`` and ``high``, a 95% interval for its mean over episodes of these images; and
        ``episode_accuracy``. Chance is 1 / ways.

    Examples
    --------
    >>> from PIL import Image
    >>> for colour in ("red", "blue"):
    ...     Path("classes", colour).mkdir(parents=True)
    ...     for name in ("a.png", "b.png"):
    ...         Image.new("RGB", (8, 8), colour).save(Path("classes", colour, name))
    >>> vision.few_shot_accuracy("pixels", "classes", ways=2, episodes=10)["accuracy"].item()
    1.0
    """
    ways, shots = whole("ways", ways, least=2), whole("shots", shots)
    episodes, seed = whole("episodes", episodes, least=2), whole("seed", seed, least=0)
    one_of("distance", distance, DISTANCES)
    if not isinstance(layer, str):
        raise InputError(f"layer must be one name, not {layer!r}.")
    classes = class_folders(folder, class_depth)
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
    pixels = image_reader([files[i].source() for i in used], background)

    def measure(module: torch.nn.Module) -> xr.Dataset:
        embedder = Embedder(module, pixels(module), [layer], "float32", device, batch_size, pool)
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
            **embedder.record(),
        )

    return for_each_model(model, measure)


def _draw_episodes(sizes: list[int], episodes: int, ways: int, each: int, seed: int) -> np.ndarray:
    """Positions (episode, way, each) among all the images, without replacement within an episode."""
    rng = np.random.default_rng(seed)
    classes = draw_distinct(rng, np.full(episodes, len(sizes)), ways)
    return np.r_[0, np.cumsum(sizes)][classes][..., None] + draw_distinct(rng, np.array(sizes)[classes], each)


def _correct(features: torch.Tensor, distance: Distance, matcher: torch.nn.Module | None) -> np.ndarray:
    """Each episode's accuracy, from features (episode, way, query and shots, unit)."""
    if not features.isfinite().all():
        raise InputError("The model's features are NaN or infinite for some images.")
    episodes, ways, shots = *features.shape[:2], features.shape[2] - 1
    features = features.double() if matcher is None else features.to(next(matcher.parameters()))
    truth = torch.arange(ways).expand(episodes, -1)
    support, labels = features[:, :, 1:].flatten(1, 2), truth.repeat_interleave(shots, dim=1)
    return share_correct(support, labels, features[:, :, 0], truth, ways, distance, matcher).numpy()
