"""The margins of triples in a model's layers, with few images' features held at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from dynamics.core.checks import one_of
from dynamics.stats import two_match
from dynamics.stats.two_match_interval import linked
from dynamics.vision.models.borrowing import evaluating
from dynamics.vision.models.devices import full_float32

from . import close_calls
from .embedding import Embedder, Features

_ROUND_BYTES, _FEWEST, _FIRST_ROUND, _MATCHER_BATCH = 2**27, 12, 64, 512


class _Round(NamedTuple):
    """Some triples by position, the images that they use in ascending order, and those images' features."""

    triples: np.ndarray
    images: np.ndarray
    features: Features


def quick_margins(
    model: torch.nn.Module,
    pixels: torch.Tensor,
    index: np.ndarray,
    layers: Sequence[str] = ("pooled",),
    distance: str = "euclidean",
    device: str | torch.device | None = None,
) -> np.ndarray:
    """Float32 margins (layer, triple) for images that are already decoded, as in a training loop."""
    return triple_margins(Embedder(model, pixels, layers, device=device), np.asarray(index), distance)[0]


def triple_margins(
    embedder: Embedder, index: np.ndarray, distance: str, advance: Callable | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return margins (layer, triple), and which triples' margins come from float32."""
    one_of("distance", distance, two_match.DISTANCES)
    model, layers = embedder.hooks.model, embedder.hooks.layers
    margins, leads = np.full((2, len(layers), len(index)), np.nan)

    def measure(positions: np.ndarray, dtype: torch.dtype, advance: Callable | None) -> Iterator[_Round]:
        for part in _rounds(index[positions], embedder, dtype):
            triples = positions[part]
            images, local = np.unique(index[triples], return_inverse=True)
            features = embedder(images, dtype, advance)
            margins[:, triples], leads[:, triples] = _compare(features, local.reshape(-1, 3), distance, model)
            yield _Round(triples, images, features)

    def in_float32(positions: np.ndarray, advance: Callable | None = None) -> np.ndarray:
        deque(measure(positions, torch.float32, advance), maxlen=0)
        return leads[:, positions]

    everything = np.arange(len(index))
    if not embedder.screens or matcher_of(model) is not None:
        in_float32(everything, advance)
        return margins, np.ones(len(index), bool)

    room, seen, close = np.empty(0), 0, 0
    for done in measure(everything, torch.bfloat16, advance):
        own = leads[:, done.triples]
        room = room if seen else _slack(embedder, done, index[done.triples], own, distance)
        seen += len(done.images)
        close += len(np.unique(index[done.triples[close_calls.is_close(own, room)]]))
        if close > 0.6 * seen:  # screening then costs more than it saves
            break
    exact = close_calls.settle(leads.copy(), room, in_float32)
    return margins, exact | (not embedder.screens)


def matcher_of(model: torch.nn.Module) -> Any:
    """A Matching Net's head, which compares pooled features in place of a distance; otherwise None."""
    matcher = getattr(model, "matcher", None)
    return matcher if hasattr(matcher, "margins") else None


def _slack(
    embedder: Embedder, done: _Round, index: np.ndarray, leads: np.ndarray, distance: str
) -> np.ndarray:
    """Measure bfloat16's error on the images of the closest calls, which need float32 anyway, in all their triples."""
    sizes = np.abs(leads)
    closeness = (sizes / np.maximum(np.median(sizes, axis=1, keepdims=True), 1e-300)).min(axis=0)
    images = np.sort(pd.unique(index[np.argsort(closeness)].ravel())[: close_calls.SAMPLE])
    if len(images) < close_calls.SAMPLE:
        return np.full((1, 1), np.inf)
    triples = np.array([one for one in permutations(range(len(images)), 3) if one[1] < one[2]])
    rough = {layer: values[np.searchsorted(done.images, images)] for layer, values in done.features.items()}
    exact = embedder.sample(images, torch.float32)
    return close_calls.slack(
        _compare(exact, triples, distance, None)[1] - _compare(rough, triples, distance, None)[1]
    )


def _rounds(index: np.ndarray, embedder: Embedder, dtype: torch.dtype) -> Iterator[np.ndarray]:
    """Split triples into rounds that share no image, so that each round's features can be dropped after it."""
    images, local = np.unique(index, return_inverse=True)
    local = local.reshape(-1, 3)
    group = linked(len(images), local[:, 0].repeat(2), local[:, 1:].ravel())
    group = np.random.default_rng(0).permutation(group.max() + 1)[group]  # so the first round stands for all
    order = np.argsort(group[local[:, 0]], kind="stable")
    images_before, triples_before = (np.r_[0, np.bincount(g).cumsum()] for g in (group, group[local[:, 0]]))
    if not embedder.bytes_per_image:  # a first batch shows it, and is kept
        first = images[np.argsort(group, kind="stable")[: min(embedder.batch_size, _FEWEST)]]
        embedder.sample(np.sort(first), dtype)
    start, wanted = 0, _FIRST_ROUND
    while start < len(images_before) - 1:
        room = min(wanted, max(_ROUND_BYTES // embedder.bytes_per_image, _FEWEST))
        stop = max(int(np.searchsorted(images_before, images_before[start] + room, "right")) - 1, start + 1)
        yield order[triples_before[start] : triples_before[stop]]
        start, wanted = stop, 8 * wanted


def _compare(
    features: Features, index: np.ndarray, distance: str, model: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Margins, and leads in units of length, each (layer, triple)."""
    margins, leads = np.empty((2, len(features), len(index)))
    for row, (layer, values) in enumerate(features.items()):
        if layer == "pooled" and (matcher := matcher_of(model)) is not None:
            margins[row] = leads[row] = _matched(matcher, values, index)
            continue
        first, second = two_match.match_distances(values, index, distance)
        margins[row] = two_match.margin_between(first, second)
        leads[row] = second - first if distance == "euclidean" else np.sqrt(second) - np.sqrt(first)
    return margins, leads


def _matched(matcher: Any, pooled: np.ndarray, index: np.ndarray) -> np.ndarray:
    features = torch.from_numpy(pooled).to(next(matcher.parameters()))
    with evaluating(matcher), torch.no_grad(), full_float32():
        parts = [matcher.margins(*features[part.T]) for part in torch.from_numpy(index).split(_MATCHER_BATCH)]
    return torch.cat(parts).cpu().double().numpy()
