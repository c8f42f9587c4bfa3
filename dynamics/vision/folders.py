"""The one rule for finding labelled images: an image's class is the folder that holds it.

Folders that all the images share are no part of a class's name, and those named like ``train``, ``val`` or
``test`` set the split. ImageNet and Tiny ImageNet label their validation images in a file instead.
"""

import csv
import io
import re
import tarfile
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.vision import archives
from dynamics.vision.archives import Member
from dynamics.vision.stimuli.images import is_image

_SPLIT = re.compile(
    r"(train|val|test)(?:ing|id|idation)?(?:[ _-]?\d+)?"
    r"|ILSVRC2012_img_(train|val|test)(?:_v\d+)?"
    r"|images_(background|evaluation)",
    re.IGNORECASE,
)
_OMNIGLOT = {"background": "train", "evaluation": "held_out"}
_TINY_LABELS, _KAGGLE_LABELS, _DEVKIT = (
    "val_annotations.txt",
    "LOC_val_solution.csv",
    "ILSVRC2012_devkit_t12",
)


class ImageFile(NamedTuple):
    """An image: `name` within `container`, which is a folder or an archive."""

    label: str  # empty for an image of no class, such as those of ImageNet's test set
    split: str  # "train", "val", "test", or "held_out" for classes that are never trained on
    name: str
    container: str
    span: tuple[int, int] | None = None

    @property
    def path(self) -> Path:
        """What messages call it."""
        return Path(self.container, self.name)

    def content(self) -> bytes:
        return archives.read(self.container, self.name, self.span)

    def source(self) -> Path | IO[bytes]:
        """What `decode` takes: the file itself, or its content if it lies in an archive."""
        if Path(self.container).is_dir():
            return self.path
        stream = io.BytesIO(self.content())
        stream.name = str(self.path)
        return stream


def class_folders(folder: PathLike, class_depth: int | None = None) -> dict[str, list[ImageFile]]:
    """The images of each class, from all splits. Those of no class, as in ImageNet's test set, are left out."""
    classes: dict[str, list[ImageFile]] = {}
    for file in find_images([folder], class_depth):
        if file.label:
            classes.setdefault(file.label, []).append(file)
    return classes


def find_images(paths: Sequence[PathLike], class_depth: int | None = None) -> list[ImageFile]:
    """List the images in these folders or archives, sorted by class, with the class and split of each.

    With `class_depth`, only that many levels of folders name a class, and those below are merged.
    """
    roots = [Path(path).expanduser().resolve() for path in paths]
    if missing := [root for root in roots if not root.exists()]:
        raise InputError(f"{missing[0]} does not exist. Give the images' folder or archive.")
    members = [member for root in roots for member in archives.walk(root)]
    images = [member for member in members if is_image(member.name)]
    if not images:
        raise InputError(
            f"There are no images in {listing(map(str, paths))}. Zip and plain tar archives are read as they "
            "are, and others must be unpacked."
        )
    listed = _listed_labels(members, roots)
    files = []
    for (container, split), group in _by_split(images).items():
        unlisted = {folders for member, folders in group if _stem(member.name) not in listed}
        labels = _labels(unlisted, class_depth, Path(container)) if split else {}
        for member, folders in group:
            label = listed.get(_stem(member.name)) or labels.get(folders, "")
            if not label and split not in ("test", ""):
                raise InputError(
                    f"{Path(container, member.name)} is not in the folder of a class. Each class needs a folder "
                    f"of its own, and every image must be in one. ImageNet's validation images need {_KAGGLE_LABELS} "
                    f"or {_DEVKIT}.tar.gz beside them."
                )
            files.append(ImageFile(label, split or "test", member.name, container, member.span))
    tested, others = (
        {file.label for file in files if (file.split == "test") == test} for test in (True, False)
    )
    if tested in ({"images"}, {"test"}) and others and not tested & others:  # both ImageNets' have no labels
        files = [file._replace(label="") if file.split == "test" else file for file in files]
    return sorted(set(files), key=lambda file: (file.label, file.name.rpartition("/")[2], file[:4]))


def _by_split(images: list[Member]) -> dict[tuple[str, str], list[tuple[Member, tuple[str, ...]]]]:
    """Group the images by container and split, each with the folders below its split. "" is no split at all."""
    places = {member.folders for member in images}
    # A folder called "train" that holds images is a class, unless another holds classes.
    marks = {folders: _mark(folders[:-1]) for folders in places}
    if any(marks.values()) or any("ILSVRC2012" in folders[-1] for folders in places):
        marks = {folders: mark or _mark(folders) for folders, mark in marks.items()}
    # Omniglot comes with small copies of its training set, and with test runs.
    omniglot = any(mark and mark[1] in _OMNIGLOT for mark in marks.values())
    groups: dict[tuple[str, str], list[tuple[Member, tuple[str, ...]]]] = {}
    starts: dict[str, tuple[int, str]] = {}
    for member in images:
        start, split = marks[member.folders] or (0, "train")
        if omniglot:
            split = _OMNIGLOT.get(split, "")
        elif start != (usual := starts.setdefault(member.container, (start, member.name)))[0]:
            raise InputError(
                f"In {member.container}, only one of {usual[1]} and {member.name} is in a train, val or test "
                "folder. Put all the classes in such folders, or none."
            )
        groups.setdefault((member.container, split), []).append((member, member.folders[start:]))
    return groups


