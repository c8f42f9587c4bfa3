"""How many directions a network's map really uses (Arora, Cohen, Hu and Luo 2019)."""

import numpy as np
import xarray as xr
from scipy.special import entr

from dynamics.networks.recorded import held


def effective_rank(result: xr.Dataset) -> xr.DataArray:
    """The exponential of the entropy of the normalised singular values (Roy and Vetterli 2007).

    Parameters
    ----------
    result
        From `predict` or `simulate`, with "singular_value" recorded.

    Examples
    --------
    >>> seen, unseen = dy.tasks.low_rank(12, rank=1, observed=0.5)
    >>> nets = {"network": [dy.Network((), init_variance=1e-4), dy.Network((12, 12), init_variance=1e-3)]}
    >>> ends = dy.sweep(seen, dy.Network(), nets, using=dy.predict, times=[1e4], record="singular_value")
    >>> dy.theory.effective_rank(ends).round().values.ravel().tolist()
    [6.0, 1.0]
    """
    values = held(result, "singular_value")
    return xr.apply_ufunc(np.exp, entr(values / values.sum("mode")).sum("mode")).rename("effective_rank")
