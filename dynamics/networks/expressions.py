"""The formulas of activations, losses and optimisers: kept as text, and made into sympy when they are needed.

Text can be hashed, sent to a worker and stored with a result, and reading it back runs no code.
"""

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from scipy import special
from sympy.printing.str import StrPrinter

from dynamics.core.errors import InputError, listing


class logistic(sp.Function):
    """1 / (1 + exp(−x)), whose derivative in that form would overflow."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> Any:
        return self * (1 - self)


class softplus(sp.Function):
    """log(1 + exp(x))."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> Any:
        return logistic(self.args[0])


_FUNCTIONS = (
    "exp log sqrt tanh sinh cosh sin cos tan atan asin acos asinh acosh atanh erf erfc Abs sign Max Min Heaviside "
    "Piecewise pi E"
)
NAMES = {name: getattr(sp, name) for name in _FUNCTIONS.split()} | {
    "logistic": logistic,
    "softplus": softplus,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv},
    **{ast.USub: operator.neg, ast.UAdd: operator.pos, ast.BitAnd: operator.and_, ast.BitOr: operator.or_},
    **{ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge},
    ast.Pow: lambda base, power: (
        sp.Float(base, 17) ** power if base.is_Number and power.is_Number else base**power
    ),
}
_NUMPY = {"logistic": special.expit, "softplus": lambda x: np.logaddexp(0, x)}


def symbol(name: str) -> Any:
    return sp.Symbol(name, real=True)


class _Exact(StrPrinter):
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))


def checked_text(what: str, formula: Any, variables: Sequence[str]) -> str:
    """A formula in `variables` as text. Where there is one variable, a sympy expression may call it anything."""
    if isinstance(formula, sp.Expr):
        if len(variables) == len(formula.free_symbols) == 1:
            formula = formula.xreplace({next(iter(formula.free_symbols)): symbol(variables[0])})
        formula = _Exact().doprint(formula)
    try:
        return str(_Exact().doprint(_parsed(formula, tuple(variables))))
    except SyntaxError, KeyError, TypeError, ValueError, AttributeError, RecursionError:
        raise InputError(
            f"{what} must be a formula in {listing(variables)}, as a sympy expression or as text, not {formula!r}. "
            f"It can use {listing(NAMES, 40)}."
        ) from None


@functools.lru_cache(maxsize=256)
def _parsed(text: str, variables: tuple[str, ...]) -> Any:
    names = NAMES | {name: symbol(name) for name in variables}

    def build(node: Any) -> Any:
        match node:
            case ast.Constant(bool() | int() | float() as value):
                return sp.Float(value, 17) if isinstance(value, float) else sp.sympify(value)
            case ast.Name(name):
                return names[name]
            case ast.Tuple(parts):
                return tuple(map(build, parts))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](build(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return _OPERATORS[type(sign)](build(left), build(right))
            case ast.Call(ast.Name(name), arguments, []):
                return NAMES[name](*map(build, arguments))
        raise ValueError(node)

    formula = build(ast.parse(text.strip(), mode="eval").body)
    if not isinstance(formula, sp.Expr) or formula.has(sp.I, sp.zoo, sp.oo, sp.nan):
        raise ValueError(text)
    return formula


def expression(text: str, *variables: str) -> Any:
    """The formula of checked text, in a form that neither it nor its derivative overflows in."""

    def one_plus_exp(total: Any) -> Any:
        """u, if `total` is 1 + exp(u)."""
        return (total - 1).args[0] if isinstance(total - 1, sp.exp) else None

    formula = _parsed(text, variables).rewrite((sp.Max, sp.Min, sp.Heaviside), sp.Piecewise)
    formula = formula.replace(
        lambda part: isinstance(part, sp.log) and one_plus_exp(part.args[0]) is not None,
        lambda part: softplus(one_plus_exp(part.args[0])),
    )
    return formula.replace(
        lambda part: part.is_Pow and part.exp.is_negative and one_plus_exp(part.base) is not None,
        lambda part: logistic(-one_plus_exp(part.base)) ** -part.exp,
    )


def derivative(formula: Any, variable: Any) -> Any:
    """The derivative wherever there is one. A jump adds nothing, as in autograd."""
    return sp.diff(formula, variable).replace(sp.DiracDelta, lambda *_: sp.S.Zero)


def numeric(formula: Any, *variables: Any) -> Callable[..., np.ndarray]:
    """A formula as a function of arrays, whose result has the first one's shape."""
    function = sp.lambdify(variables, formula, [_NUMPY, "scipy", "numpy"], cse=not formula.has(sp.Piecewise))

    def evaluate(*arrays: Any) -> np.ndarray:
        with np.errstate(all="ignore"):  # in the branches of a Piecewise that are not taken
            return np.broadcast_to(function(*arrays), np.shape(arrays[0]))

    return evaluate
