import copy

import pytest
import torch
from torch import nn

from dynamics import vision
from dynamics.vision.training.hardware import Worker
from dynamics.vision.training.naming_set import naming_set
from dynamics.vision.training.replicas import Replicas, keeps_apart
from dynamics.vision.training.trainer import Trainer


def test_one_pass_gives_the_outputs_gradients_and_statistics_of_torch_on_each_replica():
    torch.manual_seed(0)
    alone = nn.Sequential(
        *(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.BatchNorm2d(4, affine=False)),
        *(nn.Flatten(), nn.Linear(48, 5), nn.BatchNorm1d(5), nn.Dropout(0.3)),
    ).double()
    together, images, pull = copy.deepcopy(alone), torch.randn(12, 3, 5, 6).double(), torch.randn(12, 5)
    expected, first = [], []
    for k, part in enumerate(images.chunk(3)):
        torch.manual_seed(k)
        expected.append(alone(part))
        first = first or copy.deepcopy(list(alone.buffers()))
    with Replicas([torch.Generator().manual_seed(k) for k in range(3)], track=True):
        found = together(images)
    for outputs in (torch.cat(expected), found):
        (outputs * pull).sum().backward()
    torch.testing.assert_close(found, torch.cat(expected))
    torch.testing.assert_close(
        *([weight.grad for weight in model.parameters()] for model in (together, alone))
    )
    torch.testing.assert_close(list(together.buffers()), first)


@pytest.mark.parametrize(("together", "passes"), [(3, 3), (5, 2)])
def test_training_with_uneven_replicas_together_ends_with_the_weights_of_one_at_a_time(together, passes):
    recipe = vision.read_recipe(
        {
            "naming": {"shapes": 4, "images": 60},
            "model": {"size": 32, "options": {"width": 4, "drop_rate": 0.3}},
            "training": {
                "steps": 2,
                "batch": 21,
                "replica_batch": 4,
                "optimiser": "sgd",
                "precision": "float32",
            }
            | {"learning_rate": 0.05, "warmup": 0},
        }
    )
    images, calls = naming_set(recipe.naming, 32, 0), []
    one, several = (
        Trainer(recipe, images, 0, Worker(torch.device("cpu")), together=k) for k in (1, together)
    )
    several.model.register_forward_pre_hook(lambda *_: calls.append(1))
    assert list(one.steps()) == list(several.steps())
    assert len(calls) == 2 * passes
    torch.testing.assert_close(several.model.state_dict(), one.model.state_dict(), atol=1e-4, rtol=1e-3)


def test_a_network_that_mixes_its_images_in_another_way_is_noticed():
    class Centred(nn.Module):
        def forward(self, images):
            return images - images.mean(dim=0)

    images = torch.randn(4, 3, 32, 32)
    assert keeps_apart(vision.SmallInception(3, 4, drop_rate=0.5), images)
    assert not keeps_apart(Centred(), images)
    assert not keeps_apart(nn.Sequential(nn.Flatten(2), nn.BatchNorm1d(3)), images)
