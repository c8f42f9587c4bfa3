"""Holton, Braun, Thompson, Grohn and Summerfield (2025), study 1: people, their twins, and a network fitted to each."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import mannwhitneyu, ttest_1samp

import dynamics as dy

DATA = Path(os.environ["DYNAMICS_DATA"]) / "holton"
CONDITIONS = ["same", "near", "far"]
# The paper's twin has 50 hidden units. A fit takes the limit of infinite width, with a scale for each layer.
LINEAR = dy.learners.NeuralNetwork(dy.Network(50), later_variance=dy.learners.Parameter(1e-8, 10))


def error(angle: pd.Series, truth: pd.Series) -> pd.Series:
    return abs((angle - truth + np.pi) % (2 * np.pi) - np.pi)


def read(**options: object) -> pd.DataFrame:
    return dy.read_trials(
        DATA / "study1",
        stimulus="stimID",
        cue="feature_idx",
        angle="dial_resp",
        feedback="noisy_feedback_value",
        target="feat_val",
        group="condition",
        where={"task_section": ["A1", "B", "A2"]},
        **options,
    )


def excluded(trials: pd.DataFrame) -> list[str]:
    """The paper's rule: people who used a pen, and those who had not learned task A."""
    last = trials[trials["task_section"] == "A1"].groupby("participant").tail(24)
    errors = error(last["angle"], last["target"]).groupby(last["participant"])
    p = errors.apply(lambda own: ttest_1samp(own, np.pi / 2, alternative="less").pvalue)
    return sorted({*p.index[p >= 0.05], *trials["participant"][trials["debrief_tools"] == "yes-pen"]})


def transfer(trials: pd.DataFrame, answer: str) -> pd.Series:
    """The accuracy of the first six winter trials of B less that of the last six of A1, for each condition."""
    winter = trials[trials["cue"].astype(float) == 1]
    winter = winter.assign(score=1 - error(winter[answer], winter["target"]) / np.pi)
    before, after = (winter[winter["task_section"] == name].groupby("participant") for name in ("A1", "B"))
    keys = ["group", "participant"]
    change = after.head(6).groupby(keys)["score"].mean() - before.tail(6).groupby(keys)["score"].mean()
    return change.groupby("group").mean()[CONDITIONS]


def twins(trials: pd.DataFrame, first_layer_sd: float) -> pd.Series:
    """Each twin repeats its person's A1 100 times and then starts on B, learning from the true angles."""
    rng, task, replayed = (
        np.random.default_rng(0),
        dy.Task(np.eye(12), np.zeros((12, 1)), stimuli=range(12)),
        [],
    )
    for _, own in trials.groupby("participant"):
        first, second = (own[own["task_section"] == name] for name in ("A1", "B"))
        shown = own.loc[[*first.index] * 100 + [*second.index[:12]]].reset_index(drop=True)
        shown["feedback"] = shown["target"].where(shown["feedback"].notna() | (shown["task_section"] == "B"))
        weights = [rng.normal(0, first_layer_sd, (50, 12)), rng.normal(0, 0.001, (4, 50))]
        twin = dy.learners.NeuralNetwork(
            dy.Network.from_weights(weights), learning_rate=0.01, sharpness=1, lapse=0
        )
        replayed.append(dy.replay(shown.drop(columns="block"), task, twin).tail(24))
    return transfer(pd.concat(replayed, ignore_index=True), "prediction")


def separation(best: xr.Dataset) -> float:
    """The AUC with which the first layer's initial variance ranks splitters above lumpers."""
    kinds = pd.read_csv(DATA / "lumpers.csv", index_col="participant")["kind"]
    scale = best["participant_estimate"].sel(parameter="init_variance", participant=kinds.index).to_pandas()
    splitters, lumpers = scale[kinds == "splitter"], scale[kinds == "lumper"]
    return mannwhitneyu(splitters, lumpers).statistic / len(splitters) / len(lumpers)


if __name__ == "__main__":
    trials = read(exclude=excluded(read()))
    rows = {
        "people kept": trials.groupby("group")["participant"].nunique(),
        "their transfer": transfer(trials, "angle"),
    }
    rows |= {"twins from small weights": twins(trials, 0.001), "twins from large weights": twins(trials, 2.0)}
    print(pd.DataFrame(rows).T[CONDITIONS].round(4).to_string())
    for name, own in (
        ("all trials", trials),
        ("without the return to A", trials[trials["task_section"] != "A2"]),
    ):
        start = time.perf_counter()
        best = dy.fit(own, learner=LINEAR, pooling="none")
        print(f"{name}: AUC {separation(best):.2f}, in {time.perf_counter() - start:.0f} s")
        print(best.attrs["check"])
