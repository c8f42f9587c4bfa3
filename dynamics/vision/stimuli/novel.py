"""The built-in probe set: generated objects on which pixel distance favours neither match."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image

from dynamics.core.checks import finite_array, fits_in_memory, whole
from dynamics.core.errors import InputError
from dynamics.stats import two_match

from .object_shapes import PARTS, TRAITS
from .object_surfaces import BACKGROUNDS, TEXTURES, hue_colours
from .objects import draw_objects
from .triples import Triples

# A set is two shapes in two colours, and each of its four images is the probe once.
_SHAPE, _COLOUR = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
_TRIPLES = two_match.all_triples(_SHAPE, _COLOUR)
_CANDIDATES, _SKETCH = 12, 48  # colour pairs tried for each set, and the pixels at which they are tried
_CLEAR = 0.04  # a pixel margin that keeps its sign at other resolutions


@dataclass(frozen=True)
class _Set:
    shapes: np.ndarray  # (2, PARTS, TRAITS)
    hues: np.ndarray  # (2,), in turns
    lightness: np.ndarray  # (2,)
    texture: str
    background: str
    size: float


def novel_triples(
    sets: int = 50,
    seed: int = 0,
    *,
    shape_difference: ArrayLike = 1.0,
    colour_difference: ArrayLike = 1.0,
    pixels: int = 224,
) -> Triples:
    """Generate a probe set of novel objects.

    Each set is two new shapes in two colours: four images and four triples, with one texture, size and
    background. The colours are at least 70° apart in hue, and are picked so that, on each background,
    raw pixel distance chooses the shape match about half the time.

    Parameters
    ----------
    sets : int
        How many sets. Set k is the same whatever their number.
    seed : int
    shape_difference, colour_difference : float or list of floats, above 0 and at most 1
        Move a set's second shape or colour towards its first, leaving this share of the difference.
        Lists repeat every set at each value, in pairs if both are lists. Pixels are balanced only at 1.
    pixels : int
        Width and height at which the objects are drawn.
    """
    sets, seed, pixels = whole("sets", sets), whole("seed", seed, least=0), whole("pixels", pixels, least=8)
    levels = [
        finite_array("shape_difference", shape_difference),
        finite_array("colour_difference", colour_difference),
    ]
    if (
        any(not v.size or v.min() <= 0 or v.max() > 1 for v in levels)
        or len({v.size for v in levels} - {1}) > 1
    ):
        raise InputError(
            "shape_difference and colour_difference must be above 0 and at most 1, and of one length if both are lists."
        )
    shape_steps, colour_steps = np.broadcast_arrays(*(v.ravel() for v in levels))
    count = sets * len(shape_steps)
    fits_in_memory(16 * count * pixels**2, f"{4 * count:,} novel objects", "Ask for fewer sets.")

    # Images are (shape step, colour step), where step 0 is the set's first shape or colour.
    wanted = np.stack([np.outer(shape_steps, _SHAPE), np.outer(colour_steps, _COLOUR)], axis=-1)
    steps, where = np.unique(wanted.reshape(-1, 2), axis=0, return_inverse=True)
    index = where.reshape(-1, 4)[:, _TRIPLES].reshape(-1, 3)
    designs = _balanced_sets(sets, seed)
    images = [
        Image.fromarray(image.permute(1, 2, 0).numpy()) for d in designs for image in _draw(d, steps, pixels)
    ]
    names = [f"set{k}_shape{shape:g}_colour{colour:g}" for k in range(sets) for shape, colour in steps]
    properties = {
        "object": np.arange(sets).repeat(len(index)),
        **{
            key: np.repeat([getattr(d, key) for d in designs], len(index))
            for key in ("background", "texture", "size")
        },
        "shape_difference": np.tile(shape_steps.repeat(4), sets),
        "colour_difference": np.tile(colour_steps.repeat(4), sets),
    }
    index = (index + len(steps) * np.arange(sets)[:, None, None]).reshape(-1, 3)
    return Triples(images, index, name="novel objects", image_names=names, properties=properties)


def _draw(design: _Set, steps: np.ndarray, pixels: int) -> torch.Tensor:
    def blend(pair: np.ndarray, step: np.ndarray) -> np.ndarray:
        return np.multiply.outer(1 - step, pair[0]) + np.multiply.outer(step, pair[1])

    return draw_objects(
        blend(design.shapes, steps[:, 0]),
        hue_colours(blend(design.hues, steps[:, 1]), blend(design.lightness, steps[:, 1])),
        texture=design.texture,
        background=design.background,
        size=design.size,
        pixels=pixels,
    )


def _balanced_sets(count: int, seed: int) -> list[_Set]:
    """On each background, every second set cancels the lead that pixels gave a match in the one before."""
    leads, found = dict.fromkeys(BACKGROUNDS, 0), []
    for k in range(count):
        rng = np.random.default_rng([seed, 2, k])
        background, texture = BACKGROUNDS[k % len(BACKGROUNDS)], TEXTURES[k % len(TEXTURES)]
        for design, lead in _candidates(rng, texture, background):
            if lead == -leads[background] or k // len(BACKGROUNDS) % 2 == 0:
                leads[background] += lead
                found.append(design)
                break
    return found


def _candidates(rng: np.random.Generator, texture: str, background: str) -> Iterator[tuple[_Set, int]]:
    """Endless sets on which pixels choose clearly, each with its shape choices less its colour choices."""
    while True:
        shapes, size = rng.random((2, PARTS, TRAITS)), round(rng.uniform(0.8, 1), 2)
        shapes[1, 0, 1] = shapes[0, 0, 1]  # the two bodies lie along one line, so pose is no cue
        hues = rng.random((_CANDIDATES, 1)) + rng.uniform(0.2, 0.5, (_CANDIDATES, 1)) * [
            0,
            rng.choice([-1, 1]),
        ]
        lightness = rng.uniform(0.5, 0.9, (_CANDIDATES, 2))
        sketches = draw_objects(
            np.tile(shapes[_SHAPE], (_CANDIDATES, 1, 1)),
            hue_colours(hues, lightness)[:, _COLOUR].reshape(-1, 3),
            texture=texture,
            background=background,
            size=size,
            pixels=_SKETCH,
        )
        margins = two_match.margins(sketches.reshape(_CANDIDATES, 4, -1).numpy(), _TRIPLES)
        leads = np.sign(margins).sum(axis=1).astype(int)
        for pair in np.flatnonzero((np.abs(margins).min(axis=1) > _CLEAR) & np.isin(leads, (-4, 0, 4))):
            yield _Set(shapes, hues[pair], lightness[pair], texture, background, size), leads[pair]
