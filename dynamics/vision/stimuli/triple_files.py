"""Read a probe set from a table of paths, a folder per triple, or labelled images."""

import hashlib
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.files.decimals import numbers
from dynamics.files.labels import label_key, name_key
from dynamics.files.tables import find_column, read_table
from dynamics.stats import two_match

from .images import image_files, is_image
from .label_order import check_order
from .triples import Triples, refuse_too_many

_USUAL_CUES = ("shape", "colour", "texture", "size", "background")
_PATH_COLUMNS = ("image", "path", "file", "filename", "file name")
_HEADER = (
    "probe",
    "color",
    "color_match",
    *_USUAL_CUES,
    *(f"{cue}_match" for cue in _USUAL_CUES),
    *_PATH_COLUMNS,
)


def read_triples(path: PathLike, cues: Sequence[str] | None = None, pattern: str | None = None) -> Triples:
    """Read a probe set.

    Parameters
    ----------
    path
        One of four things. Paths in a table start from the table's folder.

        - A table with the columns ``probe``, ``shape_match`` and ``colour_match``, or a folder that has
          one as ``triples.csv``. Optional columns are ``object`` (triples to resample together) and
          ``human`` (the share of people who chose the first match).
        - A folder with a subfolder for each triple, whose images are named after those three columns.
        - A table with the columns ``image``, ``shape`` and ``colour``.
        - A folder of images named ``shape_colour`` or ``shape_texture_colour``.

        From labelled images every triple is formed. Its three images agree in whichever of shape, colour,
        texture, size and background are labelled and are not the two cues.
    cues : (str, str), optional
        The rival cues, such as ``("colour", "texture")``. By default they are the two that the columns or
        names have, and shape and colour where there are more.
    pattern : str, optional
        How labels are written in the paths below a folder, such as ``"{shape}/{colour}-{size}"``.

    Examples
    --------
    >>> from PIL import Image
    >>> for number, name in enumerate(["red_dax", "red_wug", "blue_dax", "blue_wug"]):
    ...     Image.new("RGB", (8, 8), (number, 0, 0)).save(f"{name}.png")
    >>> len(vision.read_triples(".", pattern="{colour}_{shape}"))
    4
    """
    source = Path(path).expanduser()
    if cues is not None:
        if isinstance(cues, str) or len(cues) != 2 or _key(cues[0]) == _key(cues[1]):
            raise InputError(f"cues must be two different names, such as ('shape', 'texture'), not {cues!r}.")
        cues = [_key(cue) for cue in cues]
    if not source.is_dir():
        return _from_table(source, cues)
    if pattern is None and cues is None and (table := _entries(source).get("triples.csv")):
        return _from_table(table[0], cues)
    files = image_files(source)
    if pattern is None and any(_role(file) == "probe" for file in files):
        return _from_folders(source, files, cues)
    labels = _labels_in_names(source, files, pattern)
    if pattern is None:
        check_order(source, files, labels)
    return _from_labels(source, files, labels, cues)


def _key(name: object) -> str:
    return name_key(name).replace("color", "colour")


def _choose_cues(
    offered: Sequence[str], cues: Sequence[str] | None, source: Path, what: str
) -> tuple[str, str]:
    if cues is None:
        usual = [cue for cue in _USUAL_CUES if cue in offered]
        cues = sorted(offered, key=lambda cue: cue not in usual[:1]) if len(offered) == 2 else usual[:2]
    if len(cues) != 2 or not set(cues) <= set(offered):
        raise InputError(
            f"{source} has {what} for {listing(offered) or 'no cue'}, and a triple needs "
            f"{' and '.join(cues) if len(cues) == 2 else 'two, such as shape_match and colour_match'}. "
            "Other cues can be chosen with cues= (--cues)."
        )
    return cues[0], cues[1]


