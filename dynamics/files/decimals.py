"""Cells as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError

from .labels import BLANKS, label_key, narrow

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BOTH_MARKS = re.compile(r"[+-]?[1-9]\d{0,2}(?:[., ]\d{3})+([.,])\d+")
_NUMERIC = re.compile(r"[-+−]?[\d., ]*\d[\d.,]*([eE][-+]?\d+)?%?|#.*[!?]|#n/a")
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def looks_numeric(text: str) -> bool:
    """Whether a cell is meant as a number, readable or not, or is empty."""
    key = label_key(text)
    return key in BLANKS or key in _TRUTH or bool(_NUMERIC.fullmatch(key))


def certain_mark(texts: Iterable[str], separator: str, content: bytes) -> str | None:
    """The decimal mark, if a sample of a file's numbers leaves no doubt of it."""
    marked = {mark: [text for text in texts if mark in text] for mark in ".,"}
    mark = "," if marked[","] else "."
    if marked["."] and marked[","]:
        return None
    shown = not all(map(_THOUSANDS.fullmatch, marked[mark]))
    return mark if shown or (mark == "." and (separator != ";" or b"." not in content)) else None


def numbers(
    cells: pd.DataFrame | pd.Series,
    decimal: str | None = None,
    row_names: Sequence[str] | None = None,
    blank: float | None = None,
    advice: str = "Fill in or remove those rows or columns.",
) -> np.ndarray:
    """Read cells as floats. True and false, or yes and no, are 1 and 0, and empty cells are `blank` if that is given.

    Errors name the cells, and `advice` goes with empty ones. ``1,234`` could be either of two numbers, so it
    needs another cell that shows the decimal mark, or `decimal`.
    """
    one_of("decimal", decimal, (None, ".", ","))
    table = cells.to_frame() if isinstance(cells, pd.Series) else cells

    def refuse(flags: np.ndarray, problem: str, advice: str = "") -> None:
        places = np.argwhere(flags)
        named = []
        for row, column in places[:10]:
            cell, name = table.iat[row, column], "" if row_names is None else f" ({row_names[row]})"
            shown = f": {cell!r}" if isinstance(cell, str) and cell else ""
            named.append(f"row {table.index[row]}{name}, column {table.columns[column]!r}{shown}")
        rest = f"; and {len(places) - 10:,} more" if len(places) > 10 else ""
        count = "1 cell is" if len(places) == 1 else f"{len(places):,} cells are"
        source = cells.attrs.get("source", "The table")
        raise InputError(f"{source}: {count} {problem}: {'; '.join(named)}{rest}. {advice}".strip())

    if all(kind.kind == "f" for kind in set(table.dtypes)):
        values = table.to_numpy(float)
    else:
        codes, found = pd.factorize(table.to_numpy(object).ravel(), use_na_sentinel=False)
        codes = codes.reshape(table.shape)

        def refuse_texts(flags: Sequence[Any], problem: str, advice: str = "") -> None:
            if any(flags):
                refuse(np.array(flags, bool)[codes], problem, advice)

        values = _parsed(found, decimal, cells.attrs.get("separator"), refuse_texts)[codes]
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            refuse(np.isinf(values), "too large")
        if blank is None:
            refuse(np.isnan(values), "empty", advice)
        values = np.where(np.isnan(values), np.float64(blank), values)
    return values.reshape(cells.shape)


def _parsed(found: np.ndarray, decimal: str | None, separator: str | None, refuse: Any) -> np.ndarray:
    """Each distinct cell's value, NaN for an empty one. Cells that are floats already stay as they are."""
    texts = [_plain(cell) if isinstance(cell, str) else "" for cell in found]
    if decimal is None:
        decimal = next(
            (both[1] for text in texts if (both := _BOTH_MARKS.fullmatch(text)) and text.count(both[1]) == 1),
            None,
        )
    if decimal is not None:
        group = "," if decimal == "." else "."
        grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group} ]\d{{3}})+([{decimal}]\d*)?")
        texts = [re.sub(f"[{group} ]", "", text) if grouped.fullmatch(text) else text for text in texts]
        refuse([group in text for text in texts], f"not written with the decimal mark {decimal!r}")
    refuse([text and not NUMBER.fullmatch(text) for text in texts], "not a number")
    if decimal is None:
        advice = "Give the decimal mark with decimal= (--decimal)."
        if any("." in text for text in texts):
            refuse(["," in text for text in texts], "written with a comma, where others have a point", advice)
        # Semicolons come from places where a point can group thousands.
        for mark in ",." if separator == ";" else ",":
            if all(_THOUSANDS.fullmatch(text) for text in texts if mark in text):
                problem = f"ambiguous, since {mark!r} could mark decimals or thousands"
                refuse([mark in text for text in texts], problem, advice)
    return np.array(
        [
            float(text.replace(",", ".") or "nan") if isinstance(cell, str) else cell
            for cell, text in zip(found, texts, strict=True)
        ],
        float,
    )


def _plain(cell: str) -> str:
    text = narrow(cell).replace("−", "-")
    if text[-1:].isdigit():
        return text
    key = label_key(text)
    return "" if key in BLANKS else _TRUTH.get(key, text)
