"""Functions that are written in LLVM's own language and compiled by numba."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dynamics.core.compiling import compiled


def _address() -> int:
    return _code()  # type: ignore[name-defined]  # noqa: F821


def native(
    signature: Callable[[ir.Type], ir.FunctionType],
    define: Callable[[ir.Function, ir.Type], None],
    dtype: str,
    key: str,
) -> Callable[[], int]:
    """Give a function that returns the address of the code, which lives as long as that function does.

    The code is kept on disk under `key`, and `define` is only called if it is not there yet.
    """

    @intrinsic
    def code(typing: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
            scalar = context.get_value_type(getattr(numba, dtype))
            function = ir.Function(builder.module, signature(scalar), "native")
            function.linkage = "internal"
            define(function, scalar)
            return builder.ptrtoint(function, ir.IntType(64))

        return types.int64(), generate

    function = FunctionType(_address.__code__, {"__name__": __name__, "_code": code})
    return compiled(function, types.int64(), key=dtype + key, no_cfunc_wrapper=True)
