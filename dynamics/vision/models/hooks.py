"""Read several layers of a model in one forward pass."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dynamics.core.checks import signature_of
from dynamics.core.errors import InputError, listing

from .borrowing import settings_of
from .libraries import backbones, dotted, library_of
from .libraries.library import first_tensor

_ADVICE = (
    "Give vision.load features= (--embedding): the name of the module whose output is the embedding, "
    '"output" for the model\'s own, or a function of a batch of images.'
)


class Hooks(nn.Module):
    """Map images to a float32 (image, unit) copy of each of a model's `layers`.

    ``"logits"`` is the model's output. ``"pooled"`` is its embedding: what the user's ``features`` gives; or
    that of the library's model inside it; or the input of the ``nn.Linear`` that gives the logits; or the
    output of a model without one. Any other name is a module's output, and a module that runs several
    times gives its last. With `pool`, maps and tokens are averaged over space.
    """

    def __init__(self, model: nn.Module, layers: Sequence[str], pool: bool = False) -> None:
        super().__init__()
        self.model, self.layers, self.pool = model, list(layers), pool
        self.named = dict(model.named_modules(remove_duplicate=False))
        self.features = settings_of(model).get("features")
        # For each layer, the name under which it is kept, and then the words for it and one image's shape.
        self.sources = {layer: layer for layer in layers}
        if "pooled" in layers and isinstance(self.features, str):
            self.sources["pooled"] = "logits" if self.features == "output" else self.features
        self.words = {layer: "output" if at == "logits" else at for layer, at in self.sources.items()}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._single: dict[str, torch.Size] = {}
        self._library, self._backbones = library_of(model), backbones(model)
        self._classifies: bool | None = None
        for layer in self.sources.values():
            if layer not in ("pooled", "logits", *self.named) or not layer:
                near = difflib.get_close_matches(str(layer), self.named) or dict(model.named_children())
                raise InputError(
                    f"The model has no layer {layer!r}. Use {listing(['pooled', 'logits', *near], 30)}, "
                    "or another name from its named_modules()."
                )

    def record(self) -> dict[str, dict[str, Any]]:
        """The module that each layer was read from, and the shape that it has for one image."""
        return {layer: {"module": self.words[layer], "shape": self.shapes[layer]} for layer in self.shapes}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        found = self._capture(images)
        if len(images) == 1:
            self._single = {layer: value.shape for layer, value in found.items()}
        elif not self._single and any(v.ndim == 3 and v.shape[1] == len(images) for v in found.values()):
            self(images[:1])  # torch's own transformer layers put the tokens first, which one image shows
        return {layer: self._rows(found[at], at, layer, images) for layer, at in self.sources.items()}

    def _capture(self, images: Tensor) -> dict[str, Tensor]:
        found: dict[str, Tensor] = {}
        wanted = set(self.sources.values())

        def keep(layer: str, value: Any) -> None:
            """Copy at once, since a later in-place operation may overwrite the tensor."""
            if isinstance(value := first_tensor(value), Tensor) and value.ndim:
                found[layer] = value.new_empty(value.shape, dtype=torch.float32).copy_(value.detach())

        with ExitStack() as hooks:
            for layer in wanted - {"pooled", "logits"}:
                after = partial(lambda layer, module, args, output: keep(layer, output), layer)
                hooks.enter_context(self.named[layer].register_forward_hook(after))
            if "pooled" not in wanted:
                keep("logits", self._run(images))
            elif self.features is not None:
                keep("pooled", self._own_features(images.clone()))
                if wanted - found.keys():
                    keep("logits", self._run(images))
            else:
                read = self._backbone_embedding if self._backbones else self._classifier_input
                keep("logits", read(images, partial(keep, "pooled")))
        if "pooled" in wanted - found.keys():
            raise self._no_embedding("it was not computed as a tensor when the model ran")
        if missing := sorted(wanted - found.keys()):
            raise InputError(f"Layer {listing(missing)} gives no tensor when the model is evaluated.")
        return {layer: found[layer] for layer in wanted}

    def _run(self, images: Tensor) -> Any:
        return self._library.run(self.model, images) if self._library else self.model(images)

    def _own_features(self, images: Tensor) -> Any:
        function: Any = self.features
        self.words["pooled"] = f"features={getattr(function, '__qualname__', type(function).__name__)}"
        return function(self.model, images) if takes_model(function) else function(images)

    def _backbone_embedding(self, images: Tensor, keep: Callable[[Any], None]) -> Any:
        if len(self._backbones) > 1:
            raise self._no_embedding(f"it holds several models, {listing(b.path for b in self._backbones)}")
        path, module, library = self._backbones[0]
        if settings_of(module).get("features") is not None:
            raise self._no_embedding(f"features= was given for its part {path!r}, and not for the whole")
        if (embedding := library.embedding(module)) is None:
            raise self._no_embedding("its library defines none")
        self.words["pooled"] = f"{embedding.words} of {dotted(path, embedding.path) or type(module).__name__}"
        target = module.get_submodule(embedding.path)
        with _watching(target, embedding.method, lambda *call: keep(embedding.read(*call))) as calls:
            output = self._run(images)
            if not calls and target is self.model:  # a forward() that goes its own way
                getattr(target, embedding.method)(images)
        return output

    def _classifier_input(self, images: Tensor, keep: Callable[[Any], None]) -> Any:
        if any(isinstance(module, torch.jit.ScriptModule) for module in self.named.values()):
            raise self._no_embedding("TorchScript hides its layers")
        last: list[Any] = []

        def after(name: str, module: nn.Module, args: tuple, output: Tensor) -> None:
            last[:] = (name, args[0].clone(), output.clone()) if args and _is_vector(args[0]) else ()

        with ExitStack() as hooks:
            for name, module in self.model.named_modules():
                if isinstance(module, nn.Linear):
                    hooks.enter_context(module.register_forward_hook(partial(after, name)))
            output = first_tensor(self._run(images))
        if not isinstance(output, Tensor) or not (last or _is_vector(output)):
            raise self._no_embedding("it has no classifier, and its output is not one vector for each image")
        if last and self._classifies is None:
            self._classifies = _are_logits_of(last[2], output)
        if last and not self._classifies:
            raise self._no_embedding(f"its last linear layer, {last[0]!r}, does not give its output")
        self.words["pooled"] = f"input of {last[0] or 'the model'}" if last else "output"
        keep(last[1] if last else output)
        return output

    def _no_embedding(self, reason: str) -> InputError:
        return InputError(f"The embedding of {type(self.model).__name__} is not known: {reason}. {_ADVICE}")

    def _rows(self, value: Tensor, source: str, layer: str, images: Tensor) -> Tensor:
        count, single = len(images), self._single.get(source, ())
        if value.ndim == len(single) == 3 and single[1] == 1 and value.shape[:2] == (single[0], count):
            value = value.transpose(0, 1)
        if len(value) % count:
            raise InputError(f"Layer {layer!r} does not give a tensor with a row for each image.")
        # Windowed attention lays each image's windows along the first axis.
        value = value.reshape(count, -1, *value.shape[2:]) if len(value) != count else value
        self.shapes[layer] = tuple(value.shape[1:])
        if self.pool and value.ndim > 2:
            value = value.mean(self._space(value.shape, images))
        return value.reshape(count, -1)

    def _space(self, shape: torch.Size, images: Tensor) -> tuple[int, ...]:
        """The axes of tokens, or the two neighbouring axes that have the images' proportions."""
        if len(shape) != 4:
            return tuple(range(1, len(shape) - 1))
        ratio = images.shape[2] / images.shape[3]
        first, last = (abs(tall - ratio * wide) for tall, wide in (shape[2:], shape[1:3]))
        said_last = any("NHWC" in str(getattr(part.module, "output_fmt", "")) for part in self._backbones)
        return (1, 2) if last < first or (last == first and said_last) else (2, 3)


