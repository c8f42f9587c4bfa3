"""When each mode arrives, and how abruptly."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import number
from dynamics.core.errors import InputError
from dynamics.core.schema import result as new_result
from dynamics.networks.network import Network, check_network
from dynamics.networks.recorded import recorded
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory.flow.frame import plain_product, task_frame
from dynamics.theory.one_mode import learning_time

FRACTIONS = np.array([0.1, 0.5, 0.9])


def stage_sharpness(s: ArrayLike, a0: ArrayLike, **mode: Any) -> np.ndarray:
    """A mode's rise time from 10% to 90% over its half time: small for a sudden stage.

    The arguments are those of `learning_time`. It is NaN for a mode that starts past its half or is never learned.

    Examples
    --------
    >>> dy.theory.stage_sharpness(1.0, [1e-2, 1e-8]).round(2).tolist()
    [0.96, 0.24]
    """
    return _sharpness(*(learning_time(s, a0, fraction, **mode) for fraction in FRACTIONS))[()]


def stages(task: Task, network: Network, *, learning_rate: float, weight_decay: float = 0.0) -> xr.Dataset:
    """When each mode arrives, by the formulas for decoupled modes.

    They are exact for ``init="aligned"``. For Gaussian or orthogonal weights with at most one hidden
    layer they describe a typical start and ignore mixing between modes, and ``attrs["method"]`` is
    "typical_start". Any other network needs `measured_stages`.

    Returns
    -------
    xarray.Dataset
        Over ``mode``: ``half_epoch``, at which the mode has half of its final strength (infinite if it
        is never learned), ``start_epoch`` at 10%, ``rise_epochs`` from there to 90%, and ``sharpness``,
        the rise over the half time.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned", init_variance=1e-4)
    >>> dy.theory.stages(task, net, learning_rate=0.05)["half_epoch"].round().values.tolist()
    [154.0, 225.0, 368.0, 368.0]
    """
    sizes, modes = check_network(network).sizes(task), task_modes(task)
    rate, decay = (
        number("learning_rate", learning_rate, above=0),
        number("weight_decay", weight_decay, least=0),
    )
    one_scale = network.gain is None and not isinstance(network.init_variance, tuple)
    depth, random = len(sizes) - 1, network.init in ("gaussian", "orthogonal") and one_scale
    a0, imbalance = network.init_variance, network.imbalance
    if random:
        # A mode's two random vectors are nearly orthogonal, like an unbalanced pair at strength 0.
        a0, imbalance = 0.0, (depth == 2) * sizes[1] * network.init_variance * (1 / sizes[0] + 1 / sizes[-1])
    covered = (network.init == "aligned" or (random and depth <= 2)) and not (
        decay and (imbalance or depth > 2)
    )
    if not (covered and plain_product(task, network) and task_frame(task).decoupled):
        raise InputError(
            "The formulas for stages need decoupled modes, no mask, and a linear network without biases, whose "
            "weights are aligned, or Gaussian of one scale with at most one hidden layer. "
            "Use measured_stages on a result."
        )
    options: dict[str, Any] = {"d": modes.d, "depth": depth, "weight_decay": decay, "imbalance": imbalance}
    epochs = learning_time(modes.s, a0, FRACTIONS[:, None], **options) / rate
    epochs[:, min(sizes) :] = np.inf
    method = "typical_start" if random else "closed_form"
    return _stages(
        epochs, modes.labels, task=task.name, **network.settings, learning_rate=rate, method=method
    )


def measured_stages(result: xr.Dataset, task: Task) -> xr.Dataset:
    """The variables of `stages`, read off the ``mode_strength`` of any network's result.

    Each is the median over runs of the first time at which the mode has that share of the strength that
    the task gives it, interpolated between records. It is infinite if that has not happened by the last.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned", init_variance=1e-4)
    >>> result = dy.simulate(task, net, learning_rate=0.05, epochs=800)
    >>> dy.theory.measured_stages(result, task)["half_epoch"].round().values.tolist()
    [156.0, 227.0, 370.0, 370.0]
    """
    strength, modes = recorded(result, "mode_strength"), task_modes(task)
    if strength.sizes["mode"] != len(modes.s):
        raise InputError(
            f"The result has {strength.sizes['mode']} modes and the task {len(modes.s)}: they differ."
        )
    share, epochs = strength.to_numpy() / modes.final, strength["epoch"].to_numpy()
    crossings = []
    for fraction in FRACTIONS:
        past = share >= fraction
        after = past.argmax(axis=1)[:, None]
        before = np.maximum(after - 1, 0)
        low, high = (np.take_along_axis(share, index, axis=1) for index in (before, after))
        part = np.divide(fraction - low, high - low, out=np.zeros_like(low), where=high > low)
        crossed = (epochs[before] + part * (epochs[after] - epochs[before]))[:, 0]
        crossings.append(np.median(np.where(past.any(axis=1), crossed, np.inf), axis=0))
    return _stages(np.array(crossings), modes.labels, **result.attrs)


def _sharpness(early: np.ndarray, half: np.ndarray, late: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((half > 0) & np.isfinite(late), (late - early) / half, np.nan)


def _stages(epochs: np.ndarray, labels: np.ndarray, **settings: Any) -> xr.Dataset:
    early, half, late = epochs
    rise = np.subtract(late, early, out=np.full(late.shape, np.nan), where=np.isfinite(late))
    variables = {
        "start_epoch": early,
        "half_epoch": half,
        "rise_epochs": rise,
        "sharpness": _sharpness(early, half, late),
    }
    return new_result(
        {name: ("mode", values) for name, values in variables.items()}, {"mode": labels}, **settings
    )
