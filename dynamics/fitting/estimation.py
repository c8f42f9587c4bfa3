"""Fit a network's initial variance and speed to a learning curve."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import number, whole
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.networks.network import Network
from dynamics.stats.resampling import bootstrap_weights, percentile_interval
from dynamics.tasks.modes import mode_strength, task_modes
from dynamics.tasks.task import Task

from .bank import make_bank
from .cohort_model import CohortModel
from .group_model import GroupModel
from .observations import Observations, observe
from .population import MAX_SPEED_SPREAD, Population
from .search import PLAUSIBLE, Sweep, grid_axes, polish, search, sweep

_SHARPNESS_SPREAD = 0.3  # assumed for a group's means, which cannot show it
# No number of participants removes the error of taking each as the mean of a finite bank of runs. It is about
# this large in the logs of the times and the sharpness.
_BANK_ERROR = 0.03 * np.array([0, 1, 0, 1, 0, 1])
_BOUNDS = np.array(["interval", "upper bound", "lower bound", "unconstrained"])


def fit(
    data: Any,
    task: Task,
    *,
    network: Network | None = None,
    readout: str | None = None,
    speed_spread: float | None = None,
    group_size: int = 20,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Estimate the initial variance and the speed of the network that learns as the data do.

    Parameters
    ----------
    data
        Trials; response matrices or accuracy by block, for each participant or for a group; singular
        values by block, or the U, S and V of `response_svd`; a file for `read_matrices`; or a network's
        result with ``output(run, epoch, stimulus, feature)``.
    task
        What was learned.
    network
        The architecture, by default linear with 16 hidden units. Its own `init_variance` is not used.
    readout
        "choice" models the pick of k features, and is the default for people. "raw" compares outputs
        directly, and is the default for a network's result.
    speed_spread
        Fix the standard deviation of log speed between people, which is otherwise estimated.
    group_size
        For a group's means, how many people they rest on. A smaller group widens the intervals.
    resamples, seed
        The bootstrap over participants or runs.

    Returns
    -------
    xarray.Dataset
        ``estimate`` and the 95% interval ``low`` to ``high`` over ``parameter``: ``init_variance``,
        ``time_per_block`` (``time_per_epoch`` for a network) in gradient-flow time, ``learning_time`` in
        blocks, and where they apply ``speed_spread``, ``sharpness`` and ``sharpness_spread``. An end that
        the data leave open is 0 or infinite, and ``bound`` says so. ``participant_estimate``,
        ``participant_low`` and ``participant_high`` fit each person alone. ``observed`` and ``fitted``
        are the group's mean and the model's, and ``surface`` is the deviance above the best fit's.
    """
    network = Network() if network is None else network
    observed, group_size = observe(data, task, readout), whole("group_size", group_size)
    units = len(observed.values)
    weights = bootstrap_weights(units, resamples, seed)
    if speed_spread is not None:
        speed_spread = number("speed_spread", speed_spread, least=0, most=MAX_SPEED_SPREAD)
    elif (
        observed.array.dims[0] == "run" or observed.clock == "epoch" or (observed.individuals and units == 1)
    ):
        speed_spread = 0.0
    population = Population(observed, make_bank(task, network, observed.picks), speed_spread)
    limits = population.limits
    model = CohortModel(population) if observed.individuals else GroupModel(population)
    anchor = model.best if isinstance(model, GroupModel) else None
    box = search(
        model.score, limits, model.start, model.points, weights[:200] if units > 1 else None, anchor
    ).box
    found = sweep(model.score, grid_axes(box, model.fine_points), weights if units > 1 else None)
    best = polish(model.score, limits, found.best, 2 * found.cell) if anchor is None else anchor
    unseen = group_size if observed.array.dims[0] == "group" else np.inf
    table = _estimates(population, found, best, units, unseen)
    names = [name for name in table if not _fixed(name, limits)]
    estimate, low, high = np.array([table[name] for name in names]).T
    open_low = (low == 0) & ~np.char.endswith(names, "_spread")
    variables = {
        "estimate": ("parameter", estimate),
        "low": ("parameter", low),
        "high": ("parameter", high),
        "bound": ("parameter", _BOUNDS[open_low + 2 * np.isinf(high)]),
    }
    means, quality = _means(population, best)
    return result(
        variables | means | _surface(model, found, best) | _each_person(model, names),
        {"parameter": names},
        task=task.name,
        **{name: value for name, value in network.settings.items() if name != "init_variance"},
        readout=observed.readout,
        fitted_to=observed.kind,
        units=units,
        resamples=resamples if units > 1 else 0,
        seed=seed,
        **quality,
    )


def _fixed(name: str, limits: np.ndarray) -> bool:
    axis = {"speed_spread": 2, "sharpness": 3, "sharpness_spread": 4}.get(name)
    return axis is not None and limits[0, axis] == limits[1, axis]


