"""The derived solutions, rearranged so that no exponent is positive and nothing cancels.

These expressions are the one source of the numerical formulas in ``theory/generated.py``. The
tests prove each equal to what ``derivations.py`` finds.
"""

from functools import cache

import sympy as sp
from sympy.codegen.cfunctions import expm1

from dynamics.theory.symbolic.averages import gaussian_averages, regression_terms
from dynamics.theory.symbolic.sequences import reversed_start, switch_losses
from dynamics.theory.symbols import D, H, alpha, beta, c, f, q, rho, t, theta

# The stable forms also hold at zero and, for a0, below it.
a0, k, x = sp.symbols("a0 k x", real=True)
s, d, gamma, z0 = sp.symbols("s d gamma z0", nonnegative=True)


def relax(rate: sp.Expr = k) -> sp.Expr:
    """g(k) = ∫₀ᵗ exp(-k τ) dτ."""
    return sp.Piecewise((t, sp.Eq(rate, 0)), (-expm1(-rate * t) / rate, True))


def shallow_strength() -> sp.Expr:
    return a0 * sp.exp(-(d + gamma) * t) + s * relax(d + gamma)


def balanced_strength() -> sp.Expr:
    rate = sp.sign(a0) * s - gamma
    top = a0 * sp.exp(2 * sp.Min(rate, 0) * t)
    return top / (sp.exp(-2 * sp.Max(rate, 0) * t) + 2 * d * abs(a0) * relax(2 * abs(rate)))


def unbalanced_z() -> sp.Expr:
    """z = |w + r|²/4 for q > 0."""
    rate = sp.sqrt(s**2 + 4 * d**2 * q)
    excess = 4 * d**2 * q / (rate + s)  # rate - s
    g = -expm1(-2 * rate * t) / (2 * rate)
    return (z0 * (1 - excess * g) + 2 * d * q * g) / (sp.exp(-2 * rate * t) + (2 * d * z0 + excess) * g)


def deep_null_strength() -> sp.Expr:
    """A balanced mode of any depth with s = 0."""
    return a0 * (1 + (2 * D - 2) * d * abs(a0) ** (2 - 2 / D) * t) ** (-D / (2 * D - 2))


def deep_charts() -> dict[str, tuple[sp.Expr, sp.Expr]]:
    """For each kind of start, a / (s/d) as a function of x, and dτ/dx for τ = D s (s/d)^(1-2/D) t.

    The clocks dτ/dx are smooth and positive, so they can be integrated once and inverted.
    """
    e = sp.exp(-x)
    return {
        "below": (1 / (1 + e), (1 + e) ** (1 - 2 / D)),
        "above": (1 + e, (1 + e) ** (2 / D - 2)),
        "negative": (-e, sp.exp(x * (1 - 2 / D)) / (1 + e)),
    }


def shallow_time() -> sp.Expr:
    return sp.log((1 - a0 * (d + gamma) / s) / (1 - f)) / (d + gamma)


def balanced_time() -> sp.Expr:
    start = a0 * d / (s - gamma)
    return (sp.log(f / start) + sp.log((1 - start) / (1 - f))) / (2 * (s - gamma))


def unbalanced_time() -> sp.Expr:
    rate = sp.sqrt(s**2 + 4 * d**2 * q)
    high, low = (s + rate) / (2 * d), -2 * d * q / (s + rate)  # the fixed points of z
    reached = (f * s + sp.sqrt((f * s) ** 2 + 4 * d**2 * q)) / (2 * d)
    return (sp.log((reached - low) / (z0 - low)) + sp.log((high - z0) / (high - reached))) / (2 * rate)


def observed_strength() -> sp.Expr:
    """The singular value that a mode of strength theta shows in noise of variance 1/outputs."""
    seen = sp.sqrt((1 + theta**2) * (c + theta**2)) / theta
    return sp.Piecewise((seen, theta**4 > c), (1 + sp.sqrt(c), True))


def overlaps() -> tuple[sp.Expr, sp.Expr]:
    """The cosines between its true and observed input vectors, and output vectors."""
    signal = 1 - c / theta**4
    noises = (1 + c / theta**2, 1 + 1 / theta**2)
    first, second = (sp.Piecewise((sp.sqrt(signal / noise), theta**4 > c), (0, True)) for noise in noises)
    return first, second


def coherence() -> sp.Expr:
    """Of K_in items whose K_out features have mean p, against a background of mean p_0 and variance v."""
    p, p0, v, k_in, k_out, n_in, n_out = sp.symbols("p p_0 v K_in K_out N_in N_out", positive=True)
    return (p - p0) ** 2 / v * k_in * k_out / sp.sqrt(n_in * n_out)


@cache
def hidden_distance() -> tuple[sp.Expr, sp.Expr]:
    """n = |W1 v|² of a mode with Gaussian initial weights, and the variance of ln n across seeds.

    |w|², |r|² and w·r are sums over H units, with variances 2α²/H, 2β²/H and αβ/H.
    """
    plus, minus = (alpha + beta + 2 * rho) / 4, (alpha + beta - 2 * rho) / 4
    z = unbalanced_z().subs({z0: plus, q: plus * minus})
    n = z + plus * minus / z + (alpha - beta) / 2
    spread = {alpha: sp.sqrt(2) * alpha, beta: sp.sqrt(2) * beta, rho: sp.sqrt(alpha * beta)}
    variance = sum((n.diff(name) * sd / n) ** 2 for name, sd in spread.items()) / H
    return n.subs(rho, 0), variance.subs(rho, 0)


def bias_score() -> sp.Expr:
    """ζ, where the mean bias is Φ(ζ): each cue's ln D is taken as normal, with variance v."""
    shape, colour, v_shape, v_colour = sp.symbols("D_S D_C v_S v_C", positive=True)
    return sp.log(shape / colour) / sp.sqrt(v_shape + v_colour)


def choice_slope() -> sp.Expr:
    """The second argument of Owen's T for two triples whose distances correlate by kappa in each cue."""
    v_shape, v_colour, shape, colour = sp.symbols("v_S v_C kappa_S kappa_C", nonnegative=True)
    apart, together = ((1 + sign * shape) * v_shape + (1 + sign * colour) * v_colour for sign in (-1, 1))
    return sp.sqrt(apart / together)


def numerical_forms() -> dict[str, sp.Basic]:
    """Every function of ``theory/generated.py``, by name."""
    forms = (
        relax,
        shallow_strength,
        balanced_strength,
        unbalanced_z,
        deep_null_strength,
        shallow_time,
        balanced_time,
        unbalanced_time,
        observed_strength,
        overlaps,
        coherence,
        hidden_distance,
        bias_score,
        choice_slope,
        switch_losses,
        reversed_start,
    )
    named = {form.__name__: sp.sympify(form()) for form in forms}
    for start, (ratio, clock) in deep_charts().items():
        named |= {f"deep_{start}_ratio": ratio, f"deep_{start}_clock": clock}
    for activation in ("erf", "linear"):
        named |= {f"{activation}_{name}": form for name, form in gaussian_averages(activation).items()}
    return named | {"regression_terms": sp.Tuple(*regression_terms(shallow_strength()))}
