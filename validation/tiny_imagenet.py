"""Does colour distortion make the shape bias? Populations on Tiny ImageNet, with it and without.

    python validation/tiny_imagenet.py --out out/tiny_imagenet

Run it again to resume, or to redraw. `dynamics train --report-only --out out/tiny_imagenet/with` gives the
full report of one condition.
"""

import argparse
import os
from pathlib import Path

import pandas as pd
import xarray as xr
from scipy import stats

import dynamics as dy
from dynamics import vision
from dynamics.plot.style import panels
from dynamics.vision.analysis.seeds import in_window

RECIPES = {"with": "tiny_imagenet.toml", "without": "tiny_imagenet_plain.toml"}


def summary(result: xr.Dataset) -> pd.DataFrame:
    """One row for each probe set, at the pooled layer."""
    windows, emergence = dy.bias_windows(result), dy.bias_emergence(result)
    columns = {
        "untrained": result["shape_bias"].isel(epoch=0, drop=True).mean("run"),
        **{
            f"{window}_{name}": windows[name].sel(window=window, drop=True)
            for window in ("start", "middle", "end")
            for name in ("mean", "sd")
        },
        **dy.bias_fluctuation(result),
        **dy.bias_accuracy_correlation(result)[["r", "p_one_tailed"]],
        **emergence.median("run"),
        "emerged_in": emergence["lead"].count("run"),
        "matching_nets_that_learned": dy.studies.training_study(result)["matching_learned"].sum(),
        "accuracy": result["accuracy"][:, -1].mean(),
        "accuracy_sd": result["accuracy"][:, -1].std(ddof=1),
        "one_shot": result["one_shot_accuracy"][:, -1].mean(),
        "matching_one_shot": result["matching_one_shot_accuracy"][..., -1].mean(),
    }
    table = xr.Dataset({name: values.reset_coords(drop=True) for name, values in columns.items()})
    return table.sel(layer="pooled", drop=True).to_dataframe()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int)
    options = parser.parse_args()
    triples = [Path(os.environ["DYNAMICS_DATA"], "artist_objects", "triples.csv"), "novel"]
    folder = Path(__file__).parents[1] / "vision"
    results = {
        name: vision.train(folder / file, out=options.out / name, triples=triples, runs=options.runs)
        for name, file in RECIPES.items()
    }
    table = pd.concat({name: summary(result) for name, result in results.items()}, names=["distortion"])
    table.to_csv(options.out / "tiny_imagenet.csv")
    print(table.T.round(3).to_string())
    for probe_set in results["with"]["probe_set"].values:
        ends = [
            in_window(result["shape_bias"].sel(probe_set=probe_set, layer="pooled"), "end").mean("epoch")
            for result in results.values()
        ]
        test = stats.ttest_rel(*ends)  # run k has the same initial weights and batches in both conditions
        print(
            f"{probe_set}: distortion adds {float((ends[0] - ends[1]).mean()):.3f}, paired p = {test.pvalue:.2g}"
        )

    figure, grid = panels(2, 3, size=(3.7, 2.9))
    for row, (name, result) in zip(grid, results.items(), strict=True):
        dy.plot.population_bias(result, ax=row[0]).set_title(f"{name} colour distortion")
        dy.plot.population_accuracy(result, ax=row[1])
        dy.plot.matching_inheritance(result, ax=row[2]).set_title("")
    figure.savefig(options.out / "tiny_imagenet.png", dpi=100)


if __name__ == "__main__":
    main()
