"""How many participants and blocks it takes to tell two learners apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import betaincinv

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.executors import run_cells
from dynamics.core.paths import PathLike
from dynamics.core.schema import result
from dynamics.human.effects import anova
from dynamics.human.scores import accuracy_of, response_matrices
from dynamics.learners.families import named_learners
from dynamics.learners.protocol import Learner
from dynamics.networks.network import Network
from dynamics.tasks.task import Task, check_task

from .checking import MIN_PARTICIPANTS
from .comparison import Learners, fit_each, rank
from .design import By, Design, learns_by_trial
from .estimation import TOLERANCE, Judge
from .participants import simulate_participants
from .pooling import Pooling
from .timeline import MAX_BLOCKS

ALPHA = 0.05


def power(
    task: Task,
    learners: Learners = ("linear", "shallow"),
    *,
    participants: int | Sequence[int] = (5, 10, 20, 40),
    blocks: int | Sequence[int] = (4, 8),
    cohorts: int = 30,
    target: float = 0.8,
    network: Network | None = None,
    by: By | None = None,
    pooling: Pooling = "partial",
    repeats: int = 4,
    learning_time: float | None = None,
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
    learners, network, by, pooling
        Two learners, as for `compare`. People of the family "linear" or "relu" are simulated with
        `init_variance` 1e-4, and "lazy" ones with 2. A free parameter is simulated at its typical value.
    participants, blocks
        The sizes to try. More blocks make a longer experiment, at the same speed of learning.
    cohorts
        The simulated experiments for each size and learner.
    target
        The power wanted.
    repeats, learning_time, speed_spread, sharpness, sharpness_spread
        As for `simulate_participants`, but `learning_time` is 3 blocks by default.
        Take them from a `fit` of pilot data.
    seed
        Seed of all random draws. A size's result depends on neither the other sizes nor the executor.
    executor, store
        Run the sizes on an executor of `concurrent.futures` or submitit, and keep each finished one in a
        folder, so that a rerun does only what is missing.

    Returns
    -------
    xarray.Dataset
        ``power(learner, blocks, participants)``: the share of cohorts of that learner in which `compare`
        finds it better than the other, beyond a tie; its standard error ``power_sem`` and exact 95%
        interval ``power_low`` to ``power_high``; and ``wrong``, the
        share in which it prefers the other. ``anova_power(effect, blocks, participants)`` is for an
        experiment with one group of each learner, each of that size. ``participants_needed(blocks)`` is
        the smallest size from which both learners reach `target`, or NaN. ``participants_surely_enough(blocks)``
        is the same for ``power_low``.

    Examples
    --------
    >>> dy.power(dy.tasks.hierarchy(), participants=12, blocks=4, cohorts=2)["power"].dims
    ('learner', 'blocks', 'participants')
    """
    stepwise = any(
        learns_by_trial(one, check_task(task)) for one in named_learners(learners, network, False).values()
    )
    by = one_of("by", by or ("trial" if stepwise else "block"), ("trial", "block"))
    pair = named_learners(learners, network, by == "block")
    one_of("The number of learners", len(pair), (2,))
    sizes = _sizes("participants", participants, MIN_PARTICIPANTS)
    lengths, cohorts = _sizes("blocks", blocks, 2), whole("cohorts", cohorts)
    target, seed = number("target", target, above=0, most=1), whole("seed", seed, least=0)
    if lengths[-1] > MAX_BLOCKS:
        raise InputError(f"blocks must be at most {MAX_BLOCKS}, not {lengths[-1]:,}.")
    people: dict[str, Any] = {
        "repeats": repeats,
        "by": by,
        "learning_time": 3.0 if learning_time is None and by == "block" else learning_time,
        "speed_spread": speed_spread,
        "sharpness": sharpness,
        "sharpness_spread": sharpness_spread,
    }
    cells = {
        f"blocks={length} participants={size}": (
            check_task(task),
            pair,
            size,
            length,
            cohorts,
            people,
            pooling,
            seed,
        )
        for length in lengths
        for size in sizes
    }
    done = list(run_cells(_one_size, cells, executor, store, "Simulating experiments").values())
    nested = [done[start : start + len(sizes)] for start in range(0, len(done), len(sizes))]
    table = xr.combine_nested(nested, ["blocks", "participants"]).transpose(..., "blocks", "participants")
    table = table.assign_coords(blocks=lengths, participants=sizes)
    # One more success and one more failure, or a few cohorts that all agree would show no error at all.
    share = (table["power"] * cohorts + 1) / (cohorts + 2)
    table["power_sem"] = np.sqrt(share * (1 - share) / cohorts)
    wins = (table["power"] * cohorts).round()
    table["power_low"] = betaincinv(wins, cohorts - wins + 1, ALPHA / 2).fillna(0)
    table["power_high"] = betaincinv(wins + 1, cohorts - wins, 1 - ALPHA / 2).fillna(1)
    for name, measure in (("participants_needed", "power"), ("participants_surely_enough", "power_low")):
        reached = np.logical_and.accumulate(
            (table[measure].min("learner") >= target).values[:, ::-1], axis=1
        )[:, ::-1]
        table[name] = "blocks", np.where(reached.any(axis=1), np.array(sizes)[reached.argmax(axis=1)], np.nan)
    answers = " ".join(_answer(table.sel(blocks=length), cohorts) for length in lengths)
    verdict = f"The aim is to tell {' from '.join(pair)} in {target:.0%} of experiments. {answers}"
    return result(
        table.data_vars, task=task.name, cohorts=cohorts, target=target, seed=seed, verdict=verdict, **people
    )


def _answer(table: xr.Dataset, cohorts: int) -> str:
    """For one number of blocks, about the learner that is harder to find."""
    needed, sure = table["participants_needed"].item(), table["participants_surely_enough"].item()
    row = table.isel(participants=-1) if np.isnan(needed) else table.sel(participants=int(needed))
    row = row.isel(learner=int(row["power"].values.argmin()))
    share, low, high = (float(row[name]) for name in ("power", "power_low", "power_high"))
    outcome = "fall short" if np.isnan(needed) else "reach it"
    text = (
        f"With {int(row['blocks'])} blocks, {int(row['participants'])} participants {outcome}: "
        f"{round(share * cohorts)} of {cohorts} experiments (95% interval {low:.0%} to {high:.0%})."
    )
    if np.isnan(needed) or sure == needed:
        return text
    return text + (
        " More cohorts would be needed to be sure."
        if np.isnan(sure)
        else f" With {int(sure)}, so does the whole interval."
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
    pooling: Pooling,
    seed: int,
) -> xr.Dataset:
    seeds = np.random.SeedSequence(seed, spawn_key=(size, blocks)).generate_state(2 * cohorts).reshape(-1, 2)
    verdicts, tests = np.zeros((cohorts, 2)), []
    for cohort, both in enumerate(seeds.tolist()):
        groups = []
        for truth, learner in enumerate(pair.values()):
            trials = simulate_participants(
                task, learner, participants=size, blocks=blocks, seed=both[truth], **people
            )
            matrices = response_matrices(trials, task)
            design = Design(
                trials if people["by"] == "trial" else matrices, task, pair.values(), people["by"]
            )
            optima = fit_each(judge := Judge(design, TOLERANCE, 20, both[truth]), pair, pooling)
            ranking = rank(dict(zip(pair, optima, strict=True)), judge.idle(optima[0].likelihood.scores()))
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
