"""Find the labelled images in folders and zip archives, and decode them."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from torch import Tensor

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import check_archive
from dynamics.vision.stimuli.images import decode, is_image

MAX_MEMBER_BYTES = 200 * 10**6

_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:[ _-]?\d+)?", re.IGNORECASE)


class ImageFile(NamedTuple):
    """An image: `name` within `container`, which is a folder or a zip archive."""

    label: str
    split: str  # "train", "val" or "test"
    name: str
    container: str

    def read(self, size: int) -> Tensor:
        """Decode to uint8 (3, size, size)."""
        path = Path(self.container, self.name)
        if Path(self.container).is_dir():
            return decode(path, size)
        archive = _open(self.container)
        if archive.getinfo(self.name).file_size > MAX_MEMBER_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_MEMBER_BYTES // 10**6} MB.")
        try:
            content = archive.read(self.name)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(f"{path} cannot be unpacked: {error}.") from None
        return decode(io.BytesIO(content), size, name=str(path))

    def checksum(self) -> int:
        """The CRC-32 of the file, which is the same in an archive and out of it."""
        if Path(self.container).is_dir():
            return zlib.crc32(Path(self.container, self.name).read_bytes())
        return _open(self.container).getinfo(self.name).CRC


def find_images(paths: Sequence[str | Path], class_depth: int = 1) -> list[ImageFile]:
    """List the images under `paths`, sorted by class, with the class and split of each.

    A folder or archive named like ``train``, ``train_0``, ``val`` or ``test`` sets the split.
    Below that, and below any folder that wraps everything, `class_depth` folders name the class.
    """
    groups: dict[tuple[str, str], list[tuple[str, tuple[str, ...]]]] = {}
    starts: dict[str, tuple[int, str]] = {}
    for container, name, folders in (found for path in paths for found in _walk(Path(path))):
        # A folder called "train" that holds images and no classes is itself a class.
        marks = [(i, m) for i, part in enumerate(folders[:-1]) if (m := _SPLIT.fullmatch(part))]
        # The folder given marks a split only if nothing within it does.
        start, split = next(((i + 1, m[1].lower()) for i, m in reversed(marks)), (0, "train"))
        usual, example = starts.setdefault(container, (start, name))
        if start != usual:
            raise InputError(
                f"In {container}, only one of {example} and {name} is in a train, val or test "
                "folder. Put all the classes in such folders, or none."
            )
        groups.setdefault((container, split), []).append((name, folders[start:]))
    files = []
    for (container, split), members in groups.items():
        places = {folders for _, folders in members}
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*places, strict=False))))
        wrappers = shared if len(places) > 1 else max(shared - class_depth, 0)
        for name, folders in members:
            label = folders[wrappers : wrappers + class_depth]
            if len(label) < class_depth:
                raise InputError(
                    f"{Path(container, name)} is not in the folder of a class. "
                    "Each class needs a folder of its own, and every image must be in one."
                )
            files.append(ImageFile("/".join(label), split, name, container))
    if not files:
        raise InputError(f"There are no images in {listing(map(str, paths))}.")
    return sorted(set(files), key=lambda file: (file.label, PurePosixPath(file.name).name, file))


def _walk(path: Path) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yield each image's container, its name there, and the folders from `path` down to it."""
    path = path.expanduser().resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the images' folder or archive with --data.")
    if path.is_file():
        yield from _members(path, ())
        return
    for folder, subfolders, names in os.walk(path, followlinks=True):
        here, real = Path(folder), Path(folder).resolve()
        # An archive beside its unpacked copy would give every image twice.
        archives = [n for n in names if n.lower().endswith(".zip") and n[:-4] not in subfolders]
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX"))
            and not real.is_relative_to((here / name).resolve())  # a link back up
        ]
        inner = here.relative_to(path).parts
        folders = (path.name, *inner)
        for name in filter(is_image, names):
            yield str(path), "/".join((*inner, name)), folders
        for name in archives:
            if not name.startswith("."):
                yield from _members(here / name, folders)


def _members(path: Path, above: tuple[str, ...]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    for name in filter(is_image, _open(str(path)).namelist()):
        yield str(path), name, (*above, path.stem, *PurePosixPath(name.replace("\\", "/")).parts[:-1])


def _open(path: str) -> zipfile.ZipFile:
    # Forked workers must not share a file position, and a rewritten archive has a new index.
    return _archive(path, Path(path).stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=256)
def _archive(path: str, modified: int, process: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is neither a folder nor a whole zip archive.") from None
    check_archive(archive)
    return archive
