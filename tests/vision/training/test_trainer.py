from pathlib import Path

import numpy as np
import pytest
import torch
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
