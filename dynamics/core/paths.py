"""Writing files whole or not at all, and the limits on archives."""

import os
import re
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]

MAX_ARCHIVE_BYTES = 200 * 10**9
MAX_ARCHIVE_FILES = 2_000_000


def existing_file(path: PathLike) -> Path:
    """Return `path`, which must name a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file} is a folder, not a file." if file.is_dir() else f"{file} does not exist.")
    return file


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Raise if writing `path` would replace something unasked."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, where a file is to be written.")
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} already exists. Write elsewhere, or replace it with overwrite=True (--overwrite)."
        )


@contextmanager
def atomic_path(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path, which becomes `path` only if the block ends without an error."""
    target = Path(path).expanduser()
    refuse_existing(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        refuse_existing(target, overwrite)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def safe_name(text: object) -> str:
    """Make a plain file name of any text. Different texts can give the same name."""
    return re.sub(r"[^A-Za-z0-9_.=-]+", "_", str(text)).strip("._=-")[:80] or "unnamed"


def check_archive(archive: zipfile.ZipFile, most_bytes: int = MAX_ARCHIVE_BYTES) -> None:
    """Refuse a zip archive that is past the limits, from its index alone."""
    members = archive.infolist()
    if len(members) > MAX_ARCHIVE_FILES:
        raise InputError(
            f"{archive.filename} holds {len(members):,} files; the limit is {MAX_ARCHIVE_FILES:,}."
        )
    size = sum(member.file_size for member in members)
    if size > most_bytes:
        raise InputError(
            f"{archive.filename} unpacks to {size / 1e6:,.0f} MB; the limit is {most_bytes / 1e6:,.0f} MB."
        )
