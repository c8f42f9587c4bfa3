"""What the hidden layer comes to hold: its similarities, and the inferences that they support."""

import numpy as np
import xarray as xr

from dynamics.core.checks import fits_in_memory, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import result as new_result
from dynamics.networks.recorded import recorded

HIDDEN = ("hidden_activity", "hidden_similarity")
MOST_FOR_STRESS = 400  # stimuli, past which the layout is that of classical scaling


def differentiation(result: xr.Dataset, run: int = 0) -> xr.Dataset:
    """Each stimulus's path through one run's hidden layer, drawn in a plane.

    The last epoch is laid out by multidimensional scaling, and earlier ones go through the same linear
    map. From small weights on a hierarchy, the paths branch like the tree.

    Parameters
    ----------
    result
        Of `predict` or `simulate`, with ``hidden_activity`` or ``hidden_similarity`` recorded.

    Returns
    -------
    xarray.Dataset
        ``position(epoch, stimulus, axis)``, and ``stress``: the relative error of the last distances.

    Examples
    --------
    >>> result = dy.predict(dy.tasks.hierarchy(), dy.Network(), times=range(40), record="hidden_activity")
    >>> dy.theory.differentiation(result)["position"].shape
    (40, 4, 2)
    """
    hidden = recorded(result, *HIDDEN)
    if whole("run", run, least=0) >= hidden.sizes["run"]:
        raise InputError(f"run must be below {hidden.sizes['run']}, the number of runs, not {run}.")
    axes, lengths = _principal_axes(hidden[run].to_numpy(), hidden.name == "hidden_similarity")
    kept = lengths[-1] > 1e-2 * lengths[-1].max()
    final = axes[-1][:, kept] * lengths[-1, kept]
    layout, stress = _layout(final)
    # The square root of the centred similarity places the stimuli whichever way the hidden units have turned.
    plane = axes[-1][:, kept] @ (axes[-1][:, kept].T @ layout / lengths[-1, kept, None])
    position = axes @ (lengths[..., None] * (axes.mT @ plane))
    return new_result(
        {"position": (("epoch", "stimulus", "axis"), position), "stress": stress},
        {"epoch": hidden["epoch"], "stimulus": hidden["stimulus"], "axis": [1, 2]},
        **result.attrs,
    )


def _principal_axes(values: np.ndarray, similarity: bool) -> tuple[np.ndarray, np.ndarray]:
    """(epoch, stimulus, k) orthonormal axes of the centred activity, and their lengths, longest first."""
    centred = values - values.mean(axis=1, keepdims=True)
    if not similarity:
        return np.linalg.svd(centred, full_matrices=False)[:2]
    squares, axes = np.linalg.eigh(centred - centred.mean(axis=2, keepdims=True))
    return axes[..., ::-1], np.sqrt(np.maximum(squares[:, ::-1], 0))


def _layout(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Points in a plane with nearly the same distances, by stress majorisation, and the relative error."""
    from scipy.spatial.distance import pdist, squareform

    wanted, count = pdist(points), len(points)
    layout = np.pad(points, [(0, 0), (0, 2)])[:, :2]
    if not wanted.any():
        return layout, 0.0
    if count <= MOST_FOR_STRESS:
        # Scattering the points by their own coordinates parts siblings, and depends on no choice of basis.
        nudge = np.random.default_rng(0).normal(size=(count, 2))
        gram = points @ points.T
        layout = (
            gram @ np.linalg.matrix_power(gram / np.linalg.norm(gram, 2), 3) @ nudge + 1e-3 * gram @ nudge
        )
        for _ in range(300):
            pull = squareform(wanted / np.maximum(pdist(layout), 1e-12 * wanted.max()))
            layout = (pull.sum(axis=1)[:, None] * layout - pull @ layout) / count
        layout = layout @ np.linalg.svd(layout, full_matrices=False)[2].T
    layout = layout * np.where(layout[0] > 0, -1, 1)
    return layout, float(np.linalg.norm(pdist(layout) - wanted) / np.linalg.norm(wanted))


def inductive_projection(result: xr.Dataset, taught: str | None = None) -> xr.Dataset:
    """How far a new feature, taught for one stimulus, spreads to the others.

    Only the new feature's output weights learn, from zero, so stimulus j receives h_j·h_i / |h_i|².

    Parameters
    ----------
    result
        Of `predict` or `simulate`, with ``hidden_activity`` or ``hidden_similarity`` recorded.
    taught
        A stimulus's name. By default each in turn, along a ``taught`` dimension.

    Returns
    -------
    xarray.Dataset
        ``projection(epoch, taught, stimulus)``, the mean over runs, by the epoch at which the feature is
        taught. It is NaN while the taught stimulus has no hidden activity.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned", init_variance=1e-4)
    >>> result = dy.predict(task, net, times=[5, 100], record="hidden_similarity")
    >>> dy.theory.inductive_projection(result, "item1")["projection"].round(2).values.tolist()
    [[1.0, 0.94, 0.79, 0.79], [1.0, 0.37, 0.14, 0.14]]
    """
    hidden = recorded(result, *HIDDEN)
    values, names = hidden.to_numpy(), hidden["stimulus"].to_numpy().tolist()
    rows = (
        np.arange(len(names))
        if taught is None
        else np.array([names.index(one_of("taught", str(taught), names))])
    )
    fits_in_memory(24 * values[..., 0].size * len(rows), "the projections", "Name one stimulus as taught.")
    similarity = values[:, :, rows] if hidden.name == "hidden_similarity" else values[:, :, rows] @ values.mT
    own = similarity[:, :, np.arange(len(rows)), rows, None]
    projection = np.divide(similarity, own, out=np.full(similarity.shape, np.nan), where=own > 0).mean(axis=0)
    spread = new_result(
        {"projection": (("epoch", "taught", "stimulus"), projection)},
        {"epoch": hidden["epoch"], "taught": np.array(names)[rows], "stimulus": hidden["stimulus"]},
        **result.attrs,
    )
    return spread if taught is None else spread.isel(taught=0)
