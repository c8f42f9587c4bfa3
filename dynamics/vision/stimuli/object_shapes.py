"""The geometry of novel objects: a body with limbs, seen as a relief from the front.

A shape is a (PARTS, TRAITS) array of numbers between 0 and 1. Any such array is an object, and
nearby arrays are similar objects, so shapes can be blended and varied.
"""

import numpy as np
import torch

PARTS, TRAITS = 6, 9
AREA = 0.2  # of the square around it that every shape covers, unless it would not fit
_ROOM = 2.6  # no part reaches further from the body's centre


def random_shapes(count: int, seed: int = 0) -> np.ndarray:
    """Draw `count` shapes (count, PARTS, TRAITS). Shape k is the same whatever the count.

    Examples
    --------
    >>> vision.random_shapes(3).shape
    (3, 6, 9)
    """
    return np.random.default_rng([seed, 0]).random((count, PARTS, TRAITS))


def reliefs(shapes: np.ndarray, pixels: int) -> torch.Tensor:
    """Return coverage, slope in x and y, and height, as (shape, 4, pixels, pixels).

    Each shape is centred, scaled to one area and kept inside the inscribed circle, so that it
    can be turned. The last three maps are multiplied by coverage, so that they interpolate.
    """
    return torch.stack([_relief(shape, pixels) for shape in shapes])


def _relief(shape: np.ndarray, pixels: int) -> torch.Tensor:
    parts = _parts(shape)
    rough = pixel_centres(64) * _ROOM
    y, x = (rough[place] for place in torch.nonzero(_height(parts, rough, rough), as_tuple=True))
    reach = float(torch.hypot(x - x.mean(), y - y.mean()).max()) + 0.1
    half = max(_ROOM * (len(x) / 64**2 / AREA) ** 0.5, reach)

    axis = pixel_centres(2 * pixels) * half  # drawn twice as large and averaged down, for smooth edges
    height = _height(parts, axis + x.mean(), axis + y.mean())
    slope_y, slope_x = torch.gradient(height, spacing=half / pixels)
    cover = height.sign()
    scale = (1 + slope_x**2 + slope_y**2).rsqrt_().mul_(-cover)
    maps = torch.stack([cover, slope_x * scale, slope_y * scale, height])
    rows = maps[:, ::2] + maps[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) / 4


def pixel_centres(pixels: int) -> torch.Tensor:
    """Where the pixels of a row lie, between -1 and 1."""
    return (torch.arange(pixels) + 0.5) * (2 / pixels) - 1


def _parts(shape: np.ndarray) -> np.ndarray:
    """Lay out solids of revolution; each limb starts on the body's axis, so all are joined."""
    place, angle, length, width, bend, taper, blunt, waist, used = shape.T
    turn = 2 * np.pi * angle[0]
    angles = turn + 2 * np.pi * (np.arange(PARTS) - 1 + 1.3 * angle) / (PARTS - 1)
    lengths, widths = 0.45 + 0.4 * length, 0.12 + 0.2 * width
    grown = np.clip(4 * used - 0.8 + (np.arange(PARTS) % 2) * 2, 0.05, 1)  # some limbs vanish
    lengths, widths = lengths * grown, widths * np.sqrt(grown)
    angles[0], lengths[0], widths[0] = turn, 0.6 + 0.6 * length[0], 0.3 + 0.3 * width[0]
    bends = (bend - 0.5) * 1.1 * lengths
    along = (2 * place - 1) * 0.7
    root = np.exp(1j * turn) * (along * lengths[0] + 1j * bends[0] * along**2)
    centres = root + np.exp(1j * angles) * (0.9 * lengths - 1j * bends * 0.81)
    centres[0] = 0
    return np.stack(
        [
            *(centres.real, centres.imag, np.cos(angles), np.sin(angles), lengths, widths, bends),
            *(1.3 * (taper - 0.5), np.clip(2 * blunt - 0.5, 0, 1), 0.7 * (waist - 0.5)),
        ],
        axis=1,
    )


def _height(parts: np.ndarray, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The relief (y, x). Each part is worked out only in the box around it."""
    total = torch.zeros(len(y), len(x))
    for x0, y0, cos, sin, length, width, bend, taper, blunt, waist in parts.tolist():
        across = abs(bend) + width * (1 + abs(taper)) * (1 + abs(waist))
        wide, tall = abs(cos) * length + abs(sin) * across, abs(sin) * length + abs(cos) * across
        columns = slice(*x.numpy().searchsorted([x0 - wide, x0 + wide]))
        rows = slice(*y.numpy().searchsorted([y0 - tall, y0 + tall]))
        dx, dy = x[columns] - x0, y[rows, None] - y0
        u = (cos / length * dx + sin / length * dy).clamp_(-1, 1)
        u2 = u * u
        v = cos * dy - sin * dx - bend * u2
        radius = width * (1 + taper * u) * (1 + waist * torch.cos(5 * u))
        ends = 1 - torch.lerp(u2, u2.square().square_().square_(), blunt)
        total[rows, columns] += (radius * radius * ends - v * v).clamp_(min=0).square_()
    return total.sqrt_().sqrt_()  # the 4-norm of the parts' heights rounds their joints