def takes_model(function: Callable) -> bool:
    """Whether ``features`` is a function of (model, images), and not of the images alone."""
    try:
        parameters = signature_of(function).parameters.values()
    except TypeError, ValueError:
        return False
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2


@contextmanager
def _watching(module: nn.Module, method: str, notice: Callable[[tuple, Any], None]) -> Iterator[list[bool]]:
    """A forward hook for any method. Gives a list with an entry for each call."""
    own, original, calls = vars(module).get(method), getattr(module, method), []

    def watched(*args: Any, **kwargs: Any) -> Any:
        output = original(*args, **kwargs)
        notice(args, output)
        calls.append(True)
        return output

    vars(module)[method] = watched
    try:
        yield calls
    finally:
        del vars(module)[method]
        vars(module).update({method: own} if own else {})


def _is_vector(value: Tensor) -> bool:
    return sum(side > 1 for side in value.shape[1:]) <= 1


def _are_logits_of(logits: Tensor, output: Tensor) -> bool:
    """Whether `output` is `logits`, as they are or turned into probabilities."""
    if output.numel() != logits.numel():
        return False
    logits = logits.reshape(len(logits), -1)
    forms = (logits, logits.softmax(1), logits.log_softmax(1), logits.sigmoid())
    return any(torch.allclose(form, output.to(form).reshape(form.shape), equal_nan=True) for form in forms)
