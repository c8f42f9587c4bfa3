"""Data by block, as mean responses in classes of cells, with the spans of time that they cover."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.files.labels import matcher
from dynamics.human.published import matrices_or_spectrum, read_matrices
from dynamics.human.scores import accuracy, level_masks, response_matrices
from dynamics.learners.cells import Cells, alike_cells, feature_levels
from dynamics.learners.lanes import WIDTH
from dynamics.learners.protocol import Readout
from dynamics.learners.responses.alternatives import Alternatives
from dynamics.learners.responses.pick import Pick
from dynamics.learners.responses.rule import Response
from dynamics.tasks.modes import in_order
from dynamics.tasks.task import Task

from .padding import unpadded_blocks
from .timeline import block_spans, check_even, epoch_spans

READOUTS = ("choice", "raw")
_INNER = {"matrices": ("stimulus", "feature"), "accuracy": ("level",), "singular_value": ("mode",)}


@dataclass(frozen=True, eq=False)
class Observations:
    """A unit is a participant, a run or the whole group."""

    readout: Readout
    array: xr.DataArray  # (unit, time, ...), labelled
    kind: str  # "matrices", "accuracy" or "singular_value"
    unit: str
    clock: str  # "block" or "epoch"
    units: np.ndarray  # (unit,) names
    groups: np.ndarray | None
    cells: Cells
    kept: np.ndarray | None  # the classes that the data have, if not all
    values: np.ndarray  # (unit, time, cell), 0 where missing
    counts: np.ndarray  # the same shape: how many answers each value rests on
    dispersion: float  # what the binomial log-likelihood is divided by, or 0 if the values are not counts
    spans: np.ndarray  # (unit or 1, time, 2): when each record starts and ends
    last: float  # the end of the latest span
    notes: tuple[str, ...]

    def take(self, units: np.ndarray) -> "Observations":
        own = {name: getattr(self, name)[units] for name in ("units", "values", "counts")}
        groups = None if self.groups is None else self.groups[units]
        return replace(
            self, groups=groups, spans=self.spans[units] if len(self.spans) > 1 else self.spans, **own
        )

    @property
    def scale(self) -> float:
        """The range of the values."""
        return 1.0 if self.readout.response else float(np.ptp(np.append(self.readout.task.targets, 0)))

    @cached_property
    def precisions(self) -> np.ndarray:
        """For normal errors: how much more precise each value is than one of a single cell."""
        if self.readout.response is None:
            return self.counts
        if self.kind != "singular_value":
            return self.counts / (4 * self.values * (1 - self.values) + 0.1)
        # The squared singular values add up to the squared shares, which gives the mean of p(1 − p).
        binomial = (
            sum(self.readout.picks) - np.sum(self.values**2, axis=2, keepdims=True)
        ) / self.cells.index.size
        return self.counts / (4 * binomial.clip(0, 0.25) + 0.1)

    def guess(self, cells: Cells) -> np.ndarray:
        """(class,): the mean response when all outputs are 0."""
        stimuli, features = self.readout.task.targets.shape
        values = {"sharpness": np.ones((1, 1, WIDTH)), "lapse": np.zeros((1, 1, WIDTH))}
        shares = self.readout.means(np.zeros((1, stimuli, features, WIDTH)), np.arange(stimuli), values)
        return cells.means(shares[0, ..., 0])

    @property
    def shown(self) -> tuple[np.ndarray, dict[str, Any]]:
        """(cell, level): which cells make up each level's accuracy. And the levels' labels, or the modes'."""
        if self.kind != "matrices":
            dim = _INNER[self.kind][0]
            return np.eye(self.values.shape[2]), {dim: self.array[dim].values}
        task = self.readout.task
        levels = feature_levels(task)
        members = np.moveaxis((task.targets > 0)[..., None] * levels.members, -1, 0)
        return 1.0 * (self.cells.sums(members).T > 0), {"level": levels.names}


