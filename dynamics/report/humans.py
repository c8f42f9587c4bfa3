"""The report on an experiment: the analyses of the semantic-learning study, then a fit and a comparison."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.core.checks import number, one_of, whole
from dynamics.core.schema import prefixed
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import stamp
from dynamics.human.effects import anova
from dynamics.human.scores import accuracy, accuracy_of, group_accuracy, response_matrices
from dynamics.human.spectrum import group_matrices, group_modes, response_svd
from dynamics.human.trials import SIMULATED
from dynamics.networks.network import Network
from dynamics.plot.style import GREY, literal
from dynamics.tasks.task import Task

from .page import Report
from .tables import tidy


def analyse_people(
    report: Report,
    data: pd.DataFrame | xr.DataArray,
    task: Task | None,
    networks: xr.Dataset | None = None,
    *,
    network: Network | None = None,
    readout: str = "choice",
    missing: str = "error",
    chance: float | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Add every analysis that the data allow to `report`, and return the results as one flat Dataset.

    `data` is trials, or a group's results from `read_matrices`. `networks` is a sweep over activation and
    init_variance for the distances; without it one is run. `missing` is that of `anova`, or "skip" to do
    without the ANOVA. `chance` is drawn for trials that only say what was correct.
    """
    one_of("readout", readout, ("choice", "raw"))
    one_of("missing", missing, ("error", "drop", "skip"))
    resamples, seed = whole("resamples", resamples, least=20), whole("seed", seed, least=0)
    parts, simulated, scores, first = [], False, None, len(report.sections)
    if isinstance(data, pd.DataFrame):
        responses = response_matrices(data, task) if task and "choices" in data else None
        scores = accuracy(data, task) if responses is None or task is None else accuracy_of(responses, task)
        if chance is not None:
            level = number("chance", chance, least=0, most=1)
            scores = scores.assign_coords(chance=("level", np.full(scores.sizes["level"], level)))
        if simulated := bool(scores.get_index("participant").str.startswith(SIMULATED).any()):
            report.say("These participants are SIMULATED by a network. They are not data from people.")
        report.say(data.attrs["summary"])
        parts += [_accuracy(report, scores), _anova(report, scores, missing)]
        evidence = scores if responses is None else responses
    else:
        evidence = data
        kind = "response matrices" if "feature" in data.dims else "singular values"
        report.say(f"Read {kind} for {data.sizes.get('block', 0)} blocks. With no trials, there is no ANOVA.")
    if task is None:
        report.say("No network was fitted: that needs the task (--task).")
    else:
        # These load the simulator, which accuracy and the ANOVA do without.
        from .humans_networks import compared, distances, fitted

        network = Network() if network is None else network
        if evidence is not scores:
            parts.append(evidence.to_dataset(name=evidence.name))
        if "feature" in evidence.dims:
            with _optional(report, "SVD or distances"):
                parts.append(_spectrum(report, evidence, task, resamples, seed))
                parts.append(distances(report, group_matrices(evidence, task), task, network, networks, seed))
        options: dict[str, Any] = {"network": network, "readout": readout, "seed": seed}
        with _optional(report, "fit", needed=scores is None):
            parts.append(fitted(report, evidence, task, scores, resamples=resamples, **options))
            with _optional(report, "comparison of learners"):
                parts.append(compared(report, evidence, task, **options))
    if simulated:
        for section in report.sections[first:]:
            section.title += " (simulated participants)"
            for figure in section.figures.values():
                figure.suptitle("simulated participants", x=0.995, ha="right", fontsize="small", color=GREY)
    settings = {name: value for part in parts for name, value in part.attrs.items()}
    settings |= {"task": task and task.name, "simulated_participants": simulated, "seed": seed}
    return stamp(xr.merge(parts, join="outer", compat="override", combine_attrs="drop"), **settings)


@contextmanager
def _optional(report: Report, what: str, needed: bool = False) -> Iterator[None]:
    """An analysis that these data cannot have costs none of the others."""
    try:
        yield
    except InputError as error:
        if needed:
            raise
        report.say(f"No {what}: {error}")


def _accuracy(report: Report, scores: xr.DataArray) -> xr.Dataset:
    group, figures = group_accuracy(scores), {}
    figures["accuracy"] = plot.accuracy(group)
    if "group" in scores.coords:
        for name, members in list(scores.groupby("group"))[:8]:
            figures[f"accuracy_{name}"] = plot.accuracy(members)
            figures[f"accuracy_{name}"].set_title(literal(f"group {name}"))
    report.section(
        "Accuracy",
        "The mean over participants in each block and level, with its standard error.",
        figures,
        {"accuracy": tidy(group), "accuracy_by_participant": tidy(scores)},
    )
    both = prefixed(group, "accuracy").assign(accuracy=scores)
    return both.assign_attrs(left_out=scores.attrs["left_out"])


def _anova(report: Report, scores: xr.DataArray, missing: Any) -> xr.Dataset:
    if missing == "skip" or scores.sizes["participant"] < 2 or scores[0].size < 2:
        report.say(
            "No ANOVA"
            + (", as asked." if missing == "skip" else ": it needs two participants and two cells.")
        )
        return xr.Dataset()
    try:
        table = anova(scores, missing=missing)
    except InputError as error:
        raise InputError(
            f"{error} With --missing skip, everything but the ANOVA runs on all the data."
        ) from None
    report.say(table.attrs["apa"])
    if dropped := json.loads(table.attrs["dropped"]):
        report.say(f"Left out of the ANOVA only, for an empty cell: {listing(dropped, 50)}.")
    report.section(
        "ANOVA",
        f"{table.attrs['apa']}\n\neta2 is classical η². p_corrected has the Greenhouse-Geisser correction.",
        tables={"anova": tidy(table.drop_vars("apa"))},
    )
    return prefixed(table, "anova", "participants", "dropped").assign_attrs(anova_sentence=table.attrs["apa"])


def _spectrum(report: Report, responses: xr.DataArray, task: Task, resamples: int, seed: int) -> xr.Dataset:
    svd, modes = response_svd(responses, task), group_modes(responses, task, resamples, seed)
    loadings = [
        tidy(svd[name].rename("value")).rename(columns={dim: "label"}).assign(matrix=matrix)
        for name, dim, matrix in (("u", "feature", "U"), ("singular_value", "", "S"), ("v", "stimulus", "V"))
    ]
    report.section(
        "Response matrices and their SVD",
        "How often the group chose each feature for each stimulus, in the first and last block, and the "
        "singular value decomposition of that matrix. Signs follow the task's modes.",
        {"svd": plot.response_svd(svd)},
        {
            "singular_values": tidy(svd["singular_value"]),
            "response_matrices": tidy(svd["group_response"].rename("value")),
            "svd": pd.concat(loadings)[["block", "matrix", "mode", "label", "value"]],
        },
    )
    bands = ", with 95% bands from resampling participants" if modes["low"].notnull().any() else ""
    report.section(
        "Mode strengths",
        f"The group's responses projected on the task's modes{bands}. Dotted lines mark perfect knowledge. "
        "People who must pick a fixed number of features have a large first mode even when they guess.",
        {"mode_strength": plot.group_modes(modes)},
        {"mode_strength": tidy(modes.drop_vars("target_strength"))},
    )
    names = {"mode_strength": "strength", "target_strength": "target"}
    return xr.merge(
        [prefixed(svd, "svd"), prefixed(modes.rename_vars(names), "mode")], join="outer", compat="override"
    )
