"""The analyses of people, on simulated cohorts, beside pandas and pingouin where they do the same."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import pingouin
from timing import Row, best_time, cli_time

import dynamics as dy

TASK = dy.tasks.hierarchy()


def by_pandas(path: Path) -> pd.DataFrame:
    trials = pd.read_csv(path)
    ticks = trials["choices"].str.get_dummies(";")
    return ticks.groupby([trials[name] for name in ("participant", "block", "stimulus")]).mean()


def cohort_rows(path: Path, people: int) -> Iterator[Row]:
    matrices = dy.response_matrices(
        trials := dy.simulate_participants(TASK, participants=people, path=path), TASK
    )
    size, accuracy = f"{people:,} people × 8 blocks", dy.accuracy(trials, TASK)
    frame = accuracy.reset_coords(drop=True).to_dataframe().reset_index()
    peer = partial(pingouin.rm_anova, frame, "accuracy", ["block", "level"], "participant")
    yield Row("anova", size, best_time(partial(dy.anova, accuracy), 20), "pingouin", best_time(peer, 5))
    yield Row("fit, 1,000 resamples", size, best_time(partial(dy.fit, matrices, TASK), 1))
    yield Row("compare", size, best_time(partial(dy.compare, matrices, TASK), 1))
    yield Row("dynamics humans", size, cli_time("humans", path))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for people in (49, 490):
            yield from cohort_rows(Path(folder, f"{people}.csv"), people)
        for people in (781, 7813):
            path = Path(folder, f"{people}.csv")
            count = len(dy.simulate_participants(TASK, participants=people, path=path))
            ours = best_time(
                lambda path=path: dy.response_matrices(dy.read_trials(path), TASK), 2, warm_up=False
            )
            peer = best_time(partial(by_pandas, path), 1, warm_up=False)
            yield Row("trials to response matrices", f"{count:,} trials", ours, "pandas", peer)
    yield Row("dynamics power", "8 sizes × 60 cohorts", cli_time("power"))
