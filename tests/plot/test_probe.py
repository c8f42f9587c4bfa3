import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import dynamics as dy
from dynamics import vision

HALF = {"size": 32, "mean": 0.5, "std": 0.5}


@pytest.fixture(scope="module")
def triples():
    return vision.novel_triples(5, pixels=32)


@pytest.fixture(scope="module")
def study(triples):
    torch.manual_seed(0)
    other = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, 3))
    models = {
        "$ours$": vision.load(vision.SmallInception(4, width=4), **HALF),
        "other": vision.load(other, **HALF),
    }
    return dy.studies.probe_study(models, triples, "all")


@pytest.fixture
def trials(tmp_path):
    answers = {"net": "cat dog cat dog", "subject-01": "cat cat cat dog", "subject-02": "cat dog dog dog"}
    images = ["cat1-dog1.png", "cat2-dog1.png", "dog1-cat1.png", "dog2-cat1.png"]
    rows = [
        (who, *trial) for who, said in answers.items() for trial in zip(said.split(), images, strict=True)
    ]
    pd.DataFrame(rows, columns=["subj", "object_response", "imagename"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    return vision.cue_conflict_trials(tmp_path)


def texts(labels):
    return [label.get_text() for label in labels]


def test_models_stand_beside_their_untrained_selves_and_the_baselines_with_no_line_at_a_half(study):
    ax = dy.plot.bias_by_model(study, color="red")
    untrained = "untrained"
    assert texts(ax.get_yticklabels()) == [
        r"\$ours\$",
        untrained,
        "other",
        untrained,
        "pixels",
        "grey",
        "edges",
    ]
    pooled = study.sel(layer="pooled")
    expected = [
        *np.stack([pooled["shape_bias"], pooled["untrained_shape_bias"]], 1).ravel(),
        *study["baseline_shape_bias"],
    ]
    assert [line.get_xdata()[0] for line in ax.lines] == expected
    assert ax.lines[0].get_color() == "red"
    np.testing.assert_allclose(
        ax.collections[0].get_segments()[0][:, 0], [pooled["low"][0], pooled["high"][0]]
    )


def test_models_with_different_layers_keep_their_layer_names(study):
    ax = dy.plot.bias_by_layer(study)
    names = dict(zip(ax.get_xticks(), texts(ax.get_xticklabels()), strict=True))
    for label, name in ((r"\$ours\$", "$ours$"), ("other", "other")):
        line = next(line for line in ax.lines if line.get_label() == label)
        own = study["shape_bias"].sel(learner=name).dropna("layer").to_series().to_dict()
        assert {names[x]: y for x, y in line.get_xydata()} == own
    assert {"untrained", "pixels", "grey", "edges"} < {line.get_label() for line in ax.lines}


def test_one_column_wide_no_layer_names_overlap(study):
    ax = dy.plot.bias_by_layer(study, plt.subplots(figsize=(3.4, 3), layout="constrained")[1])
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert "pooled" in texts(ax.get_xticklabels())


def test_a_curve_is_drawn_at_its_differences_under_the_users_label():
    curves = vision.bias_curves(vision.load("pixels", size=32), [0.25, 1], sets=3)
    (line,) = dy.plot.bias_by_difference(curves, "colour", label="mine", lw=3).lines
    np.testing.assert_allclose(line.get_xydata().T, [[0.25, 1], curves["shape_bias"].sel(varied="colour")])
    assert (line.get_label(), line.get_linewidth()) == ("mine", 3)


def test_each_observer_has_a_point_for_each_category(trials):
    ax = dy.plot.bias_by_category(vision.bias_by_category(trials))
    assert {line.get_label(): list(line.get_xdata()) for line in ax.lines} == {
        "humans": [0.75, 0.75],
        "net": [0.5, 0.5],
    }


def test_error_consistency_is_drawn_beside_the_ceiling(trials):
    found = vision.error_consistency(trials, trials)
    ax = dy.plot.error_consistency(found)
    assert texts(ax.get_yticklabels()) == ["net", "other people"]
    assert [line.get_xdata()[0] for line in ax.lines[:2]] == [found["kappa"], found["ceiling"]]


def test_the_contact_sheet_frames_the_chosen_match_and_shows_fewer_in_a_narrow_figure(study, triples):
    ax = dy.plot.contact_sheet(study, triples)
    margins = np.sort(study["margin"].sel(learner="$ours$", layer="pooled").values)
    assert [frame.get_x() % 240 < 100 for frame in ax.patches] == (margins > 0).tolist()
    narrow = dy.plot.contact_sheet(study, triples, ax=plt.subplots(figsize=(3.4, 2.5))[1])
    assert 0 < len(narrow.texts) < len(triples)
