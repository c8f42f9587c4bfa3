"""Fit one learner to people."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import result
from dynamics.learners.families import as_learner
from dynamics.learners.network import NeuralNetwork
from dynamics.learners.protocol import Learner
from dynamics.learners.responses.rule import Response
from dynamics.networks.network import Network
from dynamics.tasks.modes import mode_strength, task_modes
from dynamics.tasks.task import Task

from .by_block import BlockLikelihood
from .checking import Check, check, idle, members, residuals
from .design import By, Design
from .likelihood import Scores
from .pooling import POOLINGS, Optimum, Pooling, maximise
from .quantities import Table, surface

TOLERANCE = 0.03


def fit(
    data: Any,
    task: Task | None = None,
    *,
    learner: Learner | Network | str | None = None,
    by: By | None = None,
    pooling: Pooling = "partial",
    network: Network | None = None,
    readout: Literal["choice", "raw"] | None = None,
    response: Response | None = None,
    chance: float | None = None,
    speed_spread: float | None = None,
    group_size: int | None = None,
    block_lengths: Sequence[float] | None = None,
    tolerance: float = TOLERANCE,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Estimate the parameters with which a learner learns as the data do, and check that it does.

    Parameters
    ----------
    data
        Trials; response matrices or accuracy by block, for each participant or for a group; singular
        values by block, or the U, S and V of `response_svd`; a file for `read_matrices`; or a network's
        result with ``output(run, epoch, stimulus, feature)``.
    task
        What was learned. Trials that have their own feedback can do without.
    learner
        One of `dy.learners`, your own, a Network, or a name that `compare` knows. By default `network`.
    by
        Left out, it is "trial" when there is feedback, a cue, an angle, a rating, no block or no task, or for a
        learner that needs trials. Otherwise it is "block".
    pooling
        "partial" lets people vary around a population, "complete" gives them the same values, and "none" fits
        each alone.
    network
        The architecture, by default linear with 16 hidden units. Its own `init_variance` is not used.
    readout
        By block, "choice" models the responses, and is the default for people. "raw" compares outputs
        directly, and is the default for a network's result.
    response, chance
        The response rule, if it is not the usual one for these answers. For trials that only say what was
        correct, `chance` is short for ``Alternatives(1 / chance)``.
    speed_spread
        By block, fix the standard deviation of log speed between people.
    group_size
        For a group's means, how many people they rest on. Without it the intervals hold even for one person.
    block_lengths
        The lengths of all blocks from the first, for data that do not count their trials.
    tolerance
        A misfit up to this share of the scale passes the predictive check even when it is significant.
    resamples, seed
        The draws of the predictive check, and the seed of those and of the search.

    Returns
    -------
    xarray.Dataset
        ``estimate``, the 95% interval ``low`` to ``high``, and ``bound`` over ``parameter``. An end that the data
        leave open is 0 or infinite. If the learner fails the check, the intervals are NaN, ``attrs["fits"]`` is
        false and ``attrs["check"]`` says why. ``participant_estimate``, ``participant_low`` and
        ``participant_high`` are each person's values, and ``group_estimate`` and so on each group's.
        ``observed`` and ``fitted`` are the mean data and prediction, and ``residual`` their difference by block
        and level. The attributes have ``log_likelihood``, ``aic``, ``bic`` and ``held_out_log_likelihood``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> best = dy.fit(dy.simulate_participants(task, participants=12), task)
    >>> best.attrs["fits"], best["parameter"].values[:3].tolist()
    (True, ['init_variance', 'time_per_block', 'learning_time'])
    """
    if learner is not None and network is not None and not isinstance(learner, str):
        raise InputError("Give learner or network, not both.")
    chosen = as_learner(learner, network)
    design = Design(
        data,
        task,
        [chosen],
        by,
        readout=readout,
        response=response,
        chance=chance,
        block_lengths=block_lengths,
    )
    group_size = None if group_size is None else whole("group_size", group_size)
    judge = Judge(design, tolerance, resamples, seed)
    optimum = judge.maximise(chosen, pooling, speed_spread)
    likelihood, table = optimum.likelihood, Table(optimum)
    scores, verdict, flat = judge(optimum)
    variables: dict[str, Any] = {
        name: (("participant", "parameter")[2 - one.ndim :], one)
        for name, one in table.summary(verdict.fits, flat, group_size).items()
        if one.ndim == 1 or design.individuals
    }
    coords: dict[str, Any] = {
        "parameter": table.names,
        "scale": ("parameter", np.where(table.scales == "log", "log", "linear")),
    }
    if design.individuals:
        variables |= {
            "participant_log_likelihood": ("participant", optimum.logs),
            "participant_held_out": ("participant", optimum.held_out),
        }
        coords["participant"] = likelihood.people
    if likelihood.groups is not None:
        coords["participant_group"] = "participant", likelihood.groups
        variables |= _by_group(optimum, table.names, judge, speed_spread)
    if design.by == "block" and not design.individuals and design.observed.unit == "group":
        if group_size is None:
            design.notes.append(
                "Without group_size (--group-size), the intervals are wide enough for a group of one."
            )
        design.notes.append(
            "A group's means cannot show whether each person learns in stages, whatever the variance."
        )
    means, quality = _means(optimum, scores)
    return result(
        variables | means | dict(residuals(scores, likelihood.groups).data_vars) | surface(optimum),
        coords,
        **design.settings,
        **_described(chosen),
        fixed=likelihood.space.fixed,
        pooling=optimum.pooling,
        units=len(likelihood.people),
        resamples=resamples,
        seed=seed,
        **quality,
        **criteria(optimum),
        fits=verdict.fits,
        check=f"The {chosen.name} learner {verdict.text}.",
        check_p=verdict.p,
        misfit=verdict.misfit,
    )


