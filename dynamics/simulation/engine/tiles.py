"""Vector code for one tile of a matrix product.

numba cannot keep a block of sums in registers unless the sizes are compile-time constants, and compiling
for each network takes seconds. So every tile size is emitted here once, in LLVM's portable vector types,
and any network is a table of such tiles. Every sum runs in the order of its index, whatever the tile or
layout, so a run gives the same bits however it is scheduled.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dynamics.core.processor import OUTER_VECTORS, ROW_VECTORS, TILE_ROWS, TILE_VECTORS, VECTOR_BYTES, X86

from .workspace import Finish

# The columns of a table of tiles. A row is one cache line of int32.
(
    KIND, FINISH, FACTORS, DEPTH,
    OUT, OUT_DOWN, START, START_DOWN, OTHER, OTHER_DOWN,
    LEFT, LEFT_DOWN, LEFT_ACROSS, RIGHT, RIGHT_DOWN, RIGHT_ACROSS,
) = range(16)  # fmt: skip
FIELDS = 16
OUTER = LEFT_DOWN  # which a tile of one row does not need
# The columns of a MAP row: the two halves of its code's address, its length, and its operands.
ADDRESS, LENGTH, OPERANDS = 1, 3, 4

# A REPEAT row runs the START rows before it DEPTH times more, each time LEFT and RIGHT further into the factors.
# The table of a long sum is then no longer than that of a short one.
TRANSPOSE, REPEAT, MAP = range(3)
# A SPREAD row takes FACTORS rows of DEPTH entries: whole vectors of runs, or else single numbers.
SPREAD, FIRST_TILE = 3, 7

INT32, INT64 = ir.IntType(32), ir.IntType(64)


def spread_kind(broadcast: bool, largest: bool) -> int:
    return SPREAD + 2 * broadcast + largest


def tile_kind(broadcast: Any, rows: Any, vectors: Any) -> Any:
    """The number of the code for this tile. With `broadcast`, an entry of the left factor is a scalar.

    0 `rows` stands for one row with an outer product.
    """
    return FIRST_TILE + (broadcast * (TILE_ROWS + 1) + rows) * ROW_VECTORS + vectors - 1


def most_vectors(rows: int) -> int:
    return {0: OUTER_VECTORS, 1: ROW_VECTORS}.get(rows, TILE_VECTORS)


def map_signature(scalar: ir.Type) -> ir.FunctionType:
    """The workspace and the row of the table."""
    return ir.FunctionType(ir.VoidType(), [scalar.as_pointer(), INT32.as_pointer()])


def transposed(builder: ir.IRBuilder, lines: list[ir.Value]) -> list[ir.Value]:
    """A square of vectors, turned. Each round swaps one bit of the row number with that bit of the column number."""
    width = len(lines)
    for bit in (1 << place for place in range(width.bit_length() - 1)):
        orders = [
            [(column & ~bit) + side + width * bool(column & bit) for column in range(width)]
            for side in (0, bit)
        ]
        lines = [
            builder.shuffle_vector(
                lines[row & ~bit], lines[row | bit], ir.VectorType(INT32, width)(orders[bool(row & bit)])
            )
            for row in range(width)
        ]
    return lines


class _Emitter:
    """Writes the code for one row of the table."""

    def __init__(self, builder: ir.IRBuilder, scalar: ir.Type, index: ir.Value) -> None:
        self.work, self.table, _, _, *self.shifts = builder.function.args
        self.builder, self.index = builder, index
        self.row = self.moved(self.table, index, FIELDS)
        bits = 64 if isinstance(scalar, ir.DoubleType) else 32
        self.width = VECTOR_BYTES * 8 // bits
        self.vector = ir.VectorType(scalar, self.width)
        signature = ir.FunctionType(self.vector, [self.vector] * 3)
        self.fma = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.fmuladd.v{self.width}f{bits}"
        )

    def field(self, column: int) -> ir.Value:
        return self.builder.zext(self.builder.load(self.builder.gep(self.row, [INT64(column)])), INT64)

    def pointer(self, column: int) -> ir.Value:
        return self.builder.gep(self.work, [self.field(column)])

    def moved(self, pointer: ir.Value, stride: ir.Value, count: ir.Value | int) -> ir.Value:
        return self.builder.gep(
            pointer, [self.builder.mul(stride, INT64(count) if isinstance(count, int) else count)]
        )

    def grid(self, column: int, rows: int, vectors: int) -> Iterator[ir.Value]:
        """Pointers to a tile's vectors, row by row. The row stride is in the next column of the table."""
        corner, down = self.pointer(column), self.field(column + 1)
        for row, vector in product(range(rows), range(vectors)):
            yield self.moved(self.moved(corner, down, row), INT64(self.width), vector)

    def load(self, pointer: ir.Value) -> ir.Value:
        return self.builder.load(self.builder.bitcast(pointer, self.vector.as_pointer()), align=VECTOR_BYTES)

    def put(self, value: ir.Value, pointer: ir.Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, self.vector.as_pointer()), align=VECTOR_BYTES)

    def store(self, values: list[ir.Value], rows: int, vectors: int) -> None:
        for value, pointer in zip(values, self.grid(OUT, rows, vectors), strict=True):
            self.put(value, pointer)

    def shuffle(self, first: ir.Value, second: ir.Value, order: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(
            first, second, ir.Constant(ir.VectorType(INT32, self.width), order)
        )

    def splat(self, pointer: ir.Value) -> ir.Value:
        one = self.builder.insert_element(self.vector(ir.Undefined), self.builder.load(pointer), INT32(0))
        return self.shuffle(one, one, [0] * self.width)

    def cases(self, column: int, bodies: dict[int, Callable[[], None]]) -> None:
        """Branch on a column of the table."""
        builder = self.builder
        done = builder.append_basic_block()
        switch = builder.switch(self.field(column), done)
        for value, body in bodies.items():
            block = builder.append_basic_block()
            switch.add_case(INT64(int(value)), block)
            builder.position_at_end(block)
            body()
            builder.branch(done)
        builder.position_at_end(done)

    @contextmanager
    def rolled_loop(self, count: ir.Value) -> Iterator[Any]:
        """A loop that LLVM may not unroll, which would spill the tile's pointers to the stack."""
        module = self.builder.module
        with cgutils.for_range(self.builder, count) as loop:
            yield loop
            body = self.builder.block
        hint = module.add_metadata([f"loop {len(module.metadata)}"])
        hint.operands = (
            hint,
            module.add_metadata(["llvm.loop.unroll.disable"]),
        )  # LLVM wants it to name itself
        body.terminator.set_metadata("llvm.loop", hint)

    def any_kind(self) -> None:
        bodies: dict[int, Callable[[], None]] = {
            TRANSPOSE: self.transpose,
            REPEAT: self.repeat,
            MAP: self.map,
        }
        for broadcast in (False, True):
            bodies |= {
                spread_kind(broadcast, largest): partial(self.spread, broadcast, largest)
                for largest in (False, True)
            }
            for rows in range(TILE_ROWS + 1):
                for vectors in range(1, most_vectors(rows) + 1):
                    bodies[tile_kind(broadcast, rows, vectors)] = partial(
                        self.multiply, broadcast, rows, vectors
                    )
        self.cases(KIND, bodies)

    def multiply(self, broadcast: bool, rows: int, vectors: int) -> None:
        builder, outer, rows = self.builder, not rows, rows or 1
        added = [
            self.load(self.moved(self.pointer(OUTER), INT64(self.width), at)) for at in range(vectors * outer)
        ]
        cells = [
            cgutils.alloca_once_value(builder, self.load(pointer))
            for pointer in self.grid(START, rows, vectors)
        ]
        left, right = map(self.moved, map(self.pointer, (LEFT, RIGHT)), self.shifts, (1, 1), strict=True)
        left_down, left_across, right_down = map(self.field, (LEFT_DOWN, LEFT_ACROSS, RIGHT_DOWN))
        right_across = INT64(self.width) if broadcast or outer else self.field(RIGHT_ACROSS)
        with self.rolled_loop(self.field(DEPTH)) as loop:
            column, line = (
                self.moved(left, left_across, loop.index),
                self.moved(right, right_down, loop.index),
            )
            places = [self.moved(line, right_across, vector) for vector in range(vectors)]
            rights = [self.load(place) for place in places[: 0 if outer else None]]
            for row in range(rows):
                entry = (self.splat if broadcast else self.load)(self.moved(column, left_down, row))
                for at, cell in enumerate(cells[row * vectors : (row + 1) * vectors]):
                    factor = self.load(places[at]) if outer else rights[at]
                    builder.store(builder.call(self.fma, [entry, factor, builder.load(cell)]), cell)
                    if outer:
                        self.put(builder.call(self.fma, [entry, added[at], factor]), places[at])
        sums = [builder.load(cell) for cell in cells]
        self.cases(
            FINISH,
            {finish: partial(self.finish, finish, sums, rows, vectors) for finish in Finish},
        )

    def finish(self, finish: Finish, sums: list[ir.Value], rows: int, vectors: int) -> None:
        """Each vector is stored before the next is touched, since no register is left to hold a second."""
        builder, zero = self.builder, self.vector(None)
        if finish == Finish.MIX:
            alpha, beta = (self.splat(self.moved(self.pointer(FACTORS), INT64(1), place)) for place in (0, 1))
        for value, other, out in zip(
            sums, *(self.grid(column, rows, vectors) for column in (OTHER, OUT)), strict=True
        ):
            if finish == Finish.RECTIFY:  # written so that NaN passes through
                value = builder.select(builder.fcmp_ordered("<", value, zero), zero, value)
            elif finish in (Finish.GATE, Finish.GATE_INTO):
                # Bits, since LLVM makes a masked store of a choice, and that is slow on AMD's processors.
                bits = ir.VectorType(ir.IntType(VECTOR_BYTES * 8 // self.width), self.width)
                gate = builder.sext(builder.fcmp_ordered(">", self.load(other), zero), bits)
                value = builder.bitcast(builder.and_(builder.bitcast(value, bits), gate), self.vector)
                value = builder.fadd(self.load(out), value) if finish == Finish.GATE_INTO else value
            elif finish == Finish.SCALE:
                value = builder.fmul(value, self.load(other))
            elif finish == Finish.SCALE_INTO:
                value = builder.call(self.fma, [value, self.load(other), self.load(out)])
            elif finish == Finish.MIX:
                value = builder.fmul(alpha, builder.call(self.fma, [beta, self.load(other), value]))
            self.put(value, out)

    def transpose(self) -> None:
        self.store(
            transposed(self.builder, [self.load(pointer) for pointer in self.grid(START, self.width, 1)]),
            self.width,
            1,
        )

    def map(self) -> None:
        builder = self.builder
        code = builder.or_(self.field(ADDRESS), builder.shl(self.field(ADDRESS + 1), INT64(32)))
        builder.call(
            builder.inttoptr(code, map_signature(self.vector.element).as_pointer()), [self.work, self.row]
        )

    def spread(self, broadcast: bool, largest: bool) -> None:
        """Single numbers go a vector's width of rows at a time, so that their sums do not wait for each other."""
        builder, together = self.builder, self.width if broadcast else 1
        load, step = (builder.load, INT64(1)) if broadcast else (self.load, INT64(self.width))
        down, columns = self.field(OUT_DOWN), self.field(DEPTH)
        with self.rolled_loop(self.field(FACTORS)) as group:
            top = builder.mul(group.index, INT64(together))
            sources, outs = (
                [self.moved(self.moved(self.pointer(field), down, top), down, row) for row in range(together)]
                for field in (START, OUT)
            )
            cells = [cgutils.alloca_once_value(builder, load(source)) for source in sources]
            with self.rolled_loop(builder.sub(columns, INT64(1))) as loop:
                for cell, source in zip(cells, sources, strict=True):
                    old, new = (
                        builder.load(cell),
                        load(self.moved(builder.gep(source, [step]), step, loop.index)),
                    )
                    larger = builder.select(builder.fcmp_ordered(">", new, old), new, old)
                    builder.store(larger if largest else builder.fadd(old, new), cell)
            totals = [self.splat(cell) if broadcast else builder.load(cell) for cell in cells]
            with self.rolled_loop(self.field(OTHER)) as loop:
                for total, out in zip(totals, outs, strict=True):
                    self.put(total, self.moved(out, INT64(self.width), loop.index))

    def repeat(self) -> None:
        builder = self.builder
        first = builder.sub(self.index, self.field(START))
        with cgutils.for_range(builder, builder.add(self.field(DEPTH), INT64(1)), start=INT64(1)) as loop:
            shifts = [builder.mul(loop.index, self.field(column)) for column in (LEFT, RIGHT)]
            builder.call(builder.function, [self.work, self.table, first, self.index, *shifts])


def _define(function: ir.Function, scalar: ir.Type) -> None:
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    first, last = function.args[2:4]
    with cgutils.for_range(builder, last, start=first) as loop:
        _Emitter(builder, scalar, loop.index).any_kind()
    builder.ret_void()


def _signature(scalar: ir.Type) -> ir.FunctionType:
    """The workspace, the table, its first and last row, and the shifts of a REPEAT."""
    return ir.FunctionType(ir.VoidType(), [scalar.as_pointer(), INT32.as_pointer(), *[INT64] * 4])


@intrinsic
def tile_code(typing: Any, work: Any) -> Any:
    """The address of the tiles' code for a buffer of this type. Handing it round keeps to one compiled copy."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        scalar = context.get_value_type(work.dtype)
        function = ir.Function(builder.module, _signature(scalar), "run_tiles")
        _define(function, scalar)
        return builder.ptrtoint(function, INT64)

    return types.int64(work), generate


@intrinsic
def run_tiles(typing: Any, code: Any, work: Any, table: Any, first: Any, last: Any) -> Any:
    """Carry out rows `first` to `last` of a table on a vector-aligned buffer, with `tile_code`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        arrays = [context.make_array(signature.args[at])(context, builder, values[at]).data for at in (1, 2)]
        function = builder.inttoptr(values[0], _signature(context.get_value_type(work.dtype)).as_pointer())
        builder.call(function, [*arrays, *values[3:], INT64(0), INT64(0)])

    return types.void(code, work, table, types.int64, types.int64), generate


@intrinsic
def swap_float_mode(typing: Any, mode: Any) -> Any:
    """Set x86's floating-point control register and return its old value. Other CPUs need nothing."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        old, new = (cgutils.alloca_once_value(builder, values[0]) for _ in range(2))
        for name, cell in (("stmxcsr", old), ("ldmxcsr", new)) if X86 else ():
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(cell, cgutils.voidptr_t)])
        return builder.load(old)

    return types.uint32(types.uint32), generate
