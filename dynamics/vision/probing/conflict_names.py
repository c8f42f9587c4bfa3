"""The names of cue-conflict images, ``<shape><i>-<texture><j>.png``, and the count of decisions about them."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import label_key
from dynamics.stats.two_match_interval import interval
from dynamics.vision.stimuli.imagenet_categories import CATEGORIES
from dynamics.vision.stimuli.images import image_files

CUES = ("shape", "texture")
_NAME = re.compile(r"(?:.*_)?(([^\W\d_]+)\d*)-(([^\W\d_]+)\d*)(?:\.\w+)?")
_PERMUTATIONS, _LEVEL = 2000, 0.005


def holds_cue_conflict(path: Path) -> bool:
    """Whether `path` is a folder of images that are all named after two of the 16 categories."""
    files = image_files(path) if path.is_dir() and not any(path.glob("*.[cC][sS][vV]")) else []
    names = [_NAME.fullmatch(label_key(file.name)) for file in files]
    return bool(names) and all(name and {name[2], name[4]} <= CATEGORIES.keys() for name in names)


def cues_of(names: Sequence[str] | np.ndarray, source: object) -> pd.DataFrame:
    """For each name, the two categories, the source image of each, and the ``stimulus`` that those make."""
    found = [_NAME.fullmatch(label_key(PureWindowsPath(name).name)) for name in names]
    if odd := [name for name, match in zip(names, found, strict=True) if not match]:
        raise InputError(
            f"In {source}, {listing(map(repr, odd))} is not named like cat1-elephant2.png, shape first."
        )
    columns = ["shape_image", "shape", "texture_image", "texture"]
    cues = pd.DataFrame([match.groups() for match in found if match], columns=columns, dtype=object)
    return cues.assign(stimulus=cues["shape_image"] + "-" + cues["texture_image"])


def source_images(cues: pd.DataFrame) -> np.ndarray:
    """The objects (image, 4) that an interval is over: the images that gave the shapes, and the textures."""
    shape, texture = (pd.factorize(cues[f"{cue}_image"])[0] for cue in CUES)
    return np.stack([shape, shape, -1 - texture, -1 - texture], axis=1)


def shape_choices(cues: pd.DataFrame, decisions: np.ndarray) -> np.ndarray:
    """1 for a decision by shape, 0 by texture, and NaN for any other."""
    shape, texture = (cues[cue].to_numpy() == decisions for cue in CUES)
    return np.where(shape | texture, shape, np.nan)


def count_decisions(cues: pd.DataFrame, decisions: np.ndarray, seed: int) -> dict[str, Any]:
    """The bias with its interval, and the counts. An observer that is shown to be guessing has no bias.

    Guessing cannot be shown on so few images that naming every shape rightly could also be luck.
    """
    chosen = shape_choices(cues, decisions)
    shape, texture = int((chosen == 1).sum()), int((chosen == 0).sum())
    above = any(_beats_chance(cues, cue, decisions, seed) for cue in CUES)
    guessing = not above and _beats_chance(cues, "shape", cues["shape"].to_numpy(), seed)
    bias = [np.nan] * 3
    if shape + texture and not guessing:
        bias = [shape / (shape + texture), *map(float, interval(chosen, source_images(cues)))]
    return dict(zip(("shape_bias", "low", "high"), bias, strict=True)) | {
        "shape_decisions": shape,
        "texture_decisions": texture,
        "other_decisions": len(cues) - shape - texture,
        "above_chance": above,
    }


def _beats_chance(cues: pd.DataFrame, cue: str, decisions: np.ndarray, seed: int) -> bool:
    """A permutation test, which deals the categories of one cue among its source images anew."""
    source = pd.factorize(cues[f"{cue}_image"])[0]
    category, names = pd.factorize(cues[cue])
    votes = np.zeros((source.max() + 1, len(names) + 1))
    np.add.at(votes, (source, names.get_indexer(decisions)), 1)  # any other answer goes to the last column
    own = category[np.unique(source, return_index=True)[1]]
    dealt = np.random.default_rng(seed).permuted(np.tile(own, (_PERMUTATIONS, 1)), axis=1)
    rows = np.arange(len(own))
    return bool(np.mean(votes[rows, dealt].sum(axis=1) >= votes[rows, own].sum()) < _LEVEL)
