"""Open a vision model, with its preprocessing and its embedding."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor, nn

from dynamics.core.checks import finite_array, whole
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike

from .baselines import BASELINES, baseline, reinitialised
from .borrowing import settings_of, unwrapped, with_settings
from .libraries import backbones, dotted, open_clip_models, timm_models, transformers_models
from .libraries.library import Tokenizer
from .preprocessing import IMAGENET, Preprocessing
from .weights import SUFFIXES, Architecture, open_checkpoint, read_config

ModelLike = PathLike | nn.Module

MAX_SIDE = 4096


def load(
    model: ModelLike,
    *,
    architecture: Architecture | None = None,
    transform: Literal["imagenet"] | Callable[[Image.Image], Tensor] | None = None,
    features: str | Callable[..., Tensor] | None = None,
    tokenizer: Tokenizer | None = None,
    size: int | tuple[int, int] | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
) -> nn.Module:
    """Open a model for probing. One whose preprocessing is neither stated nor given is refused.

    Parameters
    ----------
    model : str, path or nn.Module
        A timm name; ``"hf:"`` and a name or folder for transformers; ``"open_clip:"`` and such as
        ``ViT-B-32/laion2b_s34b_b79k``; a checkpoint; one of the baselines ``"pixels"``, ``"grey"`` and
        ``"edges"``; or any module, which is left unchanged.
    architecture : str, class or function, optional
        What a checkpoint's weights are for: a timm name, something that makes the module when called, or
        ``"file.py:name"`` of such a thing. Not needed beside a ``config.json``, or for `train`'s own files.
    transform : "imagenet" or function, optional
        ``"imagenet"`` is 224 pixels with ImageNet's mean and SD, as torchvision's models use. A function
        turns a PIL image into a tensor (channel, height, width). A transformers processor serves too.
    features : str or function, optional
        The embedding, which is the layer ``"pooled"``: a module's name, ``"output"``, or a function of
        ``(images)`` or of ``(model, images)``.
    tokenizer : function, optional
        From a list of texts to tokens, for a CLIP-like model that does not name its own.
    size, mean, std : optional
        Replace these parts of the preprocessing. The mean and SD are of pixels between 0 and 1.

    Returns
    -------
    nn.Module
        Its ``pretrained_cfg`` holds the settings. It shares the weights of a module that was given, unless that
        is a transformer whose position embeddings had to be resampled for `size`.

    Examples
    --------
    >>> from torch import nn
    >>> net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    >>> vision.load(net, transform="imagenet", size=32).pretrained_cfg["input_size"]
    (3, 32, 32)
    """
    if not (features is None or isinstance(features, str) or callable(features)):
        raise InputError(f"features must be a module's name or a function, not {features!r}.")
    numbers = _numbers(size, mean, std)
    module = open_model(model, architecture)
    if "input_size" in numbers:
        module = timm_models.resized(module, numbers["input_size"])
    settings = _preprocessing(module, transform, numbers)
    settings |= {k: v for k, v in {"features": features, "tokenizer": tokenizer}.items() if v is not None}
    return with_settings(module, **settings) if settings else module


def untrained(model: ModelLike, seed: int = 0) -> nn.Module:
    """Make a copy of a model with random weights, to see what its architecture alone gives.

    Examples
    --------
    >>> model = vision.load(vision.SmallInception(width=4), size=32, mean=0.5, std=0.5)
    >>> vision.shape_bias(vision.untrained(model), vision.novel_triples(2, pixels=32)).attrs["model"]
    'SmallInception, untrained'
    """
    module = load(model)
    fresh = reinitialised(module, whole("seed", seed, least=0))
    return with_settings(fresh, name=f"{model_name(module)}, untrained")


def layer_names(model: ModelLike) -> list[str]:
    """Name a model's main stages from input to output, ending in ``"pooled"`` and ``"logits"``.

    Any other name in the model's ``named_modules()`` can be probed too.

    Examples
    --------
    >>> vision.layer_names(vision.SmallInception(width=4))[-4:]
    ['reduce2', 'mixed3', 'pooled', 'logits']
    """
    module = open_model(model)
    modules = dict(module.named_modules())
    stages = [
        dotted(path, stage)
        for path, part, library in backbones(module)
        for stage in library.stages(part) or _children(part)
        if stage and dotted(path, stage) in modules
    ]
    return list(dict.fromkeys([*(stages or _children(module)), "pooled", "logits"]))


def model_name(model: nn.Module) -> str:
    """What results call a model. A module cannot show where its weights came from, so timm's tag is left out."""
    settings = settings_of(model)
    return settings.get("name") or settings.get("architecture") or type(model).__name__