def observe(
    data: Any,
    task: Task,
    readout: str | None,
    response: Response | None,
    lengths: Sequence[float] | None = None,
) -> Observations:
    """Check `data` against the task, and lay it out."""
    array, kind = _labelled(data, task)
    clock = "epoch" if "epoch" in array.dims else "block"
    raw = one_of("readout", readout or ("raw" if clock == "epoch" else "choice"), READOUTS) == "raw"
    unit = next((dim for dim in ("participant", "run") if dim in array.dims), "group")
    if unit == "group" and array.sizes.get("group", 1) > 1:
        raise InputError("A fit takes one group's means at a time. Choose it with .sel(group=...).")
    array = array if unit in array.dims else array.drop_vars(unit, errors="ignore").expand_dims(unit)
    if set(array.dims) != {unit, clock, *_INNER[kind]}:
        raise InputError(
            f"A fit takes (participant, block, {', '.join(_INNER[kind])}), with or without participant, and these "
            f"data have ({listing(array.dims)}). Choose one of any other dimension with .sel()."
        )
    array = array.transpose(unit, clock, *_INNER[kind])
    if array.dtype.kind not in "fiub" or np.isinf(array.values).any():
        raise InputError("The data must be finite numbers, with NaN where something is missing.")
    if len(empty := np.flatnonzero(array.isnull().values.reshape(len(array), -1).all(axis=1))):
        raise InputError(f"There are no data for {unit} {listing(array.get_index(unit)[empty])}.")
    if np.count_nonzero(array.notnull().any([dim for dim in array.dims if dim != clock])) < 2:
        raise InputError(f"A fit needs at least two {clock}s with data.")
    if "trials" in array.coords and unit == "participant":
        check_even(array["trials"].transpose(unit, clock, "stimulus").values)
    array, spans = epoch_spans(array) if clock == "epoch" else block_spans(array, lengths)
    notes: list[str] = []
    if not raw:
        array = _as_shares(array, kind, task, notes)
    rule = Readout(task) if raw else Readout(task, _rule(response, kind), _picks(array, kind, task))
    counts = _counts(array, kind) if unit == "participant" and not raw else None
    if counts is not None and kind == "accuracy":
        array = unpadded_blocks(array, notes)
    weights = array.notnull().values * (1.0 if counts is None else counts)
    sums, (cells, kept) = np.nan_to_num(array.values.astype(float)) * weights, _cells(array, kind, task)
    if kind == "matrices":
        sums, weights = cells.sums(sums), cells.sums(weights)
    values = np.divide(sums, weights, out=np.zeros(sums.shape), where=weights > 0)
    groups = array["group"].values.astype(str) if "group" in array.coords and unit == "participant" else None
    return Observations(
        rule,
        array,
        kind,
        unit,
        clock,
        array[unit].values,
        None if groups is None else np.broadcast_to(groups, len(array)),
        cells,
        kept,
        values if raw or kind == "singular_value" else values.clip(0, 1),
        np.ascontiguousarray(weights),
        0.0 if counts is None else _dispersion(rule, kind),
        spans,
        float(spans.max()),
        tuple(notes),
    )


def _labelled(data: Any, task: Task) -> tuple[xr.DataArray, str]:
    if isinstance(data, str | os.PathLike):
        data = read_matrices(data, task)
    elif isinstance(data, pd.DataFrame):
        data = response_matrices(data, task) if "choices" in data else accuracy(data, task)
    elif isinstance(data, xr.Dataset):
        name = next((name for name in ("output", "response", "accuracy", "mean") if name in data), None)
        data = data[name] if name else matrices_or_spectrum(data)
    if isinstance(data, xr.DataArray) and "feature" not in data.dims:
        if "level" in data.dims:
            return data, "accuracy"
        if "mode" in data.dims and data.name != "mode_strength":
            if data.sizes["mode"] > min(task.targets.shape) or (data < 0).any():
                raise InputError(f"The task allows {min(task.targets.shape)} singular values, none negative.")
            return data, "singular_value"
        raise InputError(
            f"A fit takes response matrices, accuracy or singular values, not {data.name or 'an array'} "
            f"over ({listing(data.dims)})."
        )
    return in_order(data, task.stimuli, task.features), "matrices"


def _rule(response: Response | None, kind: str) -> Response:
    if (
        response is None
        or isinstance(response, Pick)
        or (isinstance(response, Alternatives) and kind == "accuracy")
    ):
        return response or Pick()
    raise InputError(
        f'A fit by block to {kind.replace("_", " ")} cannot use {response!r}. Use by="trial" (--by trial).'
    )


