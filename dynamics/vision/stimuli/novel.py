"""The built-in probe set: generated objects whose matches cannot be found by laying one image on another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image

from dynamics.core.checks import finite_array, fits_in_memory, one_of, whole
from dynamics.core.errors import InputError
from dynamics.stats import two_match

from .object_shapes import PARTS, TRAITS
from .object_surfaces import BACKGROUNDS, TEXTURES, hue_colours
from .objects import draw_objects
from .triples import Triples

Rival = Literal["colour", "texture"]

# A set is two shapes with two values of the rival cue, and each of its four images is the probe once.
_SHAPE, _RIVAL = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
_TRIPLES = two_match.all_triples(_SHAPE, _RIVAL)


@dataclass(frozen=True)
class _Set:
    """Two values of everything: of each cue, and of the size, turn and shift that make a pose."""

    shapes: np.ndarray  # (2, PARTS, TRAITS)
    hues: np.ndarray  # in turns
    lightness: np.ndarray
    textures: np.ndarray  # positions in TEXTURES
    sizes: np.ndarray
    turns: np.ndarray  # in degrees
    shifts: np.ndarray  # (2, 2)


def novel_triples(
    sets: int = 50,
    seed: int = 0,
    *,
    against: Rival = "colour",
    every_background: bool = False,
    shape_difference: ArrayLike = 1.0,
    colour_difference: ArrayLike = 1.0,
    pixels: int = 224,
) -> Triples:
    """Generate a probe set of novel objects.

    Each set is two new shapes in two colours, at least 70° apart in hue: four images and four triples.
    The two matches of a triple share one pose. It differs from the probe's by 30° to 60° of rotation, by a
    factor of about 1.25 in size, and by 12% to 18% of the image's width in position.

    Parameters
    ----------
    sets : int
        How many sets. Set k is the same whatever their number.
    seed : int
    against : {"colour", "texture"}
        The cue that rivals shape. The other one is the same throughout a set.
    every_background : bool
        Repeat every triple on all five backgrounds, as Ritter et al. (2017) did. By default a set has one.
    shape_difference, colour_difference : float or list of floats, above 0 and at most 1
        Move a set's second shape or colour towards its first, leaving this share of the difference.
        Lists repeat every set at each value, in pairs if both are lists.
    pixels : int
        Width and height at which the objects are drawn.

    Examples
    --------
    >>> vision.novel_triples(2, against="texture", every_background=True, pixels=32)
    Triples('novel objects': 40 triples of 40 images, shape against texture)
    """
    sets, seed, pixels = whole("sets", sets), whole("seed", seed, least=0), whole("pixels", pixels, least=8)
    shape_steps, rival_steps = _differences(shape_difference, colour_difference)
    if one_of("against", against, ("colour", "texture")) == "texture" and (rival_steps != 1).any():
        raise InputError("colour_difference needs against='colour', since a set of textures has one colour.")
    scenes = [
        (k, background)
        for k in range(sets)
        for background in (BACKGROUNDS if every_background else [BACKGROUNDS[k % len(BACKGROUNDS)]])
    ]
    count = 4 * len(scenes) * len(shape_steps)
    fits_in_memory(4 * count * pixels**2, f"{count:,} novel objects", "Ask for fewer sets.")

    # Images are (shape step, rival step), where step 0 is the set's first shape or colour.
    wanted = np.stack([np.outer(shape_steps, _SHAPE), np.outer(rival_steps, _RIVAL)], axis=-1)
    steps, where = np.unique(wanted.reshape(-1, 2), axis=0, return_inverse=True)
    index = where.reshape(-1, 4)[:, _TRIPLES].reshape(-1, 3)
    designs = [_design(k, seed, against) for k in range(sets)]
    images = [
        Image.fromarray(image.permute(1, 2, 0).numpy())
        for k, background in scenes
        for image in _draw(designs[k], steps, background, pixels)
    ]
    names = [
        f"set{k}_shape{shape:g}_{against}{rival:g}" + (f"_{background}" if every_background else "")
        for k, background in scenes
        for shape, rival in steps
    ]
    probes = steps[index[:, 0]]
    properties = {
        "object": np.repeat([k for k, _ in scenes], len(index)),
        "background": np.repeat([background for _, background in scenes], len(index)),
        "texture": np.take(TEXTURES, [designs[k].textures[np.where(probes[:, 1], 1, 0)] for k, _ in scenes]),
        "size": np.array([designs[k].sizes[_pose(probes)] for k, _ in scenes]),
        "shape_difference": np.tile(shape_steps.repeat(4), len(scenes)),
        "colour_difference": np.tile(rival_steps.repeat(4) * (against == "colour"), len(scenes)),
    }
    index = (index + len(steps) * np.arange(len(scenes))[:, None, None]).reshape(-1, 3)
    flat = {key: values.ravel() for key, values in properties.items()}
    return Triples(images, index, ("shape", against), "novel objects", names, flat)


def _differences(shape: ArrayLike, colour: ArrayLike) -> Sequence[np.ndarray]:
    levels = [finite_array("shape_difference", shape), finite_array("colour_difference", colour)]
    if (
        any(not v.size or v.min() <= 0 or v.max() > 1 for v in levels)
        or len({v.size for v in levels} - {1}) > 1
    ):
        raise InputError(
            "shape_difference and colour_difference must be above 0 and at most 1, and of one length if both are lists."
        )
    return np.broadcast_arrays(*(v.ravel() for v in levels))


def _design(number: int, seed: int, against: Rival) -> _Set:
    rng = np.random.default_rng([seed, 2, number])
    shapes = rng.random((2, PARTS, TRAITS))
    shapes[1, 0, 1] = shapes[0, 0, 1]  # the two bodies lie along one line, so the turn is no cue
    hues = rng.random() + np.array([0, rng.choice([-1, 1]) * rng.uniform(0.2, 0.5)])
    lightness, textures = rng.uniform(0.5, 0.9, 2), np.full(2, number % len(TEXTURES))
    sizes = rng.permutation([rng.uniform(0.62, 0.68), rng.uniform(0.79, 0.85)]).round(2)
    turns = np.array([0, rng.choice([-1, 1]) * rng.uniform(30, 60)])
    # The two poses move opposite ways, each in proportion to its room, so both stay in the frame.
    apart, room = rng.uniform(0.12, 0.18) * np.exp(2j * np.pi * rng.random()), 1 - sizes
    shifts = np.outer(room / room.sum() * [1, -1], [apart.real, apart.imag])
    if against == "texture":
        hues[1], lightness[1] = hues[0], lightness[0]
        textures[1] = (textures[0] + rng.integers(1, len(TEXTURES))) % len(TEXTURES)
    return _Set(shapes, hues, lightness, textures, sizes, turns, shifts)


def _pose(steps: np.ndarray) -> np.ndarray:
    """Changing one cue changes the pose, so both matches of any probe have the pose that it has not."""
    return np.count_nonzero(steps, axis=1) % 2


def _draw(design: _Set, steps: np.ndarray, background: str, pixels: int) -> torch.Tensor:
    def blend(pair: np.ndarray, step: np.ndarray) -> np.ndarray:
        return np.multiply.outer(1 - step, pair[0]) + np.multiply.outer(step, pair[1])

    pose = _pose(steps)
    return draw_objects(
        blend(design.shapes, steps[:, 0]),
        hue_colours(blend(design.hues, steps[:, 1]), blend(design.lightness, steps[:, 1])),
        texture=design.textures[np.where(steps[:, 1], 1, 0)],
        background=background,
        size=design.sizes[pose],
        turn=design.turns[pose],
        shift=design.shifts[pose],
        pixels=pixels,
    )
