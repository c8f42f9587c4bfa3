"""One row per trial, from the files that experiment software writes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.files.grids import name_key
from dynamics.files.tables import find_column, first_spellings, numbers
from dynamics.tasks.task import Task, check_task

from .cells import BLANKS, each_distinct, is_blank, ordered_blocks, parse_choices, without_point
from .sources import has_column, table_files, text_table, wanted_rows

ROLES = ("participant", "block", "stimulus", "choices", "level", "correct", "error", "group")
SIMULATED = "simulated-"  # starts every simulated participant's name, so that no report mistakes them
_TICKS = {"1": True, "true": True, "0": False, "false": False}
_VERDICTS = {"correct": "1", "incorrect": "0", "wrong": "0"}


def read_trials(
    source: PathLike | pd.DataFrame,
    task: Task | None = None,
    *,
    participant: str | None = None,
    block: str | None = None,
    stimulus: str | None = None,
    choices: str | Sequence[str] | None = None,
    level: str | None = None,
    correct: str | None = None,
    error: str | None = None,
    group: str | None = None,
    where: Mapping[str, Any] | None = None,
    rename: Mapping[str, Mapping[Any, Any]] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read trials from CSV, TSV, gzip or xlsx, from a folder of such files, or from a DataFrame.

    Parameters
    ----------
    source
        One row per trial. In a folder, a file without a participant column is one participant.
    task
        Only needed to find 0/1 columns by the features' names, or where a feature is called ``NA``.
    participant, block, stimulus, level
        The columns with those roles, if they have other names.
    choices
        One column of lists (``a;b;c``, JSON or Python), several columns of one choice each, or one 0/1
        column per feature.
    correct, error
        In place of choices, a column that is 1 for a right answer, or one that is 1 for a wrong one.
    group
        A column that assigns participants to groups: the between factor of `anova`.
    where
        Keep the rows where each column has this value, or one of this list.
    rename
        The task's names for the file's "stimulus", "choices" or "level": ``{"choices": {"f": "left"}}``.
    sheet, encoding
        The workbook's sheet and the text encoding, where the file leaves them in doubt.

    Returns
    -------
    pandas.DataFrame
        A column for each role found, with choices as tuples, and each trial's ``file`` and ``row``.
        ``attrs["left_out"]`` counts the rows left out by reason, and ``attrs["summary"]`` says it in words.
    """
    given = (participant, block, stimulus, choices, level, correct, error, group)
    named = {role: name for role, name in zip(ROLES, given, strict=True) if name is not None}
    if correct is not None and error is not None:
        raise InputError("Give correct= or error=, not both.")
    features = () if task is None else check_task(task).features
    folder = isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    files: list[Any] = [source]
    others: list[Path] = []
    if folder:
        files, others = table_files(Path(source).expanduser())
    expect = [*ROLES[:6], *np.hstack([*named.values(), []])]
    parts, left_out, words = [], Counter[str](), set[str]()
    with progress(len(files), "Reading trials") as advance:
        for file in files:
            table = text_table(file, expect, sheet=sheet, encoding=encoding)
            if folder and participant is None and not has_column(table, "participant"):
                table["participant"] = Path(Path(file).name.removesuffix(".gz")).stem
            parts.append(_trials(table, named, features, where, left_out, words))
            advance()
    if len({tuple(part.columns) for part in parts}) > 1:
        odd = next(file for file, part in zip(files, parts, strict=True) if list(part) != list(parts[0]))
        raise InputError(f"{odd} and {files[0]} do not record the same things. Name the columns to read.")
    trials = pd.concat(parts, ignore_index=True)
    left_out = +left_out
    if trials.empty:
        name = "The DataFrame" if isinstance(source, pd.DataFrame) else source
        raise InputError(f"{name} has no trial left to analyse. {_left_out_text(left_out)}")
    for role in {"block", "level", "group"} & set(trials.columns):
        trials[role] = first_spellings(trials[role])
    _rename(trials, rename or {})
    _check_groups(trials)
    trials["block"] = ordered_blocks(trials["block"])
    trials.attrs = {"left_out": dict(left_out), "blank_choices": sorted(words - {""})}
    trials.attrs["summary"] = _summary(trials, left_out, others)
    return trials


