"""How many participants and blocks it takes to tell two learners apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.executors import run_cells
from dynamics.core.paths import PathLike
from dynamics.core.schema import result
from dynamics.human.effects import anova
from dynamics.human.scores import accuracy_of, response_matrices
from dynamics.networks.network import Network
from dynamics.tasks.task import Task, check_task

from .comparison import Learner, named_learners, rank_learners
from .observations import MAX_BLOCKS, MIN_PARTICIPANTS, observe
from .participants import simulate_participants

ALPHA = 0.05
_RESAMPLES = 60


def power(
    task: Task,
    learners: Sequence[str | Network] | Mapping[str, str | Network] = ("linear", "shallow"),
    *,
    participants: int | Sequence[int] = (5, 10, 20, 40),
    blocks: int | Sequence[int] = (4, 8),
    cohorts: int = 30,
    target: float = 0.8,
    network: Network | None = None,
    repeats: int = 4,
    learning_time: float = 3.0,
    speed_spread: float = 0.3,
    sharpness: float = 5.0,
    sharpness_spread: float = 0.2,
    seed: int = 0,
    executor: Any = None,
    store: PathLike | None = None,
) -> xr.Dataset:
    """Simulate experiments of each size, and count how often they tell two learners apart.

    Parameters
    ----------
    task
        What the participants learn.
    learners, network
        Two learners, as for `compare`. People of the family "linear" or "relu" are simulated with
        `init_variance` 1e-4, and "lazy" ones with 2.
    participants, blocks
        The sizes to try. More blocks make a longer experiment, at the same speed of learning.
    cohorts
        The simulated experiments for each size and learner.
    target
        The power wanted.
    repeats, learning_time, speed_spread, sharpness, sharpness_spread
        As for `simulate_participants`. Take them from a `fit` of pilot data.
    seed
        Seed of all random draws. A size's result depends on neither the other sizes nor the executor.
    executor, store
        Run the sizes on an executor of `concurrent.futures` or submitit, and keep each finished one in a
        folder, so that a rerun does only what is missing.

    Returns
    -------
    xarray.Dataset
        ``power(learner, blocks, participants)``: the share of cohorts of that learner in which `compare`
        finds it better than the other, beyond a tie; its standard error ``power_sem``; and ``wrong``, the
        share in which it prefers the other. ``anova_power(effect, blocks, participants)`` is for an
        experiment with one group of each learner, each of that size. ``participants_needed(blocks)`` is
        the smallest size from which both learners reach `target`, or NaN.
    """
    pair = named_learners(learners, network)
    one_of("The number of learners", len(pair), (2,))
    sizes = _sizes("participants", participants, MIN_PARTICIPANTS)
    lengths, cohorts = _sizes("blocks", blocks, 2), whole("cohorts", cohorts)
    target, seed = number("target", target, above=0, most=1), whole("seed", seed, least=0)
    if lengths[-1] > MAX_BLOCKS:
        raise InputError(f"blocks must be at most {MAX_BLOCKS}, not {lengths[-1]:,}.")
    people: dict[str, Any] = {
        "repeats": repeats,
        "learning_time": learning_time,
        "speed_spread": speed_spread,
        "sharpness": sharpness,
        "sharpness_spread": sharpness_spread,
    }
    cells = {
        f"blocks={length} participants={size}": (check_task(task), pair, size, length, cohorts, people, seed)
        for length in lengths
        for size in sizes
    }
    done = list(run_cells(_one_size, cells, executor, store, "Simulating experiments").values())
    nested = [done[start : start + len(sizes)] for start in range(0, len(done), len(sizes))]
    table = xr.combine_nested(nested, ["blocks", "participants"]).transpose(..., "blocks", "participants")
    table = table.assign_coords(blocks=lengths, participants=sizes)
    reached = (table["power"].min("learner") >= target).values
    from_here_on = np.logical_and.accumulate(reached[:, ::-1], axis=1)[:, ::-1]
    needed = np.where(from_here_on.any(axis=1), np.array(sizes)[from_here_on.argmax(axis=1)], np.nan)
    # One more success and one more failure, or a few cohorts that all agree would show no error at all.
    share = (table["power"] * cohorts + 1) / (cohorts + 2)
    table["power_sem"] = np.sqrt(share * (1 - share) / cohorts)
    table["participants_needed"] = "blocks", needed
    answers = [
        f"{length} blocks need {f'more than {sizes[-1]}' if np.isnan(size) else int(size)} participants"
        for length, size in zip(lengths, needed, strict=True)
    ]
    verdict = f"To tell {' from '.join(pair)} in {target:.0%} of experiments, {'; '.join(answers)}."
    return result(
        table.data_vars, task=task.name, cohorts=cohorts, target=target, seed=seed, verdict=verdict, **people
    )


def _sizes(name: str, values: Any, least: int) -> list[int]:
    sizes = sorted({whole(name, value, least) for value in np.ravel(values).tolist()})
    if not sizes:
        raise InputError(f"{name} must list at least one size.")
    return sizes


def _one_size(
    task: Task,
    pair: dict[str, Learner],
    size: int,
    blocks: int,
    cohorts: int,
    people: dict[str, Any],
    seed: int,
) -> xr.Dataset:
    seeds = np.random.SeedSequence(seed, spawn_key=(size, blocks)).generate_state(2 * cohorts).reshape(-1, 2)
    verdicts, tests = np.zeros((cohorts, 2)), []
    for cohort, both in enumerate(seeds.tolist()):
        groups = []
        for truth, learner in enumerate(pair.values()):
            trials = simulate_participants(
                task, learner.network, participants=size, blocks=blocks, seed=both[truth], **people
            )
            matrices = response_matrices(trials, task)
            ranking = rank_learners(observe(matrices, task, "choice"), pair, _RESAMPLES, both[truth])
            tied = ranking["tied"].values.astype(int)
            verdicts[cohort, truth] = tied[truth] - tied[1 - truth]
            groups.append(accuracy_of(matrices, task))
        joined = xr.DataArray(np.concatenate(groups), dims=groups[0].dims)
        table = anova(joined.assign_coords(learner=("participant", np.repeat([0, 1], size))), "learner")
        tests.append(table["p_corrected"].values < ALPHA)
    return xr.Dataset(
        {
            "power": ("learner", np.mean(verdicts > 0, axis=0)),
            "wrong": ("learner", np.mean(verdicts < 0, axis=0)),
            "anova_power": ("effect", np.mean(tests, axis=0)),
        },
        {"learner": list(pair), "effect": table["effect"].values},
    )