def _as_shares(array: xr.DataArray, kind: str, task: Task, notes: list[str]) -> xr.DataArray:
    """Papers divide the matrix by the number of stimuli, as in Σyx. The number of picks shows when that was done."""
    (count, features), largest = task.targets.shape, float(array.max())
    if kind == "matrices":
        totals = array.sum("feature", skipna=False)
        near = [float(abs(one - one.round().clip(min=1)).mean()) < 0.15 for one in (totals, count * totals)]
        divided = count > 1 and largest * count <= 1.01 and near == [False, True]
    else:
        least = np.linalg.norm((task.targets > 0).sum(axis=1)) / np.sqrt(features)  # that of guessing
        divided = kind == "singular_value" and largest < 0.9 * least <= largest * count
    if divided:
        notes.append(
            f"The values are on the scale of 1/P, and were multiplied by the number of stimuli, {count}."
        )
    return array.copy(data=array.values * count) if divided else array


def _picks(array: xr.DataArray, kind: str, task: Task) -> tuple[int, ...]:
    """How many features are chosen for each stimulus: what the data show, or else how many are true."""
    advice = 'Compare outputs directly with readout="raw" (--readout raw).'
    if kind != "singular_value" and ((array < -1e-9) | (array > 1.01)).any():
        raise InputError(f"The choice readout needs shares from 0 to 1, and these data go beyond. {advice}")
    if kind != "matrices":
        return tuple((task.targets > 0).sum(axis=1).tolist())
    totals = array.values.sum(axis=-1).reshape(-1, len(task.stimuli))
    usual = np.nan_to_num(pd.DataFrame(totals).median().to_numpy(), nan=1).round()
    if np.nanmean(np.abs(totals - usual)) > 0.15 or not usual.any():
        raise InputError(
            "The choice readout needs a fixed number of picks for each stimulus, and here it goes from "
            f'{np.nanmin(totals):.2g} to {np.nanmax(totals):.2g}. Fit the trials with by="trial" (--by trial). {advice}'
        )
    return tuple(usual.astype(int).tolist())


def _counts(array: xr.DataArray, kind: str) -> np.ndarray | None:
    """How many answers each share rests on: as recorded, or the least number that makes every share a count."""
    for name in {"trials", "answers"} & set(array.coords):
        return array[name].broadcast_like(array).transpose(*array.dims).values.astype(float)
    if kind == "singular_value":
        return None
    columns = array.values.reshape(-1, array.shape[-1] if kind == "accuracy" else 1).T
    shares, tried = [np.unique(column[np.isfinite(column)]) for column in columns], np.arange(1, 65)
    whole: Any = np.array(
        [[np.allclose(own * n, (own * n).round(), atol=1e-6) for n in tried] for own in shares]
    )
    return tried[whole.argmax(axis=1)] * np.ones(array.shape) if whole.any(axis=1).all() else None


def _dispersion(readout: Readout, kind: str) -> float:
    """With a fixed number of picks, one feature's answer follows from the others'. Of two features, that is half."""
    picks, features = np.mean(readout.picks), len(readout.task.features)
    return 1 + 1 / max(1, 4 * picks * (1 - picks / features) - 1) if kind == "matrices" else 1.0


def _cells(array: xr.DataArray, kind: str, task: Task) -> tuple[Cells, np.ndarray | None]:
    if kind != "accuracy":
        return alike_cells(task), None
    levels, masks = level_masks(task)
    labels = array["level"].values.tolist() if "level" in array.coords else levels
    places = [0] if len(labels) == len(levels) == 1 else [*map(matcher(levels), labels)]
    if (
        min(places) < 0
        or len(places) != array.sizes["level"]
        or not masks[..., places].any(axis=(0, 1)).all()
    ):
        raise InputError(
            f"The accuracy has the levels {listing(array['level'].values)}, and the task {task.name!r} has "
            f"{listing(levels)}. Give the task these levels with levels= (--levels)."
        )
    classes, index = np.unique(
        np.where(masks.any(axis=2), masks.argmax(axis=2), len(levels)), return_inverse=True
    )
    return Cells(index.reshape(task.targets.shape)), np.searchsorted(classes, places)
