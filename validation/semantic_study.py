"""The two presets of the semantic-learning study against the authors' saved linear networks.

python validation/semantic_study.py
"""

import os
from pathlib import Path

import pandas as pd

import dynamics as dy


def main() -> None:
    file = Path(os.environ["DYNAMICS_DATA"], "rubruck_linear_net_block_means.csv")
    saved = pd.read_csv(file).set_index(["init_label", "block", "item", "feature"])["mean_output"].to_xarray()
    studies = {name: dy.presets.semantic_study(name, activations=["linear"]) for name in ("authors", "paper")}
    rows = {}
    for label in dy.presets.VARIANCES:
        matrices = saved.sel(init_label=label).values
        rows[label] = {
            f"largest difference, {name}": float(
                abs(dy.block_means(study.sel(init_variance=label)) - matrices).max()
            )
            for name, study in studies.items()
        }
        rows[label]["nearest scale"] = (
            dy.distance(matrices, studies["authors"])["overall"].idxmin("init_variance").item()
        )
        refit = dy.fit(matrices, dy.tasks.hierarchy(), network=dy.Network(bias=True), readout="raw")[
            "estimate"
        ]
        rows[label]["time per block, refitted"] = refit.sel(parameter="time_per_block").item()
    print(pd.DataFrame(rows).to_string(float_format="%.3g"))


if __name__ == "__main__":
    main()
