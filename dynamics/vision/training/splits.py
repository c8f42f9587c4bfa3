"""Divide a user's images into training, validation and classes that are held out."""

import numpy as np

from dynamics.core.errors import InputError, listing
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION, ImageSet
from dynamics.vision.training.recipe import Data
from dynamics.vision.training.sources import find_images


def split_images(data: Data, size: int, seed: int) -> ImageSet:
    """List the images of `data.path` and give each its role. Nothing is decoded yet."""
    found = find_images(data.path, data.class_depth)
    present = {file.split for file in found}
    if "train" not in present:  # a lone folder that happens to be called val or test
        found, present = [file._replace(split="train") for file in found], {"train"}
    check = "val" if "val" in present else "test"
    files = [file for file in found if file.split in ("train", check)]
    names = sorted({file.label for file in files if file.split == "train"})
    if strangers := sorted({file.label for file in files} - set(names)):
        raise InputError(
            f"The {check} images have classes that the training images lack: {listing(strangers)}. "
            "Both need a folder per class, with the same names."
        )
    rng = np.random.default_rng([seed, 0])
    held = _held_classes(data.held_out, names, rng)
    classes = [name for name in names if name not in held]
    trained = len(classes)
    if trained < 2:
        raise InputError(
            f"Training needs at least 2 classes, each in a folder of its own. {listing(data.path)} has "
            f"{len(names)} ({listing(names)}), of which data.held_out keeps out {len(held)}."
        )
    classes += sorted(held)
    number = {name: k for k, name in enumerate(classes)}
    labels = np.array([number[file.label] for file in files])
    roles = np.array([TRAINING if file.split == "train" else VALIDATION for file in files])
    if check not in present:
        for rows in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
            count = min(max(round(data.validation * len(rows)), 1), len(rows) - 1)
            roles[rng.choice(rows, count, replace=False)] = VALIDATION
    roles[labels >= trained] = HELD_OUT
    if VALIDATION not in roles:
        raise InputError(f"{listing(data.path)} leaves no image for validation: a class needs at least 2.")
    return ImageSet(
        labels[:, None], roles, [trained], [1.0], classes, size, files, unused=len(found) - len(files)
    )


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
