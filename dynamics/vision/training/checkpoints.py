"""Checkpoints: safetensors files, written whole or not at all, that describe themselves in JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike, atomic_path
from dynamics.vision.models.architectures import build
from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.training.hardware import private_stream
from dynamics.vision.training.recipe import Model

KEY, FORMAT = "dynamics", 1


def write_tensors(path: Path, groups: Mapping[str, Mapping[str, Tensor]], notes: Mapping[str, Any]) -> None:
    """Store groups of tensors, each under its name as a prefix."""
    tensors = {
        f"{group}/{name}": tensor.detach().cpu().contiguous()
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


def load_checkpoint(path: PathLike) -> nn.Module:
    """Rebuild a trained network, in evaluation mode.

    Its attribute `recorded` holds what was measured when it was saved, and `classes` the names of its
    logits. A Matching Net is its Inception with the further attribute `matcher`.
    """
    notes, tensors = read_tensors(path, "model", "matcher")
    try:
        settings = Model(**notes["model"])
        if not any(notes["outputs"] in tensor.shape for tensor in tensors["model"].values()):
            raise RuntimeError(f"no layer has {notes['outputs']} outputs")
        with private_stream(0):
            model = build(settings.architecture, notes["outputs"], settings.size, dict(settings.options))
            model.load_state_dict(tensors["model"])
            if tensors["matcher"]:
                matcher = MatchingNet(tensors["matcher"]["from_query.weight"].shape[1], notes["reads"])
                matcher.load_state_dict(tensors["matcher"])
                model.matcher = matcher
        vars(model).update(recorded=notes["recorded"], classes=notes["classes"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not hold the network that it describes: {error}") from None
    return model.eval()
