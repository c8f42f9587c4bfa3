"""Image files as people have them, turned into the RGB pixels that a viewer would show."""

import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import torch
from PIL import Image, ImageCms, ImageColor, ImageOps

from dynamics.core.errors import InputError
from dynamics.core.limits import cores
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.vision.models.scratch import scratch_array

Source = PathLike | IO[bytes] | Image.Image
Size = int | tuple[int, int]

MAX_PIXELS = 64_000_000
SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
}
# Pillow goes by content, not suffix, and some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_UNREAD_SUFFIXES = {".heic", ".heif", ".avif", ".jxl", ".svg"}


def is_stray(name: PathLike) -> bool:
    """Whether a relative path is hidden, or is in a folder that an archiver or file browser left."""
    return any(
        (part.startswith(".") and part != "..") or part in ("__MACOSX", "@eaDir")
        for part in PurePath(name).parts
    )


def is_image(name: PathLike) -> bool:
    """Whether a relative path names a picture. Kinds that cannot be read count, so none goes unnoticed."""
    return PurePath(name).suffix.lower() in SUFFIXES | _UNREAD_SUFFIXES and not is_stray(name)


def image_files(folder: PathLike) -> list[Path]:
    """All the images in a folder and below it, sorted."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    found, seen = [], set()
    for parent, folders, files in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [f for f in folders if not is_stray(f) and os.path.realpath(Path(parent, f)) not in seen]
        found += [Path(parent, file) for file in files if is_image(file)]
    if not found:
        raise InputError(f"{root} holds no images.")
    return sorted(found)


def image_names(sources: Sequence[Source]) -> list[str]:
    """A file's path as it was given, or else the image's place in the list."""
    return [str(one) if isinstance(one, str | PurePath) else f"image {i}" for i, one in enumerate(sources)]


def read_image(source: Source, background: str = "white", name: str | None = None) -> Image.Image:
    """Read one image at its own size: upright, opaque and RGB."""
    behind = _colour(background)
    name = name or str(
        getattr(source, "name", "An image") if not isinstance(source, str | PurePath) else source
    )
    try:
        if isinstance(source, Image.Image):
            return _opaque_rgb(source, behind)
        with Image.open(source, formats=_FORMATS) as opened:  # type: ignore[arg-type, unused-ignore]
            return _opaque_rgb(opened, behind)
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name} has more pixels than the limit, {MAX_PIXELS:,}. Shrink it first.") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not a PNG, JPEG, WebP, BMP, GIF, TIFF or PPM image.") from None
    except (OSError, ValueError, SyntaxError, EOFError, ImageCms.PyCMSError) as error:
        raise InputError(f"{name} cannot be read: {error}.") from None


def padded(image: Image.Image, proportions: float) -> Image.Image:
    """Centre an image in a frame with this ratio of width to height, in the median colour of its border."""
    width = max(image.width, round(image.height * proportions))
    height = max(image.height, round(image.width / proportions))
    if (width, height) == image.size:
        return image
    if width * height > MAX_PIXELS:  # a long strip
        return padded(image.reduce(2), proportions)
    values = np.asarray(image)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    frame = Image.new("RGB", (width, height), tuple(np.median(border, axis=0).astype(int).tolist()))
    frame.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return frame


def decode(source: Source, size: Size, background: str = "white", name: str | None = None) -> torch.Tensor:
    """Read one image as uint8 (3, height, width), stretched bicubically to that size."""
    image = read_image(source, background, name).resize(_sides(size)[::-1], Image.Resampling.BICUBIC)
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def decode_all(sources: Sequence[Source], size: Size, background: str = "white") -> torch.Tensor:
    """Read images as uint8 (image, 3, height, width): `padded`, then resized bicubically with no crop."""
    height, width = _sides(size)

    def convert(image: Image.Image) -> np.ndarray:
        return np.asarray(padded(image, width / height).resize((width, height), Image.Resampling.BICUBIC))

    return convert_all(sources, convert, background)


def convert_all(
    sources: Sequence[Source], convert: Callable[[Image.Image], np.ndarray], background: str = "white"
) -> torch.Tensor:
    """Stack each image's ``convert(image)``, a (height, width, channel), as (image, channel, height, width).

    The work is shared among threads, and all the images that are broken are named.
    """
    blank = convert(Image.new("RGB", (256, 256), _colour(background)))
    pixels = scratch_array((len(sources), *blank.shape), blank.dtype, f"{len(sources):,} decoded images")

    def fill(number: int) -> str | None:
        try:
            values = convert(read_image(sources[number], background))
        except InputError as error:
            return str(error)
        if values.shape != blank.shape:
            raise InputError(
                f"The transform gives images of different shapes, {blank.shape} and {values.shape}. "
                "It must resize or crop them all to one size."
            )
        pixels[number] = values
        return None

    problems = []
    with (
        progress(len(sources), "Reading images") as advance,
        ThreadPoolExecutor(min(cores(), torch.get_num_threads())) as pool,
    ):
        for problem in pool.map(fill, range(len(sources))):
            problems += [problem] if problem else []
            advance()
    if problems:
        rest = [f"So it is with {len(problems) - 10:,} more."] if len(problems) > 10 else []
        raise InputError(" ".join(problems[:10] + rest))
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def _sides(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size


def _colour(background: str) -> tuple[int, ...]:
    try:
        return ImageColor.getrgb(background)[:3]
    except ValueError, TypeError, AttributeError:
        raise InputError(
            f"background must be a colour such as 'white' or '#808080', not {background!r}."
        ) from None


def _opaque_rgb(image: Image.Image, background: tuple[int, ...]) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:  # known from the header, before anything is unpacked
        raise Image.DecompressionBombError
    image.load()
    if image.getexif():
        image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:  # before resizing, which would smear hidden pixels into view
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow's own conversion would clip to white."""
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values run from {values.min()} to {values.max()}, and white must be {white}")
    grey = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray((values != image.info["transparency"]) * np.uint8(255)))
    return grey
