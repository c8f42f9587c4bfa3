"""A learner at given values, on people's own trials: its likelihood, and its prediction of each trial."""

import json
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dynamics import learners
from dynamics.core.checks import finite_array, fits_in_memory
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import stamp
from dynamics.human.trials import as_trials
from dynamics.learners.cells import each_cell
from dynamics.learners.families import as_learner
from dynamics.learners.parameters import Space, Values
from dynamics.learners.protocol import Learner
from dynamics.learners.reading import sequences
from dynamics.learners.responses.rule import Response
from dynamics.learners.sequences import MISSED, Kind
from dynamics.networks.network import Network
from dynamics.tasks.task import Task

from .by_block import BlockLikelihood
from .by_trial import TrialLikelihood
from .design import Design, response_for

type Parameters = Mapping[str, Any] | pd.DataFrame


def log_likelihood(
    trials: pd.DataFrame,
    task: Task | None,
    learner: Learner | Network | str,
    *,
    parameters: Parameters | None = None,
    response: Response | None = None,
) -> xr.DataArray:
    """Each person's log-likelihood, trial by trial, at many sets of values at once.

    Parameters
    ----------
    trials, task, learner, response
        As for `fit`. Every trial counts: padding is not looked for.
    parameters
        A column for each parameter that the learner does not fix, and a row for each draw. The values may lie
        outside the range that a fit searches.

    Returns
    -------
    xarray.DataArray
        (draw, participant), averaged over a network's random starts.

    Examples
    --------
    >>> task = dy.tasks.shepard(1)
    >>> trials = dy.simulate_participants(task, "alcove", participants=5)
    >>> alcove = dy.learners.Alcove(specificity=6, attention_rate=0.02, sharpness=5, lapse=0)
    >>> found = dy.log_likelihood(trials, task, alcove, parameters={"learning_rate": [0.01, 0.1, 1]})
    >>> int(found.sum("participant").argmax("draw"))
    1
    """
    seen = sequences(trials, task)
    likelihood = TrialLikelihood(seen, as_learner(learner), response_for(seen, response), None)
    values = _given(likelihood.space, parameters)
    draws = len(next(iter(values.values())))
    fits_in_memory(32 * draws * len(seen.people), f"{draws:,} draws")
    values = {name: one[None] for name, one in values.items()}
    each = (
        likelihood.at(values | {"run": np.full(1, run)}, (1, draws))[:, 0] for run in range(likelihood.runs)
    )
    logs = np.logaddexp.reduce(list(each)) - np.log(likelihood.runs)
    coords = {"draw": np.arange(draws), "participant": seen.people} | {
        name: ("draw", one[0]) for name, one in values.items()
    }
    return stamp(
        xr.DataArray(logs.T, coords, ("draw", "participant"), "log_likelihood"),
        learner=likelihood.learner.name,
    )


def replay(
    trials: pd.DataFrame,
    task: Task | None,
    best: xr.Dataset | Learner,
    *,
    learner: Learner | None = None,
    response: Response | None = None,
) -> pd.DataFrame:
    """Each trial's prediction, beside the person's response.

    Parameters
    ----------
    trials, task
        As for `fit`. A person who was not in the fit gets the population's values.
    best
        A result of `fit`, which gives each person their own values, or a learner whose parameters are all given.
        A fit by block predicts the mean of the trial's block.
    learner, response
        The ones that were fitted, if they are your own classes, which a result cannot hold.

    Returns
    -------
    pandas.DataFrame
        The trials, with the most likely answer as ``prediction``, and the person's ``accuracy`` beside the
        ``expected_accuracy``. That is the share of true features chosen, or the cosine of an angle's error. Choices
        also get each feature's probability, as ``p(name)``. Scores get no ``prediction``, and ratings no accuracy.

    Examples
    --------
    >>> task = dy.tasks.shepard(1)
    >>> trials = dy.simulate_participants(task, "alcove", participants=5)
    >>> best = dy.fit(trials, task, learner="alcove", pooling="complete")
    >>> by_block = dy.replay(trials, task, best).groupby("block")[["accuracy", "expected_accuracy"]].mean()
    >>> bool(abs(by_block["accuracy"] - by_block["expected_accuracy"]).max() < 0.05)
    True
    """
    trials = as_trials(trials, task)
    seen, fitted = sequences(trials, task), isinstance(best, xr.Dataset) and "estimate" in best
    if not fitted and not isinstance(best, Learner):
        raise InputError("replay takes a result of fit, or a learner whose parameters are all given.")
    if isinstance(best, Learner):
        learner = best
    else:
        learner = learner or _learner_of(best)
        response = response or _made(
            best.attrs.get("response", "Pick"),
            "response",
            json.loads(best.attrs.get("response_options", "{}")),
        )
    by_block = isinstance(best, xr.Dataset) and best.attrs["by"] == "block"
    likelihood = TrialLikelihood(
        seen, learners.Exponential() if by_block else learner, response_for(seen, response), None
    )
    if isinstance(best, Learner):
        means = likelihood.expected(
            {
                name: np.tile(one, (len(seen.people), 1))
                for name, one in _given(likelihood.space, None).items()
            }
        )
    elif by_block:
        means = _block_means(trials, task, learner, likelihood, best)
    else:
        means = likelihood.expected(_own_values(best, seen.people))
    answered, columns = seen.row != MISSED, {}
    if seen.kind == "choices":
        ranks = np.argsort(np.argsort(-means, axis=1, kind="stable"), axis=1)
        columns["prediction"] = as_answers(
            ranks < seen.questions.picks[:, None], "choices", seen.task.features, seen.cued
        )
    elif seen.kind != "correct":
        columns["prediction"] = as_answers(means, seen.kind, seen.task.features)
    if seen.kind != "rating":
        with np.errstate(invalid="ignore"):
            for name, answers in (("accuracy", likelihood.answered), ("expected_accuracy", means)):
                columns[name] = np.sum(likelihood.tested * answers, axis=1) / likelihood.amounts.sum(axis=1)
    if seen.kind == "choices":
        columns |= {f"p({name})": column for name, column in zip(seen.task.features, means.T, strict=True)}
    added = pd.DataFrame(
        {name: one[answered] for name, one in columns.items()}, seen.row[answered]
    ).sort_index()
    # The file's own columns of these names stay, under another.
    kept = trials.rename(columns={name: f"{name}_in_file" for name in added})
    replayed = pd.concat([kept, added.set_axis(trials.index)], axis=1)
    replayed.attrs = trials.attrs
    return replayed


