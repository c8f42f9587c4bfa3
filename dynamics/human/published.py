"""A group's published results from a file: matrices by block, their U, S and V, or singular values."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, check_archive, existing_file
from dynamics.core.storage import load
from dynamics.files.decimals import numbers
from dynamics.files.labels import each_distinct, matcher, name_key, unified
from dynamics.files.sizes import MAX_TABLE_BYTES
from dynamics.files.tables import find_column, has_column, read_table
from dynamics.tasks.modes import in_order
from dynamics.tasks.task import Task, check_task

from .blocks import ordered_blocks
from .cells import filled
from .rows import wanted_rows

ARRAYS = (".nc", ".npy", ".npz")
VALUES = ("value", "response", "group_response", "mean", "mean_output", "output", "share", "proportion")
HEADER = ("block", "stimulus", "feature", "mode", "matrix", "label", "singular_value", *VALUES)
MAX_GROUP_BYTES = 10**7
_TRIAL_COLUMNS = ("participant", "choice", "correct", "error", "angle", "rating")
_NUMBERED = re.compile(r"(s|sv|mode|singular value) ?(\d+)")
_LAYOUTS = (
    "A group's results need block, stimulus and either feature and value or a column for each feature; "
    "or block, mode and singular_value; or block, s1, s2 and so on; or block, matrix, mode, label and value."
)


def read_matrices(
    path: PathLike,
    task: Task,
    *,
    block: str = "block",
    stimulus: str = "stimulus",
    value: str | None = None,
    where: Mapping[str, object] | None = None,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> xr.DataArray:
    """Read a group's results by block, for `fit`.

    Parameters
    ----------
    path
        A table with the column ``block`` and then: ``stimulus``, ``feature``, ``value``; or ``stimulus``
        and a column per feature; or ``mode``, ``singular_value``; or ``s1``, ``s2`` and so on; or
        ``matrix`` (U, S or V), ``mode``, ``label`` (U's feature or V's stimulus), ``value``. Also a result
        in ``.nc``, a ``.npy`` of matrices or singular values, or an ``.npz`` with U, S and V (or Vt).
    task
        Names the stimuli and features.
    block, stimulus, value
        Those columns, if they have other names.
    where
        Keep the rows where each column has this value.
    sheet, decimal, encoding
        As for `read_task`.

    Returns
    -------
    xarray.DataArray
        ``response(block, stimulus, feature)``, or ``singular_value(block, mode)`` if the file does not
        determine the matrices.

    Examples
    --------
    >>> _ = Path("spectrum.csv").write_text("block,s1,s2\\n1,1.9,0.4\\n8,2.6,1.7\\n")
    >>> dy.read_matrices("spectrum.csv", dy.tasks.hierarchy()).sel(block=8).values.tolist()
    [2.6, 1.7]
    """
    file, task = existing_file(path), check_task(task)
    if file.suffix.lower() in ARRAYS:
        found = _stored(file)
    else:
        table = read_table(file, [block, stimulus, *HEADER, *task.features], sheet=sheet, encoding=encoding)
        table = table[np.all([np.ones(len(table), bool), *wanted_rows(table, where).values()], axis=0)]
        if table.empty:
            raise InputError(f"{file} has no row that meets where={where!r}.")
        found = _from_table(table, task, find_column(table, block), stimulus, value, decimal)
    if "feature" in found.dims:
        found = in_order(found, task.stimuli, task.features).rename("response")
    if "block" in found.dims and "block" not in found.coords:
        found = found.assign_coords(block=np.arange(1, found.sizes["block"] + 1))
    return found


def holds_group_results(path: Path, sheet: str | None, encoding: str | None) -> bool:
    """Whether a file is for `read_matrices`: an array, or a short table that names no people or answers."""
    if not path.is_file() or path.suffix.lower() in ARRAYS:
        return path.is_file()
    if path.stat().st_size > MAX_GROUP_BYTES:
        return False
    table = read_table(path, [*HEADER, *_TRIAL_COLUMNS], sheet=sheet, encoding=encoding)
    names = {name_key(name) for name in table.columns}
    if any(name.startswith(_TRIAL_COLUMNS) for name in names):
        return False
    return bool(names & {"stimulus", "feature", "mode"}) or any(map(_NUMBERED.fullmatch, names))


def matrices_or_spectrum(svd: xr.Dataset) -> xr.DataArray:
    """The matrices that a whole SVD determines, or else its singular values."""
    if "group_response" in svd:
        return svd["group_response"]
    if "singular_value" not in svd:
        raise InputError(
            "A fit needs output, response, accuracy, or singular_value with or without u and v. "
            f"These data have {listing(svd.data_vars)}."
        )
    if {"u", "v"} <= set(svd) and svd.sizes["mode"] >= min(svd.sizes["stimulus"], svd.sizes["feature"]):
        return xr.dot(svd["u"], svd["singular_value"], svd["v"], dim="mode").rename("response")
    return svd["singular_value"]


def _stored(file: Path) -> xr.DataArray:
    if file.suffix.lower() == ".nc":
        data = load(file)
        if isinstance(data, xr.DataArray):
            return data
        name = next((name for name in ("response", "output") if name in data), None)
        return data[name] if name else matrices_or_spectrum(data)
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                check_archive(archive, MAX_TABLE_BYTES)
            with np.load(file, allow_pickle=False) as stored:
                arrays = {name.lower(): stored[name].astype(float) for name in stored}
        else:
            arrays = {"": np.array(np.load(file, allow_pickle=False, mmap_mode="r"), float)}
        if len(arrays) == 1:
            (values,) = arrays.values()
            if values.ndim == 2:
                return xr.DataArray(values, dims=("block", "mode"), name="singular_value")
            return xr.DataArray(values, dims=("block", "stimulus", "feature"))
        (v,) = (
            arrays[name].mT if name != "v" else arrays[name] for name in ("v", "vt", "vh") if name in arrays
        )
        modes = arrays["s"].shape[-1]
        parts = {
            "u": (("block", "feature", "mode"), arrays["u"][..., :modes]),
            "singular_value": (("block", "mode"), arrays["s"]),
            "v": (("block", "stimulus", "mode"), v[..., :modes]),
        }
        return matrices_or_spectrum(xr.Dataset(parts))
    except (ValueError, TypeError, KeyError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file} must hold one array, (block, stimulus, feature) or (block, mode), or else U(block, "
            f"feature, mode), S(block, mode) and V(block, stimulus, mode): {error}"
        ) from None


def _from_table(
    table: pd.DataFrame, task: Task, block: str, stimulus: str, value: str | None, decimal: str | None
) -> xr.DataArray:
    source = table.attrs["source"]
    if len(blank := table.index[~filled(table[block].to_numpy())]):
        raise InputError(f"{source} has no block in row {listing(blank)}.")
    blocks = pd.Categorical(ordered_blocks(np.asarray(unified(table[block])[0])))
    values = [find_column(table, name) for name in (*VALUES, "singular_value") if has_column(table, name)]
    if value is None and len(values) > 1:
        raise InputError(
            f"{source}: which of {listing(values)} holds the values? Say so with value= (--value)."
        )
    value = next(iter(values), None) if value is None else find_column(table, value)
    numbered = {int(match[2]): name for name in table if (match := _NUMBERED.fullmatch(name_key(name)))}

    def gather(rows: pd.DataFrame, keys: dict[str, tuple[str, Any]], columns: Any) -> xr.DataArray:
        """Lay `columns` out by block and by each dimension's (column, labels). Every cell must occur once."""
        places = [blocks.codes[table.index.get_indexer(rows.index)]]
        for dimension, (column, labels) in keys.items():
            cells = rows[find_column(table, column)]
            numbers_only = [str(number) for number in range(1, len(labels) + 1)]
            by_number = set(cells) == set(numbers_only) and not set(cells) & set(map(str, labels))
            places.append(each_distinct(cells, matcher(numbers_only if by_number else labels), int))
            if len(bad := cells[places[-1] < 0]):
                raise InputError(
                    f"{source}, row {bad.index[0]}: {bad.iat[0]!r} is not a {dimension} of the task "
                    f"{task.name!r}, which has {listing(labels, 12)}."
                )
        coords = {"block": list(blocks.categories)} | {
            name: list(labels) for name, (_, labels) in keys.items()
        }
        shape = [len(labels) for labels in coords.values()]
        if len(twice := rows.index[pd.Series(np.ravel_multi_index(places, shape)).duplicated().to_numpy()]):
            raise InputError(
                f"{source}, row {twice[0]} repeats a {' and '.join(coords)}. If rows are trials, name the "
                "participant column (--participant). Otherwise choose one set with where= (--where)."
            )
        values = numbers(rows[columns], decimal) if len(rows) else np.empty(0)
        array = np.full((*shape, *values.shape[1:]), np.nan)
        array[tuple(places)] = values
        if len(gaps := np.argwhere(np.isnan(array))):
            cell = (
                f"{name} {labels[at]}" for (name, labels), at in zip(coords.items(), gaps[0], strict=False)
            )
            raise InputError(f"{source} has no value for {', '.join(cell)}.")
        return xr.DataArray(array, coords, (*coords, *["column"] * (values.ndim - 1)))

    if has_column(table, stimulus) and has_column(table, "feature") and value:
        return gather(
            table, {"stimulus": (stimulus, task.stimuli), "feature": ("feature", task.features)}, value
        )
    if has_column(table, stimulus) and all(has_column(table, name) for name in task.features):
        columns = [find_column(table, name) for name in task.features]
        return gather(table, {"stimulus": (stimulus, task.stimuli)}, columns).rename(column="feature")
    if has_column(table, "mode") and value:
        listed = np.unique(numbers(table[find_column(table, "mode")])).astype(int).tolist()
        modes = {"mode": ("mode", listed)}
        if not has_column(table, "matrix"):
            found = gather(table, modes, value).rename("singular_value")
        else:
            kinds = table[find_column(table, "matrix")].str.upper()
            if len(bad := kinds[~kinds.isin(["U", "S", "V"])]):
                raise InputError(
                    f"{source}, row {bad.index[0]}: matrix must be U, S or V, not {bad.iat[0]!r}."
                )
            parts = {"singular_value": gather(table[kinds == "S"], modes, value)}
            for name, dimension, labels in (("u", "feature", task.features), ("v", "stimulus", task.stimuli)):
                if (rows := kinds == name.upper()).any():
                    parts[name] = gather(table[rows], {dimension: ("label", labels), **modes}, value)
            found = matrices_or_spectrum(xr.Dataset(parts))
    elif numbered:
        listed = sorted(numbered)
        found = (
            gather(table, {}, [numbered[mode] for mode in listed])
            .rename(column="mode")
            .rename("singular_value")
        )
    else:
        raise InputError(f"{source} has the columns {listing(table.columns, 30)}. {_LAYOUTS}")
    if listed[0] > 1 or listed[-1] - listed[0] >= len(listed):
        raise InputError(f"{source} must give the leading modes without a gap, and has {listing(listed)}.")
    return found.assign_coords(mode=np.arange(1, len(listed) + 1)) if "mode" in found.dims else found
