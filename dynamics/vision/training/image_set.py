"""Labelled images ready for training: decoded once into a file that all seeds map, or else streamed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dynamics.core.paths import atomic_path
from dynamics.core.progress import progress
from dynamics.vision.folders import ImageFile
from dynamics.vision.training.decoding import decode_into, read_square
from dynamics.vision.training.transfer import send

TRAINING, VALIDATION, HELD_OUT = 0, 1, 2


@dataclass(frozen=True)
class ImageSet:
    """Images, each with a role and one or more names.

    `labels` is (image, name). Name k takes `values[k]` values, and in training it is right with
    probability `reliability[k]` and otherwise uniform. The first name is the image's class; classes
    that are held out have numbers from `values[0]` up. Without `pixels`, `files` are decoded on demand.
    """

    labels: np.ndarray
    roles: np.ndarray
    values: list[int]
    reliability: list[float]
    classes: list[str]
    size: int
    files: list[ImageFile]
    pixels: Tensor | None = None
    unused: int = 0

    def rows(self, role: int) -> np.ndarray:
        return np.flatnonzero(self.roles == role)

    def sample(self, role: int, per_class: int, most: int | None = None) -> np.ndarray:
        """A fixed choice of rows with this role, spread as evenly over the classes as they allow."""
        rows = np.random.default_rng(0).permutation(self.rows(role))
        rows = rows[np.argsort(self.labels[rows, 0], kind="stable")]
        place = np.arange(len(rows)) - np.searchsorted(self.labels[rows, 0], self.labels[rows, 0])
        order = np.lexsort([np.random.default_rng(1).random(len(rows)), place])
        return np.sort(rows[order][place[order] < per_class][:most])

    def names(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The names (row, name) heard on this occasion."""
        truth = self.labels[rows]
        return np.where(
            rng.random(truth.shape) < self.reliability, truth, rng.integers(self.values, size=truth.shape)
        )

    def fetch(self, rows: np.ndarray, pinned: bool = False) -> Tensor:
        """The uint8 images (row, 3, size, size); if they are not on a GPU yet, in `pinned` memory or not."""
        if self.pixels is None:
            out = torch.empty((len(rows), self.size, self.size, 3), dtype=torch.uint8, pin_memory=pinned)
            decode_into(out.numpy(), [self.files[row] for row in rows], read_square)
            return out.permute(0, 3, 1, 2)
        chosen = send(torch.from_numpy(rows), self.pixels.device)
        if self.pixels.is_cuda:
            return self.pixels.index_select(0, chosen)
        out = torch.empty((len(rows), *self.pixels.shape[1:]), dtype=torch.uint8, pin_memory=pinned)
        return torch.index_select(self.pixels, 0, chosen, out=out)

    def batches(self, rows: np.ndarray, size: int, budget: int = 2**22) -> Iterator[Tensor]:
        """The central `size` pixels of these images, about `budget` pixels at a time."""
        edge, count = (self.size - size) // 2, max(budget // size**2, 16)
        for start in range(0, len(rows), count):
            yield self.fetch(rows[start : start + count])[..., edge : edge + size, edge : edge + size]

    def on(self, device: torch.device) -> "ImageSet":
        """Move the pixels to a GPU, if they take less than a third of what is free there."""
        if self.pixels is None or device.type != "cuda":
            return self
        fits = self.pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 3
        return replace(self, pixels=self.pixels.to(device)) if fits else self

    def store(self, folder: Path, decode: bool) -> None:
        """Write the set where every seed can open it; with `decode`, pixels included."""
        count, file = len(self.labels), folder / "pixels.npy"
        if decode and not file.exists():
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, 3, self.size, self.size)}
            # Plain writes, since a full disk under a writable map kills the process.
            with (
                atomic_path(file) as partial,
                partial.open("wb") as stream,
                progress(count, "Decoding images") as advance,
            ):
                np.lib.format.write_array_header_1_0(stream, header)
                for batch in self.batches(np.arange(count), self.size):
                    stream.write(batch.contiguous().numpy().tobytes())
                    advance(len(batch))
        index = {"labels": self.labels.tolist(), "roles": self.roles.tolist()}
        index |= {name: getattr(self, name) for name in ("values", "reliability", "classes", "size")}
        with atomic_path(folder / "index.json", overwrite=True) as partial:
            partial.write_text(json.dumps(index | {"files": [] if decode else self.files}))

    @classmethod
    def open(cls, folder: Path) -> "ImageSet":
        index = json.loads((folder / "index.json").read_text())
        index |= {name: np.array(index[name]) for name in ("labels", "roles")}
        index["files"] = [ImageFile(*file) for file in index["files"]]
        if not index["files"]:
            index["pixels"] = torch.from_numpy(np.load(folder / "pixels.npy", mmap_mode="c"))
        return cls(**index)
