import json
import pickle

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision import transforms

import dynamics as dy
from dynamics import vision

HALF = {"size": 32, "mean": 0.5, "std": 0.5}


@pytest.fixture
def images(objects):
    return objects.images[:4]


@pytest.fixture
def x(images):
    return torch.stack([transforms.functional.to_tensor(image) for image in images]) * 2 - 1


def vit(**options):
    torch.manual_seed(0)
    return timm.create_model("test_vit", img_size=32, **options).eval()


def pre_logits(model, x):
    return model.forward_head(model.forward_features(x), pre_logits=True).detach()


class Wrapper(nn.Module):
    def __init__(self, backbone, forward=lambda backbone, x: backbone(x)):
        super().__init__()
        self.backbone, self.run = backbone, forward

    def forward(self, x):
        return self.run(self.backbone, x)


def plain_net():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten(), nn.Linear(64, 6), nn.Tanh(), nn.Linear(6, 3))


@pytest.mark.parametrize("classes", [0, 10])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        nn.Sequential,
        lambda model: Wrapper(nn.Sequential(Wrapper(model))),
        lambda model: Wrapper(model, lambda backbone, x: backbone.forward_features(x).mean(1)),
        nn.DataParallel,
    ],
)
def test_a_wrapped_timm_model_keeps_its_preprocessing_and_embedding(wrap, classes, images, x):
    model = vit(num_classes=classes)
    found = vision.features(wrap(model), images)
    np.testing.assert_allclose(found, pre_logits(model, x), atol=1e-5)
    assert (found.attrs["mean"], found.attrs["input_size"]) == ("[0.5, 0.5, 0.5]", "[32, 32]")


def test_a_wrappers_stages_are_those_of_the_model_inside():
    assert vision.layer_names(Wrapper(vit()))[:2] == ["backbone.blocks.0", "backbone.blocks.1"]


def test_a_wrapper_that_normalises_is_refused_until_it_is_told_what_it_takes(images, x):
    model = vit()
    wrapper = nn.Sequential(transforms.Normalize(0.5, 0.5), model)
    with pytest.raises(dy.InputError, match="mean=0, std=1"):
        vision.features(wrapper, images)
    found = vision.features(vision.load(wrapper, size=32, mean=0, std=1), images)
    np.testing.assert_allclose(found, pre_logits(model, x), atol=1e-5)


@pytest.mark.parametrize("given", [{}, {"size": 32}, {"mean": 0.5, "std": 0.5}])
def test_no_part_of_the_preprocessing_is_guessed(given):
    with pytest.raises(dy.InputError, match='transform="imagenet"'):
        vision.load(plain_net(), **given)


