"""What each figure of theory, matrices and people drew, and how it takes a style."""

import io
import warnings
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib import font_manager
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose

import dynamics as dy
from dynamics import plot, theory

TREE, NET = dy.tasks.hierarchy(), dy.Network()
JOB = {"learning_rate": 0.1, "epochs": range(0, 301, 3), "runs": 2}


@cache
def given(name):
    """The result that the figure of this name takes."""
    cues = dy.tasks.shape_colour()
    return {
        "result": lambda: dy.simulate(
            TREE, NET, **JOB, record=["loss", "mode_strength", "output", "hidden_similarity"]
        ),
        "trials": lambda: dy.simulate_participants(TREE, NET, participants=6, blocks=4),
        "matrices": lambda: dy.response_matrices(given("trials"), TREE),
        "loss": lambda: given("result"),
        "modes": lambda: given("result"),
        "accuracy": lambda: dy.accuracy(given("trials"), TREE),
        "group_modes": lambda: dy.group_modes(given("matrices"), TREE, resamples=50),
        "distance_by_block": lambda: dy.distance(
            given("matrices"), dy.sweep(TREE, NET, {"init_variance": [1e-3, 1]}, **JOB)
        ),
        "distance_by_variance": lambda: given("distance_by_block"),
        "stages": lambda: theory.stages(TREE, NET, learning_rate=0.1),
        "differentiation": lambda: theory.differentiation(given("result")),
        "illusory_correlations": lambda: theory.illusory_correlations(given("result"), TREE),
        "inductive_projection": lambda: theory.inductive_projection(given("result"), "item1"),
        "generalisation": lambda: theory.generalisation(TREE, NET, noise=0.5, learning_rate=0.1, draws=2),
        "rich_to_lazy": lambda: theory.rich_to_lazy(TREE, NET, init_variance=[1e-3, 0.1, 10]),
        "category_coherence": lambda: theory.category_coherence(dy.tasks.hierarchy(depth=3)),
        "bias_theory": lambda: theory.shape_bias(cues, dy.Network(32), learning_rate=0.1, epochs=100),
        "phase_diagram": lambda: theory.phase_diagram(dy.Network(32), learning_rate=0.1),
    }[name]()


LINES = (
    "loss modes accuracy group_modes distance_by_block distance_by_variance stages "
    "illusory_correlations inductive_projection generalisation rich_to_lazy bias_theory"
)
SINGLE = [*LINES.split(), "differentiation", "category_coherence", "phase_diagram"]


