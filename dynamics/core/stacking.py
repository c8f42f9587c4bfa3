"""Several results as one Dataset."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .checks import fits_in_memory


def stacked(cells: Sequence[xr.Dataset], coords: Mapping[str, Sequence[Any]]) -> xr.Dataset:
    """Results for every combination of `coords`, the last changing fastest, with those dimensions in front.

    Labels are joined in the order in which they first appear, and a dimension without any is padded. What a
    result lacks is NaN. Only the attributes that all share are kept.
    """
    shape, labels, sizes = tuple(map(len, coords.values())), dict[Hashable, Any](), dict[Hashable, int]()
    for cell in cells:
        for dim, size in cell.sizes.items():
            if dim in cell.xindexes:
                own = cell.variables[dim].values
                same = np.array_equal(labels.setdefault(dim, own), own)
                labels[dim] = labels[dim] if same else _union(dim, labels[dim], own)
            sizes[dim] = len(labels[dim]) if dim in labels else max(size, sizes.get(dim, 0))

    def places(cell: xr.Dataset, dim: Hashable) -> np.ndarray:
        return (
            pd.Index(labels[dim]).get_indexer(cell.variables[dim].values)
            if dim in labels
            else np.arange(cell.sizes[dim])
        )

    def joined(name: Hashable) -> tuple[tuple[Hashable, ...], np.ndarray]:
        parts = [cell.variables.get(name) for cell in cells]
        first = next(part for part in parts if part is not None)
        inner, dims = tuple(sizes[dim] for dim in first.dims), first.dims
        alike = all(
            part is not None
            and part.shape == inner
            and all(
                dim not in labels or np.array_equal(labels[dim], cell.variables[dim].values) for dim in dims
            )
            for cell, part in zip(cells, parts, strict=True)
        )
        if alike:
            arrays = [part.values for part in parts if part is not None]
            if (
                name in cells[0].coords
                and name != "diverged"
                and all(np.array_equal(arrays[0], one) for one in arrays)
            ):
                return dims, arrays[0]
            return (*coords, *dims), np.stack(arrays).reshape(*shape, *inner)
        text = any(part is not None and part.dtype.kind in "UO" for part in parts)
        fits_in_memory(
            8.0 * len(cells) * np.prod(inner, dtype=float), f"{name} over every label of every combination"
        )
        values = np.full((len(cells), *inner), "" if text else np.nan, object if text else float)
        for row, cell, part in zip(range(len(cells)), cells, parts, strict=True):
            if part is not None:
                place: tuple[Any, ...] = (row, *np.ix_(*(places(cell, dim) for dim in dims)))
                values[place] = part.values
        return (*coords, *dims), (values.astype(str) if text else values).reshape(*shape, *inner)

    names = dict.fromkeys(name for cell in cells for name in cell.data_vars)
    others = dict.fromkeys(name for cell in cells for name in cell.coords if name not in labels)
    attrs = {
        name: value
        for name, value in cells[0].attrs.items()
        if name not in coords and all(cell.attrs.get(name) == value for cell in cells)
    }
    all_coords: dict[Any, Any] = {
        **labels,
        **{name: joined(name) for name in others},
        **{name: np.array(values) for name, values in coords.items()},
    }
    return xr.Dataset({name: joined(name) for name in names}, all_coords, attrs)


def _union(dim: Hashable, known: np.ndarray, new: np.ndarray) -> np.ndarray:
    both = np.concatenate([known, new])
    return np.unique(both) if dim == "epoch" else both[np.sort(np.unique(both, return_index=True)[1])]
