"""The generated naming set: novel objects whose names follow shape or colour with a chosen reliability."""

import numpy as np

from dynamics.core.errors import InputError
from dynamics.vision.stimuli.object_shapes import random_shapes
from dynamics.vision.stimuli.object_surfaces import BACKGROUNDS, TEXTURES, distinct_colours
from dynamics.vision.stimuli.objects import draw_objects
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION, ImageSet
from dynamics.vision.training.recipe import Naming

VALIDATION_SHARE, HELD_OUT_IMAGES = 0.1, 20


def naming_set(naming: Naming, size: int, seed: int) -> ImageSet:
    """Draw objects in which shape, colour, texture, pose and background are independent.

    An object has a name for its shape and a name for its colour, as in `dynamics.tasks.shape_colour`.
    A name of reliability 0 is left out. The more reliable one is the object's class, and the classes
    that are held out are further shapes or colours.
    """
    rng = np.random.default_rng([seed, 0])
    counts = np.array([naming.shapes, naming.colours])
    named = [k for k in np.argsort(np.negative(naming.reliability), kind="stable") if naming.reliability[k]]
    main, trained = named[0], int(counts[named[0]])
    if naming.images < 3 * trained:
        raise InputError(f"naming.images must be at least {3 * trained:,}: three for each class.")
    if naming.held_out == 1:
        raise InputError("naming.held_out must keep out no class or at least 2, to choose between.")
    checked = trained * max(round(VALIDATION_SHARE * naming.images / trained), 1)
    held = naming.held_out * HELD_OUT_IMAGES
    roles = np.repeat([TRAINING, VALIDATION, HELD_OUT], [naming.images - checked, checked, held])
    count = len(roles)
    labels = rng.integers(counts, size=(count, 2))
    labels[:, main] = np.concatenate(
        [np.arange(naming.images) % trained, trained + np.arange(held) // HELD_OUT_IMAGES]
    )
    totals = counts + naming.held_out * (np.arange(2) == main)
    scale = rng.uniform(0.7, 1.0, count)
    pixels = draw_objects(
        random_shapes(totals[0], seed)[labels[:, 0]],
        rng.permutation(distinct_colours(totals[1], seed))[labels[:, 1]],
        texture=rng.integers(len(TEXTURES), size=count),
        background=rng.integers(len(BACKGROUNDS), size=count),
        size=scale,
        turn=rng.uniform(-20, 20, count),
        shift=rng.uniform(-0.5, 0.5, (count, 2)) * (1 - scale[:, None]),
        pixels=size,
    )
    classes = [f"{('shape', 'colour')[main]} {k}" for k in range(totals[main])]
    reliability = [naming.reliability[k] for k in named]
    return ImageSet(labels[:, named], roles, counts[named].tolist(), reliability, classes, size, [], pixels)
