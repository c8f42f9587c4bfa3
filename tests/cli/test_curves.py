import inspect
import json

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import dynamics as dy
from dynamics.cli import app
from dynamics.report.curves import curves_report
from dynamics.studies import curves_study, horizon

TREE = dy.tasks.hierarchy()


@pytest.fixture
def run(tmp_path):
    def command(*words):
        ran = CliRunner().invoke(
            app, ["curves", *map(str, words), "--out", str(tmp_path / "out")], catch_exceptions=False
        )
        assert ran.exit_code == 0, ran.output
        return ran.output, dy.load(tmp_path / "out/result.nc")

    return command


def test_every_mode_of_a_real_table_is_shown(run, data):
    printed, result = run(data / "animals.csv")
    ends = result["mode_strength"].isel(epoch=-1).mean("run")
    np.testing.assert_allclose(
        ends, [np.linalg.svd(pd.read_csv(data / "animals.csv", index_col=0))[1]] * 2, rtol=0.02
    )
    assert printed.startswith("All 33 modes are half learned") and "lays eggs" in printed


def test_every_option_of_a_network_and_of_training_has_a_flag():
    flags = {flag.name for flag in typer.main.get_command(app).commands["curves"].params}
    options = {*inspect.signature(dy.Network).parameters, *inspect.signature(dy.simulate).parameters}
    assert options - flags == {"task", "network", "weights", "threads", "on_divergence"}


def test_the_flags_reach_the_simulator(run):
    printed, result = run(
        *(
            "--hidden",
            "5,6",
            "--activation",
            "Tanh,Max(x, x/(1+Abs(x)))",
            "--output",
            "sigmoid",
            "--bias-in",
            "output",
        ),
        *(
            "--init-variance",
            "0.1,1,0.5",
            "--loss",
            "cross-entropy",
            "--optimiser",
            "adam",
            "--enters",
            "item4=2",
        ),
        *(
            "--learning-rate",
            "0.01,0,0.02",
            "--epochs",
            "40",
            "--batch-size",
            "3",
            "--no-shuffle",
            "--seed",
            "3",
        ),
    )
    network = dy.Network(
        (5, 6),
        ("tanh", "Max(x, x/(1+Abs(x)))"),
        (0.1, 1, 0.5),
        bias="output",
        output="sigmoid",
        enters={"item4": 2},
    )
    options = {"loss": "cross_entropy", "optimiser": "adam", "batch_size": 3, "shuffle": False, "seed": 3}
    direct = dy.simulate(TREE, network, learning_rate=(0.01, 0, 0.02), epochs=40, runs=4, **options)
    np.testing.assert_allclose(result["loss"].sel(learner="simulation"), direct["loss"])
    assert "No theory applies" in printed and "accuracy" in result


def test_a_second_table_and_a_held_out_one_are_followed_throughout(run, tmp_path):
    table = pd.DataFrame(TREE.targets, pd.Index(TREE.stimuli, name="item"), TREE.features)
    (-table).iloc[::-1].to_csv(tmp_path / "negated.csv")
    table.iloc[:2].to_csv(tmp_path / "half.csv")
    printed, result = run(
        "--then", tmp_path / "negated.csv", "--test", tmp_path / "half.csv", "--epochs", "400,2000"
    )
    assert json.loads(result.attrs["phase_epochs"]) == [400, 2000]
    assert result["test_set"].values.tolist() == ["hierarchy", "negated", "half"]
    np.testing.assert_allclose(
        result["test_loss"].sel(epoch=[400, 2400]).mean(["learner", "run"]), [[0, 6, 0], [6, 0, 6]], atol=0.02
    )
    assert "6 after the later training" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--loss", "cross_entropy"], "--output"),
        (["--learning-rate", "0,05"], "Write 0.05"),
        (["--init-variance", "small"], "takes a number"),
        (["--enters", "relation"], "NAME=LAYER"),
        (["--epochs", "5,5"], "one for each"),
    ],
)
def test_a_bad_flag_gets_a_message_that_names_a_way_on(words, message, tmp_path):
    with pytest.raises(dy.InputError, match=message):
        CliRunner().invoke(app, ["curves", *words, "--out", str(tmp_path)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("network", "epochs", "finding"),
    [
        (dy.Network(()), None, "All 4 modes are half learned together"),
        (dy.Network(1), None, "1 of 4 modes is half learned, at"),
        (dy.Network(1), None, "so part of the table is not learned"),
        (dy.Network(output="sigmoid"), 5, "already hold half of 1 mode. No other mode"),
        (dy.Network(), 5, "No mode is half learned by epoch 5."),
    ],
)
def test_the_finding_claims_no_order_that_is_not_there(network, epochs, finding):
    assert finding in curves_report(curves_study(TREE, network, epochs=epochs)).findings[0][0]


def test_a_report_on_the_leading_modes_says_so_first(run, monkeypatch):
    monkeypatch.setattr(horizon, "LARGE", 1000)
    monkeypatch.setattr(horizon, "LEADING", 8)
    printed, _ = run("ordering:24", "--runs", "1")
    assert "only the leading 8 of its 24 modes" in printed.splitlines()[0]
