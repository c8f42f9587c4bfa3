"""The report of `dynamics demo`: the semantic-learning study, on networks and a simulated cohort."""

from typing import Any

import xarray as xr

from dynamics import plot
from dynamics.core.schema import stamp
from dynamics.fitting.participants import simulate_participants
from dynamics.plot.style import panels
from dynamics.studies import presets
from dynamics.tasks.modes import task_svd
from dynamics.tasks.structures import hierarchy
from dynamics.theory.prediction import predict

from .curves import over_runs
from .humans import analyse_people
from .page import Report

PARTICIPANTS, BLOCKS = 49, 8
COHORT_VARIANCE = 1e-3
LEARNING_TIME = BLOCKS / 3
EVERY = 5  # epochs between records
SHOWN_VARIANCES = (1.0, 1e-2, 1e-5)


def demo_report(recipe: str, seed: int, **cells: Any) -> tuple[xr.Dataset, Report]:
    """Run both halves of the study. `cells` are the `executor` and `store` of its sweep."""
    task, report = hierarchy(), Report("The semantic-learning study")
    epochs = range(0, presets.EPOCHS + 1, EVERY)
    networks = presets.semantic_study(recipe, epochs=epochs, seed=seed, **cells)
    report.say(
        f"Networks: 4-16-7, linear and ReLU, {networks.sizes['init_variance']} initial variances, "
        f"{networks.sizes['run']} runs of {presets.EPOCHS} epochs each (recipe: {recipe})."
    )
    report.section(
        "The task",
        "The study is Rubruck, Saxe and Summerfield's. Four items sit at the leaves of a binary tree, and each has "
        "the three features on its path to the root. The task's modes go from what all items share to what tells "
        "siblings apart.",
        {"task_svd": plot.svd(task)},
    )
    _networks(report, networks, recipe, seed)

    truth = presets.semantic_network("paper", COHORT_VARIANCE)
    trials = simulate_participants(
        task, truth, participants=PARTICIPANTS, blocks=BLOCKS, learning_time=LEARNING_TIME, seed=seed
    )
    people = analyse_people(report, trials, task, networks, seed=seed)
    report.say(
        f"The study's own data are not public. This cohort was simulated by a linear network of initial variance "
        f"{COHORT_VARIANCE:g}, with a learning time of {LEARNING_TIME:.3g} blocks."
    )
    people = people.rename_vars(mode_strength="group_mode_strength")
    result = xr.merge([networks, task_svd(task), people], compat="override", join="outer")
    return stamp(result, **people.attrs | networks.attrs), report


def _networks(report: Report, networks: xr.Dataset, recipe: str, seed: int) -> None:
    figure, grid = panels(2, len(SHOWN_VARIANCES), (3.5, 2.6), sharex=True, sharey=True)
    settings: dict[str, Any] = {
        "learning_rate": presets.LEARNING_RATE,
        "epochs": networks["epoch"].values,
        "runs": networks.sizes["run"],
        "seed": seed,
        "record": "mode_strength",
    }
    for row, activation in zip(grid, ("linear", "relu"), strict=True):
        for ax, variance in zip(row, SHOWN_VARIANCES, strict=True):
            learners = [networks.sel(activation=activation, init_variance=variance)]
            if activation == "linear":
                learners.append(predict(hierarchy(), presets.semantic_network(recipe, variance), **settings))
            plot.modes(*learners, ax=ax, legend=ax is grid[0, -1])
            ax.set_title(f"{activation}, initial variance {variance:g}", fontsize="medium")
            ax.label_outer()
    smallest = networks["output"].sel(activation="linear", init_variance=min(SHOWN_VARIANCES))
    report.section(
        "Networks",
        "From large weights all modes are learned together, and from small ones in stages, the strongest first. "
        "Curves are means over runs, with a band of one standard deviation. No theory applies to the ReLU "
        "networks. Below are the mean outputs of the linear networks with the smallest weights.",
        {"modes": figure, "outputs": plot.outputs(smallest)},
        {"network_mode_strength": over_runs(networks["mode_strength"]), "loss": over_runs(networks["loss"])},
    )
