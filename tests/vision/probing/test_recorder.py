import numpy as np
import pytest
import torch
from torch import nn

import dynamics as dy
from dynamics import vision

TASK = dy.tasks.hierarchy()


def train(model, images, targets, steps, rate, recorder=None):
    optimiser = torch.optim.SGD(model.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        ((model(images) - targets).square().sum(dim=1).mean() / 2).backward()
        optimiser.step()
        if recorder:
            recorder.step()


def test_a_linear_torch_network_gives_the_simulators_result_and_can_be_fitted():
    settings = {"learning_rate": 0.05, "epochs": range(0, 801, 10)}
    simulated = dy.simulate(
        TASK, dy.Network(), record=["weights", "output", "mode_strength", "loss"], **settings
    )
    model = nn.Sequential(nn.Linear(4, 16, bias=False), nn.Linear(16, 7, bias=False))
    for layer, name in zip(model, ("weights_1", "weights_2"), strict=True):
        layer.weight.data = torch.tensor(simulated[name].values[0, 0], dtype=torch.float32)
    recorder = vision.ModeRecorder(model, TASK, (torch.eye(4), range(4)), every=10)
    train(model, torch.eye(4), torch.tensor(TASK.targets), 800, 0.05, recorder)
    recorded = recorder.result()
    for name in ("output", "mode_strength", "loss"):
        np.testing.assert_allclose(recorded[name], simulated[name], atol=1e-4)
    assert (recorded["accuracy"].isel(epoch=-1) == 1).all()
    assert dy.distance(dy.block_means(recorded), simulated)["overall"] < 1e-3
    assert dy.fit(recorded, TASK)["estimate"].sel(parameter="time_per_epoch") == pytest.approx(0.05, rel=0.3)


def test_recording_leaves_training_as_it_was():
    images, labels, targets, task = vision.hierarchy_images(TASK, per_class=4, pixels=16)

    def weights(recorded):
        torch.manual_seed(0)
        model = vision.SmallInception(7, width=4, drop_rate=0.3)
        recorder = vision.ModeRecorder(model, task, (images, labels), every=1) if recorded else None
        train(model, images, targets, 3, 0.01, recorder)
        return model.state_dict()

    torch.testing.assert_close(weights(True), weights(False), atol=0, rtol=0)


def test_a_classifiers_classes_are_matched_by_name_and_imply_features():
    data = torch.utils.data.TensorDataset(3 * torch.eye(4), torch.arange(4))
    data.classes = ["item3", "item1", "item4", "item2"]
    recorded = vision.ModeRecorder(nn.Identity(), TASK, data).result()
    chances = (3 * torch.eye(4)).softmax(1).numpy()
    np.testing.assert_allclose(recorded["output"][0, 0], chances @ TASK.targets, atol=1e-6)


def test_a_class_with_no_image_is_named():
    with pytest.raises(dy.InputError, match="no image of item4"):
        vision.ModeRecorder(nn.Linear(4, 7), TASK, (torch.eye(4)[:3], range(3)))


def test_generated_relatives_look_alike():
    images, labels, *_ = vision.hierarchy_images(per_class=24, pixels=16)
    means = torch.stack([images[labels == k].mean(dim=(0, 1)).flatten() for k in range(8)])
    apart = torch.cdist(means, means)
    assert apart[range(0, 8, 2), range(1, 8, 2)].mean() < 0.8 * apart[:4, 4:].mean()


def test_class_names_are_found_through_a_loader_of_a_random_split():
    data = torch.utils.data.TensorDataset(30 * torch.eye(4).repeat(5, 1), torch.arange(4).repeat(5))
    data.classes, data.targets = ["item3", "item1", "item4", "item2"], list(range(4)) * 5
    loader = torch.utils.data.DataLoader(torch.utils.data.random_split(data, [17, 3])[0])
    perfect = nn.Linear(4, 7, bias=False)
    perfect.weight.data = torch.tensor(TASK.targets[[2, 0, 3, 1]].T / 30, dtype=torch.float32)
    assert vision.ModeRecorder(perfect, TASK, loader).result()["loss"].item() == pytest.approx(0, abs=1e-10)
