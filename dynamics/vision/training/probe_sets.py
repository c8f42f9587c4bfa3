"""All the triples that a population is probed with, decoded once and joined into one batch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike
from dynamics.stats.two_match import choices
from dynamics.vision.probing.embedding import Embedder
from dynamics.vision.stimuli.novel import novel_triples
from dynamics.vision.stimuli.triple_files import read_triples
from dynamics.vision.stimuli.triples import Triples
from dynamics.vision.training.checkpoints import read_tensors, write_tensors
from dynamics.vision.training.recipe import NOVEL


@dataclass(frozen=True)
class ProbeSets:
    """`index` (triple, 3) points into `pixels`. `sizes` counts the triples of each set, in order."""

    pixels: Tensor
    index: np.ndarray
    objects: np.ndarray
    sizes: dict[str, int]

    @classmethod
    def decode(cls, sources: Sequence[PathLike | Triples], size: int) -> "ProbeSets":
        pixels: list[Tensor] = []
        sizes: dict[str, int] = {}
        index, objects = [], []
        for source in sources:
            if not isinstance(source, Triples | str | os.PathLike):
                raise InputError(f"triples must be paths, Triples or {NOVEL!r}, not {source!r}.")
            if not isinstance(source, Triples):
                source = novel_triples() if source == NOVEL else read_triples(source)
            name = source.name if source.name not in sizes else f"{source.name} ({len(sizes) + 1})"
            sizes[name] = len(source.index)
            index.append(source.index + sum(map(len, pixels)))
            objects.append(source.objects())
            pixels.append(source.pixels(size))
        return cls(torch.cat(pixels), np.concatenate(index), np.concatenate(objects), sizes)

    def embed(self, model: nn.Module, layers: Sequence[str], device: torch.device) -> dict[str, np.ndarray]:
        """Each layer's (image, unit) in float32, as `shape_bias` computes it."""
        return Embedder(model, self.pixels, layers, device=device)(np.arange(len(self.pixels)))

    def store(self, path: Path) -> None:
        arrays = {"index": torch.from_numpy(self.index), "objects": torch.from_numpy(self.objects)}
        write_tensors(path, {"triples": {"pixels": self.pixels, **arrays}}, {"sizes": self.sizes})

    @classmethod
    def open(cls, path: Path) -> "ProbeSets":
        notes, groups = read_tensors(path, "triples")
        parts = groups["triples"]
        return cls(parts["pixels"], parts["index"].numpy(), parts["objects"].numpy(), notes["sizes"])


def bias_by_set(margins: np.ndarray, sizes: dict[str, int]) -> np.ndarray:
    """Turn margins (..., triple) into shape biases (..., probe set)."""
    parts = np.split(choices(margins.astype(float)), np.cumsum(list(sizes.values()))[:-1], axis=-1)
    return np.stack([part.mean(axis=-1) for part in parts], axis=-1)
