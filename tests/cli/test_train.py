"""What the report of `dynamics train` claims, and what it declines to."""

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import dynamics as dy
from dynamics.cli import app
from dynamics.report.train import train_report
from dynamics.studies.training import training_study


def population(runs=5, accuracy=0.9, gain=0.05, shift=0.0, nets=1):
    rng = np.random.default_rng(0)
    growth = np.linspace(0, 1, 3) * rng.uniform(0.9, 1, (runs, 1))
    bias, scores = 0.2 + 0.6 * growth, np.full((runs, nets, 2), 0.6)
    scores[..., 1] += np.reshape(gain, (-1, 1))
    matching = (
        bias[:, -1, None, None, None]
        + np.reshape(shift, (-1, 1, 1, 1))
        + rng.normal(0, 0.003, (runs, nets, 2, 1))
    )
    curves = {
        "accuracy": 0.02 + (accuracy - 0.02) * growth,
        "loss": -growth,
        "one_shot_accuracy": 0.6 + 0 * growth,
    }
    variables = {name: (("run", "epoch"), values) for name, values in curves.items()} | {
        "shape_bias": (("run", "epoch", "probe_set", "layer"), bias[..., None, None]),
        "matching_shape_bias": (("run", "matching_net", "matching_epoch", "probe_set"), matching),
        "matching_one_shot_accuracy": (("run", "matching_net", "matching_epoch"), scores),
    }
    coords = {
        "run": range(runs),
        "epoch": [0, 10, 20],
        "passes": ("epoch", [0, 1, 2]),
        "matching_epoch": [0, 9],
    }
    counts = {
        "classes": 50,
        "training_images": 5400,
        "validation_images": 600,
        "held_out_images": 200,
        "batch": 32,
    }
    attrs = counts | {"ways": 5, "shots": 1, "finished_runs": runs, "unused_test_images": 0}
    coords |= {"probe_set": ["novel"], "layer": ["pooled"], "matching_net": range(nets)}
    return xr.Dataset(variables, coords, attrs | {"architecture": "net", "data_set": "objects"})


@pytest.mark.parametrize(("runs", "accuracy", "given"), [(5, 0.9, True), (3, 0.9, False), (8, 0.03, False)])
def test_a_correlation_needs_five_seeds_that_learned(runs, accuracy, given):
    assert ("correlation_r" in training_study(population(runs, accuracy))) == given


@pytest.mark.parametrize(
    ("options", "equivalent"),
    [({}, True), ({"shift": 0.1}, False), ({"runs": 2}, False), ({"runs": 1, "nets": 3}, True)],
)
def test_equivalence_needs_three_pairs_and_a_small_difference(options, equivalent):
    assert training_study(population(**options))["inheritance_equivalent"].item() == equivalent


def test_matching_nets_that_did_not_learn_have_no_part_in_the_test():
    study = training_study(population(gain=[0.05, 0.05, 0.05, 0, 0], shift=[0.2, 0.2, 0.2, 0, 0]))
    assert study["inheritance_nets"] == 3
    assert study["inheritance_difference"].item() == pytest.approx(0.2, abs=0.01)


def test_the_report_opens_with_the_bias_and_then_the_verdict_on_inheritance():
    (bias, figure), (matching, _) = train_report(training_study(population()), print).findings
    assert "0.200 before training" in bias and "no evidence" not in bias and figure == "bias.png"
    assert "5 of 5 clearly learned" in matching and ": equivalent within ±0.05" in matching


def test_the_report_of_three_seeds_that_hardly_trained_claims_nothing(tmp_path):
    pytest.importorskip("torch")
    (recipe := tmp_path / "recipe.toml").write_text(
        "naming.images = 300\nmodel = {size = 16, options = {width = 2}}"
    )
    ran = CliRunner().invoke(
        app, ["train", str(recipe), "--runs=3", "--steps=2", "--out", str(tmp_path / "out")]
    )
    assert ran.exit_code == 0, ran.exception
    assert (
        "no evidence of a learned bias" in ran.output
        and "nothing is said of whether they inherit" in ran.output
    )
    assert "equivalent" not in ran.output
    assert not {"correlation.csv", "inheritance.csv"} & {path.name for path in (tmp_path / "out").iterdir()}
    assert dy.load(tmp_path / "out/result.nc")["windows_mean"].sizes["window"] == 3
