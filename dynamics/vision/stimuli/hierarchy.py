"""Generated images whose classes and labels form a known hierarchy."""

from typing import NamedTuple

import numpy as np
import torch

from dynamics.core.checks import fits_in_memory, whole
from dynamics.tasks.structures import hierarchy
from dynamics.tasks.task import Task, check_task

from .object_shapes import PARTS, TRAITS
from .object_surfaces import hue_colours
from .objects import draw_objects

_SPREAD = 0.3  # SD of a shape's traits between unrelated classes; the traits lie between 0 and 1


class HierarchyImages(NamedTuple):
    """`images` (image, 3, pixels, pixels) between 0 and 1, with each one's class and its features.

    Examples
    --------
    >>> vision.hierarchy_images(per_class=1, pixels=16).labels.tolist()
    [0, 1, 2, 3, 4, 5, 6, 7]
    """

    images: torch.Tensor
    labels: torch.Tensor
    targets: torch.Tensor
    task: Task


def hierarchy_images(
    task: Task | None = None, per_class: int = 64, *, pixels: int = 32, related: bool = True, seed: int = 0
) -> HierarchyImages:
    """Draw a class of novel objects for each stimulus of a task.

    A class is one shape, seen in random colours, sizes and poses. The classes take turns, so any stretch of
    the images is balanced and can be held out.

    Parameters
    ----------
    task
        By default ``tasks.hierarchy(depth=3)``: 8 classes with 15 features.
    per_class, pixels, seed : int
    related : bool
        Whether relatives look alike: each feature then adds one random change to the shapes that have it.
        Otherwise the shapes are unrelated, and the hierarchy is in the labels alone.

    Examples
    --------
    >>> images, labels, targets, task = vision.hierarchy_images(per_class=2, pixels=16)
    >>> tuple(images.shape), tuple(targets.shape)
    ((16, 3, 16, 16), (16, 15))
    """
    task = hierarchy(depth=3) if task is None else check_task(task)
    per_class, pixels, seed = (
        whole("per_class", per_class),
        whole("pixels", pixels, 8),
        whole("seed", seed, 0),
    )
    classes = len(task.stimuli)
    count = classes * per_class
    fits_in_memory(count * (15 * pixels**2 + 4 * len(task.features)), f"{count:,} images", "Lower per_class.")
    owned = task.targets if related else np.eye(classes)
    changes = np.random.default_rng([seed, 3]).standard_normal((owned.shape[1], PARTS * TRAITS))
    traits = owned @ changes / (np.linalg.norm(owned, axis=1).max() or 1)
    shapes = np.clip(0.5 + _SPREAD * traits, 0, 1).reshape(classes, PARTS, TRAITS)

    labels = np.tile(np.arange(classes), per_class)
    hue, lightness, size, turn, *shift = np.random.default_rng([seed, 4]).random((count, 6)).T
    images = draw_objects(
        shapes[labels],
        hue_colours(hue, 0.6 + 0.2 * lightness),
        background="black",
        size=0.8 + 0.2 * size,
        turn=30 * (turn - 0.5),
        shift=0.12 * (np.transpose(shift) - 0.5),
        pixels=pixels,
    )
    targets = torch.tensor(task.targets, dtype=torch.float32)[labels]
    return HierarchyImages(images.float().div_(255), torch.from_numpy(labels), targets, task)