def _from_table(source: Path, cues: Sequence[str] | None) -> Triples:
    if is_image(source.name):
        raise InputError(f"{source} is one image. Give a table of triples, or a folder.")
    table = read_table(source, expect=[*_HEADER, *(cues or ()), *(f"{cue}_match" for cue in cues or ())])
    table.columns = [_key(column) for column in table.columns]

    def column(name: str) -> pd.Series:
        cells = table[find_column(table, name)]
        if (cells == "").any():
            raise InputError(
                f"{source}: column {name!r} is empty in row {listing(cells.index[cells == ''])}."
            )
        return cells

    if "probe" not in table.columns:
        name = next((name for name in _PATH_COLUMNS if name in table.columns), None)
        if name is None:
            raise InputError(
                f"{source} needs the columns probe, shape_match and colour_match, or image, shape and colour. "
                f"It has {listing(table.columns)}."
            )
        labelled = [label for label in table.columns if label in (*_USUAL_CUES, *(cues or ()))]
        files = _locate(source, column(name).to_frame()).ravel().tolist()
        return _from_labels(source, files, {label: column(label).tolist() for label in labelled}, cues)

    offered = [name.removesuffix(" match") for name in table.columns if name.endswith(" match")]
    first, second = _choose_cues(offered, cues, source, "match columns")
    refuse_too_many(len(table), source)
    cells = pd.concat([column(name) for name in ("probe", f"{first} match", f"{second} match")], axis=1)
    properties = (
        {"object": column("object").map(label_key).to_numpy(str)} if "object" in table.columns else {}
    )
    if "human" in table.columns:
        properties["human"] = numbers(column("human"))
        if not 0 <= properties["human"].min() <= properties["human"].max() <= 1:
            raise InputError(f"{source}: column 'human' must hold shares between 0 and 1.")
    index, files = pd.factorize(_locate(source, cells).ravel())
    return _triples(source, list(files), index.reshape(-1, 3), (first, second), properties)


def _entries(folder: Path) -> dict[str, list[Path]]:
    entries = defaultdict(list)
    for entry in folder.iterdir() if folder.is_dir() else ():
        entries[_folded(entry.name)].append(entry)
    return entries


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _locate(table: Path, cells: pd.DataFrame) -> np.ndarray:
    """Find each cell's file, as Windows or macOS would: whatever the slashes and letter case."""
    entries = cache(_entries)

    def find(path: Path) -> Path:
        if path.exists() or path.parent == path:
            return path
        alike = entries(find(path.parent)).get(_folded(path.name), [])
        return alike[0] if len(alike) == 1 else path

    codes, texts = pd.factorize(cells.to_numpy().ravel())
    try:
        files = [find(table.parent / text.replace("\\", "/")) for text in texts]
    except (OSError, ValueError) as error:
        raise InputError(f"{table} has a cell that is not a path: {error}.") from None
    if missing := [code for code, file in enumerate(files) if not file.is_file()]:
        places = [divmod(int(np.argmax(codes == code)), cells.shape[1])[0] for code in missing[:10]]
        named = [
            f"{texts[code]} (row {cells.index[row]})" for code, row in zip(missing, places, strict=False)
        ]
        raise InputError(
            f"{table} names images that do not exist, {len(missing):,} in all: {listing(named, 10)}."
        )
    return np.array(files, object)[codes].reshape(cells.shape)


def _role(file: Path) -> str:
    """The part that a file's name gives it: "probe", or the cue that it matches in."""
    words = re.findall(r"[^\W\d_]+", _key(file.stem).replace("match", " "))
    known = [word for word in words if word in ("probe", *_USUAL_CUES)]
    return known[0] if len(known) == 1 else " ".join(words)


