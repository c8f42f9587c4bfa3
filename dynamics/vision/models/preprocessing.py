"""How a model's images are prepared. That comes from the model or from the user, and is never guessed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from dynamics.core.errors import InputError, listing
from dynamics.vision.stimuli.images import Source, convert_all, decode_all

from .borrowing import evaluating, settings_of
from .libraries import library_of, outermost
from .libraries.timm_models import fixed_size

IMAGENET = {"input_size": (3, 224, 224), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_ADVICE = (
    'Give vision.load transform="imagenet" (--transform imagenet) for 224 pixels with ImageNet\'s mean and SD, as '
    "torchvision uses; or all of size=, mean= and std=; or transform=, a function from a PIL image to a tensor."
)


@dataclass(frozen=True)
class Preprocessing:
    """A model's input, of `size` (height, width).

    Either each channel of pixels between 0 and 1 has a `mean` and SD, or a `transform` does everything.
    """

    size: tuple[int, int]
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    transform: Callable[[Image.Image], Any] | None = None

    @classmethod
    def of(cls, model: nn.Module) -> "Preprocessing":
        """What the model states, or else the one inside it, provided that the images reach that unchanged."""
        name, stating = type(model).__name__, outermost(model, _may_state)
        found = [_stated(module) for module in stating.values()]
        if not found or found[0] is None:
            raise InputError(f"{name} does not say how its images are prepared. {_ADVICE}")
        if any(other != found[0] for other in found):
            raise InputError(f"In {name}, {listing(stating)} prepare their images differently. {_ADVICE}")
        if "" not in stating and not _passes_images_on(model, list(stating.values()), found[0]):
            raise InputError(
                f"{name} does not pass its images unchanged to its part {listing(map(repr, stating))}, so that "
                f"part's preprocessing does not apply. If it normalises them itself, use mean=0, std=1. {_ADVICE}"
            )
        return found[0]

    @classmethod
    def by(cls, transform: Callable[[Image.Image], Any]) -> "Preprocessing":
        """Preprocessing by a function, which must give the same tensor each time."""
        image = _noise()
        with torch.random.fork_rng(devices=[]):
            first, *others = (_transformed(transform, image) for _ in range(12))
        if not all(np.array_equal(first, other) for other in others):
            raise InputError("The transform is random. Give the one for evaluation, without augmentation.")
        return cls((first.shape[0], first.shape[1]), transform=transform)

    def read(self, sources: Sequence[Source], background: str = "white") -> Tensor:
        """Decode images as (image, channel, height, width): uint8, or whatever the transform gives."""
        if (transform := self.transform) is None:
            return decode_all(sources, self.size, background)
        return convert_all(sources, lambda image: _transformed(transform, image), background)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Turn what `read` gave into the model's float32 input, in the same memory layout."""
        if self.transform is not None:
            return pixels.float()
        x = pixels.float().div_(255)
        if len(self.mean) == 1 and x.shape[1] == 3:
            x = (x * x.new_tensor([0.299, 0.587, 0.114])[:, None, None]).sum(dim=1, keepdim=True)
        return x.sub_(x.new_tensor(self.mean)[:, None, None]).div_(x.new_tensor(self.std)[:, None, None])

    def record(self) -> dict[str, Any]:
        """What a result says about it."""
        if self.transform is None:
            own = {
                "mean": self.mean,
                "std": self.std,
                "resize": "bicubic",
                "crop": "none",
                "transform": "none",
            }
        else:
            words = getattr(self.transform, "__qualname__", None) or " ".join(repr(self.transform).split())
            own = dict.fromkeys(["mean", "std", "resize", "crop"], "by the transform") | {"transform": words}
        return {"input_size": self.size, **own}


def _may_state(module: nn.Module) -> bool:
    own = settings_of(module)
    return "preprocessing" in own or IMAGENET.keys() <= own.keys() or library_of(module) is not None


def _stated(module: nn.Module) -> Preprocessing | None:
    own = settings_of(module)
    if "preprocessing" in own:
        return own["preprocessing"]
    if IMAGENET.keys() <= own.keys():
        channels, *size = own["input_size"]
        if channels not in (1, 3):
            raise InputError(f"The model takes {channels} channels, where images have 1 or 3. {_ADVICE}")
        height, width = fixed_size(module) or size
        mean, std = (tuple(np.resize(own[key], channels).tolist()) for key in ("mean", "std"))
        return Preprocessing((int(height), int(width)), mean, std)
    library = library_of(module)
    transform = library.transform(module) if library else None
    return Preprocessing.by(transform) if transform else None


class _Arrived(Exception):
    """Ends a forward pass at the first tensor that a part is given."""


def _passes_images_on(model: nn.Module, parts: list[nn.Module], prepare: Preprocessing) -> bool:
    def stop(module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        if tensors := [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]:
            raise _Arrived(tensors[0])

    images = prepare(prepare.read([_noise()])).contiguous()
    images = images.to(next((weight for weight in model.parameters() if weight.is_floating_point()), images))
    with evaluating(model), torch.no_grad(), ExitStack() as hooks:
        for module in (module for part in parts for module in part.modules()):
            hooks.enter_context(module.register_forward_pre_hook(stop, with_kwargs=True, prepend=True))
        with suppress(RuntimeError, TypeError, ValueError, AssertionError):
            try:
                model(images.clone())
            except _Arrived as arrived:
                return torch.equal(arrived.args[0].to(images), images)
    return False


def _noise() -> Image.Image:
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8))


def _transformed(transform: Callable[[Image.Image], Any], image: Image.Image) -> np.ndarray:
    """The transform's tensor as float32 (height, width, channel)."""
    try:
        output = transform(image.copy())
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(f"The transform must take a PIL image, and failed on one: {error}") from error
    if not isinstance(output, Tensor) or output.ndim != 3:
        gave = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise InputError(f"The transform must give a tensor (channel, height, width), and gave {gave}.")
    return output.detach().cpu().float().permute(1, 2, 0).numpy()
