import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import dynamics as dy

PLOTS = [
    "population_bias",
    "population_accuracy",
    "population_fluctuation",
    "population_densities",
    "bias_against_accuracy",
    "matching_inheritance",
    "matching_bias",
    "matching_accuracy",
]


@pytest.fixture
def result():
    """Three seeds that end near 1. Only the Matching Nets of the first two learn."""
    bias = np.linspace(0.2, 1, 11) * np.array([[1.0], [0.9], [0.99]])
    nets = bias[:, -1, None, None, None] - np.array([0, 0.02])[:, None]
    scores = 0.6 + np.array([[[0, 0.1]], [[0, 0.05]], [[0, 0.001]]])
    variables = {
        "shape_bias": (("run", "epoch", "probe_set", "layer"), bias[..., None, None]),
        "accuracy": (("run", "epoch"), bias**2),
        "one_shot_accuracy": (("run", "epoch"), np.full((3, 11), 0.6)),
        "matching_shape_bias": (("run", "matching_net", "matching_epoch", "probe_set"), nets),
        "matching_one_shot_accuracy": (("run", "matching_net", "matching_epoch"), scores),
    }
    coords = {"run": range(3), "epoch": range(0, 101, 10), "matching_epoch": [0, 50]}
    return xr.Dataset(variables, coords | {"probe_set": ["$a$"], "layer": ["pooled"]})


def line(ax, label):
    return next(one for one in ax.lines if one.get_label() == label)


def test_the_thick_lines_are_the_means_of_the_seeds(result):
    ax = dy.plot.population_bias(result)
    np.testing.assert_allclose(line(ax, "mean").get_ydata(), result["shape_bias"].mean("run").squeeze())
    np.testing.assert_allclose(ax.lines[1].get_ydata(), result["shape_bias"][1].squeeze())
    assert ax.get_title() == r"\$a\$, pooled"
    found = line(dy.plot.population_accuracy(result), "validation").get_ydata()
    np.testing.assert_allclose(found, result["accuracy"].mean("run"))


def test_fluctuation_shows_the_lowest_median_and_highest_seed_in_the_second_half(result):
    ax = dy.plot.population_fluctuation(result)
    assert [one.get_label() for one in ax.lines] == ["run 1", "run 2", "run 0"]
    assert ax.lines[0].get_xdata().tolist() == list(range(50, 101, 10))


def test_each_density_has_an_area_of_one_even_against_an_edge(result):
    ax = dy.plot.population_densities(result)
    for window in ("start", "middle", "end"):
        assert line(ax, window).get_ydata().mean() == pytest.approx(1, abs=0.02)


def test_each_seeds_path_ends_at_its_last_accuracy_and_bias(result):
    ends = line(dy.plot.bias_against_accuracy(result), "end of training").get_xydata()
    np.testing.assert_allclose(ends, [[1, 1], [0.81, 0.9], [0.99**2, 0.99]])


def test_matching_nets_are_drawn_against_their_networks_and_hollow_if_they_did_not_learn(result):
    ax = dy.plot.matching_inheritance(result)
    np.testing.assert_allclose(line(ax, "Matching Net").get_xydata(), [[1, 0.98], [0.9, 0.88]])
    assert line(ax, "did not clearly learn").get_fillstyle() == "none"
    np.testing.assert_allclose(line(dy.plot.matching_bias(result), "on run 1").get_ydata(), [0.9, 0.88])
    np.testing.assert_allclose(line(dy.plot.matching_accuracy(result), "on run 1").get_ydata(), [0, 0.05])


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_takes_axes_a_label_and_keywords_and_marks_no_share_above_one(result, name):
    given = plt.subplots(figsize=(3.4, 2.6), layout="constrained")[1]
    ax = getattr(dy.plot, name)(result, ax=given, label="mine", c="red", lw=3)
    mine = [one for one in ax.lines if one.get_label().startswith("mine")]
    assert ax is given and mine
    assert {(one.get_color(), one.get_linewidth()) for one in mine} == {("red", 3)}
    for axis in (ax.xaxis, ax.yaxis):
        if "bias" in axis.get_label_text() or "accuracy" in axis.get_label_text():
            assert (
                max(tick for tick in axis.get_ticklocs() if tick <= axis.get_view_interval()[1]) <= 1 + 1e-9
            )
