"""The exact theory of linear networks: derivations, their numerical forms, and what follows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
