"""The analyses and fits of people, beside pandas, pingouin and trial loops where those do the same."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin
from peers import outside_peers
from timing import Row, best_time, cli_time, fastest
from trial_peers import alcove_loops, network_jax, network_loops

import dynamics as dy

TASK, DATA = dy.tasks.hierarchy(), Path(os.environ["DYNAMICS_DATA"])
# Each runs in a new process, so that nothing is already simulated. What precedes `start` is not timed.
FIT = """
import time, dynamics as dy
{}
start = time.perf_counter()
dy.fit(trials, task, {})
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
FITS = {
    "49 simulated people, by block": (
        "task = dy.tasks.hierarchy(); trials = dy.simulate_participants(task, 'exponential')",
        "",
    ),
    "2,000 simulated people, by block": (
        "task = dy.tasks.hierarchy(); trials = dy.simulate_participants(task, participants=2000)",
        "",
    ),
    "49 simulated people on the 33 × 102 animals": (
        f"task = dy.read_task({str(DATA / 'animals.csv')!r}); trials = dy.simulate_participants(task)",
        "",
    ),
    "ALCOVE to Nosofsky's 28,040 trials, complete pooling": (
        f"task = dy.tasks.shepard(1); trials = dy.read_trials({str(DATA / 'nosof94tld.csv.gz')!r}, "
        "participant='subj', stimulus='logstim', choices='resp', feedback='cat')",
        "learner='alcove', pooling='complete'",
    ),
    "a linear network to each of Holton's 151 people": (
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r}); from holton import *; "
        "task, trials = None, read(exclude=excluded(read()))",
        "learner=LINEAR, pooling='none'",
    ),
}


def likelihood_rows(people: int, length: int, draws: int) -> Iterator[Row]:
    """Random choices between two categories of eight stimuli. Each peer's numbers must equal ours."""
    rng, corners = np.random.default_rng(0), np.array(np.unravel_index(range(8), (2, 2, 2)), float).T
    task = dy.Task(corners, np.eye(2)[np.arange(8) % 2])
    shown, chosen = rng.integers(8, size=(people, length)), rng.integers(2, size=(people, length))
    columns = {
        "participant": np.arange(people).repeat(length),
        "stimulus": np.array(task.stimuli)[shown.ravel()],
        "choices": np.array(task.features)[chosen.ravel()],
    }
    trials, seen = dy.read_trials(pd.DataFrame(columns), task), (corners, shown, shown % 2, chosen)

    def row(
        name: str, learner: dy.learners.Learner, values: pd.DataFrame, peers: tuple, *more: object
    ) -> Row:
        ours = partial(dy.log_likelihood, trials, task, learner, parameters=values)
        peer, call, seconds = fastest(
            {one.__name__: partial(one, *seen, values.values, *more) for one in peers}
        )
        assert np.allclose(ours(), call(), rtol=1e-8)
        size, own = f"{people} people × {length} trials × {draws} sets of values", best_time(ours, 5)
        note = f"{own / shown.size / draws * 1e9:.1f} ns a trial"
        return Row(f"log_likelihood: {name}", size, own, "jax" if "jax" in peer else "numba", seconds, note)

    values = pd.DataFrame(
        rng.uniform([1, 0.5, 0, 0.01], [10, 3, 0.1, 0.2], (draws, 4)),
        columns=["specificity", "sharpness", "attention_rate", "learning_rate"],
    )
    peers = (alcove_loops, *outside_peers("peers_general", "ALCOVE_PEERS"))
    yield row("ALCOVE", dy.learners.Alcove(lapse=0), values, peers)
    weights = rng.normal(0, 0.3, (16, 3)), rng.normal(0, 0.3, (2, 16))
    for activation in ("linear", "tanh"):
        network = dy.learners.NeuralNetwork(dy.Network.from_weights(weights, activation=activation), lapse=0)
        own, peers = values[["sharpness", "learning_rate"]], (network_loops, network_jax)
        yield row(f"3-16-2 {activation} network", network, own, peers, *weights, activation == "tanh")


def by_pandas(path: Path) -> pd.DataFrame:
    trials = pd.read_csv(path)
    ticks = trials["choices"].str.get_dummies(";")
    return ticks.groupby([trials[name] for name in ("participant", "block", "stimulus")]).mean()


def cohort_rows(path: Path, people: int) -> Iterator[Row]:
    accuracy = dy.accuracy(dy.simulate_participants(TASK, participants=people, path=path), TASK)
    size, frame = (
        f"{people:,} people × 8 blocks",
        accuracy.reset_coords(drop=True).to_dataframe().reset_index(),
    )
    peer = partial(pingouin.rm_anova, frame, "accuracy", ["block", "level"], "participant")
    yield Row("anova", size, best_time(partial(dy.anova, accuracy), 20), "pingouin", best_time(peer, 5))
    yield Row("dynamics humans", size, cli_time("humans", path))


def rows() -> Iterator[Row]:
    yield from likelihood_rows(100, 192, 256)
    yield from likelihood_rows(37, 411, 1000)
    for name, parts in FITS.items():
        done = subprocess.run([sys.executable, "-c", FIT.format(*parts)], check=True, capture_output=True)
        seconds, peak = map(float, done.stdout.split())
        yield Row("fit", name, seconds, note=f"{peak / 1e6:.2f} GB at most")
    with tempfile.TemporaryDirectory() as folder:
        for people in (49, 490):
            yield from cohort_rows(Path(folder, f"{people}.csv"), people)
        count = len(
            dy.simulate_participants(TASK, participants=7813, path=(path := Path(folder, "many.csv")))
        )
        ours = best_time(lambda: dy.response_matrices(dy.read_trials(path), TASK), 2, warm_up=False)
        peer = best_time(partial(by_pandas, path), 1, warm_up=False)
        yield Row("trials to response matrices", f"{count:,} trials", ours, "pandas", peer)
    yield Row("dynamics power", "8 sizes × 60 cohorts", cli_time("power"))
