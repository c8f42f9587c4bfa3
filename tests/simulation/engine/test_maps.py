import subprocess
import sys

import mpmath
import numpy as np
import pytest
import sympy

import dynamics as dy

POINTS = np.concatenate([np.linspace(-8, 8, 101), np.geomspace(1e-12, 60, 40), -np.geomspace(1e-12, 60, 40)])


def on_the_kernel(activation, points, dtype):
    """A unit's activity, and its slope from one step of rate 1 towards a target 1 below it."""
    net = dy.Network.from_weights([points[:, None, None], np.ones((1, 1))], activation)
    options = {
        "loss": dy.Loss("output", "p"),
        "learning_rate": (1.0, 0.0),
        "dtype": dtype,
        "on_divergence": "warn",
    }
    result = dy.simulate(dy.Task([1], [1e4]), net, epochs=1, record=["output", "weights"], **options)
    return result["output"][:, 0].values.ravel(), -result["weights_1"].diff("epoch").values.ravel()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 3e-15), ("float32", 1e-6)])
@pytest.mark.parametrize(
    "formula",
    [
        *(
            "tanh(x)",
            "erf(x)",
            "1 / (1 + exp(-x))",
            "log(1 + exp(x))",
            "sin(x)",
            "cos(x) + 2",
            "exp(-Abs(x))",
        ),
        *(
            "log(2 + x**2)",
            "atan(x)",
            "Max(x, 0)**3 / 1000",
            "sinh(x / 16)",
            "(1 + x**2)**0.3",
            "x / sqrt(1 + x**2)",
        ),
    ],
)
def test_a_formula_and_its_slope_are_right_to_rounding(formula, dtype, tolerance):
    points, x = POINTS.astype(dtype).astype(float), sympy.Symbol("x", real=True)
    exact = sympy.sympify(formula, {"x": x}).rewrite(sympy.Max, sympy.Piecewise)
    with mpmath.workdps(40):
        value, slope = (
            [float(sympy.lambdify(x, one, "mpmath")(mpmath.mpf(at))) for at in points]
            for one in (exact, exact.diff(x))
        )
    found = on_the_kernel(formula, points, dtype)
    np.testing.assert_allclose(
        found[0], value, rtol=tolerance, atol=tolerance * ("sin" in formula) * (abs(points) > 1).max() + 1e-37
    )
    assert (abs(found[1] - slope) <= tolerance * (1 + abs(points) + np.abs(slope))).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_saturating_units_stay_finite_far_out(dtype):
    for formula, ends in {
        "sigmoid": [0, 1],
        "tanh": [-1, 1],
        "erf": [-1, 1],
        "log(1 + exp(x))": [0, 1e4],
    }.items():
        value, slope = on_the_kernel(formula, np.array([-1e4, 1e4]), dtype)
        np.testing.assert_allclose(value, ends, atol=1e-30)
        assert np.isfinite(slope).all()


def test_a_compiled_activation_is_cached_and_then_needs_no_sympy():
    job = "import sys, dynamics as dy; dy.simulate(dy.tasks.ring(), dy.Network(4, 'tanh'), learning_rate=1, epochs=1)"
    for _ in range(2):
        loaded = subprocess.check_output(
            [sys.executable, "-c", f"{job}; print('sympy' in sys.modules)"], text=True
        )
    assert loaded.strip() == "False"
