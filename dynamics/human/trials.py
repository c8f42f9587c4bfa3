"""One row per trial, from the files that experiment software writes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.tasks.task import Task, check_task

from .blocks import cut_blocks, ordered_blocks
from .cells import as_text
from .columns import Roles
from .exclusions import excluded
from .gathering import gather
from .names import apply_renamings, checked_renamings, merge_spellings
from .rows import ORDER, Account, Rules
from .summary import left_out_text, summary

SIMULATED = "simulated-"  # starts every simulated participant's name, so that no report mistakes them
SHOWN = ("stimulus", "cue", "feedback")  # what a missed trial still shows, in the tuples of ``missed_before``


def read_trials(
    source: PathLike | Sequence[PathLike] | pd.DataFrame,
    task: Task | None = None,
    *,
    participant: str | Sequence[str] | None = None,
    block: str | Sequence[str] | None = None,
    stimulus: str | None = None,
    choices: str | Sequence[str] | None = None,
    level: str | None = None,
    correct: str | None = None,
    error: str | None = None,
    group: str | None = None,
    trial: str | None = None,
    cue: str | None = None,
    feedback: str | None = None,
    angle: str | None = None,
    rating: str | None = None,
    target: str | None = None,
    response: str | None = None,
    where: Mapping[str, object] | None = None,
    rename: Mapping[str, Mapping[Any, Any]] | None = None,
    exclude: float | str | Sequence[float | str] | None = None,
    trials_per_block: int | None = None,
    block_order: Sequence[str | float] | None = None,
    missed: Literal["omit", "wrong"] = "omit",
    duplicates: Literal["error", "drop", "keep"] = "error",
    degrees: bool = False,
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read trials from delimited text, JSON or a spreadsheet, from a folder or list of them, or from a DataFrame.

    Parameters
    ----------
    source
        One row per trial. Among several files, one that names no participant is one person's.
    task
        Only needed to find 0/1 columns by the features' names, or where a feature is called ``NA``.
    participant, block, stimulus, level
        The columns with those roles, if they have other names. Several columns can name a participant or
        a block together, as ``["condition", "subject"]`` do where the numbers restart in each condition.
    choices
        One column of lists (``a;b;c``, JSON or Python), several columns of one choice each, or one 0/1
        column per feature.
    correct, error
        In place of choices, a column that is 1 for a right answer, or one that is 1 for a wrong one.
    group
        A column that assigns participants to groups.
    trial
        A column that orders a person's trials within a block. Without it, the rows are in time order.
    cue
        A column that says which features a trial asks about.
    feedback, target
        The answer that was shown after the trial, blank if none was; and the true one, where that can differ.
    angle, rating
        In place of choices, an answer on a circle or on a scale.
    response
        Beside a score, a column that is blank when the trial was missed. Those of jsPsych, PsychoPy and
        E-Prime are found by name.
    where
        Keep the rows where each column has this value, or one of this list.
    rename
        The task's names for the file's "stimulus", "choices", "level" or "cue": ``{"choices": {"f": "left"}}``.
    exclude
        Participants to leave out: names, or a float for all whose mean accuracy is below it, or a list of both.
    trials_per_block
        Cut each person's answered trials into blocks of this length.
    block_order
        The blocks' names in the order of time. Without it, whole numbers go by number, and other names in
        the order in which people did them.
    missed
        A missed trial is neither right nor wrong ("omit"), or it is "wrong".
    duplicates
        What to do with a copy of a file, and with rows that repeat in every column, a trial number included.
    degrees
        Whether the file's angles are in degrees. The result has radians.
    sheet, decimal, encoding
        The workbook's sheet, the decimal mark and the text encoding, where the file leaves them in doubt.

    Returns
    -------
    pandas.DataFrame
        A column for each role found, with choices as tuples; each trial's ``file`` and ``row``; and the
        file's other columns. ``missed_before`` has the stimulus, cue and feedback of the missed trials just
        before a trial, if there are any. ``attrs["left_out"]`` counts the rows left out by reason, and
        ``attrs["summary"]`` says in words what was understood.

    Examples
    --------
    >>> frame = pd.DataFrame({"subject": ["a"] * 4, "acc": [0, 1, 1, 1], "rt": [0.9, 0.8, 0.6, 0.5]})
    >>> trials = dy.read_trials(frame, participant="subject", correct="acc", trials_per_block=2)
    >>> trials.groupby("block")["correct"].mean().tolist()
    [0.5, 1.0]
    """
    given = {
        "participant": participant,
        "block": block,
        "stimulus": stimulus,
        "choices": choices,
        "level": level,
    }
    given |= {
        "correct": correct,
        "error": error,
        "group": group,
        "trial": trial,
        "cue": cue,
        "feedback": feedback,
    }
    given |= {"angle": angle, "rating": rating, "target": target, "response": response}
    named = {role: name for role, name in given.items() if name is not None}
    for rivals in (("correct", "error"), ("choices", "angle", "rating")):
        if len(both := [f"{role}=" for role in rivals if role in named]) > 1:
            raise InputError(f"Give {' or '.join(both)}, not both.")
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f"where must map columns to values, as in {{'phase': 'main'}}, not be {where!r}.")
    features, renamings = () if task is None else check_task(task).features, checked_renamings(rename or {})
    rules = Rules(
        frozenset([*features, *renamings.get("choices", ())]),
        where or {},
        one_of("missed", missed, ("omit", "wrong")),
        one_of("duplicates", duplicates, ("error", "drop", "keep")),
        bool(degrees),
        decimal,
    )
    account, options = Account(), {"sheet": sheet, "encoding": encoding, "keep_spaces": " " in rules.names}
    trials, roles = gather(source, named, features, rules, account, **options)
    apply_renamings(trials, renamings)
    merge_spellings(trials, account)
    for reason, people in (
        {} if exclude is None or trials.empty else excluded(trials, task, exclude)
    ).items():
        gone = trials["participant"].isin(people)
        account.left_out[reason] += int(gone.sum())
        account.note(f"{reason.capitalize()}: {listing(people, 50) or 'nobody'}.")
        trials = trials[~gone]
    account.left_out["no response"] += int(trials["missed"].sum())
    if trials["missed"].all():
        name = "The DataFrame" if isinstance(source, pd.DataFrame) else source
        raise InputError(f"{name} has no trial left to analyse. {left_out_text(account)}")
    _check_groups(trials, roles)
    if block_order is None and isinstance(source, pd.DataFrame):
        block_order = _own_order(source, roles, "block")
    trials = _without_missed(_in_time_order(trials, block_order, trials_per_block))
    if isinstance(source, pd.DataFrame) and (order := _own_order(source, roles, "level")) and not rename:
        trials["level"] = pd.Categorical(trials["level"], order, ordered=True).remove_unused_categories()
    trials.attrs = {"left_out": dict(+account.left_out), "blank_choices": sorted(account.blank_words)}
    trials.attrs["summary"] = summary(trials, roles, account)
    return trials