def test_imagenet_is_torchvisions_mean_and_sd_and_a_function_is_used_as_it_is(images):
    model = plain_net()
    own = transforms.Compose(
        [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
    )
    expected = model[:4](torch.stack([own(image) for image in images])).detach()
    found = vision.features(vision.load(model, transform="imagenet", size=32), images)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    found = vision.features(
        vision.load(model, transform=transforms.Compose([transforms.Resize(32), own])), images
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert not hasattr(model, "pretrained_cfg")


def test_a_random_transform_is_refused():
    with pytest.raises(dy.InputError, match="random"):
        vision.load(
            plain_net(), transform=transforms.Compose([transforms.RandomCrop(32), transforms.ToTensor()])
        )


def test_the_embedding_is_what_the_classifier_reads_also_under_a_softmax(images, x):
    model = plain_net().append(nn.LogSoftmax(1))
    found = vision.features(vision.load(model, **HALF), images)
    np.testing.assert_allclose(found, model[:4](x).detach(), atol=1e-6)
    assert json.loads(found.attrs["layers_read"]) == {"pooled": {"module": "input of 4", "shape": [6]}}


def test_a_headless_transformer_of_no_known_library_gives_its_output(images, x):
    from torchvision.models import VisionTransformer

    model = VisionTransformer(32, 8, 1, 2, 16, 64).eval()
    model.heads = nn.Identity()
    np.testing.assert_allclose(
        vision.features(vision.load(model, **HALF), images), model(x).detach(), atol=1e-5
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: plain_net()[:4],
        lambda: plain_net()[:1],
        lambda: Wrapper(nn.ModuleList([vit(), vit()]), lambda both, x: both[0](x) + both[1](x)),
    ],
)
def test_an_embedding_that_is_not_clear_is_asked_for(make, images):
    with pytest.raises(dy.InputError, match="features="):
        vision.features(vision.load(make(), **HALF), images)


def test_features_can_be_a_name_or_a_function_and_run_in_evaluation_mode(images, x):
    model = Wrapper(plain_net()[:4])
    embed = lambda x: nn.functional.dropout(model(x), training=model.training)  # noqa: E731
    for features in ("output", "backbone.3", embed, lambda model, x: model.backbone(x)):
        found = vision.features(vision.load(model, features=features, **HALF), images)
        np.testing.assert_allclose(found, model(x).detach(), atol=1e-6)


def test_a_module_is_not_named_after_weights_that_it_may_not_have(images):
    assert vision.features(timm.create_model("test_resnet"), images).attrs["model"] == "test_resnet"


def test_a_transformer_takes_another_size_and_the_original_keeps_its_own(images):
    model = vit()
    assert vision.features(vision.load(model, size=64), images, "blocks.0").sizes["unit"] == 17 * 64
    assert vision.features(vision.load(Wrapper(model), size=48), images).shape == (4, 64)
    assert model.pos_embed.shape[1] == 5


def test_an_untrained_copy_shares_no_weight_and_leaves_the_random_stream():
    for model in (vision.load(Wrapper(vit())), vision.load(plain_net(), **HALF)):
        for weight in model.parameters():
            weight.data.fill_(7)
        state = torch.get_rng_state()
        fresh, again = vision.untrained(model), vision.untrained(model)
        assert all(weight.abs().max() <= 1 for weight in fresh.parameters())
        assert all((weight == 7).all() for weight in model.parameters())
        torch.testing.assert_close(fresh.state_dict(), again.state_dict())
        assert torch.equal(state, torch.get_rng_state())


def test_a_weight_with_no_known_start_prevents_an_untrained_copy():
    model = plain_net()
    model.token = nn.Parameter(torch.ones(3))
    with pytest.raises(dy.InputError, match="how token start"):
        vision.untrained(vision.load(model, **HALF))


@pytest.mark.parametrize("architecture", [None, "test_vit"])
@pytest.mark.parametrize("flat", [False, True])
def test_a_timm_configuration_is_read_whole(flat, architecture, tmp_path, x):
    arguments = {} if flat else {"img_size": 32, "global_pool": "max", "act_layer": "relu"}
    model = timm.create_model("test_vit", num_classes=5, **arguments).eval()
    own = {
        "input_size": [3, *[160 if flat else 32] * 2],
        "mean": [0.1, 0.2, 0.3],
        "std": [1, 1, 1],
        "classifier": "head",
        "fixed_input_size": True,
    }
    config = {"architecture": "test_vit", "num_classes": 5}
    config |= own if flat else {"pretrained_cfg": own, "model_args": arguments}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    loaded = vision.load(tmp_path / "model.safetensors", architecture=architecture)
    x = nn.functional.interpolate(x, own["input_size"][1])
    torch.testing.assert_close(loaded(x), model(x))
    assert list(loaded.pretrained_cfg["mean"]) == own["mean"]
    with pytest.raises(dy.InputError, match="is for a test_vit"):
        vision.load(tmp_path, architecture="test_resnet")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.safetensors", lambda state: state),
        ("a.pt", lambda state: state),
        (
            "a.pth",
            lambda state: {"model": {f"module.{k}": v for k, v in state.items()}, "optimizer": {"lr": 1}},
        ),
        ("a.ckpt", lambda state: {"state_dict": {f"net.{k}": v for k, v in state.items()}, "global_step": 3}),
    ],
)
def test_weights_open_as_torch_and_lightning_save_them(name, pack, tmp_path, x):
    model = timm.create_model("test_resnet", num_classes=5).eval()
    (save_file if name.endswith("safetensors") else torch.save)(pack(model.state_dict()), tmp_path / name)
    with pytest.raises(dy.InputError, match="--architecture"):
        vision.load(tmp_path / name)
    for architecture in ("test_resnet", lambda: timm.create_model("test_resnet", num_classes=5)):
        torch.testing.assert_close(vision.load(tmp_path / name, architecture=architecture)(x), model(x))


def test_a_teacher_and_a_student_in_one_file_are_not_chosen_between(tmp_path):
    torch.save(
        nn.ModuleDict({"teacher": plain_net(), "student": plain_net()}).state_dict(), tmp_path / "a.pt"
    )
    with pytest.raises(dy.InputError, match=r"'teacher\.', 'student\.'"):
        vision.load(tmp_path / "a.pt", architecture=plain_net, **HALF)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
def test_a_checkpoint_never_runs_code(tmp_path):
    torch.save(
        {"state_dict": plain_net().state_dict(), "extra": Touches(tmp_path / "ran")}, tmp_path / "a.ckpt"
    )
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    for name in ("a.ckpt", "a.pkl"):
        with pytest.raises(dy.InputError, match="could run code"):
            vision.load(tmp_path / name, architecture=plain_net, **HALF)
    assert not (tmp_path / "ran").exists()
