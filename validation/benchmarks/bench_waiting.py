"""What a user waits for in a new process, once the package has been used: imports, small jobs and commands."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_time, cli_time

NEW_SHAPE = """
import random, dynamics as dy
network = dy.Network([random.randint(5, 60) for _ in range(2)], "relu")
dy.simulate(dy.tasks.ring(random.randint(4, 12)), network, learning_rate=0.1, epochs=500, runs=8)
"""
MILLION = """
import dynamics as dy
summaries = ["loss", "mode_strength"]
dy.simulate(dy.tasks.hierarchy(), dy.Network(), learning_rate=0.1, epochs=[800], runs=10**6, record=summaries)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def python(code: str) -> str:
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def rows() -> Iterator[Row]:
    yield Row("import dynamics", "", best_time(partial(python, "import dynamics")))
    yield Row("dynamics --help", "", cli_time("--help", repeats=3))
    yield Row(
        "a small job on a new shape",
        "8 runs × 500 epochs, with the imports",
        best_time(partial(python, NEW_SHAPE)),
    )
    peaks = []
    seconds = best_time(lambda: peaks.append(int(python(MILLION))), 1, warm_up=False)
    yield Row("a million runs", "4-16-7, 800 epochs", seconds, note=f"{peaks[0] / 1e6:.2f} GB at most")
    yield Row("dynamics demo", "", cli_time("demo", repeats=2))
    yield Row("dynamics curves", "4 × 7", cli_time("curves", repeats=2))
    yield Row(
        "dynamics curves",
        "animals, 33 × 102",
        cli_time("curves", Path(os.environ["DYNAMICS_DATA"], "animals.csv")),
    )
    with tempfile.TemporaryDirectory() as folder:
        for stimuli, features, share in ((105, 323, 0.3), (550, 2500, 0.006)):
            path, out = Path(folder, "table.csv"), Path(folder, f"out-{stimuli}")
            table = np.random.default_rng(0).random((stimuli, features)) < share
            pd.DataFrame(table.astype(int)).add_prefix("f").add_prefix("s", axis=0).to_csv(path)
            seconds = cli_time("curves", path, "--out", out)
            note = f"leaves {sum(file.stat().st_size for file in out.iterdir()) / 1e6:.0f} MB"
            yield Row("dynamics curves", f"{stimuli:,} × {features:,}, {share:.1%} ones", seconds, note=note)
