"""Simulations over every combination of some settings."""

import dataclasses
import inspect
import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.executors import run_cells
from dynamics.core.paths import PathLike
from dynamics.networks.network import Network, check_network
from dynamics.networks.records import Recording
from dynamics.tasks.task import Task, check_task

from .descent import simulate, train
from .settings import Descent

NETWORK_SETTINGS = ("hidden", "activation", "init_variance", "init", "bias", "imbalance")
DESCENT_SETTINGS = tuple(field.name for field in dataclasses.fields(Descent))
MAX_CELLS = 100_000


def sweep(
    task: Task,
    network: Network,
    over: Mapping[str, Iterable[Any]],
    *,
    executor: Any = None,
    store: PathLike | None = None,
    on_divergence: str = "warn",
    **settings: Any,
) -> xr.Dataset:
    """Simulate every combination of the settings in `over`, each of which becomes a dimension.

    Parameters
    ----------
    task, network
        As for `simulate`. Swept settings replace the network's own.
    over
        The values of each swept setting: any of `Network`'s, any of `simulate`'s from ``learning_rate`` to
        ``dtype`` except ``epochs``, ``runs`` and ``record``, or ``task``, for tasks that share their labels.
    executor
        An executor of `concurrent.futures` or submitit, which runs each combination as one job.
    store
        A folder where each combination is saved as it ends. A rerun does only what is missing there.
    on_divergence
        By default a warning, with the runs marked in the coordinate ``diverged``, so that one unstable
        combination loses no other. Or "raise".
    **settings
        `simulate`'s other arguments. Run k has the same seed in every combination.

    Returns
    -------
    xarray.Dataset
        What `simulate` returns, with the swept dimensions in front.
    """
    strict = one_of("on_divergence", on_divergence, ("raise", "warn")) == "raise"
    axes, network = _axes(over), check_network(network)
    coords = {name: _labels(name, values, check_task(task)) for name, values in axes.items()}
    combinations = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cells = [_plan(task, network, settings | combination) for combination in combinations]
    first = cells[0][0]
    for recording, *_ in cells:
        if recording.axes != first.axes or _task_labels(recording.task) != _task_labels(first.task):
            raise InputError(
                "Every combination must record variables of one shape, with the same stimuli and features. "
                "Leave weights out of record when sweeping hidden or bias, and modes when tasks differ in rank."
            )
    first.check_memory(copies=2 * len(cells))
    names = [", ".join(map("{}={}".format, coords, labels)) for labels in itertools.product(*coords.values())]
    arguments = {name: (*cell, strict) for name, cell in zip(names, cells, strict=True)}
    results = run_cells(_simulate_cell, arguments, executor, store, "Simulating")
    if problems := [
        f"{name}: {cell.attrs['problem']}" for name, cell in results.items() if cell.attrs["problem"]
    ]:
        summary = f"{len(problems)} of {len(cells)} combinations have runs marked in `diverged`."
        warnings.warn("\n".join([summary, *problems[:5]]), RuntimeWarning, stacklevel=2)
    return _stack(list(results.values()), coords)


def _axes(over: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(over, Mapping) or not over:
        raise InputError(
            "over must map each swept setting to its values, as in {'init_variance': [1e-3, 1]}."
        )
    axes = {}
    for name, values in over.items():
        one_of("A key of over", name, (*NETWORK_SETTINGS, *DESCENT_SETTINGS, "task"))
        if isinstance(values, str) or not isinstance(values, Iterable) or not (listed := list(values)):
            raise InputError(f"over[{name!r}] must be a list of at least one value, not {values!r}.")
        axes[name] = listed
    if (count := np.prod([float(len(values)) for values in axes.values()])) > MAX_CELLS:
        raise InputError(f"over has {count:,.0f} combinations; the limit is {MAX_CELLS:,}.")
    return axes


def _labels(name: str, values: list[Any], task: Task) -> list[Any]:
    """Coordinates of one type, as netCDF needs."""
    if name == "task":
        values = [check_task(value).name for value in values]
        values = [
            f"{value} {place + 1}" if values.count(value) > 1 else value for place, value in enumerate(values)
        ]
    elif name == "hidden":
        widths = [Network(value).hidden for value in values]
        single = all(len(width) == 1 for width in widths)
        values = [width[0] if single else "x".join(map(str, width)) or "shallow" for width in widths]
    elif name == "batch_size":
        values = [len(task.stimuli) if value is None else value for value in values]
    elif name == "dtype" or any(isinstance(value, str) for value in values):
        values = [getattr(value, "__name__", str(value)) for value in values]
    if len(set(map(str, values))) < len(values):
        raise InputError(f"over[{name!r}] repeats a value: {listing(values)}.")
    return values


def _task_labels(task: Task) -> tuple[Any, ...]:
    return task.stimuli, task.features, task.levels


def _plan(task: Task, network: Network, settings: dict[str, Any]) -> tuple[Recording, Descent, int | None]:
    task = settings.pop("task", task)
    if changes := {name: settings.pop(name) for name in NETWORK_SETTINGS if name in settings}:
        if network.weights is not None and changes.keys() != {"activation"}:
            raise InputError(f"A network with explicit weights cannot be swept over {listing(changes)}.")
        network = dataclasses.replace(network, **changes)
    try:
        call = inspect.signature(simulate).bind(task, network, **settings)
    except TypeError as error:
        raise InputError(f"sweep takes the arguments of simulate, and {error}.") from None
    call.apply_defaults()
    given = call.arguments
    return (
        Recording.plan(task, network, given["record"], given["epochs"], given["runs"]),
        Descent(**{name: given[name] for name in DESCENT_SETTINGS}),
        None if given["threads"] is None else whole("threads", given["threads"]),
    )


def _simulate_cell(recording: Recording, descent: Descent, threads: int | None, strict: bool) -> xr.Dataset:
    result, problem = train(recording, descent, threads, strict)
    return result.assign_attrs(problem=problem)


def _stack(cells: list[xr.Dataset], coords: dict[str, list[Any]]) -> xr.Dataset:
    shape, first = tuple(map(len, coords.values())), cells[0]

    def stacked(name: Any) -> tuple[tuple[Any, ...], np.ndarray]:
        values = np.stack([cell.variables[name].values for cell in cells])
        return (*coords, *first[name].dims), values.reshape(*shape, *first[name].shape)

    marks = {"diverged": stacked("diverged")} if "diverged" in first.coords else {}
    labels = {name: np.array(values) for name, values in coords.items()}
    attrs = {name: value for name, value in first.attrs.items() if name not in (*coords, "problem")}
    return xr.Dataset(
        {name: stacked(name) for name in first}, {**first.coords.variables, **labels, **marks}, attrs
    )
