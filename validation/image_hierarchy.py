"""Does a convolutional network learn an image hierarchy from the top down, and in stages from small weights?

    python validation/image_hierarchy.py --out out/image_hierarchy

Eight classes of generated objects are the leaves of a binary tree. A three-layer network learns their 15
features (or, as a classifier, their class) by SGD, and is recorded on images that it is not trained on.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import nn

import dynamics as dy
from dynamics import vision
from dynamics.core.executors import run_cells
from dynamics.files.writing import write_csv
from dynamics.plot.style import panels

STEPS, BATCH, RATE, HELD_OUT = 4000, 32, 0.02, 128
LEVELS = {"root": 1, "top split": 2, "middle split": 3, "leaves": 5}  # a mode of each level


class Condition(NamedTuple):
    related: bool = True
    scale: float = 1.0  # of He's initial weights
    relu: bool = True
    classifier: bool = False


CONDITIONS = {
    "relatives alike, usual weights": Condition(),
    "relatives alike, small weights": Condition(scale=0.02),
    "relatives alike, small weights, no ReLU": Condition(scale=0.02, relu=False),
    "unrelated shapes, usual weights": Condition(related=False),
    "unrelated shapes, small weights": Condition(related=False, scale=0.02),
    "relatives alike, class labels only": Condition(classifier=True),
}


def train(
    model: nn.Module,
    data: vision.HierarchyImages,
    steps: int,
    rate: float,
    every: int,
    classifier: bool = False,
) -> xr.Dataset:
    """Plain SGD, with the first images held out for the recorder."""
    images, labels, targets, task = data
    held_out = images[:HELD_OUT], labels[:HELD_OUT]
    recorder = vision.ModeRecorder(
        model, task, held_out, every=every, per_class=HELD_OUT // len(task.stimuli)
    )
    optimiser = torch.optim.SGD(model.parameters(), rate)
    for _ in range(steps):
        batch = torch.randint(HELD_OUT, len(images), (BATCH,))
        output = model(images[batch])
        if classifier:
            loss = nn.functional.cross_entropy(output, labels[batch])
        else:
            loss = (output - targets[batch]).square().sum(dim=1).mean() / 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        recorder.step()
    return recorder.result()


def one_run(related: bool, scale: float, relu: bool, classifier: bool, seed: int) -> xr.Dataset:
    """The seed sets the shapes, the images, the weights and the batches."""
    data = vision.hierarchy_images(per_class=144, related=related, seed=seed)
    torch.manual_seed(seed)
    activation = nn.ReLU if relu else nn.Identity
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 4, stride=4, bias=False), activation()),
        *(nn.Conv2d(16, 32, 2, stride=2, bias=False), activation()),
        *(nn.Flatten(), nn.Linear(512, 8 if classifier else 15, bias=False)),
    )
    for weight in model.parameters():
        nn.init.kaiming_normal_(weight).data.mul_(scale)
    return train(model, data, STEPS, RATE, 10, classifier).drop_vars(
        ["class_output", "answer"], errors="ignore"
    )


def stages(recorded: xr.Dataset, task: dy.Task) -> dict[str, object]:
    """When each level is half learned, and how far on the next level is when one is three quarters learned."""
    share = (recorded["mode_strength"] / dy.task_svd(task)["target_strength"]).sel(mode=list(LEVELS.values()))
    share, epochs = share.transpose("run", "mode", "epoch").values, recorded["epoch"].values
    half = np.where((share >= 0.5).any(axis=2), epochs[(share >= 0.5).argmax(axis=2)], np.inf)
    late = (share[:, :-1] >= 0.75).argmax(axis=2)
    overlap = np.take_along_axis(share[:, 1:], late[..., None], axis=2)[..., 0]
    overlap[~(share[:, :-1] >= 0.75).any(axis=2)] = np.nan
    names = list(LEVELS)
    return (
        {f"half time: {name}": np.median(half[:, k]) for k, name in enumerate(names)}
        | {"runs in top-down order": f"{(half[:, :-1] < half[:, 1:]).all(axis=1).sum()} of {len(half)}"}
        | {f"overlap: {name}": pd.Series(overlap[:, k]).median() for k, name in enumerate(names[1:])}
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=6)
    options = parser.parse_args()
    task, seeds = dy.tasks.hierarchy(depth=3), list(range(options.runs))
    cells = {f"{name} {seed}": (*condition, seed) for name, condition in CONDITIONS.items() for seed in seeds}
    done = run_cells(one_run, cells, store=options.out / "runs")
    results = {
        name: xr.concat([done[f"{name} {seed}"] for seed in seeds], "run").assign_coords(run=seeds)
        for name in CONDITIONS
    }

    figure, grid = panels(2, 3, size=(3.5, 2.7), sharex=True, sharey=True)
    for ax, (name, recorded) in zip(grid.flat, results.items(), strict=True):
        dy.plot.modes(recorded, ax=ax, log_time=True, legend=ax is grid[0, -1])
        ax.set(xlabel="step", xlim=(10, STEPS))
        ax.set_title(name, fontsize="medium")
        ax.label_outer()
    figure.savefig(options.out / "image_hierarchy.png", dpi=90)

    results["one-hot linear network, small weights"] = dy.simulate(
        task, dy.Network(init_variance=1e-5), learning_rate=RATE, epochs=STEPS, runs=options.runs
    )
    table = pd.DataFrame([{"condition": name} | stages(recorded, task) for name, recorded in results.items()])
    table["leaf accuracy"] = [
        float(one["accuracy"].isel(epoch=-1, level=-1).mean()) if "accuracy" in one else np.nan
        for one in results.values()
    ]
    write_csv(table, options.out / "image_hierarchy.csv", overwrite=True)
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
