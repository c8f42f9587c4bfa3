"""Do Matching Nets on a pretrained network beat its nearest neighbour, and do they keep its shape bias?

    python validation/matching_nets.py --out out/matching_nets

The images are Tiny ImageNet's 10,000 for validation, enlarged to 160 pixels, with 50 of the 200 classes kept
out. Run it again to resume, or to redraw.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import dynamics as dy
from dynamics import vision
from dynamics.plot.style import panels

# ResNet-18's Matching Nets have the default settings. Inception's have 16 times the weights, and so on a CPU take an
# eighth of the steps, at twice the rate.
MODELS = {
    "resnet18.a1_in1k": {"nets": 3},
    "inception_v3.tv_in1k": {"nets": 3, "steps": 50, "probes": 1, "learning_rate": 1.5e-4},
}


def train(name: str, out: Path) -> xr.Dataset:
    data = Path(os.environ["DYNAMICS_DATA"])
    recipe = {
        "runs": 1,
        "data": {"path": data / "tiny_imagenet" / "val.zip", "held_out": 50},
        "model": {"architecture": name, "pretrained": True, "size": 160},
        "training": {"steps": 0},
        "matching": MODELS[name],
    }
    triples = ["novel", data / "artist_objects" / "triples.csv"]
    return dy.studies.training_study(vision.train(recipe, out=out / name, triples=triples))


def summary(study: xr.Dataset) -> pd.DataFrame:
    """One row for each probe set."""
    learned = study["matching_shape_bias"].isel(matching_epoch=-1).where(study["matching_learned"])
    columns = {
        **{when: study[f"matching_{when}_accuracy"] for when in ("nearest", "first", "last")},
        "least_last": study["matching_one_shot_accuracy"].isel(matching_epoch=-1).min(),
        "nets_that_learned": study["matching_learned"].sum(),
        "network_bias": study["summary_first_bias"].sel(layer="pooled"),
        "untrained_matching_bias": study["matching_shape_bias"]
        .isel(matching_epoch=0)
        .mean(["run", "matching_net"]),
        "matching_bias": learned.mean(["run", "matching_net"]),
        **{
            name: study.get(f"inheritance_{name}", xr.DataArray(np.nan))
            for name in ("difference", "low", "high")
        },
    }
    return xr.Dataset({name: one.reset_coords(drop=True) for name, one in columns.items()}).to_dataframe()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", action="append", choices=list(MODELS), help="by default both")
    options = parser.parse_args()
    studies = {name: train(name, options.out) for name in options.model or MODELS}
    table = pd.concat({name: summary(study) for name, study in studies.items()}, names=["model"])
    table.to_csv(options.out / "matching_nets.csv")
    print(table.T.round(4).to_string())

    figure, grid = panels(len(studies), 2, size=(3.7, 2.7))
    for row, (name, study) in zip(grid, studies.items(), strict=True):
        dy.plot.matching_accuracy(study, ax=row[0]).set_title(name)
        row[1].axhline(
            study["summary_first_bias"][0, 0].item(), color="0.2", linestyle="--", label="the network"
        )
        dy.plot.matching_bias(study, ax=row[1])
    figure.savefig(options.out / "matching_nets.png", dpi=100)


if __name__ == "__main__":
    main()
