"""The user's own model, Dataset and weights."""

import numpy as np
import pytest
import timm
import torch
import xarray as xr
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision import datasets, transforms

import dynamics as dy
from dynamics import vision
from dynamics.vision.training.blueprint import _own

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


class Net(nn.Module):
    """As in torch's tutorial, with a `view` that channels last would break."""

    def __init__(self, classes):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 4, 8, stride=8), nn.Linear(64, classes)

    def forward(self, images):
        return self.fc(self.conv(images).relu().view(-1, 64))


@pytest.fixture
def quick(recipe):
    return lambda **changes: recipe(**{"runs": 1, "matching": {"nets": 0}} | changes)


def first_weights(out, run=0):
    found = load_file(out / f"checkpoints/run-{run}/step-0.safetensors")
    return {name.removeprefix("model/"): one for name, one in found.items() if name.startswith("model/")}


def test_a_function_makes_each_seeds_network_and_opens_its_checkpoints(recipe, pictures, tmp_path):
    result = vision.train(recipe(model=IMAGENET), model=Net, out=tmp_path)
    assert result.attrs["architecture"] == "Net"
    assert all(variable.notnull().all() for variable in result.data_vars.values())
    assert not torch.equal(*(first_weights(tmp_path, run)["fc.weight"] for run in (0, 1)))
    file = tmp_path / "checkpoints/run-1/step-8.safetensors"
    found = vision.shape_bias(vision.load(file, architecture=Net), pictures / "triples.csv")
    np.testing.assert_allclose(found["margin"].squeeze(), result["margin"][1, -1, 0], atol=1e-5)
    with pytest.raises(dy.InputError, match="architecture=make_model"):
        vision.load(file)


def test_training_and_probing_normalise_pixels_as_the_recipe_says(quick):
    seen = []

    class Watched(Net):
        def forward(self, images):
            seen.append(images.min().item())
            return super().forward(images)

    black = TensorDataset(torch.zeros(24, 3, 32, 32), torch.arange(24) % 4)
    vision.train(
        quick(model={"mean": 2, "std": 0.25}, augment={"colour": 0}), model=Watched, data=black, steps=1
    )
    assert seen[-2:] == pytest.approx([-8, -8])  # the validation and held-out images
    assert min(seen) == pytest.approx(-8)


def test_a_module_that_the_function_hands_out_is_left_alone_and_another_cannot_resume(quick, tmp_path):
    mine = Net(4)
    before = mine.fc.weight.clone()
    vision.train(quick(), model=lambda: mine, out=tmp_path)
    assert torch.equal(mine.fc.weight, before)
    mine.conv = nn.Sequential(mine.conv, nn.Tanh())
    with pytest.raises(dy.InputError, match="layers or initial weights are not the same"):
        vision.train(quick(), model=lambda: mine, out=tmp_path)


@pytest.mark.parametrize("transform", [None, transforms.ToTensor(), transforms.PILToTensor(), np.array])
def test_a_dataset_gives_the_numbers_of_its_folder(quick, trained, pictures, transform):
    found = vision.train(quick(), data=datasets.ImageFolder(pictures / "images", transform), device="cpu")
    xr.testing.assert_equal(found["margin"], trained[1]["margin"].isel(run=[0]))
    assert found.attrs["held_out_classes"] == trained[1].attrs["held_out_classes"]


def test_datasets_can_give_the_splits(quick):
    def part(count, first):
        return TensorDataset(torch.rand(count, 1, 20, 24), first + torch.arange(count) % 3)

    data = {"train": part(30, 0), "val": part(9, 0), "held_out": part(12, 3)}
    attrs = vision.train(quick(data={"held_out": 0}), data=data, steps=1).attrs
    assert [attrs[f"{role}_images"] for role in ("training", "validation", "held_out")] == [30, 9, 12]


