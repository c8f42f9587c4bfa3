"""The theory of shape bias: its curve, its crossing time and its phase diagram."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import fdtr, ndtr

from dynamics.core.checks import finite_array, fits_in_memory, number, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import epoch_grid, result
from dynamics.networks.network import Network
from dynamics.tasks.task import Task
from dynamics.tasks.two_cues import CUES, cue_pair, shape_colour

from .bias_setting import Setting, read_setting

PHASES = ("colour throughout", "colour, then shape", "shape, then colour", "shape throughout")
LATE = 1e200


def shape_bias(
    task: Task, network: Network, *, learning_rate: float, epochs: int | Iterable[int]
) -> xr.Dataset:
    """The mean and SD across seeds of ``simulate(..., record=["shape_bias"])``, in closed form.

    Parameters
    ----------
    task
        From `dynamics.tasks.shape_colour`, with a label for each cue.
    network
        Linear, with one hidden layer, Gaussian weights and no biases.
    learning_rate, epochs
        As in `predict`.

    Returns
    -------
    xarray.Dataset
        ``mean(epoch)``, ``sd(epoch)``, `cue_distances` as ``distance(epoch, cue)``, the
        ``crossing_epoch`` of `crossing_time`, and ``baseline``, the exact mean before training.

    Examples
    --------
    >>> task, net = dy.tasks.shape_colour(), dy.Network(64, init_variance=0.01)
    >>> dy.theory.shape_bias(task, net, learning_rate=0.1, epochs=[0, 200])["mean"].round(2).values.tolist()
    [0.02, 1.0]
    """
    setting = _separate(task, network)
    curves = cue_distances(task, network, learning_rate=learning_rate, epochs=epochs)
    mean, sd = setting.mean_and_sd(learning_rate * curves["epoch"].to_numpy())
    ratio = (setting.salience[0] / setting.salience[1]) ** 2
    return curves.assign(
        mean=("epoch", mean),
        sd=("epoch", sd),
        crossing_epoch=setting.crossing() / learning_rate,
        baseline=fdtr(setting.hidden, setting.hidden, ratio),
    )


def shape_bias_curve(
    t: ArrayLike,
    *,
    values: int = 4,
    reliability: Sequence[ArrayLike],
    salience: Sequence[ArrayLike],
    alpha: ArrayLike,
    beta: ArrayLike,
    hidden: ArrayLike,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and SD of `shape_bias` from bare numbers, for fitting. All but `values` broadcast.

    Parameters
    ----------
    t
        Time: epochs times the learning rate.
    values, reliability, salience
        As in `dynamics.tasks.shape_colour`.
    alpha, beta
        The weights of the two layers have variance alpha / hidden and beta / hidden.
    hidden
        The width, which need not be whole.

    Examples
    --------
    >>> cues = {"reliability": (0.9, 0.3), "salience": (1, 1.3)}
    >>> mean, sd = dy.theory.shape_bias_curve([0, 3, 6], **cues, alpha=0.01, beta=0.01, hidden=16)
    >>> mean.round(3).tolist()
    [0.147, 0.523, 0.968]
    """
    setting = Setting(
        whole("values", values, least=2),
        [_positive("reliability", p, zero=True) for p in cue_pair("reliability", reliability)],
        [_positive("salience", sigma) for sigma in cue_pair("salience", salience)],
        _positive("alpha", alpha),
        _positive("beta", beta),
        _positive("hidden", hidden),
    )
    return setting.mean_and_sd(_positive("t", t, zero=True))


def cue_distances(
    task: Task, network: Network, *, learning_rate: float, epochs: int | Iterable[int]
) -> xr.Dataset:
    """``distance(epoch, cue)``: half the squared hidden distance between objects that differ in that cue.

    This is the limit of infinite width. It also covers a shared label, if the cues are equally salient.

    Examples
    --------
    >>> task, net = dy.tasks.shape_colour(), dy.Network(64, init_variance=0.01)
    >>> dy.theory.cue_distances(task, net, learning_rate=0.1, epochs=[1000])["distance"].round(2).values.tolist()
    [[0.9, 0.41]]
    """
    setting, shared = read_setting(task, network)
    grid = epoch_grid(epochs)
    t = number("learning_rate", learning_rate, above=0) * grid
    fits_in_memory(800 * len(t), f"the theory at {len(t):,} epochs", "Give a list of epochs.")
    if not shared:
        distances = setting.distances(t)[0]
    elif np.isclose(setting.salience[0], setting.salience[1], rtol=1e-12, atol=0):
        # One block of modes mixes the cues, and the rest of the first layer stays as it began.
        joint, start = np.hypot(*setting.reliability), setting.salience[0] ** 2 * setting.alpha
        learned = setting._replace(reliability=(joint, joint)).distances(t)[0][0] - start
        distances = [start + learned * (p / (joint or 1)) ** 2 for p in setting.reliability]
    else:
        raise InputError("No theory applies to a shared label with unequal salience. Use simulate.")
    return result(
        {"distance": (("epoch", "cue"), np.stack(distances, axis=-1))},
        {"epoch": grid, "cue": np.array(CUES)},
        task=task.name,
        **network.settings,
        learner="theory",
        method="large_width",
        learning_rate=learning_rate,
    )


