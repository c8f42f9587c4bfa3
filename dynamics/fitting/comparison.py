"""Which kind of learner best predicts people that it was not fitted to."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.networks.network import Network, check_network
from dynamics.stats.resampling import CONFIDENCE, bootstrap_weights
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .bank import LADDER, make_bank
from .cohort_model import CohortModel
from .observations import MIN_PARTICIPANTS, Observations, observe
from .population import Population
from .search import search

FAMILIES = ("shallow", "linear", "lazy", "relu")
STAGE_LIKE = ("linear", "relu")
SMALL, LARGE = -1.0, -0.3  # log10 of init_variance: small weights up to 0.1, and large ones from 0.5


class Learner(NamedTuple):
    """A network, and the log10 initial variances that a fit may give it."""

    network: Network
    ladder: tuple[float, ...]


def family(name: str, network: Network | None = None) -> Learner:
    """A family by name, with the width of `network` and a typical `init_variance`."""
    network = Network() if network is None else check_network(network)
    if not network.hidden or network.weights is not None:
        raise InputError(
            "network must have a hidden layer and no explicit weights: it shapes the deep learners."
        )
    if one_of("learner", name, FAMILIES) == "shallow":
        return Learner(Network((), init_variance=1e-4, bias=network.bias), (-4.0,))
    if name == "lazy":
        network = dataclasses.replace(network, activation="linear", init_variance=2.0)
        return Learner(network, tuple(rung for rung in LADDER if rung >= LARGE))
    network = dataclasses.replace(network, activation=name, init_variance=1e-4)
    return Learner(network, tuple(rung for rung in LADDER if rung <= SMALL))


def named_learners(learners: Any, network: Network | None) -> dict[str, Learner]:
    """Learners from families' names, from Networks, or from a mapping of one's own names to either."""
    if isinstance(learners, Sequence) and not isinstance(learners, str):
        learners = {x if isinstance(x, str) else f"network {n}": x for n, x in enumerate(learners, start=1)}
    if not isinstance(learners, Mapping) or len(learners) < 2:
        raise InputError(
            f"learners must hold at least two different Networks or names ({listing(FAMILIES)})."
        )
    found = {}
    for name, learner in learners.items():
        if isinstance(learner, str):
            found[str(name)] = family(learner, network)
        else:
            found[str(name)] = Learner(learner, (np.log10(max(check_network(learner).init_variance, 1e-30)),))
    return found


def compare(
    data: Any,
    task: Task,
    *,
    network: Network | None = None,
    readout: str | None = None,
    learners: Sequence[str | Network] | Mapping[str, str | Network] = FAMILIES,
    resamples: int = 200,
    seed: int = 0,
) -> xr.Dataset:
    """Rank kinds of learner by their error on held-out participants.

    Each learner is fitted, as by `fit`, to resamples of the participants and scored on those that a
    resample missed. Everyone has a speed of their own, so stages need not survive averaging.

    Parameters
    ----------
    data
        Trials, response matrices or accuracy of at least four participants.
    task, readout
        As for `fit`.
    network
        The widths and biases of the deep learners, by default 16 hidden units.
    learners
        "shallow" has no hidden layer. "linear" and "relu" start from small weights (`init_variance` up to
        0.1), and "lazy" is linear from large ones (0.5 or more). A Network keeps its own `init_variance`.
    resamples, seed
        The resamples that hold people out.

    Returns
    -------
    xarray.Dataset
        Over ``learner``: ``error``, the held-out deviance for each value in the data (for the raw readout,
        in units of squared error); ``excess`` over the best learner's, with the 95% interval
        ``excess_low`` to ``excess_high``; ``tied``, true for the best and for those that the data cannot
        tell from it; ``place``; and the fitted ``init_variance``. ``distinct(learner, other_learner)``
        tests every pair. If people do not improve at all, every learner is tied.
        ``attrs["best"]`` names the winner, and ``attrs["verdict"]`` sums up in words.
    """
    observed, candidates = observe(data, task, readout), named_learners(learners, network)
    ranking = rank_learners(observed, candidates, resamples, seed)
    names = ranking["learner"].values
    best, tied = str(names[ranking["error"].values.argmin()]), names[ranking["tied"].values].tolist()
    all_families = not isinstance(learners, Mapping) and set(names) == set(FAMILIES)
    stages, verdict = "undecided" if all_families else None, _winner(best, tied)
    if observed.stagnant:
        verdict = "The participants do not reliably improve over the blocks, so no learner can be preferred."
    elif all_families:
        stages, reason = _stages(tied, task)
        verdict += f" {reason}"
    return result(
        ranking.data_vars,
        task=task.name,
        readout=observed.readout,
        fitted_to=observed.kind,
        resamples=resamples,
        seed=seed,
        best=best,
        stage_like=stages,
        verdict=verdict,
    )


def rank_learners(data: Observations, learners: dict[str, Learner], resamples: int, seed: int) -> xr.Dataset:
    """The variables of `compare`."""
    people = len(data.values)
    if not data.individuals or people < MIN_PARTICIPANTS:
        raise InputError(
            f"compare holds participants out, so it needs the matrices or accuracy of at least "
            f"{MIN_PARTICIPANTS} of them. For a group's means, call fit with each network."
        )
    weights = bootstrap_weights(people, resamples, seed)
    # In case chance puts someone in every resample, one more leaves them out.
    weights = np.vstack([weights, 1.0 * (np.arange(people) != np.flatnonzero(weights.all(axis=0))[:, None])])
    held_out, errors, variances = (weights == 0).T, [], []
    with progress(2 * len(learners), "Comparing learners") as advance:
        models = []
        for learner in learners.values():
            bank = make_bank(data.task, learner.network, data.picks, learner.ladder)
            models.append(CohortModel(Population(data, bank)))
            advance()
        # Likelihoods only compare on one scale: that of the learner that leaves the least noise.
        dispersion = min(model.dispersion for model in models)
        while models:
            model = models.pop(0)
            model.dispersion = dispersion
            found = search(model.score, model.population.limits, model.start, model.points, weights)
            scores = np.sum(found.resampled_scores * held_out, axis=1) / held_out.sum(axis=1) + model.offset
            errors.append(-2 * dispersion * scores)
            variances.append(10 ** found.best[0])
            advance()
    size = np.count_nonzero(data.weights) if data.picks else data.weights.sum()
    error = np.array(errors) * people / size  # (learner, person)
    gaps = error[:, None] - error
    margin = stdtrit(people - 1, (1 + CONFIDENCE) / 2) * gaps.std(axis=-1, ddof=1) / np.sqrt(people)
    # However steady, a total of under two units of log-likelihood is no evidence.
    margin = np.maximum(margin, 4 * dispersion / size * (1 - np.eye(len(error))))
    mean, best = gaps.mean(axis=-1), int(error.mean(axis=1).argmin())
    distinct = (np.abs(mean) > margin) & (not data.stagnant)
    return xr.Dataset(
        {
            "error": ("learner", error.mean(axis=1)),
            "excess": ("learner", mean[:, best]),
            "excess_low": ("learner", (mean - margin)[:, best]),
            "excess_high": ("learner", (mean + margin)[:, best]),
            "tied": ("learner", ~distinct[:, best]),
            "place": ("learner", 1 + np.argsort(np.argsort(mean[:, best]))),
            "init_variance": ("learner", variances),
            "distinct": (("learner", "other_learner"), distinct),
        },
        {"learner": list(learners), "other_learner": list(learners)},
    )


def _has_linear_solution(task: Task) -> bool:
    return np.allclose(task.inputs @ task_modes(task).decoder @ task.targets, task.targets)


def _winner(best: str, tied: list[str]) -> str:
    text = f"The {best} learner predicts held-out participants best"
    if rivals := [name for name in tied if name != best]:
        return f"{text}, but the data cannot tell it from {listing(rivals)}."
    return f"{text}, and better than every other."


def _stages(tied: list[str], task: Task) -> tuple[str, str]:
    """Whether learning is stage-like, and why, from the families that tie for best."""
    if tied == ["relu"] and not _has_linear_solution(task):
        return "undecided", "No linear network can learn this task, so that is no sign of stages."
    if set(tied).issubset(STAGE_LIKE):
        return "yes", "Learning is stage-like: both gradual learners, shallow and lazy, do worse."
    if set(tied).isdisjoint(STAGE_LIKE):
        return "no", "Learning is gradual: both stage-like learners, linear and relu, do worse."
    return "undecided", "The data do not say whether learning is stage-like."