def as_trials(trials: Any, task: Task | None = None) -> pd.DataFrame:
    """`trials` if `read_trials` made them and no edit has spoiled them. Anything else goes through it."""
    frame = isinstance(trials, pd.DataFrame)
    if not (
        frame and "left_out" in trials.attrs and len(trials) and {"participant", "file", "row"} <= set(trials)
    ):
        kept = {role: role for role in ("group", "cue") if frame and role in trials.columns}
        return read_trials(trials, task, **kept)  # type: ignore[arg-type]
    for role in ("participant", "block", "group", "stimulus", "level", "choices", "angle", "rating"):
        if role not in trials or (role == "choices" and set(map(type, trials[role].to_numpy())) == {tuple}):
            continue
        if len(gaps := np.flatnonzero(trials[role].isna())):
            raise InputError(f"{place_of(trials, gaps[0])} has no {role}. Fill it in, or drop such rows.")
        if role == "choices":
            raise InputError("choices must hold tuples of names. Give the edited frame to read_trials again.")
    if "correct" in trials:
        values = pd.to_numeric(trials["correct"], errors="coerce").astype(float)
        if len(bad := np.flatnonzero(~values.between(0, 1) & trials["correct"].notna())):
            raise InputError(
                f"{place_of(trials, bad[0])}: correct must be from 0 to 1, not {trials['correct'].iat[bad[0]]}."
            )
    _check_groups(trials, {})
    return trials


def place_of(trials: pd.DataFrame, position: int) -> str:
    """The file and row of a trial, for a message."""
    return f"{trials['file'].iat[position]}, row {trials['row'].iat[position]}"


