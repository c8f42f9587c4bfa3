"""The group's response matrices in the task's coordinates: their SVD, and mode strengths."""

import numpy as np
import xarray as xr

from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result
from dynamics.stats.resampling import bootstrap_weights, percentile_interval
from dynamics.tasks.modes import in_order, task_modes
from dynamics.tasks.task import Task, check_task

_CHUNK = 2**22  # float64 values in one temporary


def group_matrices(matrices: xr.DataArray, task: Task) -> xr.DataArray:
    """(block, stimulus, feature): the mean over the participants who answered, each counting equally."""
    ordered = _by_person(matrices, task)
    group = ordered.mean("participant", keep_attrs=True)
    if len(gaps := np.argwhere(np.isnan(group.values).any(axis=-1))):
        places = (f"{task.stimuli[row]} in block {group.get_index('block')[block]}" for block, row in gaps)
        raise InputError(
            f"Nobody answered for {listing(places)}. Leave such blocks out with where= (--where)."
        )
    return group


def response_svd(matrices: xr.DataArray, task: Task) -> xr.Dataset:
    """The SVD of the group's response matrix in each block: response = Σ singular_value · u · v.

    Each pair of vectors takes the sign that agrees with the task's mode of the same rank, and vectors of
    tied singular values are turned towards the task's.

    Returns
    -------
    xarray.Dataset
        ``group_response(block, stimulus, feature)``, ``u(block, feature, mode)``,
        ``singular_value(block, mode)`` and ``v(block, stimulus, mode)``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> dy.response_svd(dy.response_matrices(trials, task), task)["singular_value"].dims
    ('block', 'mode')
    """
    group = group_matrices(matrices, task)
    v, s, ut = np.linalg.svd(group.values, full_matrices=False)
    u, modes = ut.mT, task_modes(task)
    # Beyond the task's modes, and where a vector is orthogonal to its mode, a fixed direction decides.
    guide_u, guide_v = (
        1e-6 * np.cos(np.outer(np.arange(1, len(x[0]) + 1), 1.7 + np.arange(s.shape[1]))) for x in (u, v)
    )
    known = min(len(modes.s), s.shape[1])
    guide_u[:, :known] += modes.u[:, :known]
    guide_v[:, :known] += (task.inputs @ modes.v / np.sqrt(len(task.inputs) * modes.d))[:, :known]
    for block, values in enumerate(s):
        tie = np.cumsum(np.diff(values, prepend=values[0]) < -1e-10 * values[0])
        for members in tie == np.unique(tie)[:, None]:
            own_u, own_v = u[block][:, members], v[block][:, members]
            left, _, right = np.linalg.svd(own_u.T @ guide_u[:, members] + own_v.T @ guide_v[:, members])
            u[block][:, members], v[block][:, members] = own_u @ left @ right, own_v @ left @ right
    return result(
        {
            "group_response": group,
            "u": (("block", "feature", "mode"), u),
            "singular_value": (("block", "mode"), s),
            "v": (("block", "stimulus", "mode"), v),
        },
        {"mode": np.arange(1, s.shape[1] + 1)},
        task=task.name,
    )


def group_modes(matrices: xr.DataArray, task: Task, resamples: int = 1000, seed: int = 0) -> xr.Dataset:
    """The mode strengths of the group's response matrices, with 95% bands from resampling participants.

    Returns
    -------
    xarray.Dataset
        ``mode_strength``, ``low`` and ``high``, each (block, mode), and ``target_strength(mode)``. The
        bands are NaN for a single participant or a group's matrices.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, dy.Network(), participants=6, blocks=4)
    >>> modes = dy.group_modes(dy.response_matrices(trials, task), task)
    >>> bool((modes["low"] <= modes["high"]).all())
    True
    """
    modes, group = task_modes(task), group_matrices(matrices, task)
    values = _by_person(matrices, task).values
    seen = np.isfinite(values).all(axis=-1)
    along = (
        np.nan_to_num(values) @ modes.u * modes.readout * seen[..., None]
    )  # (person, block, stimulus, mode)
    whole = along.sum(axis=0) / seen.sum(axis=0)[..., None]
    weights, resampled = bootstrap_weights(len(values), resamples, seed), []
    for part in np.array_split(weights, min(len(weights), 1 + len(weights) * whole.size // _CHUNK)):
        counts = np.tensordot(part, seen, 1)[..., None]
        # A resample that misses everyone who saw a stimulus keeps the whole group's value for it.
        means = np.where(counts > 0, np.tensordot(part, along, 1) / np.maximum(counts, 1), whole)
        resampled.append(modes.pool(means.sum(axis=-2)))
    low, high = percentile_interval(np.concatenate(resampled), len(values))
    dims = ("block", "mode")
    return result(
        {
            "mode_strength": (dims, modes.strength(group.values)),
            "low": (dims, low),
            "high": (dims, high),
            "target_strength": ("mode", modes.final),
        },
        {"block": group.get_index("block"), "mode": modes.labels},
        task=task.name,
        resamples=resamples,
        seed=seed,
    )


def _by_person(matrices: xr.DataArray, task: Task) -> xr.DataArray:
    ordered = in_order(matrices, check_task(task).stimuli, task.features).drop_vars("trials", errors="ignore")
    if "participant" not in ordered.dims:
        ordered = ordered.expand_dims("participant")
    if set(ordered.dims[:-2]) != {"participant", "block"}:
        raise InputError(f"matrices must be (participant, block, stimulus, feature), not {ordered.dims}.")
    if "block" not in ordered.coords:
        ordered = ordered.assign_coords(block=np.arange(1, ordered.sizes["block"] + 1))
    return ordered.transpose("participant", "block", ...)
