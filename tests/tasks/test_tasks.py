import numpy as np
import pandas as pd
import pytest

import dynamics as dy

WIDE = pd.DataFrame(
    {"flies": [1, 0, 0], "swims": [0, 1, 0.5], "grows": [1, 1, 1]}, index=["robin", "None", "rose"]
)


def test_the_smallest_hierarchy_has_the_root_first_and_the_leaves_last():
    task = dy.tasks.hierarchy(depth=2, branching=2)
    assert task.targets.T.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1], *np.eye(4).tolist()]
    assert task.levels == (1, 2, 2, 3, 3, 3, 3)


@pytest.mark.parametrize(
    ("task", "squares"),
    [
        (dy.tasks.hierarchy(), [7, 3, 1, 1]),
        (dy.tasks.hierarchy(2, (2, 3)), [10, 4, 1, 1, 1, 1]),
        (dy.tasks.clusters((3, 2)), [4, 3, 1, 1, 1]),
        (dy.tasks.ring(4, 2), [4, 2, 2]),
        (dy.tasks.ordering(3), 0.25 / np.sin(np.array([1, 3, 5]) * np.pi / 14) ** 2),
        (dy.tasks.cross_cutting(), [18, 6, 4, 2, 2]),
    ],
)
def test_generators_have_their_known_spectra(task, squares):
    np.testing.assert_allclose(dy.task_svd(task).target_strength ** 2, squares)


def test_the_rows_of_two_frames_are_matched_by_label():
    inputs = pd.DataFrame({"size": [3, 1, 2]}, index=["rose", "robin", "None"])
    task = dy.Task(inputs, WIDE)
    assert task.inputs.ravel().tolist() == [1, 2, 3]
    result = dy.simulate(task, dy.Network(), learning_rate=0.01, epochs=1)
    assert result.stimulus.values.tolist() == ["robin", "None", "rose"]


@pytest.mark.parametrize(
    "levels",
    [
        ["own", "own", "all"],
        {"grows": "all", "flies": "own", "swims": "own"},
        {"own": ["flies", "swims"], "all": ["grows"]},
    ],
)
def test_named_levels_count_from_the_most_shared(levels):
    task = dy.Task(None, WIDE, levels=levels)
    assert (task.levels, task.level_names) == (("own", "own", "all"), ("all", "own"))


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: dy.Task(np.eye(2), np.eye(3)), "2 rows"),
        (lambda: dy.Task([[np.nan]], [[1]]), "inputs.*NaN"),
        (lambda: dy.Task(None, WIDE.where(WIDE != 0.5)), "rose, swims"),
        (lambda: dy.Task(WIDE[:2], WIDE), "rose"),
        (lambda: dy.Task(None, [["a"]]), "real numbers"),
        (lambda: dy.Task(None, WIDE, levels=[1, 2]), "levels"),
        (lambda: dy.Task(None, WIDE, features="aab"), "repeat: a"),
        (lambda: dy.tasks.hierarchy(depth=10**9), "limit"),
        (lambda: dy.tasks.named("hierarchy:dept=3"), "depth, branching"),
        (lambda: dy.tasks.named("hierarchy:depth=print(1)"), "Cannot read"),
        (lambda: dy.tasks.named("heirarchy"), "generators"),
    ],
)
def test_a_bad_task_is_named(make, named):
    with pytest.raises(dy.InputError, match=named):
        make()


def test_a_generator_can_be_given_as_text():
    assert dy.tasks.named("Hierarchy:depth=2,branching=(2,3)").targets.shape == (6, 9)


LONG = WIDE.rename_axis("item").reset_index().melt("item", var_name="trait", value_name="score")


@pytest.mark.parametrize(
    "write",
    [
        lambda path: WIDE.to_csv(path),
        lambda path: WIDE.to_csv(path, sep=";", decimal=",", index_label="Item"),
        lambda path: WIDE.reset_index().to_csv(path),
        lambda path: WIDE.reset_index().iloc[:, [1, 2, 0, 3]].to_csv(path, index=False),
        lambda path: LONG.to_csv(path, index=False),
        lambda path: LONG.assign(item=[*LONG.item[:-1], "ROSE"]).to_csv(path, index=False),
        lambda path: LONG.to_csv(path, sep="\t"),
        lambda path: (
            LONG.set_axis(["Item", "FEATURE", "Value"], axis=1).iloc[:, ::-1].to_csv(path, index=False)
        ),
    ],
)
def test_wide_and_long_tables_give_the_same_task(write, tmp_path):
    write(tmp_path / "t.csv")
    task = dy.read_task(tmp_path / "t.csv", levels="2,2,1")
    assert (task.stimuli, task.features, task.levels) == (tuple(WIDE.index), tuple(WIDE), (2, 2, 1))
    assert task.targets.tolist() == WIDE.to_numpy().tolist()
    assert task.one_hot


def test_pairs_that_a_long_table_lacks_are_filled_only_on_request(tmp_path):
    LONG[LONG.score > 0].to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(dy.InputError, match=r"no row for 3 pairs.*fill=0"):
        dy.read_task(tmp_path / "t.csv")
    assert dy.read_task(tmp_path / "t.csv", fill=0).targets.tolist() == WIDE.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("cat,1,0\ndog,0,0\n", "no header"),
        ("a,b,c\n1,0,1\n1,1,0\n", "must name the stimuli"),
        ("item,a,b\ncat,1,0\ncat,0,1\n", "rows 2, 3"),
        ("item,a,a\ncat,1,0\ndog,0,1\n", "repeat: a"),
        ("item,a,b\ncat,1,0\ndog,0\n", r"row 3 \(dog\), column 'b'"),
        ("item,a,b\ncat,1,0\ndog,0,1,1\n", "too many"),
        ("item,a,b\ncat,1,0\n,0,1\n", "row 3"),
        ("item,a,b\ncat,1,0\nTotal,1,0\n", "summary"),
        ("item;a;b\ncat;1.250;0\ndog;3;0\n", "ambiguous"),
        ("item,feature,value,remark\ncat,a,1,ok\ndog,a,0,odd\n", "which of item, remark"),
        ("item,feature,value\ncat,a,1\ncat,a,0\n", "more than once"),
    ],
)
def test_a_table_in_doubt_is_refused(text, named, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(dy.InputError, match=named):
        dy.read_task(tmp_path / "t.csv")


def test_real_tables_read_as_pandas_reads_them(data):
    animals, expected = dy.read_task(data / "animals.csv"), pd.read_csv(data / "animals.csv", index_col=0)
    assert animals.features == tuple(expected)
    np.testing.assert_array_equal(animals.targets, expected)
    rumelhart = dy.read_task(data / "rumelhart_tidy.csv")
    assert (rumelhart.inputs.shape, rumelhart.targets.shape, rumelhart.targets.sum()) == (
        (32, 12),
        (32, 36),
        93,
    )
    with pytest.raises(dy.InputError, match=r"4 cells are empty.*antelope.*black.*white.*blue.*brown"):
        dy.read_task(data / "mammals.csv")


def test_levels_saved_with_a_decimal_mark_are_numbers():
    assert dy.Task(None, np.eye(3), levels=["1.0", "2,0", 10.0]).level_names == (1, 2, 10)