def time_order(trials: pd.DataFrame) -> np.ndarray:
    """The positions of the rows, person by person and in the order of time."""
    keys = [pd.factorize(trials["participant"].to_numpy())[0]]
    keys += [pd.factorize(trials["block"], sort=True)[0]] if "block" in trials else []
    keys += [trials[ORDER].to_numpy()] if ORDER in trials else []
    return np.lexsort(keys[::-1])


def _own_order(frame: pd.DataFrame, roles: Roles, role: str) -> list[str] | None:
    """The categories of a role's column, if they are ordered."""
    kind = frame.dtypes.rename(str).get(roles[role][0]) if len(roles.get(role, ())) == 1 else None
    return [as_text(name) for name in kind.categories] if getattr(kind, "ordered", False) else None  # type: ignore[union-attr]


def _in_time_order(trials: pd.DataFrame, order: Sequence[Any] | None, length: int | None) -> pd.DataFrame:
    """Give the blocks their order, and sort the rows if they are numbered."""
    length = None if length is None else whole("trials_per_block", length)
    trials = trials.reset_index(drop=True)
    if "block" in trials:
        throughout = ORDER in trials and not trials.duplicated(["participant", ORDER]).any()
        rows = np.argsort(trials[ORDER].to_numpy(), kind="stable") if throughout else np.arange(len(trials))
        blocks, people = (trials[role].to_numpy()[rows] for role in ("block", "participant"))
        if length is not None and order is None and not all(map(str.isdecimal, pd.unique(blocks))):
            # Only each person's own order matters, which may differ from anyone else's.
            ordered: Any = (
                pd.DataFrame({"person": people, "block": blocks})
                .groupby(["person", "block"], sort=False)
                .ngroup()
                .to_numpy()
            )
        else:
            ordered = ordered_blocks(blocks, people, order)
        if length is not None:
            trials["block_in_file"] = trials["block"]
        trials["block"] = ordered[np.argsort(rows)] if throughout else ordered
    if ORDER in trials or length is not None:
        trials = trials.iloc[time_order(trials)].drop(columns=ORDER, errors="ignore").reset_index(drop=True)
    if length is not None:
        cut = cut_blocks(trials["participant"].to_numpy(), ~trials["missed"].to_numpy(), length)
        trials = trials.drop(columns="block", errors="ignore")
        trials.insert(1, "block", cut)
    return trials


def _without_missed(trials: pd.DataFrame) -> pd.DataFrame:
    """Drop the missed trials. What they showed can still teach, so the person's next trial keeps a note of it."""
    missed = trials.pop("missed").to_numpy()
    if not missed.any():
        return trials
    if "stimulus" in trials:
        order = time_order(trials)
        person, positions = pd.factorize(trials["participant"].to_numpy())[0][order], np.arange(len(order))
        following = np.minimum.accumulate(np.where(missed[order], len(order) - 1, positions)[::-1])[::-1]
        taught = missed[order] & ~missed[order][following] & (person == person[following])
        taught &= trials["stimulus"].to_numpy()[order] != ""
        before = np.fromiter([()] * len(trials), object, len(trials))
        shown = trials.iloc[order[taught]].reindex(columns=SHOWN).itertuples(index=False, name=None)
        for position, seen in zip(order[following[taught]], shown, strict=True):
            before[position] += (seen,)
        trials = trials.assign(missed_before=before) if taught.any() else trials
    trials = trials[~missed].reset_index(drop=True)
    if "block" in trials and isinstance(trials["block"].dtype, pd.CategoricalDtype):
        trials["block"] = trials["block"].cat.remove_unused_categories()
    return trials


def _check_groups(trials: pd.DataFrame, roles: Roles) -> None:
    if "group" not in trials:
        return
    first = trials.groupby("participant", sort=False)["group"].transform("first")
    if len(bad := np.flatnonzero((trials["group"] != first) | (trials["group"] == ""))):
        columns = [*roles.get("group", ["group"]), *roles.get("participant", ["participant"])]
        raise InputError(
            f"{place_of(trials, bad[0])}: participant {trials['participant'].iat[bad[0]]} must be in one group "
            f"throughout, and is in {trials['group'].iat[bad[0]]!r} here. If the names start again in each group, "
            f"say participant={columns!r} (--participant {','.join(columns)})."
        )
