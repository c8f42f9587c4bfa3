import inspect
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import typer
import xarray as xr
from typer.testing import CliRunner

import dynamics as dy
from dynamics.cli import app

HOSTILE = ["<script>alert(1)</script>", r"$\frac{x$", "=1+1", "../x"]


@pytest.fixture
def run(tmp_path):
    """Runs a command into tmp_path/out, and returns what it printed and its result."""

    def command(*words):
        ran = CliRunner().invoke(
            app, [*map(str, words), "--out", str(tmp_path / "out")], catch_exceptions=False
        )
        assert ran.exit_code == 0, ran.output
        page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        assert "data:image/png" in page and "<script" not in page
        declared = ("result.nc", "report.html", *import_module(f"dynamics.cli.{words[0]}").FILES)
        assert all(any(map(path.match, declared)) for path in (tmp_path / "out").iterdir())
        for table in (tmp_path / "out").glob("*.csv"):
            assert not pd.read_csv(table, dtype=str).stack().str.startswith("=").any()
        assert {path.name for path in tmp_path.iterdir() if not path.name.startswith("in")} == {"out"}
        return ran.output, xr.load_dataset(tmp_path / "out/result.nc")

    return command


def process(code, *words, cwd=None):
    script = f"import sys; {code}; from dynamics.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, cwd=cwd)


def test_the_demo_runs_both_halves_and_recovers_its_simulated_cohort(run):
    printed, result = run("demo")
    assert "SIMULATED" in printed
    assert result["loss"].shape[:3] == (2, 6, 48)
    variance = result.sel(parameter="init_variance")
    assert variance["fit_low"] < 1e-3 < variance["fit_high"]
    assert result.attrs["compare_best"] == "linear"


@pytest.mark.parametrize("command", ["curves", "humans"])
def test_hostile_names_stay_text(command, run, tmp_path):
    table = pd.DataFrame(np.tri(4), HOSTILE, HOSTILE)
    table.to_csv(tmp_path / "in.csv")
    words = [tmp_path / "in.csv"]
    if command == "humans":
        trials = dy.simulate_participants(dy.Task(None, table), participants=8, blocks=3)
        trials["group"] = [HOSTILE[int(name[-1]) % 4] for name in trials["participant"]]
        trials.assign(choices=trials["choices"].map(";".join)).to_csv(tmp_path / "in_trials.csv")
        words = [tmp_path / "in_trials.csv", "--task", *words, "--group", "group", "--resamples", "50"]
    assert run(command, *words)[1]["stimulus"].values.tolist() == HOSTILE


def test_humans_maps_columns_and_counts_the_rows_left_out(run, data):
    printed, result = run(
        *("humans", data / "tandoc2024_exp1.csv", "--block", "block_num", "--level", "cued_type"),
        *("--correct", "part_first_attempt_corr", "--where", "trial_type=part"),
    )
    assert "8,160 (trial_type is not part)" in printed
    assert result["anova_F"].sel(effect="block") == pytest.approx(39.174854)


def test_humans_refits_published_singular_values(run, tmp_path):
    task = dy.tasks.hierarchy()
    simulated = dy.simulate(task, dy.Network(), learning_rate=0.02, epochs=1600, runs=100)
    values = np.linalg.svd(dy.block_means(simulated), compute_uv=False)
    pd.DataFrame(values, pd.RangeIndex(1, 9, name="block"), ["s1", "s2", "s3", "s4"]).to_csv(
        tmp_path / "in.csv"
    )
    result = run("humans", tmp_path / "in.csv", "--readout", "raw")[1]
    assert result["fit_estimate"].sel(parameter="time_per_block") == pytest.approx(4, rel=0.1)


def test_groups_reach_every_analysis(run, tmp_path):
    task = dy.tasks.hierarchy()
    cohorts = [dy.simulate_participants(task, participants=10, learning_time=time) for time in (1.5, 3)]
    trials = pd.concat(
        one.assign(arm=name, participant=name + one["participant"])
        for name, one in zip("ab", cohorts, strict=True)
    )
    trials.assign(choices=trials["choices"].map(";".join)).drop(columns=["file", "row"]).to_csv(
        tmp_path / "in.csv", index=False
    )
    result = run(
        "humans", tmp_path / "in.csv", "--group", "arm", "--learners", "linear,shallow", "--resamples", "50"
    )[1]
    for name in (
        "by_group_accuracy_mean",
        "by_group_svd_u",
        "by_group_mode_strength",
        "by_group_distance_overall",
        "fit_residual",
    ):
        assert "group_name" in result[name].dims
    own = dy.response_svd(dy.response_matrices(cohorts[1], task), task)["singular_value"]
    np.testing.assert_allclose(result["by_group_svd_singular_value"].sel(group_name="b"), own)
    assert result["contrast_high"].sel(parameter="learning_time").item() < 0


