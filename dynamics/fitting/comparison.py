"""Which learner best predicts people that it was not fitted to."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from dynamics.core.errors import InputError, listing
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.learners.families import CURVES, NETWORKS, named_learners
from dynamics.learners.protocol import Learner
from dynamics.learners.responses.rule import Response
from dynamics.networks.network import Network
from dynamics.stats.resampling import CONFIDENCE
from dynamics.tasks.task import Task

from .checking import MIN_PARTICIPANTS
from .design import By, Design
from .estimation import TOLERANCE, Judge, criteria
from .pooling import Optimum, Pooling
from .verdicts import Answer, answers, ordered

Learners = Sequence[str | Network | Learner] | Mapping[str, str | Network | Learner]
QUESTIONS = ("stage_like", "ordered", "abrupt", "deep")
_EVIDENCE = 2.0  # however steady, a lead of fewer units of log-likelihood is none


def compare(
    data: Any,
    task: Task | None = None,
    *,
    learners: Learners | None = None,
    by: By | None = None,
    pooling: Pooling = "partial",
    network: Network | None = None,
    readout: Literal["choice", "raw"] | None = None,
    response: Response | None = None,
    chance: float | None = None,
    block_lengths: Sequence[float] | None = None,
    tolerance: float = TOLERANCE,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Rank learners by how well they predict held-out data, and say what that shows.

    Parameters
    ----------
    data
        Trials, response matrices or accuracy of at least four participants.
    learners
        Names, learners or Networks, or a dict of your own names for them. The default is every name that the data
        allow: the networks "shallow", "linear", "lazy", "relu" and "base_rates", the curves "exponential",
        "flexible" and "all_or_none", and "alcove". A Network keeps its own `init_variance`.
    network
        The widths and biases of the deep learners, by default 16 hidden units.
    task, by, pooling, readout, response, chance, block_lengths, tolerance, resamples, seed
        As for `fit`.

    Returns
    -------
    xarray.Dataset
        Over ``learner``: ``error``, the held-out deviance for each value in the data; ``excess`` over the best
        learner's, with the 95% interval ``excess_low`` to ``excess_high``; ``tied``, true for the best and for those
        that the data cannot tell from it; ``place``; ``fits`` and ``misfit`` from the predictive check;
        ``log_likelihood``, ``parameters``, ``aic``, ``bic`` and ``held_out_log_likelihood``; and a network's
        ``init_variance``. ``distinct(learner, other_learner)`` tests every pair. ``attrs["best"]`` names the
        winner. ``attrs["ordered"]``, ``attrs["abrupt"]``, ``attrs["deep"]`` and ``attrs["stage_like"]`` are each
        "yes", "no" or "undecided", and ``attrs["verdict"]`` sums up in words, ending with ``attrs["reasons"]``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> trials = dy.simulate_participants(task, "shallow", participants=12)
    >>> dy.compare(trials, task, learners=["linear", "shallow"]).attrs["stage_like"]
    'no'
    """
    options: dict[str, Any] = {
        "readout": readout,
        "response": response,
        "chance": chance,
        "block_lengths": block_lengths,
    }
    design = Design(
        data,
        task,
        [] if learners is None else named_learners(learners, network, False).values(),
        by,
        **options,
    )
    learners = _every_name(design) if learners is None else learners
    rivals, judge = (
        named_learners(learners, network, design.by == "block"),
        Judge(design, tolerance, resamples, seed),
    )
    optima = fit_each(judge, rivals, pooling)
    scores, checks, flat = zip(*map(judge, optima), strict=True)
    ranking = rank(dict(zip(rivals, optima, strict=True)), flat[0])
    measures = [
        criteria(one) | {"fits": own.fits, "misfit": own.misfit}
        for one, own in zip(optima, checks, strict=True)
    ]
    ranking = ranking.assign({name: ("learner", [one[name] for one in measures]) for name in measures[0]})
    ranking["init_variance"] = "learner", [_variance(one) for one in optima]
    names, first = list(rivals), int(ranking["error"].values.argmin())
    tied = [
        name for name, own in zip(names, ranking["tied"].values, strict=True) if own and name != names[first]
    ]
    found, reasons = dict.fromkeys(QUESTIONS, Answer("undecided", "")), ""
    if flat[0]:
        failing = "improve over the blocks" if design.by == "block" else "do better than guessing"
        verdict = f"The participants do not reliably {failing}, so no learner can be preferred."
    elif not (ranking["fits"] & ranking["tied"]).any():
        verdict = (
            f"No verdict: even the learner that predicts best, {names[first]}, {checks[first].text}. Check that "
            "the task is the one that people learned, with counterbalanced stimuli mapped to it, and look at the "
            "residuals."
        )
    else:
        given = learners.items() if isinstance(learners, Mapping) else zip(names, learners, strict=True)
        own = {one for _, one in given if isinstance(one, str)}
        seen = design.seen.task if design.by == "trial" else task
        found = answers(
            ranking, rivals, own, ordered(scores[0]), seen, design.padded and design.by == "block"
        )
        rest = f"but the data cannot tell it from {listing(tied)}" if tied else "and better than every other"
        reasons = " ".join(found[name].text for name in QUESTIONS[1:])
        winner = f"The {names[first]} learner predicts held-out data best, {rest}."
        verdict = f"{found['stage_like'].text} {winner} {reasons}"
    return result(
        ranking.data_vars,
        None,
        **design.settings,
        pooling=pooling,
        resamples=resamples,
        seed=seed,
        best=names[first],
        **{name: found[name].word for name in QUESTIONS},
        verdict=verdict,
        reasons=reasons,
    )


