"""Do `fit` and `compare` recover what generated a cohort?

The cohorts come from a generator of their own, which shares only the simulator with the fit: plain
gradient descent at a small fixed rate, and choices drawn from a list of all sets of three features. Each
cohort has its own truth, drawn from continuous ranges.

    python validation/recovery.py --out out/recovery            # the two main studies
    python validation/recovery.py --out out/recovery --study gumbel --study two_speeds
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import dynamics as dy

TASK = dy.tasks.hierarchy()
PEOPLE, BLOCKS, REPEATS = 49, 8, 4
SETS = np.array([np.isin(range(7), chosen) for chosen in itertools.combinations(range(7), 3)], float)
VARIANCES = {"shallow": (1e-4, 1e-2), "linear": (1e-5, 3e-2), "lazy": (1.0, 4.0), "relu": (1e-5, 3e-2)}
STUDIES = {
    "coverage": "the model's own assumptions",
    "families": "compare",
    "accuracy": "accuracy curves alone",
    "relu": "ReLU learners, fitted as such",
    "raw": "raw outputs with Gaussian noise",
    "group": "group matrices alone",
    "gumbel": "another choice rule (top three with Gumbel noise)",
    "two_speeds": "a fast and a slow half",
}


def draw_truth(rng: np.random.Generator, variances: tuple[float, float]) -> dict[str, float]:
    variance = float(np.exp(rng.uniform(*np.log(variances))))
    # About when the leaves are learned, which falls between blocks 4 and 8.
    leaves = 2 * np.log(1 + 1 / variance) + 6 / (1 + 3 * variance)
    return {
        "init_variance": variance,
        "time_per_block": leaves / rng.uniform(4, 8),
        "speed_spread": rng.uniform(0.1, 0.6),
        "sharpness": rng.uniform(3.5, 7),
        "sharpness_spread": rng.uniform(0, 0.3),
    }


def cohort(
    rng: np.random.Generator, network: dy.Network, truth: dict[str, float], study: str
) -> xr.DataArray:
    """(participant, block, stimulus, feature) for people who are each one run of `network`."""
    scores = rng.choice([-1.0, 1.0], PEOPLE) if study == "two_speeds" else rng.standard_normal(PEOPLE)
    speeds = truth["time_per_block"] * np.exp(truth["speed_spread"] * scores)
    sharpness = truth["sharpness"] * np.exp(truth["sharpness_spread"] * rng.standard_normal(PEOPLE))
    rate = 0.01 / (1 + network.init_variance)
    # Each stimulus is met once in each quarter of a block, at a random moment.
    moments = (np.arange(BLOCKS * REPEATS)[:, None] + rng.random((PEOPLE, BLOCKS * REPEATS, 4))) / REPEATS
    records = np.round(speeds[:, None, None] * moments / rate / 4).astype(int)
    epochs = 4 * np.arange(records.max() + 1)
    seed = int(rng.integers(2**31))
    runs = dy.simulate(
        TASK, network, learning_rate=rate, epochs=epochs, runs=PEOPLE, seed=seed, record="output"
    )
    outputs = runs["output"].values[np.arange(PEOPLE)[:, None, None], records, np.arange(4)]
    scaled = sharpness[:, None, None, None] * outputs
    if study == "raw":
        answers = outputs + 0.2 * rng.standard_normal(outputs.shape)
    elif study == "gumbel":
        answers = np.argsort(np.argsort(scaled + rng.gumbel(size=scaled.shape))) >= 4
    else:
        utilities = scaled @ SETS.T
        answers = SETS[np.argmax(utilities + rng.gumbel(size=utilities.shape), axis=-1)]
    shares = answers.reshape(PEOPLE, BLOCKS, REPEATS, 4, 7).mean(axis=2)
    matrices = xr.DataArray(shares, dims=("participant", "block", "stimulus", "feature"))
    return matrices.assign_coords(trials=(matrices.dims[:3], np.full(shares.shape[:3], REPEATS)))


def by_level(matrices: xr.DataArray) -> xr.DataArray:
    hits = (matrices.values * TASK.targets).mean(axis=2)
    return xr.DataArray(np.add.reduceat(hits, [0, 1, 3], axis=-1), dims=("participant", "block", "level"))


def one_fit(study: str, index: int) -> list[dict[str, object]]:
    rng = np.random.default_rng([list(STUDIES).index(study), index])
    truth = draw_truth(rng, (1e-5, 2.0))
    network = dy.Network(16, "relu" if study == "relu" else "linear", truth["init_variance"])
    matrices = cohort(rng, network, truth, study)
    data = {"accuracy": by_level(matrices), "group": matrices.mean("participant")}.get(study, matrices)
    best = dy.fit(
        data,
        TASK,
        network=network,
        readout="raw" if study == "raw" else "choice",
        group_size=PEOPLE,
        seed=index,
    )
    table = best[["estimate", "low", "high"]].to_pandas()
    # Under another choice rule, sharpness has another meaning.
    names = [name for name in truth if name in table.index and not (study == "gumbel" and "sharp" in name)]
    return [{"cohort": index, "parameter": name, "truth": truth[name], **table.loc[name]} for name in names]


def one_comparison(family: str, index: int) -> dict[str, object]:
    rng = np.random.default_rng([100 + list(VARIANCES).index(family), index])
    truth = draw_truth(rng, VARIANCES[family])
    if family == "shallow":
        truth["time_per_block"] = 12 / rng.uniform(4, 8)
    activation = "relu" if family == "relu" else "linear"
    network = dy.Network(() if family == "shallow" else 16, activation, truth["init_variance"])
    ranking = dy.compare(cohort(rng, network, truth, "families"), TASK, seed=index)
    return {
        "family": family,
        **truth,
        "best": ranking.attrs["best"],
        "not_rejected": bool(ranking["tied"].sel(learner=family)),
        "stage_like": ranking.attrs["stage_like"],
    }


def summarise_fits(fits: pd.DataFrame) -> pd.DataFrame:
    fits = fits.assign(
        covered=(fits["low"] <= fits["truth"]) & (fits["truth"] <= fits["high"]),
        bound=np.isinf(fits["high"]) | ((fits["low"] == 0) & ~fits["parameter"].str.endswith("spread")),
        ratio=fits["estimate"] / fits["truth"],
        width=fits["high"] / fits["low"],
    )
    return fits.groupby("parameter", sort=False).agg(
        cohorts=("covered", "size"),
        coverage=("covered", "mean"),
        only_bounded=("bound", "mean"),
        median_estimate_over_truth=("ratio", "median"),
        median_high_over_low=("width", "median"),
    )


def summarise_comparisons(picks: pd.DataFrame) -> pd.DataFrame:
    right = np.where(picks["family"].isin(["linear", "relu"]), "yes", "no")
    rates = picks.assign(right_on_stages=picks["stage_like"] == right).groupby("family")
    table = pd.crosstab(picks["family"], picks["best"], normalize="index").reindex(columns=list(VARIANCES))
    return table.fillna(0).join(rates[["not_rejected", "right_on_stages"]].mean()).loc[list(VARIANCES)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--study", action="append", choices=STUDIES)
    parser.add_argument("--cohorts", type=int, default=200, help="for each study, and each family")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for study in options.study or ["coverage", "families"]:
        start, cohorts = time.process_time(), range(options.cohorts)
        if study == "families":
            rows = pd.DataFrame([one_comparison(family, index) for family in VARIANCES for index in cohorts])
            summary = summarise_comparisons(rows)
        else:
            rows = pd.DataFrame([row for index in cohorts for row in one_fit(study, index)])
            summary = summarise_fits(rows)
        rows.to_csv(options.out / f"{study}.csv", index=False)
        print(f"\n{study}: {STUDIES[study]} ({time.process_time() - start:.0f} core-seconds)")
        print(summary.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