def as_trials(trials: Any, task: Task | None = None) -> pd.DataFrame:
    """`trials` if `read_trials` made them. Anything else goes through it."""
    ready = isinstance(trials, pd.DataFrame) and "left_out" in trials.attrs
    if ready and len(trials) and {"participant", "block", "file", "row"} <= set(trials.columns):
        return trials
    grouped = isinstance(trials, pd.DataFrame) and "group" in trials.columns
    return read_trials(trials, task, group="group" if grouped else None)


def place_of(trials: pd.DataFrame, position: int) -> str:
    """The file and row of a trial, for a message."""
    return f"{trials['file'].iat[position]}, row {trials['row'].iat[position]}"


def _trials(
    table: pd.DataFrame,
    named: dict[str, Any],
    features: Sequence[str],
    where: Mapping[str, Any] | None,
    left_out: Counter[str],
    words: set[str],
) -> pd.DataFrame:
    """One table's trials. Adds to `left_out`, and to the `words` that were read as no choice."""
    picks = _choice_columns(table, named, features)
    roles = ["participant", "block", *(["stimulus"] if picks else [])]
    scored = "correct" in named or "error" in named or not picks
    roles += [role for role in ("stimulus", "level", "group") if role in named and role not in roles]
    if scored:
        roles += ["level"] if "level" not in roles and has_column(table, "level") else []
        roles += ["error" if "error" in named else "correct"]
    elif has_column(table, "level") and has_column(table, "correct"):
        roles += [role for role in ("level", "correct") if role not in roles]
    cells = {role: table[_column(table, role, named)].to_numpy() for role in roles}
    keep = np.ones(len(table), bool)

    def require(reason: str, present: np.ndarray) -> None:
        left_out[reason] += int(np.count_nonzero(keep & ~present))
        keep[~present] = False

    left_out["above the header"] += table.attrs.get("title_rows", 0)
    require("end-of-file marker", table.iloc[:, 0].to_numpy() != "END OF FILE")
    require("header repeated", cells["block"] != _column(table, "block", named))
    for reason, present in wanted_rows(table, where).items():
        require(reason, present)
    require("no block", ~each_distinct(cells["block"], is_blank, bool))
    require("no participant", cells["participant"] != "")
    if picks:
        require("no stimulus", cells["stimulus"] != "")
        cells["choices"] = _choices(table[picks], keep, features, words)
        require("no response", each_distinct(cells["choices"], bool, bool))
    outcome = next((role for role in ("correct", "error") if role in cells), None)
    if outcome:
        answered = ~each_distinct(cells[outcome], is_blank, bool)
        if scored:
            require("no response", answered)
        score = np.full(len(table), np.nan)
        score[keep & answered] = _scores(table.loc[keep & answered, _column(table, outcome, named)])
        del cells[outcome]
        cells["correct"] = score if outcome == "correct" else 1 - score
    if scored and "level" in cells:
        require("no level", cells["level"] != "")
    columns = {role: pd.Series(cells[role][keep], dtype=cells[role].dtype) for role in ROLES if role in cells}
    return pd.DataFrame(columns).assign(file=table.attrs["source"], row=table.index[keep])


def _column(table: pd.DataFrame, role: str, named: dict[str, Any]) -> str:
    if role in named or has_column(table, role):
        return find_column(table, named.get(role, role))
    wanted, advice = repr(role), f"{role}= (--{role})"
    if role == "correct":
        wanted, advice = "'choices' or 'correct'", "choices= (--choices) or correct= (--correct)"
    raise InputError(
        f"{table.attrs['source']} has no column {wanted}. Name the column with {advice}. "
        f"Its columns are {listing(table.columns, 30)}."
    )


def _choice_columns(table: pd.DataFrame, named: dict[str, Any], features: Sequence[str]) -> list[str]:
    if "choices" in named:
        names = np.atleast_1d(named["choices"]).tolist()
        if len(names) == 1 and not has_column(table, names[0]):
            names = names[0].split(",")
        return [find_column(table, name.strip()) for name in names]
    if "correct" in named or "error" in named:
        return []
    if has_column(table, "choices"):
        return [find_column(table, "choices")]
    if numbered := [name for name in table.columns if re.fullmatch(r"choice ?\d*", name_key(name))]:
        return numbered
    if features and all(has_column(table, feature) for feature in features):
        return [find_column(table, feature) for feature in features]
    if has_column(table, "correct") or not has_column(table, "stimulus"):
        return []
    taken = {name_key(name) for name in (*ROLES, *named.values())}
    ticked = [
        name for name in table.columns if name and name_key(name) not in taken and _ticks(table[[name]])
    ]
    return ticked if len(ticked) > 1 else []


