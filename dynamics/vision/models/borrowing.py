"""Use someone else's model, and leave it as it was."""

import copy
import operator
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from torch import nn

_IN_USE: WeakKeyDictionary[nn.Module, threading.RLock] = WeakKeyDictionary()


def settings_of(model: nn.Module) -> dict[str, Any]:
    """What this very module states about itself. `load` adds to timm's settings, under the same attribute."""
    return dict(vars(model).get("pretrained_cfg") or {})


def with_settings(model: nn.Module, **settings: Any) -> nn.Module:
    """A twin that shares every weight, so that new settings stay off the caller's object."""
    twin = copy.copy(model)
    vars(twin).update(pretrained_cfg=settings_of(model) | settings, _twin_of=_original(model))
    return twin


def unwrapped(model: Any) -> nn.Module:
    """The model inside torch.compile and the data-parallel wrappers."""
    parallel = nn.DataParallel | nn.parallel.DistributedDataParallel
    while isinstance(model, parallel) or "_orig_mod" in model._modules:
        model = model.module if isinstance(model, parallel) else model._orig_mod
    return model


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Borrow a model in evaluation mode. Each module gets back its mode, its attributes and its caches.

    The flag is set directly, since ``eval()`` can be overridden to change weights, as LoRA layers do. So
    the caches that ``train()`` would have emptied, such as LeViT's, have to be put back here.
    """
    with _IN_USE.setdefault(_original(model), threading.RLock()):
        modules = list(dict.fromkeys([*model.modules(), _original(model)]))
        training = [module for module in modules if module.training]
        saved = [
            (held, held.copy())
            for module in modules
            if "_initialize_hook" not in vars(module)  # a lazy module's first call must last
            for held in (vars(module), *vars(module).values())
            if type(held) in (dict, list)
        ]
        try:
            for module in training:
                module.training = False
            yield
        finally:
            for module in training:
                module.training = True
            for held, before in saved:
                _restore(held, before)


def _original(model: nn.Module) -> nn.Module:
    return vars(model).get("_twin_of", model)


def _restore(held: Any, before: Any) -> None:
    if isinstance(held, list):
        held[:] = before
    elif len(held) != len(before) or not all(map(operator.is_, held.values(), before.values(), strict=True)):
        held.update(before)
        for key in held.keys() - before.keys():
            del held[key]
