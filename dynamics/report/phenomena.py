"""The sections of `dynamics curves` that say what the modes mean and what follows from them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot, theory
from dynamics.core.errors import InputError
from dynamics.networks.network import Network
from dynamics.simulation.simulating import simulate
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory.flow.frame import task_frame

from .page import Report

MOST_FOR_PATHS = 150  # stimuli in the figures of the hidden layer, of which a larger table shows a sample
MOST_FOR_SWEEPS = 2 * 10**7  # operations in one SVD, past which the sections that need many are left out


def add_phenomena(
    report: Report, task: Task, network: Network, learning_rate: float, simulated: xr.Dataset
) -> None:
    """Add the sections that apply to this task and network, and name those that do not."""
    timing = _arrival(report, task, network, learning_rate, simulated)
    small = task.targets.size * min(task.targets.shape) <= MOST_FOR_SWEEPS
    plain = network.linear and not network.bias and network.weights is None
    several, two_layers = len(task.stimuli) > 2, len(network.hidden) == 1
    student = (
        plain
        and task.one_hot
        and not network.imbalance
        and network.init_variance > 0
        and task.targets.std() > 0
    )
    sections = {
        "categories": (several, lambda: _categories(report, task)),
        "the hidden layer": (
            several and network.hidden,
            lambda: _hidden(report, task, network, simulated, timing),
        ),
        "illusory correlations": ("output" in simulated, lambda: _illusions(report, task, simulated)),
        "early stopping": (student and small, lambda: _stopping(report, task, network, learning_rate)),
        "rich and lazy learning": (
            plain and two_layers and small and task_frame(task).decoupled,
            lambda: _regimes(report, task, network),
        ),
    }
    for applies, add in sections.values():
        if applies:
            add()
    _stability(report, task, network, learning_rate, simulated, plain and small)
    if skipped := [name for name, (applies, _) in sections.items() if not applies]:
        report.section(
            "Left out", f"Because of the network or the table's kind or size: {', '.join(skipped)}."
        )


def _frame(data: xr.Dataset) -> pd.DataFrame:
    return data.reset_coords(drop=True).to_dataframe()


def _arrival(report: Report, task: Task, network: Network, rate: float, simulated: xr.Dataset) -> xr.Dataset:
    timing, words, predicted = theory.measured_stages(simulated, task), theory.distinctions(task), None
    table = _frame(timing[["half_epoch", "sharpness"]]).replace(np.inf, np.nan)
    if not simulated.attrs.get("momentum") and "batch_size" not in simulated.attrs:
        with suppress(InputError):  # no formula covers this network
            decay = simulated.attrs.get("weight_decay", 0.0)
            predicted = theory.stages(task, network, learning_rate=rate, weight_decay=decay)
            table.insert(
                1, "half_epoch_in_theory", predicted["half_epoch"].to_series().replace(np.inf, np.nan)
            )
    table = table.join(_frame(words))
    tie = task_modes(task).tie
    for mode, row in table.iloc[np.unique(tie, return_index=True)[1][:4]].iterrows():
        sides = [
            f"{row[side]} ({row[side + '_features'].split(',')[0]})"
            for side in ("these", "those")
            if row[side]
        ]
        meaning = " against ".join(sides) if len(sides) == 2 else f"what is common to {sides[0]}"
        when = (
            "not half learned"
            if np.isnan(row["half_epoch"])
            else f"half learned at epoch {row['half_epoch']:,.0f}"
        )
        equals = (tie == tie[mode - 1]).sum()
        report.say(
            f"Mode {mode}{f' (one of {equals} tied)' if equals > 1 else ''}, {when}: {meaning.replace(' ()', '')}."
        )
    text = (
        "Each mode sets some stimuli against others, and some features go with each side. Stronger modes arrive "
        "first. Times are medians over the simulated runs. Sharpness is the rise time over the half time: near 0 "
        "for a sudden stage, and 3.2 for a shallow network's gradual approach."
    )
    if predicted is not None and predicted.attrs["method"] != "closed_form":
        text += " The theory's times here are approximate: they take a typical start, and ignore mixing between modes."
    if len(set(tie)) < len(tie):
        text += (
            "\n\nTied modes are equally strong, so any mixture of their distinctions describes them as well."
        )
    figure = plot.stages(timing, predicted, theory.distinctions(task, examples=3))
    report.section(
        "What each mode stands for, and when it arrives", text, {"stages": figure}, {"distinctions": table}
    )
    return timing


def _categories(report: Report, task: Task) -> None:
    graded = theory.typicality(task)
    mode = min(2, graded.sizes["mode"])
    text = (
        f"Membership is graded. The stimuli at the ends of mode {mode} are the most typical of its two sides, and "
        "its prototype is the sum of the stimuli's features, weighted by typicality."
    )
    figures: dict[str, Any] = {"typicality": plot.typicality(graded, mode)}
    tables = {}
    categories = theory.category_coherence(task)
    if task.one_hot and categories.sizes["category"]:
        text += (
            "\n\nA category's coherence says how far its members' shared features stand out from the rest of the "
            "table. Above 1 it could be learned from a background of noise. These groups are the ends of the first "
            "modes, so they were picked for standing out."
        )
        figures["coherence"], tables["coherence"] = plot.category_coherence(categories), _frame(categories)
    report.section("Typicality, prototypes and coherence", text, figures, tables)


def _hidden(report: Report, task: Task, network: Network, simulated: xr.Dataset, timing: xr.Dataset) -> None:
    last, half = int(simulated["epoch"][-1]), float(timing["half_epoch"].min())
    names = ("learning_rate", "seed", "weight_decay", "momentum", "batch_size")
    settings = {name: simulated.attrs[name] for name in names if name in simulated.attrs}
    count = int(np.clip(2**24 // (len(task.stimuli) * network.hidden[-1]), 8, 80))
    epochs = [0, *np.geomspace(max(1, min(half, last) / 4), max(last, 1), count).round()]
    runs = simulated.sizes["run"] if network.weights else 1
    first = simulate(task, network, epochs=epochs, runs=runs, record="hidden_activity", **settings).isel(
        run=[0]
    )
    sample = np.unique(np.linspace(0, len(task.stimuli) - 1, MOST_FOR_PATHS).round().astype(int))
    first = first.isel(stimulus=sample)
    activity = first["hidden_activity"]
    similarity = activity.to_numpy() @ activity.to_numpy().swapaxes(-1, -2)
    first = first.drop_vars("hidden_activity").assign_coords(other_stimulus=first["stimulus"].to_numpy())
    first["hidden_similarity"] = ("run", "epoch", "stimulus", "other_stimulus"), similarity
    paths = theory.differentiation(first)
    shown = "" if len(sample) == len(task.stimuli) else f", for {len(sample)} evenly spaced stimuli"
    report.section(
        "Progressive differentiation",
        f"The hidden layer of the first simulated run{shown}. From small weights all stimuli start alike, and part "
        f"along broad distinctions before fine ones. The plane gets the last distances wrong by {paths.stress:.0%}.",
        {"differentiation": plot.differentiation(paths), "hidden_similarity": plot.hidden_similarity(first)},
    )
    taught = task.stimuli[0]
    report.section(
        "Inductive projection",
        f"Teach that run a new feature of {taught}, changing only its output weights. The feature spreads to other "
        "stimuli as far as the hidden layer holds them alike when it is taught.",
        {"inductive_projection": plot.inductive_projection(theory.inductive_projection(first, taught))},
    )


def _illusions(report: Report, task: Task, simulated: xr.Dataset) -> None:
    illusions = theory.illusory_correlations(simulated, task)
    if float(illusions["excursion"].max()) < 0.02 * np.abs(task.targets).max():
        report.section(
            "Illusory correlations", "None: the mean outputs move straight towards their last values."
        )
        return
    cases = illusions[["target", "peak", "peak_epoch"]].to_dataframe()
    report.section(
        "Illusory correlations",
        "For a while a stimulus takes on the features of its kind, even those that it never has, until a finer mode "
        "takes them back. These mean outputs stray furthest. Dots mark the targets.",
        {"illusory_correlations": plot.illusory_correlations(illusions)},
        {"illusory_correlations": cases[["case_stimulus", "case_feature", "target", "peak", "peak_epoch"]]},
    )


def _stopping(report: Report, task: Task, network: Network, rate: float) -> None:
    noise = float(f"{task.targets.std():.2g}")
    curves = theory.generalisation(task, network, noise=noise, learning_rate=rate, draws=10)
    sampled, formula = (curves.sel(learner=name) for name in ("sampled", "theory"))
    close = abs(sampled.test_loss - formula.test_loss).max() < 0.1 * sampled.test_loss.max()
    drawn = (
        "Points are means over ten noisy copies, and lines the formula for a large table with few modes."
        if close
        else "The curves are means over ten noisy copies. The formula for large tables with few modes fits badly."
    )
    report.section(
        "When to stop, if the table were noisy",
        f"Suppose that each cell were seen with noise of SD {noise:g}, as large as the table's own spread. An aligned "
        f"student would be closest to the true table at epoch {sampled.best_epoch:,.0f}, with a loss of "
        f"{sampled.best_loss:.3g} against {sampled.test_loss[-1]:.3g} at the end. {drawn}",
        {"generalisation": plot.generalisation(curves if close else curves.sel(learner=["sampled"]))},
    )


def _regimes(report: Report, task: Task, network: Network) -> None:
    passage = theory.rich_to_lazy(task, replace(network, init="aligned", init_variance=1e-6))
    report.section(
        "From rich to lazy learning",
        "A network of this width, aligned with the modes, with an ever heavier first layer. With light weights the "
        "kernel moves and the hidden layer takes on the task's structure. With heavy ones the kernel stays put, and "
        "so does the hidden layer. Large Gaussian weights act in the same way.",
        {"rich_to_lazy": plot.rich_to_lazy(passage)},
    )


def _stability(
    report: Report, task: Task, network: Network, rate: float, simulated: xr.Dataset, plain: bool
) -> None:
    options = {
        "weight_decay": simulated.attrs.get("weight_decay", 0.0),
        "seed": simulated.attrs.get("seed", 0),
    }
    estimate = theory.stable_learning_rate(task, network, exact=False, **options)
    text = (
        f"From these weights, plain full-batch descent should be stable up to a rate of about {estimate:.3g}."
    )
    if plain and task_frame(task).decoupled and not (options["weight_decay"] and len(network.hidden) > 1):
        balanced = replace(network, init="aligned", init_variance=1e-3, imbalance=0.0)
        limit = theory.stable_learning_rate(task, balanced, **options)
        text += f" At the balanced solution, where small weights end, the limit is exactly {limit:.4g}."
    report.section("The largest stable learning rate", f"{text} This simulation used {rate:g}.")
