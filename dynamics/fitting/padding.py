"""Scores that may have been filled in as correct after a person reached a criterion.

Padding shows as a length of perfect run after which nobody ever errs again. Ending each person's data there is a
stopping rule, which does not bias a likelihood, so it is harmless if the scores were real.
"""

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.human.trials import time_order

_SHARE, _PEOPLE = 0.1, 4  # it must make this share of all scores, and this many people must have it


def _padding(perfect: np.ndarray, person: np.ndarray) -> tuple[np.ndarray, int]:
    """Which scores come after such a run, and its length. The scores are in order, person by person."""
    places, first = np.arange(len(person)), np.r_[True, person[1:] != person[:-1]]
    before = places - np.maximum.accumulate(np.where(first | ~np.r_[True, perfect[:-1]], places, 0))
    length = int(before[~perfect].max(initial=0)) + 1
    padded = before >= length
    return padded & (
        padded.mean() >= _SHARE and len(set(person[padded])) >= _PEOPLE and not perfect.all()
    ), length


def _note(count: int, length: int, unit: str) -> str:
    return (
        f"Nobody errs after {length} perfect {unit}{'s' * (length > 1)} in a row, as when scores are padded after a "
        f"criterion. The {count:,} {unit}s beyond such a run are no evidence, and the fit leaves them out."
    )


def unpadded_trials(trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Scored trials without their padding, which `notes` is told of."""
    order = time_order(trials)
    person = pd.factorize(trials["participant"].to_numpy())[0][order]
    padded, length = _padding(trials["correct"].to_numpy(float)[order] == 1, person)
    if not padded.any():
        return trials
    notes.append(_note(padded.sum(), length, "trial"))
    return trials.iloc[np.sort(order[~padded])]


def unpadded_blocks(accuracy: xr.DataArray, notes: list[str]) -> xr.DataArray:
    """(participant, block, level) accuracy with NaN for its padding, which `notes` is told of."""
    known, perfect = accuracy.notnull().any(accuracy.dims[2:]).values, ~(accuracy < 1).any(accuracy.dims[2:])
    padded, length = _padding(perfect.values[known], np.nonzero(known)[0])
    if not padded.any():
        return accuracy
    notes.append(_note(padded.sum(), length, "block"))
    known[known] = ~padded
    return accuracy.copy(data=np.where(known[..., None], accuracy.values, np.nan))
