"""The sections of `dynamics curves` that say what the modes mean and what follows from them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot
from dynamics.studies.parts import has_part, part

from .page import Report


def add_phenomena(report: Report, result: xr.Dataset) -> None:
    """Add a section for each part that the study has, and name those that it lacks."""
    _arrival(report, result)
    sections = {
        "categories": ("graded", _categories),
        "the hidden layer": ("differentiation", _hidden),
        "illusory correlations": ("illusions", _illusions),
        "early stopping": ("stopping", _stopping),
        "rich and lazy learning": ("regimes", _regimes),
        "the largest stable learning rate": ("stability", _stability),
    }
    for prefix, add in sections.values():
        if has_part(result, prefix):
            add(report, result)
    if skipped := [name for name, (prefix, _) in sections.items() if not has_part(result, prefix)]:
        report.section(
            "Left out",
            f"Because of the network, its training, or the table's kind or size: {', '.join(skipped)}.",
        )


def _frame(data: xr.Dataset) -> pd.DataFrame:
    return data.reset_coords(drop=True).to_dataframe()


def _arrival(report: Report, result: xr.Dataset) -> None:
    timing, words = part(result, "stages"), part(result, "distinctions")
    predicted = part(result, "expected") if has_part(result, "expected") else None
    table = _frame(timing[["half_epoch", "sharpness"]])
    if predicted is not None:
        table.insert(1, "half_epoch_in_theory", predicted["half_epoch"].to_series())
    table, tie = table.replace(np.inf, np.nan).join(_frame(words)), words["tie"].values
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
        when = when if row["half_epoch"] else "half present from the start"
        equals = (tie == tie[mode - 1]).sum()
        report.say(
            f"Mode {mode}{f' (one of {equals} tied)' if equals > 1 else ''}, {when}: {meaning.replace(' ()', '')}."
        )
    text = (
        "Each mode sets some stimuli against others, and some features go with each side. Times are medians over "
        "the simulated runs. Sharpness is the rise time over the half time: near 0 for a sudden stage, and 3.2 for "
        "a shallow network's gradual approach."
    )
    if predicted is not None and predicted.attrs["method"] != "closed_form":
        text += " The theory's times here are approximate: they take a typical start, and ignore mixing between modes."
    if len(set(tie)) < len(tie):
        text += (
            "\n\nTied modes are equally strong, so any mixture of their distinctions describes them as well."
        )
    report.section(
        "What each mode stands for, and when it arrives",
        text,
        {"stages": plot.stages(timing, predicted, words)},
        {"distinctions": table},
    )


def _categories(report: Report, result: xr.Dataset) -> None:
    mode = min(2, result.sizes["mode"])
    text = (
        f"Membership is graded. The stimuli at the ends of mode {mode} are the most typical of its two sides, and "
        "its prototype is the sum of the stimuli's features, weighted by typicality."
    )
    figures: dict[str, Any] = {"typicality": plot.typicality(part(result, "graded"), mode)}
    tables = {}
    if has_part(result, "categories"):
        text += (
            "\n\nA category's coherence says how far its members' shared features stand out from the rest of the "
            "table. Above 1 it could be learned from a background of noise. These groups are the ends of the first "
            "modes, so they were picked for standing out."
        )
        categories = part(result, "categories")
        figures["coherence"], tables["coherence"] = plot.category_coherence(categories), _frame(categories)
    report.section("Typicality, prototypes and coherence", text, figures, tables)


def _hidden(report: Report, result: xr.Dataset) -> None:
    paths, spread = part(result, "differentiation"), part(result, "induction").isel(taught=0)
    count = paths.sizes["stimulus"]
    shown = "" if count == result.attrs["task_stimuli"] else f", for {count} evenly spaced stimuli"
    report.section(
        "Progressive differentiation",
        f"The hidden layer of the first simulated run{shown}. From small weights all stimuli start alike, and part "
        f"along broad distinctions before fine ones. The plane gets the last distances wrong by {paths.stress:.0%}.",
        {
            "differentiation": plot.differentiation(paths),
            "hidden_similarity": plot.hidden_similarity(part(result, "representation")),
        },
    )
    report.section(
        "Inductive projection",
        f"Teach that run a new feature of {spread['taught'].item()}, changing only its output weights. The feature "
        "spreads to other stimuli as far as the hidden layer holds them alike when it is taught.",
        {"inductive_projection": plot.inductive_projection(spread)},
    )


def _illusions(report: Report, result: xr.Dataset) -> None:
    illusions = part(result, "illusions")
    if "peak" not in illusions:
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


def _stopping(report: Report, result: xr.Dataset) -> None:
    curves = part(result, "stopping")
    sampled, close = curves.sel(learner="sampled"), bool(curves["formula_fits"])
    drawn = (
        "Points are means over ten noisy copies, and lines the formula for a large table with few modes."
        if close
        else "The curves are means over ten noisy copies. The formula for large tables with few modes fits badly."
    )
    report.section(
        "When to stop, if the table were noisy",
        f"Suppose that each cell were seen with noise of SD {curves.attrs['noise']:g}, as large as the table's own "
        f"spread. An aligned student would be closest to the true table at epoch {sampled.best_epoch:,.0f}, with a "
        f"loss of {sampled.best_loss:.3g} against {sampled.test_loss[-1]:.3g} at the end. {drawn}",
        {"generalisation": plot.generalisation(curves if close else curves.sel(learner=["sampled"]))},
    )


def _regimes(report: Report, result: xr.Dataset) -> None:
    report.section(
        "From rich to lazy learning",
        "A network of this width, aligned with the modes, with an ever heavier first layer. With light weights the "
        "kernel moves and the hidden layer takes on the task's structure. With heavy ones the kernel stays put, and "
        "so does the hidden layer. Large Gaussian weights act in the same way.",
        {"rich_to_lazy": plot.rich_to_lazy(part(result, "regimes"))},
    )


def _stability(report: Report, result: xr.Dataset) -> None:
    rates = part(result, "stability")
    text = f"From these weights, plain full-batch descent should be stable up to a rate of about {rates.estimate:.3g}."
    if "limit" in rates:
        text += f" At the balanced solution, where small weights end, the limit is exactly {rates.limit:.4g}."
    report.section(
        "The largest stable learning rate", f"{text} This simulation used {result.attrs['learning_rate']:g}."
    )
