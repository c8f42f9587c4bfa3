"""Draw novel objects, with shape, colour, texture, size, pose and background set separately."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from dynamics.core.checks import finite_array, fits_in_memory, whole
from dynamics.core.errors import InputError

from .object_shapes import PARTS, TRAITS, pixel_centres, reliefs
from .object_surfaces import BACKGROUNDS, TEXTURES, background_maps, texture_maps

MAX_SIDE = 2048
_LIGHT = np.array([-0.45, -0.55, 0.70])  # from the upper left, in front
_HALFWAY = np.array([-0.244, -0.299, 0.923])  # between the light and the viewer
_BATCH_PIXELS = 2**16  # a batch's temporaries stay in the processor's cache


def draw_objects(
    shape: ArrayLike,
    colour: ArrayLike,
    *,
    texture: ArrayLike = "plain",
    background: ArrayLike = "white",
    size: ArrayLike = 0.95,
    turn: ArrayLike = 0.0,
    shift: ArrayLike = (0.0, 0.0),
    pixels: int = 224,
) -> torch.Tensor:
    """Draw shaded objects. Each argument holds one value for all images, or one for each.

    Parameters
    ----------
    shape : array (image, 6, 9)
        Rows of `random_shapes`, or blends of them.
    colour : array (image, 3)
        sRGB between 0 and 1, as from `distinct_colours` or `hue_colours`.
    texture : names, or positions in `TEXTURES`
        plain, stripes, dots, checks, grain, marble, rings or weave. None changes the mean colour.
    background : names, or positions in `BACKGROUNDS`
        white, grey, black, gradient or clouds.
    size : float
        Width of the circle that holds the object, as a share of the image's.
    turn : float
        Clockwise rotation in degrees. The light stays where it is.
    shift : (float, float)
        Move to the right and down, as shares of the image's width.
    pixels : int
        Width and height of the images.

    Returns
    -------
    uint8 tensor (image, 3, pixels, pixels)

    Examples
    --------
    >>> tuple(vision.draw_objects(vision.random_shapes(2), [1, 0, 0], turn=[0, 45], pixels=32).shape)
    (2, 3, 32, 32)
    """
    pixels = whole("pixels", pixels, least=8)
    if pixels > MAX_SIDE:
        raise InputError(f"pixels must be at most {MAX_SIDE:,}, not {pixels:,}.")
    shapes = _rows("shape", shape, (PARTS, TRAITS))
    columns = [
        _rows("colour", colour, (3,)),
        _positions("texture", texture, TEXTURES),
        _positions("background", background, BACKGROUNDS),
        _rows("size", size, ()),
        np.radians(_rows("turn", turn, ())),
        _rows("shift", shift, (2,)),
    ]
    for name, values in ("shape", shapes), ("colour", columns[0]):
        if values.min() < 0 or values.max() > 1:
            raise InputError(f"{name} must hold numbers between 0 and 1.")
    if columns[3].min() <= 0:
        raise InputError("size must be above 0.")
    counts = {len(column) for column in [shapes, *columns]}
    count = max(counts)
    if counts - {1, count}:
        raise InputError(f"Give one value, or one for each image, not {sorted(counts)} of them.")
    fits_in_memory(count * 3 * pixels**2, f"{count:,} images", "Draw fewer or smaller images.")
    settings = [torch.tensor(c).expand(count, *c.shape[1:]) for c in columns]

    first: dict[bytes, int] = {}
    which = np.broadcast_to([first.setdefault(one.tobytes(), i) for i, one in enumerate(shapes)], count)
    textures, backgrounds = texture_maps(pixels), background_maps(pixels)
    images = torch.empty((count, 3, pixels, pixels), dtype=torch.uint8)
    for number in first.values():
        relief = reliefs(shapes[number, None], pixels)
        users = torch.from_numpy(np.flatnonzero(which == number))
        for batch in users.split(max(1, _BATCH_PIXELS // pixels**2)):
            paint, pattern, behind, *pose = (column[batch] for column in settings)
            maps = torch.cat([relief.expand(len(batch), -1, -1, -1), textures[pattern, None]], 1)
            images[batch] = _shade(maps, paint.float(), backgrounds[behind], *pose)
    return images


def _shade(
    maps: torch.Tensor,
    colour: torch.Tensor,
    background: torch.Tensor,
    size: torch.Tensor,
    turn: torch.Tensor,
    shift: torch.Tensor,
) -> torch.Tensor:
    """Pose the (image, 5, y, x) relief and texture, then light them (Blinn-Phong)."""
    size, cos, sin = (value.float().view(-1, 1, 1) for value in (size, turn.cos(), turn.sin()))
    axis = pixel_centres(maps.shape[-1])
    x = (axis - 2 * shift[:, 0, None, None].float()) / size
    y = (axis[:, None] - 2 * shift[:, 1, None, None].float()) / size
    grid = torch.stack([cos * x + sin * y, cos * y - sin * x], dim=-1)
    cover, nx, ny, height, pattern = functional.grid_sample(maps, grid, align_corners=False).unbind(1)

    inverse = cover.clamp(min=1e-6).reciprocal()
    nx, ny = (cos * nx - sin * ny) * inverse, (sin * nx + cos * ny) * inverse
    nz = (1 - nx * nx - ny * ny).clamp_(min=0).sqrt_()
    diffuse = (nx * _LIGHT[0] + ny * _LIGHT[1] + nz * _LIGHT[2]).clamp_(min=0)
    gloss = (nx * _HALFWAY[0] + ny * _HALFWAY[1] + nz * _HALFWAY[2]).clamp_(min=0.5)
    gloss = 0.3 * cover * gloss.square_().square_().square_().square_().square_()
    lit = (cover * (0.36 + 0.58 * diffuse) + 0.15 * height) * pattern
    image = background * (1 - cover)[:, None] + gloss[:, None]
    image.addcmul_(colour[:, :, None, None], lit[:, None])
    return image.mul_(255).add_(0.5).clamp_(0, 255).to(torch.uint8)


def _rows(name: str, value: ArrayLike, each: tuple[int, ...]) -> np.ndarray:
    array = finite_array(name, value)
    if array.shape == each:
        return array[None]
    if array.shape[1:] != each or not len(array):
        raise InputError(f"{name} must have shape {each} for each image, not {array.shape} in all.")
    return array


def _positions(name: str, value: ArrayLike, options: tuple[str, ...]) -> np.ndarray:
    known = {key: i for i, option in enumerate(options) for key in (i, option)}
    try:
        return np.array([known[key] for key in np.ravel(value).tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"{name} must be one of {', '.join(options)}, not {error}.") from None
