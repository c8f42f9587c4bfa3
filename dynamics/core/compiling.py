"""numba's compiler, with its cache on disk wherever one can be written."""

import hashlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from . import processor


def compiled(function: Any, *signature: Any, key: str = "", **options: Any) -> Callable[..., Any]:
    """``numba.njit`` of `function`, which releases the interpreter lock and divides as numpy does.

    numba names its cache files after the function, and watches only the function's own file. So each CPU and
    `key` gets a name of its own: that keeps out stale code, and keeps processes that compile different things
    at once from writing to one file.
    """
    digest = hashlib.sha256(f"{key}{processor.NAME}{processor.FEATURES}".encode()).hexdigest()[:12]
    own = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    own.__qualname__ = f"{function.__name__}_{digest}"
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(*signature, cache=True, **options)(own)
    except RuntimeError, OSError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(*signature, **options)(own)
