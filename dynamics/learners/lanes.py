"""A numba number that holds one value for each of several sets of parameters.

A kernel is written as plain loops over one learner, and each operation then serves `WIDTH` learners. Arrays
outside a kernel have those on their last axis.
"""

import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_cast, models, overload, register_model
from numba.np.arrayobj import populate_array

from dynamics.core.compiling import compiled
from dynamics.simulation.engine import vector_math

WIDTH = 16  # several registers, since each step of a learner waits for the one before
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


_LANES = _Lanes("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@lower_cast(types.Number, _Lanes)
def _broadcast(context: Any, builder: ir.IRBuilder, kind: Any, _: Any, value: ir.Value) -> ir.Value:
    place = ir.IntType(32)
    one = builder.insert_element(
        _VECTOR(ir.Undefined), context.cast(builder, value, kind, types.float64), place(0)
    )
    return builder.shuffle_vector(one, one, ir.VectorType(place, WIDTH)([0] * WIDTH))


def _function(count: int, write: Callable[..., ir.Value]) -> Any:
    """A function of `count` numbers, for kernels, whose code is ``write(math, *numbers)``."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return write(vector_math.VectorMath(builder, ir.DoubleType(), WIDTH), *values)

    typed = _LANES(*[_LANES] * count), generate
    forms = {1: lambda _, a: typed, 2: lambda _, a, b: typed, 4: lambda _, a, b, c, d: typed}
    return intrinsic(forms[count])


def _operator(name: str, *symbols: Any) -> None:
    function = _function(2, lambda math, a, b: getattr(math, name)(a, b))
    for symbol in symbols:
        overload(symbol, inline="always")(
            lambda a, b: (lambda a, b: function(a, b)) if _LANES in (a, b) else None
        )


_operator("add", operator.add, operator.iadd)
_operator("sub", operator.sub, operator.isub)
_operator("mul", operator.mul, operator.imul)
_operator("div", operator.truediv, operator.itruediv)

exp = _function(1, lambda math, x: math.exp(x))
log = _function(1, lambda math, x: math.log(x))
logistic = _function(1, lambda math, x: math.logistic(x))
sqrt = _function(1, lambda math, x: math.intrinsic("sqrt", x))
# If the first is NaN, these two give the second.
larger = _function(2, lambda math, a, b: math.where(math.compare(a, ">", b), a, b))
smaller = _function(2, lambda math, a, b: math.where(math.compare(a, "<", b), a, b))
if_above = _function(4, lambda math, a, b, yes, no: math.where(math.compare(a, ">", b), yes, no))


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """A contiguous (..., WIDTH) array of floats as a (...) array of these numbers."""
    if array.layout != "C" or array.dtype != types.float64:
        return None
    kind = types.Array(_LANES, array.ndim - 1, "C", aligned=False)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        old, new = (
            context.make_array(array)(context, builder, values[0]),
            context.make_array(kind)(context, builder),
        )
        shape, strides = (
            [builder.extract_value(part, axis) for axis in range(kind.ndim)]
            for part in (old.shape, old.strides)
        )
        populate_array(new, builder.bitcast(old.data, new.data.type), shape, strides, 8 * WIDTH, old.meminfo)
        context.nrt.incref(builder, array, values[0])
        return new._getvalue()

    return kind(array), generate


def kernel(function: Any) -> Callable[..., Any]:
    """Compile a function that works on lanes."""
    return compiled(
        function, key="".join(Path(name).read_text("utf-8") for name in (__file__, vector_math.__file__))
    )


def packed(values: np.ndarray) -> np.ndarray:
    """(..., draw) as (group, ..., WIDTH). The last draw fills up the last group."""
    count = values.shape[-1]
    if count % WIDTH:
        values = values[..., np.minimum(np.arange(count + -count % WIDTH), count - 1)]
    return np.ascontiguousarray(np.moveaxis(values.reshape(*values.shape[:-1], -1, WIDTH), -2, 0), float)


def unpacked(values: np.ndarray, count: int) -> np.ndarray:
    """Undo `packed`, for this many draws."""
    return np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)[..., :count]
