"""Formulas that apply to each entry of some blocks alike, compiled from sympy and kept on disk."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from dynamics import networks
from dynamics.core.processor import VECTOR_BYTES

from .native import native
from .tiles import INT32, INT64, LENGTH, OPERANDS, map_signature
from .workspace import UNROLL, Formula


@functools.cache
def _sources() -> str:
    folders = (
        (Path(__file__).parent, "maps formulas vector_math tiles workspace"),
        (Path(networks.__file__).parent, "expressions activations losses"),
    )
    return "".join(
        (folder / f"{name}.py").read_text("utf-8") for folder, names in folders for name in names.split()
    )


@functools.cache
def _compiled(formula: Formula, dtype: str) -> Callable[[], int]:
    """A function that gives the address of the formula's code. Only a miss in the disk cache loads sympy."""
    key = f"{formula.build.__name__}{formula[1:]}{_sources()}"
    return native(map_signature, functools.partial(_define, formula), dtype, key)


def address(formula: Formula, dtype: str) -> int:
    """Where the code of a formula lies in this process."""
    return _compiled(formula, dtype)()


def _define(formula: Formula, function: ir.Function, scalar: ir.Type) -> None:
    from .vector_math import VectorMath

    builder, (work, row) = ir.IRBuilder(function.append_basic_block()), function.args
    # Several registers go through the formula side by side, since each step waits for the one before.
    math = VectorMath(
        builder, scalar, UNROLL * VECTOR_BYTES // (4 if isinstance(scalar, ir.FloatType) else 8)
    )
    length, *offsets = (
        builder.zext(builder.load(builder.gep(row, [INT64(field)])), INT64)
        for field in (LENGTH, *range(OPERANDS, OPERANDS + len(formula.blocks) + len(formula.scalars)))
    )
    places = {
        name: builder.gep(work, [offset])
        for name, offset in zip((*formula.blocks, *formula.scalars), offsets, strict=True)
    }
    results, known = formula.build(*formula.arguments), {}
    for name in formula.scalars:
        one = builder.insert_element(math.vector(ir.Undefined), builder.load(places[name]), INT32(0))
        known[name] = builder.shuffle_vector(one, one, ir.VectorType(INT32, math.width)([0] * math.width))
    translator = _Translator(math, known)
    for result in results.values():
        translator.hoist(result)
    with cgutils.for_range(builder, length) as loop:
        pointers = {
            name: builder.gep(builder.bitcast(places[name], math.vector.as_pointer()), [loop.index])
            for name in formula.blocks
        }
        translator.symbols = known | {
            name: builder.load(pointer, align=VECTOR_BYTES) for name, pointer in pointers.items()
        }
        values = {name: translator(result) for name, result in results.items() if name not in formula.last}
        translator.rebind(values)
        for name, value in (values | {name: translator(results[name]) for name in formula.last}).items():
            builder.store(value, pointers[name], align=VECTOR_BYTES)
    builder.ret_void()


class _Translator:
    """Turns sympy expressions into vector code, each subexpression once."""

    def __init__(self, math: Any, scalars: dict[str, ir.Value]) -> None:
        self.math, self.symbols, self.scalars = math, scalars, set(scalars)
        self.done: dict[Any, ir.Value] = {}

    def _fixed(self, part: Any) -> bool:
        return {symbol.name for symbol in part.free_symbols} <= self.scalars

    def _factors(self, product: Any) -> tuple[Any, list[Any]]:
        """The part of a product that is the same for every entry, and its other factors."""
        return product.func(*filter(self._fixed, product.args)), [
            one for one in product.args if not self._fixed(one)
        ]

    def hoist(self, part: Any) -> None:
        """Write the code for whatever depends on the scalars alone, which then stands before the loop."""
        if self._fixed(part) and getattr(part, "is_scalar", False) and not part.is_Boolean:
            self(part)
            return
        if part.is_Mul:
            self(self._factors(part)[0])
        for inner in part.args:
            self.hoist(inner)

    def rebind(self, symbols: dict[str, ir.Value]) -> None:
        """Give some symbols new values, and forget what was made of the old."""
        self.symbols = self.symbols | symbols
        self.done = {
            part: value
            for part, value in self.done.items()
            if not symbols.keys() & {one.name for one in part.free_symbols}
        }

    def __call__(self, part: Any) -> ir.Value:
        if part not in self.done:
            self.done[part] = self._translated(part)
        return self.done[part]

    def _translated(self, part: Any) -> ir.Value:
        math, name = self.math, type(part).__name__
        if part.is_Symbol:
            return self.symbols[part.name]
        if part.is_Relational:
            return math.compare(self(part.lhs), part.rel_op, self(part.rhs))
        if name in ("And", "Or"):
            return functools.reduce(getattr(math.builder, f"{name.lower()}_"), map(self, part.args))
        if name == "Piecewise":
            value = math.of(float("nan"))
            for branch, condition in reversed(part.args):
                value = (
                    math.where(self(condition), self(branch), value)
                    if condition.free_symbols
                    else self(branch)
                )
            return value
        if not part.free_symbols:
            return math.of(float(part))
        if part.is_Add:
            return functools.reduce(math.add, map(self, part.args))
        if part.is_Mul:
            return self._product(part)
        if part.is_Pow:
            return self._power(*part.args)
        return math.function(name, self(part.args[0]))

    def _product(self, part: Any) -> ir.Value:
        """All the divisors share one division."""
        fixed, factors = (1, list(part.args)) if self._fixed(part) else self._factors(part)
        divisors = [one.base**-one.exp for one in factors if one.is_Pow and one.exp.is_negative]
        above = [one for one in factors if not (one.is_Pow and one.exp.is_negative)] + (
            [] if fixed == 1 else [fixed]
        )
        value = functools.reduce(self.math.mul, map(self, above)) if above else 1
        return (
            self.math.div(value, functools.reduce(self.math.mul, map(self, divisors)))
            if divisors
            else self.math.of(value)
        )

    def _power(self, base: Any, power: Any) -> ir.Value:
        math = self.math
        if power.is_negative:
            return math.div(1, self(base**-power))
        if power.is_number and float(power).is_integer():
            half = self(base ** (int(power) // 2)) if int(power) > 3 else self(base)
            square = math.mul(half, half) if int(power) > 1 else math.of(1)
            return math.mul(square, self(base)) if int(power) % 2 else square
        if power.is_number and float(2 * power).is_integer():
            root = math.intrinsic("sqrt", self(base))
            return math.mul(root, self(base ** int(power))) if int(power) else root
        from sympy import log

        return math.exp(math.mul(self(power), self(log(base))))
