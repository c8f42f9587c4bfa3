"""Which checkpoints belong to which run, and at which step each was saved."""

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike, existing_file
from dynamics.files.labels import natural_key
from dynamics.vision.models.weights import SUFFIXES
from dynamics.vision.stimuli.images import is_stray

Files = PathLike | Sequence[PathLike]
Checkpoints = Files | Mapping[str, Files]

_SAVED = {"global_step": "step", "step": "step", "iteration": "step", "epoch": "epoch"}
_NAMED = {
    "step": re.compile(r"(?:step|iter|iteration)s?[-_= ]?(\d+)", re.IGNORECASE),
    "epoch": re.compile(r"(?<![a-z])(?:epoch|ep)s?[-_= ]?(\d+)", re.IGNORECASE),
}
# A name that is only a number, or a general word and a number. That of resnet18.pt or seed3.pt is no step.
_NUMBERED = re.compile(
    r"(?:(?:checkpoint|ckpt|model|weights|net|snapshot)[-_= ]?)?(\d+)(?:\.\w+)*", re.IGNORECASE
)
_STEP_FOLDER = re.compile(r"(?:checkpoint|step|epoch)[-_= ]?\d+", re.IGNORECASE)


def find_runs(checkpoints: Checkpoints) -> dict[str, list[Path]]:
    """The files of each run, by the run's name."""
    if isinstance(checkpoints, Mapping) and checkpoints:
        return {str(name): _files(files) for name, files in checkpoints.items()}
    runs: dict[str, list[Path]] = {}
    for file in _files(checkpoints):  # type: ignore[arg-type]
        folder = file.parent.parent if _STEP_FOLDER.fullmatch(file.parent.name) else file.parent
        runs.setdefault(str(folder), []).append(file)
    return runs


def step_of(path: Path, notes: Mapping[str, Any]) -> tuple[int, str]:
    """When a checkpoint was saved, and whether that counts steps or epochs."""
    with suppress(KeyError, TypeError, ValueError):
        notes = dict(json.loads(notes["dynamics"]))
    saved = {_SAVED[key]: int(notes[key]) for key in reversed(_SAVED) if str(notes.get(key)).isdecimal()}
    name = path.parent.name if _STEP_FOLDER.fullmatch(path.parent.name) else path.name
    for unit, pattern in _NAMED.items():
        if unit in saved:
            return saved[unit], unit
        if found := pattern.search(name):
            return int(found[1]), unit
    if found := _NUMBERED.fullmatch(name):
        return int(found[1]), "step"
    raise InputError(
        f"{path} does not say at which step it was saved. Name it like step-100{path.suffix}, leave it out of "
        "the pattern, or give step=, a function from its path to the step."
    )


def _files(given: Files) -> list[Path]:
    if not isinstance(given, str | os.PathLike):
        files = [existing_file(path) for path in given]
    elif (path := Path(given).expanduser()).is_dir():
        below = [file for file in path.rglob("*") if not is_stray(file.relative_to(path))]
        files = [file for file in below if file.suffix.lower() in SUFFIXES and file.is_file()]
    else:
        found = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [file for file in found if file.is_file()]
    if not files:
        raise InputError(f"No checkpoint is found at {str(given)!r}.")
    return sorted(set(files), key=natural_key)
