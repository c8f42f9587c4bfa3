"""Fields of a recipe's tables, each of which carries its own check."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError


def setting(default: Any, check: Callable[..., Any], **bounds: Any) -> Any:
    """A field whose value becomes ``check(name, value, **bounds)``. A default of None may stay None."""
    return field(default=default, metadata={"check": check, "bounds": bounds})


@dataclass(frozen=True)
class Table:
    """Settings that are checked once, and named in messages as in the TOML file."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if entry.metadata and not (value is None and entry.default is None):
                name = f"{type(self).__name__.lower()}.{entry.name}".removeprefix("recipe.")
                checked = entry.metadata["check"](name, value, **entry.metadata["bounds"])
                object.__setattr__(self, entry.name, checked)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    """One of `options`, in any letter case."""
    return one_of(name, value.lower() if isinstance(value, str) else value, options)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{name} must be text in quotes, not {value!r}.")
    return os.fspath(value)


def several(name: str, value: Any, each: Callable[..., Any], fewest: int = 0, **bounds: Any) -> tuple:
    """One value or a list of them, as a tuple."""
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) < fewest:
        raise InputError(f"{name} must list at least {fewest}, not {len(values)}.")
    return tuple(each(name, one, **bounds) for one in values)


def numeric_options(name: str, value: Any) -> tuple[tuple[str, float], ...]:
    """Keyword arguments as sorted pairs. Text is refused: it could name a file to unpickle."""
    pairs = value.items() if isinstance(value, Mapping) else value
    try:
        options = dict(pairs)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a table, such as {{drop_rate = 0.2}}, not {value!r}.") from None
    for key, option in options.items():
        if not isinstance(option, int | float) or str(key).startswith(("pretrained", "checkpoint")):
            raise InputError(f"{name} takes only numbers and true or false, and no weights: not {key}.")
    return tuple(sorted(options.items()))
