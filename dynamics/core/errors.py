"""The errors that a user can act on."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, row, column or argument at fault."""


class DivergenceError(InputError):
    """Gradient descent blew up. The message gives a learning rate that would be stable."""


class MissingExtraError(ModuleNotFoundError):
    """An optional part is not installed. The message says how to install it."""


class CellError(RuntimeError):
    """Some cells of a job failed. `finished` holds the others' results, and `failed` the errors, by name."""

    finished: dict[str, Any]
    failed: dict[str, Exception]


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, counting those past the first `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
