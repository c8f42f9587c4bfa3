"""Probe and train vision networks. Needs the ``vision`` extra."""

from importlib import import_module
from importlib.util import find_spec

import lazy_loader

from dynamics.core.errors import MissingExtraError

try:
    for _name in ("torch", "torchvision", "timm", "safetensors", "PIL"):
        if find_spec(_name) is None:
            import_module(_name)
except ImportError as error:
    raise MissingExtraError(
        f"dynamics.vision needs the vision extra, and {_name} is missing. The package is not on PyPI, so "
        'install it from its folder with  pip install ".[vision]"  or from its repository with  '
        'pip install "learning-dynamics[vision] @ git+URL"',
        name=_name,
    ) from error

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
