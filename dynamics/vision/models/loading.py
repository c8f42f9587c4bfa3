"""Open a vision model, and say how its images are prepared."""

import copy
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from safetensors import SafetensorError, safe_open
from torch import nn

from dynamics.core.checks import finite_array, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, existing_file

ModelLike = PathLike | nn.Module

MAX_SIDE = 4096
# torchvision's conventions, for a module that does not state its own.
_USUAL = {"input_size": (3, 224, 224), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_PICKLES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle", ".tar")


@dataclass(frozen=True)
class Preprocessing:
    """A model's input: (height, width), and a mean and SD for each channel of pixels between 0 and 1."""

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def of(cls, model: nn.Module) -> "Preprocessing":
        """Read timm's ``pretrained_cfg``."""
        stated = _config(model)
        channels, *size = stated.get("input_size", _USUAL["input_size"])
        mean, std = (np.resize(stated.get(key, _USUAL[key]), channels).tolist() for key in ("mean", "std"))
        if channels not in (1, 3):
            raise InputError(f"The model takes {channels} channels, where images have 1 or 3.")
        return cls((int(size[0]), int(size[1])), tuple(mean), tuple(std))

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """Turn uint8 (image, 3, height, width) into the model's float32 input, in the same memory layout."""
        x = pixels.float().div_(255)
        if len(self.mean) == 1 and x.shape[1] == 3:
            x = (x * x.new_tensor([0.299, 0.587, 0.114])[:, None, None]).sum(dim=1, keepdim=True)
        return x.sub_(x.new_tensor(self.mean)[:, None, None]).div_(x.new_tensor(self.std)[:, None, None])


def load(
    model: ModelLike,
    *,
    architecture: str | None = None,
    size: int | tuple[int, int] | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
) -> nn.Module:
    """Open a model for probing.

    Parameters
    ----------
    model : str, path or nn.Module
        A timm name, whose weights are downloaded; a safetensors file; ``"pixels"``, the raw-pixel
        baseline; or any module, which is left unchanged.
    architecture : str, optional
        The timm architecture of a safetensors file that `train` did not write. Not needed when timm's
        ``config.json`` lies beside the file.
    size, mean, std : optional
        Replace the model's own preprocessing. A module with no ``pretrained_cfg`` has 224 pixels and
        ImageNet's mean and SD.

    Returns
    -------
    nn.Module
        Its ``pretrained_cfg`` holds the preprocessing.
    """
    changes = _changes(size, mean, std)
    module = _open(model, architecture)
    if changes:
        own = Preprocessing.of(module)
        if "input_size" in changes:
            changes["input_size"] = (len(own.mean), *changes["input_size"])
        config = _config(module) | changes
        module = copy.copy(module)  # shares every weight, and keeps the new settings off the caller's object
        module.__dict__["pretrained_cfg"] = config
    return module


def layer_names(model: ModelLike) -> list[str]:
    """Name a model's main stages from input to output, ending in ``"pooled"`` and ``"logits"``.

    Any other name in the model's ``named_modules()`` can be probed too.
    """
    module = load(model)
    modules = dict(module.named_modules())
    stages = [
        stage["module"] for stage in getattr(module, "feature_info", []) if stage.get("module") in modules
    ]
    if not stages:
        for name, child in module.named_children():
            parts = (
                [f"{name}.{n}" for n, _ in child.named_children()]
                if isinstance(child, nn.ModuleList)
                else [name]
            )
            if name not in ("matcher", "AuxLogits") and not isinstance(child, nn.Linear):
                stages += [part for part in parts if any(True for _ in modules[part].parameters())]
    return list(dict.fromkeys([*stages, "pooled", "logits"]))


def model_name(model: nn.Module) -> str:
    """What results call a model."""
    config = _config(model)
    timm_name = ".".join(str(config[key]) for key in ("architecture", "tag") if config.get(key))
    return config.get("name") or timm_name or type(model).__name__


def _config(model: nn.Module) -> dict[str, Any]:
    return dict(getattr(model, "pretrained_cfg", None) or {})


def _changes(size: Any, mean: Any, std: Any) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if size is not None:
        sides = tuple(
            whole("size", side) for side in (size if isinstance(size, tuple | list) else (size, size))
        )
        if len(sides) != 2 or max(sides) > MAX_SIDE:
            raise InputError(f"size must be one or two numbers of at most {MAX_SIDE:,}, not {size!r}.")
        changes["input_size"] = sides
    for name, given in ("mean", mean), ("std", std):
        if given is not None:
            values = finite_array(name, given).ravel()
            if len(values) not in (1, 3) or (name == "std" and values.min() <= 0):
                raise InputError(f"{name} must be one or three numbers, and an SD above 0, not {given!r}.")
            changes[name] = tuple(values.tolist())
    return changes


def _open(model: ModelLike, architecture: str | None) -> nn.Module:
    if isinstance(model, nn.Module):
        while isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel) or hasattr(
            model, "_orig_mod"
        ):
            model = getattr(model, "_orig_mod", None) or model.module  # type: ignore[union-attr, assignment, unused-ignore]
        return model  # type: ignore[return-value, unused-ignore]
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"model must be a timm name, a checkpoint or an nn.Module, not a {type(model).__name__}."
        )
    if model == "pixels":
        module: nn.Module = nn.Flatten()
        module.__dict__["pretrained_cfg"] = _USUAL | {"mean": (0,), "std": (1,), "name": "pixels"}
        return module
    path = Path(model).expanduser()
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            f"{path} would be a pickle, which can run code, so it is not opened. Save the weights with "
            "safetensors.torch.save_model, or load the module yourself and pass that."
        )
    if (path / "model.safetensors").is_file():
        path = path / "model.safetensors"
    if path.is_file() or path.suffix.lower() == ".safetensors" or not isinstance(model, str):
        module = _checkpoint(existing_file(path), architecture)
        module.__dict__["pretrained_cfg"] = _config(module) | {"name": str(model)}
        return module
    return _timm_model(model, pretrained=True)


