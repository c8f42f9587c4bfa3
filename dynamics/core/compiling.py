"""numba's compiler, with its cache on disk wherever one can be written."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], *signature: Any, **options: Any) -> Callable[..., Any]:
    """``numba.njit`` of `function`, which releases the interpreter lock and divides as numpy does."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(*signature, cache=True, **options)(function)
    except (RuntimeError, OSError):  # neither the package's folder nor the user's cache can be written
        return numba.njit(*signature, **options)(function)
