import numpy as np
import pandas as pd
import pytest

import dynamics as dy


@pytest.fixture
def read(inputs, tmp_path):
    """Reads one of the saved tables by name, or a table given as text."""

    def reader(source, **options):
        if "\n" in source:
            (tmp_path / "t.csv").write_text(source, encoding="utf-8")
        return dy.read_task(tmp_path / "t.csv" if "\n" in source else inputs / "tables" / source, **options)

    return reader


@pytest.mark.parametrize(
    ("source", "options", "stimuli", "features"),
    [
        ("id-column.csv", {}, "canary salmon oak duck", "fly swim grow"),
        ("index-twice.csv", {}, "canary salmon oak", "fly swim"),
        ("long-id.csv", {"fill": 0}, "canary salmon", "fly grow swim"),
        ("item,itemID,a\ncat,31,1\ndog,7,0\nfox,12,1\n", {}, "cat dog fox", "a"),
        ("item,a,No.\ncat,1,1\ndog,0,2\nfox,1,3\n", {}, "cat dog fox", "a"),
        ("id,a,b\n31,1,0\n7,0,1\n", {}, "31 7", "a b"),
        (",id,a\n0,31,1\n1,7,0\n", {}, "31 7", "a"),
        ("item,yes,no\ncat,1,0\ndog,0,1\n", {}, "cat dog", "yes no"),
        ("item,legs\nsnail,1\nhen,2\nstool,3\n", {}, "snail hen stool", "legs"),
        ("item,big,small,mean\nbear,1,0,1\nant,0,1,0\n", {}, "bear ant", "big small mean"),
        ("word,a,b\nsum,1,0\ncat,0,1\ndog,1,1\n", {}, "sum cat dog", "a b"),
        ("all-margin.csv", {"margins": "drop"}, "canary salmon", "fly swim"),
        ("mean-row.csv", {"margins": "keep"}, "canary salmon Mean", "fly swim"),
        (
            "wide-label-columns.csv",
            {"features": ["Bright", "heavy", "Noisy"]},
            "lamp anvil roar",
            "Bright Heavy Noisy",
        ),
        ("wide-label-columns.csv", {"features": "Bright..Noisy"}, "lamp anvil roar", "Bright Heavy Noisy"),
        ("long-n-last.csv", {"value": "proportion", "features": "grow"}, "canary salmon", "grow"),
        ("item,feature,value\ncat,fur,1\nCat.,fin,0\nｃａｔ,leg,1\n", {}, "cat", "fur fin leg"),
        ("grade,A+,A-\nA+,1,0\nA-,0,1\n", {}, "A+ A-", "A+ A-"),
        ("item a b\ncat 1 0,5\ndog  0 1\n", {}, "cat dog", "a b"),
        ("stimulus,feature,score\n1,1,1\n1,2,0\n2,1,0\n2,2,1\n", {"layout": "long"}, "1 2", "1 2"),
    ],
)
def test_only_what_is_plainly_data_becomes_a_stimulus_or_a_feature(source, options, stimuli, features, read):
    task = read(source, **options)
    assert (task.stimuli, task.features) == (tuple(stimuli.split()), tuple(features.split()))


@pytest.mark.parametrize(
    ("source", "options", "named"),
    [
        ("long-last-column.tsv", {"fill": 0}, "which of 'Listed_By', 'Category_Count'.*--value"),
        ("long-n-last.csv", {}, "which of 'proportion', 'n'"),
        ("all-margin.csv", {}, "stimulus 'All', the feature 'All'.*--margins"),
        ("mean-row.csv", {}, "'Mean'"),
        ("item,Average,a,b,c\ncat,0.33,1,0,0\ndog,0.67,1,1,0\n", {}, "'Average'"),
        ("item,feature,value\ncat,a,1\ncat,b,2\ncat,Total,3\ndog,a,2\ndog,b,2\ndog,Total,4\n", {}, "'Total'"),
        ("error-cell.xlsx", {"fill": 0}, "#DIV/0!"),
        ("long-case-one-dup.csv", {"fill": 0}, "'canary Fly' and 'canary fly'"),
        ("long-repeated-pair.csv", {"fill": 0}, "rows 7, 8.*--repeats"),
        ("wide-label-columns.csv", {}, "'Kind', 'Group'.*--features"),
        ("item,a,b\ncat,1,\nSource: the lab,,\n", {"fill": 0}, "a note below"),
        ("wide-na.csv", {}, r"1 cell is empty.*soon.*Heavy.*--fill"),
        ("item,fur,Fur.\ncat,1,0\ndog,0,1\n", {}, "'Fur.' and 'fur'"),
        ("item,a\ncat,1\nCat,0\n", {}, "'cat' and 'Cat'"),
        ("rank,item,a\n1,cat,1\n2,dog,0\n3,fox,1\n", {}, "does 'rank' number the rows"),
        ("kind,item,feature,value\npet,cat,a,1\npet,dog,a,0\nwild,fox,a,1\n", {}, "which of kind, item"),
    ],
)
def test_a_table_in_doubt_is_refused_with_a_way_on(source, options, named, read):
    with pytest.raises(dy.InputError, match=named):
        read(source, **options)


def test_the_ways_on_give_the_right_values(read):
    norms = read("long-last-column.tsv", value="Listed_By", fill=0)
    np.testing.assert_allclose(dy.task_svd(norms)["target_strength"], [35.60, 30.41, 12.77], atol=0.005)
    assert "'Category_Count' (not the value)" in norms.summary
    summed = read("long-repeated-pair.csv", repeats="sum", fill=0)
    assert summed.targets[summed.stimuli.index("kettle"), summed.features.index("has_spout")] == 19
    assert read("pairs-only.csv").targets.tolist() == [[1, 1, 0], [0, 1, 1]]
    assert read("wide-na.csv", fill=-1).targets[2].tolist() == [0.2, -1, 0.1]
    assert read("wide-na.csv", fill="mask").mask[2].tolist() == [True, False, True]
    assert read("item,a\ncat,1\ndog,5\nCat,0\n", repeats="mean").targets.tolist() == [[0.5], [5]]


@pytest.mark.parametrize("long", [False, True])
def test_a_large_table_keeps_numbers_that_are_names(long, tmp_path):
    names = [f"1.{number}" for number in range(1, 400)]
    frame = pd.DataFrame(
        np.random.default_rng(0).random((399, 9)), pd.Index(names, name="item"), list("abcdefghi")
    )
    table = frame.reset_index().melt("item", var_name="feature") if long else frame.reset_index()
    table.to_csv(tmp_path / "t.csv", index=False)
    task = dy.read_task(tmp_path / "t.csv", stimulus="item")
    assert task.stimuli == tuple(names)
    np.testing.assert_allclose(task.targets, frame, rtol=1e-12)