def fit_each(judge: Judge, learners: dict[str, Learner], pooling: Pooling) -> list[Optimum]:
    """Every learner's fit."""
    design, optima = judge.design, []
    if (
        not design.individuals
        or len(design.seen.people if design.by == "trial" else design.observed.units) < MIN_PARTICIPANTS
    ):
        raise InputError(
            f"compare holds participants out, so it needs the trials, matrices or accuracy of at least "
            f"{MIN_PARTICIPANTS} of them. For a group's means, call fit with each learner."
        )
    with progress(len(learners), "Comparing learners") as advance:
        for learner in learners.values():
            optima.append(judge.maximise(learner, pooling))
            advance()
    return optima


def rank(optima: dict[str, Optimum], flat: bool) -> xr.Dataset:
    """Paired t tests over people of the held-out log-likelihoods. If people are `flat`, all learners are tied."""
    sizes = next(iter(optima.values())).likelihood.answers
    people, unit = len(sizes), 2 / sizes.mean()
    error = -unit * np.array([one.held_out for one in optima.values()])  # (learner, person)
    gaps = error[:, None] - error
    margin = stdtrit(people - 1, (1 + CONFIDENCE) / 2) * gaps.std(axis=-1, ddof=1) / np.sqrt(people)
    margin = np.maximum(margin, _EVIDENCE * unit / people * (1 - np.eye(len(error))))
    mean, best = gaps.mean(axis=-1), int(error.mean(axis=1).argmin())
    distinct = (np.abs(mean) > margin) & (not flat)
    return xr.Dataset(
        {
            "error": ("learner", error.mean(axis=1)),
            "excess": ("learner", mean[:, best]),
            "excess_low": ("learner", (mean - margin)[:, best]),
            "excess_high": ("learner", (mean + margin)[:, best]),
            "tied": ("learner", ~distinct[:, best]),
            "place": ("learner", 1 + np.argsort(np.argsort(mean[:, best]))),
            "distinct": (("learner", "other_learner"), distinct),
        },
        {"learner": list(optima), "other_learner": list(optima)},
    )


def _every_name(design: Design) -> list[str]:
    if design.by == "block":
        return [*NETWORKS, *CURVES]
    if not design.seen.structured:
        return list(CURVES)
    # ALCOVE is a model of categorising stimuli that are more or less alike.
    overlapping = np.count_nonzero(design.seen.task.inputs, axis=0).max() > 1
    return [*NETWORKS, *CURVES, *["alcove"] * bool(overlapping and design.seen.questions.picks.max() == 1)]


def _variance(optimum: Optimum) -> float:
    values = optimum.likelihood.space.values(optimum.points.mean(axis=0))
    return float(values.get("init_variance", np.nan))
