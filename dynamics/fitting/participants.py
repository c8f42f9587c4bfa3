"""Simulated participants: networks that answer trials."""

import json
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import fits_in_memory, number, whole
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike, refuse_existing
from dynamics.files.writing import write_csv
from dynamics.human.cells import parse_choices
from dynamics.human.trials import SIMULATED
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network, check_network
from dynamics.tasks.modes import in_order
from dynamics.tasks.task import Task, check_task

from .bank import make_bank
from .choice import draw_choices
from .comparison import family
from .trajectory import MAX_EPOCHS, Trajectory, follow


def simulate_participants(
    task: Task,
    learner: Network | str | xr.Dataset | xr.DataArray = "linear",
    *,
    participants: int = 49,
    blocks: int = 8,
    repeats: int = 4,
    learning_time: float | None = None,
    time_per_block: float | None = None,
    speed_spread: float = 0.3,
    sharpness: float = 5.0,
    sharpness_spread: float = 0.2,
    seed: int = 0,
    path: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Trials of simulated people, who each pick as many features as a stimulus has.

    Parameters
    ----------
    task
        What they learn.
    learner
        A Network, of which each person is one run; a family of `compare` by name; or any result with
        ``output(run, epoch, stimulus, feature)``, whose runs the people take in turn.
    participants, blocks, repeats
        The design. A block shows every stimulus `repeats` times, in random order.
    learning_time, time_per_block
        The median person's speed, by one of the two. `learning_time` is in blocks, and by default a third
        of them. `time_per_block` is in gradient-flow time, or in epochs if `learner` is a result.
    speed_spread
        The standard deviation of log speed between people.
    sharpness, sharpness_spread
        How closely the median person's choices follow the outputs, and the standard deviation of its log.
        At 0 they are guesses.
    seed
        Seed of all random draws.
    path, overwrite
        Also write the trials to this CSV file.

    Returns
    -------
    pandas.DataFrame
        Trials as from `read_trials`. Participants are named ``simulated-01`` and so on.
    """
    people, blocks = whole("participants", participants), whole("blocks", blocks)
    stimuli, features = check_task(task).targets.shape
    length, picks = stimuli * whole("repeats", repeats), (task.targets > 0).sum(axis=1)
    if not picks.all():
        raise InputError(f"The stimulus {task.stimuli[picks.argmin()]!r} has no true feature to pick.")
    size = people * blocks * length
    fits_in_memory(8 * size * (features + 1) * (picks.max() + 10), f"{size:,} simulated trials")
    if path is not None:
        refuse_existing(Path(path).expanduser(), overwrite)
    generator = np.random.default_rng(whole("seed", seed, least=0))
    speeds = np.exp(number("speed_spread", speed_spread, least=0, most=5) * generator.standard_normal(people))
    sharpnesses = number("sharpness", sharpness, least=0) * np.exp(
        number("sharpness_spread", sharpness_spread, least=0, most=5) * generator.standard_normal(people)
    )
    if learning_time is not None and time_per_block is not None:
        raise InputError("Give learning_time or time_per_block, not both.")
    if isinstance(learner, str):
        learner = family(learner).network
    recorded = _recorded(learner, task) if isinstance(learner, xr.Dataset | xr.DataArray) else None
    if time_per_block is None:
        lasting = number("learning_time", blocks / 3 if learning_time is None else learning_time, above=0)
        time_per_block = (recorded.learning_time if recorded else _learning_time(task, learner)) / lasting
    speeds *= number("time_per_block", time_per_block, least=0)
    curves = recorded or _trained(task, check_network(learner), people, seed, blocks * speeds.max())

    shown = generator.permuted(np.tile(np.arange(length) % stimuli, (people * blocks, 1)), axis=1).ravel()
    person, trial = np.divmod(np.arange(size), blocks * length)
    place = np.interp(speeds[person] * (trial + 0.5) / length, curves.times, np.arange(len(curves.times)))
    before, run = np.minimum(place.astype(int), len(curves.times) - 2), person % len(curves.outputs)
    share = (place - before)[:, None]
    outputs = (1 - share) * curves.outputs[run, before, shown] + share * curves.outputs[
        run, before + 1, shown
    ]
    chosen = np.empty(outputs.shape, bool)
    for k in np.unique(picks):
        rows = picks[shown] == k
        chosen[rows] = draw_choices(sharpnesses[person[rows], None] * outputs[rows], k, generator)
    return _trials(task, person, 1 + trial // length, shown, chosen, path, overwrite)


def _recorded(learner: xr.Dataset | xr.DataArray, task: Task) -> Trajectory:
    output = learner.get("output") if isinstance(learner, xr.Dataset) else learner
    if output is not None and "run" not in output.dims:
        output = output.drop_vars("run", errors="ignore").expand_dims("run")
    if (
        output is None
        or set(output.dims) != {"run", "epoch", "stimulus", "feature"}
        or output.sizes["epoch"] < 2
    ):
        raise InputError(
            "A result can be a learner if it has output(run, epoch, stimulus, feature) over time."
        )
    output = in_order(output.sortby("epoch").transpose("run", "epoch", ...), task.stimuli, task.features)
    if not np.isfinite(output.values).all():
        raise InputError("The learner's output has NaN or infinite values.")
    return Trajectory(output["epoch"].values.astype(float), output.values, True)


def _learning_time(task: Task, network: Any) -> float:
    if check_network(network).weights is not None:
        return _trained(task, network, network.count_runs(None), 0, np.inf).learning_time
    return (
        make_bank(task, network, None, [np.log10(max(network.init_variance, 1e-30))]).curves[0].learning_time
    )


def _trained(task: Task, network: Network, people: int, seed: int, until: float) -> Trajectory:
    runs = people if network.weights is None else network.count_runs(None)
    curves = follow(task, network, initial_weights(task, network, runs, seed), records=32, until=until)
    if not curves.finished:
        raise InputError(f"This network would need over {MAX_EPOCHS:,} epochs. Give it larger weights.")
    return curves


def _trials(
    task: Task,
    person: np.ndarray,
    block: np.ndarray,
    shown: np.ndarray,
    chosen: np.ndarray,
    path: PathLike | None,
    overwrite: bool,
) -> pd.DataFrame:
    packed = np.packbits(chosen, axis=1)
    _, first, pattern = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    sets = [tuple(compress(task.features, row)) for row in chosen[first]]
    people = person[-1] + 1
    names = np.array([f"{SIMULATED}{n:0{max(2, len(str(people)))}}" for n in range(1, people + 1)], object)
    trials = pd.DataFrame(
        {
            "participant": names[person],
            "block": block,
            "stimulus": np.array(task.stimuli, object)[shown],
            "choices": np.fromiter(sets, object, len(sets))[pattern],
        }
    )
    if path is not None:
        plain = all(parse_choices(";".join(names)) == names and names[0][0] not in "=+-@" for names in sets)
        texts = [";".join(names) if plain else json.dumps(names, ensure_ascii=False) for names in sets]
        write_csv(trials.assign(choices=np.array(texts, object)[pattern]), path, overwrite)
    trials = trials.assign(file="The simulated trials" if path is None else str(path), row=trials.index + 2)
    summary = f"Simulated {len(trials):,} trials of {people:,} participants in {block[-1]:,} blocks."
    trials.attrs = {"left_out": {}, "summary": summary}
    return trials
