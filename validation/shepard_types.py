"""What linear and ReLU learners explain of people learning Shepard's six category types.

    python validation/shepard_types.py --out out/shepard_types

The data are those of Nosofsky et al. (1994). As in that paper, trials after a person met the criterion count
as correct. Each type is first fitted alone, with `fit`. The harder test is one network for all six: a single
initial variance, speed and sharpness.
"""

import argparse
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import dynamics as dy
from dynamics.plot.style import colour, panels
from dynamics.tasks.category_types import NUMERALS

BLOCKS, RATE = 25, 0.01
EPOCHS = np.unique(np.r_[0, np.geomspace(1, 40_000, 160)].round())
SHARPNESSES, SPEEDS, SPREADS = np.geomspace(2, 512, 9), np.geomspace(0.03, 60, 34), (0, 0.4, 0.8, 1.2)


def people(number: int):
    file = Path(os.environ["DYNAMICS_DATA"], "nosof94tld.csv.gz")
    return dy.accuracy(dy.read_trials(file, participant="subj", error="error", where={"type": number}))


def one_network(activation: str, errors: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """The (type, block) error rates nearest to people's on a grid of settings, and those settings."""
    moments, quantiles = (np.arange(4 * BLOCKS) + 0.5) / 4, ndtri((np.arange(15) + 0.5) / 15)
    best = np.inf, errors, {}
    for variance in np.geomspace(1e-5, 10, 13):
        leads = []  # (type, run, epoch, stimulus): the right category's output less the other's
        for task in map(dy.tasks.shepard, range(1, 7)):
            network = dy.Network(16, activation, variance)
            output = dy.simulate(task, network, learning_rate=RATE, epochs=EPOCHS, runs=48)["output"].values
            leads.append((output * (2 * task.targets - 1)).sum(axis=-1))
        rates = {
            sharpness: expit(-sharpness * np.array(leads)).mean(axis=(1, 3)) for sharpness in SHARPNESSES
        }
        for (sharpness, wrong), speed, spread in product(rates.items(), SPEEDS, SPREADS):
            epochs = speed * np.exp(spread * quantiles)[:, None] * moments / RATE
            curves = np.array(
                [np.interp(epochs, EPOCHS, one).reshape(15, BLOCKS, 4).mean(axis=(0, 2)) for one in wrong]
            )
            if (misfit := np.mean((curves - errors) ** 2)) < best[0]:
                settings = {"init_variance": variance, "time_per_block": speed, "speed_spread": spread}
                best = misfit, curves, settings | {"sharpness": sharpness, "R²": 1 - misfit / errors.var()}
    return best[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    accuracies = [people(number) for number in range(1, 7)]
    errors = 1 - np.array([one.mean("participant").values.ravel() for one in accuracies])
    table, curves = {"people's error rate": errors.mean(axis=1)}, {"people": errors}
    for activation in ("linear", "relu"):
        fits = [
            dy.fit(accuracy, dy.tasks.shepard(number), network=dy.Network(activation=activation))
            for number, accuracy in enumerate(accuracies, start=1)
        ]
        curves[activation], settings = one_network(activation, errors)
        table[f"{activation}: R² of each type alone"] = [best.attrs["r2"] for best in fits]
        table[f"{activation}: error rate of one network for all"] = curves[activation].mean(axis=1)
        print(activation, {name: float(f"{value:.3g}") for name, value in settings.items()})
    print(pd.DataFrame(table, NUMERALS).T.round(3).to_string())

    figure, (grid,) = panels(1, 3, (3.8, 3.1), sharey=True)
    for ax, (name, rates) in zip(grid, curves.items(), strict=True):
        for index, numeral in enumerate(NUMERALS):
            ax.plot(
                np.arange(1, BLOCKS + 1),
                rates[index],
                ".-" if name == "people" else "-",
                color=colour(index),
                label=f"type {numeral}",
            )
        ax.set(xlabel="block", title=name if name == "people" else f"one {name} network")
    grid[0].set_ylabel("error rate")
    grid[0].legend(frameon=False, fontsize="small")
    figure.savefig(out / "shepard_types.png", dpi=90)


if __name__ == "__main__":
    main()
