"""How far a learner's matrices, block by block, lie from a network's outputs."""

import numpy as np
import xarray as xr

from dynamics.core.checks import whole
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result
from dynamics.tasks.modes import in_order

from .timeline import block_places

RECORDS_PER_BLOCK = 4


def distance(
    matrices: xr.DataArray | xr.Dataset | np.ndarray, simulated: xr.Dataset, blocks: int | None = None
) -> xr.Dataset:
    """The Euclidean distance between matrices by block and a network's outputs.

    Parameters
    ----------
    matrices
        (block, stimulus, feature), matched to the network by label, or by position without labels. A
        ``participant`` dimension is averaged first. Another network's result is cut into 8 blocks.
    simulated
        A result with ``output``, which is averaged as in `block_means`. Swept dimensions are kept.
    blocks
        How many blocks the network's epochs stand for, by default up to the last one given. Numbered blocks keep
        their place among them.

    Returns
    -------
    xarray.Dataset
        ``by_block``, and ``overall``, the distance between all blocks taken as one vector.

    Examples
    --------
    >>> runs = dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.05, epochs=80)
    >>> dy.distance(dy.block_means(runs).sel(block=[1, 8]), runs)["overall"].item()
    0.0
    """
    if isinstance(matrices, xr.Dataset) or "epoch" in getattr(matrices, "dims", ()):
        matrices = block_means(matrices)  # type: ignore[arg-type]
    output = _output(simulated)
    seen = in_order(matrices, output.stimulus, output.feature)
    if "block" not in seen.dims:
        raise InputError(f"matrices needs a 'block' dimension, and has {listing(seen.dims)}.")
    if "participant" in seen.dims:
        seen = seen.mean("participant")
    if not np.isfinite(seen).all():
        place = np.argwhere(~np.isfinite(seen.values))[0]
        where = listing(
            f"{name} {seen[name].values[index]}" for name, index in zip(seen.dims, place, strict=True)
        )
        raise InputError(f"matrices has NaN or infinite values, the first at {where}.")
    if "block" in seen.coords and seen.block.dtype.kind in "iuf":
        seen = seen.sortby("block")
    places = block_places(seen["block"].values)
    means = block_means(
        output, places[-1] + 1 if blocks is None else whole("blocks", blocks, least=places[-1] + 1)
    )
    means = means.isel(block=places)
    means = means.assign_coords(block=seen.block.values) if "block" in seen.coords else means
    gaps = means.reset_coords(drop=True) - seen.reset_coords(drop=True)
    squares = (gaps**2).sum(("stimulus", "feature"), skipna=False).drop_attrs()
    return result({"by_block": squares**0.5, "overall": squares.sum("block", skipna=False) ** 0.5})


def block_means(simulated: xr.Dataset | xr.DataArray, blocks: int = 8) -> xr.DataArray:
    """A network's outputs, averaged over runs and over `blocks` equal spans of the epochs before the last.

    Epochs that were not recorded are interpolated linearly. That needs epoch 0 and records no further
    apart than a quarter of a span.

    Examples
    --------
    >>> runs = dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.05, epochs=80)
    >>> dy.block_means(runs, blocks=4).shape
    (4, 4, 7)
    """
    output = _output(simulated)
    if not output.indexes["epoch"].is_monotonic_increasing:
        output = output.sortby("epoch")
    weights = _span_weights(output.epoch.values.astype(float), whole("blocks", blocks))
    spans = xr.DataArray(weights, {"block": np.arange(1, blocks + 1)}, ("block", "epoch"))
    if "run" in output.dims:
        output = output.mean("run", skipna=False)
    return xr.dot(spans, output, dim="epoch").transpose(..., "block", "stimulus", "feature").rename("output")


def _output(simulated: xr.Dataset | xr.DataArray) -> xr.DataArray:
    output = simulated.get("output") if isinstance(simulated, xr.Dataset) else simulated
    if not isinstance(output, xr.DataArray) or not {"epoch", "stimulus", "feature"} <= set(output.dims):
        raise InputError(
            "The network's result must hold output(epoch, stimulus, feature). Add 'output' to record."
        )
    return output


def _span_weights(epochs: np.ndarray, blocks: int) -> np.ndarray:
    """(block, record): the share of each record in the mean of the interpolated curve over a span's epochs."""
    last, gaps = epochs[-1], np.diff(epochs)
    if last < blocks:
        raise InputError(f"{last:g} epochs cannot be cut into {blocks} blocks.")
    widest = max(1, last // (blocks * RECORDS_PER_BLOCK))
    if epochs[0] != 0 or gaps.max() > widest:
        raise InputError(
            f"The recorded epochs are too sparse to average over {blocks} equal spans of {last:g} epochs. "
            f"Record epoch 0, then at least every {widest:g}."
        )
    edges = np.ceil(np.arange(blocks + 1) * last / blocks)[:, None]
    low, high = np.maximum(edges[:-1], epochs[:-1]), np.minimum(edges[1:], epochs[1:])
    counts = np.maximum(high - low, 0)
    onward = counts * ((low + high - 1) / 2 - epochs[:-1]) / gaps
    weights = np.pad(counts - onward, [(0, 0), (0, 1)]) + np.pad(onward, [(0, 0), (1, 0)])
    return weights / np.diff(edges, axis=0)
