"""What each library says about its own models: their preprocessing, their embedding and their stages."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from .library import Library
from .open_clip_models import OpenClip
from .timm_models import Timm
from .transformers_models import Transformers

LIBRARIES: tuple[Library, ...] = (Transformers(), OpenClip(), Timm())


class Backbone(NamedTuple):
    """A library's model, and its name within the module that holds it."""

    path: str
    module: nn.Module
    library: Library


def library_of(module: nn.Module) -> Library | None:
    """The library that made this very module, if it is a known one."""
    return next((library for library in LIBRARIES if library.owns(module)), None)


def backbones(model: nn.Module) -> list[Backbone]:
    """The libraries' models at any depth of wrapping."""
    return [
        Backbone(path, module, library)
        for path, module in outermost(model, library_of).items()
        if (library := library_of(module))
    ]


def outermost(model: nn.Module, test: Callable[[nn.Module], object]) -> dict[str, nn.Module]:
    """The modules that pass `test` and lie in no other that does, by name."""
    if test(model):
        return {"": model}
    return {
        dotted(name, path): module
        for name, child in model.named_children()
        for path, module in outermost(child, test).items()
    }


def dotted(*names: str) -> str:
    """Join the names of nested modules, of which the outermost is empty."""
    return ".".join(filter(None, names))
