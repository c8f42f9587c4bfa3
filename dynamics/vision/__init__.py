"""Probe and train vision networks. Needs the ``vision`` extra."""

from importlib import import_module
from importlib.util import find_spec

import lazy_loader

from dynamics.core.errors import MissingExtraError

_lazy, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def require_extra() -> None:
    """Say how to install torch and its companions, if one is missing."""
    for name in ("torch", "torchvision", "timm", "safetensors", "PIL"):
        try:
            if find_spec(name) is None:
                import_module(name)
        except ImportError as error:
            raise MissingExtraError(
                f"dynamics.vision needs the vision extra, and {name} is missing. The package is not on PyPI, so "
                'install it from its folder with  pip install ".[vision]"  or from its repository with  '
                'pip install "learning-dynamics[vision] @ git+URL"',
                name=name,
            ) from error


def __getattr__(name: str) -> object:
    try:
        return _lazy(name)
    except ImportError:
        require_extra()
        raise
