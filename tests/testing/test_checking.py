import numpy as np
import pytest
import sympy
from hypothesis import find, given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.testing import assert_matches_simulation, networks, tasks

t, s, d, a0 = sympy.symbols("t s d a0")
SIGMOID = s / d / (1 + (s / (d * a0) - 1) * sympy.exp(-2 * s * t))


def sigmoid(task, net, times, speed=1.0):
    modes = dy.task_svd(task)
    rate, end = modes["correlation_strength"].values, modes["target_strength"].values
    return end / (1 + (end / net.init_variance - 1) * np.exp(-2 * speed * rate * times[:, None]))


@settings(max_examples=100)
@given(tasks(), networks(init="aligned"))
def test_a_right_formula_passes_and_one_that_is_a_hundredth_off_fails(task, net):
    assert_matches_simulation(sigmoid, task, net)
    with pytest.raises(AssertionError, match=r"differs from simulation by .* at mode \d, time .* 1\.00% of"):
        assert_matches_simulation(lambda *given: 1.01 * sigmoid(*given), task, net)
    if net.init_variance <= 0.1:
        with pytest.raises(AssertionError):
            assert_matches_simulation(lambda *given: sigmoid(*given, speed=1.01), task, net)


@settings(max_examples=10)
@given(tasks(), networks(init="aligned"))
def test_a_sympy_expression_is_a_formula(task, net):
    assert_matches_simulation(SIGMOID, task, net)
    with pytest.raises(AssertionError, match="mode"):
        assert_matches_simulation(SIGMOID * 0.99, task, net)


def test_a_failure_shrinks_to_a_case_that_shows_the_mistake():
    def fails(case):
        try:
            assert_matches_simulation(SIGMOID.subs(d, 1), *case)
        except AssertionError:
            return True
        return False

    task, net = find(st.tuples(tasks(), networks(init="aligned")), fails, settings=settings(max_examples=100))
    assert (task.name, net.init_variance) == ("s = (1), d = (0.5)", 0.1)


@pytest.mark.parametrize(
    "awkward",
    [
        lambda task, s: len(set(s)) < len(s),
        lambda task, s: len(s) < min(task.inputs.shape[1], task.targets.shape[1]),
        lambda task, s: np.ptp(np.linalg.eigvalsh(task.inputs.T @ task.inputs)) > 0.1,
    ],
    ids=["tie", "null mode", "not white"],
)
def test_awkward_tasks_come_up_soon(awkward):
    found = find(
        tasks(),
        lambda task: awkward(task, dy.task_svd(task)["correlation_strength"].values),
        settings=settings(max_examples=100),
    )
    assert len(found.stimuli) <= 2


@given(st.booleans(), st.data())
def test_tasks_are_white_or_not_as_asked(white, data):
    inputs = data.draw(tasks(white=white, decoupled=False)).inputs
    assert (np.ptp(np.linalg.eigvalsh(inputs.T @ inputs)) < 1e-9) == white


def test_a_wrong_shape_nan_and_an_unknown_symbol_are_named():
    case = dy.tasks.hierarchy(), dy.Network(init="aligned")
    with pytest.raises(AssertionError, match=r"\(time, mode\)"):
        assert_matches_simulation(lambda *given: sigmoid(*given).T, *case)
    with pytest.raises(AssertionError, match="gives nan"):
        assert_matches_simulation(lambda *given: np.nan * sigmoid(*given), *case)
    with pytest.raises(dy.InputError, match="symbol tau"):
        assert_matches_simulation(t / sympy.Symbol("tau"), *case)


def test_a_start_on_a_saddle_judges_nothing():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    net = dy.Network.from_weights(
        [np.diag([0.9, 0.7, 0.3]) @ turn, -(np.diag([0.9, 0.7, 0.3]) @ turn).T + 1e-15 * turn]
    )
    with pytest.raises(dy.InputError, match="do not settle"):
        assert_matches_simulation(
            lambda task, net, times: np.zeros(len(times)), dy.Task(None, np.eye(3)), net, variable="loss"
        )
