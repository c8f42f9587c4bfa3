"""List and read the files in folders, zip archives and uncompressed tar archives, without unpacking them."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from dynamics.core.errors import InputError
from dynamics.core.paths import check_archive
from dynamics.vision.stimuli.images import is_stray

MAX_MEMBER_BYTES = 200 * 10**6


class Member(NamedTuple):
    """The file `name` within `container`, which is a folder or an archive.

    `folders` leads down to it from the path that was given, with an archive as the folder that it would unpack
    to. `span` is its offset and length in a tar archive.
    """

    container: str
    name: str
    folders: tuple[str, ...]
    span: tuple[int, int] | None = None


def walk(path: Path) -> Iterator[Member]:
    """Every file in a folder or an archive, and in the archives within it. Hidden files are left out."""
    if path.is_file():
        yield from _members(path, ())
        return
    for folder, subfolders, names in os.walk(path, followlinks=True):
        here, real = Path(folder), Path(folder).resolve()
        subfolders[:] = [
            name
            for name in subfolders
            if not is_stray(name) and not real.is_relative_to((here / name).resolve())  # a link back up
        ]
        inner = here.relative_to(path).parts
        folders = (path.name, *inner)
        for name in names:
            if name.startswith("."):
                continue
            if not name.lower().endswith((".zip", ".tar")):
                yield Member(str(path), "/".join((*inner, name)), folders)
            elif name[:-4] not in subfolders:  # beside its unpacked copy, it would give every file twice
                yield from _members(here / name, folders)


def read(container: str, name: str, span: tuple[int, int] | None = None) -> bytes:
    """The content of a file that `walk` found."""
    path = Path(container, name)
    try:
        if span is None and Path(container).is_dir():
            _check_size(path, path.stat().st_size)
            return path.read_bytes()
        if span is None:
            _check_size(path, _zip(container).getinfo(name).file_size)
            return _zip(container).read(name)
        _check_size(path, span[1])
        with Path(container).open("rb") as archive:
            archive.seek(span[0])
            return archive.read(span[1])
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_MEMBER_BYTES:
        raise InputError(f"{path} holds more than {MAX_MEMBER_BYTES // 10**6} MB.")


def _members(path: Path, above: tuple[str, ...]) -> Iterator[Member]:
    found: list[tuple[str, tuple[int, int] | None]]
    if path.suffix.lower() == ".tar":
        try:
            with path.open("rb") as archive:
                found = list(_tar_members(archive, 0, ""))
        except tarfile.TarError as error:
            raise InputError(f"{path} is not a whole, uncompressed tar archive: {error}.") from None
    elif path.name.lower().endswith((".gz", ".tgz", ".bz2", ".xz")):
        found = []
    else:
        found = [(name, None) for name in _zip(str(path)).namelist() if not name.endswith("/")]
    for name, span in found:
        if not is_stray(name):
            folders = PurePosixPath(name.replace("\\", "/")).parts[:-1]
            yield Member(str(path), name, (*above, path.stem, *folders), span)


def _tar_members(file: IO[bytes], start: int, folder: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Names and spans. ImageNet's training archive holds an archive for each class."""
    file.seek(start)
    with tarfile.open(fileobj=file, mode="r:") as archive:
        members = [member for member in archive if member.isfile()]
    for member in members:
        if member.name.endswith(".tar") and not start:
            yield from _tar_members(file, member.offset_data, f"{member.name[:-4]}/")
        else:
            yield folder + member.name, (member.offset_data, member.size)


def _zip(path: str) -> zipfile.ZipFile:
    # Forked workers must not share a file position, and a rewritten archive has a new index.
    return _opened_zip(path, Path(path).stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=256)
def _opened_zip(path: str, modified: int, process: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is neither a folder nor a whole zip archive.") from None
    check_archive(archive)
    return archive
