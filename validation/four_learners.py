"""Theory, simulation, an Inception and a simulated cohort on one mode-strength figure, from one Dataset.

    python validation/four_learners.py --out out/four_learners

A small Inception learns the seven features of four classes of generated objects. A linear network is fitted
to it, with two free numbers, which puts theory and simulation on the Inception's clock. The cohort is
simulated: each participant answers trials from one run of that linear network.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from image_hierarchy import train

import dynamics as dy
from dynamics import vision
from dynamics.core.executors import run_cells
from dynamics.core.schema import stamp
from dynamics.plot.style import axes

STEPS, EVERY, RATE, BLOCKS, PARTICIPANTS = 480, 5, 0.004, 8, 49


def inception(seed: int) -> xr.Dataset:
    data = vision.hierarchy_images(dy.tasks.hierarchy(depth=2), per_class=288, seed=seed)
    torch.manual_seed(seed)
    return train(vision.SmallInception(num_classes=7, width=16), data, STEPS, RATE, EVERY)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    task = dy.tasks.hierarchy(depth=2)
    done = run_cells(inception, {f"seed {k}": (k,) for k in range(options.runs)}, store=options.out / "runs")
    recorded = xr.concat(list(done.values()), "run").assign_coords(run=np.arange(options.runs))

    fitted = dy.fit(recorded, task)
    variance, rate = fitted["estimate"].sel(parameter=["init_variance", "time_per_epoch"]).values
    network = dy.Network(init_variance=variance)
    settings = {"learning_rate": rate, "epochs": recorded["epoch"].values, "runs": PARTICIPANTS}
    simulated = dy.simulate(task, network, **settings)
    trials = dy.simulate_participants(
        task, simulated, participants=PARTICIPANTS, blocks=BLOCKS, time_per_block=STEPS / BLOCKS
    )
    cohort = dy.mode_strength(dy.response_matrices(trials, task), task).rename(
        participant="run", block="epoch"
    )
    middles = (2 * np.arange(BLOCKS) + 1) * STEPS // (2 * BLOCKS)
    learners = {
        "theory": dy.predict(task, network, **settings)["mode_strength"],
        "simulation": simulated["mode_strength"],
        "Inception": recorded["mode_strength"],
        "simulated cohort": cohort.assign_coords(run=np.arange(PARTICIPANTS), epoch=middles),
    }
    together = xr.concat(list(learners.values()), "learner", join="outer").assign_coords(
        learner=list(learners)
    )
    together = stamp(together.to_dataset(), task=task.name, init_variance=variance, time_per_epoch=rate)
    dy.save(together, options.out / "four_learners.nc", overwrite=True)

    ax = dy.plot.modes(together, ax=axes(size=(8.0, 4.4)))
    ax.set_xlabel("Inception's steps")
    ax.figure.savefig(options.out / "four_learners.png", dpi=100)

    means = together["mode_strength"].mean("run")
    print(fitted[["estimate", "low", "high"]].to_pandas(), f"\nR² of the fit: {fitted.attrs['r2']:.3f}\n")
    print(
        "RMS distance from theory:",
        (((means - means.sel(learner="theory")) ** 2).mean(["epoch", "mode"]) ** 0.5)
        .to_pandas()
        .round(3)
        .to_dict(),
    )
    reached = means >= dy.task_svd(task)["target_strength"] / 2
    print(
        "First record at half strength:",
        reached.idxmax("epoch").where(reached.any("epoch")).to_pandas(),
        sep="\n",
    )


if __name__ == "__main__":
    main()
