"""The report of `dynamics curves`: theory beside simulation for one task."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import plot

from .page import Report
from .phenomena import add_phenomena

UNLEARNED = 0.05  # the share of the first loss, above which the last one is worth a remark
TOGETHER = 1.1  # half times within this ratio count as one time


def curves_report(result: xr.Dataset) -> Report:
    """Draw and word a result of `curves_study`."""
    report = Report(f"Learning curves: {result.attrs['task']}")
    report.finding(f"{_arrivals(result)}{_coverage(result)}", "modes")
    if "test_loss" in result:
        report.finding(_tests(result), "loss")
    _add_notes(report, result)
    _add_curves(report, result)
    add_phenomena(report, result)
    _add_matrices(report, result)
    return report


def over_runs(values: xr.DataArray) -> pd.DataFrame:
    """A tidy table of the mean and standard deviation over runs."""
    spread = values.std("run", ddof=1) if values.sizes["run"] > 1 else values.mean("run") * np.nan
    return xr.Dataset({values.name: values.mean("run"), "sd": spread}).reset_coords(drop=True).to_dataframe()


def _arrivals(result: xr.Dataset) -> str:
    half, share = result["stages_half_epoch"].values, result["stages_in_order"].item()
    learned, last = half[np.isfinite(half) & (half > 0)], json.loads(result.attrs["phase_epochs"])[0]
    early = int((half == 0).sum())
    given = f"The untrained outputs already hold half of {_count(early, 'mode')}. " * bool(early)
    if not learned.size:
        return f"{given}No {'other ' * bool(early)}mode is half learned by epoch {last:,}."
    total, kind = (
        len(half) - early,
        "other " * bool(early) + "leading " * (len(half) < result.attrs["task_modes"]),
    )
    subject = (
        f"All {total} {kind}modes are"
        if total > 2
        else (f"The {kind}mode is", f"Both {kind}modes are")[total - 1]
    )
    if len(learned) < total:
        subject = (
            f"By epoch {last:,}, {len(learned)} of {total} {kind}modes {'is' if len(learned) == 1 else 'are'}"
        )
    if learned.max() <= TOGETHER * learned.min():
        together = " together" * (len(learned) > 1)
        return f"{given}{subject} half learned{together}, at about epoch {np.median(learned):,.0f}."
    order = ", strongest first" if share == 1 else ""
    pairs = (
        f" The stronger of two modes comes first in {np.floor(100 * share):.0f}% of pairs."
        if share < 1
        else ""
    )
    return f"{given}{subject} half learned between epochs {learned.min():,.0f} and {learned.max():,.0f}{order}.{pairs}"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _coverage(result: xr.Dataset) -> str:
    text, count, width = "", result.attrs["task_modes"], min(json.loads(result.attrs["sizes"]))
    if result.sizes["mode"] < count:
        text += (
            f" The table is large, so this report follows only the leading {result.sizes['mode']} of its {count:,} "
            f"modes, in a network of {width} hidden units. To follow them all, which is much slower, give "
            f"--hidden {count}."
        )
    loss = (
        result["loss"]
        .sel(learner="simulation", epoch=[0, json.loads(result.attrs["phase_epochs"])[0]])
        .mean("run")
    )
    if loss[1] > UNLEARNED * loss[0]:
        left = float(loss[1] / loss[0])
        text += f" The loss ends at {left:.0%} of where it began, so part of the table is not learned."
    if result.attrs.get("settled") is False:
        text += (
            " Learning had not settled by the end. Give --epochs or a larger --init-variance to see the rest."
        )
    return text


def _tests(result: xr.Dataset) -> str:
    losses = result["test_loss"].sel(learner="simulation").mean("run")
    ends, lines = np.cumsum(json.loads(result.attrs["phase_epochs"])), []
    trained = len(ends) if len(ends) > 1 else 0
    for place, curve in enumerate(losses.transpose("test_set", ...)):
        name, start, end = curve["test_set"].item(), curve[0].item(), curve[-1].item()
        if place >= trained:
            lines.append(
                f"The held-out loss on {name} goes from {start:.3g} to {end:.3g}, and is lowest "
                f"({curve.min().item():.3g}) at epoch {curve.idxmin().item():,.0f}."
            )
        else:
            before = f"{curve.sel(epoch=ends[place - 1]).item():.3g} when its phase begins, " if place else ""
            after = f", and {end:.3g} after the later training" if place < trained - 1 else ""
            lines.append(
                f"The loss on {name} is {start:.3g} untrained, {before}"
                f"{curve.sel(epoch=ends[place]).item():.3g} when its phase ends{after}."
            )
    unseen = {kind: result.attrs.get(f"untrained_{kind}s", 0) for kind in ("input", "feature")}
    if counts := [_count(count, kind) for kind, count in unseen.items() if count]:
        lines.append(
            f"The held-out data have {' and '.join(counts)} that training never uses, so nothing can be learned "
            "about those. To hold out cells of the same stimuli, leave them empty and give --fill mask."
        )
    return " ".join(lines)


def _add_notes(report: Report, result: xr.Dataset) -> None:
    attrs, runs = result.attrs, result.sizes["run"]

    def words(name: str) -> str:
        """A setting, which is JSON if it has a value for each layer."""
        value = attrs[name]
        values = json.loads(value) if str(value).startswith("[") else [value]
        chosen = " (chosen)" * (name in attrs["chosen"].split())
        return ", ".join(one if isinstance(one, str) else f"{one:g}" for one in values) + chosen

    if attrs["task_summary"]:
        report.say(attrs["task_summary"])
    masked = f" The modes take its {attrs['task_masked']:,} masked cells as 0, and training leaves them out."
    report.say(
        f"{attrs['task']}: {attrs['task_stimuli']:,} stimuli, {result.sizes['feature']:,} features, "
        f"{_count(attrs['task_modes'], 'mode')}.{masked * bool(attrs['task_masked'])}"
    )
    output = f" with a {attrs['output_function']} output" * (attrs["output_function"] != "linear")
    unusual = [
        attrs[name].replace("_", "-")
        for name in ("optimiser", "loss_function")
        if attrs[name] not in ("sgd", "squared")
    ]
    report.say(
        f"{_count(runs, 'run')} of a {'-'.join(map(str, json.loads(attrs['sizes'])))} {words('activation')} "
        f"network{output}, for {' + '.join(f'{length:,}' for length in json.loads(attrs['phase_epochs']))} epochs"
        f"{' (chosen)' * ('epochs' in attrs['chosen'])} at learning rate {words('learning_rate')}"
        f"{', with ' * bool(unusual)}{' and '.join(unusual)}."
    )
    if "no_theory" in attrs:
        report.say(f"{attrs['no_theory']} The simulation stands alone.")
    else:
        gap, strongest = attrs["theory_gap"], abs(result["target_strength"]).max().item()
        report.say(
            f"Theory ({attrs['method'].replace('_', ' ')}) and simulation differ by at most {gap:.3g} in mode "
            f"strength, {gap / strongest:.1%} of the strongest mode. The gap shrinks with the rate."
        )
    if "output" not in result:
        report.say("The output matrices are too large to keep by default. --record output keeps them.")


def _add_curves(report: Report, result: xr.Dataset) -> None:
    spread = float(result.correlation_strength.max() / result.correlation_strength.min())
    log_time = spread > 8 and int(result.epoch[-1]) > 100 and "phase" not in result.coords
    report.section(
        "Modes over time",
        "A mode is a distinction among the stimuli, together with the features that mark it. Its strength is how "
        "much of it the network's outputs hold. Curves are means over runs, with a band of one standard deviation."
        + " The modes are the first task's, and the loss is that of the task in force."
        * ("phase" in result.coords),
        figures={
            "modes": plot.modes(result, log_time=log_time),
            **{
                name: plot.learning_curves(result, variable=name, log_time=log_time)
                for name in ("loss", "accuracy")
                if name in result
            },
        },
        tables={
            name: over_runs(result[name])
            for name in ("mode_strength", "loss", "test_loss", "accuracy", "test_accuracy")
            if name in result
        },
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
