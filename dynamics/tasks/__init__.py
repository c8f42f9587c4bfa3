"""What is learned: tasks from arrays, tables and generators."""

from importlib import import_module

import lazy_loader

_lazy, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted([*_names, "teacher"])


def __getattr__(name: str) -> object:
    # A teacher is a network, so it lives a layer above this package.
    return import_module("dynamics.networks.teachers").teacher if name == "teacher" else _lazy(name)


def __dir__() -> list[str]:
    return __all__