class Judge:
    """Fits learners to one design, and checks them."""

    def __init__(self, design: Design, tolerance: float, resamples: int, seed: int) -> None:
        self.design, self.tolerance = design, number("tolerance", tolerance, least=0)
        self.resamples, self.seed = whole("resamples", resamples, least=20), whole("seed", seed, least=0)

    def maximise(self, learner: Learner, pooling: Pooling, speed_spread: float | None = None) -> Optimum:
        """A network's runs and a group's means are pooled completely."""
        pooling = pooling if one_of("pooling", pooling, POOLINGS) and self.design.individuals else "complete"
        return maximise(
            self.design.likelihood(learner, speed_spread), pooling, self.seed, _spreads(speed_spread)
        )

    def __call__(self, optimum: Optimum) -> tuple[Scores, Check, bool]:
        """The predictions, their check, and whether people fail to learn at all."""
        scores = optimum.likelihood.scores(optimum.draws)
        return (
            scores,
            check(scores, optimum.likelihood.groups, self.tolerance, self.resamples, self.seed),
            self.idle(scores),
        )

    def idle(self, scores: Scores) -> bool:
        """Whether nothing shows that people learn."""
        design = self.design
        rated = design.by == "trial" and design.seen.kind == "rating"
        return design.individuals and not rated and idle(scores, trend=design.by == "block")


def criteria(optimum: Optimum) -> dict[str, float]:
    """The log-likelihood, and the measures that allow for the number of parameters."""
    total, count = float(optimum.logs.sum()), optimum.estimated
    answers = optimum.likelihood.answers
    penalty = count * np.log(answers).mean() if optimum.pooling == "none" else count * np.log(answers.sum())
    return {
        "log_likelihood": total,
        "parameters": count,
        "aic": 2 * count - 2 * total,
        "bic": float(penalty) - 2 * total,
        "held_out_log_likelihood": float(optimum.held_out.sum()),
    }


def _spreads(speed_spread: float | None) -> dict[str, float]:
    return {} if speed_spread is None else {"learning_time": speed_spread}


def _described(learner: Learner) -> dict[str, Any]:
    """What `replay` needs to make the learner again."""
    described: dict[str, Any] = {"learner": learner.name, "learner_class": type(learner).__qualname__}
    if isinstance(learner, NeuralNetwork):
        described |= {
            name: value for name, value in learner.network.settings.items() if name != "init_variance"
        }
        described |= {"learner_options": learner.options | {"network": learner.network.settings}}
    return described


def _by_group(optimum: Optimum, names: list[str], judge: Judge, speed_spread: float | None) -> dict[str, Any]:
    """Each group's own fit. Its intervals rest on its own check."""
    likelihood, rows = optimum.likelihood, []
    for own in members(likelihood.groups, len(likelihood.people)).values():
        part = likelihood.take(own)
        if optimum.pooling == "none":
            each = optimum.points[own], optimum.box, optimum.gradients[own], optimum.information[own]
            found = Optimum(part, "none", part, *each)
        else:
            found = maximise(
                part,
                optimum.pooling,
                judge.seed,
                _spreads(speed_spread),
                optimum if optimum.population else None,
            )
        (_, verdict, flat), table = judge(found), Table(found)
        summary = table.summary(verdict.fits, flat, each_person=False)
        row = xr.Dataset(
            {f"group_{name}": ("parameter", summary[name]) for name in ("estimate", "low", "high")},
            {"parameter": table.names},
        )
        rows.append(row.reindex(parameter=names).assign(group_fits=verdict.fits, group_size=len(own)))
    return {name: (one.dims, one.values) for name, one in xr.concat(rows, "group").data_vars.items()}  # type: ignore[misc]


def _means(optimum: Optimum, scores: Scores) -> tuple[dict[str, Any], dict[str, float]]:
    """The data's mean and the learner's, and how well they agree."""
    likelihood = optimum.likelihood
    if isinstance(likelihood, BlockLikelihood):
        array = likelihood.data.array
        observed = array.reset_coords(drop=True).mean(array.dims[:1]).drop_attrs()
        fitted = observed.copy(data=likelihood.fitted(optimum.draws))
    else:
        table = residuals(scores, None)
        observed, fitted = table["level_observed"], table["level_fitted"]
    error, spread = float(((fitted - observed) ** 2).mean()), float(observed.var(observed.dims[:1]).mean())
    means = {"observed": observed, "fitted": fitted}
    if (
        isinstance(likelihood, BlockLikelihood)
        and "feature" in observed.dims
        and len(task_modes(task := likelihood.data.readout.task).s)
    ):
        means |= {f"{name}_strength": mode_strength(values, task) for name, values in means.items()}
    return means, {"rmse": np.sqrt(error), "r2": 1 - error / spread if spread else np.nan}
