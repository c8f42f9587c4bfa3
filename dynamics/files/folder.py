"""A command's output folder: who may write there, and which files may be replaced."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike

if TYPE_CHECKING:
    import xarray as xr

RESULT, PAGE = "result.nc", "report.html"
_WORK_LOCK, _WRITE_LOCK, _PARTIAL = ".dynamics.lock", ".dynamics-writing.lock", ".partial-"
_STALE_SECONDS = 600  # after which a half-written file has no writer

# What --figure-format asked of the running command.
FIGURE_FORMATS: ContextVar[tuple[str, ...]] = ContextVar("figure_formats", default=())


@dataclass(frozen=True)
class OutFolder:
    """The folder that a command writes its report to.

    `patterns` match the names of all the tables and figures that the command can write. `inputs` are the files
    and folders that it reads. `redraws` says from an earlier result's attributes whether the command could make
    that result again, in which case replacing it loses nothing. Each PNG figure is also written in the
    `figure_formats`.
    """

    path: Path
    patterns: tuple[str, ...]
    inputs: Sequence[Path] = ()
    overwrite: bool = False
    redraws: Callable[[dict[str, Any]], bool] | None = None
    figure_formats: tuple[str, ...] = field(default_factory=FIGURE_FORMATS.get)

    @contextmanager
    def claimed(self, lock: bool = True) -> Iterator["OutFolder"]:
        """Refuse, before any work, a folder that is in use or holds what may not be replaced."""
        with locked(self.path) if lock else ExitStack():
            stems = [pattern.removesuffix("png") for pattern in self.patterns if pattern.endswith(".png")]
            vectors = [stem + suffix for stem in stems for suffix in self.figure_formats]
            patterns = (RESULT, PAGE, *self.patterns, *vectors)
            present = sorted(path.name for path in self.path.iterdir()) if self.path.is_dir() else []
            self._check(name for name in present if any(fnmatchcase(name.lower(), one) for one in patterns))
            yield self

    def publish(self, result: "xr.Dataset", draw: Callable[[Path], None]) -> None:
        """Store `result`, and the files that `draw` puts in the folder that it is given.

        Everything is written aside first, so a full disk or Ctrl-C leaves the folder as it was.
        """
        from dynamics.core.schema import stamp
        from dynamics.core.storage import save

        with (
            _holding(self.path / _WRITE_LOCK, -1),
            tempfile.TemporaryDirectory("", _PARTIAL, self.path) as staging,
        ):
            stage = Path(staging)
            draw(stage)
            digests = {file.name: _digest(file) for file in sorted(stage.iterdir())}
            save(
                stamp(result, files=[name for name in digests if name != PAGE], file_digests=digests),
                stage / RESULT,
            )
            outdated = self._check([*digests, RESULT]) - {*digests, RESULT}
            for name in (*digests, RESULT):
                (stage / name).replace(self.path / name)
            # They would pass for the new result's.
            for name in outdated:
                if not self._is_input(self.path / name):
                    (self.path / name).unlink(missing_ok=True)

    def _check(self, names: Iterable[str]) -> set[str]:
        """Refuse unless these files may be written. Return the files of the earlier result that are as it left them."""
        present = [path for path in (self.path / name for name in names) if os.path.lexists(path)]
        attrs = _earlier_attributes(self.path / RESULT)
        own = _own_files(self.path, attrs)
        for path in present:
            if path.is_dir():
                raise InputError(f"{path} is a folder, where a file is to be written. Choose another --out.")
            if self._is_input(path, within=path.name not in own):
                raise InputError(f"{path} is an input, and a result would replace it. Choose another --out.")
        free = own if self.redraws and self.redraws(attrs) else set()
        if not self.overwrite and (taken := [str(path) for path in present if path.name not in free]):
            raise InputError(
                f"{listing(taken, 3)} already exists. Write elsewhere with --out, or replace it with --overwrite."
            )
        return own

    def _is_input(self, path: Path, within: bool = False) -> bool:
        """Whether a file is an input or, with `within`, lies directly in a folder that is one."""
        same = (path, self.path) if within else (path,)
        return any(
            one.exists() and source.exists() and one.samefile(source)
            for source in self.inputs
            for one in same
        )


@contextmanager
def locked(out: PathLike) -> Iterator[None]:
    """Keep other commands out of a folder, and clear what a killed one left.

    The system drops the lock when its holder dies. A thread that holds it can take it again. Folders that were
    made for nothing are removed.
    """
    folder = Path(out).expanduser().absolute()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    nearest = made[-1].parent if made else folder
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out needs a folder that can be written, and {nearest} is not one.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _holding(folder / _WORK_LOCK, 0):
            with _holding(folder / _WRITE_LOCK, -1):
                for leftover in folder.glob(f"{_PARTIAL}*"):
                    if leftover.is_dir():
                        shutil.rmtree(leftover, ignore_errors=True)
                    elif time.time() - leftover.lstat().st_mtime > _STALE_SECONDS:
                        leftover.unlink()
            yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def _holding(path: Path, timeout: float) -> Iterator[None]:
    lock = filelock.FileLock(path.resolve(), is_singleton=True)
    try:
        lock.acquire(timeout=timeout)
    except filelock.Timeout:
        raise InputError(
            f"Another command is using {path.parent}. Wait for it, or choose another --out. While a population "
            "trains, --report-only shows its results so far."
        ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows removes it itself
                path.unlink()
        lock.release()


def _earlier_attributes(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import h5netcdf

    try:
        with h5netcdf.File(path, "r") as earlier:
            return dict(earlier.attrs)
    except OSError, ValueError:
        return {}


def _own_files(folder: Path, attrs: dict[str, Any]) -> set[str]:
    """The files that a result lists as its own, less any that have been edited since."""
    try:
        listed = {*json.loads(attrs["files"]), PAGE, RESULT} & {path.name for path in folder.iterdir()}
        digests = json.loads(attrs.get("file_digests", "{}"))
        return {name for name in listed if name not in digests or digests[name] == _digest(folder / name)}
    except KeyError, TypeError, ValueError, OSError:
        return set()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
