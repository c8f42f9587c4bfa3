"""The report of `dynamics power`."""

import xarray as xr

from dynamics import plot

from .page import Report
from .tables import tidy


def power_report(result: xr.Dataset) -> Report:
    """Describe a result of `power`."""
    report = Report(f"Power analysis: {result.attrs['task']}")
    report.say(f"Each size rests on {result.attrs['cohorts']:,} experiments with simulated participants.")
    report.finding(result.attrs["verdict"], "power")
    report.section(
        "Telling the learners apart",
        "Power is the share of simulated experiments in which the learner that made the data predicts held-out "
        "participants better than the other, beyond a tie. Wrong is the share in which the other does.",
        {"power": plot.power(result)},
        {"power": tidy(result[["power", "power_sem", "power_low", "power_high", "wrong"]])},
    )
    report.section(
        "An ANOVA with one group of each",
        "The share of experiments with a Greenhouse-Geisser corrected p below 0.05, for two groups of that size.",
        tables={"anova_power": tidy(result["anova_power"])},
    )
    return report