def _mark(folders: tuple[str, ...]) -> tuple[int, str] | None:
    """The depth and the split of the innermost folder that is named for one."""
    for depth in range(len(folders), 0, -1):
        if found := _SPLIT.fullmatch(folders[depth - 1]):
            return depth, next(filter(None, found.groups())).lower()
    return None


def _labels(places: set[tuple[str, ...]], depth: int | None, container: Path) -> dict[tuple[str, ...], str]:
    """The class of each folder that holds images; empty where it has none."""
    if len(places) == 1:
        return {place: "/".join(place[-(depth or 1) :]) for place in places if len(place) >= (depth or 1)}
    first = _shared(places)
    if depth:
        return {place: "/".join(place[first:][:depth]) for place in places if len(place) >= first + depth}
    last = _shared(place[first:][::-1] for place in places)
    names = {place: place[first : max(len(place) - last, first + 1)] for place in places}
    classes = set(filter(None, names.values()))
    for name in sorted(classes):
        if outer := next((name[:k] for k in range(1, len(name)) if name[:k] in classes), None):
            raise InputError(
                f"In {container}, {'/'.join(outer)} holds both images and the folder {'/'.join(name)}, so the "
                "classes are not clear. Move those images, or merge a class's folders with class_depth = 1."
            )
    return {place: "/".join(name) for place, name in names.items()}


def _shared(places: Iterable[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*places, strict=False))))


def _stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def _listed_labels(members: list[Member], roots: list[Path]) -> dict[str, str]:
    """The classes of ImageNet's or Tiny ImageNet's validation images, by the stem of the file's name."""
    wanted = (_TINY_LABELS, _KAGGLE_LABELS, f"{_DEVKIT}.tar.gz", "meta.mat", "validation_ground_truth.txt")
    found = {
        end: member
        for member in members
        if member.name.endswith(wanted)
        for end in wanted
        if member.name.endswith(end)
    }
    if any("ILSVRC2012_val_" in member.name for member in members):
        # Kaggle's images lie up to four folders below their labels.
        for folder in (folder for root in roots for folder in root.parents[:4]):
            for name in (_KAGGLE_LABELS, f"{_DEVKIT}.tar.gz"):
                if (folder / name).is_file():
                    found.setdefault(name, Member(str(folder), name, ()))
    content = {
        end: archives.read(member.container, member.name, member.span) for end, member in found.items()
    }
    try:
        return _parse_labels(content)
    except (ValueError, KeyError, IndexError, OSError, EOFError, tarfile.TarError) as error:
        names = listing(Path(member.container, member.name) for member in found.values())
        raise InputError(f"The labels in {names} cannot be read ({error!r}). Download them again.") from None


def _parse_labels(content: dict[str, bytes]) -> dict[str, str]:
    if _TINY_LABELS in content:
        rows = [line.split() for line in content[_TINY_LABELS].decode("utf-8-sig").splitlines()]
        return {_stem(row[0]): row[1] for row in rows if row}
    if _KAGGLE_LABELS in content:
        table = csv.DictReader(content[_KAGGLE_LABELS].decode("utf-8-sig").splitlines())
        return {row["ImageId"]: row["PredictionString"].split()[0] for row in table}
    parts = "meta.mat", "validation_ground_truth.txt"
    if packed := content.get(f"{_DEVKIT}.tar.gz"):
        with tarfile.open(fileobj=io.BytesIO(packed)) as devkit:
            for member in devkit:
                for part in parts:
                    if member.name.endswith(part) and member.size < archives.MAX_MEMBER_BYTES:
                        content[part] = (devkit.extractfile(member) or io.BytesIO()).read()
    elif not all(part in content for part in parts):
        return {}
    from scipy.io import loadmat

    synsets = loadmat(io.BytesIO(content[parts[0]]), squeeze_me=True)["synsets"]
    names = {
        int(number): str(name) for number, name in zip(synsets["ILSVRC2012_ID"], synsets["WNID"], strict=True)
    }
    numbers = content[parts[1]].split()
    return {f"ILSVRC2012_val_{k:08d}": names[int(number)] for k, number in enumerate(numbers, 1)}
