"""Time the readers beside pandas' `read_csv`, which checks nothing."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_time

import dynamics as dy


def tables() -> Iterator[tuple[str, pd.DataFrame, dict, dict]]:
    rng = np.random.default_rng(0)

    def named(values: np.ndarray) -> pd.DataFrame:
        return (
            pd.DataFrame(values)
            .add_prefix("feature")
            .add_prefix("item", axis=0)
            .rename_axis("item")
            .reset_index()
        )

    yield "1,000 × 1,000 zeros and ones", named(rng.integers(2, size=(1000, 1000))), {}, {}
    yield "541 × 2,526 zeros and ones, semicolons", named(rng.integers(2, size=(541, 2526))), {"sep": ";"}, {}
    yield "1,013 × 997 ratings", named(rng.random((1013, 997)).round(4)), {}, {}
    yield "3,000 × 3,300 ratings", named(rng.random((3000, 3300)).round(3)), {}, {}
    long = named(rng.random((1000, 1000)).round(4)).melt("item", var_name="feature")
    yield "a million rows, long", long, {}, {}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, table, saved, options in tables():
            table.to_csv(path, index=False, **saved)
            ours, theirs = partial(dy.read_task, path, **options), partial(pd.read_csv, path, **saved)
            yield Row("read_task", name, best_time(ours), "pandas.read_csv", best_time(theirs))

        task, rng = dy.tasks.hierarchy(), np.random.default_rng(0)
        picks = [";".join(rng.choice(task.features, 3, replace=False)) for _ in range(100)]
        person, trial = np.divmod(np.arange(10**6), 500)
        trials = pd.DataFrame({"participant": person, "block": 1 + trial // 50})
        trials = trials.assign(stimulus=rng.choice(task.stimuli, 10**6), choices=rng.choice(picks, 10**6))
        for name, table in (
            ("", trials),
            (", with times and numbers", trials.assign(trial=trial, rt=rng.random(10**6).round(4))),
        ):
            table.to_csv(path, index=False)
            seconds = best_time(partial(dy.read_trials, path))
            yield Row(
                "read_trials",
                f"a million trials{name}",
                seconds,
                "pandas.read_csv",
                best_time(partial(pd.read_csv, path)),
            )
