"""What a model's bias is judged against: images as they are, and the same network before any training."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dynamics.core.errors import InputError, listing

from .borrowing import settings_of
from .hooks import takes_model
from .libraries import backbones

BASELINES = ("pixels", "grey", "edges")


class Edges(nn.Module):
    """The length of Sobel's gradient at each pixel of a grey image."""

    def forward(self, grey: Tensor) -> Tensor:
        across = grey.new_tensor([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        slopes = functional.conv2d(grey, torch.stack([across, across.T])[:, None])
        return torch.hypot(slopes[:, 0], slopes[:, 1]).flatten(1)


def baseline(name: str) -> nn.Module:
    """One of `BASELINES`, at 224 pixels."""
    module = Edges() if name == "edges" else nn.Flatten()
    size = (3 if name == "pixels" else 1, 224, 224)
    vars(module)["pretrained_cfg"] = {"input_size": size, "mean": (0,), "std": (1,), "name": name}
    return module


def reinitialised(model: nn.Module, seed: int) -> nn.Module:
    """A copy on the CPU in which every weight is drawn afresh, by its library or by its own module."""
    features = settings_of(model).get("features")
    if callable(features) and not takes_model(features):
        raise InputError("An untrained copy needs features= as a name, or as a function of (model, images).")
    fresh = copy.deepcopy(model).cpu()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        for weight in fresh.parameters():
            weight.fill_(torch.nan)  # so that none can stay trained unnoticed
        module: Any
        for module in reversed(list(fresh.modules())):
            for method in ("reset_parameters", "_reset_parameters"):
                getattr(module, method, lambda: None)()
        for _, module, library in backbones(fresh):
            new, own = library.untrained(module), module.state_dict()
            state = {} if new is None else new.state_dict()
            module.load_state_dict(
                {k: v for k, v in state.items() if k in own and own[k].shape == v.shape}, False
            )
    if unset := [name for name, weight in fresh.named_parameters() if weight.isnan().any()]:
        raise InputError(
            f"{type(model).__name__} does not say how {listing(unset, 4)} start. "
            "Make an untrained one yourself, and probe it beside the trained one."
        )
    return fresh.eval()
