"""The ANOVA of a labelled array, and its sentence for a paper."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import fits_in_memory, one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result
from dynamics.stats.repeated_measures import BETWEEN, repeated_measures

MAX_CELLS = 2_000


def anova(
    values: xr.DataArray,
    between: str | Mapping[str, Hashable] | Sequence[Hashable] | xr.DataArray | None = None,
    missing: Literal["error", "drop"] = "error",
    ss_type: Literal[2, 3] = 2,
) -> xr.Dataset:
    """Repeated-measures ANOVA, with an optional between factor.

    Parameters
    ----------
    values
        One value per participant and cell, as from `accuracy`. Every other dimension that is longer than
        one is a within factor.
    between
        Each participant's group: the name of a coordinate, a mapping or a list. By default it is the
        coordinate ``group`` if there is one, which ``read_trials(group=...)`` provides.
    missing
        "error" refuses participants with an empty cell. "drop" leaves them out, and names them in
        ``attrs["dropped"]``.
    ss_type
        The type of the sums of squares, which matters only for unequal groups: 2 as in pingouin, or 3 as in
        afex and SPSS.

    Returns
    -------
    xarray.Dataset
        Over ``effect``: ``F``, ``df1``, ``df2``, ``p``; classical ``eta2``, ``eta2_partial`` and
        ``eta2_generalised``; the Greenhouse-Geisser ``epsilon`` and ``p_corrected``; ``ss`` and
        ``ss_error``; and ``apa``, the result as text. ``attrs["apa"]`` is the whole sentence.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> table = dy.anova(dy.accuracy(trials, task))
    >>> table["effect"].values.tolist()
    ['block', 'level', 'block:level']
    """
    one_of("missing", missing, ("error", "drop"))
    one_of("ss_type", ss_type, (2, 3))
    if not isinstance(values, xr.DataArray) or "participant" not in values.dims:
        raise InputError("anova needs a DataArray with a participant dimension, as dy.accuracy returns.")
    within = [str(dim) for dim in values.dims if dim != "participant" and values.sizes[dim] > 1]
    shape = [values.sizes[dim] for dim in ("participant", *within)]
    if not within or np.prod(shape[1:]) > MAX_CELLS:
        raise InputError(
            f"anova needs from 2 to {MAX_CELLS:,} cells for each participant, not {int(np.prod(shape[1:])):,}."
        )
    fits_in_memory(32 * values.size, "this ANOVA")
    cells = np.asarray(values.variable.transpose("participant", *within, ...), float).reshape(shape)
    people = values.get_index("participant")
    factor, groups = _groups(values, between, people)
    complete = np.isfinite(cells).reshape(len(cells), -1).all(axis=1)
    if not complete.all() and missing == "error":
        raise _incomplete(values, within, cells, complete)
    codes = None if groups is None else pd.factorize(groups[complete])[0]
    needed = 2 if codes is None else codes.max(initial=0) + 2
    if complete.sum() < needed:
        raise InputError(
            f"This ANOVA needs at least {needed} participants with every cell, and has {complete.sum()}. "
            "Keep fewer blocks, with where= (--where) or .sel(block=...)."
        )
    effects, table = repeated_measures(cells[complete], codes, ss_type)
    names = [":".join(factor if axis == BETWEEN else within[axis] for axis in effect) for effect in effects]
    texts = [_apa({name: column[row] for name, column in table.items()}) for row in range(len(names))]
    dropped = [str(name) for name in people[~complete]]
    notes = [
        f"N = {complete.sum()}" + (f", after excluding {len(dropped)} with empty cells" if dropped else "")
    ]
    if codes is not None and np.ptp(np.bincount(codes)):
        notes.append(f"type {'I' * ss_type} sums of squares")
    return result(
        {name: xr.Variable("effect", column) for name, column in (table | {"apa": np.array(texts)}).items()},
        {"effect": names},
        participants=int(complete.sum()),
        dropped=dropped,
        ss_type=ss_type,
        apa=_sentence(names, texts, table, any(BETWEEN in effect for effect in effects), notes),
    )


def _groups(values: xr.DataArray, between: Any, people: pd.Index) -> tuple[str, np.ndarray | None]:
    if between is None and "group" not in values.coords:
        return "group", None
    name = between if isinstance(between, str) else "group"
    if between is None or isinstance(between, str):
        if name not in values.coords or values[name].dims != ("participant",):
            raise InputError(f"between={name!r} is not a coordinate of participant. See read_trials(group=).")
        between = values[name].values
    elif isinstance(between, xr.DataArray):
        between = between.to_series() if "participant" in between.coords else between.values
    if isinstance(between, Mapping | pd.Series):
        lookup = {str(person): group for person, group in between.items()}
        between = [lookup.get(str(person)) for person in people]
    groups = np.asarray(between, object)
    if groups.shape != people.shape:
        raise InputError(f"between must give one group for each of the {len(people)} participants.")
    if pd.isna(groups).any():
        raise InputError(f"between gives no group for the participants {listing(people[pd.isna(groups)])}.")
    return name, groups


def _incomplete(
    values: xr.DataArray, within: list[str], cells: np.ndarray, complete: np.ndarray
) -> InputError:
    person, *cell = np.argwhere(~np.isfinite(cells))[0]
    people = values.get_index("participant")
    example = ", ".join(f"{dim} {values.get_index(dim)[at]}" for dim, at in zip(within, cell, strict=True))
    ways = []
    if complete.sum() > 1:
        ways.append(f'leave them out with missing="drop" (--missing drop), which keeps {complete.sum()}')
    present = np.isfinite(cells).reshape(len(cells), cells.shape[1], -1).all(axis=2)
    shared = values.get_index(within[0])[present.all(axis=0)]
    advice = f"keep fewer {within[0]}s, with where= (--where) or .sel({within[0]}=...)"
    if len(shared) > 1:
        ways.append(f"{advice}: everyone has {listing(shared)}")
    else:
        counts = (
            f"{label}: {n}" for label, n in zip(values.get_index(within[0]), present.sum(0), strict=True)
        )
        ways.append(
            f'{advice}, and add missing="drop" (--missing drop). People by {within[0]}: {listing(counts)}'
        )
    return InputError(
        f"{np.sum(~complete)} of {len(people)} participants have an empty cell: "
        f"{listing(people[~complete], 50)}. For one, {people[person]} has no data in {example}. "
        f"To go on, {'; or '.join(ways)}."
    )


def _decimals(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def _apa(row: dict[str, Any]) -> str:
    """One effect's statistics, corrected for sphericity wherever that can matter."""
    if np.isnan(row["F"]):
        return "not testable, since nothing varies"
    corrected = row["epsilon"] < 1 - 1e-9
    dfs = [f"{row[df] * row['epsilon']:.2f}" if corrected else str(row[df]) for df in ("df1", "df2")]
    p = "p < .001" if row["p_corrected"] < 0.001 else f"p = {_decimals(row['p_corrected'])}"
    epsilon = f", ε = {_decimals(row['epsilon'])}" if corrected else ""
    return f"F({dfs[0]}, {dfs[1]}) = {row['F']:.2f}, {p}, η² = {_decimals(row['eta2'])}{epsilon}"


def _sentence(
    names: list[str], texts: list[str], table: dict[str, np.ndarray], mixed: bool, notes: list[str]
) -> str:
    clauses = []
    for name, text, p in zip(names, texts, table["p_corrected"], strict=True):
        what = f"{name.replace(':', ' × ')} interaction" if ":" in name else f"effect of {name}"
        finding = f"{'a' if p < 0.05 else 'no'} significant {what},"
        clauses.append(f"that the {what} is {text}" if np.isnan(p) else f"{finding} {text}")
    notes += ["Greenhouse-Geisser corrected"] if (table["epsilon"] < 1 - 1e-9).any() else []
    listed = "; ".join(clauses[:-1]) + ("; and " if len(clauses) > 1 else "") + clauses[-1]
    return f"A {'mixed' if mixed else 'repeated-measures'} ANOVA ({'; '.join(notes)}) showed {listed}."
