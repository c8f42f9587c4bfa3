"""Read several layers of a model in one forward pass, and leave the model as it was."""

import difflib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor, float32, nn

from dynamics.core.errors import InputError, listing

_IN_USE: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Borrow a model in evaluation mode, then give each of its modules its own mode back."""
    with _IN_USE.setdefault(model, threading.RLock()):
        training = [module for module in model.modules() if module.training]
        try:
            for module in training:
                module.training = False  # eval() can be overridden to change weights, as LoRA layers do
            yield
        finally:
            for module in training:
                module.training = True


class Taps(nn.Module):
    """Map images to a float32 (image, unit) copy of each of a model's `layers`.

    ``"logits"`` is the model's output. ``"pooled"`` is what its classifier reads: timm's pre-logits, or
    else the input of the last ``nn.Linear`` that runs, or else the output. Any other name is a module's
    output; a module that runs several times gives its last.
    """

    def __init__(self, model: nn.Module, layers: Sequence[str]) -> None:
        super().__init__()
        self.model, self.layers = model, list(layers)
        self.named = dict(model.named_modules(remove_duplicate=False))
        for layer in layers:
            if layer not in ("pooled", "logits", *self.named) or not layer:
                near = difflib.get_close_matches(str(layer), self.named) or dict(model.named_children())
                raise InputError(
                    f"The model has no layer {layer!r}. Use {listing(['pooled', 'logits', *near], 30)}, "
                    "or another name from its named_modules()."
                )

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        model: Any = self.model
        found: dict[str, Tensor] = {}

        def keep(layer: str, value: Any) -> None:
            found[layer] = _rows(value, len(images), layer)

        def after(layer: str, module: nn.Module, inputs: tuple, output: Any) -> None:
            keep(layer, output)

        def before(module: nn.Module, inputs: tuple) -> None:
            if inputs and len(inputs[0]) == len(images):
                keep("pooled", inputs[0])

        pooled = "pooled" in self.layers
        timm_like = hasattr(model, "forward_features") and hasattr(model, "forward_head")
        with ExitStack() as hooks:
            for layer in set(self.layers) - {"pooled", "logits"}:
                hooks.enter_context(self.named[layer].register_forward_hook(partial(after, layer)))
            if pooled and timm_like and not (model._forward_hooks or model._forward_pre_hooks):
                features = model.forward_features(images)
                keep("pooled", model.forward_head(features, pre_logits=True))
                output = model.forward_head(features) if len(self.layers) > 1 else None
            else:
                for module in _classifiers(model) if pooled else ():
                    hooks.enter_context(module.register_forward_pre_hook(before))
                output = model(images)
        if "logits" in self.layers:
            keep("logits", output)
        if pooled and "pooled" not in found:
            keep("pooled", output)
        if missing := [layer for layer in self.layers if layer not in found]:
            raise InputError(f"Layer {listing(missing)} does not run when the model is evaluated.")
        return {layer: found[layer] for layer in self.layers}


def _classifiers(model: Any) -> list[nn.Module]:
    own = model.get_classifier() if hasattr(model, "get_classifier") else None
    return [own] if isinstance(own, nn.Module) else [m for m in model.modules() if isinstance(m, nn.Linear)]


def _rows(value: Any, images: int, layer: str) -> Tensor:
    """Copy at once, since a later in-place operation may overwrite the tensor."""
    while isinstance(value, tuple | list | Mapping) and len(value):
        value = value.get("logits", next(iter(value.values()))) if isinstance(value, Mapping) else value[0]
    if isinstance(value, Tensor) and value.ndim == 3 and value.shape[1] == images != len(value):
        value = value.transpose(0, 1)  # torch's own transformer layers put the tokens first
    if not isinstance(value, Tensor) or not value.ndim or len(value) % images:
        raise InputError(f"Layer {layer!r} does not give a tensor with a row for each image.")
    return value.new_empty(value.shape, dtype=float32).copy_(value).view(images, -1)
