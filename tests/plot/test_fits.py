import matplotlib.pyplot as plt
import numpy as np
import pytest

import dynamics as dy

TASK = dy.tasks.hierarchy()


@pytest.fixture(scope="module")
def trials():
    """Two groups of simulated people, some of whom stop early."""
    made = dy.simulate_participants(TASK, participants=16)
    number = made["participant"].str[-2:].astype(int)
    return made.assign(group=np.where(number % 2, "a", "b"))[(number > 4) | (made["block"] < 7)]


@pytest.fixture(scope="module")
def best(trials):
    return dy.fit(trials, TASK)


def drawn(ax):
    return [np.asarray(line.get_ydata(), float) for line in ax.lines]


def has(ax, values):
    return any(one.shape == np.shape(values) and np.allclose(one, values) for one in drawn(ax))


def test_a_fit_is_lines_under_the_datas_points(best):
    ax = dy.plot.fitted(best, color="red", label="mine")
    assert has(ax, best["fitted_strength"][:, 1]) and has(ax, best["observed_strength"][:, 1])
    assert {line.get_color() for line in ax.lines} == {"red"}
    assert "mine, mode 1" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_each_group_has_a_panel_with_its_accuracy_and_its_numbers(best, trials):
    grid, own = (
        dy.plot.fitted_levels(best),
        dy.accuracy(trials[trials["group"] == "b"], TASK).mean("participant"),
    )
    assert [ax.get_title() for ax in grid] == ["group a", "group b"]
    assert has(grid[1], own.sel(level=3))
    assert [label.get_text() for label in grid[1].child_axes[0].get_xticklabels()][-1] == "6"


def test_residuals_are_the_data_less_the_fit(best):
    grid = dy.plot.residuals(best, plt.subplots(1, 2)[1])
    assert has(grid[0], (best["level_observed"] - best["level_fitted"]).sel(group="a", level=2))


def test_the_error_surface_marks_the_estimate(best):
    point = dy.plot.error_surface(best, cmap="Greys").lines[-1].get_xydata()
    np.testing.assert_allclose(point[0], best["estimate"].sel(parameter=["init_variance", "learning_time"]))


def test_participants_are_drawn_in_order(best):
    assert has(
        dy.plot.participant_fits(best, "sharpness"),
        np.sort(best["participant_estimate"].sel(parameter="sharpness")),
    )


def test_a_learner_that_does_not_fit_has_an_open_marker(trials):
    ranking = dy.compare(trials, TASK, learners=["shallow", "linear"])
    ax = dy.plot.comparison(ranking)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["linear", "shallow"]
    assert ax.lines[-1].get_xdata() == ranking["excess"].sel(learner="shallow").item()
    assert [line.get_markerfacecolor() == "white" for line in ax.lines[1:]] == [False, True]


def test_power_has_its_exact_interval():
    plan = dy.power(TASK, participants=[16], blocks=6, cohorts=2)
    bar = dy.plot.power(plan).collections[0].get_segments()[0][:, 1]
    np.testing.assert_allclose(bar, [0.025**0.5, 1.0])