def _estimates(
    population: Population, found: Sweep, best: np.ndarray, units: int, group_size: float = np.inf
) -> dict[str, np.ndarray]:
    """Each parameter's estimate, low and high.

    An interval holds the central 95% of the resampled estimates, and every value that the likelihood
    cannot reject. The first allows for a wrong model of the noise, and the second for a flat surface.
    """
    bank, limits = population.bank, population.limits

    def extended(points: np.ndarray) -> np.ndarray:
        """The five axes, then the log of the time per block."""
        return np.column_stack([points, np.log(bank.learning_time(points[:, 0])) - points[:, 1]])

    plausible = found.near[found.drop < PLAUSIBLE]
    half = found.cell / 2 * np.array([1, -1, 1, 1, 1])  # both of the first two then move the last one way
    ends = [extended(np.clip(np.vstack([plausible - half, plausible + half, best]), *limits))]
    if len(found.resampled):
        ends.append(percentile_interval(extended(found.resampled), units))
    low, high = np.vstack(ends).min(axis=0), np.vstack(ends).max(axis=0)
    # The luck of who was tested moves a group's mean curve along the model, and leaves no residual.
    centre, spread = extended(best[None])[0], high[2]
    luck = (
        1.96 / np.sqrt(group_size) * np.array([0, spread, spread / np.sqrt(2), _SHARPNESS_SPREAD, 0, spread])
    )
    luck = np.hypot(luck, _BANK_ERROR)
    low, high = (
        np.where(luck > 0, centre + sign * np.hypot(end - centre, luck), end)
        for sign, end in ((-1, low), (1, high))
    )
    low[2] = max(low[2], 0)
    open_low, open_high = low[:5] <= limits[0], high[:5] >= limits[1]
    stagnant = units > 1 and population.data.stagnant
    if stagnant:
        (open_high if best[1] > limits[:, 1].mean() else open_low)[1] = True
    if stagnant or not limits[0, 1] + 0.01 < best[1] < limits[1, 1] - 0.01:
        # Learning is over at once, or never starts. The variance then only stands in for a speed out of range.
        open_low[0] = open_high[0] = True
    low[:5][open_low & np.array([1, 1, 0, 1, 0], bool)], high[:5][open_high] = -np.inf, np.inf
    # Smaller weights take longer without limit, unless the network is shallow.
    tied = len(bank.curves) > 1 and bank.curves[0].learning_time > 1.05 * bank.curves[1].learning_time
    if open_high[1] or (tied and open_high[0]):
        low[5] = -np.inf
    if open_low[1] or (tied and open_low[0]):
        high[5] = np.inf
    rows = np.array([centre, low, high]).T
    return {
        "init_variance": 10 ** rows[0],
        f"time_per_{population.data.clock}": np.exp(rows[5]),
        "learning_time": np.exp(rows[1]),
        "speed_spread": rows[2],
        "sharpness": np.exp(rows[3]),
        "sharpness_spread": rows[4],
    }


def _each_person(model: CohortModel | GroupModel, names: list[str]) -> dict[str, Any]:
    if not isinstance(model, CohortModel):
        return {}
    population, people = model.population, model.population.data.array.get_index("participant")
    limits = population.limits * np.array([1, 1, 0, 1, 0])
    values = np.full((3, len(people), len(names)), np.nan)
    with progress(len(people), "Fitting each participant") as advance:
        for person in range(len(people)):
            score, start = partial(model.own_score, person), limits.copy()
            start[:, 1] = np.clip(
                population.log_time[model.own_best[1, person]] + np.array([-1, 1]), *limits[:, 1]
            )
            found = search(score, limits, start, (31, 41, 1, 19, 1))
            around = np.clip([found.best - found.cell, found.best + found.cell], *limits)
            best = sweep(score, grid_axes(around, (21, 21, 1, 21, 1)), None).best
            table = _estimates(population, found, best, 1)
            for place, name in enumerate(names):
                values[:, person, place] = np.nan if name.endswith("_spread") else table[name]
            advance()
    return {
        f"participant_{part}": xr.DataArray(column, {"participant": people}, ("participant", "parameter"))
        for part, column in zip(("estimate", "low", "high"), values, strict=True)
    }


def _means(population: Population, best: np.ndarray) -> tuple[dict[str, Any], dict[str, float]]:
    """The data's mean and the model's, and how well they agree."""
    data: Observations = population.data
    observed = data.array.reset_coords(drop=True).mean(data.array.dims[:1]).drop_attrs()
    mean = population.mean(best)
    if data.kind == "singular_value":
        mean = np.linalg.svd(mean, compute_uv=False)[:, : observed.shape[1]]
    elif data.kind == "accuracy":
        mean = data.cells(mean)
    fitted = observed.copy(data=mean)
    error, spread = float(((fitted - observed) ** 2).mean()), float(observed.var(data.clock).mean())
    quality = {"rmse": np.sqrt(error), "r2": 1 - error / spread if spread else np.nan}
    means = {"observed": observed, "fitted": fitted}
    if data.kind == "matrices" and len(task_modes(data.task).s):
        means |= {f"{name}_strength": mode_strength(values, data.task) for name, values in means.items()}
    return means, quality


def _surface(model: CohortModel | GroupModel, found: Sweep, best: np.ndarray) -> dict[str, Any]:
    """Twice the drop in log-likelihood over variance and learning time, at the best of the other axes."""
    population = model.population
    limits, width = population.limits, max(np.ptp(found.box[:, 1]), 0.3)
    box = limits.copy()
    box[:, 1] = np.clip(found.box[:, 1] + np.array([-width, width]), *limits[:, 1])
    wide, near = grid_axes(box, (19, 11, 3, 6, 1)), grid_axes(found.box, (11, 11, 3, 7, 1))
    axes = [np.unique(np.r_[a, b, value].round(9)) for a, b, value in zip(wide, near, best, strict=True)]
    axes[4] = best[4:]
    totals = model.score(axes).sum(axis=0, dtype=float).max(axis=(2, 3, 4))
    dims = ("surface_variance", "surface_time")
    per_block = population.bank.learning_time(axes[0])[:, None] / np.exp(axes[1])
    coords = {dims[0]: 10 ** axes[0], dims[1]: np.exp(axes[1]), "surface_speed": (dims, per_block)}
    return {"surface": xr.DataArray(2 * (totals.max() - totals), coords, dims)}
