"""The sections that set people beside networks: distances, the fit and the comparison of learners."""

import dataclasses
from typing import Any

import numpy as np
import xarray as xr

from dynamics import plot
from dynamics.core.schema import prefixed
from dynamics.core.errors import InputError, listing
from dynamics.learners.bank import check_size
from dynamics.fitting.comparison import compare
from dynamics.fitting.distances import distance
from dynamics.fitting.estimation import fit
from dynamics.human.scores import accuracy_of
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.stability import safe_learning_rate
from dynamics.plot.style import literal, panels
from dynamics.simulation.sweeps import sweep
from dynamics.studies import presets
from dynamics.tasks.modes import task_modes
from dynamics.tasks.structures import hierarchy
from dynamics.tasks.task import Task

from .page import Report
from .tables import tidy

MOST_EPOCHS = 20_000
POOR_FIT = 0.8  # the share of the change over blocks below which the summary warns


def distances(
    report: Report, group: xr.DataArray, task: Task, network: Network, networks: xr.Dataset | None, seed: int
) -> xr.Dataset:
    """The study's own comparison: raw outputs, on a fixed clock, at six variances."""
    networks = _study(task, network, group.sizes["block"], seed) if networks is None else networks
    found = distance(group, networks)
    figure, grid = panels(1, 1 + found.sizes["activation"], (3.9, 3.3))
    plot.distance_by_variance(found, grid[0, 0])
    for ax, activation in zip(grid[0, 1:], found["activation"].values, strict=True):
        plot.distance_by_block(found.sel(activation=activation), ax).set_title(literal(activation))
    nearest = found["overall"].isel(found["overall"].argmin(...))
    report.say(
        f"Nearest network by raw distance: {nearest['activation'].item()}, initial variance "
        f"{nearest['init_variance'].item():g} ({nearest.item():.2f})."
    )
    report.section(
        "Distances to networks",
        "The Euclidean distance from the group's matrices to the mean outputs of networks whose "
        f"{int(networks['epoch'].max()):,} epochs are cut into as many blocks. This is the published analysis. "
        "It fixes the networks' speed and counts guessing as knowledge, which the fit below does not.",
        {"distances": figure},
        {"distances": tidy(found["overall"]), "distances_by_block": tidy(found["by_block"])},
    )
    return prefixed(found, "distance")


def _study(task: Task, network: Network, blocks: int, seed: int) -> xr.Dataset:
    """The study's sweep, with its rate and length scaled to the task's strongest and weakest modes."""
    check_size(task)
    own, reference = task_modes(task).s, task_modes(hierarchy()).s
    if not len(own):
        raise InputError(f"{task.name} has no modes.")
    network = dataclasses.replace(network, init_variance=max(presets.VARIANCES))
    runs = int(np.clip(2**13 // task.targets.size, 8, 48))
    stable = safe_learning_rate(task, network, initial_weights(task, network, runs, seed))
    rate = min(presets.LEARNING_RATE * reference[0] / own[0], stable)
    time = presets.EPOCHS * presets.LEARNING_RATE * max(reference[-1] / own[-1], reference[0] / own[0])
    last = max(min(round(time / rate), MOST_EPOCHS), blocks)
    epochs = np.linspace(0, last, min(last, 20 * blocks) + 1).round()
    over: dict[str, Any] = {"activation": ("linear", "relu"), "init_variance": presets.VARIANCES}
    return sweep(
        task, network, over, learning_rate=rate, epochs=epochs, runs=runs, seed=seed, record="output"
    )


def fitted(
    report: Report, data: xr.DataArray, task: Task, scores: xr.DataArray | None, **options: Any
) -> xr.Dataset:
    """The fit, its error surface, and each person's own."""
    best = fit(data, task, **options)
    table = best[["estimate", "low", "high", "bound"]]
    said = "; ".join(_estimate(row) for row in tidy(table).head(3).itertuples())
    report.say(f"Fit of a {options['network'].activation} network (95% intervals): {said}.")
    r2 = best.attrs["r2"]
    if not r2 >= POOR_FIT:
        share = f"only {r2:.0%}" if r2 > 0 else "none"
        report.say(f"The fit explains {share} of the group's change over blocks, so read it with care.")
    figure, grid = panels(1, 2, (5.2, 3.7))
    if scores is None:
        plot.fitted(best, grid[0, 0])
    else:
        model = accuracy_of(best["fitted"], task) if "feature" in data.dims else best["fitted"]
        plot.accuracy(scores, model, grid[0, 0]).set_title("points: data; lines: fit", fontsize="medium")
    plot.error_surface(best, grid[0, 1])
    figures: dict[str, Any] = {"fit": figure}
    tables = {"fit": tidy(table)}
    text = (
        f"Readout: {best.attrs['readout']}. The fitted mean differs from the group's by {best.attrs['rmse']:.3f} "
        f"(root mean square), R² = {r2:.3f}. time_per_block is in gradient-flow time: learning rate × epochs. "
        "learning_time is the mean number of blocks after which error is removed, for the median person. The "
        "spreads are standard deviations of logarithms between people. An end of 0 or inf is one that the "
        "data leave open.\n\nOn the error surface, the white line encloses the 95% region of the likelihood."
    )
    if "participant" in best.dims:
        figures["participant_fits"] = plot.participant_fits(best)
        own = best[[f"participant_{part}" for part in ("estimate", "low", "high")]]
        rows = tidy(own).dropna().rename(columns=lambda name: name.removeprefix("participant_"))
        tables["participant_fits"] = rows
    else:
        text += " With no participants to resample, the intervals rest on the residuals and are approximate."
    tables["error_surface"] = (
        best["surface"]
        .to_dataframe()
        .reset_index()
        .set_axis(["init_variance", "learning_time", "time_per_block", "deviance"], axis=1)
    )
    report.section("The fitted network", text, figures, tables)
    return prefixed(best, "fit", "readout", "hidden", "activation", "resamples", "rmse", "r2")


def _estimate(row: Any) -> str:
    name = row.parameter.replace("_", " ") + (" in blocks" if row.parameter == "learning_time" else "")
    return {
        "interval": f"{name} {row.estimate:.3g} ({row.low:.3g} to {row.high:.3g})",
        "upper bound": f"{name} at most {row.high:.3g}",
        "lower bound": f"{name} at least {row.low:.3g}",
        "unconstrained": f"{name} not determined",
    }[row.bound]


def compared(report: Report, data: xr.DataArray, task: Task, **options: Any) -> xr.Dataset:
    """The ranking of the four families."""
    ranking = compare(data, task, **options)
    report.say(ranking.attrs["verdict"])
    names = ranking["learner"].values
    pairs = np.argwhere(np.triu(~ranking["distinct"].values, 1))
    alike = listing(f"{names[a]} and {names[b]}" for a, b in pairs) or "none"
    report.section(
        "Which kind of learner?",
        f"{ranking.attrs['verdict']}\n\nEach learner was fitted to resamples of the participants and scored on "
        "those left out, with a speed of their own for everyone. Shallow and lazy (large-weight) learners "
        f"improve gradually; linear and relu start from small weights and learn in stages. Pairs that the data "
        f"cannot tell apart: {alike}. The best of the four need not be a good account: see the fit above.",
        {"comparison": plot.comparison(ranking)},
        {"comparison": tidy(ranking.drop_dims("other_learner").sortby("place"))},
    )
    return prefixed(ranking, "compare", "best", "stage_like", "verdict")
