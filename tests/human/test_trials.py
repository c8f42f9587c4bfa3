import gzip

import pandas as pd
import pytest

import dynamics as dy

TASK = dy.tasks.hierarchy()
ROWS = [
    ("001", 1, "item1", ("root", "branch1", "leaf1")),
    ("001", 2, "item2", ("root", "branch2", "leaf2")),
    ("1", 1, "item3", ("root", "leaf1", "leaf3")),
    ("1", 2, "item4", ("branch1", "branch2", "leaf4")),
]


def table(cell=";".join):
    return pd.DataFrame(
        [(*row[:3], cell(row[3])) for row in ROWS], columns=["participant", "block", "stimulus", "choices"]
    )


def plain(trials):
    columns = trials[["participant", "block", "stimulus", "choices"]]
    return [(*row[:3], tuple(sorted(row[3], key=TASK.features.index))) for row in columns.values]


def read(tmp_path, text, **options):
    (tmp_path / "trials.csv").write_text(text, encoding="utf-8")
    return dy.read_trials(tmp_path / "trials.csv", **options)


LAYOUTS = {
    "list": table(),
    "json": table(lambda names: str(list(names)).replace("'", '"')),
    "python": table(lambda names: str(list(names))),
    "columns": table()
    .drop(columns="choices")
    .join(pd.DataFrame([row[3] for row in ROWS]).add_prefix("choice")),
    "ticks": table()
    .drop(columns="choices")
    .assign(**{f: [int(f in row[3]) for row in ROWS] for f in TASK.features}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.xlsx"])
def test_every_layout_and_format_gives_the_same_trials(layout, name, tmp_path):
    if name.endswith("xlsx"):
        LAYOUTS[layout].to_excel(tmp_path / name, index=False)
    else:
        LAYOUTS[layout].to_csv(tmp_path / name, index=False, sep="\t" if name.endswith("tsv") else ",")
    assert plain(dy.read_trials(tmp_path / name)) == ROWS


def test_a_folder_has_a_file_for_each_person(tmp_path):
    for person, rows in table().groupby("participant"):
        text = rows.drop(columns="participant").to_csv(index=False)
        (tmp_path / f"{person}.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "notes.md").write_text("pilot")
    trials = dy.read_trials(tmp_path)
    assert plain(trials) == ROWS
    assert "notes.md" in trials.attrs["summary"]


def test_a_jspsych_export(tmp_path):
    trials = read(
        tmp_path,
        '"rt","trial_type","subject","block","stimulus","response"\n'
        '"null","instructions","s1","","<p>Welcome, friend</p>","null"\n'
        '"801","survey-multi-select","s1","1","item1","{""Q0"":[""root"",""branch1"",""leaf1""]}"\n'
        '"null","survey-multi-select","s1","1","item2","null"\n',
        participant="subject",
        choices="response",
    )
    assert plain(trials) == [("s1", 1, *ROWS[0][2:])]
    assert trials.attrs["left_out"] == {"no block": 1, "no response": 1}


def test_a_psychopy_export(tmp_path):
    trials = read(
        tmp_path,
        "\ufeffstimulus,blocks.thisN,mouse.clicked_name,participant,\n"
        ",,,07,\n"
        "item1,0,\"['root', 'branch1', 'leaf1']\",07,\n",
        block="blocks.thisN",
        choices="mouse.clicked_name",
    )
    assert plain(trials) == [("07", 0, *ROWS[0][2:])]


def test_a_gorilla_export(tmp_path):
    trials = read(
        tmp_path,
        "Event Index,Participant Private ID,Zone Type,block,level,Correct\n"
        "1,9001,,,,\n2,9001,fixation,1,top,0\n3,9001,response_button,1,top,1\nEND OF FILE\n",
        participant="Participant Private ID",
        where={"Zone Type": "response_button"},
    )
    assert trials["correct"].tolist() == [1]
    assert trials.attrs["left_out"] == {"end-of-file marker": 1, "Zone Type is not response_button": 2}


def test_na_and_none_are_names(tmp_path):
    task = dy.Task(None, [[1, 0], [0, 1]], stimuli=["NA", "None"], features=["NA", "b"])
    trials = read(tmp_path, "participant,block,stimulus,choices\nNA,1,NA,NA\nNA,1,None,b\n", task=task)
    assert dy.response_matrices(trials, task).sel(participant="NA", block=1).values.tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_block_ten_comes_after_block_nine(tmp_path):
    trials = read(tmp_path, "participant,block,correct\na,10,1\na,9,1\na,2,1\n")
    assert dy.accuracy(trials)["block"].values.tolist() == [2, 9, 10]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,1,item1,root;wing", "row 3: 'wing' is not a feature"),
        ("a,1,item9,root", "row 3: 'item9' is not a stim"),
    ],
)
def test_an_unknown_name_is_an_error_that_names_the_row(row, message, tmp_path):
    trials = read(tmp_path, f"participant,block,stimulus,choices\na,1,item1,root\n{row}\n")
    with pytest.raises(dy.InputError, match=message):
        dy.response_matrices(trials, TASK)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("subject,block,correct\na,1,1\n", {}, "no column 'participant'.*--participant"),
        ("participant,block,correct\na,1,1\na,1,-1\n", {}, "row 3.*from 0 to 1"),
        (
            "participant,block,correct\na,1,1\n",
            {"where": {"block": 2}},
            r"no trial left.*1 \(block is not 2\)",
        ),
        ("participant,block,correct,g\na,1,1,x\na,2,1,y\n", {"group": "g"}, "row 3.*one group"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, options, message, tmp_path):
    with pytest.raises(dy.InputError, match=message):
        read(tmp_path, text, **options)


def test_letter_case_makes_no_new_level_or_block(tmp_path):
    trials = read(tmp_path, "participant,block,level,correct\na,pre,top,1\na,Pre,TOP,0\n")
    assert dy.accuracy(trials).values.tolist() == [[[0.5]]]


def test_long_lists_of_the_tasks_features_do_not_pass_for_the_header(tmp_path):
    trials = read(
        tmp_path, f"participant,block,stimulus,choices\na,1,item1,{';'.join(TASK.features)}\n", task=TASK
    )
    assert trials["choices"].tolist() == [TASK.features]
