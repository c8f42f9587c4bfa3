"""Averages over Gaussian inputs, teachers and noise: those of online learning, and of linear regression."""

from functools import cache
from typing import Literal

import sympy as sp

from dynamics.core.checks import one_of
from dynamics.networks.activations import Activation
from dynamics.networks.expressions import expression, symbol
from dynamics.networks.teachers import PRODUCTS


def _covariance(size: int) -> sp.Matrix:
    return sp.Matrix(size, size, lambda i, j: sp.Symbol(f"C{min(i, j) + 1}{max(i, j) + 1}", real=True))


@cache
def gaussian_averages(activation: Literal["erf", "linear"] = "erf") -> dict[str, sp.Expr]:
    """The averages in the equations of online learning, over centred Gaussians h1 to h4 with covariances C11 to C44.

    All follow from the first by Gaussian integration by parts. Saad and Solla call them I2, J2, I3 and I4.

    Parameters
    ----------
    activation
        g.

    Returns
    -------
    dict
        "product" is E[g(h1) g(h2)], "slopes" is E[g′(h1) g′(h2)], "drift" is E[g′(h1) h2 g(h3)], and "spread"
        is E[g′(h1) g′(h2) g(h3) g(h4)].

    Examples
    --------
    >>> dy.theory.gaussian_averages("linear")
    {'product': C12, 'slopes': 1, 'drift': C23, 'spread': C34}
    """
    one_of("activation", activation, ("erf", "linear"))
    c, names = _covariance(4), [symbol(name) for name in ("first", "second", "cross")]
    formula = expression(PRODUCTS[activation], "first", "second", "cross")

    def product(matrix: sp.Matrix, i: int, j: int) -> sp.Expr:
        return formula.xreplace(dict(zip(names, (matrix[i, i], matrix[j, j], matrix[i, j]), strict=True)))

    # Price's theorem: a derivative by a covariance is one of each factor, and by a variance half of two of one.
    slopes = product(c, 0, 1).diff(c[0, 1])
    drift = c[1, 2] * product(c, 0, 2).diff(c[0, 2]) + 2 * c[0, 1] * product(c, 0, 2).diff(c[0, 0])
    # g′ is proportional to exp(−k h² / 2), so it weights the Gaussian into another, of this covariance.
    k = sp.simplify(-sp.log(Activation(activation).symbolic(1)).diff(symbol("x"), 2))
    inner = sp.eye(2) + k * c[:2, :2]
    weighted = c[2:, 2:] - k * c[2:, :2] * inner.adjugate() * c[:2, 2:] / inner.det()
    return {
        "product": product(c, 0, 1),
        "slopes": slopes,
        "drift": drift,
        "spread": slopes * product(weighted, 0, 1),
    }


def regression_terms(strength: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Along one principal axis of the inputs, the expected squared error of a weight and its share of the residual.

    `strength` is a shallow mode in s, d and a0. There s = d w + √(d / P) ε, where the teacher's weight w, the
    start a0 and the noise ε are independent, with the variances `signal`, `start` and `noise`, the last over P.
    """
    named = {one.name: one for one in strength.free_symbols}
    s, d, a0 = named["s"], named["d"], named["a0"]
    w, e = sp.symbols("w e", real=True)
    variances = dict(zip((w, a0, e), sp.symbols("signal start noise", nonnegative=True), strict=True))
    gap = strength.subs(s, d * w + sp.sqrt(d) * e) - w
    test, train = (
        sum(error.diff(part) ** 2 * variance for part, variance in variances.items())
        for error in (gap, sp.sqrt(d) * gap - e)
    )
    return test, train
