"""Checkpoints: safetensors files, written whole or not at all, that describe themselves in JSON."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike, atomic_path, existing_file
from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.models.weights import read_weights
from dynamics.vision.training.blueprint import Blueprint, MakeModel
from dynamics.vision.training.hardware import private_stream
from dynamics.vision.training.recipe import Model

KEY, FORMAT = "dynamics", 2


def write_tensors(path: Path, groups: Mapping[str, Mapping[str, Tensor]], notes: Mapping[str, Any]) -> None:
    """Store groups of tensors, each under its name as a prefix."""
    tensors = {
        f"{group}/{name}": tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    with atomic_path(path, overwrite=True) as partial:
        partial.write_bytes(save(tensors, {KEY: json.dumps({"format": FORMAT, **notes})}))


def read_tensors(path: PathLike, *groups: str) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    """Return the notes and these groups of tensors. The rest of the file is not read."""
    found: dict[str, dict[str, Tensor]] = {group: {} for group in groups}
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads(file.metadata()[KEY])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                if group in found:
                    found[group][name] = file.get_tensor(key)
        newer = notes["format"] > FORMAT
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole checkpoint from `dynamics train`: {error}. Delete it, and the same "
            f"command makes it again."
        ) from None
    if newer:
        raise InputError(f"{path} was written by a later release. Upgrade learning-dynamics.")
    return notes, found


def starting_weights(
    source: PathLike | Mapping[str, Tensor], model: Model
) -> tuple[dict[str, Tensor], Model]:
    """Read a state dict or its file. A checkpoint of `train` also tells `model` how its pixels were normalised."""
    state: Any = source
    if not isinstance(source, Mapping):
        state, metadata = read_weights(existing_file(source))
        if isinstance(metadata.get(KEY), str):
            notes, tensors = read_tensors(source, "model")
            state, own = tensors["model"], notes.get("model", {})
            model = (
                model if model.mean else replace(model, mean=own.get("mean", 0.5), std=own.get("std", 0.5))
            )
    if not state or not all(isinstance(one, Tensor) for one in state.values()):
        raise InputError("The starting weights must be a state dict, which maps names to tensors.")
    bare = {name.removeprefix("module.").removeprefix("_orig_mod."): one for name, one in state.items()}
    return {name: one.detach().cpu() for name, one in bare.items()}, model


def load_checkpoint(path: PathLike, build: MakeModel | None = None) -> nn.Module:
    """Rebuild a trained network, in evaluation mode. One that a function made needs that function, `build`.

    Its attribute `recorded` holds what was measured when it was saved, and `classes` the names of its
    logits. A Matching Net is its Inception with the further attribute `matcher`.
    """
    notes, tensors = read_tensors(path, "model", "matcher")
    if notes.get("own_model") and build is None:
        raise InputError(
            f"{path} holds a network of your own. Give the function that made it: "
            "vision.load(path, architecture=make_model), or --architecture net.py:make_model."
        )
    try:
        settings, outputs = replace(Model(**notes["model"]), pretrained=False), notes["outputs"]
        own = notes.get("own_model")
        if outputs and not own and not any(outputs in tensor.shape for tensor in tensors["model"].values()):
            raise RuntimeError(f"no layer has {outputs} outputs")
        model = Blueprint(settings, build if own else None).network(outputs, 0)
        model.load_state_dict(tensors["model"])
        if tensors["matcher"]:
            with private_stream(0):
                matcher = MatchingNet(tensors["matcher"]["from_query.weight"].shape[1], notes["reads"])
            # Those of format 1 did not standardise their features.
            matcher.load_state_dict(dict(matcher.named_buffers()) | tensors["matcher"])
            model.matcher = matcher
        vars(model).update(recorded=notes["recorded"], classes=notes["classes"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not hold the network that it describes: {error}") from None
    return model.eval()
