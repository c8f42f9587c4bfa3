import json

import numpy as np
import pytest
import torch
from torch import nn

import dynamics as dy
from dynamics import vision
from dynamics.vision.stimuli.imagenet_categories import CATEGORIES

NAMES = ["ant", "bee", "cat", "dog", "eel", "fox"]
PUBLISHED = {"humans": (9236, 398), "alexnet": (283, 376), "googlenet": (228, 503), "vgg": (130, 625)}


def test_a_classifier_of_colours_is_counted_by_the_names_of_the_images(tmp_path, draw):
    for name, colour in {
        "red1-blue1": "red",
        "red2-blue1": "red",
        "blue1-red1": "red",
        "red3-blue2": "lime",
    }.items():
        draw(f"{name}.png", colour)
    draw("red1-red2.png", "red")
    model = vision.load(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), size=8, mean=0, std=1)
    result = vision.cue_conflict(model, tmp_path, categories={"red": [0], "green": [1], "blue": [2]})
    assert [result[f"{kind}_decisions"] for kind in ("shape", "texture", "other")] == [2, 1, 1]
    assert result["shape_bias"] == 2 / 3
    with pytest.raises(dy.InputError, match="blue, red"):
        vision.cue_conflict(model, tmp_path)


def test_the_categories_are_the_published_ones(data):
    mapping = json.loads((data / "geirhos/imagenet16_mapping.json").read_text())
    assert {name: sorted(v) for name, v in CATEGORIES.items()} == {
        n: sorted(v["indices"]) for n, v in mapping.items()
    }


def test_the_published_trials_give_the_published_counts(data):
    raw = data / "geirhos/raw-data"
    result = vision.cue_conflict_trials(
        [raw / "style-transfer-512-nomask-experiment", *raw.glob("*/*_resnet50_session-1.csv")]
    )
    counts = result[["shape_decisions", "texture_decisions"]].to_pandas().apply(tuple, axis=1).to_dict()
    assert counts == PUBLISHED | {"resnet50": (162, 572)}


def test_resnet_18_gives_the_reference_values(data):
    model = vision.load("resnet18.a1_in1k")
    result = vision.cue_conflict(model, data / "geirhos/cue-conflict")
    assert (result["shape_decisions"], result["texture_decisions"]) == (52, 173)
    assert result["human"] == pytest.approx(0.9587, abs=5e-5)
    artist = vision.shape_bias(model, data / "artist_objects/triples.csv", ["pooled", "logits"])
    assert artist["shape_bias"].round(4).values.tolist() == [0.9994, 0.9982]


@pytest.fixture
def patches(tmp_path, draw):
    """Images whose red level tells the shape's category, and whose blue level tells nothing."""
    rng = np.random.default_rng(0)
    for shape, source, texture in np.ndindex(6, 3, 6):
        name = f"{NAMES[shape]}{source}-{NAMES[texture]}{rng.integers(3)}.png"
        draw(name, (40 * shape, 0, 40 * int(rng.integers(6))))
    return tmp_path


class Level(nn.Module):
    def __init__(self, channel):
        super().__init__()
        self.channel = channel

    def forward(self, x):
        return -(255 * x[:, self.channel, 0, :1] - 40 * torch.arange(6)).abs()


def test_a_model_at_chance_gets_no_bias_and_one_above_it_does(patches):
    models = {name: vision.load(Level(k), size=8, mean=0, std=1) for name, k in (("sees", 0), ("guesses", 2))}
    result = vision.cue_conflict(models, patches, categories={name: [k] for k, name in enumerate(NAMES)})
    assert result["above_chance"].values.tolist() == [True, False]
    np.testing.assert_equal(result["shape_bias"].values, [1, np.nan])
    assert result["shape_decisions"].sel(learner="guesses") > 0
    assert vision.bias_by_category(result)["shape_bias"].sel(learner="guesses").isnull().all()
    assert np.isnan(vision.difference(result)["p"])
    dy.save(result, patches / "a.nc")
    assert vision.error_consistency(dy.load(patches / "a.nc"))["kappa"] == pytest.approx(0)


def test_recorded_labels_that_differ_in_case_width_or_a_full_stop_are_one(tmp_path):
    rows = [
        "Subject-01,Cat.,x_CAT1-dog2.png",
        "subject-01,ｄｏｇ,x_cat1-Dog2.PNG",
        r"subject-01.,cat,a\cat1-dog2.png",
    ]
    (tmp_path / "t.csv").write_text("\n".join(["subj,object_response,imagename", *rows]), encoding="utf-8")
    result = vision.cue_conflict_trials(tmp_path)
    assert result["trials"].values.tolist() == [[3]] and result["shape_bias"].item() == 2 / 3
