"""Simulated participants: learners that answer trials."""

import json
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import finite_array, fits_in_memory, number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike, refuse_existing
from dynamics.files.writing import write_csv
from dynamics.human.cells import parse_choices
from dynamics.human.trials import SIMULATED, as_trials
from dynamics.learners.families import as_learner
from dynamics.learners.network import NeuralNetwork
from dynamics.learners.parameters import Space, Values
from dynamics.learners.protocol import Learner
from dynamics.learners.reading import sequences
from dynamics.learners.responses.pick import Pick
from dynamics.learners.responses.rule import Response
from dynamics.learners.sequences import MISSED, Questions, Table
from dynamics.learners.trajectory import Training, Trajectory
from dynamics.networks.network import Network
from dynamics.tasks.modes import in_order
from dynamics.tasks.task import Task, check_task

from .by_trial import TrialLikelihood
from .design import By, learns_by_trial, response_for
from .replaying import as_answers


def simulate_participants(
    task: Task | None,
    learner: Learner | Network | str | xr.Dataset | xr.DataArray = "linear",
    *,
    participants: int = 49,
    blocks: int = 8,
    repeats: int = 4,
    like: pd.DataFrame | None = None,
    by: By | None = None,
    parameters: Mapping[str, Any] | pd.DataFrame | None = None,
    response: Response | None = None,
    learning_time: float | None = None,
    time_per_block: float | None = None,
    speed_spread: float = 0.3,
    sharpness: float | None = None,
    sharpness_spread: float = 0.2,
    seed: int = 0,
    path: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Trials of simulated people, who each pick as many features as a stimulus has, or answer as in `like`.

    Parameters
    ----------
    task
        What they learn.
    learner
        As for `fit`. Each person is one run of a network. It can also be any result with
        ``output(run, epoch, stimulus, feature)``, whose runs the people take in turn.
    participants, blocks, repeats
        The design. A block shows every stimulus `repeats` times, in random order.
    like
        Trials to take the design from instead: each simulated person is shown one real person's sequence.
    by
        "block" follows the learner's curve through time, and "trial" lets it learn from each trial. The default is
        "trial" with `like`, or for a learner that needs trials.
    parameters
        Values by name, each a number or one for each person. The spreads are not applied to them. Any parameter
        that neither this nor the learner fixes has its typical value.
    response
        By trial, the response rule, if it is not the usual one.
    learning_time, time_per_block
        By block, the median person's speed, by one of the two. `learning_time` is in blocks, and by default a third
        of them. `time_per_block` is in gradient-flow time, or in epochs if `learner` is a result.
    speed_spread
        The standard deviation between people of log speed or, by trial, of log ``learning_rate``.
    sharpness, sharpness_spread
        How closely the median person's answers follow the outputs, by default 5 for choices, and the standard
        deviation of its log. At 0 they are guesses.
    seed
        Seed of all random draws.
    path, overwrite
        Also write the trials to this CSV file.

    Returns
    -------
    pandas.DataFrame
        Trials as from `read_trials`. Participants are named ``simulated-01`` and so on.

    Examples
    --------
    >>> alcove = dy.learners.Alcove(learning_rate=0.2)
    >>> dy.simulate_participants(dy.tasks.shepard(2), alcove, participants=3).attrs["summary"]
    'Simulated 768 trials of 3 participants in 8 blocks.'
    """
    if path is not None:
        refuse_existing(Path(path).expanduser(), overwrite)
    if learning_time is not None and time_per_block is not None:
        raise InputError("Give learning_time or time_per_block, not both.")
    chosen = learner if isinstance(learner, xr.Dataset | xr.DataArray) else as_learner(learner)
    stepwise = like is not None or (isinstance(chosen, Learner) and learns_by_trial(chosen, check_task(task)))
    if one_of("by", by or ("trial" if stepwise else "block"), ("trial", "block")) == "block" and stepwise:
        raise InputError('This learner or design needs by="trial".')
    people = (
        whole("participants", participants)
        if like is None
        else as_trials(like, task)["participant"].nunique()
    )
    generator = np.random.default_rng(whole("seed", seed, least=0))
    speeds, sharpnesses = (
        np.exp(number(name, spread, least=0, most=5) * generator.standard_normal(people))
        for name, spread in (("speed_spread", speed_spread), ("sharpness_spread", sharpness_spread))
    )
    spreads = {"learning_rate": speeds, "learning_time": 1 / speeds, "sharpness": sharpnesses}
    given = {} if sharpness is None else {"sharpness": number("sharpness", sharpness, least=0)}
    trials = (
        _design(check_task(task), people, blocks, repeats, generator)
        if like is None
        else as_trials(like, task)
    )
    if stepwise or by == "trial":
        if not isinstance(chosen, Learner) or learning_time is not None or time_per_block is not None:
            raise InputError(
                "By trial, a learner's speed is its learning_rate: give that to the learner, or in parameters."
            )
        seen = sequences(trials, task)
        likelihood = TrialLikelihood(seen, chosen, response_for(seen, response), None)
        values = _values(likelihood.space, given, spreads, parameters)
        return _finished(_by_trial(trials, likelihood, values, generator), seen.people, path, overwrite)
    if response is not None:
        raise InputError('response is for by="trial".')
    task, length = check_task(task), len(trials) // people // blocks
    own = chosen.block_parameters(task) if isinstance(chosen, Learner) and not _explicit(chosen) else {}
    defaults = (own or {}) | {"learning_time": blocks / 3} | Pick.parameters
    space = Space.of(defaults, getattr(chosen, "given", {}), getattr(chosen, "name", "") or "A result")
    followed = _followed(chosen, task, seed)
    if learning_time is not None:
        given["learning_time"] = number("learning_time", learning_time, above=0)
    elif time_per_block is not None:
        if followed is None and not isinstance(chosen, NeuralNetwork):
            raise InputError("Only a network has a time_per_block. Give learning_time.")
        variance = _values(space, {}, spreads, parameters).get("init_variance", [0])[0]
        whole_time = followed.learning_time if followed else chosen.flow_time(task, variance)  # type: ignore[union-attr]
        given["learning_time"] = whole_time / max(number("time_per_block", time_per_block, least=0), 1e-100)
    values = _values(space, given, spreads, parameters)
    times = np.tile((np.arange(blocks * length) + 0.5) / length, (people, 1))
    shown = pd.Index(task.stimuli).get_indexer(trials["stimulus"]).reshape(people, -1)
    if followed:
        outputs = followed.at(times * followed.learning_time / values["learning_time"][:, None], shown)
    else:
        outputs = chosen.outputs_over_time(task, values, times, shown, seed)
    owner, shown = np.arange(people).repeat(blocks * length), shown.ravel()
    everything = Table.of(0 * shown, np.ones((1, len(task.features))))
    questions = Questions(
        owner, everything, Table.of(shown, task.targets), (task.targets > 0).sum(axis=1)[shown]
    )
    ticks = Pick().draw(
        outputs.reshape(len(shown), -1),
        questions,
        {name: values[name][owner] for name in Pick.parameters},
        generator,
    )
    return _finished(
        trials.assign(choices=as_answers(ticks, "choices", task.features)),
        pd.unique(trials["participant"]),
        path,
        overwrite,
    )


def _design(
    task: Task, people: int, blocks: int, repeats: int, generator: np.random.Generator
) -> pd.DataFrame:
    """Trials in which everyone gives the right answer."""
    (stimuli, features), picks = task.targets.shape, (task.targets > 0).sum(axis=1)
    if not picks.all():
        raise InputError(f"The stimulus {task.stimuli[picks.argmin()]!r} has no true feature to pick.")
    length = stimuli * whole("repeats", repeats)
    size = people * whole("blocks", blocks) * length
    fits_in_memory(8 * size * (features + 1) * (picks.max() + 10), f"{size:,} simulated trials")
    shown = generator.permuted(np.tile(np.arange(length) % stimuli, (people * blocks, 1)), axis=1).ravel()
    person, trial = np.divmod(np.arange(size), blocks * length)
    right = np.fromiter((tuple(compress(task.features, row)) for row in task.targets > 0), object, stimuli)
    columns = {"participant": _names(people)[person], "block": 1 + trial // length}
    columns |= {
        "stimulus": np.array(task.stimuli, object)[shown],
        "choices": right[shown],
        "file": "",
        "row": 0,
    }
    trials = pd.DataFrame(columns)
    trials.attrs["left_out"] = {}
    return trials


def _names(people: int) -> np.ndarray:
    return np.array([f"{SIMULATED}{n:0{max(2, len(str(people)))}}" for n in range(1, people + 1)], object)


def _values(space: Space, given: dict[str, float], spreads: Values, parameters: Any) -> Values:
    """Each person's value of every parameter."""
    people, explicit = len(spreads["sharpness"]), dict({} if parameters is None else parameters)
    Space.of(dict.fromkeys(space.names, 0), dict.fromkeys([*given, *explicit], 0), "This learner")
    usual = {name: one.typical for name, one in space.free.items()} | space.fixed | given
    values = {name: one * spreads.get(name, np.ones(people)) for name, one in usual.items()}
    if rate := space.free.get("learning_rate"):
        values["learning_rate"] = np.minimum(values["learning_rate"], rate.high)
    for name, one in explicit.items():
        if (own := finite_array(name, one)).shape not in ((), (1,), (people,)):
            raise InputError(
                f"parameters needs one value of {name}, or one for each of the {people:,} participants."
            )
        values[name] = own * np.ones(people)
    return values


def _by_trial(
    trials: pd.DataFrame, likelihood: TrialLikelihood, values: Values, generator: Any
) -> pd.DataFrame:
    seen, learner, rule = likelihood.seen, likelihood.learner, likelihood.response
    people, starts = len(seen.people), learner.runs(exact=False)
    values = values | {"run": generator.integers(256 if learner.any_run else starts, size=people)}

    def work(piece: TrialLikelihood, own: Values) -> np.ndarray:
        outputs = learner.trial_outputs(piece.seen, own)
        return (rule.means(outputs, piece.seen.questions, own) if seen.kind == "correct" else outputs)[..., 0]

    found = likelihood.in_pieces(work, {name: one[:, None] for name, one in values.items()}, (people, 1))[0]
    if not np.isfinite(found).all():
        raise InputError(
            f"The learner {learner.name} diverges at these values. Give it a smaller learning_rate."
        )
    if seen.kind == "correct":
        answers = 1.0 * (generator.random(len(found)) < np.sum(found * seen.tested.dense, axis=1))
    else:
        each = {name: values[name][seen.questions.owner] for name in rule.parameters}
        answers = as_answers(
            rule.draw(found, seen.questions, each, generator), seen.kind, seen.task.features, seen.cued
        )
    answered = seen.row != MISSED
    own = trials.iloc[seen.row[answered]].reset_index(drop=True)
    # Other columns, such as times and scores, belong to the real answers.
    kept = [
        "participant",
        "group",
        "block",
        "stimulus",
        "cue",
        "level",
        "feedback",
        "target",
        "missed_before",
    ]
    return own[[name for name in kept if name in own]].assign(**{seen.kind: answers[answered]})


def _explicit(learner: Any) -> bool:
    return isinstance(learner, NeuralNetwork) and learner.network.weights is not None


def _followed(learner: Any, task: Task, seed: int) -> Trajectory | None:
    """The runs that people take in turn, for a result or a network with explicit weights."""
    if _explicit(learner):
        return Training(learner.network, learner.loss).runs(task, 1, seed, np.inf)
    return None if isinstance(learner, Learner) else _recorded(learner, task)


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
    return Trajectory(output["epoch"].values.astype(float), output.values)


def _finished(
    trials: pd.DataFrame, people: np.ndarray, path: PathLike | None, overwrite: bool
) -> pd.DataFrame:
    trials = trials.drop(columns=["file", "row"], errors="ignore")
    trials["participant"] = _names(len(people))[pd.Index(people).get_indexer(trials["participant"])]
    if path is not None:
        texts = {role: _as_text(trials[role]) for role in {"choices", "feedback", "target"} & set(trials)}
        write_csv(trials.assign(**texts).drop(columns="missed_before", errors="ignore"), path, overwrite)
    trials = trials.assign(file="The simulated trials" if path is None else str(path), row=trials.index + 2)
    blocks = f" in {trials['block'].nunique():,} blocks" if "block" in trials else ""
    trials.attrs = {
        "left_out": {},
        "summary": f"Simulated {len(trials):,} trials of {len(people):,} participants{blocks}.",
    }
    return trials


def _as_text(column: pd.Series) -> Any:
    """Sets of names, as `read_trials` reads them back."""
    pattern, sets = pd.factorize(column.to_numpy())
    if not all(isinstance(names, tuple) for names in sets):
        return column
    plain = all(
        parse_choices(";".join(names)) == names and names[0][0] not in "=+-@" for names in sets if names
    )
    texts = [
        ";".join(names) if plain or not names else json.dumps(names, ensure_ascii=False) for names in sets
    ]
    return np.array([*texts, ""], object)[pattern]