def _from_folders(source: Path, files: list[Path], cues: Sequence[str] | None) -> Triples:
    folders: dict[Path, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, file in enumerate(files):
        folders[file.parent][_role(file)].append(number)
    offered = sorted({role for roles in folders.values() for role in roles} - {"probe"})
    first, second = _choose_cues(offered, cues, source, "matches")
    index = []
    for folder, roles in folders.items():
        if any(len(roles[role]) != 1 for role in ("probe", first, second)):
            held = listing(sorted(files[number].name for numbers_ in roles.values() for number in numbers_))
            raise InputError(
                f"{folder} needs one each of probe, {first}_match and {second}_match. It has {held}."
            )
        index.append([roles[role][0] for role in ("probe", first, second)])
    return _triples(source, files, np.array(index), (first, second), {})


def _labels_in_names(source: Path, files: list[Path], pattern: str | None) -> dict[str, list[str]]:
    if pattern is None:
        usual = Counter(file.stem.count("_") for file in files).most_common(1)[0][0]
        pattern = "{shape}_{texture}_{colour}" if usual == 2 else "{shape}_{colour}"
    pieces = re.split(r"\{([^{}]*)\}", pattern)
    label = f"([^/{re.escape(''.join(c for c in ''.join(pieces[::2]) if not c.isalnum()))}]+)"
    expression = re.compile(f"(?:.*/)?{label.join(map(re.escape, pieces[::2]))}", re.IGNORECASE)
    found = [expression.fullmatch(file.relative_to(source).with_suffix("").as_posix()) for file in files]
    if odd := [file.relative_to(source) for file, match in zip(files, found, strict=True) if not match]:
        raise InputError(
            f"In {source}, {listing(odd)} is not named {pattern}. Give the layout with pattern= (--pattern), or "
            "use a subfolder for each triple, with images named probe, shape_match and colour_match."
        )
    return {
        _key(name): [match[i + 1] for match in found if match] for i, name in enumerate(pieces[1::2]) if name
    }


def _from_labels(
    source: Path, files: list[Path], labels: Mapping[str, list[str]], cues: Sequence[str] | None
) -> Triples:
    table = pd.DataFrame(labels, dtype=object).map(lambda label: label_key(_folded(label)))
    varied = [name for name in table if table[name].nunique() > 1]
    first, second = _choose_cues(list(table) if cues or len(varied) < 2 else varied, cues, source, "labels")
    fixed = [name for name in table if name in _USUAL_CUES and name not in (first, second)]
    table["group"] = table.groupby(fixed).ngroup() if fixed else 0
    with_first, with_second, with_both = (
        table.groupby(["group", *by])["group"].transform("size")
        for by in ([first], [second], [first, second])
    )
    refuse_too_many(int(((with_first - with_both) * (with_second - with_both)).sum()), source)
    index = np.concatenate(
        [
            part.index.to_numpy()[two_match.all_triples(part[first], part[second])]
            for _, part in table.groupby("group")
        ]
    )
    rule = f"shares only its {first} with one image and only its {second} with another"
    rule += f", all of one {' and '.join(fixed)}" if fixed else ""
    if not len(index):
        raise InputError(f"{source} gives no triple: no image {rule}.")
    if unused := [files[number].name for number in np.setdiff1d(np.arange(len(files)), index)]:
        warnings.warn(
            f"{len(unused):,} images are in no triple, whose probe {rule}: {listing(unused)}.", stacklevel=3
        )
    return _triples(source, files, index, (first, second), {})


def _triples(
    source: Path,
    files: list[Path],
    index: np.ndarray,
    cues: tuple[str, str],
    properties: Mapping[str, np.ndarray],
) -> Triples:
    """Count copies of a file as one image, since that matters to both the time taken and the interval."""
    try:
        sizes = [file.stat().st_size for file in files]
        alike, first = Counter(sizes), {}  # type: ignore[var-annotated]
        same = [
            first.setdefault(_digest(file) if alike[size] > 1 else size, number)
            for number, (file, size) in enumerate(zip(files, sizes, strict=True))
        ]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    root = source if source.is_dir() else source.parent
    names = [(file.relative_to(root) if file.is_relative_to(root) else file).as_posix() for file in files]
    name = root.resolve().name if source.is_dir() or source.stem.lower() == "triples" else source.stem
    return Triples([file.absolute() for file in files], np.array(same)[index], cues, name, names, properties)


def _digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
