"""Children's shape bias by age, beside the models' bias by epoch.

The effect sizes are those of Abdelrahim and Frank's meta-analysis. Months and epochs get separate
axes, since nothing maps one on the other. The age slope is estimated three ways, with intervals
from resampling papers, because one paper's effects are not independent.

    python validation/children.py --out out/children [--population out/train/result.nc]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import dynamics as dy
from dynamics.core.schema import result
from dynamics.files.decimals import numbers
from dynamics.files.folder import OutFolder
from dynamics.files.tables import read_table
from dynamics.plot.style import colour, panels
from dynamics.report.files import named
from dynamics.report.page import Report, write

COLUMNS = ["mean_age_months", "d", "d_var"]
BANDS = [12, 24, 36, 48, 60, 84]  # months
RESAMPLES = 4000


def read_effects(path: Path) -> tuple[pd.DataFrame, int]:
    """The effects that have an age and a variance, with random-effects weights, and how many do not."""
    table = read_table(path, expect=COLUMNS)
    complete = table[~table[COLUMNS].isin(["", "NA"]).any(axis=1)]
    effects = pd.DataFrame(numbers(complete[COLUMNS]), columns=["age", "d", "variance"])
    effects["paper"] = pd.factorize(complete["short_cite"])[0]
    # DerSimonian and Laird's variance between effects.
    precision = 1 / effects["variance"]
    q = precision @ (effects["d"] - np.average(effects["d"], weights=precision)) ** 2
    between = (q - len(effects) + 1) / (precision.sum() - precision @ precision / precision.sum())
    return effects.assign(weight=1 / (effects["variance"] + max(between, 0))), len(table) - len(complete)


def estimates(effects: pd.DataFrame) -> pd.DataFrame:
    """The pooled effect, its slope over age and its mean in each age band, with 95% intervals."""
    paper, weight, d = (effects[name].to_numpy() for name in ("paper", "weight", "d"))
    years, papers = effects["age"].to_numpy() / 12, paper.max() + 1
    draws = np.random.default_rng(0).multinomial(papers, np.full(papers, 1 / papers), RESAMPLES)
    counts = np.vstack([np.ones(papers), draws])[:, paper]  # row 0 is the data themselves

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (counts * weights * values).sum(axis=1) / (counts @ weights)

    def slope(age: np.ndarray, weights: np.ndarray) -> np.ndarray:
        centred = age - mean(age, weights)[:, None]
        return mean(centred * d, weights) / mean(centred**2, weights)

    totals = np.bincount(paper, weight)
    own_age = (np.bincount(paper, weight * years) / totals)[paper]
    rows = {
        "pooled d": mean(d, weight),
        "slope per year, all effects": slope(years, weight),
        "slope per year, papers weighted equally": slope(years, weight / totals[paper]),
        "slope per year, within papers": slope(years - own_age, weight),
    }
    band = np.digitize(effects["age"], BANDS[1:])
    for index in np.unique(band):
        rows[f"d at {BANDS[index]} to {BANDS[index + 1]} months"] = mean(d, weight * (band == index))
    values = [[row[0], *np.quantile(row[1:], [0.025, 0.975])] for row in rows.values()]
    return pd.DataFrame(values, pd.Index(rows, name="quantity"), ["estimate", "low", "high"])


def draw_children(ax, effects: pd.DataFrame, table: pd.DataFrame) -> None:
    ax.axhline(0, color="0.6", linewidth=0.8, linestyle=":")
    size = 14 * effects["weight"] / effects["weight"].max()
    ax.scatter(effects["age"], effects["d"], size, color="0.55", alpha=0.5, lw=0, label="published effects")
    bands = table[table.index.str.startswith("d at")]
    middles = np.convolve(BANDS, [0.5, 0.5], "valid")
    errors = np.abs(bands[["low", "high"]].to_numpy().T - bands["estimate"].to_numpy())
    ax.errorbar(middles, bands["estimate"], errors, fmt="o", color=colour(1), label="age band, 95% interval")
    ax.set_yscale("symlog", linthresh=2, linscale=2)
    ax.set_yticks([-5, -2, -1, 0, 1, 2, 5, 10], ["−5", "−2", "−1", "0", "1", "2", "5", "10"])
    ax.set(xlabel="age (months)", ylabel="shape bias, d (log scale past ±2)", title="Children")
    ax.legend(frameon=False, fontsize="small", loc="lower right")


def draw_models(ax) -> None:
    task, network = dy.tasks.shape_colour(), {"hidden": 16, "init_variance": 0.005}
    run = {"learning_rate": 0.05, "epochs": range(0, 301, 3)}
    linear, relu = (
        dy.simulate(task, dy.Network(activation=name, **network), runs=200, record="shape_bias", **run)
        for name in ("linear", "relu")
    )
    ax.plot(relu["epoch"], relu["shape_bias"].mean("run"), color=colour(2), label="ReLU simulation, mean")
    dy.plot.bias_theory(dy.theory.shape_bias(task, dy.Network(**network), **run), linear, ax)
    ax.set_title("Two-layer networks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--population", type=Path, help="a result.nc of `dynamics train`, drawn as a third panel"
    )
    parser.add_argument("--overwrite", action="store_true")
    options = parser.parse_args()
    folder = OutFolder(options.out, named("children", "estimates"), overwrite=options.overwrite)

    effects, incomplete = read_effects(Path(os.environ["DYNAMICS_DATA"], "children", "shape_bias_meta.csv"))
    table = estimates(effects)
    figure, (grid,) = panels(1, 3 if options.population else 2, (5, 3.8))
    draw_children(grid[0], effects, table)
    draw_models(grid[1])
    if options.population:
        dy.plot.population_bias(dy.load(options.population), ax=grid[2])

    report = Report("Children's shape bias beside the models'")
    report.say(
        f"{len(effects)} effects from {effects['paper'].nunique()} papers, at {effects['age'].min():.0f} to "
        f"{effects['age'].max():.0f} months. {incomplete} more lack an effect, a variance or an age."
    )
    for name, row in table.head(4).iterrows():
        report.say(f"{name}: {row['estimate']:.2f} [{row['low']:.2f}, {row['high']:.2f}]")
    report.section(
        "Effect sizes by age",
        "Data: Abdelrahim and Frank, Examining the robustness and generalizability of the shape bias: A "
        "meta-analysis (MIT licence). The studies differ in method and population as well as in age, and "
        "most set shape against material, not colour. A slope whose interval holds 0 shows no age trend.",
        {"children": figure},
        {"estimates": table},
    )
    with folder.claimed():
        write(folder, result(table.to_xarray().data_vars), report)


if __name__ == "__main__":
    main()
