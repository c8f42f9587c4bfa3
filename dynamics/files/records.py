"""The raw cells of a table in JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dynamics.core.errors import InputError

from .sizes import check_cells

JSON = (".json", ".jsonl", ".ndjson")


def json_grid(path: Path, text: str) -> np.ndarray:
    """A header and then a row for each record, as strings. Lists and objects within a record stay JSON."""
    records = _records(_parsed(path, text)) if text.strip() else []
    if records is None:
        raise InputError(
            f"{path} holds no table. JSON must be a list of records, one for each row, as from jsPsych or from "
            "pandas' to_json(orient='records')."
        )
    names = list(dict.fromkeys(name for record in records for name in record))
    check_cells(path, len(records), len(names))
    return np.array([names, *([_cell(record.get(name)) for name in names] for record in records)], object)


def _parsed(path: Path, text: str) -> Any:
    lines = [line for line in text.split("\n") if line.strip()]
    one_a_line = len(lines) > 1 and all(line.strip()[0] + line.strip()[-1] in ("{}", "[]") for line in lines)
    try:
        return json.loads(f"[{','.join(lines)}]" if one_a_line else text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _records(value: Any) -> list[dict[str, Any]] | None:
    """Records from a list of them, lists of such lists, an object of columns, or an object's one list."""
    if isinstance(value, list):
        rows = [row for part in value for row in (part if isinstance(part, list) else [part])]
        return rows if all(isinstance(row, dict) for row in rows) else None
    if not isinstance(value, dict):
        return None
    nested = {
        name: part for name, part in value.items() if isinstance(part, list) and part and _records(part)
    }
    if len(nested) == 1:
        shared = {name: part for name, part in value.items() if not isinstance(part, list | dict)}
        return [shared | row for row in _records(*nested.values()) or ()]
    if all(isinstance(part, dict) and all(map(str.isdecimal, part)) for part in value.values()):
        value = {name: list(part.values()) for name, part in value.items()}
    if all(isinstance(part, list) for part in value.values()) and len(set(map(len, value.values()))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return None


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
