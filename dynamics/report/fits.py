"""The sections on the fitted learner, and on the comparison of learners."""

from typing import Any

import numpy as np
import xarray as xr

from dynamics import plot
from dynamics.core.errors import listing
from dynamics.plot.inputs import words
from dynamics.studies.humans import GROUP
from dynamics.studies.parts import part

from .page import Report
from .tables import tidy

_RESIDUALS = ["level_observed", "level_sem", "level_fitted", "residual", "residual_sem", "participants"]


def add_comparison(report: Report, result: xr.Dataset) -> None:
    """The verdicts, and the ranking behind them."""
    ranking = part(result, "compare")
    simulated = "With simulated participants: " * bool(result.attrs["simulated_participants"])
    report.finding(
        simulated + ranking.attrs["verdict"].removesuffix(ranking.attrs["reasons"]).strip(), "comparison"
    )
    if ranking.attrs["reasons"]:
        report.say(ranking.attrs["reasons"])
    names = ranking["learner"].values
    alike = listing(
        (f"{names[a]} and {names[b]}" for a, b in np.argwhere(np.triu(~ranking["distinct"].values, 1))), 12
    )
    report.section(
        "Which kind of learner?",
        f"Each learner was fitted by {ranking.attrs['by']}, and scored on data that it was not fitted to. Pairs that "
        f"the data cannot tell apart: {alike or 'none'}. The column fits is the predictive check, and misfit is the "
        "root mean square of the residuals beyond their noise.",
        {"comparison": plot.comparison(ranking)},
        {"comparison": tidy(ranking.drop_dims("other_learner").sortby("place"))},
    )


def add_fit(report: Report, result: xr.Dataset) -> None:
    """The fitted learner over the data, its parameters, and those of each group and person."""
    best = part(result.drop_vars("group", errors="ignore"), "fit")
    best = best.rename({GROUP: "group"}) if GROUP in best.dims else best
    table, about = tidy(best[["estimate", "low", "high", "bound"]]), best.attrs
    said = [_estimate(row) for row in table.itertuples() if not row.parameter.endswith(("_spread", "noise"))]
    if about["fits"]:
        report.finding(
            f"{about['check']} With 95% intervals: {'; '.join(said) or 'it has no free parameter'}.", "fit"
        )
    else:
        report.finding(
            f"{about['check']} Its estimates therefore have no intervals, and describe the learner only.",
            "fit",
        )
    figures: dict[str, Any] = {"fit": plot.fitted_levels(best), "residuals": plot.residuals(best)}
    tables = {"fit": table, "residuals": tidy(best[_RESIDUALS])}
    text = (
        f"Fitted by {about['by']}, with pooling {about['pooling']!r}. The log-likelihood is "
        f"{about['log_likelihood']:,.1f} with {about['parameters']:,} parameters (AIC {about['aic']:,.1f}, BIC "
        f"{about['bic']:,.1f}), and {about['held_out_log_likelihood']:,.1f} on held-out data. A spread is the "
        "standard deviation between people, of the logarithm for a parameter on that scale. An end of 0 or inf is "
        "one that the data leave open."
    )
    if about["by"] == "block":
        text += (
            "\n\nlearning_time is the area under the median person's normalised error curve, in blocks. "
            "For a network, time_per_block is the same speed in gradient-flow time: learning rate × epochs."
        )
    if "surface" in best and about["fits"]:
        figures["error_surface"] = plot.error_surface(best)
        surface = best["surface"].to_dataframe().reset_index()
        tables["error_surface"] = surface.set_axis(
            ["init_variance", "learning_time", "time_per_block", "deviance"], axis=1
        )
        text += " On the error surface, the white line encloses the 95% region of the likelihood."
    if "participant" in best.dims and about["pooling"] != "complete" and len(table):
        figures["participant_fits"] = plot.participant_fits(best)
        rows = tidy(best[[f"participant_{end}" for end in ("estimate", "low", "high")]])
        tables["participant_fits"] = rows.dropna(subset="participant_estimate").rename(
            columns=lambda name: name.removeprefix("participant_")
        )
    report.section(f"The fitted learner: {about['learner']}", text, figures, tables)
    if "contrast_p" in result:
        rows = tidy(best[[f"group_{end}" for end in ("estimate", "low", "high", "fits", "size")]])
        report.section(
            "Groups",
            "Each group was also fitted apart. A contrast is a difference of natural logarithms for a parameter on the "
            "log scale. Its p is not corrected for the number of contrasts. A group that the learner does not fit has "
            "no intervals.",
            tables={
                "group_fits": rows.rename(columns=lambda name: name.removeprefix("group_")),
                "contrasts": tidy(part(result, "contrast")),
            },
        )


def _estimate(row: Any) -> str:
    name = words(row.parameter) + (" in blocks" if row.parameter == "learning_time" else "")
    return {
        "interval": f"{name} {row.estimate:.3g} ({row.low:.3g} to {row.high:.3g})",
        "upper bound": f"{name} at most {row.high:.3g}",
        "lower bound": f"{name} at least {row.low:.3g}",
    }.get(row.bound, f"{name} not determined")