def test_resamples_reach_the_comparison(monkeypatch):
    seen, task = [], dy.tasks.hierarchy()

    def compare(*arguments, **options):
        seen.append(options["resamples"])
        return dy.compare(*arguments, **options)

    monkeypatch.setattr("dynamics.studies.humans.compare", compare)
    dy.studies.humans_study(
        dy.simulate_participants(task, participants=5), task, learners=["linear", "shallow"], resamples=37
    )
    assert seen == [37]


def test_cued_scores_are_fitted_by_trial_and_the_falling_number_of_people_is_kept(run, data):
    printed, result = run(
        *("humans", data / "siefert2024_learning.csv", "--participant", "SubNum", "--block", "BlockNum"),
        *("--level", "IsUnique", "--correct", "Accuracy", "--stimulus", "SatNum", "--cue", "WhichPart"),
        *(
            "--chance",
            "0.25",
            "--missing",
            "skip",
            "--learner",
            "exponential",
            "--parameter",
            "lapse=0",
            "--learners",
            "none",
        ),
    )
    assert result.attrs["fit_by"] == "trial" and "lapse" not in result["parameter"]
    assert result["fit_participants"].max("level").values.tolist() == [34, 33, 24, 8, 4, 1]
    assert "stage-like" not in printed


def test_power_answers_in_words(run):
    printed, result = run("power", "--participants", "40", "--blocks", "6", "--cohorts", "2")
    assert "With 6 blocks, 40 participants reach it: 2 of 2 experiments (95% interval 16% to 100%)" in printed
    assert (result["power"] == 1).all()


def test_bad_input_is_one_message_and_leaves_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("item,fur,fins\ncat,1,\nfish,0,1\n")
    done = process("pass", "curves", "a.csv", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "row 2 (cat), column 'fins'" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "words", [["demo"], ["curves"], ["humans", "a.csv"], ["power"], ["probe", "pixels"], ["train"]]
)
def test_a_result_is_never_replaced_unasked(words, tmp_path):
    (tmp_path / "result.nc").write_text("mine")
    ran = CliRunner().invoke(app, [*words, "--out", str(tmp_path)])
    assert "--overwrite" in str(ran.exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("words", [["probe", "pixels"], ["train"]])
def test_without_the_vision_extra_the_message_says_how_to_install_it(words, tmp_path):
    done = process("sys.modules['torch'] = None", *words, cwd=tmp_path)
    assert done.stderr.count("\n") == 1 and '".[vision]"' in done.stderr


def test_help_loads_nothing_slow():
    done = process(
        "sys.modules.update(dict.fromkeys(['torch', 'numba', 'sympy', 'matplotlib', 'xarray']))", "--help"
    )
    assert "curves" in done.stdout, done.stderr


@pytest.mark.parametrize("words", [["train"], ["humans", "a.csv"]])
def test_a_users_table_is_not_replaced_and_the_refusal_comes_before_any_work(words, tmp_path):
    (tmp_path / "accuracy.csv").write_text("mine")
    ran = CliRunner().invoke(app, [*words, "--out", str(tmp_path)])
    assert "accuracy.csv already exists" in str(ran.exception)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_input_is_safe_even_with_overwrite(tmp_path):
    (tmp_path / "accuracy.csv").write_text(text := "participant,block,correct\na,1,0\na,2,1\n")
    ran = CliRunner().invoke(
        app, ["humans", str(tmp_path / "accuracy.csv"), "--out", str(tmp_path), "--overwrite"]
    )
    assert "is an input" in str(ran.exception)
    assert (tmp_path / "accuracy.csv").read_text() == text


@pytest.mark.parametrize(
    ("command", "reader"),
    [("curves", dy.read_task), ("power", dy.read_task), ("humans", dy.read_task), ("humans", dy.read_trials)],
)
def test_every_argument_of_a_reader_has_a_flag(command, reader):
    flags = {flag.name.removeprefix("task_") for flag in typer.main.get_command(app).commands[command].params}
    assert {
        name for name, one in inspect.signature(reader).parameters.items() if one.kind == one.KEYWORD_ONLY
    } <= flags


def test_a_refusal_names_the_flag_that_this_command_has(inputs, tmp_path):
    ran = CliRunner().invoke(
        app, ["power", str(inputs / "tables/long-repeated-pair.csv"), "--out", str(tmp_path)]
    )
    assert "(--task-repeats)" in str(ran.exception)
