"""The parts of `curves_study` that say what a task's modes mean, and what follows from them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dynamics import theory
from dynamics.core.errors import InputError
from dynamics.networks.descent import Descent
from dynamics.networks.losses import SQUARED
from dynamics.networks.network import Network
from dynamics.networks.optimisers import SGD
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory.flow.frame import plain_product, task_frame

from .horizon import is_large
from .parts import with_part

MOST_FOR_PATHS = 150  # stimuli in the figures of the hidden layer, of which a larger table has a sample


def with_phenomena(
    result: xr.Dataset,
    task: Task,
    network: Network,
    simulated: xr.Dataset,
    rate: Any,
    options: dict[str, Any],
) -> xr.Dataset:
    """Add the parts that apply to this task and network. `simulated` is at `rate`, with these `options`."""
    descent, leading = Descent.of(network, rate, **options), {"mode": slice(result.sizes["mode"])}
    # The formulas are for squared error, and for descent at one rate.
    usual = descent.loss == SQUARED and descent.optimiser == SGD and len(set(descent.rates)) == 1
    plain = usual and plain_product(task, network) and network.weights is None
    quick, several = plain and not is_large(task), len(task.stimuli) > 2
    timing = theory.measured_stages(simulated, task).isel(leading)
    parts = {
        "stages": timing.assign(in_order=_in_order(timing["half_epoch"].values, task)),
        "distinctions": theory.distinctions(task),
    }
    if plain:
        with suppress(InputError):  # no formula covers this start
            speed = descent.time_per_epoch(len(task.stimuli))
            parts["expected"] = theory.stages(
                task, network, learning_rate=speed, weight_decay=descent.weight_decay
            )
    if several:
        parts["graded"] = theory.typicality(task)
    if (
        several
        and task.one_hot
        and task.mask is None
        and (found := theory.category_coherence(task))["category"].size
    ):
        parts["categories"] = found
    if several and network.hidden:
        parts |= _hidden_layer(task, network, simulated, timing, {"learning_rate": rate, **options})
    if "output" in simulated:
        parts["illusions"] = _illusions(task, simulated)
    if quick and not descent.weight_decay:
        with suppress(InputError):  # no formula covers this student
            parts["stopping"] = _stopping(task, network, descent.time_per_epoch(len(task.stimuli)))
    if quick and len(network.hidden) == 1 and task_frame(task).decoupled:
        parts["regimes"] = theory.rich_to_lazy(
            task, Network(network.hidden, init="aligned", init_variance=1e-6)
        )
    if usual and network.output == "linear":
        parts["stability"] = _stability(task, network, descent, quick)
    for prefix, own in parts.items():
        result = with_part(result, prefix, own.isel(leading, missing_dims="ignore"), "method", "noise")
    return result


def _in_order(half: np.ndarray, task: Task) -> float:
    """The share of pairs of modes in which the stronger comes first.

    A pair counts if neither mode is half learned at the start, and one at least is by the end.
    """
    tie = task_modes(task).tie[: len(half)]
    pairs = (
        (tie[:, None] < tie)
        & (np.isfinite(half)[:, None] | np.isfinite(half))
        & (half[:, None] > 0)
        & (half > 0)
    )
    return float((half[:, None] < half)[pairs].mean()) if pairs.any() else np.nan


def _hidden_layer(
    task: Task, network: Network, simulated: xr.Dataset, timing: xr.Dataset, settings: dict[str, Any]
) -> dict[str, xr.Dataset]:
    """The first run again, with its hidden activity recorded while that changes."""
    last, half = int(simulated["epoch"][-1]), float(timing["half_epoch"].min())
    count = int(np.clip(2**24 // (len(task.stimuli) * network.hidden[-1]), 8, 80))
    epochs = [0, *np.geomspace(max(1, min(half, last) / 4), max(last, 1), count).round()]
    sample = np.unique(np.linspace(0, len(task.stimuli) - 1, MOST_FOR_PATHS).round().astype(int))
    first = simulate(task, network, epochs=epochs, record="hidden_activity", **settings).isel(
        run=0, stimulus=sample, drop=True
    )
    activity, names = first["hidden_activity"].values, first["stimulus"].values
    hidden = xr.Dataset(
        {"hidden_similarity": (("epoch", "stimulus", "other_stimulus"), activity @ activity.mT)},
        {"epoch": first["epoch"], "stimulus": names, "other_stimulus": names},
    )
    return {
        "representation": hidden,
        "differentiation": theory.differentiation(hidden),
        "induction": theory.inductive_projection(hidden, names[0]).expand_dims("taught"),
    }


def _illusions(task: Task, simulated: xr.Dataset) -> xr.Dataset:
    """The outputs that stray, unless none does by 2% of the largest target."""
    found = theory.illusory_correlations(simulated, task)
    if found["excursion"].max() < 0.02 * np.abs(task.targets).max():
        return found[["excursion"]]
    return found


def _stopping(task: Task, network: Network, rate: float) -> xr.Dataset:
    curves = theory.generalisation(
        task, network, noise=float(f"{task.targets.std():.2g}"), learning_rate=rate, draws=10
    )
    sampled, formula = (curves["test_loss"].sel(learner=name, drop=True) for name in ("sampled", "theory"))
    return curves.assign(formula_fits=abs(sampled - formula).max() < 0.1 * sampled.max())


def _stability(task: Task, network: Network, descent: Descent, exact: bool) -> xr.Dataset:
    options: dict[str, Any] = {"weight_decay": descent.weight_decay, "seed": descent.seed}
    rates = {"estimate": theory.stable_learning_rate(task, network, exact=False, **options)}
    if exact and task_frame(task).decoupled and not (descent.weight_decay and len(network.hidden) > 1):
        balanced = replace(network, init="aligned", init_variance=1e-3, imbalance=0.0, gain=None)
        rates["limit"] = theory.stable_learning_rate(task, balanced, **options)
    return xr.Dataset(rates)
