"""Simulations or predictions over every combination of some settings."""

import dataclasses
import inspect
import itertools
import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from dynamics.core.checks import fits_in_memory, one_of, signature_of
from dynamics.core.errors import InputError, listing
from dynamics.core.executors import run_cells
from dynamics.core.paths import PathLike
from dynamics.core.stacking import stacked
from dynamics.networks.activations import activation_name
from dynamics.networks.descent import Descent
from dynamics.networks.network import Network, check_network
from dynamics.networks.records import Recording, recorded_epochs
from dynamics.networks.schedule import Schedule
from dynamics.networks.teachers import Teacher
from dynamics.tasks.curriculum import Curriculum
from dynamics.tasks.task import Task

from .simulating import simulate, thread_count, train
from .stable_rate import divergence_message

NETWORK_SETTINGS = tuple(field.name for field in dataclasses.fields(Network) if field.name != "weights")
DESCENT_SETTINGS = tuple(inspect.signature(Descent.of).parameters)[1:]
# A result has variables of these names already.
DIMENSIONS = {"loss": "loss_function", "output": "output_function"}
MAX_CELLS = 100_000


def sweep(
    task: Task | Curriculum | Teacher,
    network: Network,
    over: Mapping[str, Iterable[Any]],
    *,
    using: Callable[..., xr.Dataset] = simulate,
    executor: Any = None,
    store: PathLike | None = None,
    on_divergence: Literal["raise", "warn"] = "warn",
    **settings: Any,
) -> xr.Dataset:
    """Simulate every combination of the settings in `over`, each of which becomes a dimension.

    Parameters
    ----------
    task, network
        As for `simulate`. Swept settings replace the network's own.
    over
        The values of each swept setting: ``task``, ``network``, any of `Network`'s, or any of `simulate`'s that
        says how to train. The dimensions for ``loss`` and ``output`` are ``loss_function`` and ``output_function``.
    using
        `simulate`, or `predict` for the theory.
    executor
        An executor of `concurrent.futures` or submitit, which runs each combination as one job.
    store
        A folder where each combination is saved as it ends. A rerun does only what is missing there.
    on_divergence
        By default a warning, with the runs marked in the coordinate ``diverged``, so that one unstable
        combination loses no other. Or "raise".
    **settings
        The other arguments of `using`. Run k has the same seed in every combination.

    Returns
    -------
    xarray.Dataset
        What `using` returns, with the swept dimensions in front. Where tasks or networks differ in size, what
        one lacks is NaN.

    Examples
    --------
    >>> over = {"task": [dy.tasks.ring(4), dy.tasks.ring(6)], "activation": ["linear", "tanh"]}
    >>> dy.sweep(over["task"][0], dy.Network(), over, learning_rate=0.1, epochs=10)["output"].shape
    (2, 2, 1, 11, 6, 6)
    """
    strict = one_of("on_divergence", on_divergence, ("raise", "warn")) == "raise"
    axes, network = _axes(over, using), check_network(network)
    coords = {DIMENSIONS.get(name, name): _labels(name, values, task) for name, values in axes.items()}
    combinations = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    calls = [_arguments(using, {"task": task, "network": network} | settings | one) for one in combinations]
    plans = [_plan(call) for call in calls]
    numbers = max(plan.runs * len(plan.epochs) * plan.values_per_record for plan in plans)
    fits_in_memory(
        16 * numbers * len(plans),
        f"a sweep of {len(plans):,} combinations",
        "Record less, or use fewer runs.",
    )
    dims = {(name, *axes) for plan in plans for name, axes in plan.axes.items()}
    if len(dims) > len({name for name, *_ in dims}):
        raise InputError(
            "The weights of networks of different depths are not of one shape. Leave them out of record."
        )
    names = [
        ", ".join(map("{}={}".format, coords, labels, strict=True))
        for labels in itertools.product(*coords.values())
    ]
    if using is not simulate:
        cells = {name: (using, call) for name, call in zip(names, calls, strict=True)}
        return stacked(list(run_cells(_called, cells, executor, store, "Predicting").values()), coords)
    threads = settings.get("threads")
    work = {name: (plan, threads, strict) for name, plan in zip(names, plans, strict=True)}
    results = run_cells(train, work, executor, store, "Simulating")
    if failed := [name for name, cell in results.items() if not strict and cell["diverged"].any()]:
        lines = (
            f"{name}: {divergence_message(work[name][0], results[name]['diverged'].values, thread_count(threads))}"
            for name in failed[:5]
        )
        summary = f"{len(failed)} of {len(plans)} combinations have runs marked in `diverged`."
        warnings.warn("\n".join([summary, *lines]), RuntimeWarning, stacklevel=2)
    return stacked(list(results.values()), coords)


