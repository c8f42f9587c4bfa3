"""Inputs paired with targets, and their names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import finite_array, fits_in_memory
from dynamics.core.errors import InputError, listing
from dynamics.files.labels import BLANKS, SPREADSHEET_ERRORS, label_key, matcher, unified

Level = int | str
_NO_LEVEL = (BLANKS | SPREADSHEET_ERRORS) - {"none"}


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Task:
    """What is learned: a target for each input.

    Parameters
    ----------
    inputs
        (stimulus, input) array or DataFrame, white or not. None gives each stimulus its own input unit.
    targets
        (stimulus, feature) array or DataFrame. The rows of two DataFrames are matched by label.
    stimuli, features, input_names
        Names, which travel into every result. By default they are the DataFrames' labels, or count from 1.
    levels
        Each feature's level in a hierarchy: a list with one per feature, a mapping from feature to level,
        or a mapping from level to its features. Numbered levels count from the top. Named levels are
        ordered by how many stimuli share their features.
    name
        What reports call the task.
    triples
        Rows of stimulus positions (probe, shape match, colour match), for ``record=["shape_bias"]``.
    mask
        (stimulus, feature) booleans. An entry that is False gives no error, and its target is kept as 0.
        A numpy masked array of targets sets it too.
    summary
        What a reader understood of the file that the task came from.

    Examples
    --------
    >>> dy.Task(None, [[1, 0, 1], [0, 1, 1]], stimuli=["canary", "salmon"], features=["fly", "swim", "grow"])
    <Task 'task': 2 stimuli, 2 inputs, 3 features>
    """

    inputs: np.ndarray
    targets: np.ndarray
    stimuli: tuple[str, ...]
    features: tuple[str, ...]
    input_names: tuple[str, ...]
    levels: tuple[Level, ...] | None
    name: str
    triples: np.ndarray | None
    mask: np.ndarray | None
    summary: str

    def __init__(
        self,
        inputs: Any,
        targets: Any,
        *,
        stimuli: Sequence[object] | None = None,
        features: Sequence[object] | None = None,
        input_names: Sequence[object] | None = None,
        levels: Any = None,
        name: str = "task",
        triples: Any = None,
        mask: Any = None,
        summary: str = "",
    ) -> None:
        inputs, targets = _frame(inputs), _frame(targets)
        if isinstance(inputs, pd.DataFrame) and isinstance(targets, pd.DataFrame):
            inputs = _in_order(inputs, targets.index)
        y, observed = _observed(targets, mask)
        if inputs is None:
            fits_in_memory(32 * len(y) ** 2, f"one input unit for each of {len(y):,} stimuli")
        x = np.eye(len(y)) if inputs is None else _matrix("inputs", inputs)
        x.flags.writeable = False
        if len(x) != len(y):
            raise InputError(
                f"inputs has {len(x)} rows and targets has {len(y)}: each needs one per stimulus."
            )
        rows = targets if isinstance(targets, pd.DataFrame) else inputs
        stimuli = _names("stimuli", stimuli, getattr(rows, "index", None), len(y))
        features = _names("features", features, getattr(targets, "columns", None), y.shape[1])
        own = pd.Index(stimuli) if inputs is None else getattr(inputs, "columns", None)
        self.__dict__.update(
            inputs=x,
            targets=y,
            stimuli=stimuli,
            features=features,
            input_names=_names("input_names", input_names, own, x.shape[1]),
            levels=None if levels is None else _levels(levels, features),
            name=str(name),
            triples=None if triples is None else _triples(triples, len(y)),
            mask=observed,
            summary=summary,
        )

    def __repr__(self) -> str:
        sizes = f"{len(self.stimuli)} stimuli, {len(self.input_names)} inputs, {len(self.features)} features"
        return f"<Task {self.name!r}: {sizes}>"

    @cached_property
    def correlation(self) -> np.ndarray:
        """Σyx, (feature, input): the mean over stimuli of y xᵀ."""
        return self.targets.T @ self.inputs / len(self.inputs)

    @cached_property
    def one_hot(self) -> bool:
        """Whether the inputs are the identity matrix."""
        x = self.inputs
        return bool(len(x) == x.shape[1] == np.count_nonzero(x) and (x.diagonal() == 1).all())

    @cached_property
    def level_names(self) -> tuple[Level, ...]:
        """The distinct levels, top first. Empty without levels."""
        names = list(dict.fromkeys(self.levels or ()))
        if all(isinstance(name, int) for name in names):
            return tuple(sorted(names))
        breadth = (self.targets != 0).sum(axis=0)
        return tuple(sorted(names, key=lambda name: -breadth[np.array(self.levels) == name].mean()))

    @cached_property
    def coords(self) -> dict[str, Any]:
        """The task's names as xarray coordinates."""
        coords: dict[str, Any] = {"stimulus": np.array(self.stimuli), "feature": np.array(self.features)}
        if self.levels is not None:
            coords |= {
                "level": np.array(self.level_names),
                "feature_level": ("feature", np.array(self.levels)),
            }
        return coords


