"""Whether data are fitted by trial or by block, and with which response rule."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from dynamics.core.checks import number, one_of
from dynamics.core.errors import InputError
from dynamics.human.marking import follows_task
from dynamics.human.trials import as_trials
from dynamics.learners.protocol import Learner
from dynamics.learners.reading import sequences
from dynamics.learners.responses.alternatives import Alternatives
from dynamics.learners.responses.angle import Angle
from dynamics.learners.responses.pick import Pick
from dynamics.learners.responses.rating import Rating
from dynamics.learners.responses.rule import Response
from dynamics.learners.sequences import Sequences
from dynamics.tasks.task import Task, check_task

from .by_block import MAX_SPEED_SPREAD, BlockLikelihood
from .by_trial import TrialLikelihood
from .likelihood import Likelihood
from .observations import observe
from .padding import unpadded_trials
from .timeline import check_even

By = Literal["trial", "block"]
_BY_TRIAL = 'by="trial" (--by trial)'
_OWN_SEQUENCE = {"feedback": "feedback of their own", "cue": "cues", "angle": "angles", "rating": "ratings"}


class Design:
    """The data, checked and laid out once for all the learners that are fitted to them."""

    def __init__(
        self,
        data: Any,
        task: Task | None,
        learners: Iterable[Learner] = (),
        by: By | None = None,
        *,
        readout: str | None = None,
        response: Response | None = None,
        chance: float | None = None,
        block_lengths: Sequence[float] | None = None,
    ) -> None:
        self.task, self.notes = None if task is None else check_task(task), list[str]()
        self.trials = trials = as_trials(data, task) if isinstance(data, pd.DataFrame) else None
        reason = _needs_trials(trials, task, learners)
        self.by = one_of("by", by or ("trial" if reason else "block"), ("trial", "block"))
        if response is not None and (chance is not None or not isinstance(response, Response)):
            raise InputError("response must be a dy.learners.Response, and takes the place of chance.")
        if chance is not None:
            if not 0 < number("chance", chance) < 1:
                raise InputError(f"chance must be between 0 and 1, not {chance!r}.")
            response = Alternatives(1 / chance)
        if trials is not None and "correct" in trials and not {"choices", "angle", "rating"} & set(trials):
            self.trials = trials = unpadded_trials(trials, self.notes)
        self.padded = bool(self.notes)
        if self.by == "trial":
            if trials is None:
                raise InputError(f"A fit by trial needs the trials from read_trials. {reason or ''}".strip())
            if readout == "raw" or block_lengths is not None:
                raise InputError('readout="raw" and block_lengths are for fits by block.')
            self.seen = sequences(trials, task)
            self.response = response_for(self.seen, response)
            return
        if task is None or (reason and not _only_repeats_the_task(trials, task, learners)):
            raise InputError(f"{reason} That cannot be fitted by block: use {_BY_TRIAL}.")
        if trials is not None and "stimulus" in trials and "choices" not in trials:
            counts = trials.groupby(["participant", "block", "stimulus"], observed=True).size()
            table = counts.unstack(fill_value=0).unstack(fill_value=0)
            check_even(table.to_numpy().reshape(len(table), -1, trials["block"].nunique()).swapaxes(1, 2))
        self.observed = observe(data if trials is None else trials, task, readout, response, block_lengths)
        self.notes += self.observed.notes
        self.padded |= self.observed.kind == "accuracy" and bool(self.observed.notes)

    def likelihood(self, learner: Learner, speed_spread: float | None = None) -> Likelihood:
        """That of one learner."""
        if speed_spread is not None:
            speed_spread = number("speed_spread", speed_spread, least=0, most=MAX_SPEED_SPREAD)
        if self.trials is not None and self.by == "trial":
            if speed_spread is not None:
                raise InputError("speed_spread is for fits by block.")
            return TrialLikelihood(self.seen, learner, self.response, self.trials.get("block"))
        return BlockLikelihood(
            self.observed, learner, 0.0 if self.observed.clock == "epoch" else speed_spread
        )

    @property
    def individuals(self) -> bool:
        """Whether the data are each person's own."""
        return self.by == "trial" or self.observed.unit == "participant"

    @property
    def settings(self) -> dict[str, Any]:
        """What a result records of it."""
        by_trial = self.by == "trial"
        response = self.response if by_trial else self.observed.readout.response
        return {
            "task": self.task and self.task.name,
            "by": self.by,
            "readout": "choice" if response else "raw",
            "response": response and type(response).__name__,
            "response_options": response and response.options,
            "fitted_to": self.seen.kind if by_trial else self.observed.kind,
            "notes": " ".join(self.notes),
        }


def response_for(seen: Sequences, response: Response | None) -> Response:
    """The rule that was asked for, if it can explain these answers, or else their usual one."""
    if response is None and not seen.structured:
        raise InputError(
            "These trials only say what was correct, so a learner needs the accuracy of guessing. "
            "Give chance= (--chance)."
        )
    if isinstance(response, Alternatives) and not seen.structured:
        return Alternatives(response.n, "new")
    if response is None and seen.kind == "rating":
        ratings = seen.answers.dense[seen.questions.asked.dense > 0]
        return Rating(ratings.min(), ratings.max() if np.ptp(ratings) else ratings.max() + 1)
    response = response or (Angle() if seen.kind == "angle" else Pick())
    if seen.kind not in response.kinds:
        advice = " chance= is for trials that only say what was correct." * isinstance(response, Alternatives)
        raise InputError(
            f"The response rule {response!r} does not explain answers of the kind {seen.kind!r}.{advice}"
        )
    return response


def learns_by_trial(learner: Learner, task: Task) -> bool:
    """Whether it has no curve through time, or was given a parameter that only trials have."""
    return learner.block_parameters(task) is None or bool(
        {"learning_rate", "later_variance"} & set(learner.given)
    )


def _needs_trials(trials: pd.DataFrame | None, task: Task | None, learners: Iterable[Learner]) -> str | None:
    if task is None:
        return "No task was given."
    for learner in learners:
        if learns_by_trial(learner, task):
            return f"The learner {learner.name!r} learns trial by trial."
    if trials is None:
        return None
    if "block" not in trials:
        return "These trials have no blocks."
    return next(
        (f"These trials have {what}." for role, what in _OWN_SEQUENCE.items() if role in trials), None
    )


def _only_repeats_the_task(trials: pd.DataFrame | None, task: Task, learners: Iterable[Learner]) -> bool:
    """Whether the only obstacle to a fit by block is a column of feedback that is always the task's target."""
    if (
        trials is None
        or "feedback" not in trials
        or _needs_trials(trials.drop(columns="feedback"), task, learners)
    ):
        return False
    return follows_task(trials, task) and not np.isnan(sequences(trials, task).lessons.dense).any()
