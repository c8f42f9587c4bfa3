"""The report on an experiment: what people did. `fits` has the learners that are set beside them."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.plot.style import GREY, literal, panels
from dynamics.studies.humans import GROUP
from dynamics.studies.parts import has_part, part

from .fits import add_comparison, add_fit
from .page import Report
from .tables import tidy

MOST_GROUPS = 8  # that get figures of their own


def add_people(report: Report, result: xr.Dataset) -> None:
    """Add the findings and sections of a `humans_study`."""
    first, simulated = len(report.sections), result.attrs["simulated_participants"]
    if simulated:
        report.say("These participants are SIMULATED. They are not data from people.")
    for note in json.loads(result.attrs["notes"]):
        report.say(note)
    if "compare_error" in result:
        add_comparison(report, result)
    if "fit_estimate" in result:
        add_fit(report, result)
    if "accuracy" in result:
        _accuracy(report, result)
    if "svd_u" in result:
        _spectrum(report, result)
    if "distance_overall" in result:
        _distances(report, result)
    for section in report.sections[first:] if simulated else ():
        section.title += " (simulated participants)"
        for figure in section.figures.values():
            figure.suptitle("simulated participants", x=0.995, ha="right", fontsize="small", color=GREY)


def _of_groups(result: xr.Dataset, prefix: str) -> xr.Dataset | None:
    if not has_part(result, f"by_group_{prefix}"):
        return None
    return part(result, f"by_group_{prefix}").rename({GROUP: "group"})


def _each(groups: xr.Dataset | None) -> Iterator[tuple[str, xr.Dataset]]:
    for name in [] if groups is None else groups["group"].values[:MOST_GROUPS]:
        own = groups.sel(group=name, drop=True)  # type: ignore[union-attr]
        yield (
            name,
            own.dropna(
                "block", how="all", subset=[name for name in own.data_vars if "block" in own[name].dims]
            ),
        )


def _accuracy(report: Report, result: xr.Dataset) -> None:
    tables = {"accuracy": tidy(part(result, "accuracy")), "accuracy_by_participant": tidy(result["accuracy"])}
    if groups := _of_groups(result, "accuracy"):
        tables["accuracy_by_group"] = tidy(groups)
    report.section(
        "Accuracy",
        "The mean over participants in each block and level, with its standard error.",
        {"accuracy": plot.accuracy(result["accuracy"])},
        tables,
    )
    sentence = result.attrs.get("anova_sentence")
    if not report.findings:
        first, last = result["accuracy_mean"].mean("level").values[[0, -1]]
        report.finding(
            f"Mean accuracy goes from {first:.2f} in the first block to {last:.2f} in the last.", "accuracy"
        )
    if sentence:
        report.say(sentence)
    if sentence:
        report.section(
            "ANOVA",
            f"{sentence}\n\neta2 is classical η². p_corrected has the Greenhouse-Geisser correction.",
            tables={"anova": tidy(part(result, "anova").drop_vars("apa"))},
        )


def _loadings(svd: xr.Dataset) -> pd.DataFrame:
    tables = [
        tidy(svd[name].rename("value")).rename(columns={dim: "label"}).assign(matrix=matrix)
        for name, dim, matrix in (("u", "feature", "U"), ("singular_value", "", "S"), ("v", "stimulus", "V"))
    ]
    return pd.concat(tables)[
        [*(["group"] if "group" in svd.dims else []), "block", "matrix", "mode", "label", "value"]
    ]


def _spectrum(report: Report, result: xr.Dataset) -> None:
    svd, groups = part(result, "svd"), _of_groups(result, "svd")
    figures: dict[str, Any] = {"svd": plot.response_svd(svd)}
    for name, own in _each(groups):
        figures[f"svd_{name}"] = grid = plot.response_svd(own)
        grid.flat[0].figure.supxlabel(literal(f"group {name}"))
    report.section(
        "Response matrices and their SVD",
        "How often people chose each feature for each stimulus, in the first and last block, and the "
        "singular value decomposition of that matrix. Signs follow the task's modes.",
        figures,
        {
            "singular_values": tidy(svd["singular_value"]),
            "response_matrices": tidy(svd["group_response"].rename("value")),
            "svd": _loadings(svd),
        }
        | ({"svd_by_group": _loadings(groups)} if groups else {}),
    )

    def modes_of(own: xr.Dataset) -> xr.Dataset:
        return own.rename_vars(strength="mode_strength", target="target_strength").dropna(
            "mode", subset=["target_strength"]
        )

    modes, groups = modes_of(part(result, "mode")), _of_groups(result, "mode")
    figures, tables = {"mode_strength": plot.group_modes(modes)}, {"mode_strength": modes}
    for name, own in _each(groups):
        figures[f"mode_strength_{name}"] = ax = plot.group_modes(modes_of(own))
        ax.set_title(literal(f"group {name}"))
    tables |= {"mode_strength_by_group": modes_of(groups)} if groups else {}
    bands = ", with 95% bands from resampling participants" if modes["low"].notnull().any() else ""
    report.section(
        "Mode strengths",
        f"The mean responses projected on the task's modes{bands}. Dotted lines mark perfect knowledge. "
        "People who must pick a fixed number of features have a large first mode even when they guess.",
        figures,
        {stem: tidy(one.drop_vars("target_strength")) for stem, one in tables.items()},
    )


def _distances(report: Report, result: xr.Dataset) -> None:
    found, groups = part(result, "distance"), _of_groups(result, "distance")
    figure, grid = panels(1, 1 + found.sizes["activation"], (3.9, 3.3))
    plot.distance_by_variance(found, grid[0, 0])
    for ax, activation in zip(grid[0, 1:], found["activation"].values, strict=True):
        plot.distance_by_block(found.sel(activation=activation), ax).set_title(literal(activation))
    tables = {"distances": tidy(found["overall"]), "distances_by_block": tidy(found["by_block"])}
    report.section(
        "Distances to networks",
        "This is the published analysis: the Euclidean distance from the mean matrices to the mean outputs of networks "
        f"whose {found.attrs['epochs']:,} epochs are cut into as many blocks. It fixes the networks' speed and counts "
        "guessing as knowledge, so the nearest network can be a hundred times off in variance. Use the fit for that.",
        {"distances": figure},
        tables | ({"distances_by_group": tidy(groups["overall"])} if groups else {}),
    )
