"""A probe set: images, and the triples that are formed from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from dynamics.core.errors import InputError
from dynamics.stats.two_match_interval import objects_of

from .images import Size, Source, decode_all, image_names

MAX_TRIPLES = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Triples:
    """Probes, each with two rival matches. `read_triples` and `novel_triples` make these.

    Parameters
    ----------
    images : sequence of paths or PIL images
    index : integer array (triple, 3)
        Positions in `images` of the probe, the first match and the second match.
    cues : (str, str)
        What the probe shares with each match.
    name : str
        Name of the set, for results and figures.
    image_names : sequence of str, optional
    properties : mapping of arrays (triple,), optional
        Facts about each triple, which become coordinates of the result. Triples with the same
        ``"object"`` count as one in an interval. ``"human"`` is the share of people who chose the first match.

    Examples
    --------
    >>> len(vision.Triples(["dax_red.png", "dax_blue.png", "wug_red.png"], [[0, 1, 2]]))
    1
    """

    images: Sequence[Source]
    index: np.ndarray
    cues: tuple[str, str] = ("shape", "colour")
    name: str = "triples"
    image_names: Sequence[str] = ()
    properties: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        index = np.array(self.index)
        if index.ndim != 2 or index.shape[1] != 3 or index.dtype.kind not in "iu" or not len(index):
            raise InputError(
                f"index must be whole numbers of shape (triple, 3), not {index.dtype} {index.shape}."
            )
        if index.min() < 0 or index.max() >= len(self.images):
            raise InputError(f"index must hold positions in images, from 0 to {len(self.images) - 1}.")
        refuse_too_many(len(index), self.name)
        names = list(self.image_names) or image_names(self.images)
        properties = {key: np.asarray(values) for key, values in self.properties.items()}
        if len(names) != len(self.images) or any(v.shape != (len(index),) for v in properties.values()):
            raise InputError(
                "image_names needs one name for each image, and a property one value for each triple."
            )
        used, index = np.unique(index, return_inverse=True)
        object.__setattr__(self, "index", index.reshape(-1, 3))
        object.__setattr__(self, "images", [self.images[i] for i in used])
        object.__setattr__(self, "image_names", [names[i] for i in used])
        object.__setattr__(self, "properties", properties)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        first, second = self.cues
        return f"Triples({self.name!r}: {len(self):,} triples of {len(self.images):,} images, {first} against {second})"

    def pixels(self, size: Size, background: str = "white") -> torch.Tensor:
        """Decode the images as uint8 (image, 3, size, size), laying transparent ones on `background`."""
        return decode_all(self.images, size, background)

    def subset(self, which: ArrayLike | slice) -> "Triples":
        """Keep the triples chosen by a mask, positions or a slice, and only the images that they use."""
        chosen = which if isinstance(which, slice) else np.asarray(which)
        properties = {key: values[chosen] for key, values in self.properties.items()}
        return replace(self, index=self.index[chosen], properties=properties)

    def objects(self) -> np.ndarray:
        """Number the objects (triple, 4) that each triple draws on: its two shapes and its two colours."""
        if "object" in self.properties:
            return np.unique(self.properties["object"], return_inverse=True)[1][:, None].repeat(4, axis=1)
        return objects_of(self.index)


def image_columns(first_cue: str, second_cue: str) -> list[str]:
    """The coordinates of a result that name each triple's three images."""
    return ["probe", *(f"{cue}_match".replace(" ", "_") for cue in (first_cue, second_cue))]


def refuse_too_many(count: int, source: object) -> None:
    """Raise if a probe set is past the size limit."""
    if count > MAX_TRIPLES:
        raise InputError(f"{source} gives {count:,} triples; the limit is {MAX_TRIPLES:,}. Use fewer images.")
