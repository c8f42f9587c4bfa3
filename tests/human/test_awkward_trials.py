import numpy as np
import pandas as pd
import pytest

import dynamics as dy

PSYCHOPY = {"block": "blocks.thisN", "correct": "resp.corr"}


@pytest.fixture
def read(inputs, tmp_path):
    """Reads one of the saved files by name, or a file given as text."""

    def reader(source, *task, **options):
        if "\n" in source:
            (tmp_path / "t.csv").write_text(source, encoding="utf-8")
        return dy.read_trials(
            tmp_path / "t.csv" if "\n" in source else inputs / "trials" / source, *task, **options
        )

    return reader


def curve(trials):
    return dy.accuracy(trials).mean(["participant", "level"]).to_series().round(3).to_dict()


def rows(*blocks):
    return "participant,block,correct\n" + "".join(f"{block},1\n" for block in blocks)


def test_blocks_can_be_cut_from_each_persons_scored_rows(read):
    with pytest.raises(dy.InputError, match=r"--trials-per-block.*trial"):
        dy.accuracy(read("no-block.csv"))
    assert curve(read("no-block.csv", trials_per_block=4)) == {1: 0.312, 2: 0.688, 3: 1}


@pytest.mark.parametrize(
    ("source", "order"),
    [
        ("block-names.csv", ["day1 am", "day1 pm", "day2 am", "day2 pm"]),
        ("block-dates.csv", ["30/01/2026", "31/01/2026", "01/02/2026", "02/02/2026"]),
        ("block-decimals.csv", [f"1.{number}" for number in range(1, 12)]),
        ("block-practice.csv", ["practice", "1", "2"]),
        (rows("a,mid", "a,post", "b,pre", "b,mid"), ["pre", "mid", "post"]),
        (rows("a,1", "a,#REF!", "a,2.0", "b,２"), [1, 2]),
    ],
)
def test_blocks_go_in_the_order_in_which_people_did_them(source, order, read):
    trials = read(source)
    assert list(curve(trials)) == order
    assert f"Order of blocks: {order[0]}, {order[1]}" in trials.attrs["summary"]


@pytest.mark.parametrize(
    ("source", "named", "order"),
    [
        (rows("a,x", "a,y", "b,y", "b,x"), "a did 'x' before 'y'", ["y", "x"]),
        (rows("a,x", "a,y", "b,x", "b,z"), "Nobody did both", ["x", "z", "y"]),
        (rows("a,b1", "a,b10", "a,b2"), "sorted by the blocks' names", ["b1", "b2", "b10"]),
    ],
)
def test_an_order_that_the_rows_do_not_settle_is_asked_for(source, named, order, read):
    with pytest.raises(dy.InputError, match=f"{named}.*--block-order"):
        read(source)
    assert list(curve(read(source, block_order=order))) == order
    assert read(source, trials_per_block=1)["block"].tolist()[:2] == [1, 2]


def test_ordered_categories_keep_their_order():
    named = pd.Categorical(["post", "pre", "mid"], ["pre", "mid", "post"], ordered=True)
    accuracy = dy.accuracy(pd.DataFrame({"participant": "a", "block": named, "level": named, "correct": 1}))
    assert accuracy["block"].values.tolist() == accuracy["level"].values.tolist() == ["pre", "mid", "post"]


@pytest.mark.parametrize(("missed", "expected"), [("omit", 1), ("wrong", 0.5)])
def test_a_score_and_the_choices_treat_a_missed_trial_alike(missed, expected, read):
    psychopy = read("timeouts.csv", block="blocks.thisN", correct="key_resp.corr", missed=missed)
    text = "participant,block,stimulus,response,correct\n" + "a,1,1,1,true\na,1,2,null,false\n" * 2
    scored, chosen = read(text, missed=missed), read(text, choices="response", missed=missed)
    assert dy.accuracy(psychopy).item() == dy.accuracy(scored).item() == expected
    assert dy.accuracy(chosen, dy.Task(None, np.eye(2))) == expected
    assert all(
        one.attrs["left_out"].get("no response", 0) == 2 * (missed == "omit")
        for one in (psychopy, scored, chosen)
    )


def test_withholding_a_response_is_no_miss_where_it_can_be_right(read):
    assert curve(read("participant,block,response,correct\na,1,,1\na,1,,0\na,1,f,1\na,1,f,1\n")) == {1: 0.75}


@pytest.mark.parametrize("key", [",", ";", " "])
def test_any_key_can_be_a_choice(key, inputs, read):
    text = (inputs / "trials/comma-key.csv").read_text().replace(',","\n', f',"{key}"\n')
    task = dy.Task(None, np.eye(2), stimuli="ab", features=["left", "right"])
    trials = read(text, choices="response", rename={"choices": {key: "left", ".": "right"}})
    assert dy.accuracy(trials, task).item() == pytest.approx(4 / 6)


def test_only_gorillas_responses_count(read):
    trials = read(
        "Event Index,participant,Zone Type,block,Correct\n1,a,fixation,1,0\n2,a,response_keyboard,1,1\n"
        "3,a,continue_button,1,0\n"
    )
    assert (curve(trials), trials.attrs["left_out"]) == ({1: 1}, {"Zone Type is no response": 2})


