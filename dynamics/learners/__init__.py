"""The learners that can be fitted to people, and the rules by which their outputs become responses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
