import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import dynamics as dy

curve, learning_time = dy.theory.mode_curve, dy.theory.learning_time
strengths = st.sampled_from([0.0, 1e-9, 0.05]) | st.floats(0.1, 3)
starts = (
    st.sampled_from([0.0, 1e-8, -1e-8, 1.0, 1 + 1e-12, 50.0, -50.0])
    | st.floats(0.01, 4)
    | st.floats(-4, -0.01)
)
variances = st.just(1.0) | st.floats(0.2, 2)
TIMES = np.array([0, 1e-12, 1e-3, 0.3, 2, 12])


def layers(a0, depth, imbalance=0.0):
    if imbalance:
        heavy = np.sqrt((np.hypot(imbalance, 2 * a0) + abs(imbalance)) / 2)
        return [a0 / heavy, heavy][:: 1 if imbalance > 0 else -1]
    return [np.sign(a0) * abs(a0) ** (1 / depth), *[abs(a0) ** (1 / depth)] * (depth - 1)]


def integrate(weights, s, d, decay):
    def velocity(_, w):
        return np.array([np.prod(np.delete(w, k)) for k in range(len(w))]) * (s - d * w.prod()) - decay * w

    if len(weights) > 1 and len(set(np.abs(weights))) == 1:  # follow one weight, or rounding leaves a saddle
        signs = np.where(np.array(weights) < 0, -1, 1)
        one = solve_ivp(
            lambda t, w: velocity(t, signs * w)[-1:], (0, 12), weights[-1:], "DOP853", TIMES, **TIGHT
        )
        return signs.prod() * one.y[0] ** len(weights)
    return solve_ivp(velocity, (0, 12), weights, "DOP853", TIMES, **TIGHT).y.prod(axis=0)


TIGHT = {"rtol": 1e-12, "atol": 1e-18}
kinds = (
    st.fixed_dictionaries({"depth": st.integers(1, 8)})
    | st.fixed_dictionaries({"depth": st.integers(1, 2), "weight_decay": st.sampled_from([0.05, 0.7])})
    | st.fixed_dictionaries({"depth": st.just(2), "imbalance": st.sampled_from([1e-3, -0.5, 4.0])})
)


@given(strengths, starts, variances, kinds)
@example(1.0, 1.0, 1.0, {"depth": 3})
@example(0.05, 1.0, 1.0, {"depth": 2, "weight_decay": 0.05})
@settings(max_examples=120)
def test_every_curve_equals_an_independent_integration(s, a0, d, kind):
    expected = integrate(
        layers(a0, kind["depth"], kind.get("imbalance", 0)), s, d, kind.get("weight_decay", 0)
    )
    np.testing.assert_allclose(curve(TIMES, s, a0, d=d, **kind), expected, rtol=1e-9, atol=1e-9)


@given(strengths, starts.filter(lambda a0: abs(a0) < 5), variances, kinds)
def test_every_curve_is_the_limit_of_the_simulator(s, a0, d, kind):
    weights = layers(a0, kind["depth"], kind.get("imbalance", 0))
    task = dy.Task([[np.sqrt(d)]], [[s / np.sqrt(d)]])
    network = dy.Network.from_weights([[[w]] for w in weights])
    run = {"record": "output", "weight_decay": kind.get("weight_decay", 0)}
    coarse, fine = (
        dy.simulate(task, network, learning_rate=1 / steps, epochs=[steps], **run)["output"].item()
        / np.sqrt(d)
        for steps in (20_000, 40_000)
    )
    assert curve(1.0, s, a0, d=d, **kind) == pytest.approx(2 * fine - coarse, abs=2e-6)


@given(strengths, starts, variances, kinds)
@settings(max_examples=120)
def test_every_curve_ends_where_it_should(s, a0, d, kind):
    decay = kind.get("weight_decay", 0)
    deep_final = max(s - decay, 0) / d if a0 > 0 or "imbalance" in kind else 0.0
    final = s / (d + decay) if kind["depth"] == 1 else deep_final
    np.testing.assert_allclose(curve([1e60, 1e200], s, a0, d=d, **kind), final, rtol=1e-12, atol=1e-14)


@given(st.floats(1, 3), st.sampled_from([1e-30, 1e-4, 0.02]), variances, st.floats(0.3, 0.99), kinds)
def test_at_its_learning_time_a_mode_has_that_fraction(s, a0, d, fraction, kind):
    a0 = max(a0, 1e-4) if kind["depth"] > 2 else a0  # a longer plateau than float64 can time
    time = learning_time(s, a0, fraction, d=d, **kind)
    assert curve(time, s, a0, d=d, **kind) == pytest.approx(
        fraction * curve(1e99, s, a0, d=d, **kind), rel=1e-8
    )


@pytest.mark.parametrize("depth", [2, 4])
def test_learning_times_at_the_edges(depth):
    times = learning_time([1, 1, 1, 0], [0.9, 0, -0.1, 0.1], depth=depth)
    np.testing.assert_array_equal(times, [0, np.inf, np.inf, np.inf])


@pytest.mark.parametrize("kind", [{"depth": 1}, {}, {"depth": 4}, {"imbalance": [[0.0], [0.3], [0.0], [-2]]}])
def test_arguments_broadcast(kind):
    t, s, a0 = np.array([0, 1, 9.0])[:, None, None], np.array([0, 1.0]), np.array([[-1], [0], [0.1], [3]])
    together = curve(t, s, a0, **kind)
    for i, j, k in np.ndindex(3, 4, 2):
        own = kind | ({"imbalance": kind["imbalance"][j][0]} if "imbalance" in kind else {})
        assert together[i, j, k] == pytest.approx(curve(t[i, 0, 0], s[k], a0[j, 0], **own), abs=1e-11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t": -1}, "t must be"),
        ({"d": 0}, "d must be"),
        ({"a0": np.nan}, "NaN"),
        ({"t": [1, 2], "s": [1, 2, 3]}, r"t \(2,\), s \(3,\)"),
        ({"depth": 3, "weight_decay": 0.1}, "Use predict"),
        ({"depth": 3, "imbalance": 1}, "depth=2"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(dy.InputError, match=message):
        curve(**{"t": 1, "s": 1, "a0": 0.1} | arguments)