def test_what_would_be_trained_on_wrongly_is_refused(quick, pictures):
    def folder(*changes):
        return datasets.ImageFolder(
            pictures / "images", transforms.Compose([transforms.ToTensor(), *changes])
        )

    for options, message in [
        ({"data": folder(transforms.Normalize(0.5, 0.5))}, "Take Normalize out"),
        ({"data": folder(transforms.RandomHorizontalFlip())}, "at random"),
        ({"data": DataLoader(folder())}, r"\.dataset"),
        ({"data": TensorDataset(torch.rand(9, 3, 8, 8), torch.rand(9))}, "whole number or text"),
        ({"data": {"train": folder(), "held_out": folder()}}, "also for training"),
        ({"model": Net(4)}, "function that makes"),
        ({"model": lambda: Net(10)}, "4 logits"),
        ({"model": Net, "weights": Net(4).state_dict()}, r"model\.mean"),
        ({"model": Net, "steps": 0}, r"model\.mean"),
        ({"steps": 0}, "at least 1"),
    ]:
        with pytest.raises(dy.InputError, match=message):
            vision.train(quick(), **options)


def test_every_run_starts_from_the_given_weights_with_a_fresh_classifier_if_it_does_not_fit(quick, tmp_path):
    start, settings = Net(10).state_dict(), quick(runs=2, model=IMAGENET)
    torch.save({"state_dict": start}, tmp_path / "start.pt")
    with pytest.warns(UserWarning, match=r"fc\.weight"):
        vision.train(settings, model=Net, weights=tmp_path / "start.pt", out=tmp_path / "out", steps=1)
        assert all(
            torch.equal(first_weights(tmp_path / "out", k)["conv.weight"], start["conv.weight"])
            for k in (0, 1)
        )
        with pytest.raises(dy.InputError, match="weights are not the same"):
            other = start | {"conv.bias": torch.zeros(4)}
            vision.train(settings, model=Net, weights=other, out=tmp_path / "out", steps=1)
    with pytest.raises(dy.InputError, match=r"do not fit the model, at conv\.bias"):
        vision.train(settings, model=Net, weights=start | {"conv.bias": torch.zeros(5)})


def test_a_checkpoint_serves_as_starting_weights(quick, trained):
    out, result = trained
    found = vision.train(quick(model={"weights": str(out / "checkpoints/run-1/step-8.safetensors")}), steps=1)
    np.testing.assert_allclose(found["margin"][0, 0], result["margin"][1, -1], atol=1e-4)


def test_matching_nets_train_on_a_pretrained_network_that_stays_as_it_is(
    recipe, pictures, tmp_path, monkeypatch
):
    stock, create = timm.create_model("test_resnet").eval(), timm.create_model

    def download(name, pretrained, **options):
        model = create(name, **options)
        if pretrained:
            model.load_state_dict(stock.state_dict())
        return model

    monkeypatch.setattr(timm, "create_model", download)
    settings = recipe(runs=1, training={"steps": 0}, matching={"nets": 2})
    settings["model"] = {"architecture": "test_resnet", "pretrained": True, "size": 32}
    result = vision.train(settings, out=tmp_path)
    expected = vision.shape_bias(
        vision.load(stock, size=32), pictures / "triples.csv", layer=["pooled", "logits"], precision="float32"
    )
    np.testing.assert_allclose(result["margin"][0, 0], expected["margin"].squeeze(), atol=1e-4)
    assert result["accuracy"].isnull().all() and result.attrs["finished_runs"] == 1
    assert result["matching_one_shot_accuracy"].notnull().all()
    torch.testing.assert_close(
        vision.load(tmp_path / "checkpoints/run-0/matching-1.safetensors").fc.weight, stock.fc.weight
    )


def test_a_function_may_be_annotated_with_a_type_that_was_never_imported():
    def make(classes: Count):  # noqa: F821
        return torch.nn.Linear(1, classes)

    assert _own(make, 3).out_features == 3
