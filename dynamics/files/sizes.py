"""The largest table that is read."""

from pathlib import Path

from dynamics.core.errors import InputError

MAX_TABLE_BYTES = 500 * 10**6
MAX_TABLE_CELLS = 100 * 10**6
SAMPLE_ROWS = 200  # among which the header is looked for


def check_cells(path: Path, rows: int, columns: int) -> None:
    """Refuse a table past the limit, before it is loaded."""
    if rows * columns > MAX_TABLE_CELLS:
        raise InputError(f"{path} spans {rows:,} × {columns:,} cells; the limit is {MAX_TABLE_CELLS:,}.")
