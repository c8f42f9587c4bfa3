import numpy as np
import pingouin
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM

import dynamics as dy


def scores(seed, *shape):
    rng = np.random.default_rng(seed)
    dims = ("participant", "block", "level")[: len(shape)]
    values = rng.normal(size=shape).cumsum(axis=1) + rng.normal(size=shape[1:])
    return xr.DataArray(values, {dim: np.arange(n) for dim, n in zip(dims, shape, strict=True)}, dims, "y")


@given(st.integers(0, 99), st.integers(3, 12), st.integers(2, 5), st.integers(2, 4))
def test_two_within_factors_equal_statsmodels(seed, people, blocks, levels):
    values = scores(seed, people, blocks, levels)
    theirs = AnovaRM(values.to_dataframe().reset_index(), "y", "participant", ["block", "level"]).fit()
    ours = dy.anova(values)
    assert ours["effect"].values.tolist() == ["block", "level", "block:level"]
    np.testing.assert_allclose(ours[["F", "df1", "df2", "p"]].to_pandas(), theirs.anova_table, rtol=1e-8)


@pytest.mark.parametrize("sizes", [(6, 6), (4, 7, 5)])
@pytest.mark.parametrize(
    ("name", "ours"), [("np2", "eta2_partial"), ("ng2", "eta2_generalised"), ("n2", "eta2")]
)
def test_a_between_factor_equals_pingouin(sizes, name, ours):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    values = scores(0, len(groups), 4).assign_coords(group=("participant", groups))
    frame = values.to_dataframe().reset_index()
    theirs = pingouin.mixed_anova(frame, "y", "block", "participant", "group", effsize=name)
    table = dy.anova(values)
    np.testing.assert_allclose(table["F"], theirs["F"])
    np.testing.assert_allclose(table[ours], theirs[name])


def test_the_tandoc_table_to_six_digits(data):
    trials = dy.read_trials(
        data / "tandoc2024_exp1.csv",
        block="block_num",
        level="cued_type",
        correct="part_first_attempt_corr",
        where={"trial_type": "part"},
    )
    table = dy.anova(dy.accuracy(trials))
    expected = {
        "F": [39.174854, 7.206162, 6.421551],
        "eta2": [0.131311, 0.005561, 0.014316],
        "eta2_partial": [0.318043, 0.079010, 0.071018],
        "eta2_generalised": [0.133974, 0.006509, 0.016586],
        "epsilon": [0.739178, 1, 0.913458],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, atol=5e-7, rtol=0)
    np.testing.assert_allclose(table["p"], [5.163e-33, 8.751e-03, 9.160e-06], rtol=1e-3)
    np.testing.assert_allclose(table["p_corrected"], [4.595e-25, 8.751e-03, 1.979e-05], rtol=1e-3)
    assert "F(1, 84) = 7.21, p = .009, η² = .006" in table.attrs["apa"]


def test_a_participant_with_an_empty_cell_is_named_and_dropped_only_on_request():
    values = scores(0, 6, 3, 2).assign_coords(participant=list("abcdef"))
    values.loc["d", 2, 1] = np.nan
    with pytest.raises(dy.InputError, match=r'd has no data in block 2, level 1.*missing="drop"'):
        dy.anova(values)
    dropped = dy.anova(values, missing="drop")
    assert dropped.attrs["dropped"] == '["d"]'
    np.testing.assert_allclose(dropped["F"], dy.anova(values.drop_sel(participant="d"))["F"])


def test_the_unbalanced_siefert_data_say_how_to_proceed(data):
    trials = dy.read_trials(
        data / "siefert2024_learning.csv",
        participant="SubNum",
        block="BlockNum",
        level="IsUnique",
        correct="Accuracy",
    )
    accuracy = dy.accuracy(trials)
    assert dy.group_accuracy(accuracy)["participants"].sel(level=1).values.tolist() == [34, 33, 24, 8, 4, 1]
    with pytest.raises(dy.InputError, match=r"33 of 34 participants.*keep fewer blocks"):
        dy.anova(accuracy)


def test_constant_scores_give_no_test(inputs):
    sentence = dy.anova(dy.accuracy(dy.read_trials(inputs / "trials/nothing-varies.csv"))).attrs["apa"]
    assert "not testable" in sentence and "significant" not in sentence


def test_type_three_equals_a_regression_on_sum_coded_groups_and_the_sentence_names_the_type():
    groups = np.repeat([0, 1, 2], (4, 9, 5))
    values = scores(0, len(groups), 2).assign_coords(group=("participant", groups))
    frame = {"gain": values.diff("block").values.ravel(), "group": groups}
    table = dy.anova(values, ss_type=3)
    assert table["F"].sel(effect="block") == pytest.approx(
        ols("gain ~ C(group, Sum)", frame).fit().tvalues.iloc[0] ** 2
    )
    assert "type III sums" in table.attrs["apa"]
    assert "type II sums" in dy.anova(values).attrs["apa"]
