"""Rows and columns of a table that only sum up the others."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from dynamics.files.labels import name_key

_WORDS = "total|totals|sum|sums|all|margin|overall|mean|means|average|avg|median|count|n|sd|std|stdev|min|max"
_NAME = re.compile(rf"\(?((grand|row|col|column) ?)?({_WORDS}|summe|gesamt|mittelwert)\)?:?")


def margins(names: Sequence[str], values: np.ndarray) -> list[int]:
    """The rows of `values` that have a summary's name and equal a summary of the others. NaN is an empty cell."""
    named = [place for place, name in enumerate(names) if _NAME.fullmatch(name_key(name))]
    return [
        place
        for place in named
        if any(_sums_up(values[place], np.delete(values, left, axis=0)) for left in ([place], named))
    ]


def _sums_up(row: np.ndarray, others: np.ndarray) -> bool:
    seen = np.isfinite(row)
    row, others = row[seen], others[:, seen]
    if not len(others) or not row.any():
        return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of empty cells
        summaries = [
            how(others, axis=0)
            for how in (np.nansum, np.nanmean, np.nanmedian, np.nanstd, np.nanmin, np.nanmax)
        ]
        summaries += [np.nanstd(others, axis=0, ddof=1), np.isfinite(others).sum(0), (abs(others) > 0).sum(0)]
    # A summary may be rounded to the digits that it shows. Whole numbers must be exact, or 0 and 1 would fit any mean.
    digits = next(
        (digits for digits in range(9) if np.allclose(row, row.round(digits), rtol=0, atol=1e-10)), 9
    )
    slack = 0.51 * 10.0**-digits if digits or abs(row).max() > 10 else 1e-9
    # One cell may differ, where a row of means crosses a column of sums.
    return any((~(abs(row - summary) <= slack)).sum() <= (len(row) > 4) for summary in summaries)
