import copy

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

import dynamics as dy
from dynamics import vision
from dynamics.vision.probing import embedding


def inputs(triples, size=32):
    return (triples.pixels(size).float() / 255 - 0.5) / 0.5


def margins(features, triples):
    probe, first, second = features.detach().flatten(1).double()[triples.index.T]
    near, far = (probe - first).norm(dim=1), (probe - second).norm(dim=1)
    return ((far - near) / (far + near)).numpy()


def test_margins_are_those_of_a_plain_forward_pass(network, objects):
    result = vision.shape_bias(network, objects, ["stem", "pooled", "logits"], precision="float32")
    x = inputs(objects)
    plain = network.stem(x), network.forward_features(x).mean((2, 3)), network(x)
    expected = np.array([margins(features, objects) for features in plain])
    np.testing.assert_allclose(result["margin"], expected, atol=1e-4)
    np.testing.assert_allclose(result["shape_bias"], (expected > 0).mean(axis=1))
    assert (result["precision"] == "float32").all()
    assert (result.attrs["input_size"], result.attrs["crop"]) == ("[32, 32]", "none")


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"])
def test_the_fast_path_keeps_the_features_of_timms_families(name, objects):
    torch.manual_seed(0)
    model = timm.create_model(name, **({"img_size": 32} if "vit" in name else {})).eval()
    result = vision.shape_bias(vision.load(model, size=32, mean=0.5, std=0.5), objects, precision="float32")
    pooled = model.forward_head(model.forward_features(inputs(objects)), pre_logits=True)
    np.testing.assert_allclose(result["margin"], margins(pooled, objects), atol=1e-3)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_screening_in_bfloat16_makes_the_decisions_of_float32(distance, network, monkeypatch):
    triples = vision.novel_triples(
        10, shape_difference=[0.1, 0.3, 1], colour_difference=[0.05, 0.1, 1], pixels=32
    )
    exact = vision.shape_bias(network, triples, distance=distance, precision="float32")
    monkeypatch.setattr(embedding, "has_bfloat16", lambda device: True)
    screened = vision.shape_bias(network, triples, distance=distance)
    assert (np.sign(screened["margin"]) == np.sign(exact["margin"])).all()
    redone = screened["precision"] == "float32"
    assert redone.any()
    np.testing.assert_allclose(screened["margin"][redone], exact["margin"][redone], atol=1e-4)


def test_a_later_in_place_relu_does_not_change_a_captured_layer(objects):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 64, 3, 2), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(14400, 10))
    result = vision.shape_bias(
        vision.load(model, size=32, mean=0.5, std=0.5), objects, "0", precision="float32"
    )
    np.testing.assert_allclose(result["margin"], margins(model[0](inputs(objects)), objects), atol=1e-4)


def test_the_callers_model_keeps_its_mode_dtype_weights_and_hooks(network, objects):
    network.double().train().stem.eval()
    seen = []
    network.mixed1.register_forward_hook(lambda module, given, output: seen.append(len(output)))
    before = copy.deepcopy(network.state_dict())
    vision.shape_bias(network, objects, ["mixed1", "pooled"])
    assert (network.training, network.stem.training, network.mixed1.training) == (True, False, True)
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)
    assert sum(len(module._forward_hooks) for module in network.modules()) == 1
    assert sum(seen) == len(objects.images)  # each image once, though it is in three triples


def test_a_model_that_sees_nothing_ties_everywhere(objects):
    blind = nn.Sequential(nn.Flatten(), nn.Threshold(np.inf, 0.0))
    assert vision.shape_bias(vision.load(blind, size=8), objects)["shape_bias"] == 0.5


def test_several_models_stand_side_by_side_and_survive_a_file(network, objects, tmp_path):
    result = vision.shape_bias({"ours": network, "raw": "pixels"}, objects)
    dy.save(result, tmp_path / "a.nc")
    assert dy.load(tmp_path / "a.nc").equals(result)
    assert result["shape_bias"].sel(learner="raw") == vision.shape_bias("pixels", objects)["shape_bias"]


def test_bare_weights_open_with_their_architecture_and_a_pickle_never_does(objects, tmp_path):
    model = timm.create_model("test_resnet", num_classes=5).eval()
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    with pytest.raises(dy.InputError, match="--architecture"):
        vision.load(tmp_path / "weights.safetensors")
    loaded = vision.load(tmp_path / "weights.safetensors", architecture="test_resnet")
    torch.testing.assert_close(loaded(inputs(objects)), model(inputs(objects)))
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    with pytest.raises(dy.InputError, match="pickle"):
        vision.load(tmp_path / "weights.pt")


def test_a_mistyped_model_or_layer_gets_near_names(network, objects):
    with pytest.raises(dy.InputError, match="resnet18"):
        vision.load("resnet81")
    with pytest.raises(dy.InputError, match="mixed1"):
        vision.shape_bias(network, objects, "mixd1")


def test_pixels_favour_neither_match_of_the_novel_objects_until_a_cue_fades():
    assert vision.shape_bias("pixels")["shape_bias"] == pytest.approx(0.5, abs=0.05)
    curves = vision.bias_curves(vision.load("pixels", size=32), [0.05, 1], sets=10)["shape_bias"].sel(
        difference=0.05
    )
    assert curves.sel(varied="shape") < 0.3 and curves.sel(varied="colour") > 0.9
