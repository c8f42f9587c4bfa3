import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf

import dynamics as dy


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_the_gaussian_averages_equal_quadrature(seed):
    root = np.random.default_rng(seed).normal(size=(4, 3)) / 2
    nodes, weights = np.polynomial.hermite_e.hermegauss(70)
    h = root @ np.stack(np.meshgrid(nodes, nodes, nodes)).reshape(3, -1)
    mass = np.einsum("i,j,k->ijk", weights, weights, weights).ravel() / weights.sum() ** 3
    g, slope = erf(h / np.sqrt(2)), np.sqrt(2 / np.pi) * np.exp(-(h**2) / 2)
    expected = {
        "product": g[0] * g[1],
        "slopes": slope[0] * slope[1],
        "drift": slope[0] * h[1] * g[2],
        "spread": slope[0] * slope[1] * g[2] * g[3],
    }
    for name, formula in dy.theory.gaussian_averages("erf").items():
        values = {
            one: (root @ root.T)[int(one.name[1]) - 1, int(one.name[2]) - 1] for one in formula.free_symbols
        }
        assert float(sympy.N(formula.xreplace(values))) == pytest.approx(expected[name] @ mass, abs=1e-7)


@settings(max_examples=15)
@given(
    st.sampled_from(["erf", "erf", "linear"]),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from([0, 0.5]),
    st.sampled_from([0, 0.3]),
    st.sampled_from([None, 2]),
    st.booleans(),
)
def test_the_overlaps_follow_simulation_across_a_change_of_teacher(
    activation, own, theirs, readout, noise, batch, heads
):
    inputs, rng = 400, np.random.default_rng(own)
    teachers = [
        dy.tasks.teacher(
            dy.Network(theirs, activation, (1, 0.5)),
            inputs,
            outputs=2,
            noise=noise,
            seed=seed,
            mask=[not seed, seed] if heads else None,
        )
        for seed in (0, 1)
    ]
    net = dy.Network.from_weights(
        [rng.normal(size=(own, inputs)) / 40, rng.normal(size=(2, own)) / 2], activation
    )
    task = dy.Curriculum([(teacher, 4 * inputs) for teacher in teachers])
    options = {
        "learning_rate": (0.4 / inputs, readout / inputs),
        "epochs": inputs * np.arange(9),
        "batch_size": batch,
    }
    options |= {"record": ["loss", "overlaps"], "weight_decay": 0.02}
    simulated, predicted = (
        dy.simulate(task, net, runs=16, **options).mean("run"),
        dy.predict(task, net, **options).isel(run=0),
    )
    for name in predicted:
        np.testing.assert_allclose(
            predicted[name], simulated[name], atol=0.025 * abs(simulated[name]).max().item()
        )


def test_a_shallow_student_ends_at_the_known_floor_of_least_mean_squares():
    teacher, eta = dy.tasks.teacher(dy.Network((), init_variance=1), 100, noise=0.5), 0.4
    result = dy.predict(teacher, dy.Network(()), learning_rate=eta / 100, epochs=[10**6])
    assert result["test_loss"].item() == pytest.approx(0.5**2 / 2 * eta / (2 - eta))


def test_other_units_have_no_theory():
    with pytest.raises(dy.InputError, match="erf units in both"):
        dy.predict(
            dy.tasks.teacher(dy.Network(2, "tanh"), 10), dy.Network(2, "tanh"), learning_rate=0.01, epochs=5
        )
