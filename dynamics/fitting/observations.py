"""Whatever `fit` is given, as one table of values with weights and the spans of time they cover."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.files.labels import matcher
from dynamics.human.published import matrices_or_spectrum, read_matrices
from dynamics.human.scores import accuracy, level_masks, response_matrices
from dynamics.human.trials import as_trials
from dynamics.tasks.modes import in_order
from dynamics.tasks.task import Task, check_task

READOUTS = ("choice", "raw")
MAX_BLOCKS = 200
MAX_RECORDS = 48
MIN_PARTICIPANTS = 4  # for any test across people


@dataclass(frozen=True)
class Observations:
    """Data in the form that the models take. A unit is a participant, a run or the whole group."""

    task: Task
    array: xr.DataArray  # (unit, time, ...), labelled
    kind: str  # "matrices", "accuracy" or "singular_value"
    values: np.ndarray  # (unit, time × cell), 0 where missing
    weights: np.ndarray  # the same shape: how many answers each value rests on
    spans: np.ndarray  # (2, time): when each record starts and ends, in blocks or epochs
    picks: tuple[int, ...] | None  # by stimulus, for the choice readout
    to_levels: np.ndarray | None  # (stimulus × feature, level), for accuracy

    @property
    def clock(self) -> str:
        return str(self.array.dims[1])

    @property
    def individuals(self) -> bool:
        """Whether the units are people who each have a speed of their own."""
        return self.array.dims[0] == "participant" and self.kind != "singular_value"

    @property
    def readout(self) -> str:
        return "raw" if self.picks is None else "choice"

    @cached_property
    def stagnant(self) -> bool:
        """Whether a one-sided t test at 1% fails to show that four or more people move towards the targets."""
        people = len(self.values)
        if not self.individuals or people < MIN_PARTICIPANTS:
            return False
        weights, values = (
            part.reshape(people, self.spans.shape[1], -1) for part in (self.weights, self.values)
        )
        goal = 1.0 if self.kind == "accuracy" else (self.task.targets - self.task.targets.mean()).ravel()
        clock = np.log1p(self.spans[0])[:, None]
        centre = np.sum(weights * clock, axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
        trends = np.sum(weights * (clock - centre[:, None]) * values * goal, axis=(1, 2)) / weights.sum(
            axis=(1, 2)
        )
        return bool(trends.mean() <= stdtrit(people - 1, 0.99) * trends.std(ddof=1) / np.sqrt(people) + 1e-12)

    def cells(self, shares: np.ndarray) -> np.ndarray:
        """The part of a model's (..., stimulus, feature) values that the data show: (..., cell)."""
        flat = shares.reshape(*shares.shape[:-2], -1)
        return flat if self.to_levels is None else flat @ self.to_levels.astype(flat.dtype)


def observe(data: Any, task: Task, readout: str | None) -> Observations:
    """Check `data` against the task, and lay it out."""
    array, kind = _labelled(data, check_task(task))
    clock = "epoch" if "epoch" in array.dims else "block"
    readout = one_of("readout", readout or ("raw" if clock == "epoch" else "choice"), READOUTS)
    unit = next((dim for dim in ("participant", "run") if dim in array.dims), "group")
    inner = {"matrices": ("stimulus", "feature"), "accuracy": ("level",), "singular_value": ("mode",)}[kind]
    array = array if unit in array.dims else array.drop_vars(unit, errors="ignore").expand_dims(unit)
    if set(array.dims) != {unit, clock, *inner}:
        raise InputError(
            f"A fit takes (participant, block, {', '.join(inner)}), with or without participant, and these "
            f"data have ({listing(array.dims)}). Choose one of any other dimension with .sel()."
        )
    array = array.transpose(unit, clock, *inner)
    if array.dtype.kind not in "fiub" or np.isinf(array.values).any():
        raise InputError("The data must be finite numbers, with NaN where something is missing.")
    array, spans = _epochs(array) if clock == "epoch" else _blocks(array)
    counts = next((array[name] for name in ("trials", "answers") if name in array.coords), xr.DataArray(1.0))
    weights = (array.notnull() * counts).transpose(*array.dims).values.astype(float)
    if len(empty := np.flatnonzero(~weights.reshape(len(weights), -1).any(axis=1))):
        raise InputError(f"There are no data for {unit} {listing(array.get_index(unit)[empty])}.")
    if np.count_nonzero(weights.reshape(*weights.shape[:2], -1).any(axis=(0, 2))) < 2:
        raise InputError(f"A fit needs at least two {clock}s with data.")
    return Observations(
        task,
        array,
        kind,
        np.nan_to_num(array.values.astype(float)).reshape(len(array), -1),
        weights.reshape(len(array), -1),
        spans,
        _picks(array, kind, task) if readout == "choice" else None,
        _to_levels(array, task) if kind == "accuracy" else None,
    )


