"""The shape bias of a model: which of two matches it puts nearer to a probe (Ritter et al. 2017)."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.stats import two_match
from dynamics.stats.two_match_interval import interval
from dynamics.vision.models.loading import Preprocessing, layer_names
from dynamics.vision.stimuli.novel import novel_triples
from dynamics.vision.stimuli.triple_files import read_triples
from dynamics.vision.stimuli.triples import Triples

from .embedding import PRECISIONS, Embedder
from .margins import matcher_of, triple_margins
from .side_by_side import Models, for_each_model


def shape_bias(
    model: Models,
    triples: Triples | PathLike | None = None,
    layer: str | Sequence[str] = "pooled",
    distance: str = "euclidean",
    *,
    precision: str = "auto",
    background: str = "white",
    seed: int = 0,
    device: str | torch.device | None = None,
    batch_size: int | None = None,
) -> xr.Dataset:
    """Measure how often a model puts a probe nearer to its shape match than to its colour match.

    Parameters
    ----------
    model
        Anything that `load` takes. A list or a mapping of them adds the dimension ``learner``.
    triples : Triples or path, optional
        By default `novel_triples`. With other cues, the result is the bias for the first.
    layer : str or list of str
        ``"pooled"``, ``"logits"`` or a module's name. A list, or ``"all"`` for the model's
        `layer_names`, adds the dimension ``layer`` and still takes one pass.
    distance : {"euclidean", "cosine"}
        A Matching Net compares pooled features in its own way, in both orders of the two matches.
    precision : {"auto", "float32"}
        With ``"auto"``, hardware that has bfloat16 uses it, and close calls are made again in float32.
    background : str
        The colour on which transparent images are laid.
    seed : int
        Seed of the resampling, and of the default triples.
    device, batch_size : optional
        By default CUDA when present, and a batch that suits the device.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, with ties counting one half; ``low`` and ``high``, a 95% interval that resamples
        objects; and for each ``triple`` its ``margin`` (between -1 and 1, positive if shape won) and the
        ``precision`` behind that. The attributes hold the preprocessing.
    """
    one_of("distance", distance, two_match.DISTANCES)
    one_of("precision", precision, PRECISIONS)
    seed = whole("seed", seed, least=0)
    if triples is None:
        triples = novel_triples(seed=seed)
    probes = triples if isinstance(triples, Triples) else read_triples(triples)
    objects = probes.objects()

    @lru_cache(maxsize=1)
    def decoded(size: tuple[int, int]) -> tuple[torch.Tensor, np.ndarray]:
        pixels = probes.pixels(size, background)
        return pixels, _first_alike(pixels)[probes.index]

    def measure(module: torch.nn.Module) -> xr.Dataset:
        layers = _layers(module, layer)
        pixels, index = decoded(Preprocessing.of(module).size)
        embedder = Embedder(module, pixels, layers, precision, device, batch_size)
        with progress(len(np.unique(index)), "Probing") as advance:
            margins, exact = triple_margins(embedder, index, distance, advance)
        if (broken := np.argwhere(np.isnan(margins))).size:
            names = [probes.image_names[image] for image in probes.index[broken[0, 1]]]
            raise InputError(
                f"Layer {layers[broken[0, 0]]!r} is NaN or infinite for one of {listing(names)}."
            )
        found = result(
            {
                **_summary(margins, objects, seed, "layer"),
                "margin": (("layer", "triple"), margins),
                "precision": ("triple", np.where(exact, "float32", "bfloat16")),
            },
            {"layer": layers, **_triple_coords(probes)},
            probe_set=probes.name,
            first_cue=probes.cues[0],
            second_cue=probes.cues[1],
            distance=distance if matcher_of(module) is None or "pooled" not in layers else "matching net",
            precision_asked=precision,
            transparency_on=background,
            seed=seed,
            device=str(embedder.device),
        )
        if "human" in probes.properties:
            found["human"] = probes.properties["human"].mean()
        return found.isel(layer=0) if isinstance(layer, str) and layer != "all" else found

    return for_each_model(model, measure)


def bias_curves(
    model: Models,
    differences: ArrayLike = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1),
    sets: int = 20,
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """Measure shape bias on novel objects as their shapes, or their colours, are made more alike.

    Parameters
    ----------
    model
        As for `shape_bias`, which also takes the other `options`.
    differences : list of float
        Shares of the full difference between a set's two shapes or colours. The other cue stays at 1.
    sets, seed : int
        As for `novel_triples`.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, ``low`` and ``high`` over ``varied`` (shape, colour) and ``difference``.
    """
    steps = np.unique(finite_array("differences", differences))
    varied, full = np.r_[steps, np.ones_like(steps)], np.r_[np.ones_like(steps), steps]
    triples = novel_triples(sets, seed, shape_difference=varied, colour_difference=full)
    probed = shape_bias(model, triples, seed=seed, **options)
    margins = probed["margin"]
    lead = margins.shape[:-1]
    by_step = np.moveaxis(margins.values.reshape(*lead, -1, 2, len(steps), 4), -4, -2).reshape(
        *lead, 2, len(steps), -1
    )
    objects = np.arange(by_step.shape[-1] // 4).repeat(4)[:, None].repeat(4, axis=1)
    curves = probed.drop_dims("triple").assign(
        _summary(by_step, objects, seed, *margins.dims[:-1], "varied", "difference")
    )
    return curves.assign_coords(varied=["shape", "colour"], difference=steps)


def _summary(margins: np.ndarray, objects: np.ndarray, seed: int, *dims: Any) -> dict[str, tuple]:
    choices = two_match.choices(margins)
    low, high = interval(choices, objects, seed)
    return {"shape_bias": (dims, choices.mean(axis=-1)), "low": (dims, low), "high": (dims, high)}


def _layers(module: torch.nn.Module, layer: str | Sequence[str]) -> list[str]:
    if isinstance(layer, str):
        return layer_names(module) if layer == "all" else [layer]
    if not isinstance(layer, Sequence | np.ndarray) or not len(layer):
        raise InputError(f"layer must be a name or a list of names, not {layer!r}.")
    return list(dict.fromkeys(map(str, layer)))


def _triple_coords(triples: Triples) -> dict[str, Any]:
    names = np.array(triples.image_names, object)[triples.index]
    columns = ["probe", *(f"{cue}_match".replace(" ", "_") for cue in triples.cues)]
    properties = {"human_share" if key == "human" else key: v for key, v in triples.properties.items()}
    coords = dict(zip(columns, names.T, strict=True)) | properties
    return {"triple": np.arange(len(triples))} | {key: ("triple", values) for key, values in coords.items()}


def _first_alike(pixels: torch.Tensor) -> np.ndarray:
    """Send images with equal pixels to the first of them, so that rounding cannot break their tie."""
    first: dict[bytes, int] = {}
    rows = pixels.permute(0, 2, 3, 1).numpy()
    return np.array([first.setdefault(hashlib.sha256(row).digest(), at) for at, row in enumerate(rows)])
