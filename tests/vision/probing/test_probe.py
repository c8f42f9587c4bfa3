import copy
import json

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torchvision.ops import Permute

import dynamics as dy
from dynamics import vision
from dynamics.vision.models import fusion
from dynamics.vision.models.devices import has_bfloat16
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
    result = vision.shape_bias(
        vision.load(model, size=32, mean=0.5, std=0.5), objects, precision="float32", device="cpu"
    )
    pooled = model.forward_head(model.forward_features(inputs(objects)), pre_logits=True)
    np.testing.assert_allclose(result["margin"], margins(pooled, objects), atol=1e-3)
    layers = sum(isinstance(module, nn.Conv2d | nn.Linear) for module in model.modules())
    assert (result.attrs["fused_layers"], result.attrs["fallback"]) == (layers * fusion.AVAILABLE, "none")


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_screening_in_bfloat16_makes_the_decisions_of_float32(distance, network, monkeypatch):
    triples = vision.novel_triples(20, shape_difference=[0.3, 1], colour_difference=[0.3, 1], pixels=32)
    exact = vision.shape_bias(network, triples, distance=distance, precision="float32")
    monkeypatch.setattr(embedding, "has_bfloat16", lambda device: True)
    screened = vision.shape_bias(network, triples, distance=distance)
    assert (np.sign(screened["margin"]) == np.sign(exact["margin"])).all()
    redone = screened["precision"] == "float32"
    assert redone.any()
    if has_bfloat16("cpu"):
        assert not redone.all() and screened.attrs["fallback"] == "none"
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
    assert vision.shape_bias(vision.load(blind, size=8, mean=0, std=1), objects)["shape_bias"] == 0.5


def test_several_models_stand_side_by_side_and_survive_a_file(network, objects, tmp_path):
    result = vision.shape_bias({"ours": network, "raw": "pixels"}, objects)
    dy.save(result, tmp_path / "a.nc")
    assert dy.load(tmp_path / "a.nc").equals(result)
    assert result["shape_bias"].sel(learner="raw") == vision.shape_bias("pixels", objects)["shape_bias"]


def test_a_mistyped_model_or_layer_gets_near_names(network, objects):
    with pytest.raises(dy.InputError, match="resnet18"):
        vision.load("resnet81")
    with pytest.raises(dy.InputError, match="mixed1"):
        vision.shape_bias(network, objects, "mixd1")


def test_pixels_follow_the_cue_that_is_left_when_the_other_fades():
    curves = vision.bias_curves(vision.load("pixels", size=32), [0.05, 1], sets=10)["shape_bias"]
    assert curves.sel(varied="shape", difference=0.05) < curves.sel(varied="shape", difference=1)
    assert curves.sel(varied="colour", difference=0.05) > curves.sel(varied="colour", difference=1) + 0.15


def test_pooling_averages_maps_of_either_layout_and_tokens(network, objects):
    x = inputs(objects)
    found = vision.features(network, objects, "stem", pool=True)
    np.testing.assert_allclose(found, network.stem(x).mean((2, 3)).detach(), atol=1e-4)
    last = vision.load(nn.Sequential(Permute([0, 2, 3, 1]), nn.Flatten(1, 2)), size=32, mean=0.5, std=0.5)
    for layer in ("0", "1"):
        np.testing.assert_allclose(
            vision.features(last, objects, layer, pool=True), x.mean((2, 3)), atol=1e-5
        )


def test_features_are_labelled_by_image_and_say_what_was_read(network, tmp_path, draw):
    draw("b/one.png", "red"), draw("a.png", "blue")
    found = vision.features(network, tmp_path)
    assert found.dims == ("image", "unit") and found["image"].values.tolist() == ["a.png", "b/one.png"]
    blue = torch.tensor([-1.0, -1, 1])[None, :, None, None].expand(1, 3, 32, 32)
    np.testing.assert_allclose(found[0], network.forward_features(blue).mean((2, 3))[0].detach(), atol=1e-5)
    read = {"pooled": {"module": "pre-logits of SmallInception", "shape": [128]}}
    assert json.loads(found.attrs["layers_read"]) == read


class TokensFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.block = nn.Conv2d(3, 16, 8, 8), nn.TransformerEncoderLayer(16, 2, 32)

    def forward(self, x):
        return self.block(self.patches(x).flatten(2).permute(2, 0, 1)).mean(0)


@pytest.mark.parametrize("batch", [9, 4, 1])
def test_a_layer_with_as_many_tokens_first_as_images_is_read_by_image(batch, objects):
    model = vision.load(TokensFirst().eval(), size=24, mean=0.5, std=0.5)
    tokens = model.block(model.patches(inputs(objects, 24)[:9]).flatten(2).permute(2, 0, 1))
    found = vision.features(model, objects.images[:9], "block", batch_size=batch)
    np.testing.assert_allclose(found, tokens.transpose(0, 1).flatten(1).detach(), atol=1e-5)


class Cached(nn.Module):
    """Keeps a table while it is evaluated, and drops it in train(), as LeViT's attention does."""

    def __init__(self):
        super().__init__()
        self.weight, self.cache = nn.Parameter(torch.ones(1)), {}

    def train(self, mode=True):
        self.cache = {} if mode else self.cache
        return super().train(mode)

    def forward(self, x):
        return x.flatten(1) * (self.weight if self.training else self.cache.setdefault("w", self.weight * 1))


def test_probing_leaves_no_stale_cache_in_a_model_that_trains_on(objects):
    model = Cached()
    vision.shape_bias(vision.load(model, size=8, mean=0, std=1), objects)
    model.weight.data += 1
    assert model.eval()(torch.ones(1, 1)).item() == 2


class Hungry(nn.Flatten):
    def __init__(self, most):
        super().__init__()
        self.most = most

    def forward(self, x):
        if len(x) > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return super().forward(x)


def test_a_batch_that_does_not_fit_is_halved_and_one_image_that_does_not_is_named_as_memory(objects):
    small, none = (vision.load(Hungry(most), size=8, mean=0, std=1) for most in (5, 0))
    np.testing.assert_allclose(vision.features(small, objects), objects.pixels(8).flatten(1) / 255)
    with pytest.raises(dy.InputError, match="out of memory") as refusal:
        vision.features(none, objects)
    assert "size" not in str(refusal.value)


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 16, 3, 2), nn.Linear(3600, 30)

    def forward(self, x):
        return self.fc(self.conv(x).view(len(x), -1))


def test_a_fast_path_that_is_given_up_is_recorded(objects):
    model = vision.load(Viewing(), size=32, mean=0.5, std=0.5)
    result = vision.shape_bias(model, objects, "logits", precision="float32")
    assert result.attrs["fused_layers"] == 0 and "view size" in result.attrs["fallback"]
    np.testing.assert_allclose(
        result["margin"], margins(model(inputs(objects).contiguous()), objects), atol=1e-5
    )


@pytest.mark.skipif(not (fusion.AVAILABLE and has_bfloat16("cpu")), reason="needs a CPU with bfloat16")
def test_a_transformers_attention_runs_in_bfloat16_and_stays_near_float32(objects, monkeypatch):
    torch.manual_seed(0)
    model, attended = timm.create_model("test_vit", img_size=64).eval(), []
    for block in model.blocks:
        block.attn.qkv.weight.data *= 8  # so that attention is far from uniform
    attention = fusion._attention
    monkeypatch.setattr(
        fusion, "_attention", lambda *a, **k: attended.append(attention(*a, **k)) or attended[-1]
    )
    embedder = embedding.Embedder(model, objects.pixels(64), ["pooled"], "auto", "cpu")
    rough, exact = (embedder(np.arange(8), dtype)["pooled"] for dtype in (torch.bfloat16, torch.float32))
    assert attended[0].dtype == torch.bfloat16 and not embedder.fallback
    assert 0 < np.linalg.norm(rough - exact) < 0.03 * np.linalg.norm(exact)
