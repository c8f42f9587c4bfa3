"""The shape bias of a model: which of two matches it puts nearer to a probe (Ritter et al. 2017)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, one_of, whole
from dynamics.core.paths import PathLike
from dynamics.core.schema import result
from dynamics.stats import two_match
from dynamics.stats.two_match_interval import interval
from dynamics.vision.stimuli.novel import novel_triples
from dynamics.vision.stimuli.triples import Triples, image_columns

from .embedding import PRECISIONS, Device, Precision
from .margins import matcher_of
from .probe_set import ProbeSet, layers_of
from .side_by_side import Models, for_each_model


def shape_bias(
    model: Models,
    triples: Triples | PathLike | None = None,
    layer: str | Sequence[str] = "pooled",
    distance: two_match.Distance = "euclidean",
    *,
    pool: bool = False,
    precision: Precision = "auto",
    background: str = "white",
    seed: int = 0,
    device: Device = None,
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
        ``"pooled"`` (the embedding), ``"logits"`` or a module's name. A list, or ``"all"`` for the model's
        `layer_names`, adds the dimension ``layer`` and still takes one pass.
    distance : {"euclidean", "cosine"}
        A Matching Net compares pooled features in its own way, in both orders of the two matches.
    pool : bool
        Average each layer over space, or over its tokens, so that where an object lies no longer counts.
    precision : {"auto", "float32"}
        With ``"auto"``, hardware that has bfloat16 uses it, and close calls are made again in float32.
    background : str
        The colour on which transparent images are laid.
    seed : int
        Seed of the default triples.
    device, batch_size : optional
        By default CUDA when present, and a batch that suits the device.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, with ties counting one half; ``low`` and ``high``, a 95% interval over
        objects; and for each ``triple`` its ``margin`` (between -1 and 1, positive if shape won) and the
        ``precision`` behind that. The attributes hold the preprocessing, and in ``layers_read`` the module
        and shape behind each layer.

    Examples
    --------
    >>> result = vision.shape_bias(["pixels", "edges"], vision.novel_triples(10, pixels=32))
    >>> (result["shape_bias"] < 0.7).values.tolist()
    [True, True]
    """
    one_of("distance", distance, two_match.DISTANCES)
    one_of("precision", precision, PRECISIONS)
    seed = whole("seed", seed, least=0)
    probe_set = ProbeSet(novel_triples(seed=seed) if triples is None else triples, background)
    probes = probe_set.triples

    def measure(module: torch.nn.Module) -> xr.Dataset:
        layers = layers_of(module, layer)
        margins, exact, record = probe_set.margins(
            module, layers, distance, precision, device, batch_size, pool
        )
        probe_set.refuse_broken(margins, layers)
        found = result(
            {
                **_summary(margins, probe_set.objects, "layer"),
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
            **record,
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

    Examples
    --------
    >>> curves = vision.bias_curves(vision.load("pixels", size=32), [0.05, 1], sets=2)
    >>> curves["shape_bias"].dims
    ('varied', 'difference')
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
        _summary(by_step, objects, *margins.dims[:-1], "varied", "difference")
    )
    return curves.assign_coords(varied=["shape", "colour"], difference=steps)


def _summary(margins: np.ndarray, objects: np.ndarray, *dims: Any) -> dict[str, tuple]:
    choices = two_match.choices(margins)
    low, high = interval(choices, objects)
    return {"shape_bias": (dims, choices.mean(axis=-1)), "low": (dims, low), "high": (dims, high)}


def _triple_coords(triples: Triples) -> dict[str, Any]:
    names = np.array(triples.image_names, object)[triples.index]
    properties = {"human_share" if key == "human" else key: v for key, v in triples.properties.items()}
    coords = dict(zip(image_columns(*triples.cues), names.T, strict=True)) | properties
    return {"triple": np.arange(len(triples))} | {key: ("triple", values) for key, values in coords.items()}
