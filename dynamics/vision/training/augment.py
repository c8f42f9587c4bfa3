"""Crops, flips and colour distortion for a whole batch, on the device that holds it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dynamics.core.checks import number
from dynamics.vision.training.settings import Table, flag, setting

_GREY = np.full((3, 3), 1 / 3)
_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)  # about the grey axis


@dataclass(frozen=True)
class Augment(Table):
    """The ``[augment]`` table of a recipe."""

    crop: float = setting(1.0, number, above=0, most=1)
    flip: bool = setting(False, flag)
    colour: float = setting(0.0, number, least=0, most=2)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Choose the changes to `count` images, as the rows that `apply` takes.

        At `colour` 1 the ranges are those that Inception was trained with: brightness ±32/255,
        saturation and contrast 0.5 to 1.5, and hue ±0.2 of a turn.
        """
        area, aspect, x, y, side, brightness, saturation, hue, contrast = rng.random((9, count))
        area = self.crop + (1 - self.crop) * area
        aspect = np.clip((4 / 3) ** (2 * aspect - 1), area, 1 / area)
        width, height = np.sqrt(area * aspect), np.sqrt(area / aspect)
        window = np.zeros((count, 2, 3))
        window[:, 0, 0] = np.where(self.flip & (side < 0.5), -width, width)
        window[:, 1, 1] = height
        window[:, :, 2] = np.stack([(2 * x - 1) * (1 - width), (2 * y - 1) * (1 - height)], axis=1)

        angle = (2 * np.pi * 0.2 * self.colour * (2 * hue - 1))[:, None, None]
        turned = np.cos(angle) * (np.eye(3) - _GREY) + np.sin(angle) * _QUARTER_TURN
        mixing = _GREY + (1 + self.colour * (saturation - 0.5))[:, None, None] * turned
        columns = [
            window.reshape(count, 6),
            mixing.reshape(count, 9),
            1 + self.colour * (contrast - 0.5),
            32 * self.colour * (2 * brightness - 1),
        ]
        return np.column_stack(columns).astype(np.float32)

    def apply(self, images: Tensor, changes: Tensor, size: int) -> Tensor:
        """Turn uint8 (image, 3, y, x) into floats in [-1, 1] of (image, 3, size, size)."""
        window, mixing, contrast, brightness = changes.split([6, 9, 1, 1], dim=1)
        x = images.contiguous().float()
        if self.crop < 1 or self.flip or x.shape[-1] != size:
            x = warp(x, window.reshape(-1, 2, 3), size)
        if self.colour:
            flat, mixing, contrast = x.flatten(2), mixing.reshape(-1, 3, 3), contrast[:, :, None]
            offset = (1 - contrast) * (mixing @ flat.mean(2, keepdim=True)) + brightness[:, :, None]
            x = torch.baddbmm(offset, contrast * mixing, flat).clamp_(0, 255).view_as(x)
        return normalise(x)


def warp(images: Tensor, window: Tensor, size: int) -> Tensor:
    """Resample each image through its (2, 3) affine map from output to input, both in [-1, 1]."""
    axis = (torch.arange(size, device=images.device) + 0.5) * (2 / size) - 1
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy")).flatten(1)
    grid = torch.baddbmm(window[:, :, 2:], window[:, :, :2], points.expand(len(window), -1, -1))
    grid = grid.mT.unflatten(1, (size, size))
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def normalise(images: Tensor) -> Tensor:
    """Map values from [0, 255] to [-1, 1], laid out channels last."""
    copy = images.to(torch.float32, memory_format=torch.channels_last, copy=True)
    return copy.div_(127.5).sub_(1)
