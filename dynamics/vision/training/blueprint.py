"""How a run's network is made: by name or by the user's function, from fresh or given weights."""

import re
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dynamics.core.checks import signature_of
from dynamics.core.errors import InputError, listing
from dynamics.core.executors import fingerprint
from dynamics.vision.models.architectures import build, describe
from dynamics.vision.models.borrowing import settings_of
from dynamics.vision.training.hardware import private_stream
from dynamics.vision.training.recipe import Model

MakeModel = Callable[[int], nn.Module] | Callable[[], nn.Module]


@dataclass(frozen=True)
class Blueprint:
    """A recipe's ``[model]``, with the user's function and starting weights if there are any.

    A `frozen` network takes no steps, and so cannot adapt to the way its pixels are normalised.
    """

    settings: Model
    make: MakeModel | None = None
    weights: Mapping[str, Tensor] | None = None
    frozen: bool = False

    def network(self, outputs: int | None, *key: int, auxiliary: bool = False) -> nn.Module:
        """A new network, drawn from the random stream `key`. With no `outputs`, a pretrained one keeps its own."""
        settings = self.settings
        with private_stream(*key):
            if self.make is None:
                options = dict(settings.options) | ({"aux_logits": True} if auxiliary else {})
                model = build(settings.architecture, outputs, settings.size, options, settings.pretrained)
            else:
                model = _own(self.make, outputs)
            stated = settings.mean or (self.make and settings_of(model).get("mean"))
            if not stated and (self.weights is not None or (self.make and self.frozen)):
                raise InputError(
                    "Weights do not say how their images were normalised. Give model.mean and model.std: for "
                    "torchvision's and most of timm's, [0.485, 0.456, 0.406] and [0.229, 0.224, 0.225]."
                )
            describe(model, settings.architecture, settings.size, settings.mean, settings.std)
            if self.weights is not None:
                _start_from(model, self.weights)
            layout = torch.channels_last if self.make is None else _layout(model, settings.size)
        vars(model)["memory_format"] = layout
        return model.to(memory_format=layout)  # type: ignore[call-overload, unused-ignore]

    def digests(self, model: nn.Module) -> dict[str, str | None]:
        """What a recipe cannot say of the network, so that another one is not resumed in its place."""
        layers = re.sub(r"0x[0-9a-f]+", "", repr(model))
        # Random weights differ in their last digits between processors.
        size = f"{sum(float(weight.detach().abs().sum()) for weight in model.parameters()):.3g}"
        given = [(name, one.float().numpy()) for name, one in sorted((self.weights or {}).items())]
        return {
            "model's layers or initial weights": fingerprint([layers, size]) if self.make else None,
            "starting weights": fingerprint(given),
        }


class Inputs:
    """Turns images in [-1, 1] into what a network from `Blueprint.network` takes."""

    def __init__(self, model: Any, device: torch.device) -> None:
        mean, std = (torch.tensor(model.pretrained_cfg[key]).view(-1, 1, 1) for key in ("mean", "std"))
        self._layout, self._change = model.memory_format, None
        if (mean != 0.5).any() or (std != 0.5).any():
            self._change = ((0.5 - mean) / std).to(device), (0.5 / std).to(device)

    def __call__(self, images: Tensor) -> Tensor:
        if self._change:
            images = torch.addcmul(self._change[0], images, self._change[1])
        return images.contiguous(memory_format=self._layout)


def _own(make: Any, outputs: int | None) -> nn.Module:
    parameters = signature_of(make).parameters.values()
    counted = any(one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD) for one in parameters)
    model = make(outputs) if counted else make()
    if not isinstance(model, nn.Module):
        raise InputError(f"model must return an nn.Module, not a {type(model).__name__}.")
    return deepcopy(model).cpu().train()  # the function may hand out one module again and again


def _layout(model: nn.Module, size: int) -> torch.memory_format:
    """Channels last is faster, but a network that calls ``view`` on its maps cannot take it."""
    try:
        trial = deepcopy(model).to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload, unused-ignore]
        with torch.no_grad():
            trial(torch.zeros(2, size, size, 3).permute(0, 3, 1, 2))
    except RuntimeError, AssertionError:
        return torch.contiguous_format
    return torch.channels_last


def _start_from(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Load the weights. Only a classifier may be absent or of another size, and it then starts fresh."""
    state = model.state_dict()
    last = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)][-1:]
    heads = (*(f"{name}." for name in last), "AuxLogits.")
    unfit = [name for name, own in state.items() if name not in weights or weights[name].shape != own.shape]
    if wrong := [name for name in (*unfit, *(weights.keys() - state)) if not name.startswith(heads)]:
        raise InputError(f"The starting weights do not fit the model, at {listing(wrong, 5)}.")
    if unfit:
        warnings.warn(
            f"The starting weights have no match for {listing(unfit, 4)}, which start fresh.", stacklevel=1
        )
    model.load_state_dict({name: weights[name] for name in state if name not in unfit}, strict=False)
