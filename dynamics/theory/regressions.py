"""The expected errors of linear regression over time (Advani and Saxe 2020)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, number, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import result
from dynamics.tasks.task import Task

from . import generated

_NODES = 400
_END = 1e30  # a time by which every direction has settled


def regression(
    samples: int | Sequence[int] | Task,
    inputs: int | None = None,
    *,
    times: ArrayLike,
    noise: float = 0.0,
    signal: float = 1.0,
    init_variance: float = 0.0,
    weight_decay: float = 0.0,
) -> xr.Dataset:
    """The expected training and test error of a shallow network that learns a noisy linear teacher.

    The teacher is ``dy.tasks.teacher(dy.Network((), init_variance=signal), inputs, noise=noise)``, and the student
    follows gradient flow on its ``.sample(samples)``. The mean is over the teacher, the noise and the start.

    Parameters
    ----------
    samples
        The number of examples, or several. The inputs' spectrum is then taken to be Marchenko and Pastur's,
        which is the limit of many inputs. Or a Task, for the exact mean on its very inputs.
    inputs
        The number of inputs.
    times
        Gradient-flow times.
    noise
        The standard deviation of the noise on the targets.
    signal, init_variance
        The expected squared length of the teacher's weights, and of the student's at the start.
    weight_decay
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        ``loss`` and ``test_loss`` over ``time``, the second against the teacher without its noise; the
        ``best_time`` to stop, infinite if there is none, with its ``best_test_loss``; and ``final_test_loss``, which
        against ``samples`` shows double descent.

    Examples
    --------
    >>> curves = dy.theory.regression([50, 90, 400], 100, times=[1, 10], noise=0.5)
    >>> curves["final_test_loss"].round(3).values.tolist()
    [0.375, 1.175, 0.042]
    """
    times = np.atleast_1d(finite_array("times", times))
    if times.ndim != 1 or (times < 0).any():
        raise InputError("times must be a flat list, with none below 0.")
    given = {"noise": noise, "signal": signal, "init_variance": init_variance, "weight_decay": weight_decay}
    settings = {name: number(name, value, least=0) for name, value in given.items()}
    if isinstance(samples, Task):
        counts, inputs = [len(samples.inputs)], samples.inputs.shape[1]
        variances = np.linalg.svd(samples.inputs, compute_uv=False) ** 2 / counts[0]
        spectra = [
            (variances := variances[variances > 1e-24 * variances[0]], np.full(len(variances), 1 / inputs))
        ]
    else:
        counts, inputs = (
            [whole("samples", count) for count in np.ravel(samples).tolist()],
            whole("inputs", inputs),
        )
        spectra = [_marchenko_pastur(inputs / count) for count in counts]
    rows = [
        _one_size(values, shares, inputs / count, times, **settings)
        for (values, shares), count in zip(spectra, counts, strict=True)
    ]
    variables = {
        name: (("samples", "time")[: 1 + np.ndim(rows[0][name])], [row[name] for row in rows])
        for name in rows[0]
    }
    exact = isinstance(samples, Task)
    found = result(
        variables,
        {"samples": counts, "time": times},
        learner="theory",
        method="exact" if exact else "many_inputs",
        inputs=inputs,
        **settings,
    )
    return found.squeeze("samples") if exact or np.isscalar(samples) else found


def _marchenko_pastur(ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the positive eigenvalues of Σx, for this many inputs per example.

    With d = (1 − √ratio)² + 4 √ratio sin²(θ/2) the density is smooth in θ. Nodes crowd towards the smallest
    eigenvalues, which decide late times.
    """
    edges = np.pi * np.append(0, np.geomspace(1e-16, 1, _NODES // 8))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = np.diff(edges)[:, None] / 2
    angle = (edges[:-1, None] + half * (1 + nodes)).ravel()
    variances = (1 - np.sqrt(ratio)) ** 2 + 4 * np.sqrt(ratio) * np.sin(angle / 2) ** 2
    return variances, (half * weights).ravel() * 2 / np.pi * np.sin(angle) ** 2 / variances


def _one_size(
    variances: np.ndarray,
    shares: np.ndarray,
    ratio: float,
    times: np.ndarray,
    *,
    noise: float,
    signal: float,
    init_variance: float,
    weight_decay: float,
) -> dict[str, Any]:
    from scipy.optimize import minimize_scalar

    sizes = {"signal": signal, "start": init_variance, "noise": noise**2 * ratio, "gamma": weight_decay}
    unseen, unfitted = max(1 - shares.sum(), 0), max(1 - ratio * shares.sum(), 0)

    def losses(t: Any) -> tuple[np.ndarray, np.ndarray]:
        test, train = generated.regression_terms(t=np.asarray(t)[..., None], d=variances, **sizes)
        frozen = generated.regression_terms(t=np.asarray(t), d=np.float64(0), **sizes)[0]
        return (train @ shares + unfitted * noise**2) / 2, (test @ shares + unseen * frozen) / 2

    grid = np.linspace(np.log(1e-6), np.log(1e12), 200)
    best, final = int(np.argmin(losses(np.exp(grid))[1])), float(losses(_END)[1])
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    least = minimize_scalar(lambda x: losses(np.exp(x))[1], bounds=around, options={"xatol": 1e-9})
    stops = least.fun < final * (1 - 1e-9)
    # With as many examples as inputs the smallest eigenvalues reach 0, and noise is fitted without limit.
    endless = ratio == 1 and variances.min() < 1e-30 and noise > 0 and not weight_decay
    return dict(zip(("loss", "test_loss"), losses(times), strict=True)) | {
        "best_time": np.exp(least.x) if stops else np.inf,
        "best_test_loss": float(least.fun) if stops else final,
        "final_test_loss": np.inf if endless else final,
    }
