"""The chain from derivation to number: each stable form equals the derived one, and the code equals the form."""

import inspect

import numpy as np
import pytest
import sympy as sp

from dynamics import theory
from dynamics.theory import generated
from dynamics.theory.flow import tableau
from dynamics.theory.symbolic import generate
from dynamics.theory.symbolic import stable_forms as forms
from dynamics.theory.symbols import D, R, a, a0, d, gamma, q, s, t, z0

gap = sp.Symbol("gap", positive=True)
POSITIVE = {forms.a0: a0, forms.s: s, forms.d: d, forms.gamma: gamma, forms.z0: z0}


def equal(one, other):
    return sp.simplify(sp.together(sp.expand(sp.expand_func(one - other)))) == 0


def test_shallow():
    assert equal(forms.shallow_strength().subs(POSITIVE), theory.shallow(True).solution.rhs)


@pytest.mark.parametrize("side", [{s: gamma + gap}, {gamma: s + gap}])
def test_balanced_on_either_side_of_the_decay(side):
    assert equal(
        forms.balanced_strength().subs(POSITIVE).subs(side), theory.balanced(True).solution.rhs.subs(side)
    )


def test_balanced_where_decay_equals_s_is_the_limit():
    limit = sp.limit(theory.balanced(True).solution.rhs.subs(s, gamma + gap), gap, 0)
    assert equal(forms.balanced_strength().subs(POSITIVE).subs(gamma, s), limit)


def test_a_negative_start_mirrors_a_negative_target():
    negative = forms.balanced_strength().subs(POSITIVE | {forms.a0: -a0})
    assert equal(negative, -theory.balanced(True).solution.rhs.subs(s, -s))


def test_unbalanced():
    stable = forms.unbalanced_z().subs(POSITIVE).subs(q, (R**2 - s**2) / (4 * d**2))
    assert equal(stable, theory.unbalanced().solution.rhs)


@pytest.mark.parametrize("depth", [2, 3, 7])
def test_deep_forms_satisfy_the_derived_equation(depth):
    velocity, e = theory.deep(depth).equation.rhs, sp.Symbol("e", positive=True)
    null = forms.deep_null_strength().subs(POSITIVE).subs(D, depth)
    assert sp.simplify(null.diff(t) / velocity.subs(s, 0).subs(a(t), null)) == 1
    for start, (ratio, clock) in forms.deep_charts().items():
        pace = depth * s * (s / d) ** (1 - sp.Rational(2, depth)) / clock.subs(D, depth)  # dx/dt
        sign = -1 if start == "negative" else 1
        derived = sign * velocity.subs(s, sign * s).subs(a(t), sign * ratio * s / d)
        assert (
            sp.simplify(sp.factor((s / d * ratio.diff(forms.x) * pace / derived).subs(forms.x, -sp.log(e))))
            == 1
        )


def test_learning_times():
    def same_time(stable, derived, rate):
        assert sp.simplify(sp.factor(sp.exp(sp.expand_log(sp.factor(rate * (stable - derived)))))) == 1

    same_time(forms.shallow_time().subs(POSITIVE), theory.shallow(True).learning_time, d + gamma)
    same_time(forms.balanced_time().subs(POSITIVE), theory.balanced(True).learning_time, 2 * (s - gamma))
    found, root = theory.unbalanced(), {q: (R**2 - s**2) / (4 * d**2)}
    derived = found.learning_time.subs(*found.where[-1].args).subs(root)
    same_time(forms.unbalanced_time().subs(POSITIVE).subs(root), derived, 2 * R)


@pytest.mark.parametrize("name", forms.numerical_forms())
def test_the_generated_code_is_current(name):
    form, rng = forms.numerical_forms()[name], np.random.default_rng(0)
    symbols = sorted(form.free_symbols, key=str)
    assert list(inspect.signature(getattr(generated, name)).parameters) == list(map(str, symbols))
    exact = sp.lambdify(symbols, form.replace(forms.expm1, lambda x: sp.exp(x) - 1), "mpmath", cse=True)
    ranges = {
        "a0": (0.01, 0.1),
        "z0": (0.01, 0.1),
        "gamma": (0, 0.1),
        "D": (2, 5),
        "theta": (0.3, 2),
        "s": (1, 2),
    }
    for _ in range(6):
        point = {str(symbol): rng.uniform(*ranges.get(str(symbol), (0.2, 0.9))) for symbol in symbols}
        expected = np.array(exact(*point.values()), float)
        np.testing.assert_allclose(getattr(generated, name)(**point), expected, rtol=1e-10)


def test_the_tableau_is_current():
    fresh = {}
    exec(generate.tableau(), fresh)
    for name in ("STAGES", "ERRORS", "DENSE"):
        np.testing.assert_array_equal(getattr(tableau, name), fresh[name])