def crossing_time(task: Task, network: Network, *, learning_rate: float = 1.0) -> float:
    """The first epoch, not rounded, at which the mean shape bias is one half, from either side.

    It is NaN if that never happens, and 0 for equally salient cues, whose bias starts there.
    With the default learning rate it is the flow time.

    Examples
    --------
    >>> round(dy.theory.crossing_time(dy.tasks.shape_colour(), dy.Network(64, init_variance=0.01)), 1)
    3.1
    """
    return float(_separate(task, network).crossing()) / number("learning_rate", learning_rate, above=0)


def phase_diagram(
    network: Network,
    *,
    values: int = 4,
    shape_reliability: float = 0.9,
    shape_salience: float = 1.0,
    colour_reliability: ArrayLike | None = None,
    colour_salience: ArrayLike | None = None,
    learning_rate: float = 1.0,
) -> xr.Dataset:
    """Which cue wins first and which last, over the reliability and salience of colour.

    By default colour's reliability runs from 0 to 1, and its salience from a quarter to four times shape's.

    Returns
    -------
    xarray.Dataset
        Over ``colour_salience`` and ``colour_reliability``: the ``initial`` and ``final`` mean bias,
        the ``crossing_epoch`` (NaN if none), and the ``phase`` in words, which goes by the two ends.

    Examples
    --------
    >>> diagram = dy.theory.phase_diagram(dy.Network(64), colour_reliability=[0, 1], colour_salience=[0.5, 2])
    >>> sorted(diagram)
    ['crossing_epoch', 'final', 'initial', 'phase']
    """
    task = shape_colour(values, (shape_reliability, 0), (shape_salience, 1))
    defaults = np.linspace(0, 1, 81), shape_salience * np.geomspace(1 / 4, 4, 80)
    p = _positive(
        "colour_reliability", defaults[0] if colour_reliability is None else colour_reliability, True
    )
    sigma = _positive("colour_salience", defaults[1] if colour_salience is None else colour_salience)
    p, sigma = np.unique(p), np.unique(sigma)
    if not p.size or not sigma.size or p.max() > 1:
        raise InputError("colour_reliability (at most 1) and colour_salience each need a value or more.")
    rate, setting = number("learning_rate", learning_rate, above=0), _separate(task, network)
    rows = [
        setting._replace(reliability=(shape_reliability, p), salience=(shape_salience, row[:, None]))
        for row in np.array_split(sigma, min(len(sigma), 1 + p.size * sigma.size // 256))
    ]
    initial, final = (np.concatenate([ndtr(row.score(t)) for row in rows]) for t in (0.0, LATE))
    starts = np.where(initial == 0.5, final, initial) > 0.5
    dims = ("colour_salience", "colour_reliability")
    return result(
        {
            "initial": (dims, initial),
            "final": (dims, final),
            "crossing_epoch": (dims, np.concatenate([row.crossing() for row in rows]) / rate),
            "phase": (dims, np.where(final == 0.5, "tied", np.array(PHASES)[2 * starts + (final > 0.5)])),
        },
        {"colour_salience": sigma, "colour_reliability": p},
        **network.settings,
        values=values,
        shape_reliability=shape_reliability,
        shape_salience=shape_salience,
        learning_rate=rate,
        method="large_width",
    )


def _separate(task: Task, network: Network) -> Setting:
    setting, shared = read_setting(task, network)
    if shared:
        raise InputError(
            "With a shared label there is no closed form for the bias at finite width. "
            "Use simulate, or theory.cue_distances for the wide limit."
        )
    return setting


def _positive(name: str, values: Any, zero: bool = False) -> np.ndarray:
    array = finite_array(name, values)
    if (array < 0).any() or not (zero or array.all()):
        raise InputError(f"{name} must be {'at least' if zero else 'above'} 0.")
    return array
