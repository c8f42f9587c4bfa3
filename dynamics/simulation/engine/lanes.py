"""Moving numbers between the lanes of vectors, where each lane is a run, and arrays with a row for each run."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dynamics.core.processor import VECTOR_BYTES

from .tiles import INT64, transposed


def _vector(context: Any, work: Any) -> ir.VectorType:
    return ir.VectorType(context.get_value_type(work.dtype), VECTOR_BYTES * 8 // work.dtype.bitwidth)


def _data(context: Any, builder: ir.IRBuilder, signature: Any, values: Any, place: int) -> ir.Value:
    return context.make_array(signature.args[place])(context, builder, values[place]).data


@intrinsic
def into_lanes(typing: Any, work: Any, target: Any, source: Any, starts: Any, first: Any, count: Any) -> Any:
    """For up to a vector of columns, work[target + column × width + lane] = source[starts[lane] + first + column].

    A whole vector is read from each start, so `source` must be padded.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        vector = _vector(context, work)
        space, numbers, places = (_data(context, builder, signature, values, place) for place in (0, 2, 3))
        rows = (
            builder.gep(numbers, [builder.add(builder.load(builder.gep(places, [INT64(lane)])), values[4])])
            for lane in range(vector.count)
        )
        lines = transposed(
            builder, [builder.load(builder.bitcast(row, vector.as_pointer()), align=1) for row in rows]
        )
        out = builder.bitcast(builder.gep(space, [values[1]]), vector.as_pointer())
        for column, line in enumerate(lines):
            with builder.if_then(builder.icmp_signed(">", values[5], INT64(column)), likely=True):
                builder.store(line, builder.gep(out, [INT64(column)]), align=VECTOR_BYTES)

    return types.void(work, types.int64, source, starts, types.int64, types.int64), generate


@intrinsic
def out_of_lanes(typing: Any, work: Any, places: Any, first: Any, address: Any, stride: Any) -> Any:
    """The vectors at a vector's width of `places`, from the `first` on, to rows that lie `stride` bytes apart."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        vector = _vector(context, work)
        space, index = (_data(context, builder, signature, values, place) for place in (0, 1))
        offsets = (
            builder.zext(builder.load(builder.gep(index, [builder.add(values[2], INT64(at))])), INT64)
            for at in range(vector.count)
        )
        lines = [
            builder.load(
                builder.bitcast(builder.gep(space, [offset]), vector.as_pointer()), align=VECTOR_BYTES
            )
            for offset in offsets
        ]
        for lane, line in enumerate(transposed(builder, lines)):
            row = builder.add(values[3], builder.mul(values[4], INT64(lane)))
            builder.store(line, builder.inttoptr(row, vector.as_pointer()), align=1)

    return types.void(work, places, *[types.int64] * 3), generate


@intrinsic
def store_at(typing: Any, address: Any, value: Any) -> Any:
    """Write one number at an address."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.inttoptr(values[0], values[1].type.as_pointer()))

    return types.void(types.int64, value), generate
