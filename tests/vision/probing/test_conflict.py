import json

import pytest
from torch import nn

import dynamics as dy
from dynamics import vision
from dynamics.vision.stimuli.imagenet_categories import CATEGORIES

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
    model = vision.load(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), size=8)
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