@pytest.mark.parametrize(
    ("source", "role", "count"),
    [
        ("participant-case.csv", "participant", 2),
        ("participant-point.csv", "participant", 2),
        (rows("001,1", "1,1"), "participant", 2),
        ("participant,block,level,correct\na,1,top,1\na,1,top.,1\na,1,ＴＯＰ,1\n", "level", 1),
        ("participant,block,level,correct\na,1,A+,1\na,1,A-,1\n", "level", 2),
        ("level-na.csv", "level", 2),
    ],
)
def test_spellings_of_one_label_are_one_label(source, role, count, read):
    assert dy.accuracy(read(source)).sizes[role] == count


def test_several_columns_can_name_a_participant(read):
    assert "start again" in read("ids-restart.csv").attrs["summary"]
    with pytest.raises(dy.InputError, match="--participant cond,participant"):
        read("ids-restart.csv", group="cond")
    table = dy.anova(dy.accuracy(read("ids-restart.csv", participant=["cond", "participant"])))
    assert (table.participants, table["df2"].item(), round(table["F"].item(), 2)) == (6, 10, 5.62)
    assert (
        dy.accuracy(read("ids-restart.csv", participant="cond,participant", group="cond")).sizes[
            "participant"
        ]
        == 6
    )


def test_each_of_several_joined_exports_is_read_by_its_own_header(read):
    trials = read("joined-exports.csv")
    assert trials.groupby("participant")["correct"].mean().to_dict() == {"a": 0.5, "b": 1}
    assert trials.attrs["left_out"] == {"header repeated": 1}


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("stray-quote.csv", "row 3.*quote.*next 3 rows"),
        ("copied-file", r"p01 \(1\).csv is a copy of p01.csv.*--duplicates"),
        ("participant,block,trial,correct\na,1,1,0\na,1,2,1\na,1,2,1\n", "rows 4 repeat.*--duplicates"),
        ("trials.mat", "MATLAB.*writetable"),
        ("eprime-log.txt", "E-Prime.*E-DataAid"),
    ],
)
def test_what_cannot_be_read_rightly_is_named(source, named, read):
    with pytest.raises(dy.InputError, match=named):
        read(source)


def test_every_file_of_a_folder_is_read_or_named(read, tmp_path):
    assert "p01 (1).csv (a copy of p01.csv)" in read("copied-file", duplicates="drop").attrs["summary"]
    assert read("copied-file", duplicates="keep")["participant"].nunique() == 3
    assert "late/ (a subfolder, with p03.csv)" in read("subfolder").attrs["summary"]
    trials = read("blank-participant", **PSYCHOPY)
    assert (len(trials), sorted(set(trials["participant"]))) == (12, ["a1", "a2", "session3"])
    for name, text in {
        "a.csv": "blocks.thisN,resp.corr\n0,1\n",
        "b.csv": "",
        "c.csv": "date,os\n1,2\n",
        "a.log.gz": "",
    }.items():
        (tmp_path / name).write_text(text)
    with pytest.warns(UserWarning, match=r"c\.csv"):
        summary = dy.read_trials(tmp_path, **PSYCHOPY).attrs["summary"]
    assert "a.log.gz (not a table), b.csv (empty), c.csv (no column of answers)" in summary


def test_other_formats_and_an_error_column(read):
    assert curve(read("space-separated.txt")) == curve(read("trials.json")) == {1: 0.333, 2: 0.667}
    assert curve(read("error-column.csv")) == {1: 0, 2: 1}


def test_the_other_columns_are_kept_with_their_types_and_the_summary_names_the_roles(read):
    trials = read(
        "subj;block;correct;rt;code;group;n\na;1;1;0,5;007;x;3\na;2;0;NA;008;x;4\n", participant="subj"
    )
    assert trials[["code", "group_in_file", "n"]].values.tolist() == [["007", "x", 3], ["008", "x", 4]]
    np.testing.assert_array_equal(trials["rt"], [0.5, np.nan])
    assert "participant from 'subj'; block from 'block'; correct from 'correct'" in trials.attrs["summary"]


def test_people_can_be_excluded_by_name_or_for_their_accuracy(read):
    assert set(read("trials.json", exclude=["2"])["participant"]) == {"1", "3"}
    trials = read("trials.json", exclude=0.5)
    assert trials.attrs["left_out"] == {"accuracy below 0.5": 4}
    assert "below 0.5: 1." in trials.attrs["summary"]
    with pytest.raises(dy.InputError, match="exclude names 9"):
        read("trials.json", exclude="9")


@pytest.mark.parametrize(("column", "value"), [("participant", np.nan), ("correct", 7), ("block", np.nan)])
def test_an_edit_that_spoils_the_trials_is_refused(column, value, read):
    trials = read("trials.json")
    trials[column] = trials[column].mask(trials.index == 3, value)
    with pytest.raises(dy.InputError, match=f"row 5.*{column}"):
        dy.accuracy(trials)


def test_a_trial_column_orders_the_rows_and_a_missed_trial_is_noted_on_the_next(read):
    text = "participant,n,stimulus,choices,feedback\na,3,z,A,\na,1,x,A,B\na,2,y,,A\na,4,x,B,A\na,5,x,,A\n"
    trials = read(text, trial="n")
    assert trials["stimulus"].tolist() == ["x", "z", "x"]
    assert trials["feedback"].tolist() == [("B",), (), ("A",)]
    assert [[(seen[0], seen[2]) for seen in before] for before in trials["missed_before"]] == [
        [],
        [("y", ("A",))],
        [],
    ]
    assert read(text)["stimulus"].tolist() == ["z", "x", "x"]
