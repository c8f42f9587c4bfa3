from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import assert_matches_simulation, networks, tasks
from dynamics.theory.symbols import R, a, a0, d, eta, f, gamma, q, s, t, z, z0

theory = dy.theory


def vanishes(expression):
    return sp.simplify(sp.together(sp.expand(expression))) == 0


def test_the_layers_equations_are_those_of_saxe_et_al():
    w1, w2, w3 = (equation.lhs.expr for equation in theory.mode_equations(3))
    middle = theory.mode_equations(3, weight_decay=True)[1]
    assert vanishes(middle.rhs - (w1 * w3 * (s - d * w1 * w2 * w3) - gamma * w2))


@pytest.mark.parametrize("depth", [2, 3, 5])
def test_the_balanced_equation_follows_from_every_layers(depth):
    equations, w = theory.mode_equations(depth), sp.Symbol("w", positive=True)
    weights = [equation.lhs.expr for equation in equations]
    change = sp.prod(weights).diff(t).subs({equation.lhs: equation.rhs for equation in equations})
    general = theory.deep().subs(D=depth).equation
    for derived in (theory.deep(depth).equation, general):
        assert vanishes(change.subs(dict.fromkeys(weights, w)) - derived.rhs.subs(a(t), w**depth))


@pytest.mark.parametrize("decay", [False, True])
@pytest.mark.parametrize("derive", [theory.shallow, theory.balanced])
def test_a_solution_satisfies_its_equation_start_and_learning_time(derive, decay):
    found = derive(decay)
    curve = found.solution.rhs
    assert vanishes(curve.diff(t) - found.equation.rhs.subs(a(t), curve))
    assert vanishes(curve.subs(t, 0) - a0)
    (final,) = (root for root in sp.solve(found.equation.rhs, a(t), check=False) if root != 0)
    point = {s: sp.Rational(7, 5), d: sp.Rational(2, 3), gamma: sp.Rational(1, 9), a0: sp.Rational(1, 50)}
    assert vanishes((curve.subs(t, found.learning_time) - f * final).subs(point))


def test_the_unbalanced_solution_satisfies_both_layers_equations():
    found, root = theory.unbalanced(), {q: (R**2 - s**2) / (4 * d**2)}
    curve = found.solution.rhs
    assert vanishes((curve.diff(t) - found.equation.rhs.subs(z(t), curve)).subs(root))
    assert vanishes(curve.subs(t, 0) - z0)
    first, second = theory.mode_equations(2)
    layers = {
        first.lhs.expr: sp.sqrt(z(t)) - sp.sqrt(q / z(t)),
        second.lhs.expr: sp.sqrt(z(t)) + sp.sqrt(q / z(t)),
    }
    for equation in (first, second):
        change = layers[equation.lhs.expr].diff(t).subs(found.equation.lhs, found.equation.rhs)
        assert vanishes(change - equation.rhs.subs(layers))


@pytest.mark.parametrize("depth", [None, 2, 3, 4, 5, 6])
def test_the_implicit_solution_has_the_equations_slope_and_starts_at_zero(depth):
    found, u = theory.deep(depth), sp.Symbol("u", positive=True)
    time = found.solution.rhs
    product = (time.diff(a(t)) * found.equation.rhs).subs(a(t), u**60 * s / d)
    assert sp.simplify(sp.factor(product)) == 1
    assert time.subs(a(t), a0).doit(deep=False) == 0
    assert time.has(sp.Integral) == (depth in (None, 5))


@pytest.mark.parametrize("depth", [2, 3, 4, 5, 6])
def test_symbolic_learning_times_are_real_and_equal_the_numerical_ones(depth):
    time = theory.deep(depth).subs(s=0.7, d=0.25, a0=0.01, f=0.9).learning_time.evalf()
    assert float(time) == pytest.approx(theory.learning_time(0.7, 0.01, 0.9, d=0.25, depth=depth), rel=1e-10)


def test_a_solution_can_be_substituted_into_and_printed():
    sigmoid = theory.balanced().subs(s=1, d=1, a0=sp.Rational(1, 2))
    assert vanishes(sigmoid.solution.rhs - 1 / (1 + sp.exp(-2 * t)))
    assert r"\frac{d}{d t} a" in sigmoid.latex()
    with pytest.raises(dy.InputError, match="no parameter 'lr'; it has a0, d, f, s"):
        theory.balanced().subs(lr=1)


def test_the_discrete_map_is_what_the_simulator_does():
    step, stable = theory.descent_map()
    assert stable == (eta < 1 / s)
    advance, strength = sp.lambdify([sp.Symbol("a_n", positive=True), s, d, eta], step.rhs), [1e-3]
    for _ in range(40):
        strength.append(advance(strength[-1], np.sqrt(7) / 4, 1 / 4, 0.5))
    simulated = dy.simulate(dy.tasks.hierarchy(), dy.Network(init="aligned"), learning_rate=0.5, epochs=40)
    np.testing.assert_allclose(simulated["mode_strength"][0, :, 0], strength, rtol=1e-11)


def test_the_smallest_hierarchys_spectrum():
    assert theory.hierarchy_spectrum() == [sp.sqrt(7), sp.sqrt(3), 1, 1]


@pytest.mark.parametrize(("depth", "branching"), [(1, 5), (3, 2), (3, (2, 4, 3))])
def test_any_hierarchys_spectrum_is_its_svd(depth, branching):
    values = np.linalg.svd(dy.tasks.hierarchy(depth, branching).targets, compute_uv=False)
    np.testing.assert_allclose(np.array(theory.hierarchy_spectrum(depth, branching), float), values)


def test_branching_can_be_a_symbol():
    b = sp.Symbol("b", positive=True)
    assert theory.hierarchy_levels(2, b) == [
        (sp.sqrt(b**2 + b + 1), 1),
        (sp.sqrt(b + 1), b - 1),
        (1, b * (b - 1)),
    ]
    with pytest.raises(dy.InputError, match="hierarchy_levels"):
        theory.hierarchy_spectrum(2, b)


@settings(max_examples=5)
@given(tasks(), networks(init="aligned"), st.sampled_from([1.0, -0.1]))
def test_each_derived_solution_matches_simulation(task, network, imbalance):
    assert_matches_simulation(dy.theory.balanced(), task, network)
    assert_matches_simulation(dy.theory.unbalanced(), task, replace(network, imbalance=imbalance))
    assert_matches_simulation(
        dy.theory.shallow(weight_decay=True), task, replace(network, hidden=()), weight_decay=0.1
    )
