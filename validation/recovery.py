"""Do `compare` and `fit` say what is true of simulated cohorts? The generators are in cohorts.py.

python validation/recovery.py verdicts      # how often each generator is called stage-like
python validation/recovery.py coverage      # how often 95% intervals hold the truth
"""

import argparse
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from cohorts import DEEP, GRADUAL, PEOPLE, SETS, TASK, cohort, insight, network

import dynamics as dy

FIRST_SEED = 2000  # the allowances in the intervals were set on cohorts with lower seeds


def verdicts(cohorts: int) -> Iterator[dict]:
    for name, generator in (GRADUAL | {"one insight for all levels": insight} | DEEP).items():
        found = [dy.compare(cohort(generator, seed), TASK, resamples=200).attrs for seed in range(cohorts)]
        row = {
            question: sum(one[question] == "yes" for one in found)
            for question in ("stage_like", "ordered", "abrupt")
        }
        yield (
            {"generator": name}
            | row
            | {"usually best": Counter(one["best"] for one in found).most_common(1)[0][0]}
        )


def own_sequences(variance: float, rate: float, rng: np.random.Generator) -> pd.DataFrame:
    """Trials of 4-16-7 linear networks that learn from each trial, of which a fifth have no feedback."""
    first = rng.normal(0, np.sqrt(variance / 4), (PEOPLE, 16, 4))
    second = rng.normal(0, np.sqrt(variance / 7), (PEOPLE, 7, 16))
    rates, sharpness = np.array([[rate], [5]]) * np.exp(
        np.array([[0.3], [0.2]]) * rng.standard_normal((2, PEOPLE))
    )
    rows, names = [], np.array(TASK.features)
    for _ in range(192):
        shown, told = rng.integers(4, size=PEOPLE), rng.random(PEOPLE) < 0.8
        x = TASK.inputs[shown][..., None]
        output = (second @ (hidden := first @ x))[..., 0]
        chosen = SETS[
            np.argmax(sharpness[:, None] * output @ SETS.T + rng.gumbel(size=(PEOPLE, len(SETS))), axis=1)
        ]
        step = ((TASK.targets[shown] - output) * (rates * told)[:, None])[..., None]
        first, second = first + second.mT @ step @ x.mT, second + step @ hidden.mT
        rows += [
            (
                f"simulated-{n}",
                TASK.stimuli[own],
                ";".join(names[chosen[n] > 0]),
                ";".join(names[TASK.targets[own] > 0]) * int(told[n]),
            )
            for n, own in enumerate(shown)
        ]
    frame = pd.DataFrame(rows, columns=["participant", "stimulus", "choices", "feedback"])
    return dy.read_trials(frame, TASK, feedback="feedback")


def fits(seed: int) -> Iterator[tuple[str, xr.Dataset, dict[str, float]]]:
    """Each cohort has its own truth, from continuous ranges."""
    rng = np.random.default_rng([seed, 1])
    variance = 10 ** rng.uniform(-4, -1.5)
    speed = (0.8 - 0.55 * np.log10(variance)) * rng.uniform(0.85, 1.2)
    truth = {"init_variance": variance, "speed": speed, "speed_spread": 0.3, "sharpness": 5.0}
    matrices = cohort(network(dy.Network(init_variance=variance), speed), seed)
    svd, relu = dy.response_svd(matrices, TASK), dy.Network(activation="relu", init_variance=variance)
    yield "by block", dy.fit(matrices, TASK), truth
    hits = np.add.reduceat((matrices.values * TASK.targets).mean(axis=2), [0, 1, 3], axis=-1)
    yield "accuracy alone", dy.fit(xr.DataArray(hits, dims=("participant", "block", "level")), TASK), truth
    yield "a group's U, S and V", dy.fit(svd[["u", "singular_value", "v"]], TASK, group_size=PEOPLE), truth
    yield "its singular values alone", dy.fit(svd["singular_value"], TASK, group_size=PEOPLE), truth
    yield (
        "ReLU learners",
        dy.fit(cohort(network(relu, 1.3 * speed), seed), TASK, learner="relu"),
        truth | {"speed": 1.3 * speed},
    )
    other = cohort(network(dy.Network(init_variance=variance), speed), seed, noisy_outputs=True)
    yield "another choice rule", dy.fit(other, TASK), truth | {"sharpness": np.nan}
    learner = dy.learners.NeuralNetwork(lapse=0, init_variance=dy.learners.Parameter(1e-8, 10, varies=False))
    yield (
        "by trial",
        dy.fit(own_sequences(variance, speed / 20, rng), TASK, learner=learner),
        truth | {"speed": speed / 20},
    )


def coverage(cohorts: int) -> Iterator[dict]:
    """A fit that fails its check has no intervals, and counts as a miss."""
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + cohorts):
        for name, best, truth in fits(seed):
            names = {
                "time_per_block": "speed",
                "learning_rate": "speed",
                "learning_rate_spread": "speed_spread",
            }
            low, high = (best[end].to_pandas().rename(names) for end in ("low", "high"))
            row = {
                key: float(low[key] <= value <= high[key])
                for key, value in truth.items()
                if np.isfinite(value)
            }
            rows.append({"data": name, "fits": best.attrs["fits"]} | row)
    yield from pd.DataFrame(rows).groupby("data", sort=False).mean().round(2).reset_index().to_dict("records")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["verdicts", "coverage"])
    parser.add_argument("--cohorts", type=int, default=100)
    options = parser.parse_args()
    for row in {"verdicts": verdicts, "coverage": coverage}[options.study](options.cohorts):
        print(row, flush=True)
