"""The tables behind a set of trials: one file, several, a folder of them, or a DataFrame."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import existing_file
from dynamics.files.labels import natural_key
from dynamics.files.tables import SUFFIXES
from dynamics.files.text import FOREIGN, suffix

_NOTES = (".txt", ".dat", ".json")  # beside other tables, these are logs, notes or settings
_COPY = re.compile(r"( ?\(\d+\)|[ _-]+(copy|kopie)( \(?\d+\)?)?)+$|^copy of ", re.IGNORECASE)


def table_files(source: Any) -> tuple[list[Path], dict[str, str]]:
    """The tables of a folder or a list, and why each other file is not read."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        if not source:
            raise InputError("The list of files is empty.")
        return [existing_file(path) for path in source], {}
    folder = Path(source).expanduser()
    # Hidden files and a spreadsheet's lock files are nobody's data.
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$"))]
    entries.sort(key=lambda entry: natural_key(entry.name))
    tables = [
        entry for entry in entries if entry.is_file() and suffix(entry) in (*SUFFIXES, "") and entry.suffix
    ]
    tables = [file for file in tables if suffix(file) not in _NOTES] or tables
    unread = {}
    for entry in entries:
        if entry.is_dir():
            inner = sorted(file.name for file in entry.rglob("*") if suffix(file) in SUFFIXES)
            unread[f"{entry.name}/"] = f"a subfolder, with {listing(inner, 3)}" if inner else "a subfolder"
        elif entry not in tables:
            unread[entry.name] = "not a table"
    if not tables:
        foreign = next(
            (f" {file.name} is in {FOREIGN[suffix(file)]}." for file in entries if suffix(file) in FOREIGN),
            "",
        )
        raise InputError(
            f"{folder} holds no table. Its files must end in {listing(SUFFIXES, 20)}. To read those of subfolders, "
            f"give the files themselves, as a list.{foreign}"
        )
    return tables, unread


def stem(file: Path) -> str:
    """A file's name without its endings, which names its participant where no column does."""
    return Path(file.name.removesuffix(".gz")).stem


def twins(files: list[Path]) -> dict[Path, Path]:
    """For each file that equals another byte for byte, the one of them with the shortest name."""
    first: dict[bytes, Path] = {}
    sizes = pd.Series([file.stat().st_size for file in files]).duplicated(keep=False)
    found = {}
    for file in sorted(np.array(files, object)[sizes], key=lambda file: len(file.name)):
        if (original := first.setdefault(hashlib.sha256(file.read_bytes()).digest(), file)) is not file:
            found[file] = original
    return found


def named_as_copy(file: Path, original: Path) -> bool:
    """Whether a file's name is what a file manager or a browser makes of another's."""
    return _COPY.sub("", stem(file)) == _COPY.sub("", stem(original))


def frame_table(frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame as `read_table` would label it, with its own types."""
    table = frame.reset_index() if any(frame.index.names) else frame
    table = table.set_axis(np.arange(1, len(table) + 1)).set_axis(
        [str(name) for name in table.columns], axis=1
    )
    table.attrs = {"source": "The DataFrame", "skipped": {}}
    return table