def as_answers(values: np.ndarray, kind: Kind, features: Sequence[str], cued: bool = False) -> np.ndarray:
    """A column of choices, angles or ratings, from (trial, feature) answers that are 0 where nothing was asked."""
    if kind == "angle":
        return np.arctan2(values[:, 1::2].sum(axis=1), values[:, ::2].sum(axis=1)) % (2 * np.pi)
    if kind == "rating":
        return values.sum(axis=1)
    names = [name.partition(": ")[2] for name in features] if cued else features
    packed = np.packbits(values > 0, axis=1)
    _, first, pattern = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return np.fromiter((tuple(compress(names, row)) for row in values[first] > 0), object, len(first))[
        pattern
    ]


def _given(space: Space, parameters: Parameters | None) -> Values:
    """(draw,) values of every parameter."""
    if not isinstance(parameters, Mapping | pd.DataFrame | None):
        raise InputError("parameters must be a DataFrame or a dict, with a column for each parameter.")
    given = {
        name: finite_array(name, one).ravel()
        for name, one in dict({} if parameters is None else parameters).items()
    }
    Space.of(dict.fromkeys(space.names, 0), dict.fromkeys(given, 0), "This learner")
    if absent := [name for name in space.free if name not in given]:
        raise InputError(
            f"No value is given for {listing(absent, 20)}. Give each to the learner, or in parameters."
        )
    if len(lengths := {len(one) for one in given.values()} - {1}) > 1 or 0 in lengths:
        raise InputError("The columns of parameters must be equally long, and not empty.")
    if not 0 <= np.min(lapse := given.get("lapse", space.fixed.get("lapse", 0))) <= np.max(lapse) <= 1:
        raise InputError("lapse is a probability, from 0 to 1.")
    return {name: one * np.ones(max(lengths, default=1)) for name, one in (space.fixed | given).items()}


def _own_values(best: xr.Dataset, people: np.ndarray) -> Values:
    """(person, 1) values of every parameter."""
    own = best.get("participant_estimate")
    table = (
        best["estimate"].expand_dims(participant=people) if own is None else own.reindex(participant=people)
    )
    table = table.fillna(best["estimate"]).transpose("parameter", "participant")
    fixed = {name: np.full((len(people), 1), one) for name, one in json.loads(best.attrs["fixed"]).items()}
    return fixed | dict(zip(table["parameter"].values.tolist(), table.values[..., None], strict=True))


def _block_means(
    trials: pd.DataFrame, task: Any, learner: Learner, by_trial: TrialLikelihood, best: xr.Dataset
) -> np.ndarray:
    seen, raw = by_trial.seen, best.attrs["readout"] == "raw"
    design = Design(
        trials,
        task,
        [learner],
        "block",
        readout=best.attrs["readout"],
        response=None if raw else by_trial.response,
    )
    likelihood, cells = BlockLikelihood(design.observed, learner), each_cell(task)
    likelihood.sizes = np.maximum(likelihood.sizes, cells.index.size * design.observed.spans.shape[1])
    values = _own_values(best, seen.people)
    means = likelihood.in_pieces(
        lambda piece, own: piece.means(own, cells)[..., 0], values, (len(seen.people), 1)
    )[0]
    block = pd.Index(design.observed.array["block"].values).get_indexer(trials["block"])[seen.row]
    found = means.reshape(*means.shape[:2], *cells.index.shape)[seen.questions.owner, block, seen.stimulus]
    return np.where(block[:, None] < 0, np.nan, found)


def _learner_of(best: xr.Dataset) -> Learner:
    if "learner_class" not in best.attrs:
        raise InputError("This fit does not say which learner it is of. Fit again.")
    options = json.loads(best.attrs.get("learner_options", "{}"))
    if network := options.pop("network", None):
        network["output"] = network.pop("output_function")
        try:
            settings: dict[str, Any] = {
                name: tuple(one) if isinstance(one, list) else one for name, one in network.items()
            }
            options["network"] = Network(**settings)
        except InputError:
            raise InputError(
                "A result cannot hold this network. Give the fitted one again, as learner=."
            ) from None
    variance = json.loads(best.attrs["fixed"]).get("init_variance")
    return _made(
        best.attrs["learner_class"],
        "learner",
        options | ({} if variance is None else {"init_variance": variance}),
    )


def _made(name: str, role: str, options: dict[str, Any]) -> Any:
    if name not in learners.__all__:  # type: ignore[attr-defined]
        raise InputError(f"A result cannot hold your own class {name}. Give it again, as {role}=.")
    return getattr(learners, name)(**options)
