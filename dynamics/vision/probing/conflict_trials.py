"""Cue conflict as people, or published networks, answered it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.schema import result
from dynamics.files.labels import each_distinct, label_key
from dynamics.files.tables import find_column, read_table
from dynamics.vision.stimuli.images import is_stray

from .conflict_names import CUES, count_decisions, cues_of

HUMANS = "humans"
_COLUMNS = ("subj", "object_response", "imagename")


def cue_conflict_trials(
    paths: PathLike | Sequence[PathLike], seed: int = 0, *, all_people: bool = False
) -> xr.Dataset:
    """Compute the cue-conflict bias from recorded trials, such as the published ones.

    Parameters
    ----------
    paths
        Tables with the columns ``subj``, ``object_response`` and ``imagename``, or a folder of them.
        Observers called ``subject-01`` and so on are pooled as ``"humans"``.
    seed : int
        Seed of the test against chance.
    all_people : bool
        Every observer is a person, whatever their name.

    Returns
    -------
    xarray.Dataset
        The bias, interval and counts of `cue_conflict`, over ``learner``. Over ``observer`` and ``stimulus``,
        the numbers of ``trials``, ``shape_answers`` and ``texture_answers``.

    Examples
    --------
    >>> rows = ["subj,object_response,imagename", "subject-01,cat,cat1-dog2.png", "subject-02,dog,cat1-dog2.png"]
    >>> _ = Path("trials.csv").write_text("\\n".join(rows))
    >>> vision.cue_conflict_trials("trials.csv")["shape_bias"].sel(learner="humans").item()
    0.5
    """
    seed = whole("seed", seed, least=0)
    files: list[Path] = []
    for path in (Path(p).expanduser() for p in (paths if isinstance(paths, list | tuple) else [paths])):  # type: ignore[arg-type]
        inside = sorted(f for f in path.glob("*.[cC][sS][vV]") if not is_stray(f.name))
        files += inside or [path]
    if not files:
        raise InputError("paths is an empty list.")
    trials = pd.concat([_read(file) for file in dict.fromkeys(files)], ignore_index=True)
    people = trials["observer"].str.fullmatch(r"subject[-_ ]?\d+") | all_people
    sources = trials[~people].groupby("observer")["file"].unique()
    for observer, twice in sources[sources.map(len) > 1].items():
        raise InputError(
            f"{listing(twice)} each have a {observer!r}, which may differ. Read them separately."
        )
    trials["learner"] = trials["observer"].where(~people, HUMANS)
    groups = trials[trials["shape"] != trials["texture"]].groupby("learner")
    if not groups.ngroups:
        raise InputError(f"{listing(files)} has no trial whose shape and texture differ.")
    counts = pd.DataFrame.from_dict(
        {name: count_decisions(part, part["response"].to_numpy(), seed) for name, part in groups}, "index"
    )
    observer, observers = pd.factorize(trials["observer"], sort=True)
    stimulus, stimuli = pd.factorize(trials["stimulus"], sort=True)
    tallies = np.zeros((3, len(observers), len(stimuli)), int)
    for tally, counted in zip(
        tallies, (1, *(trials["response"] == trials[cue] for cue in CUES)), strict=True
    ):
        np.add.at(tally, (observer, stimulus), np.asarray(counted, int))
    names = ("trials", "shape_answers", "texture_answers")
    return result(
        {key: ("learner", values.to_numpy()) for key, values in counts.items()}
        | {name: (("observer", "stimulus"), tally) for name, tally in zip(names, tallies, strict=True)},
        {
            "learner": list(counts.index),
            "observer": list(observers),
            "stimulus": list(stimuli),
            "observer_learner": ("observer", trials.groupby("observer")["learner"].first().to_numpy(str)),
        },
        first_cue="shape",
        second_cue="texture",
        seed=seed,
    )


def _read(file: Path) -> pd.DataFrame:
    table = read_table(file, expect=_COLUMNS)
    observer, response, image = (table[find_column(table, name)] for name in _COLUMNS)
    if (observer == "").any():
        raise InputError(f"{file}: column 'subj' is empty in row {listing(table.index[observer == ''])}.")
    return cues_of(image.tolist(), file).assign(
        observer=each_distinct(observer, label_key),
        response=each_distinct(response, label_key),
        file=str(file),
    )
