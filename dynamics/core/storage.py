"""Results as netCDF files."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from .errors import InputError
from .paths import PathLike, atomic_path, existing_file
from .schema import FORMAT_VERSION

# The attribute that holds, as JSON, what netCDF cannot say itself.
NOTES = "dynamics_storage"
_LARGE_WRITE = 2**20  # bytes


def save(data: xr.Dataset | xr.DataArray, path: PathLike, overwrite: bool = False) -> None:
    """Write a result to a netCDF file, whole or not at all.

    Parameters
    ----------
    data
        Any result. `load` gives it back exactly, and `xarray.open_dataset` opens the file too.
    path
        The file. Missing folders are made.
    overwrite
        Replace an existing file. Without it, an existing file is an error.

    Examples
    --------
    >>> result = dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.1, epochs=10)
    >>> dy.save(result, "result.nc")
    """
    notes: dict[str, Any] = {}
    if isinstance(data, xr.DataArray):
        notes["array"] = data.name
        data = data.to_dataset(name="values" if data.name is None else data.name)
    if not isinstance(data, xr.Dataset):
        raise InputError(f"save takes a Dataset or DataArray and then a path, not a {type(data).__name__}.")
    stored = data.drop_encoding()
    if "format_version" not in stored.attrs:
        notes["unstamped"] = True
    stored.attrs = {**stored.attrs, "format_version": FORMAT_VERSION}
    with atomic_path(path, overwrite) as partial:
        try:
            for name, part in _parts(stored).items():
                if others := [key for key, value in part.attrs.items() if not _native(value)]:
                    notes.setdefault("json", {})[name] = others
                    part.attrs = part.attrs | {key: json.dumps(part.attrs[key]) for key in others}
            if notes:
                stored.attrs[NOTES] = json.dumps(notes)
            _write(stored, partial)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"This result cannot be stored in {path}: {error}") from error


class _Absorbing(io.FileIO):
    """A file that keeps quiet about a failed write until it is asked, since HDF5 crashes after one.

    HDF5 reads back its own records, so those that did not reach the disk are kept in memory. Large writes are arrays,
    which it never reads back.
    """

    failure: OSError | None = None

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, content: Any) -> int:
        start, rest = self.tell(), (whole := memoryview(content).cast("B"))
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        if rest and len(whole) < _LARGE_WRITE:
            self._unwritten.append((start, bytes(whole)))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)  # h5py would leave the rest uninitialised
        for place, content in self._unwritten:
            low, high = max(start, place), min(start + len(view), place + len(content))
            if low < high:
                view[low - start : high - start] = content[low - place : high - place]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0


def _write(data: xr.Dataset, path: Path) -> None:
    with _Absorbing(path) as stream:
        try:
            data.to_netcdf(stream, engine="h5netcdf")
        finally:
            if stream.failure:
                raise stream.failure


def load(path: PathLike) -> Any:
    """Read the Dataset or DataArray that `save` or a command wrote, and close the file.

    Examples
    --------
    >>> modes = dy.task_svd(dy.tasks.hierarchy())
    >>> dy.save(modes, "modes.nc")
    >>> dy.load("modes.nc").identical(modes)
    True
    """
    file = existing_file(path)
    try:
        data = xr.load_dataset(file, engine="h5netcdf").drop_encoding()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{file} is not a readable netCDF file: {error}") from error
    version = data.attrs.get("format_version")
    if not isinstance(version, int | np.integer):
        raise InputError(f"{file} has no format_version, so it is not a result. Try xarray.open_dataset.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade learning-dynamics."
        )
    notes = json.loads(data.attrs.pop(NOTES, "{}"))
    for name, part in _parts(data).items():
        attrs = {
            key: value.item() if isinstance(value, np.generic) else value for key, value in part.attrs.items()
        }
        part.attrs = attrs | {key: json.loads(attrs[key]) for key in notes.get("json", {}).get(name, ())}
    if notes.get("unstamped"):
        del data.attrs["format_version"]
    if "array" in notes:
        return next(iter(data.data_vars.values())).rename(notes["array"])
    return data


def _parts(data: xr.Dataset) -> dict[str, xr.Dataset | xr.Variable]:
    return {"": data, **{str(name): variable for name, variable in data.variables.items()}}


def _native(value: Any) -> bool:
    return isinstance(value, str | int | float | np.number | np.ndarray) and not isinstance(value, bool)
