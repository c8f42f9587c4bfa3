import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import dynamics as dy

TREE = dy.tasks.hierarchy()
JOB = {"learning_rate": 0.1, "epochs": 200, "runs": 3}


def test_theory_is_a_line_over_points_with_one_colour_for_each_mode():
    simulated, predicted = dy.simulate(TREE, dy.Network(), **JOB), dy.predict(TREE, dy.Network(), **JOB)
    given = plt.subplots()[1]
    assert dy.plot.modes(simulated, predicted, ax=given) is given
    points, lines = given.lines[::2], given.lines[1::2]
    assert [line.get_color() for line in lines] == [line.get_color() for line in points]
    assert {line.get_linestyle() for line in points} == {"None"}
    np.testing.assert_allclose(lines[1].get_ydata(), predicted.mode_strength.sel(mode=2).mean("run"))
    assert [text.get_text() for text in given.get_legend().texts] == [
        "mode 1",
        "mode 2",
        "modes 3–4",
        "simulation",
        "theory",
    ]


def test_a_sweep_must_be_narrowed_before_it_is_drawn():
    swept = dy.sweep(TREE, dy.Network(), {"init_variance": [1e-3, 1]}, **JOB)
    with pytest.raises(dy.InputError, match=r"sel\(init_variance"):
        dy.plot.loss(swept)
    distances = dy.distance(np.zeros((8, 4, 7)), swept)
    assert len(dy.plot.distance_by_block(distances).lines) == 2
    np.testing.assert_array_equal(
        dy.plot.distance_by_variance(distances).lines[0].get_ydata(), distances.overall
    )


def test_names_are_never_read_as_mathematics():
    task = dy.Task(None, np.eye(2), stimuli=[r"$\nonsense$", "b"], features=["$x^$", "d"])
    for grid in (dy.plot.svd(task), dy.plot.outputs(dy.simulate(task, dy.Network(), **JOB), [0, 200])):
        grid[0].figure.savefig(io.BytesIO())
        assert grid[0].get_yticklabels()[0].get_text() == r"\$x^\$"
