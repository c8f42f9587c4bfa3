import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from timm.optim import RMSpropTF
from torch.nn import functional

from dynamics import vision
from dynamics.vision.training.hardware import Worker
from dynamics.vision.training.optimisers import learning_rate, make_optimiser
from dynamics.vision.training.splits import split_images
from dynamics.vision.training.trainer import Trainer, naming_loss

PAPER = vision.read_recipe(Path(__file__).parents[3] / "vision" / "imagenet.toml")


def test_the_papers_rate_falls_by_six_percent_every_two_passes():
    rates = [learning_rate(PAPER.training, step, steps_per_pass=100) for step in (0, 199, 200, 1000)]
    assert rates == pytest.approx([0.045, 0.045, 0.045 * 0.94, 0.045 * 0.94**5])


def test_the_papers_rmsprop_has_epsilon_inside_the_square_root():
    layer = torch.nn.BatchNorm1d(1)
    optimiser, square, velocity, expected = make_optimiser(layer, PAPER.training), 1.0, 0.0, 0.0
    for gradient in (3.0, -1.0, 0.5):
        layer.bias.grad = torch.tensor([gradient])
        optimiser.step()
        square = 0.9 * square + 0.1 * gradient**2
        velocity = 0.9 * velocity + 0.045 * gradient / np.sqrt(square + 1.0)
        expected -= velocity
    assert layer.bias.item() == pytest.approx(expected, rel=1e-5)


def test_the_papers_loss_smooths_labels_and_weights_the_auxiliary_head():
    logits, names = torch.randn(2, 3, 5), torch.tensor([[0], [4], [2]])
    target = 0.9 * functional.one_hot(names[:, 0], 5) + 0.1 / 5
    main, auxiliary = -(target * logits.log_softmax(-1)).sum(-1).mean(-1)
    torch.testing.assert_close(naming_loss(tuple(logits), names, [5], PAPER.training), main + 0.4 * auxiliary)


def test_the_snapshot_is_the_running_average_of_the_weights(recipe):
    settings = vision.read_recipe(recipe())
    trainer = Trainer(settings, split_images(settings.data, 32, 0), 0, Worker(torch.device("cpu")))
    expected = trainer.model.fc.weight.detach().clone()
    for step in trainer.steps():
        decay = min(0.5, (1 + step) / (10 + step))
        expected = decay * expected + (1 - decay) * trainer.model.fc.weight.detach()
    torch.testing.assert_close(trainer.snapshot().fc.weight, expected)
    assert not torch.allclose(expected, trainer.model.fc.weight)


def test_rmsprop_is_timms_and_skips_a_step_that_overflowed():
    ours = torch.nn.Linear(3, 2)
    theirs, optimiser = copy.deepcopy(ours), make_optimiser(ours, PAPER.training)
    groups = [{"params": [theirs.weight], "weight_decay": 4e-5}, {"params": [theirs.bias]}]
    reference = RMSpropTF(groups, 0.045, alpha=0.9, eps=1.0, momentum=0.9)
    for overflow in (1.0, 0.0, 1.0, 0.0, 0.0):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            other.grad = torch.randn_like(other)
            one.grad = other.grad * (torch.inf if overflow else 1)
        optimiser.found_inf = torch.tensor(overflow)
        optimiser.step()
        if not overflow:
            reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_network_whose_untrained_logits_overflow_float16_is_evaluated_in_float32(recipe, monkeypatch):
    def make_model(classes):
        layers = (
            torch.nn.Flatten(),
            torch.nn.Linear(3072, 4),
            torch.nn.BatchNorm1d(4),
            torch.nn.Linear(4, classes),
        )
        layers[2].running_var.fill_(0)  # as in Inception v3, the first statistics are far from the real ones
        layers[2].weight.data.fill_(30)
        layers[3].weight.data.mul_(300)
        return torch.nn.Sequential(*layers)

    formats = {"mixed": torch.float16, "float32": torch.float32}
    monkeypatch.setattr(Worker, "dtype", lambda worker, precision: formats[precision])
    result = vision.train(recipe(runs=1, matching={"nets": 0}), model=make_model, steps=1, device="cpu")
    assert result.attrs["computed_in"] == "float16"
    assert torch.finfo(torch.float16).max < result["loss"][0, 0] < np.inf
