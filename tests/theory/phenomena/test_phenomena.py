import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import dynamics as dy
from dynamics import theory

TASK = dy.tasks.hierarchy()
ALIGNED = dy.Network(init="aligned", init_variance=1e-4)


@pytest.fixture(scope="module")
def flow():
    names = ["output", "mode_strength", "hidden_activity"]
    return dy.predict(TASK, ALIGNED, learning_rate=0.02, epochs=3000, record=names)


def test_stages_are_those_measured_on_a_simulation():
    simulated = dy.simulate(TASK, ALIGNED, learning_rate=0.005, epochs=range(0, 9000, 4))
    measured, formula = (
        theory.measured_stages(simulated, TASK),
        theory.stages(TASK, ALIGNED, learning_rate=0.005),
    )
    for name in ("half_epoch", "rise_epochs", "sharpness"):
        np.testing.assert_allclose(measured[name], formula[name], rtol=0.01)


def test_sharpness_of_deep_and_shallow_modes():
    assert theory.stage_sharpness(1, 1e-4) == pytest.approx(2 * np.log(9) / np.log(1e4 - 1))
    assert theory.stage_sharpness(1, 0, depth=1) == pytest.approx(np.log(9) / np.log(2))


def test_an_item_believes_for_a_while_in_its_siblings_leaf(flow):
    worst = theory.illusory_correlations(flow, TASK).sel(case=1)
    assert (worst["case_stimulus"], worst["case_feature"], worst["target"]) == ("item1", "leaf2", 0)
    assert worst["peak"] == pytest.approx(0.43, abs=0.005)
    np.testing.assert_allclose(worst["term"], [0.25, 0.25, -0.25, -0.25])


def test_paths_part_along_the_top_split_before_the_leaves(flow):
    position = theory.differentiation(flow)["position"]
    early, late = (squareform(pdist(position.sel(epoch=epoch))) for epoch in (560, 3000))
    assert early[0, 2] > 5 * early[0, 1]
    assert late[0, 2] > late[0, 1] > 0.5 * late[0, 2]


def test_a_projection_is_what_teaching_the_feature_gives(flow):
    hidden = flow["hidden_activity"].sel(run=0, epoch=700).values
    weights = np.zeros(hidden.shape[1])
    for _ in range(200):
        weights += 0.2 * (1 - weights @ hidden[0]) * hidden[0]
    spread = theory.inductive_projection(flow, "item1")["projection"].sel(epoch=700)
    np.testing.assert_allclose(spread, hidden @ weights, atol=1e-9)


def test_typicality_and_prototypes_are_the_singular_vectors():
    table = np.random.default_rng(0).random((5, 8))
    v, _, ut = np.linalg.svd(table, full_matrices=False)
    graded = theory.typicality(dy.Task(None, table))
    np.testing.assert_allclose(
        graded["typicality"].values[:, None] * graded["prototype"].values, v[:, None] * ut.T, atol=1e-9
    )


def test_a_mode_is_put_in_words():
    words = theory.distinctions(TASK).sel(mode=2)
    assert (words["these"], words["those"]) == ("item1, item2", "item3, item4")
    assert words["these_features"].item().startswith("branch1")


@pytest.mark.parametrize("p", [0.14, 0.3])
def test_coherence_says_how_well_a_planted_category_is_recovered(p):
    rng, chance = np.random.default_rng(0), np.full((400, 800), 0.1)
    chance[:60, :120] = p
    leading = np.linalg.svd((rng.random(chance.shape) < chance) - 0.1, full_matrices=False)[0][:, 0]
    coherence = theory.coherence(p, 0.1, members=60, shared=120, stimuli=400, features=800)
    expected = theory.signal_in_noise(np.sqrt(coherence * np.sqrt(0.5)), 0.5)[1]
    assert (coherence > 1) == (p == 0.3)
    assert abs(leading[:60].sum()) / np.sqrt(60) == pytest.approx(expected, abs=0.03 if p == 0.3 else 0.25)


def test_a_student_should_stop_where_a_simulated_one_is_nearest_its_teacher():
    rng = np.random.default_rng(0)
    clean = 3 * np.outer(*(x / np.linalg.norm(x) for x in (rng.normal(size=100), rng.normal(size=200))))
    network, noise = dy.Network(100, init="aligned", init_variance=1e-3), 200**-0.5
    curves = theory.generalisation(dy.Task(None, clean), network, noise=noise, learning_rate=0.5)
    noisy = dy.Task(None, rng.normal(clean, noise))
    student = dy.simulate(noisy, network, learning_rate=0.5, epochs=range(0, 800, 5), record="output")
    losses = ((student["output"][0] - clean) ** 2).sum(["stimulus", "feature"]) / 200
    np.testing.assert_allclose(curves["best_epoch"], losses.idxmin(), rtol=0.1)
    np.testing.assert_allclose(curves["best_loss"], losses.min(), rtol=0.2)


def test_large_weights_leave_the_kernel_as_a_simulation_does():
    passage = theory.rich_to_lazy(TASK, dy.Network(64), init_variance=[1e-4, 3])
    for variance, distance in passage["kernel_distance"].to_series().items():
        run = dy.simulate(
            TASK,
            dy.Network(64, init_variance=variance),
            learning_rate=0.002,
            epochs=[0, 40_000],
            record="ntk",
        )
        first, last = run["ntk"].values.reshape(2, -1)
        assert distance == pytest.approx(
            1 - first @ last / np.linalg.norm(first) / np.linalg.norm(last), abs=2e-3
        )
    assert passage["kernel_distance"][0] > 20 * passage["kernel_distance"][1]
    assert passage["task_alignment"][0] > 0.999


def test_descent_settles_just_below_the_stable_rate_and_not_just_above():
    limit = theory.stable_learning_rate(TASK, ALIGNED)
    assert limit == pytest.approx(4 / np.sqrt(7))
    below, above = (
        dy.simulate(TASK, ALIGNED, learning_rate=share * limit, epochs=[3000])["loss"].item()
        for share in (0.99, 1.01)
    )
    assert below < 1e-20 and above > 1e-4
