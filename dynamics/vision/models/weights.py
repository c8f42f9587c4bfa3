"""Open a file of weights, without running anything that is in it."""

import json
import pickle
import runpy
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import existing_file

from .borrowing import settings_of
from .libraries import timm_models

Architecture = str | Callable[..., nn.Module]

TORCH_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle", ".tar")
SUFFIXES = (".safetensors", *TORCH_SUFFIXES)
_STATE_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")
_WRAPPERS = ("module", "_orig_mod")


class Weights(NamedTuple):
    """A file's tensors by name, and the plain values that were saved beside them."""

    state: dict[str, Tensor]
    notes: dict[str, Any]


def read_weights(path: Path) -> Weights:
    """Read safetensors, or what ``torch.save`` and Lightning write. The tensors of `train`'s files are left."""
    if path.suffix.lower() not in TORCH_SUFFIXES:
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata() or {}
                names = [] if "dynamics" in notes else file.keys()
                return Weights({name: file.get_tensor(name) for name in names}, notes)
        except (SafetensorError, OSError) as error:
            raise InputError(f"{path} is not a readable safetensors file: {error}.") from None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is a pickle of more than tensors and plain values, which could run code, so it is not opened. "
            "Save the model's state_dict() alone, or load the module yourself and pass that."
        ) from None
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path} is not a readable torch checkpoint: {error}") from None
    saved = saved if isinstance(saved, Mapping) else {}
    states = [key for key, value in saved.items() if _is_state(value)]
    if chosen := [key for key in _STATE_KEYS if key in states][:1] or states * (len(states) == 1):
        return Weights(_tensors(saved[chosen[0]]), dict(saved))
    if states or not _is_state(saved):
        held = f"several sets of weights, {listing(states)}" if states else "no weights by name"
        raise InputError(f"{path} holds {held}. Save one state_dict(), or load the module yourself.")
    return Weights(_tensors(saved), {})


def open_checkpoint(
    path: Path, architecture: Architecture | None, weights: Weights | None = None
) -> nn.Module:
    """Build the network that a file is for, and give it the file's weights."""
    state, notes = weights or read_weights(existing_file(path))
    build = _builder(architecture)
    if isinstance(notes.get("dynamics"), str):
        from dynamics.vision.training.checkpoints import load_checkpoint

        return load_checkpoint(path, build)
    if build is None:
        name = architecture or notes.get("architecture")
        module = _timm_network(path, name if isinstance(name, str) else None, state)
    elif not isinstance(module := build(), nn.Module):
        raise InputError(f"architecture must make an nn.Module, and made a {type(module).__name__}.")
    if getattr(module, "AuxLogits", True) is None:  # Inception's second head serves only in training
        state = {key: value for key, value in state.items() if "AuxLogits." not in key}
    try:
        module.load_state_dict(_own_part(state, module, path))
    except RuntimeError as error:
        what = settings_of(module).get("architecture", type(module).__name__)
        raise InputError(f"{path} does not hold the weights of a {what}: {str(error)[:400]}") from None
    return module.eval()


def read_config(folder: Path) -> dict[str, Any]:
    """The ``config.json`` of timm or transformers in a folder; empty if there is none."""
    path = folder / "config.json"
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a model's configuration: {error}.") from None


def _builder(architecture: Architecture | None) -> Callable[..., nn.Module] | None:
    """The user's function or class, also from text such as ``net.py:make_model``."""
    if isinstance(architecture, nn.Module) or not (
        callable(architecture) or isinstance(architecture, str | None)
    ):
        raise InputError(
            "architecture must be a timm name, or a class or function that makes the model, "
            f"not a {type(architecture).__name__} that is already made."
        )
    if not isinstance(architecture, str):
        return architecture
    file, _, name = architecture.rpartition(":")
    if not file.endswith(".py"):
        return None
    found = runpy.run_path(str(existing_file(file))).get(name)
    if not callable(found):
        raise InputError(f"{file} defines no class or function called {name!r}.")
    return found


def _timm_network(path: Path, architecture: str | None, state: Mapping[str, Tensor]) -> nn.Module:
    stated = read_config(path.parent).get("architecture")
    if stated and architecture and str(stated).split(".")[0] != architecture.split(".")[0]:
        raise InputError(
            f"The config.json beside {path} is for a {stated}, and not a {architecture}. "
            "Leave out architecture=, or move the weights to another folder."
        )
    if not (stated or architecture):
        raise InputError(f"{path} does not say which network it is for. Give architecture= (--architecture).")
    module: Any = timm_models.create(f"local-dir:{path.parent}" if stated else str(architecture), False)
    head = settings_of(module).get("classifier") or ""
    head = f".{head if isinstance(head, str) else head[0]}.weight"
    heads = sorted((key for key in state if f".{key}".endswith(head)), key=len)
    if (classes := len(state[heads[0]]) if heads else 0) != module.num_classes:
        module.reset_classifier(classes)
    return module


def _own_part(state: Mapping[str, Tensor], module: nn.Module, path: Path) -> dict[str, Tensor]:
    """The tensors under the one prefix, such as Lightning's ``model.``, that holds all the module's weights."""
    wanted = {_bare(name): name for name in module.state_dict()}
    state = {_bare(key): value for key, value in state.items()}
    needed = [_bare(name) for name, _ in module.named_parameters()]
    prefixes = [
        key.removesuffix(needed[0]) for key in state if needed and f".{key}".endswith(f".{needed[0]}")
    ]
    prefixes = [prefix for prefix in prefixes if all(prefix + name in state for name in needed)]
    if len(prefixes) > 1:
        raise InputError(
            f"{path} holds this network several times, under {listing(map(repr, prefixes))}. "
            "Give an architecture that makes the whole, or load the part that you want yourself."
        )
    prefix = "".join(prefixes)
    if others := [key for key in state if not key.startswith(prefix)]:
        warnings.warn(f"Only the weights under {prefix!r} are used, and not {listing(others)}.", stacklevel=2)
    own = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    return {wanted.get(key, key): value for key, value in own.items()}


def _bare(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def _is_state(value: object) -> bool:
    return isinstance(value, Mapping) and bool(_tensors(value))


def _tensors(state: Mapping[Any, Any]) -> dict[str, Tensor]:
    return {key: value for key, value in state.items() if isinstance(key, str) and isinstance(value, Tensor)}
