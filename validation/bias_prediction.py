"""Does the linear theory of shape bias predict a real network?

Small Inceptions are trained on the generated naming set over a grid of shape and colour reliabilities.
The theory's five free scales are fitted to the cells on one colour of a chequerboard, and predict the
bias curves of the others; then the two halves change places. Run it again to resume, or to redraw.

    python validation/bias_prediction.py --out out/bias_prediction
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image
from scipy.optimize import least_squares
from scipy.stats import qmc

import dynamics as dy
from dynamics import vision
from dynamics.plot.style import colour, panels
from dynamics.stats.two_match import all_triples

VALUES = 8
SHAPE, COLOUR = (0.25, 0.5, 0.75, 1.0), (0.0, 0.33, 0.67, 1.0)
# Plain descent at a constant rate is the nearest that training comes to the theory's gradient flow.
RECIPE = {
    "naming": {"shapes": VALUES, "colours": VALUES, "images": 2400, "held_out": 0},
    "model": {"options": {"width": 16}},
    "training": {"steps": 600, "optimiser": "sgd", "learning_rate": 0.02, "schedule": "constant"},
    "probe": {"every": 40, "also": [20, 60], "accuracy_images": 160},
    "matching": {"nets": 0},
}
# Each is searched on a log scale. Shape's salience is 1.
SCALES = {
    "time_per_step": (1e-4, 10),
    "colour_salience": (0.1, 10),
    "alpha": (1e-6, 100),
    "beta": (1e-6, 100),
    "hidden": (1, 1000),
}
CELL = ("shape_reliability", "colour_reliability")


def named_objects() -> vision.Triples:
    """The trained shapes in the trained colours: the triples that the theory is about."""
    shapes, colours = np.divmod(np.arange(VALUES**2), VALUES)
    pixels = vision.draw_objects(
        vision.random_shapes(VALUES)[shapes], vision.distinct_colours(VALUES)[colours], pixels=64
    )
    images = [Image.fromarray(image.permute(1, 2, 0).numpy()) for image in pixels]
    return vision.Triples(images, all_triples(shapes, colours), name="trained objects")


def train_grid(out: Path, runs: int) -> xr.DataArray:
    triples, cells = [vision.novel_triples(), named_objects()], []
    for cell in product(SHAPE, COLOUR):
        recipe = RECIPE | {"naming": RECIPE["naming"] | {"reliability": cell}}
        result = vision.train(
            recipe, out=out / "cells" / "_".join(map(str, cell)), triples=triples, runs=runs
        )
        bias = result["shape_bias"].sel(layer="pooled").reset_coords(drop=True)
        cells.append(bias.expand_dims({name: [value] for name, value in zip(CELL, cell, strict=True)}))
    return xr.combine_by_coords(cells)["shape_bias"]


def theory(logs: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """Mean and SD, (2, shape reliability, colour reliability, epoch)."""
    time, salience, alpha, beta, hidden = np.exp(logs)
    reliability = np.reshape(SHAPE, (-1, 1, 1)), np.reshape(COLOUR, (-1, 1))
    return np.array(
        dy.theory.shape_bias_curve(
            time * epochs,
            values=VALUES,
            reliability=reliability,
            salience=(1, salience),
            alpha=alpha,
            beta=beta,
            hidden=hidden,
        )
    )


def fit(curves: np.ndarray, seen: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """Least squares on the mean curves of the cells that are `seen`, from several starts."""

    def errors(logs: np.ndarray) -> np.ndarray:
        return (theory(logs, epochs)[0] - curves)[seen].ravel()

    bounds = np.log(list(SCALES.values())).T
    starts = sorted(
        qmc.scale(qmc.Sobol(len(SCALES), seed=0).random(256), *bounds), key=lambda x: np.sum(errors(x) ** 2)
    )
    return min(
        (least_squares(errors, x, bounds=bounds, max_nfev=60) for x in starts[:6]), key=lambda f: f.cost
    ).x


def predict(bias: xr.DataArray) -> tuple[dict[str, np.ndarray], np.ndarray, pd.DataFrame]:
    """Every cell's curve by each method, from the other half of the cells; the theory's SD; its scales."""
    curves, epochs = bias.mean("run").transpose(*CELL, "epoch").values, bias["epoch"].values
    places = np.indices(curves.shape[:2])
    found = {name: np.empty_like(curves) for name in ("theory", "mean curve", "neighbouring cells")}
    sd, scales = np.empty_like(curves), []
    for half in (0, 1):
        seen = places.sum(axis=0) % 2 == half
        logs = fit(curves, seen, epochs)
        scales.append(np.exp(logs))
        found["theory"][~seen], sd[~seen] = theory(logs, epochs)[:, ~seen]
        found["mean curve"][~seen] = curves[seen].mean(axis=0)
        for cell in np.argwhere(~seen):
            beside = np.abs(places - cell[:, None, None]).sum(axis=0) == 1
            found["neighbouring cells"][tuple(cell)] = curves[beside].mean(axis=0)
    return found, sd, pd.DataFrame(scales, columns=list(SCALES))


def draw(bias: xr.DataArray, found: dict[str, np.ndarray], path: Path) -> None:
    figure, grid = panels(len(SHAPE), len(COLOUR), size=(2.3, 1.65), sharex=True, sharey=True)
    epochs = bias["epoch"].values
    for (i, j), ax in np.ndenumerate(grid):
        seeds = bias.isel(shape_reliability=i, colour_reliability=j).transpose("epoch", "run")
        ax.fill_between(epochs, seeds.min("run"), seeds.max("run"), color=colour(0), alpha=0.2, linewidth=0)
        ax.plot(epochs, seeds.mean("run"), ".", color=colour(0), label="Inception: mean and range of seeds")
        ax.plot(epochs, found["theory"][i, j], color=colour(1), label="theory, fitted to other cells")
        ax.plot(epochs, found["mean curve"][i, j], "--", color="0.45", label="mean curve of those cells")
        ax.set_title(f"reliability: shape {SHAPE[i]:g}, colour {COLOUR[j]:g}", fontsize=8)
    grid[0, 0].set_ylim(-0.05, 1.05)
    figure.supxlabel("training step", fontsize=10)
    figure.supylabel(f"shape bias on {bias['probe_set'].item()}", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=4)
    options = parser.parse_args()
    grid, rows = train_grid(options.out, options.runs), {}
    dy.save(grid, options.out / "grid.nc", overwrite=True)
    for name, stem in zip(
        grid["probe_set"].values, ("bias_prediction", "bias_prediction_trained"), strict=True
    ):
        bias = grid.sel(probe_set=name).transpose(*CELL, "run", "epoch")
        found, sd, scales = predict(bias)
        mean, spread = bias.mean("run").values, bias.std("run", ddof=1).values
        errors = {method: ((curves - mean) ** 2).mean(axis=-1) for method, curves in found.items()}
        rows[name] = {f"RMS error, {method}": np.sqrt(error.mean()) for method, error in errors.items()} | {
            "RMS standard error of a cell's mean": np.sqrt((spread**2).mean() / options.runs),
            "cells where theory beats the mean curve": (errors["theory"] < errors["mean curve"]).sum(),
            "cells that end on the predicted side": ((found["theory"] > 0.5) == (mean > 0.5))[..., -1].sum(),
            "mean SD across seeds, measured": spread.mean(),
            "mean SD across seeds, predicted": sd.mean(),
        }
        print(f"Scales fitted to each half, {name}:\n{scales.to_string(float_format='%.3g')}\n")
        draw(bias, found, options.out / f"{stem}.png")
    table = pd.DataFrame(rows)
    table.to_csv(options.out / "bias_prediction.csv")
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
