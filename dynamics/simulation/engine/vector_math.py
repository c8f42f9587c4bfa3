"""Elementary functions on LLVM vectors, by polynomials. The C library's take one number at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import mpmath
from llvmlite import ir
from numba.core import cgutils

from dynamics.core.processor import FUSED

_ERF_END, _ERF_CENTRE = 6.0, 2.5  # erf is 1 beyond the first, and its polynomial is in (x − c) / (x + c)
# For float64 and float32: the number of terms with which each polynomial reaches rounding error.
_TERMS = {"exp": (10, 5), "atanh": (11, 5), "sin": (9, 5), "erf": (22, 9)}
# Constants in parts, of which the first are short, so that their products with a whole number are exact.
_LN_2 = (6.93147180369123816490e-1, 1.90821492927058770002e-10), (0.693359375, -2.12194440e-4)
_PI = (
    (3.14159265346825122833, 1.21542010126079319532e-10, 4.04453249759190126308e-21),
    (3.140625, 9.67502593994140625e-4, 1.509957990978376432e-7),
)
# The even and odd terms of Padé's approximant to exp, highest first.
_PADE = (((1 / 665280, 1 / 792, 5 / 44, 1), (1 / 15840, 1 / 66, 1 / 2)), ((1 / 10, 1), (1 / 120, 1 / 2)))


def _erf_rest(u: Any) -> Any:
    x = _ERF_CENTRE * (1 + u) / (1 - u)
    return -mpmath.log(mpmath.erfc(x)) / x - x


@functools.cache
def _coefficients(name: str, terms: int) -> list[float]:
    """A near-minimax polynomial, highest power first."""
    function, interval = {
        "exp": (lambda r: mpmath.hyp1f1(1, 3, r) / 2, (-0.3466, 0.3466)),  # (exp(r) − 1 − r) / r²
        "atanh": (lambda s: mpmath.atanh(mpmath.sqrt(s)) / mpmath.sqrt(s), (0, 1 / 9)),
        "sin": (lambda s: mpmath.sinc(mpmath.sqrt(s)), (0, 2.47)),
        "erf": (_erf_rest, (-1, (_ERF_END - _ERF_CENTRE) / (_ERF_END + _ERF_CENTRE))),
    }[name]
    with mpmath.workdps(40):
        return [float(value) for value in mpmath.chebyfit(function, interval, terms)]


class VectorMath:
    """Writes arithmetic on vectors of `width` floats. Every function passes NaN on."""

    def __init__(self, builder: ir.IRBuilder, scalar: ir.Type, width: int) -> None:
        self.builder, self.scalar, self.width = builder, scalar, width
        self.single = isinstance(scalar, ir.FloatType)
        self.bits, self.digits, self.bias = (32, 23, 127) if self.single else (64, 52, 1023)
        self.vector, self.integers = ir.VectorType(scalar, width), ir.VectorType(ir.IntType(self.bits), width)
        # Adding this leaves a whole number in the lowest bits.
        self.rounder = 1.5 * 2.0**self.digits
        self.add, self.sub, self.mul, self.div = (
            self._operator(name) for name in ("fadd", "fsub", "fmul", "fdiv")
        )

    def _operator(self, name: str) -> Callable[[Any, Any], ir.Value]:
        return lambda a, b: getattr(self.builder, name)(self.of(a), self.of(b), flags=["contract"])

    def of(self, value: Any) -> ir.Value:
        """A vector, from one or from a number."""
        return value if isinstance(value, ir.Value) else self.vector([float(value)] * self.width)

    def intrinsic(self, name: str, *values: Any) -> ir.Value:
        kind = ir.FunctionType(self.vector, [self.vector] * len(values))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{self.width}f{self.bits}"
        )
        return self.builder.call(function, [self.of(value) for value in values])

    def fma(self, a: Any, b: Any, c: Any) -> ir.Value:
        return self.intrinsic("fmuladd", a, b, c)

    def compare(self, a: Any, sign: str, b: Any) -> ir.Value:
        return self.builder.fcmp_ordered(sign, self.of(a), self.of(b))

    def where(self, condition: ir.Value, yes: Any, no: Any) -> ir.Value:
        return self.builder.select(condition, self.of(yes), self.of(no))

    def clamp(self, x: ir.Value, low: float | None, high: float | None) -> ir.Value:
        x = x if low is None else self.where(self.compare(low, ">", x), low, x)
        return x if high is None else self.where(self.compare(high, "<", x), high, x)

    def _polynomial(self, name: str, x: ir.Value) -> ir.Value:
        """A long one goes by even and odd terms, so that half as many steps wait for each other."""
        terms = _coefficients(name, _TERMS[name][self.single])
        if len(terms) <= 10:
            return self._horner(terms, x)
        square = self.mul(x, x)
        return self.fma(self._horner(terms[-2::-2][::-1], square), x, self._horner(terms[::-2][::-1], square))

    def _horner(self, terms: Any, x: ir.Value) -> ir.Value:
        return functools.reduce(lambda total, term: self.fma(total, x, term), terms)

    def _as_integers(self, x: Any) -> ir.Value:
        return self.builder.bitcast(self.of(x), self.integers)

    def _shifted(self, x: ir.Value, places: int) -> ir.Value:
        return self.builder.shl(self._as_integers(x), self.integers([places] * self.width))

    def _reduced(self, x: ir.Value, exactly: bool) -> tuple[ir.Value, ir.Value]:
        """2ᵏ and r, where x = k ln 2 + r. 2ᵏ must be within the range of floats."""
        rounded = self.fma(x, 1 / math.log(2), self.rounder + self.bias)
        k = self.builder.fsub(rounded, self.of(self.rounder + self.bias))
        for part in _LN_2[self.single] if exactly else [math.log(2)]:
            x = self.fma(k, -part, x)
        return self.builder.bitcast(self._shifted(rounded, self.digits), self.vector), x

    def _exp_parts(self, x: ir.Value) -> tuple[ir.Value, ir.Value]:
        """2ᵏ and exp(r) − 1."""
        scale, r = self._reduced(x, exactly=True)
        return scale, self.fma(self.mul(r, r), self._polynomial("exp", r), r)

    def _bounded_exp(self, x: ir.Value) -> ir.Value:
        scale, rest = self._exp_parts(x)
        return self.fma(scale, rest, scale)

    def _bounded_expm1(self, x: ir.Value) -> ir.Value:
        scale, rest = self._exp_parts(x)
        return self.fma(scale, rest, self.sub(scale, 1))

    def exp(self, x: ir.Value) -> ir.Value:
        # At these ends 2ᵏ has the bits of 0 and of infinity, and the rest is positive.
        return self._bounded_exp(
            self.clamp(x, -(self.bias - 0.1) * math.log(2), (self.bias + 1.1) * math.log(2))
        )

    def _exp_ratio(self, x: ir.Value) -> tuple[ir.Value, ir.Value, ir.Value]:
        """2ᵏ, q and p, where exp(x) = 2ᵏ (q + p) / (q − p). A formula that divides anyway gets this division free."""
        scale, r = self._reduced(x, exactly=not FUSED)
        square = self.mul(r, r)
        even, odd = (self._horner(terms, square) for terms in _PADE[self.single])
        return scale, even, self.mul(r, odd)

    def logistic(self, x: ir.Value) -> ir.Value:
        most = (self.bias - 2) * math.log(2)
        scale, even, odd = self._exp_ratio(self.clamp(x, -most, 40))
        above = self.mul(scale, self.add(even, odd))
        return self.div(above, self.add(above, self.sub(even, odd)))

    def tanh(self, x: ir.Value) -> ir.Value:
        scale, even, odd = self._exp_ratio(self.clamp(self.add(x, x), -40, 40))
        less, more = self.sub(scale, 1), self.add(scale, 1)
        return self.div(self.fma(less, even, self.mul(more, odd)), self.fma(more, even, self.mul(less, odd)))

    def sinh(self, x: ir.Value) -> ir.Value:
        return self.mul(self.tanh(x), self.cosh(x))

    def cosh(self, x: ir.Value) -> ir.Value:
        grown = self.exp(self.intrinsic("fabs", x))
        return self.mul(self.add(grown, self.div(1, grown)), 0.5)

    def _log_ratio(self, s: ir.Value) -> ir.Value:
        """log((1 + s) / (1 − s)), for |s| up to 1/3."""
        return self.mul(self.add(s, s), self._polynomial("atanh", self.mul(s, s)))

    def log(self, x: ir.Value) -> ir.Value:
        builder, spread = self.builder, lambda value: self.integers([value] * self.width)
        # The exponent of x√2 leaves a mantissa within a factor of √2 of 1.
        exponent = builder.lshr(self._as_integers(self.mul(x, math.sqrt(2))), spread(self.digits))
        lowered = builder.shl(builder.sub(exponent, spread(self.bias)), spread(self.digits))
        mantissa = builder.bitcast(builder.sub(self._as_integers(x), lowered), self.vector)
        k = builder.bitcast(builder.or_(exponent, self._as_integers(self.rounder)), self.vector)
        k = builder.fsub(k, self.of(self.rounder + self.bias))
        value = self.fma(
            k, math.log(2), self._log_ratio(self.div(self.sub(mantissa, 1), self.add(mantissa, 1)))
        )
        value = self.where(self.compare(x, "<", math.inf), value, x)
        return self.where(
            self.compare(x, ">", 0), value, self.where(self.compare(x, "==", 0), -math.inf, math.nan)
        )

    def softplus(self, x: ir.Value) -> ir.Value:
        small = self.exp(self.builder.fneg(self.intrinsic("fabs", x)))
        return self.add(self.clamp(x, 0, None), self._log_ratio(self.div(small, self.add(small, 2))))

    def erf(self, x: ir.Value) -> ir.Value:
        """1 − exp(−|x| (|x| + a polynomial)), which keeps its relative accuracy near 0."""
        size = self.clamp(self.intrinsic("fabs", x), None, _ERF_END)
        rest = self._polynomial("erf", self.div(self.sub(size, _ERF_CENTRE), self.add(size, _ERF_CENTRE)))
        return self.intrinsic(
            "copysign", self._bounded_expm1(self.mul(self.builder.fneg(size), self.add(size, rest))), x
        )

    def erfc(self, x: ir.Value) -> ir.Value:
        return self.sub(1, self.erf(x))

    def sin(self, x: ir.Value, half_turns: float = 0.0) -> ir.Value:
        """sin(x + π × half_turns), to rounding error for |x| up to a million."""
        rounded = self.builder.fadd(self.fma(x, 1 / math.pi, half_turns), self.of(self.rounder))
        k, r = self.sub(self.builder.fsub(rounded, self.of(self.rounder)), half_turns), x
        for part in _PI[self.single]:
            r = self.fma(k, -part, r)
        value = self.mul(r, self._polynomial("sin", self.mul(r, r)))
        return self.builder.bitcast(
            self.builder.xor(self._as_integers(value), self._shifted(rounded, self.bits - 1)), self.vector
        )

    def cos(self, x: ir.Value) -> ir.Value:
        return self.sin(x, 0.5)

    def tan(self, x: ir.Value) -> ir.Value:
        return self.div(self.sin(x), self.cos(x))

    def Abs(self, x: ir.Value) -> ir.Value:
        return self.intrinsic("fabs", x)

    def sign(self, x: ir.Value) -> ir.Value:
        return self.where(self.compare(x, ">", 0), 1, self.where(self.compare(x, "<", 0), -1, x))

    def function(self, name: str, x: ir.Value) -> ir.Value:
        """A function by its name in sympy. The inverse trigonometric ones come from the C library, lane by lane."""
        if hasattr(self, name):
            return getattr(self, name)(x)
        kind = ir.FunctionType(self.scalar, [self.scalar])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name + "f" * self.single)
        for lane in map(ir.IntType(32), range(self.width)):
            x = self.builder.insert_element(
                x, self.builder.call(function, [self.builder.extract_element(x, lane)]), lane
            )
        return x