def _timm_model(name: str, pretrained: bool, **settings: Any) -> nn.Module:
    import difflib

    import timm

    if not name.startswith(("hf-hub:", "hf_hub:")) and not timm.is_model(name):
        near = difflib.get_close_matches(name, timm.list_models() + timm.list_pretrained())
        hint = f" Near names are {listing(near)}." if near else " timm.list_pretrained() lists its models."
        raise InputError(f"{name!r} is neither a safetensors file nor a timm model.{hint}")
    try:
        return timm.create_model(name, pretrained=pretrained, **settings).eval()
    except Exception as error:  # the hub's client, its HTTP library and timm each raise their own kinds
        raise InputError(f"timm could not load {name!r}: {error}") from error


def _checkpoint(path: Path, architecture: str | None) -> nn.Module:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            state = {} if "dynamics" in metadata else {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is not a readable safetensors file: {error}.") from None
    if "dynamics" in metadata:
        from dynamics.vision.training.checkpoints import load_checkpoint

        return load_checkpoint(path)

    config = _timm_config(path.with_name("config.json")) if architecture is None else {}
    architecture = architecture or metadata.get("architecture") or config.get("architecture")
    if not architecture:
        raise InputError(f"{path} does not say which network it is for. Give architecture= (--architecture).")
    module: Any = _timm_model(architecture, pretrained=False)
    state = {key.removeprefix("module.").removeprefix("_orig_mod."): value for key, value in state.items()}
    head = np.ravel(_config(module).get("classifier", ""))[0]
    classes = len(state.get(f"{head}.weight", ()))
    if classes != module.num_classes:
        module.reset_classifier(classes)
    if getattr(module, "AuxLogits", True) is None:  # Inception's second head serves only in training
        state = {key: value for key, value in state.items() if not key.startswith("AuxLogits.")}
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(
            f"{path} does not hold the weights of a {architecture}: {str(error)[:400]}"
        ) from None
    own = {key: value for key, value in config.get("pretrained_cfg", {}).items() if key in _USUAL}
    module.pretrained_cfg = _config(module) | own
    return module.eval()


def _timm_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a timm configuration: {error}.") from None
