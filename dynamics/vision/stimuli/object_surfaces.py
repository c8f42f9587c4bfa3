"""Colours, textures and backgrounds for novel objects."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn import functional

from .object_shapes import pixel_centres

TEXTURES = ("plain", "stripes", "dots", "checks", "grain", "marble", "rings", "weave")
BACKGROUNDS = ("white", "grey", "black", "gradient", "clouds")

_OKLAB_TO_CONES = np.array(
    [[1, 0.39633778, 0.21580376], [1, -0.10556135, -0.06385417], [1, -0.08948418, -1.29148555]]
)
_CONES_TO_RGB = np.array(
    [
        [4.07674166, -3.30771159, 0.23096993],
        [-1.26843800, 2.60975740, -0.34131940],
        [-0.00419609, -0.70341861, 1.70761470],
    ]
)


def hue_colours(hue: ArrayLike, lightness: ArrayLike = 0.7, chroma: ArrayLike = 0.19) -> np.ndarray:
    """Return sRGB colours (..., 3) in [0, 1] for hues in turns of the Oklab circle (Ottosson 2020).

    Equal steps in hue look about equally large. Colours outside sRGB are clipped to it.
    """
    polar = np.asarray(chroma) * np.exp(2j * np.pi * np.asarray(hue))
    lab = np.stack(np.broadcast_arrays(lightness, polar.real, polar.imag), axis=-1)
    linear = np.clip((lab @ _OKLAB_TO_CONES.T) ** 3 @ _CONES_TO_RGB.T, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def distinct_colours(count: int, seed: int = 0) -> np.ndarray:
    """Return `count` sRGB colours (count, 3), evenly spaced in hue.

    Past eight, neighbours also differ in lightness, since hue alone would not tell them apart.

    Examples
    --------
    >>> vision.distinct_colours(4).shape
    (4, 3)
    """
    steps = np.arange(count)
    hue = steps / count + np.random.default_rng([seed, 1]).random()
    return hue_colours(hue, 0.7 if count <= 8 else np.array([0.7, 0.55, 0.85])[steps % 3])


@lru_cache(maxsize=2)
def texture_maps(pixels: int) -> torch.Tensor:
    """Return each texture's brightness over the object, (texture, pixels, pixels) with mean 1."""
    x, y = _plane(pixels)
    rough, smooth = _noise(pixels, 40, seed=1), _noise(pixels, 7, seed=2)
    dots = torch.cos(28 * x) + 2 * torch.cos(14 * x) * torch.cos(24.25 * y)
    waves = torch.stack(
        [
            torch.zeros_like(x),
            2.5 * torch.sin(24 * (x + 0.6 * y)),
            -2 * (dots - 0.8),
            5 * torch.sin(16 * x) * torch.sin(16 * y),
            rough,
            1.5 * torch.sin(12 * y + 3 * smooth),
            2 * torch.sin(34 * torch.hypot(x - 0.15, y + 0.1) + smooth),
            torch.where(torch.sin(11 * x) * torch.sin(11 * y) > 0, x, y).mul(44).cos() * 2,
        ]
    ).tanh()
    return 1 + 0.2 * (waves - waves.mean((1, 2), keepdim=True))


@lru_cache(maxsize=2)
def background_maps(pixels: int) -> torch.Tensor:
    """Return the backgrounds as (background, 3, pixels, pixels) in [0, 1]."""
    x, y = _plane(pixels)
    flat = torch.ones_like(x)
    greys = torch.stack([flat, 0.82 * flat, 0 * flat, 0.86 - 0.1 * y, 0.16 * flat])
    greys[4] += 0.04 * _noise(pixels, 6, seed=3) + 0.015 * _noise(pixels, 20, seed=4)
    return greys.clamp(0, 1)[:, None].expand(-1, 3, -1, -1)


def _plane(pixels: int) -> tuple[torch.Tensor, torch.Tensor]:
    axis = pixel_centres(pixels)
    return axis.expand(pixels, pixels), axis[:, None].expand(pixels, pixels)


def _noise(pixels: int, cells: int, seed: int) -> torch.Tensor:
    coarse = np.random.default_rng(seed).standard_normal((1, 1, cells, cells), dtype=np.float32)
    return functional.interpolate(torch.from_numpy(coarse), pixels, mode="bicubic")[0, 0]
