"""Pick the few labelled images on which a recorder evaluates a network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

from dynamics.core.errors import InputError, listing
from dynamics.tasks.task import Task


def class_order(data: Any, task: Task) -> np.ndarray:
    """The stimulus of each class number: by name if the data set names its classes as the task does."""
    names = _class_names(data)
    place = {name: number for number, name in enumerate(task.stimuli)}
    if not place.keys() & set(names):
        return np.arange(len(place))
    if odd := sorted(place.keys() ^ set(names)):
        raise InputError(
            f"The data's classes must be the task's stimuli, and only one of them has {listing(odd)}."
        )
    return np.array([place[name] for name in names])


def pick_images(data: Any, task: Task, order: np.ndarray, per_class: int) -> tuple[Tensor, Tensor]:
    """The first `per_class` images of each class, and their stimulus numbers."""
    place: dict[Any, int] = {name: number for number, name in enumerate(task.stimuli)}
    place |= enumerate(order.tolist())
    counts, images, stimuli = np.zeros(len(order), int), [], []
    with torch.random.fork_rng(devices=[]):  # loaders and augmentations draw from the caller's stream
        for image, label in _examples(data, per_class):
            key = label.tolist() if hasattr(label, "tolist") else label
            if not isinstance(key, str | int | float) or key not in place:
                raise InputError(
                    f"A label must be a class number from 0 to {len(order) - 1} or a stimulus name, not {key!r}."
                )
            if not isinstance(image, Tensor | np.ndarray):
                raise InputError(f"Images must be tensors that the model takes, not {type(image).__name__}.")
            if counts[place[key]] < per_class:
                counts[place[key]] += 1
                images.append(torch.as_tensor(image).detach().clone())
                stimuli.append(place[key])
                if len(images) == per_class * len(order):
                    break
    if not counts.all():
        raise InputError(f"data has no image of {listing(np.array(task.stimuli)[counts == 0])}.")
    return torch.stack(images), torch.tensor(stimuli)


def _class_names(data: Any) -> list[str]:
    """The ``classes`` of a data set, through any loaders, subsets and concatenations around it."""
    if hasattr(data, "classes"):
        return [str(name) for name in data.classes]
    parts = [data.dataset] if hasattr(data, "dataset") else getattr(data, "datasets", [])
    named = [names for part in parts if (names := _class_names(part))]
    if any(names != named[0] for names in named):
        raise InputError(
            "The joined data sets number their classes differently, so a label has no one meaning."
        )
    return named[0] if named else []


def _labels(data: Any) -> np.ndarray | None:
    """torchvision's list of labels, which spares loading every image."""
    if isinstance(data, Subset):
        known = _labels(data.dataset)
        return None if known is None else known[np.asarray(data.indices)]
    known = getattr(data, "targets", None)
    return np.asarray(known) if known is not None and np.ndim(known) == 1 else None


def _examples(data: Any, per_class: int) -> Iterator[tuple[Any, Any]]:
    if isinstance(data, DataLoader):
        data = data.dataset  # running the loader would move its own generator on
    if isinstance(data, IterableDataset):
        yield from (example[:2] for example in data)
    elif isinstance(data, Dataset):
        positions: Any = range(len(data))  # type: ignore[arg-type]
        if (known := _labels(data)) is not None:
            positions = np.concatenate(
                [np.flatnonzero(np.equal(known, k))[:per_class] for k in np.unique(known)]
            )
        yield from (data[int(position)][:2] for position in positions)
    elif isinstance(data, tuple | list) and len(data) >= 2 and len(data[0]) == len(data[1]):
        yield from zip(data[0], data[1], strict=True)
    else:
        raise InputError("data must be a Dataset, a DataLoader, or a pair (images, labels) of one length.")