def _ticks(cells: pd.DataFrame) -> bool:
    """Whether the cells hold only 0 and 1, or true and false."""
    values = {without_point(text).casefold() for text in pd.unique(cells.to_numpy().ravel())} - BLANKS
    return bool(values) and values <= _TICKS.keys()


def _choices(cells: pd.DataFrame, keep: np.ndarray, features: Sequence[str], words: set[str]) -> np.ndarray:
    """Each row's choices as a tuple. Rows that repeat a pattern of cells share one tuple."""
    chosen, rows = np.full(len(cells), None, object), cells[keep]
    if rows.empty:
        return chosen
    pattern = rows.groupby(list(rows.columns), sort=False).ngroup().to_numpy()
    distinct = rows.iloc[np.unique(pattern, return_index=True)[1]]
    if cells.shape[1] > 1 and _ticks(distinct):
        ticks = distinct.map(lambda text: _TICKS.get(without_point(text).casefold(), False)).to_numpy(bool)
        parsed = [tuple(np.array(cells.columns, object)[row]) for row in ticks]
    else:
        texts = pd.unique(distinct.to_numpy().ravel())
        names = {text: parse_choices(text, features) for text in texts}
        words.update(text for text in texts if is_blank(text) and not names[text])
        parsed = [tuple(name for text in row for name in names[text]) for row in distinct.to_numpy()]
    chosen[keep] = np.fromiter(parsed, object, len(parsed))[pattern]
    return chosen


def _scores(column: pd.Series) -> np.ndarray:
    if column.empty:
        return np.empty(0)
    texts = column.copy()
    texts[:] = each_distinct(column, lambda text: _VERDICTS.get(text.casefold(), text))
    scores = numbers(texts)
    if len(bad := column[(scores < 0) | (scores > 1)]):
        raise InputError(
            f"{column.attrs['source']}, row {bad.index[0]}: {column.name!r} must be from 0 to 1, "
            f"not {bad.iat[0]!r}. If that marks a missed trial, leave such rows out with where= (--where)."
        )
    return scores


def _rename(trials: pd.DataFrame, rename: Mapping[str, Mapping[Any, Any]]) -> None:
    for role, pairs in rename.items():
        if role not in {"stimulus", "choices", "level"} & set(trials.columns) or not isinstance(
            pairs, Mapping
        ):
            raise InputError(
                "rename must map 'stimulus', 'choices' or 'level', where the trials have it, to old and new "
                f"names, as in {{'choices': {{'f': 'left'}}}} (--rename choices:f=left). It has {role!r}."
            )
        trials[role] = each_distinct(
            trials[role], partial(_renamed, {str(k): str(v) for k, v in pairs.items()})
        )


def _renamed(names: dict[str, str], old: Any) -> Any:
    if isinstance(old, tuple):
        return tuple(_renamed(names, part) for part in old)
    return names.get(old, names.get(without_point(old), old))


def _check_groups(trials: pd.DataFrame) -> None:
    if "group" in trials:
        first = trials.groupby("participant", sort=False)["group"].transform("first")
        if len(bad := np.flatnonzero((trials["group"] != first) | (trials["group"] == ""))):
            raise InputError(
                f"{place_of(trials, bad[0])}: participant {trials['participant'].iat[bad[0]]} must be in "
                f"one group throughout, and is in {trials['group'].iat[bad[0]]!r} here."
            )


def _left_out_text(left_out: Counter[str]) -> str:
    reasons = "; ".join(f"{count:,} ({reason})" for reason, count in left_out.items())
    return f"Rows left out: {reasons or 'none'}."


def _summary(trials: pd.DataFrame, left_out: Counter[str], others: list[Path]) -> str:
    people, blocks = trials["participant"].nunique(), trials["block"].nunique()
    text = f"Read {len(trials):,} trials of {people:,} participants in {blocks:,} blocks. "
    text += _left_out_text(left_out)
    if trials["file"].iat[0] != trials["file"].iat[-1]:
        files = trials.groupby("participant", sort=False)["file"].nunique()
        if len(spread := files.index[files > 1]):
            text += f" Participants in more than one file: {listing(spread)}."
    return text + (f" Files not read: {listing(file.name for file in others)}." if others else "")
