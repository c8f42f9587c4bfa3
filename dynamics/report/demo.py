"""The report of `dynamics demo`: the semantic-learning study, on networks and a simulated cohort."""

import xarray as xr

from dynamics import plot
from dynamics.plot.style import panels
from dynamics.tasks.structures import hierarchy

from .curves import over_runs
from .humans import add_people
from .page import Report


def demo_report(result: xr.Dataset) -> Report:
    """Describe a `demo_study`."""
    report, about = Report("The semantic-learning study"), result.attrs
    report.finding(
        "From small initial weights a deep network learns a hierarchy in stages, the broadest distinction first. From "
        "large ones it learns everything together. For linear networks the theory (lines) predicts the simulation.",
        "modes",
    )
    report.say(
        f"Networks: 4-16-7, linear and ReLU, {result.sizes['init_variance']} initial variances, "
        f"{result.sizes['run']} runs of {int(result['epoch'].max())} epochs each (recipe: {about['recipe']})."
    )
    report.section(
        "The task",
        "The study is Rubruck, Saxe and Summerfield's. Four items sit at the leaves of a binary tree, and each has "
        "the three features on its path to the root. The task's modes go from what all items share to what tells "
        "siblings apart.",
        {"task_svd": plot.svd(hierarchy())},
    )
    _networks(report, result)
    people = result.drop_dims(["epoch", "theory_variance"]).rename_vars(group_mode_strength="mode_strength")
    add_people(report, people)
    report.say(
        f"The study's own data are not public. This cohort was simulated by a linear network of initial variance "
        f"{about['cohort_init_variance']:g}, with a learning time of {about['cohort_learning_time']:.3g} blocks."
    )
    return report


def _networks(report: Report, networks: xr.Dataset) -> None:
    variances = networks["theory_variance"].values
    figure, grid = panels(2, len(variances), (3.5, 2.6), sharex=True, sharey=True)
    for row, activation in zip(grid, ("linear", "relu"), strict=True):
        for ax, variance in zip(row, variances, strict=True):
            learners = [networks[["mode_strength"]].sel(activation=activation, init_variance=variance)]
            if activation == "linear":
                theory = networks["theory_mode_strength"].sel(theory_variance=variance, drop=True)
                learners.append(xr.Dataset({"mode_strength": theory}, attrs={"learner": "theory"}))
            plot.modes(*learners, ax=ax, legend=ax is grid[0, -1])
            ax.set_title(f"{activation}, initial variance {variance:g}", fontsize="medium")
            ax.label_outer()
    smallest = networks["output"].sel(activation="linear", init_variance=variances.min())
    report.section(
        "Networks",
        "From large weights all modes are learned together, and from small ones in stages, the strongest first. "
        "Curves are means over runs, with a band of one standard deviation. No theory applies to the ReLU "
        "networks. Below are the mean outputs of the linear networks with the smallest weights.",
        {"modes": figure, "outputs": plot.outputs(smallest)},
        {"network_mode_strength": over_runs(networks["mode_strength"]), "loss": over_runs(networks["loss"])},
    )
