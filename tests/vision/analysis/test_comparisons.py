import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests

import dynamics as dy
from dynamics import vision

BASELINES = [vision.load(name, size=32) for name in ("pixels", "grey", "edges")]


def test_the_difference_is_the_paired_t_test_of_the_sets_means():
    result = vision.shape_bias(BASELINES, vision.novel_triples(30, pixels=32))
    by_set = (result["margin"] > 0).values.reshape(3, 30, 4).mean(axis=2)
    expected = stats.ttest_rel(by_set[0], by_set[1])
    found = vision.difference(result.isel(learner=[0, 1]))
    assert found["difference"] == pytest.approx(by_set[0].mean() - by_set[1].mean())
    np.testing.assert_allclose(
        [found["p"], found["low"], found["high"]], [expected.pvalue, *expected.confidence_interval()]
    )
    every = vision.difference(result)
    assert every["pair"].values.tolist() == ["pixels and grey", "pixels and edges", "grey and edges"]
    np.testing.assert_allclose(every["p_holm"], multipletests(every["p"], method="holm")[1])


def test_a_model_does_not_differ_from_itself_and_one_alone_is_refused(objects):
    found = vision.difference(vision.shape_bias(BASELINES[:1] * 2, objects, ["pooled", "logits"]))
    assert found["p"].values.tolist() == [1, 1] and (found["low"] < 0).all()
    with pytest.raises(dy.InputError, match="two models"):
        vision.difference(vision.shape_bias(BASELINES[0], objects))


def simulated_trials(path, rng, people=6, shapes=30):
    """Simulated observers, who share which images are hard. Returns who was right (observer, image)."""
    ease = rng.normal(size=(shapes, 1)) + rng.normal(size=(shapes, 4))
    right = ease.ravel() + rng.normal(size=(people + 1, 4 * shapes)) * rng.uniform(1, 2, (people + 1, 1)) > 0
    rows = [
        (f"subject-{who}" if who else "net", "cat" if right[who, k] else "dog", f"cat{k // 4}-dog{k % 4}.png")
        for who, k in np.ndindex(right.shape)
    ]
    pd.DataFrame(rows, columns=["subj", "object_response", "imagename"]).to_csv(path, index=False)
    return right


def test_error_consistency_is_the_mean_of_cohens_kappas(tmp_path):
    right = simulated_trials(tmp_path / "t.csv", np.random.default_rng(0))
    kappa = np.array([[cohens_kappa(pd.crosstab(a, b), return_results=False) for a in right] for b in right])
    found = vision.error_consistency(vision.cue_conflict_trials(tmp_path), tmp_path / "t.csv")
    assert found["kappa"] == pytest.approx(kappa[0, 1:].mean())
    assert found["ceiling"] == pytest.approx(kappa[1:, 1:][np.triu_indices(6, 1)].mean())


def test_the_interval_of_the_ceiling_covers(tmp_path):
    rng, rows = np.random.default_rng(1), []
    for _ in range(40):
        simulated_trials(tmp_path / "t.csv", rng)
        trials = vision.cue_conflict_trials(tmp_path)
        rows.append(
            vision.error_consistency(trials, trials)[
                ["ceiling_low", "ceiling", "ceiling_high"]
            ].to_dataarray()
        )
    low, ceiling, high = np.array(rows).T
    assert np.mean((low < ceiling.mean()) & (ceiling.mean() < high)) >= 0.9
    assert np.mean(high - low) < 7 * ceiling.std()


def test_the_published_trials_give_the_published_consistency_and_their_categories_add_up(data):
    raw = data / "geirhos/raw-data"
    people = vision.cue_conflict_trials(raw / "style-transfer-512-nomask-experiment")
    found = vision.error_consistency(
        vision.cue_conflict_trials([*raw.glob("*/*_resnet50_session-1.csv")]), people
    )
    assert (found["kappa"].item(), found["ceiling"].item()) == pytest.approx((0.0674, 0.3311), abs=5e-5)
    split = vision.bias_by_category(people.sel(learner="humans"))
    assert (split.sizes["category"], split["shape_decisions"].sum(), split["texture_decisions"].sum()) == (
        16,
        9236,
        398,
    )
    assert ((split["low"] <= split["shape_bias"]) & (split["shape_bias"] <= split["high"])).all()


def test_item_agreement_tells_people_who_choose_as_the_model_from_people_with_only_its_bias():
    objects = vision.novel_triples(30, pixels=32)
    margin = vision.shape_bias(BASELINES[0], objects)["margin"].values

    def agreement(human):
        triples = vision.Triples(objects.images, objects.index, properties={"human": human})
        return vision.item_agreement(vision.shape_bias(BASELINES[0], triples))

    human = np.where(margin > 0, 0.9, 0.1)
    alike, unrelated = agreement(human), agreement(np.full(len(margin), human.mean()))
    assert alike["agreement"] == pytest.approx(0.9) and alike["p"] < 0.05 < unrelated["p"]
    assert alike["correlation"] == pytest.approx(stats.pearsonr(margin, human)[0])
    assert unrelated["agreement"].item() == pytest.approx(alike["expected"].item())
    assert np.isnan(unrelated["correlation"])
