"""Divide a user's images into training, validation and classes that are held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dynamics.core.errors import InputError, listing
from dynamics.vision.folders import find_images
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION, ImageSet
from dynamics.vision.training.recipe import Data


def split_images(data: Data, size: int, seed: int) -> ImageSet:
    """List the images of `data.path` and give each its role. Nothing is decoded yet."""
    found = find_images(data.path, data.class_depth)
    present = {file.split for file in found if file.label}
    if "train" not in present:  # a lone folder that happens to be called val or test
        found, present = [file._replace(split="train") for file in found], {"train"}
    used = "train", "held_out", "val" if "val" in present else "test"
    files = [file for file in found if file.label and file.split in used]
    images = assign_roles([file.label for file in files], [file.split for file in files], data, size, seed)
    return replace(images, files=files, unused=len(found) - len(files))


def assign_roles(named: Sequence[str], splits: Sequence[str], data: Data, size: int, seed: int) -> ImageSet:
    """Number the classes, and give each image its role, from the name of its class and its split."""
    by_split: dict[str, set[str]] = {}
    for name, split in zip(named, splits, strict=True):
        by_split.setdefault(split, set()).add(name)
    check, source = "val" if "val" in by_split else "test", listing(data.path) or "The data"
    names, given = sorted(by_split.get("train", ())), by_split.get("held_out", set())
    if strangers := sorted(by_split.get(check, set()) - set(names)):
        raise InputError(
            f"The {check} images have classes that the training images lack: {listing(strangers)}. "
            "Both need a folder per class, with the same names."
        )
    if both := sorted(given & set(names)):
        raise InputError(f"The held-out images have classes that are also for training: {listing(both)}.")
    rng = np.random.default_rng([seed, 0])
    held = _held_classes(data.held_out, names, rng)
    classes = [name for name in names if name not in held]
    trained = len(classes)
    if trained < 2:
        raise InputError(
            f"Training needs at least 2 classes, each in a folder of its own. {source} has "
            f"{len(names)} ({listing(names)}), of which data.held_out keeps out {len(held)}."
        )
    classes += sorted(held | given)
    number = {name: k for k, name in enumerate(classes)}
    labels = np.array([number[name] for name in named])
    roles = np.array([TRAINING if split == "train" else VALIDATION for split in splits])
    if check not in by_split:
        for rows in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
            count = min(max(round(data.validation * len(rows)), 1), len(rows) - 1)
            roles[rng.choice(rows, count, replace=False)] = VALIDATION
    roles[labels >= trained] = HELD_OUT
    if VALIDATION not in roles:
        raise InputError(f"{source} leaves no image for validation: a class needs at least 2.")
    return ImageSet(labels[:, None], roles, [trained], [1.0], classes, size, [])


def _held_classes(
    wanted: int | float | tuple[str, ...], names: list[str], rng: np.random.Generator
) -> set[str]:
    if isinstance(wanted, tuple):
        if unknown := sorted(set(wanted) - set(names)):
            raise InputError(f"data.held_out names {listing(unknown)}; the classes are {listing(names)}.")
        held = set(wanted)
    else:
        share = round(wanted * len(names))
        count = wanted if isinstance(wanted, int) else share if share > 1 else 0
        held = {names[k] for k in rng.permutation(len(names))[:count]}
    if len(held) == 1:
        raise InputError("data.held_out must keep out no class or at least 2, to choose between.")
    return held
