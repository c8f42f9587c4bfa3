"""Groups of flags that several commands take, declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass among a command's parameters as flags of their own.

    A field whose name is taken gets the dataclass's `prefix`, and is listed in its `renamed`.
    """
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in parameters if dataclasses.is_dataclass(one.annotation)
    }
    flat = [one.replace(kind=one.KEYWORD_ONLY) for one in parameters if one.name not in groups]
    flags: dict[str, dict[str, str]] = {}
    for name, group in groups.items():
        taken, flags[name] = {one.name for one in flat}, {}
        for field in (field for field in dataclasses.fields(group) if field.init):
            flag = flags[name][field.name] = (
                f"{group.prefix}_{field.name}" if field.name in taken else field.name
            )
            flat.append(
                inspect.Parameter(
                    flag, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
                )
            )

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(flag) for field, flag in flags[name].items()})
            given[name].renamed = {field: flag for field, flag in flags[name].items() if field != flag}
        command(**given)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run
