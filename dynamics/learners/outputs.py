"""Which outputs a learner needs for some trials, and which of them each cue asks about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import label_key, matcher, natural_key
from dynamics.human.cells import parse_choices
from dynamics.human.scores import level_order, positions, unknown_name
from dynamics.tasks.task import Task

from .cells import Levels
from .sequences import Kind, Table

_NAMING = ("choices", "feedback", "target")


@dataclass(frozen=True)
class Outputs:
    """The features that a learner gives an output for."""

    features: tuple[str, ...]
    of_task: bool  # whether they are the task's own
    cues: list[str]  # in the order in which they first appear
    asked: np.ndarray  # (cue, feature) booleans
    kind: Kind
    levels: Levels | None = None  # where the trials give them

    @cached_property
    def _find(self) -> Any:
        return matcher(self.features)

    def place(self, cue: str, name: str) -> int:
        """The position of the feature that an answer to this cue names, or −1."""
        return own if cue and (own := self._find(f"{cue}: {name}")) >= 0 else self._find(name)

    def table(self, shown: pd.DataFrame, role: str, blank: float) -> Table:
        """A column of answers as values of the cued features. The others, and a blank answer's, are `blank`."""
        cue = pd.factorize(shown["cue"].to_numpy())[0]
        if self.kind in ("angle", "rating"):
            given = shown[role].to_numpy(float)[:, None]
            parts = (
                np.tile(np.hstack([np.cos(given), np.sin(given)]), len(self.features) // 2 or 1)
                if self.kind == "angle"
                else given
            )
            return Table.of(np.arange(len(cue)), np.where(self.asked[cue] & ~np.isnan(given), parts, blank))
        codes, distinct = pd.factorize(shown[role].to_numpy(), use_na_sentinel=False)
        index, pairs = pd.factorize(codes * len(self.cues) + cue)
        rows = np.full((len(pairs), len(self.features)), blank)
        for number, (code, own) in enumerate(zip(*np.divmod(pairs, len(self.cues)), strict=True)):
            names = distinct[code] if isinstance(distinct[code], tuple) else ()
            rows[number, self.asked[own] & bool(names)] = 0
            for name in names:
                if (place := self.place(self.cues[own], name)) < 0 or not self.asked[own, place]:
                    offered = np.array(self.features, object)[self.asked[own]]
                    raise unknown_name(shown, np.flatnonzero(index == number), "feature", name, offered, None)
                rows[number, place] = 1
        return Table.of(index, rows)


def outputs_for(shown: pd.DataFrame, kind: Kind, task: Task | None) -> Outputs:
    """The task's features if the trials use them, and otherwise whatever the trials' own feedback names."""
    cues = [str(cue) for cue in pd.unique(shown["cue"].to_numpy())]
    told = "feedback" in shown or "target" in shown
    if not told and (task is None or kind == "angle"):
        raise InputError(
            "A learner needs to know what people were taught. Name the column with feedback= (--feedback)"
            + ("." if kind == "angle" else ", or give the task (--task).")
        )
    if kind == "angle" or (kind == "rating" and told):
        parts = ("cos", "sin") if kind == "angle" else ("rating",)
        features = tuple(f"{cue}: {part}" if cue else part for cue in cues for part in parts)
        names = sorted(cues, key=natural_key)
        levels = (
            Levels(names, np.repeat([*map(names.index, cues)], len(parts)), False) if len(cues) > 1 else None
        )
        asked = np.repeat(np.eye(len(cues), dtype=bool), len(parts), axis=1)
        return Outputs(features, False, cues, asked, kind, levels)
    named = _named(shown, cues) if kind != "rating" else {cue: [] for cue in cues}
    if task is not None:
        own = Outputs(task.features, True, cues, np.empty(0), kind)
        if not told or any(own.place(cue, name) >= 0 for cue in cues for name in named[cue]):
            asked = np.array([_cued(task, own, cue, named[cue]) for cue in cues])
            if kind == "rating" and asked.sum(axis=1).max() > 1:
                raise InputError(
                    "A rating is of one feature. Name the column that says which with cue= (--cue)."
                )
            return Outputs(task.features, True, cues, asked, kind)
    features = tuple(f"{cue}: {name}" if cue else name for cue in cues for name in named[cue])
    asked = np.repeat(np.eye(len(cues), dtype=bool), [len(named[cue]) for cue in cues], axis=1)
    found = Outputs(features, False, cues, asked, kind)
    if "level" not in shown:
        return found
    order = level_order(shown, None)
    right = found.table(shown, "target" if "target" in shown else "feedback", 0.0)
    counts = np.zeros((len(right.rows), len(order)))
    np.add.at(counts, (right.index, positions(shown, "level", order, None)), 1)
    ranked = getattr(shown["level"].dtype, "ordered", False)
    return replace(found, levels=Levels(order, (right.rows.T @ counts).argmax(axis=1), ranked))


def _named(shown: pd.DataFrame, cues: list[str]) -> dict[str, list[str]]:
    """The answers that were given or shown under each cue, each in one spelling."""
    found: dict[str, dict[str, str]] = {cue: {} for cue in cues}
    for role in (role for role in _NAMING if role in shown):
        for cue, names in dict.fromkeys(zip(shown["cue"].to_numpy(), shown[role].to_numpy(), strict=True)):
            for name in names if isinstance(names, tuple) else ():
                found[str(cue)].setdefault(label_key(name), name)
    return {cue: sorted(names.values(), key=natural_key) for cue, names in found.items()}


def _cued(task: Task, outputs: Outputs, cue: str, answers: list[str]) -> np.ndarray:
    """A cue is a level, what some features' names begin with, or a list of features. Else its answers show them."""
    if not cue:
        return np.ones(len(task.features), bool)
    for labels in (task.levels or (), [name.rpartition(": ")[0] for name in task.features]):
        if any(members := [label_key(label) == label_key(cue) for label in labels]):
            return np.array(members)
    for names in (parse_choices(cue, task.features), answers):
        if (places := [outputs.place(cue, name) for name in names]) and min(places) >= 0:
            return np.isin(np.arange(len(task.features)), places)
    raise InputError(
        f"The cue {cue!r} names no level or feature of the task {task.name!r}, which has {listing(task.features, 12)}. "
        "Map it with rename= (--rename cue:OLD=NEW)."
    )
