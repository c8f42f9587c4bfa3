import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy as sp
import xarray as xr
from numpy.testing import assert_allclose

import dynamics as dy

TREE = dy.tasks.hierarchy()
JOB = {"learning_rate": 0.1, "epochs": 200, "runs": 3}


def entries(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_theory_is_a_line_over_points_with_one_colour_for_each_mode():
    simulated, predicted = dy.simulate(TREE, dy.Network(), **JOB), dy.predict(TREE, dy.Network(), **JOB)
    given = plt.subplots()[1]
    assert dy.plot.modes(simulated, predicted, ax=given) is given
    points, lines = given.lines[:3], given.lines[3:]
    assert [line.get_color() for line in lines] == [line.get_color() for line in points]
    assert {line.get_linestyle() for line in points} == {"None"}
    assert_allclose(lines[1].get_ydata(), predicted.mode_strength.sel(mode=2).mean("run"))
    assert entries(given) == ["mode 1", "mode 2", "modes 3–4", "simulation", "theory"]


def test_a_loss_starts_at_zero_and_can_still_be_made_logarithmic():
    result = dy.simulate(TREE, dy.Network(), **JOB)
    ax = dy.plot.loss(result)
    assert ax.get_ylim()[0] == 0
    ax.set_yscale("log")
    assert result.loss.min() / 10 < ax.get_ylim()[0] < result.loss.mean("run").min()


def test_several_results_are_named_by_what_differs_and_theory_takes_its_simulations_colour():
    nets = [dy.Network(init_variance=variance) for variance in (1e-3, 1.0)]
    ax = dy.plot.loss(*(run(TREE, net, **JOB) for run in (dy.simulate, dy.predict) for net in nets))
    assert entries(ax) == ["initial variance 0.001", "initial variance 1", "simulation", "theory"]
    shades = [line.get_color() for line in ax.lines]
    assert shades[:2] == shades[2:]
    assert shades[0] != shades[1]


def test_labels_and_colours_can_be_given_for_each_result_or_call():
    first, second = (dy.simulate(TREE, dy.Network(), **JOB, seed=seed) for seed in (0, 1))
    ax = dy.plot.loss(first, second, label=["a", "b"], color=["red", "green"])
    assert [(line.get_label(), line.get_color()) for line in ax.lines] == [("a", "red"), ("b", "green")]
    ax = dy.plot.loss(second, label="b", ax=dy.plot.loss(first, label="a"))
    assert entries(ax) == ["a", "b"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert entries(dy.plot.loss(first.loss, second.loss)) == ["result 1", "result 2"]
    assert entries(dy.plot.loss(first, first)) == ["result 1", "result 2"]


def test_any_dimension_is_a_family_by_colour_and_a_second_by_line_style():
    swept = dy.sweep(
        TREE, dy.Network(), {"init_variance": [1e-3, 1], "activation": ["linear", "relu"]}, **JOB
    )
    ax = dy.plot.loss(swept, by="activation")
    assert entries(ax) == ["linear", "relu", "initial variance 0.001", "initial variance 1"]
    assert_allclose([line.get_ydata() for line in ax.lines], swept.loss.mean("run").values.reshape(4, -1))
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 4
    one = swept.isel(init_variance=0, activation=0)
    assert_allclose([line.get_ydata() for line in dy.plot.loss(one, by="run").lines], one.loss)
    assert entries(dy.plot.modes(swept.isel(init_variance=0), which=[2])) == ["linear", "relu"]
    each = dy.plot.modes(one, by="run")
    assert (len(each.lines), entries(each)) == (9, ["mode 1", "mode 2", "modes 3–4"])
    with pytest.raises(dy.InputError, match="7 line styles"):
        dy.plot.modes(dy.sweep(TREE, dy.Network(), {"seed": range(7)}, learning_rate=0.1, epochs=2))
    with pytest.raises(dy.InputError, match="by names depth"):
        dy.plot.loss(swept, by="depth")


@pytest.mark.parametrize("options", [{}, {"momentum": 0.5, "batch_size": 3}])
def test_flow_time_is_that_which_a_simulation_records(options):
    over, job = {"learning_rate": [0.05, 0.1]}, {"epochs": 20, **options}
    timed = dy.sweep(TREE, dy.Network(), over, record=["loss", "time"], **job)
    for result in (timed, dy.sweep(TREE, dy.Network(), over, **job)):
        assert_allclose([line.get_xdata() for line in dy.plot.loss(result, x="time").lines], timed["time"])
    with pytest.raises(dy.InputError, match="Adam follows no gradient flow"):
        dy.plot.loss(dy.simulate(TREE, dy.Network(), optimiser="adam", **JOB), x="time")
    with pytest.raises(dy.InputError, match="flow time of this result is not known"):
        dy.plot.loss(xr.DataArray([1.0, 2.0], {"epoch": [0, 1]}), x="time")


def test_a_curriculum_shows_its_phases_and_the_loss_and_accuracy_of_each_held_out_set():
    other = dy.Task(TREE.inputs, TREE.targets[::-1], name="other", features=TREE.features)
    plan = dy.Curriculum([(TREE, 50), (other, 30)])
    result = dy.simulate(plan, dy.Network(), learning_rate=0.1, record=["loss", "accuracy"])
    for ax, name in ((dy.plot.loss(result), "test_loss"), (dy.plot.accuracy(result), "test_accuracy")):
        assert entries(ax) == ["training", "hierarchy", "other", "phase 2"]
        assert_allclose(ax.lines[2].get_ydata(), result[name].sel(test_set="other", run=0))
        assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == (51, 29)
    assert len(dy.plot.loss(result, test=False).lines) == 1


@pytest.mark.parametrize("formula", [lambda t: np.exp(-t), sp.exp(-sp.Symbol("t"))])
@pytest.mark.parametrize(("x", "rate"), [("epoch", 0.1), ("time", 1)])
def test_a_formula_of_flow_time_is_drawn_as_theory(formula, x, rate):
    ax = dy.plot.loss(dy.simulate(TREE, dy.Network(), **JOB), formula, x=x)
    assert entries(ax) == ["simulation", "theory"]
    assert_allclose(ax.lines[1].get_ydata(), np.exp(-rate * ax.lines[1].get_xdata()))


def test_a_formula_for_one_mode_is_drawn_for_each_and_equals_the_prediction():
    net = dy.Network(init="aligned")
    result = dy.simulate(TREE, net, **JOB)
    for formula in (
        dy.theory.balanced(),
        lambda task, net, t: dy.predict(task, net, times=t).mode_strength[0],
    ):
        ax = dy.plot.modes(result, formula, task=TREE, network=net, x="time", which=[2])
        exact = dy.predict(TREE, net, times=ax.lines[1].get_xdata()).mode_strength.sel(mode=2, run=0)
        assert_allclose(ax.lines[1].get_ydata(), exact)
    with pytest.raises(dy.InputError, match="Give task= and network="):
        dy.plot.modes(result, dy.theory.balanced())
    with pytest.raises(dy.InputError, match="gives the shape"):
        dy.plot.modes(result, lambda t: np.zeros((len(t), 9)))
    swept = dy.sweep(TREE, net, {"learning_rate": [0.05, 0.1]}, epochs=5)
    with pytest.raises(dy.InputError, match="x='time'"):
        dy.plot.loss(swept, np.exp)


def test_a_task_without_modes_gets_a_message_and_no_blank_figure():
    xor = dy.Task([[1, 1], [1, -1], [-1, 1], [-1, -1]], [[1], [-1], [-1], [1]])
    for draw, given in ((dy.plot.modes, dy.simulate(xor, dy.Network(8, "relu"), **JOB)), (dy.plot.svd, xor)):
        with pytest.raises(dy.InputError, match="no modes"):
            draw(given)
    assert not plt.get_fignums()
