"""Three questions, answered apart: is learning ordered, is it abrupt, and does a deep network predict it best?"""

from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from dynamics.core.errors import listing
from dynamics.learners.families import GRADUAL_RIVALS
from dynamics.learners.network import NeuralNetwork
from dynamics.learners.protocol import Learner
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .checking import MIN_PARTICIPANTS, by_level
from .likelihood import Scores

MARGIN = 0.05  # a lead of less than this share of the way from guessing to perfection is no lead


class Answer(NamedTuple):
    word: Literal["yes", "no", "undecided"]
    text: str


def ordered(scores: Scores) -> Answer:
    """Whether broad levels are ahead of narrow ones, in the accuracy above chance over all blocks."""
    observed, _, chance = by_level(scores)
    if observed.shape[2] < 2:
        return Answer("undecided", "The data have a single level, so no order can be tested.")
    with np.errstate(invalid="ignore", divide="ignore"):
        gains = (observed - chance) / (1 - chance)
        leads = np.concatenate([gains[..., :1] - gains[..., -1:], -np.diff(gains, axis=2)], axis=2)
        leads = np.nansum(leads, axis=1) / np.isfinite(leads).sum(axis=1)
    if len(leads := leads[np.isfinite(leads).all(axis=1)]) < MIN_PARTICIPANTS:
        return Answer("undecided", "Too few people were tested at every level to say which is learned first.")
    mean, half = (
        leads.mean(axis=0),
        stdtrit(len(leads) - 1, 0.975) * leads.std(axis=0, ddof=1) / np.sqrt(len(leads)),
    )
    levels = list(scores.coords["level"])
    low, high = mean[0] - half[0], mean[0] + half[0]
    gap = f"{mean[0]:.2f} ({low:.2f} to {high:.2f})"
    lead = f"the lead of level {levels[0]} over level {levels[-1]} is {gap}"
    if not scores.ranked:
        return Answer(
            "undecided", f"Nothing says which level is the broad one (give the task its levels): {lead}."
        )
    if (mean + half < -MARGIN)[1:].any():
        return Answer(
            "no", "Broad distinctions are not learned first: a narrower level is ahead of a broader one."
        )
    if mean[0] > max(half[0], MARGIN):
        return Answer("yes", f"Broad distinctions are learned first: {lead}.")
    # Near the floor or the ceiling, there is less room for a lead.
    if high < MARGIN * 4 * (gain := np.nanmean(gains)) * (1 - gain):
        return Answer("no", f"Broad distinctions are not learned first: {lead}.")
    return Answer("undecided", f"The data do not say whether broad distinctions are learned first: {lead}.")


def contest(ranking: xr.Dataset, these: list[str], those: list[str]) -> Literal["yes", "no", "undecided"]:
    """ "yes" if one of `these` beats every one of `those`, and "no" if it is the other way round."""
    errors = ranking["error"]
    beats = ranking["distinct"] & (errors < errors.rename(learner="other_learner"))
    if these and those and beats.sel(learner=these, other_learner=those).all("other_learner").any():
        return "yes"
    if these and those and beats.sel(learner=those, other_learner=these).all("other_learner").any():
        return "no"
    return "undecided"


def answers(
    ranking: xr.Dataset,
    learners: dict[str, Learner],
    own: set[str],
    order: Answer,
    task: Task | None,
    padded: bool,
) -> dict[str, Answer]:
    """For a ranking in which a leading learner fits. `own` holds the families that were asked for by name."""

    def of(*courses: str | None) -> list[str]:
        return [name for name, learner in learners.items() if learner.course in courses]

    def fitting(names: list[str]) -> bool:
        return bool(ranking["fits"].sel(learner=ranking["error"].sel(learner=names).idxmin()))

    deep, sudden = of("stages"), of("stages", "abrupt")
    needed = GRADUAL_RIVALS if deep else ("exponential", "flexible")
    doubt = ""
    if absent := [name for name in needed if name not in own]:
        doubt = f"the gradual rivals {listing(absent)} were not in the comparison"
    elif padded:
        doubt = 'blocks cannot show where padding begins (use by="trial")'

    def earned(word: str, names: list[str], yes: str, no: str, question: str, doubt: str) -> Answer:
        if word == "no":
            return Answer("no", no)
        if word == "yes" and not (
            doubt := doubt or "it does not fit within the noise" * (not fitting(names))
        ):
            return Answer("yes", yes)
        return Answer(
            "undecided", f"The data do not say whether {question}{f': {doubt}' if word == 'yes' else ''}."
        )

    abrupt = contest(ranking, sudden, of("gradual", None))
    found = {"ordered": order}
    found["abrupt"] = earned(
        abrupt if abrupt != "no" or contest(ranking, sudden, of("gradual")) == "no" else "undecided",
        sudden,
        "Each person's learning is abrupt: a learner with sudden gains beats every gradual one.",
        "Each person's learning is gradual: a gradual learner beats every one with sudden gains.",
        "each person's learning is abrupt",
        doubt,
    )
    best = contest(ranking, deep, of("gradual", "abrupt", None))
    if best == "yes" and task is not None and not doubt and not _has_linear_solution(task):
        winner = learners[deep[ranking["error"].sel(learner=deep).values.argmin()]]
        if isinstance(winner, NeuralNetwork) and not winner.network.linear:
            doubt = (
                "no linear network can learn this task, so the win of a nonlinear one is no sign of stages"
            )
    found["deep"] = earned(
        best,
        deep,
        "A deep network from small weights predicts best.",
        "A deep network from small weights does not predict best.",
        "a deep network from small weights predicts best",
        doubt,
    )
    if found["deep"].word == "no" or order.word == "no":
        found["stage_like"] = Answer("no", "Learning is not stage-like.")
    elif found["deep"].word == order.word == "yes":
        found["stage_like"] = Answer("yes", "Learning is stage-like.")
    else:
        found["stage_like"] = Answer("undecided", "The data do not say whether learning is stage-like.")
    return found


def _has_linear_solution(task: Task) -> bool:
    return task.targets.any() and np.allclose(
        task.inputs @ task_modes(task).decoder @ task.targets, task.targets
    )  # type: ignore[return-value]
