"""What each person was shown, asked and told, and what they answered, as arrays in the order of time."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from dynamics.tasks.task import Task

from .cells import Levels

Kind = Literal["choices", "correct", "angle", "rating"]
MISSED = -1


class Table(NamedTuple):
    """A value for each trial and feature. Trials that have the same values share a row."""

    index: np.ndarray  # type: ignore[assignment]  # (trial,)
    rows: np.ndarray  # (row, feature)

    @classmethod
    def of(cls, index: Any, rows: Any) -> "Table":
        return cls(np.ascontiguousarray(index, np.uint32), np.array(rows, float, order="C"))

    @property
    def dense(self) -> np.ndarray:
        return self.rows[self.index]


class Questions(NamedTuple):
    """All that a response rule needs to know of some trials."""

    owner: np.ndarray  # (trial,): the person, whose parameters apply
    asked: Table  # 1 for the features on offer
    truth: Table  # the right answer, or zeros where it is not known
    picks: np.ndarray  # (trial,): how many features are chosen


@dataclass(frozen=True, eq=False)
class Sequences:
    """Every trial that people saw, person by person. A missed trial is among them, since it can still teach."""

    task: Task  # its targets are zero if they do not hold for everyone
    levels: Levels
    structured: bool  # false if the trials only say which level was tested, and not what the features are
    cued: bool  # whether each feature's name is a cue, a colon and an answer
    kind: Kind
    people: np.ndarray  # (person,) names
    groups: np.ndarray | None  # (person,) names
    starts: np.ndarray  # (person + 1,): where each person's trials begin
    stimulus: np.ndarray  # (trial,)
    lessons: Table  # the feedback, NaN for a feature that had none
    questions: Questions
    answers: Table  # ticks for choices, cosine and sine for an angle, or a rating
    score: np.ndarray  # (trial,): for scored trials, how right the answer was
    tested: Table  # for scored trials, the chance of each true feature to be the one that was asked for
    row: np.ndarray  # (trial,): the position in the frame of trials, or MISSED

    def take(self, people: np.ndarray) -> "Sequences":
        """The people at these positions."""
        lengths = np.diff(self.starts).astype(int)[people]
        starts = np.r_[0, np.cumsum(lengths)]
        own = np.arange(starts[-1]) + np.repeat(self.starts[people] - starts[:-1], lengths)

        def cut(table: Table) -> Table:
            return Table(table.index[own], table.rows)

        _, asked, truth, picks = self.questions
        owner = np.arange(len(people), dtype=np.uint32).repeat(lengths)
        return replace(
            self,
            people=self.people[people],
            groups=None if self.groups is None else self.groups[people],
            starts=starts.astype(np.uint32),
            questions=Questions(owner, cut(asked), cut(truth), picks[own]),
            stimulus=self.stimulus[own],
            score=self.score[own],
            row=self.row[own],
            lessons=cut(self.lessons),
            answers=cut(self.answers),
            tested=cut(self.tested),
        )