def check_task(task: object) -> Task:
    """Return `task`, which must be a Task."""
    if not isinstance(task, Task):
        raise InputError(
            f"task must be a Task, not a {type(task).__name__}. See read_task and dynamics.tasks."
        )
    return task


def _frame(values: Any) -> Any:
    return values.to_frame() if isinstance(values, pd.Series) else values


def _in_order(inputs: pd.DataFrame, order: pd.Index) -> pd.DataFrame:
    if inputs.index.equals(order):
        return inputs
    if len(unmatched := inputs.index.symmetric_difference(order, sort=False)):
        raise InputError(
            f"inputs and targets must name the same stimuli, and only one has {listing(unmatched)}."
        )
    if inputs.index.has_duplicates:
        raise InputError(f"inputs repeats the stimuli {listing(inputs.index[inputs.index.duplicated()])}.")
    return inputs.loc[order]


def _matrix(name: str, values: Any) -> np.ndarray:
    if isinstance(values, pd.DataFrame) and len(gaps := np.argwhere(values.isna().to_numpy())):
        cells = (f"({values.index[row]}, {values.columns[column]})" for row, column in gaps)
        raise InputError(f"{name} has missing values (NaN) at {listing(cells)}.")
    array = finite_array(name, values)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{name} must have one row per stimulus and a column or more, not shape {array.shape}."
        )
    return array.reshape(len(array), -1)


def _observed(targets: Any, mask: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The targets, with 0 for each masked one, and the mask if it hides anything."""
    if mask is None and not np.ma.isMaskedArray(targets):
        return _matrix("targets", targets), None
    if isinstance(mask, pd.DataFrame) and isinstance(targets, pd.DataFrame):
        mask = mask.reindex(index=targets.index, columns=targets.columns)
    seen = np.ones(np.shape(targets)) if mask is None else finite_array("mask", mask)
    if seen.shape != np.shape(targets) or not np.isin(seen, (0, 1)).all():
        raise InputError(f"mask must be true or false for each target, in the shape {np.shape(targets)}.")
    seen = (seen > 0) & ~np.ma.getmaskarray(targets)
    if not seen.any():
        raise InputError("The mask hides every target. It must be True where a target is observed.")
    y = _matrix("targets", np.where(seen, np.ma.getdata(targets), 0))
    seen.flags.writeable = False
    return y, None if seen.all() else seen.reshape(y.shape)


def _names(kind: str, given: Any, labels: Any, count: int) -> tuple[str, ...]:
    if given is None:
        given = labels if isinstance(labels, pd.Index) else range(1, count + 1)
    names = tuple(" ".join(map(str, name)) if isinstance(name, tuple | list) else str(name) for name in given)
    if len(names) != count:
        raise InputError(f"{kind} has {len(names)} names, where {count} are needed.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"The names of {kind} must differ, and these repeat: {listing(repeated)}.")
    return names


def _levels(levels: Any, features: tuple[str, ...]) -> tuple[Level, ...]:
    if isinstance(levels, Mapping | pd.Series):
        pairs = list(levels.items())
        if all(np.ndim(members) == 1 for _, members in pairs):
            pairs = [(feature, level) for level, members in pairs for feature in members]
        find = matcher(features)
        if unknown := sorted(str(feature) for feature, _ in pairs if find(feature) < 0):
            raise InputError(f"levels names features that the task lacks: {listing(unknown)}.")
        lookup = {features[find(feature)]: level for feature, level in pairs}
        if missing := [feature for feature in features if feature not in lookup]:
            raise InputError(f"levels gives no level for {listing(missing)}.")
        if len({(find(feature), label_key(level)) for feature, level in pairs}) > len(lookup):
            raise InputError("levels gives a feature more than once.")
        levels = [lookup[feature] for feature in features]
    if np.ndim(levels) != 1 or len(levels) != len(features):
        raise InputError(f"levels must give one level for each of the {len(features)} features.")
    texts = unified([str(level) for level in levels])[0].astype(object).tolist()
    values = pd.to_numeric(pd.Series(map(label_key, texts)), errors="coerce")
    if missing := [
        feature for feature, text in zip(features, texts, strict=True) if label_key(text) in _NO_LEVEL
    ]:
        raise InputError(f"levels gives no level for {listing(missing)}.")
    return tuple(map(int, values)) if (values % 1 == 0).all() else tuple(texts)


def _triples(triples: Any, stimuli: int) -> np.ndarray:
    array = finite_array("triples", triples)
    if array.ndim != 2 or array.shape[1] != 3 or not array.size or not np.isin(array, range(stimuli)).all():
        raise InputError(f"triples must be rows of three stimulus positions, each from 0 to {stimuli - 1}.")
    return array.astype(int)
