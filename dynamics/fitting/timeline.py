"""When each block or record lies in time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import chdtrc

from dynamics.core.checks import finite_array
from dynamics.core.errors import InputError, listing

MAX_BLOCKS = 200
MAX_RECORDS = 48
_MISSED = 0.25  # a block that is this much shorter than other people's has only lost some answers


def block_places(labels: np.ndarray) -> np.ndarray:
    """How many blocks came before each. Whole numbers count from 1, or from 0 if that is among them."""
    if len(np.unique(labels)) < len(labels):
        raise InputError("The data have the same block twice.")
    if labels.dtype.kind not in "iuf" or (labels != np.round(labels)).any():
        return np.arange(len(labels))
    places = (labels - min(labels.min(), 1)).astype(int)
    if places.max() >= MAX_BLOCKS:
        raise InputError(
            f"A block's number is its place in time, up to {MAX_BLOCKS}, and these are {listing(labels)}. "
            'Number them from 1, merge some, or fit the trials with by="trial" (--by trial).'
        )
    return places


def block_spans(array: xr.DataArray, lengths: Sequence[float] | None) -> tuple[xr.DataArray, np.ndarray]:
    """The blocks in order, and their (unit or 1, block, 2) starts and ends, in units of the usual block.

    Lengths are given, or follow from the numbers of answers. A block that is not in the data has the usual one.
    """
    if array.sizes["block"] > MAX_BLOCKS:
        raise InputError(f"A fit takes up to {MAX_BLOCKS} blocks, not {array.sizes['block']:,}. Merge some.")
    if "block" not in array.coords:
        array = array.assign_coords(block=np.arange(1, array.sizes["block"] + 1))
    array = array.sortby("block") if array["block"].dtype.kind in "iuf" else array
    places = block_places(array["block"].values)
    every = np.ones((1, places[-1] + 1))
    if lengths is not None:
        every = finite_array("block_lengths", lengths).reshape(1, -1)
        if every.size <= places[-1] or every.min() <= 0:
            raise InputError(
                f"block_lengths needs a length above 0 for each of the first {places[-1] + 1} blocks."
            )
        every = every / np.median(every)
    elif names := [name for name in ("trials", "answers") if name in array.coords]:
        counts = array[names[0]].broadcast_like(array).transpose(*array.dims).values
        counts = counts.reshape(*counts.shape[:2], -1).sum(axis=2)
        usual = pd.DataFrame(np.where(counts > 0, counts, np.nan)).median().to_numpy()
        usual = np.nan_to_num(usual, nan=np.nanmedian(usual))
        own = np.where((counts > 0) & (abs(counts - usual) > _MISSED * usual), counts, usual)
        own = own[:1] if (own == own[0]).all() else own
        every = every.repeat(len(own), axis=0)
        every[:, places] = own / np.median(usual)
    edges = np.pad(np.cumsum(every, axis=1), [(0, 0), (1, 0)])
    return array, np.stack([edges[:, places], edges[:, places + 1]], axis=-1)


def epoch_spans(array: xr.DataArray) -> tuple[xr.DataArray, np.ndarray]:
    """A network is seen at moments. Of a long record, evenly spaced ones carry all that a fit can use."""
    array = array.sortby("epoch") if "epoch" in array.coords else array
    kept = np.unique(np.linspace(0, array.sizes["epoch"] - 1, MAX_RECORDS).round().astype(int))
    epochs = array["epoch"].values[kept]
    return array.isel(epoch=kept).assign_coords(epoch=epochs), np.stack([epochs, epochs], axis=-1)[
        None
    ].astype(float)


def check_even(counts: np.ndarray) -> None:
    """Refuse (person, block, stimulus) numbers of trials that are further from equal than chance would make them."""
    for table in (counts.reshape(-1, counts.shape[2]), counts.sum(axis=0)):
        table = table[table.any(axis=1)]
        usual = table.mean(axis=1, keepdims=True)
        squares, freedom = np.sum((table - usual) ** 2 / usual), table.size - len(table)
        if freedom and chdtrc(freedom, squares) < 1e-6 and squares - freedom > 0.25**2 * table.sum():
            raise InputError(
                "A fit by block assumes that every block shows all the stimuli equally often, and these blocks "
                'do not. Fit each person\'s own sequence with by="trial" (--by trial).'
            )
