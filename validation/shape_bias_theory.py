"""How far the closed form for the shape bias is from simulation, on easy and hard settings alike.

python validation/shape_bias_theory.py --out out/shape_bias_theory
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd

import dynamics as dy
from dynamics.core.schema import result
from dynamics.files.folder import OutFolder
from dynamics.plot.style import panels
from dynamics.report.files import named
from dynamics.report.page import Report, write

# Values, reliabilities and colour's salience. A cue wins in the end by reliability times salience.
SETTINGS = {
    "clear winner": [(4, (0.9, 0.3), 1.3), (2, (0.9, 0.3), 1.3), (4, (1, 0), 1.0), (3, (1, 0), 1.25)],
    "nearly level": [(4, (0.9, 0.7), 1.3), (4, (0.6, 0.9), 0.7), (3, (0.8, 0.8), 1.0)],
}
RUNS = 2000


def errors() -> pd.DataFrame:
    """The largest error over time in the mean and the SD, for each width, initial scale and setting."""
    rows = []
    for hidden, alpha, kind in product((16, 64, 256), (0.02, 1.0), SETTINGS):
        for values, reliability, salience in SETTINGS[kind]:
            task = dy.tasks.shape_colour(values, reliability, (1, salience))
            network = dy.Network(hidden, init_variance=2 * values * alpha / hidden)
            run = {"learning_rate": 0.0025 * values, "epochs": range(0, 3201, 100)}
            predicted = dy.theory.shape_bias(task, network, **run)
            bias = dy.simulate(task, network, runs=RUNS, record="shape_bias", **run)["shape_bias"]
            gaps = (bias.mean("run") - predicted["mean"], bias.std("run") - predicted["sd"])
            rows.append(
                (hidden, alpha, kind, values, *reliability, salience, *(abs(g).max().item() for g in gaps))
            )
    settings = [
        "hidden",
        "alpha",
        "cues",
        "values",
        "shape_reliability",
        "colour_reliability",
        "colour_salience",
    ]
    return pd.DataFrame(rows, columns=[*settings, "mean_error", "sd_error"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true")
    options = parser.parse_args()
    files = named("bias_theory", "largest_errors errors")
    with OutFolder(options.out, files, overwrite=options.overwrite).claimed() as folder:
        compare(folder)


def compare(folder: OutFolder) -> None:
    task, network = dy.tasks.shape_colour(), dy.Network(16, init_variance=0.005)
    run = {"learning_rate": 0.05, "epochs": 200}
    figure, (grid,) = panels(1, 2, (5.6, 4.2))
    simulated = dy.simulate(task, network, runs=RUNS, record="shape_bias", **run)
    dy.plot.bias_theory(dy.theory.shape_bias(task, network, **run), simulated, grid[0])
    dy.plot.phase_diagram(dy.theory.phase_diagram(network, learning_rate=0.05), grid[1])

    table = errors()
    worst = table.groupby(["hidden", "alpha", "cues"])[["mean_error", "sd_error"]].max()
    report = Report("The theory of shape bias against simulation")
    for (hidden, alpha, cues), row in worst.iterrows():
        report.say(f"{hidden} units, α = {alpha:g}, {cues}: {row['mean_error']:.3f} / {row['sd_error']:.3f}")
    report.section(
        "Largest errors in the mean and the SD",
        f"Over time and settings, against {RUNS:,} seeds, whose own sampling error is up to 0.01.",
        {"bias_theory": figure},
        {"largest_errors": worst, "errors": table},
    )
    write(folder, result(worst.to_xarray().data_vars), report)


if __name__ == "__main__":
    main()
