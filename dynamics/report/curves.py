"""The report of `dynamics curves`: theory beside simulation for one task."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.core.checks import whole
from dynamics.core.errors import InputError
from dynamics.core.schema import stamp
from dynamics.networks.network import Network
from dynamics.networks.records import DEFAULT
from dynamics.simulation.simulating import simulate
from dynamics.studies.horizon import horizon, smooth_learning_rate
from dynamics.tasks.modes import task_modes, task_svd
from dynamics.tasks.task import Task
from dynamics.theory.prediction import predict

from .page import Report
from .phenomena import add_phenomena

RECORDS = 200
MOST_OUTPUTS = 2**24  # numbers for each learner, past which the outputs are kept only on request


def curves_report(
    task: Task,
    network: Network,
    learning_rate: float | None,
    epochs: int | None,
    runs: int,
    seed: int,
    record: list[str],
    **options: Any,
) -> tuple[xr.Dataset, Report]:
    """Simulate, predict where a theory applies, and report. `options` are momentum, weight_decay and batch_size."""
    modes, report = task_modes(task), Report(f"Learning curves: {task.name}")
    if not len(modes.s):
        raise InputError(f"{task.name} has no modes to learn: its features are uncorrelated with its inputs.")
    rate = (
        smooth_learning_rate(task, network, runs, seed, **options) if learning_rate is None else learning_rate
    )
    last, settled = (
        horizon(task, network, rate, runs, seed=seed, **options) if epochs is None else (epochs, True)
    )
    marks = _marks(whole("epochs", last))
    affordable = runs * len(marks) * task.targets.size <= MOST_OUTPUTS
    names = [*(name for name in DEFAULT if affordable or name != "output"), *record]
    common: dict[str, Any] = {
        "learning_rate": rate,
        "epochs": marks,
        "runs": runs,
        "seed": seed,
        "record": names,
    }
    simulated = simulate(task, network, **common, **options)

    sizes = "-".join(map(str, network.sizes(task)))
    if task.summary:
        report.say(task.summary)
    report.say(
        f"{task.name}: {len(task.stimuli):,} stimuli, {len(task.features):,} features, {len(modes.s):,} modes."
    )
    chosen = ["" if given is not None else " (chosen)" for given in (epochs, learning_rate)]
    report.say(
        f"{runs:,} run{'s' * (runs > 1)} of a {sizes} {network.activation} network, for {last:,} epochs{chosen[0]} "
        f"at learning rate {rate:g}{chosen[1]}."
    )
    if not settled:
        report.say(
            "Some modes had not settled by then. Give --epochs or a larger --init-variance to see the rest."
        )
    if "output" not in names:
        report.say("The output matrices are too large to keep by default. --record output keeps them.")
    learners = {"simulation": simulated}
    plain = not options["momentum"] and (options["batch_size"] or np.inf) >= len(task.stimuli)
    if network.linear and plain:
        learners = {
            "theory": predict(task, network, weight_decay=options["weight_decay"], **common),
            **learners,
        }
        gap = float(abs(learners["theory"].mode_strength - simulated.mode_strength).max())
        report.say(
            f"Theory ({learners['theory'].method.replace('_', ' ')}) and simulation differ by at most {gap:.2g} in "
            f"mode strength, {gap / abs(modes.final).max():.1%} of the strongest mode. The gap shrinks with the rate."
        )
    else:
        reason = "a ReLU network" if plain else "momentum or mini-batches"
        report.say(f"No theory applies to {reason}, so the simulation stands alone.")
    both = xr.concat(
        list(learners.values()), xr.Variable("learner", np.array(list(learners))), combine_attrs="drop"
    )
    settings = {
        name: value for each in learners.values() for name, value in each.attrs.items() if name != "learner"
    }
    result = stamp(both.merge(task_svd(task)), **settings)
    _add_curves(report, result)
    add_phenomena(report, task, network, rate, simulated)
    _add_matrices(report, result)
    return result, report


def _marks(last: int) -> np.ndarray:
    """Every epoch of a short run. Of a long one, an even grid and a geometric one, for fast and slow modes."""
    if last <= 5 * RECORDS:
        return np.arange(last + 1)
    return np.unique(
        np.round([*np.linspace(0, last, RECORDS // 2 + 1), *np.geomspace(1, last, RECORDS * 2 // 3)])
    )


def over_runs(values: xr.DataArray) -> pd.DataFrame:
    """A tidy table of the mean and standard deviation over runs."""
    spread = values.std("run", ddof=1) if values.sizes["run"] > 1 else values.mean("run") * np.nan
    return xr.Dataset({values.name: values.mean("run"), "sd": spread}).reset_coords(drop=True).to_dataframe()


def _add_curves(report: Report, result: xr.Dataset) -> None:
    spread = float(result.correlation_strength.max() / result.correlation_strength.min())
    log_time = spread > 8 and int(result.epoch[-1]) > 100
    report.section(
        "Modes over time",
        "A mode is a distinction among the stimuli, together with the features that mark it. Its strength is how "
        "much of it the network's outputs hold. Curves are means over runs, with a band of one standard deviation.",
        figures={
            "modes": plot.modes(result, log_time=log_time),
            "loss": plot.loss(result, log_time=log_time),
        },
        tables={"mode_strength": over_runs(result.mode_strength), "loss": over_runs(result.loss)},
    )


def _add_matrices(report: Report, result: xr.Dataset) -> None:
    report.section(
        "The task's modes",
        "The singular value decomposition of the correlation between inputs and features. A column of V says how "
        "a mode divides the inputs, and the same column of U says which features go with each side.",
        figures={"task_svd": plot.svd(result)},
        tables={
            name: result[name].reset_coords(drop=True).to_dataframe().round(14) + 0.0
            for name in ("feature_loading", "input_loading")
            if result[name].size <= 10**6
        },
    )
    if "output" in result:
        report.section(
            "Outputs over time",
            "The simulated networks' mean output for each stimulus and feature.",
            figures={"outputs": plot.outputs(result.sel(learner="simulation"))},
        )
