"""Build a network by name, with fresh weights."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from dynamics.core.errors import InputError
from dynamics.vision.models.inception import SmallInception


def build(architecture: str, classes: int, size: int, options: Mapping[str, Any]) -> nn.Module:
    """Return "small_inception" or a timm architecture, for images of `size` pixels scaled to [-1, 1]."""
    try:
        if architecture == "small_inception":
            model: nn.Module = SmallInception(classes, **options)
        else:
            model = _from_timm(architecture, classes, size, options)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(f"{architecture} cannot be built with options {dict(options)}: {error}") from None
    config = {
        "architecture": architecture,
        "input_size": (3, size, size),
        "mean": (0.5,) * 3,
        "std": (0.5,) * 3,
    }
    vars(model).update(pretrained_cfg=config, default_cfg=config)
    return model


def _from_timm(architecture: str, classes: int, size: int, options: Mapping[str, Any]) -> nn.Module:
    import timm

    if not timm.is_model(architecture):
        raise InputError(
            f"model.architecture must be small_inception or a name from timm.list_models(), not {architecture!r}."
        )
    config = timm.get_pretrained_cfg(architecture)
    sized: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    return timm.create_model(architecture, pretrained=False, num_classes=classes, **(sized | dict(options)))
