"""Beliefs that come and go, although no example ever supports them."""

import numpy as np
import xarray as xr

from dynamics.core.checks import whole
from dynamics.core.schema import result as new_result
from dynamics.networks.recorded import recorded
from dynamics.tasks.modes import in_order, task_modes
from dynamics.tasks.task import Task


def illusory_correlations(result: xr.Dataset, task: Task, cases: int = 6) -> xr.Dataset:
    """Outputs that stray, for a while, outside the range of their first value, last value and target.

    An output is a sum of one term for each mode. A broad mode gives a stimulus the features of its
    kind, and a finer one takes back those that it lacks.

    Parameters
    ----------
    result
        Of `predict` or `simulate`, with ``output`` recorded. Runs are averaged.
    cases
        How many of the largest excursions to describe.

    Returns
    -------
    xarray.Dataset
        ``excursion(stimulus, feature)``, and over ``case``, largest first: ``case_stimulus``, ``case_feature``,
        ``target``, ``peak``, ``peak_epoch``, the ``output`` at each epoch, and each mode's final ``term``.

    Examples
    --------
    >>> task, net = dy.tasks.hierarchy(), dy.Network(init="aligned", init_variance=1e-4)
    >>> result = dy.predict(task, net, learning_rate=0.05, epochs=800)
    >>> worst = dy.theory.illusory_correlations(result, task).sel(case=1)
    >>> worst["target"].item(), worst["peak"].round(2).item()
    (0.0, 0.43)
    """
    modes = task_modes(task)
    mean = in_order(recorded(result, "output").mean("run", skipna=False), task.stimuli, task.features)
    output = mean.to_numpy()
    ends = np.stack([output[0], output[-1], task.targets])
    over, under = output.max(axis=0) - ends.max(axis=0), ends.min(axis=0) - output.min(axis=0)
    excursion = np.maximum(np.maximum(over, under), 0)
    ranked = np.round(
        excursion / (np.abs(ends).max() or 1), 9
    ).ravel()  # so that equal cases keep their order
    order = np.argsort(-ranked, kind="stable")[: whole("cases", cases)]
    rows, columns = np.unravel_index(order[ranked[order] > 0], excursion.shape)
    curves = output[:, rows, columns]
    peaks = np.where((over >= under)[rows, columns], curves.argmax(axis=0), curves.argmin(axis=0))
    terms = task.inputs[rows] @ modes.v * modes.u[columns] * modes.final
    return new_result(
        {
            "excursion": (("stimulus", "feature"), excursion),
            "target": ("case", task.targets[rows, columns]),
            "peak": ("case", curves[peaks, np.arange(len(rows))]),
            "peak_epoch": ("case", mean["epoch"].to_numpy()[peaks]),
            "output": (("epoch", "case"), curves),
            "term": (("case", "mode"), modes.pool(terms)),
        },
        {
            **task.coords,
            "epoch": mean["epoch"],
            "mode": modes.labels,
            "case": np.arange(1, len(rows) + 1),
            "case_stimulus": ("case", np.array(task.stimuli)[rows]),
            "case_feature": ("case", np.array(task.features)[columns]),
        },
        **result.attrs,
    )
