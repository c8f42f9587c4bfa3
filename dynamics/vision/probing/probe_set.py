"""A set of triples that is decoded once, however many models or checkpoints are measured on it."""

import hashlib
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.vision.models.loading import layer_names
from dynamics.vision.stimuli.triple_files import read_triples
from dynamics.vision.stimuli.triples import Triples

from .embedding import Device, Embedder
from .margins import triple_margins
from .side_by_side import image_reader


class ProbeSet:
    """Keeps the pixels of `triples` for as long as the models that come need the same ones."""

    def __init__(self, triples: Triples | PathLike, background: str = "white") -> None:
        self.triples = triples if isinstance(triples, Triples) else read_triples(triples)
        self.objects = self.triples.objects()
        self._read = image_reader(self.triples.images, background)
        self._pixels: Tensor | None = None
        self._index = self.triples.index

    def margins(
        self,
        model: nn.Module,
        layers: Sequence[str],
        distance: str,
        precision: str,
        device: Device,
        batch_size: int | None,
        pool: bool,
    ) -> tuple[np.ndarray, np.ndarray, dict[str, object]]:
        """Margins (layer, triple), which triples' are from float32, and how they were computed."""
        if (pixels := self._read(model)) is not self._pixels:
            self._pixels, self._index = pixels, _first_alike(pixels)[self.triples.index]
        embedder = Embedder(model, pixels, layers, precision, device, batch_size, pool)
        with progress(len(np.unique(self._index)), "Probing") as advance:
            margins, exact = triple_margins(embedder, self._index, distance, advance)
        return margins, exact, embedder.record()

    def refuse_broken(self, margins: np.ndarray, layers: Sequence[str]) -> None:
        """Name the first triple whose features are not numbers."""
        if (broken := np.argwhere(np.isnan(margins))).size:
            names = [self.triples.image_names[image] for image in self.triples.index[broken[0, 1]]]
            raise InputError(
                f"Layer {layers[broken[0, 0]]!r} is NaN or infinite for one of {listing(names)}."
            )


def layers_of(model: nn.Module, layer: str | Sequence[str]) -> list[str]:
    """The names that a ``layer`` argument stands for."""
    if isinstance(layer, str):
        return layer_names(model) if layer == "all" else [layer]
    if not isinstance(layer, Sequence | np.ndarray) or not len(layer):
        raise InputError(f"layer must be a name or a list of names, not {layer!r}.")
    return list(dict.fromkeys(map(str, layer)))


def _first_alike(pixels: Tensor) -> np.ndarray:
    """Send images with equal pixels to the first of them, so that rounding cannot break their tie."""
    first: dict[bytes, int] = {}
    rows = pixels.permute(0, 2, 3, 1).numpy()
    return np.array([first.setdefault(hashlib.sha256(row).digest(), at) for at, row in enumerate(rows)])