def _labelled(data: Any, task: Task) -> tuple[xr.DataArray, str]:
    if isinstance(data, str | os.PathLike):
        data = read_matrices(data, task)
    elif isinstance(data, pd.DataFrame):
        trials = as_trials(data, task)
        data = response_matrices(trials, task) if "choices" in trials else accuracy(trials, task)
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


def _blocks(array: xr.DataArray) -> tuple[xr.DataArray, np.ndarray]:
    """Learning starts with the first block. A gap in their numbers is a block that went unrecorded."""
    if array.sizes["block"] > MAX_BLOCKS:
        raise InputError(f"A fit takes up to {MAX_BLOCKS} blocks, not {array.sizes['block']:,}. Merge some.")
    if "block" not in array.coords:
        array = array.assign_coords(block=np.arange(1, array.sizes["block"] + 1))
    starts = np.arange(array.sizes["block"], dtype=float)
    if array["block"].dtype.kind in "iuf" and len(starts) > 1:
        array = array.sortby("block")
        labels = array["block"].values
        if not (steps := np.diff(labels)).all():
            raise InputError("The data have the same block twice.")
        counted = (labels - labels[0]) / steps.min()
        if np.allclose(counted, counted.round()) and counted[-1] < 3 * len(labels):
            starts = counted
    return array, np.array([starts, starts + 1])


def _epochs(array: xr.DataArray) -> tuple[xr.DataArray, np.ndarray]:
    """A network is seen at moments. Of a long record, evenly spaced ones carry all that a fit can use."""
    array = array.sortby("epoch") if "epoch" in array.coords else array
    kept = np.unique(np.linspace(0, array.sizes["epoch"] - 1, MAX_RECORDS).round().astype(int))
    epochs = np.asarray(array["epoch"].values[kept], float)
    return array.isel(epoch=kept).assign_coords(epoch=array["epoch"].values[kept]), np.array([epochs, epochs])


def _picks(array: xr.DataArray, kind: str, task: Task) -> tuple[int, ...]:
    """How many features are chosen for each stimulus: what the data show, or else how many are true."""
    advice = 'Compare outputs directly with readout="raw" (--readout raw).'
    if kind != "singular_value" and ((array < -1e-9) | (array > 1 + 1e-9)).any():
        raise InputError(f"The choice readout needs shares from 0 to 1, and these data go beyond. {advice}")
    if kind != "matrices":
        return tuple((task.targets > 0).sum(axis=1).tolist())
    totals = array.values.sum(axis=-1).reshape(-1, len(task.stimuli))
    usual = np.nan_to_num(pd.DataFrame(totals).median().to_numpy(), nan=1).round()
    if np.nanmean(np.abs(totals - usual)) > 0.15 or not usual.any():
        raise InputError(
            "The choice readout needs a fixed number of picks for each stimulus, and here it goes from "
            f"{np.nanmin(totals):.2g} to {np.nanmax(totals):.2g}. {advice}"
        )
    return tuple(usual.astype(int).tolist())


def _to_levels(array: xr.DataArray, task: Task) -> np.ndarray:
    levels, masks = level_masks(task)
    labels = array["level"].values.tolist() if "level" in array.coords else levels
    places = [0] if len(labels) == len(levels) == 1 else [*map(matcher(levels), labels)]
    if min(places) < 0 or len(places) != array.sizes["level"]:
        raise InputError(
            f"The accuracy has the levels {listing(array['level'].values)}, and the task {task.name!r} has "
            f"{listing(levels)}. Give the task these levels with levels= (--levels)."
        )
    masks = masks.reshape(-1, len(levels))[:, places]
    return masks / np.maximum(masks.sum(axis=0), 1)
