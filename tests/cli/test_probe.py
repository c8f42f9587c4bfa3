import fnmatch
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from typer.testing import CliRunner

import dynamics as dy
from dynamics import vision
from dynamics.cli import app
from dynamics.cli.probe import FILES

NET = """
from torch import nn

def make():
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, 3))
"""


@pytest.fixture
def probe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        ran = CliRunner().invoke(app, ["probe", *map(str, words)], catch_exceptions=False)
        assert ran.exit_code == 0, ran.output
        made = [path.name for path in (tmp_path / "out").iterdir() if path.suffix in (".csv", ".png")]
        assert all(any(fnmatch.fnmatch(name, pattern) for pattern in FILES) for name in made)
        return ran.output, dy.load(tmp_path / "out/result.nc")

    return run


@pytest.fixture
def weights(tmp_path):
    torch.manual_seed(0)
    for name in ("a.pt", "b.pt"):
        torch.save(timm.create_model("test_resnet", zero_init_last=False).state_dict(), tmp_path / name)
    return "--architecture", "test_resnet", "--size", 32


def test_probe_needs_no_file_and_sets_the_baselines_beside_the_model(probe, tmp_path):
    printed, result = probe("pixels", "--sets", 6, "--size", 32, "--curves")
    own = vision.shape_bias(vision.load("pixels", size=32), vision.novel_triples(6))
    assert (
        result["shape_bias"]
        == own["shape_bias"]
        == result["baseline_shape_bias"].sel(baseline_learner="pixels")
    )
    assert "95% interval" in printed and "and edges 0." in printed and "needs no more" not in printed
    assert result["curve_shape_bias"].dims == ("varied", "difference")
    assert (tmp_path / "out/contact_sheet.png").exists()


def test_several_models_are_tested_in_pairs_and_against_themselves_untrained(probe, weights):
    flags = "--sets", 2, "--cues", "shape,texture", "--every-background", "--layer", "all", "--pool"
    printed, result = probe("a.pt", "--also", "b.pt", "--also", "grey", *weights, *flags)
    assert (result.sizes["triple"], result.attrs["second_cue"], result.attrs["pool"]) == (40, "texture", True)
    np.testing.assert_allclose(
        result["paired_difference"][0], result["shape_bias"][0] - result["shape_bias"][1]
    )
    np.testing.assert_allclose(
        result["untrained_gain"], result["shape_bias"] - result["untrained_shape_bias"]
    )
    assert result["untrained_shape_bias"].sel(layer="pooled").isnull().values.tolist() == [False, False, True]
    assert "With random weights" in printed and "between a.pt and b.pt is" in printed


def test_triples_that_grey_pixels_win_are_called_that_and_people_are_compared_by_item(probe, tmp_path):
    shapes, rows = vision.random_shapes(20), []
    for k in range(10):
        drawn = vision.draw_objects(
            shapes[[2 * k, 2 * k, 2 * k + 1]], np.array([[1, 0, 0], [0, 0.5, 0], [1, 0, 0]]), pixels=32
        )
        rows.append([f"{k}-{role}.png" for role in range(3)] + [0.5 + k / 20])
        for name, image in zip(rows[-1], drawn, strict=False):
            Image.fromarray(image.permute(1, 2, 0).numpy()).save(tmp_path / name)
    pd.DataFrame(rows, columns=["probe", "shape_match", "colour_match", "human"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    printed, result = probe("grey", "t.csv", "--size", 32)
    assert (
        "needs no more than matching pixels or grey" in printed and "grey chooses as a person does" in printed
    )
    assert result["agreement_agreement"] == pytest.approx(0.725)


def test_cue_conflict_skips_pixels_claims_nothing_of_chance_and_compares_errors(probe, weights, tmp_path):
    names, rng, rows = ["cat", "dog", "bear", "boat"], np.random.default_rng(0), []
    for shape, source, texture in np.ndindex(4, 3, 4):
        path = tmp_path / f"images/{names[shape]}/{names[shape]}{source}-{names[texture]}1.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)).save(path)
        rows += [(f"subject-{k}", names[rng.choice([shape, shape, texture])], path.name) for k in range(3)]
    pd.DataFrame(rows, columns=["subj", "object_response", "imagename"]).to_csv(
        tmp_path / "simulated.csv", index=False
    )
    measures = (
        "--cue-conflict",
        "images",
        "--people",
        "simulated.csv",
        "--few-shot",
        "images",
        "--features",
        "images",
    )
    more = "--ways", 2, "--episodes", 20, "--sets", 2, "--cues", "shape,colour", "--no-baselines"
    printed, result = probe("a.pt", "--also", "pixels", "--also", "b.pt", *weights, *measures, *more)
    assert json.loads(result.attrs["cue_conflict_skipped"]) == ["pixels"]
    assert result["cue_conflict_learner"].values.tolist() == ["a.pt", "b.pt"]
    assert (
        printed.count("no bias is claimed") == 2 and "Error consistency with 3 people on 48 images" in printed
    )
    assert result["few_shot_accuracy"].dims == ("learner",) and "baseline_shape_bias" not in result
    own = vision.features(vision.load("pixels", size=32), "images")
    np.testing.assert_array_equal(result["saved_features"].sel(learner="pixels"), own)
    assert set(pd.read_csv(tmp_path / "out/bias_by_category.csv")["model"]) == {"a.pt", "b.pt", "people"}
    for others in ((), ("--also", "pixels")):
        printed, result = probe("a.pt", *others, *weights, *measures[:4], "--overwrite")
        assert "Error consistency with 3 people on 48 images: a.pt " in printed
        assert result["consistency_ceiling"].dims == ()


def test_checkpoints_of_the_users_own_network_give_a_curve(probe, tmp_path):
    (tmp_path / "net.py").write_text(NET)
    (tmp_path / "run").mkdir()
    for step in (0, 50):
        layers = torch.nn.Conv2d(3, 4, 8, 8), torch.nn.Flatten(), torch.nn.Linear(64, 3)
        torch.save(torch.nn.Sequential(*layers).state_dict(), tmp_path / f"run/step-{step}.pt")
    words = "run/*.pt", "--checkpoints", "--architecture", "net.py:make", "--sets", 2, "--size", 32
    with pytest.raises(dy.InputError, match="--transform imagenet"):
        probe(*words)
    printed, result = probe(*words, "--mean", "0.5", "--std", "0.2,0.3,0.4", "--embedding", "1")
    assert result["epoch"].values.tolist() == [0, 50] and result.attrs["std"] == "[0.2, 0.3, 0.4]"
    assert f"{result['shape_bias'][0, 1].item():.3f} at step 50" in printed


def test_the_command_prints_nothing_after_its_finding(tmp_path):
    words = "probe", "pixels", "--sets", "2", "--size", "32", "--no-baselines", "--out", tmp_path
    done = subprocess.run(
        [sys.executable, "-m", "dynamics", *words], capture_output=True, text=True, check=True
    )
    assert "Report: " in done.stdout and done.stderr == ""
