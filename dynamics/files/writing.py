"""CSV that is safe to open in a spreadsheet."""

import numpy as np
import pandas as pd

from dynamics.core.paths import PathLike, atomic_path

from .decimals import NUMBER


def write_csv(table: pd.DataFrame, path: PathLike, overwrite: bool = False) -> None:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets a leading '."""
    safe = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            codes, found = pd.factorize(table.iloc[:, position], use_na_sentinel=False)
            safe.isetitem(position, np.array([_inert(value) for value in found], object)[codes])
    with atomic_path(path, overwrite) as partial:
        safe.to_csv(partial, index=False)


def _inert(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if formula and not NUMBER.fullmatch(str(value)) else value
