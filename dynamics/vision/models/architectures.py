"""Build a network by name, and say which images it takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from dynamics.core.errors import InputError
from dynamics.vision.models.borrowing import settings_of
from dynamics.vision.models.inception import SmallInception


def build(
    architecture: str, classes: int | None, size: int, options: Mapping[str, Any], pretrained: bool = False
) -> nn.Module:
    """Return "small_inception" or a timm architecture, for images of `size` pixels.

    A fresh one takes pixels scaled to [-1, 1]. A pretrained one takes what it was trained on, and with no
    `classes` keeps its own classifier.
    """
    if pretrained and architecture == "small_inception":
        raise InputError("model.pretrained needs a name from timm.list_pretrained() as model.architecture.")
    try:
        if architecture == "small_inception":
            model: nn.Module = SmallInception(classes or 1000, **options)
        else:
            model = _from_timm(architecture, classes, size, options, pretrained)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, AssertionError, OSError) as error:
        raise InputError(f"{architecture} cannot be built with options {dict(options)}: {error}") from None
    if not pretrained:
        vars(model)["pretrained_cfg"] = {}
    describe(model, architecture, size)
    return model


def describe(
    model: nn.Module,
    name: str,
    size: int,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
) -> None:
    """Write ``pretrained_cfg``, from which probes prepare images. The default mean and SD are its own, or 0.5."""
    own = settings_of(model)
    config: dict[str, Any] = {"architecture": name, "input_size": (3, size, size)}
    for key, given in ("mean", mean), ("std", std):
        config[key] = (tuple(given or own.get(key, (0.5,))) * 3)[:3]
    if "features" in own:  # from vision.load
        config["features"] = own["features"]
    vars(model).update(pretrained_cfg=config, default_cfg=config)


def _from_timm(
    architecture: str, classes: int | None, size: int, options: Mapping[str, Any], pretrained: bool
) -> nn.Module:
    import timm

    if not timm.is_model(architecture):
        raise InputError(
            f"model.architecture must be small_inception or a name from timm.list_models(), not {architecture!r}."
        )
    config = timm.get_pretrained_cfg(architecture)
    sized: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    return timm.create_model(
        architecture, pretrained=pretrained, num_classes=classes, **(sized | dict(options))
    )