def _called(using: Callable[..., xr.Dataset], arguments: dict[str, Any]) -> xr.Dataset:
    return using(**arguments)


def _axes(over: Mapping[str, Iterable[Any]], using: Callable[..., Any]) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping) or not over:
        raise InputError(
            "over must map each swept setting to its values, as in {'init_variance': [1e-3, 1]}."
        )
    axes, own = (
        {},
        [name for name in (*DESCENT_SETTINGS, "test") if name in signature_of(using).parameters],
    )
    for name, values in over.items():
        one_of("A key of over", name, ("task", "network", *NETWORK_SETTINGS, *own))
        if isinstance(values, str) or not isinstance(values, Iterable) or not (listed := list(values)):
            raise InputError(f"over[{name!r}] must be a list of at least one value, not {values!r}.")
        axes[name] = listed
    if (count := np.prod([float(len(values)) for values in axes.values()])) > MAX_CELLS:
        raise InputError(f"over has {count:,.0f} combinations; the limit is {MAX_CELLS:,}.")
    return axes


def _labels(name: str, values: list[Any], task: Any) -> list[Any]:
    """Coordinates of one type, as netCDF needs."""
    if name in ("task", "network", "test"):
        values = [getattr(value, "name", name) for value in values]
        values = [
            f"{value} {place + 1}" if values.count(value) > 1 else value for place, value in enumerate(values)
        ]
    elif name == "hidden":
        widths = [Network(value).hidden for value in values]
        single = all(len(width) == 1 for width in widths)
        values = [width[0] if single else "x".join(map(str, width)) or "shallow" for width in widths]
    elif name == "batch_size":
        values = [(Schedule.of(task).phases[0].stimuli or 1) if value is None else value for value in values]
    elif name == "activation":
        values = [
            list(map(activation_name, value)) if isinstance(value, list | tuple) else activation_name(value)
            for value in values
        ]
    if not all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        values = [
            json.dumps(value, default=float)
            if isinstance(value, list | tuple | dict)
            else getattr(value, "__name__", None) or getattr(value, "name", str(value))
            for value in values
        ]
    if len(set(map(str, values))) < len(values):
        raise InputError(f"over[{name!r}] repeats a value: {listing(values)}.")
    return values


def _arguments(using: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    if changes := {name: given.pop(name) for name in NETWORK_SETTINGS if name in given}:
        if check_network(given["network"]).weights is not None and changes.keys() - {"activation", "output"}:
            raise InputError(f"A network with explicit weights cannot be swept over {listing(changes)}.")
        given["network"] = dataclasses.replace(given["network"], **changes)
    try:
        signature_of(using).bind(**given)
    except TypeError as error:
        raise InputError(f"sweep takes the arguments of {using.__name__}, and {error}.") from None
    return given


def _plan(given: dict[str, Any]) -> Recording:
    """Check a combination before any is run."""
    schedule, network = Schedule.of(given["task"], given.get("test")), check_network(given["network"])
    options: dict[str, Any] = {name: given[name] for name in DESCENT_SETTINGS if name in given}
    descent = Descent.of(network, options.pop("learning_rate", 1.0), **options)
    epochs = (
        np.zeros(np.size(given["times"]))
        if "times" in given
        else recorded_epochs(schedule, given.get("epochs"))
    )
    return Recording.plan(schedule, network, descent, given.get("record"), epochs, given.get("runs"))
