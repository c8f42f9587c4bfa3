"""Decode training images quickly, on all the cores that this process may use."""

import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor
from torch.nn import functional

from dynamics.core.limits import cores
from dynamics.vision.folders import ImageFile
from dynamics.vision.stimuli.images import MAX_PIXELS, decode

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")


def read_square(file: ImageFile, size: int) -> np.ndarray:
    """An image stretched to uint8 (size, size, 3)."""
    content = file.content()
    with (
        suppress(OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError),
        Image.open(io.BytesIO(content), formats=_FORMATS) as image,
    ):
        if image.width * image.height <= MAX_PIXELS:
            image.draft(None, (2 * size, 2 * size))  # a much larger JPEG is decoded at a half to an eighth
            return stretch(rgb(image, str(file.path)), size)
    return (
        decode(io.BytesIO(content), size, name=str(file.path)).permute(1, 2, 0).numpy()
    )  # says what is wrong


def rgb(image: Image.Image, name: str) -> Tensor:
    """The upright, opaque pixels (y, x, 3) of an image, at its own size."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if image.mode == "RGB" and orientation == 1 and not image.has_transparency_data:
        pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8)
        return pixels.view(image.height, image.width, 3)
    sides = image.size if orientation in (5, 6, 7, 8) else image.size[::-1]
    return decode(image, (sides[0], sides[1]), name=name).permute(1, 2, 0)


def stretch(pixels: Tensor, size: int) -> np.ndarray:
    """Resize uint8 (y, x, 3) with Pillow's bicubic filter, which torch applies several times as fast."""
    if pixels.shape[:2] == (size, size):
        return pixels.numpy()
    image = pixels[None].permute(0, 3, 1, 2)
    return (
        functional.interpolate(image, (size, size), mode="bicubic", antialias=True)[0]
        .permute(1, 2, 0)
        .numpy()
    )


def decode_into[T](out: np.ndarray, sources: Sequence[T], read: Callable[[T, int], np.ndarray]) -> None:
    """Fill `out` (image, size, size, 3). Decoding and resizing release the interpreter lock."""
    threads = max(min(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), len(sources)), 1)

    def fill(first: int) -> None:
        for number in range(first, len(sources), threads):
            out[number] = read(sources[number], out.shape[1])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(threads)))
