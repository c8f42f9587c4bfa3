"""Read a torch Dataset once, into images that every seed can open."""

import operator
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dynamics.core.errors import InputError, listing
from dynamics.core.progress import progress
from dynamics.vision.models.scratch import scratch_array
from dynamics.vision.training.decoding import rgb, stretch
from dynamics.vision.training.hardware import private_stream
from dynamics.vision.training.recipe import Recipe

_SPLITS = ("train", "val", "test", "held_out")
_REREAD = 16  # images that are read twice, to notice random transforms


@runtime_checkable
class Labelled(Protocol):
    """A map-style Dataset of (image, label)."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def read_datasets(
    data: Labelled | Mapping[str, Labelled], recipe: Recipe
) -> tuple[list[str], list[str], Tensor]:
    """The class and split of each image, and the pixels (image, 3, y, x)."""
    parts = dict(data) if isinstance(data, Mapping) else {"train": data}
    if "train" not in parts or set(parts) - set(_SPLITS) or {"val", "test"} <= set(parts):
        raise InputError(
            f"data must have train, and may have val (or test) and held_out, not {listing(parts)}."
        )
    for part in parts.values():
        if not isinstance(part, Labelled) or isinstance(part, str) or not len(part):
            raise InputError(
                "data must be a path, or a Dataset with a length whose items are (image, label), not this "
                f"{type(part).__name__}. Of a DataLoader, give its .dataset."
            )
    count, size = sum(map(len, parts.values())), recipe.stored_size
    if count * 3 * size**2 > recipe.data.memory_gb * 1e9:
        raise InputError(
            f"A Dataset is decoded once, and this one would take {count * 3 * size**2 / 1e9:,.1f} GB. Raise "
            "data.memory_gb, or give the images' folder, which is decoded as training goes."
        )
    pixels = scratch_array((count, 3, size, size), np.uint8, f"{count:,} decoded images")
    labels: list[str] = []
    with progress(count, "Reading images") as advance, private_stream(0):
        for split, part in parts.items():
            first, names = len(labels), _class_names(part)
            for index in range(len(part)):
                pixels[first + index], label = _item(part, index, recipe, f"Item {index} of the {split} data")
                labels.append(label if isinstance(label, str) else names.get(label, f"{label:06d}"))
                advance()
            for index in np.linspace(0, len(part) - 1, _REREAD).astype(int).tolist():
                if not np.array_equal(_item(part, index, recipe, "An item")[0], pixels[first + index]):
                    raise InputError(
                        "The Dataset changes its images at random, and is read only once. Take the random "
                        "transforms out, and ask for crops, flips and colour distortion under [augment]."
                    )
    return (
        labels,
        [split for split, part in parts.items() for _ in range(len(part))],
        torch.from_numpy(pixels),
    )


def _class_names(dataset: Any) -> dict[int, str]:
    while isinstance(dataset, torch.utils.data.Subset):
        dataset = dataset.dataset
    names = list(map(str, getattr(dataset, "classes", ())))
    usable = len(set(names)) == len(names) and getattr(dataset, "target_transform", None) is None
    return dict(enumerate(names)) if usable else {}


def _item(dataset: Labelled, index: int, recipe: Recipe, name: str) -> tuple[np.ndarray, int | str]:
    item = dataset[index]
    try:
        image, label = (item["image"], item["label"]) if isinstance(item, Mapping) else item
        label = label if isinstance(label, str) else operator.index(label)
        pixels = rgb(image, name) if isinstance(image, Image.Image) else _bytes(image, name)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{name} is not an image with a whole number or text as its label: {error}"
        ) from None
    return stretch(pixels, recipe.stored_size).transpose(2, 0, 1), label


def _bytes(image: Any, name: str) -> Tensor:
    """Turn a tensor or array into uint8 (y, x, 3)."""
    x = (image.detach().cpu() if isinstance(image, Tensor) else torch.tensor(np.array(image))).as_subclass(
        Tensor
    )
    x = x[..., None] if x.ndim == 2 else x.permute(1, 2, 0) if x.ndim == 3 and len(x) in (1, 3) else x
    if x.ndim != 3 or x.shape[2] not in (1, 3):
        raise InputError(f"{name} has the shape {tuple(np.shape(image))}, and must have 1 or 3 channels.")
    if x.dtype != torch.uint8:
        if not 0 <= x.min() <= x.max() <= 1:
            raise InputError(
                f"{name} runs from {x.min():.3g} to {x.max():.3g}, where pixels must be uint8 or lie between 0 and "
                "1. Take Normalize out of the Dataset, and give its values as model.mean and model.std."
            )
        x = (255 * x.float()).round().to(torch.uint8)
    return x.expand(-1, -1, 3).contiguous()