def open_model(model: ModelLike, architecture: Architecture | None = None) -> nn.Module:
    """The module itself, whether or not its preprocessing is known."""
    if isinstance(model, nn.Module):
        return unwrapped(model)
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model must be a name, a checkpoint or an nn.Module, not a {type(model).__name__}.")
    if model in BASELINES:
        return baseline(str(model))
    source, _, name = str(model).partition(":")
    path, settings = Path(model).expanduser(), dict[str, Any](name=str(model))
    if source == "open_clip":
        module, settings["tokenizer"] = open_clip_models.from_pretrained(name)
    elif source == "hf":
        module = transformers_models.from_pretrained(name)
    elif architecture is None and (folder := _transformers_folder(path)):
        module = transformers_models.from_pretrained(str(folder))
    elif file := _weights_file(path, named=isinstance(model, str)):
        module = open_checkpoint(file, architecture)
    else:
        module = timm_models.create(str(model), pretrained=True)
        if tag := settings_of(module).get("tag"):
            settings["name"] = f"{model_name(module)}.{tag}"
    vars(module)["pretrained_cfg"] = settings_of(module) | settings
    return module


def _transformers_folder(path: Path) -> Path | None:
    folder = path.parent if path.name in ("model.safetensors", "pytorch_model.bin") else path
    return folder if "model_type" in read_config(folder) else None


def _weights_file(path: Path, named: bool) -> Path | None:
    """The file that `path` means, unless it is text that can only be a timm name."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (path / name).is_file():
            return path / name
    return path if path.is_file() or path.suffix.lower() in SUFFIXES or not named else None


def _children(module: nn.Module) -> list[str]:
    """The parts that have weights, without the heads."""
    return [
        name
        for key, child in module.named_children()
        if key not in ("matcher", "AuxLogits") and not isinstance(child, nn.Linear)
        for name, part in (
            [(f"{key}.{number}", part) for number, part in child.named_children()]
            if isinstance(child, nn.ModuleList)
            else [(key, child)]
        )
        if any(True for _ in part.parameters())
    ]


def _preprocessing(module: nn.Module, transform: Any, numbers: dict[str, Any]) -> dict[str, Any]:
    """The settings that `module` needs, over those that it has, to state its preprocessing itself."""
    if callable(transform):
        if numbers:
            raise InputError("A transform does all the preprocessing, so leave out size, mean and std.")
        wrap = transformers_models.is_processor(transform)
        return {
            "preprocessing": Preprocessing.by(transformers_models.Processor(transform) if wrap else transform)
        }
    if transform not in (None, "imagenet"):
        raise InputError(f'transform must be "imagenet" or a function of a PIL image, not {transform!r}.')
    if transform == "imagenet":
        numbers = IMAGENET | {"input_size": IMAGENET["input_size"][1:]} | numbers
    if len(numbers) == len(IMAGENET):
        channels = settings_of(module).get("input_size", IMAGENET["input_size"])[0]
    else:
        own, stated = Preprocessing.of(module), settings_of(module)
        if not numbers and ("preprocessing" in stated or IMAGENET.keys() <= stated.keys()):
            return {}
        if own.transform is not None:
            if numbers:
                raise InputError(
                    "The model has its own transform. To replace it, give all of size, mean and std."
                )
            return {"preprocessing": own}
        channels, numbers = (
            len(own.mean),
            {"input_size": own.size, "mean": own.mean, "std": own.std} | numbers,
        )
    mean, std = (numbers[key] * (channels // len(numbers[key])) for key in ("mean", "std"))
    if not mean or not std:
        raise InputError("The model takes grey images, so mean and std must each be one number.")
    size = numbers["input_size"]
    return numbers | {"input_size": (channels, *size), "preprocessing": Preprocessing(size, mean, std)}


def _numbers(size: Any, mean: Any, std: Any) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    if size is not None:
        sides = tuple(
            whole("size", side) for side in (size if isinstance(size, tuple | list) else (size, size))
        )
        if len(sides) != 2 or max(sides) > MAX_SIDE:
            raise InputError(f"size must be one or two numbers of at most {MAX_SIDE:,}, not {size!r}.")
        numbers["input_size"] = sides
    for name, given in ("mean", mean), ("std", std):
        if given is not None:
            values = finite_array(name, given).ravel()
            if len(values) not in (1, 3) or (name == "std" and values.min() <= 0):
                raise InputError(f"{name} must be one or three numbers, and an SD above 0, not {given!r}.")
            numbers[name] = tuple(values.tolist())
    return numbers