def entries(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def heights(lines):
    return [np.asarray(line.get_ydata(), float) for line in lines]


@pytest.mark.parametrize("name", SINGLE)
def test_a_figure_takes_a_label_and_colour_and_fits_one_column_with_its_legend_clear_of_its_lines(name):
    figure, ax = plt.subplots(figsize=(3.4, 2.7), layout="constrained")
    assert getattr(plot, name)(given(name), ax=ax, label="mine", color="#123456", lw=3) is ax
    assert all("mine" in entry for entry in entries(ax)[-1:] if entry != "chance")
    svg = io.StringIO()
    figure.savefig(svg, format="svg")
    assert "#123456" in svg.getvalue()
    assert "stroke-width: 3" in svg.getvalue() or name in ("stages", "category_coherence")
    figure.draw_without_rendering()
    drawn, box = figure.get_tightbbox(), ax.get_legend().get_window_extent()
    assert -0.02 < drawn.x0 < drawn.x1 < 3.42
    assert ax.bbox.height > figure.dpi * 0.8
    for line in ax.lines:
        assert not box.count_contains(line.get_transform().transform(line.get_xydata()))


@pytest.mark.parametrize("name", LINES.split())
def test_a_figure_follows_the_styles_colours_line_width_and_size(name):
    cycle = plt.cycler(color=["#110000", "#002200", "#000033", "#440044", "#555500", "#006666"])
    with plt.rc_context({"axes.prop_cycle": cycle, "lines.linewidth": 4, "figure.figsize": (3, 2.5)}):
        ax = getattr(plot, name)(given(name))
    assert ("#110000", 4) in [(to_hex(line.get_color()), line.get_linewidth()) for line in ax.lines]
    assert ax.figure.get_size_inches().tolist() == [3, 2.5]


def test_stages_are_points_in_bars_that_span_their_rise():
    timing = given("stages")
    ax = plot.stages(timing, timing, theory.distinctions(TREE))
    assert_allclose([line.get_xdata()[0] for line in ax.lines[:4]], timing.half_epoch)
    assert_allclose([bar.get_width() for bar in ax.patches], timing.rise_epochs)
    assert_allclose(ax.lines[4].get_xdata(), timing.half_epoch)
    assert " vs " in ax.get_yticklabels()[1].get_text()


def test_differentiation_names_no_stimulus_over_another_name_and_says_how_many_it_left_out():
    task = dy.tasks.hierarchy(depth=6)
    paths = theory.differentiation(
        dy.predict(task, dy.Network(8), times=[0, 50, 1e3], record="hidden_similarity")
    )
    ax = plot.differentiation(paths, plt.subplots(figsize=(3.4, 3))[1])
    assert_allclose(ax.collections[-1].get_offsets(), paths.position[-1])
    boxes = [text.get_window_extent() for text in ax.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert f"({len(boxes)} of 64 named)" in ax.get_xlabel()
    assert len(plot.differentiation(given("differentiation")).texts) == 4


def test_the_phenomena_are_drawn_as_computed():
    illusions, spread, noisy, passage = (
        given(name)
        for name in ("illusory_correlations", "inductive_projection", "generalisation", "rich_to_lazy")
    )
    ax = plot.illusory_correlations(illusions)
    assert_allclose(heights(ax.lines[::2]), illusions.output.transpose("case", ...))
    assert_allclose(np.ravel(heights(ax.lines[1::2])), illusions.target)
    named = {line.get_label(): line.get_ydata() for line in plot.inductive_projection(spread).lines}
    assert_allclose(named["item2"], spread.projection.sel(stimulus="item2"))
    ax = plot.generalisation(noisy, x="time")
    assert_allclose(heights(ax.lines[:4:2]), noisy.test_loss)
    assert_allclose(ax.lines[4].get_xdata()[0], 0.1 * noisy.best_epoch.sel(learner="sampled"))
    assert_allclose(
        heights(plot.rich_to_lazy(passage).lines), [passage.kernel_distance, passage.task_alignment]
    )


def test_typicality_and_coherence_are_bars():
    graded = theory.typicality(TREE)
    for ax, loading in zip(plot.typicality(graded, 2), (graded.typicality, graded.prototype), strict=True):
        names = [name.get_text() for name in ax.get_yticklabels()]
        assert_allclose([bar.get_width() for bar in ax.patches], loading.sel(mode=2).loc[names])
    categories = given("category_coherence")
    finite = np.isfinite(categories.coherence.values)
    widths = np.array([bar.get_width() for bar in plot.category_coherence(categories).patches])
    assert_allclose(widths[finite], categories.coherence[finite])


def test_the_theory_of_shape_bias_is_a_line_under_the_simulations_points():
    predicted = given("bias_theory")
    simulated = dy.simulate(
        dy.tasks.shape_colour(), dy.Network(32), learning_rate=0.1, epochs=100, runs=3, record="shape_bias"
    )
    ax = plot.bias_theory(predicted, simulated)
    assert_allclose(ax.lines[1].get_ydata(), predicted["mean"])
    points = ax.containers[0][0]
    assert_allclose(
        heights([points])[0], simulated.shape_bias.sel(epoch=list(points.get_xdata())).mean("run")
    )


def test_each_cell_of_a_phase_diagram_has_the_colour_that_the_legend_gives_its_phase():
    phases = given("phase_diagram")
    ax = plot.phase_diagram(phases)
    shades = ax.collections[0].to_rgba(ax.collections[0].get_array())
    for name, key in list(zip(entries(ax), ax.get_legend().legend_handles, strict=True))[:4]:
        assert (shades[phases.phase.values == name] == key.get_facecolor()).all()


def test_matrices_are_images_of_the_values_at_the_epochs_asked_for():
    result, svd = given("result"), dy.task_svd(TREE)
    grid = plot.outputs(result, [0, 300], cmap="Greys")
    assert_allclose(grid[1].images[0].get_array(), result.output.sel(epoch=300).mean("run").T)
    assert grid[1].images[0].get_cmap().name == "Greys"
    image = plot.hidden_similarity(result, [150])[0].images[0]
    assert_allclose(image.get_array(), result.hidden_similarity.sel(epoch=150).mean("run"))
    u, strengths, v = plot.svd(TREE)
    assert_allclose(u.images[0].get_array(), svd.feature_loading)
    assert_allclose([bar.get_height() for bar in strengths.patches], np.sqrt([7, 3, 1, 1]))
    assert_allclose(v.images[0].get_array(), svd.input_loading)
    with plt.rc_context({"figure.figsize": (3.4, 2.5)}):
        assert all(ax.get_subplotspec().is_first_col() for ax in plot.svd(TREE))


def test_distances_are_a_line_for_each_swept_value():
    distances = given("distance_by_block")
    assert_allclose(
        heights(plot.distance_by_block(distances).lines), distances.by_block.transpose(..., "block")
    )
    assert_allclose(plot.distance_by_variance(distances).lines[0].get_ydata(), distances.overall)


def test_peoples_modes_and_svd_are_drawn_as_computed():
    modes, svd = given("group_modes"), dy.response_svd(given("matrices"), TREE)
    ax = plot.group_modes(modes)
    assert_allclose(heights(ax.lines[::2]), modes.mode_strength.T[:3])
    assert entries(ax) == ["mode 1", "mode 2", "modes 3–4"]
    last = plot.response_svd(svd)[-1]
    assert_allclose(last[0].images[0].get_array(), svd.group_response.sel(block=4).transpose("feature", ...))
    assert_allclose([bar.get_height() for bar in last[2].patches], svd.singular_value.sel(block=4))


def test_accuracy_has_a_line_style_or_a_panel_for_each_group():
    scores = given("accuracy")
    halves = [dy.group_accuracy(scores[:3]), dy.group_accuracy(scores[3:])]
    stacked = xr.concat(halves, "group", coords="different", compat="equals").assign_coords(group=["a", "b"])
    for values in (stacked, scores.assign_coords(group=("participant", list("aaabbb")))):
        ax = plot.accuracy(values)
        lines = [bars[0] for bars in ax.containers]
        assert_allclose(heights(lines), [*halves[0]["mean"].T, *halves[1]["mean"].T])
        assert [line.get_linestyle() for line in lines] == ["-"] * 3 + ["--"] * 3
        assert entries(ax) == ["level 1", "level 2", "level 3", "a", "b", "chance"]
        assert not ax.child_axes
    grid = plot.accuracy(stacked, 1 - stacked["mean"].isel(group=[1, 0]), plt.subplots(1, 2)[1])
    assert [ax.get_title() for ax in grid] == ["a", "b"]
    assert_allclose(heights(grid[1].lines[3:4])[0], 1 - halves[1]["mean"][:, 0])


def test_accuracy_shows_the_number_of_participants_where_it_falls():
    scores = given("accuracy").copy()
    scores[1:, 3], scores[4:, 2] = np.nan, np.nan
    (top,) = plot.accuracy(scores).child_axes
    assert [label.get_text() for label in top.get_xticklabels()] == ["6", "6", "4", "1"]


def test_names_are_never_read_as_mathematics():
    task = dy.Task(None, np.eye(2), stimuli=[r"$\nonsense$", "b"], features=["$x^$", "d"])
    for grid in (plot.svd(task), plot.outputs(dy.simulate(task, NET, **JOB), [0, 200])):
        grid[0].figure.savefig(io.BytesIO())
        assert grid[0].get_yticklabels()[0].get_text() == r"\$x^\$"


def test_names_keep_glyphs_that_only_another_installed_font_has():
    # Matplotlib's own STIX fonts have these, and its default font has not.
    names = ["の", "\N{MATHEMATICAL FRAKTUR CAPITAL A}"]
    names += ["金魚"] * any("CJK" in font.name for font in font_manager.fontManager.ttflist)
    before = dict(plt.rcParams)
    with warnings.catch_warnings(action="error"):
        plot.svd(dy.Task(None, np.eye(len(names)), features=names))[0].figure.savefig(io.BytesIO())
    assert dict(plt.rcParams) == before
