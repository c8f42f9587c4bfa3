"""A task from one piece of text, as the command line takes it."""

import ast
import dataclasses
import inspect
import re
from pathlib import Path
from typing import Any

from dynamics import tasks
from dynamics.core.errors import InputError, listing

from .reading import read_levels, read_task
from .task import Task

GENERATORS = ("hierarchy", "clusters", "ring", "ordering", "cross_cutting", "shape_colour", "shepard")


def named(text: str | Path, levels: Any = None, **table_options: Any) -> Task:
    """The task in a table, or from a generator written as "hierarchy" or "hierarchy:depth=3,branching=2".

    `levels` and `table_options` are those of `read_task`.

    Examples
    --------
    >>> dy.tasks.named("ring:size=12,width=3")
    <Task 'ring': 12 stimuli, 12 inputs, 12 features>
    """
    name, _, settings = str(text).partition(":")
    name = name.lower().replace("-", "_")
    if name not in GENERATORS or Path(text).is_file():
        if re.fullmatch(r"\w\w+", name) and not Path(text).exists():
            raise InputError(f"{text} is neither a file nor one of the generators {listing(GENERATORS)}.")
        return read_task(text, levels=levels, **table_options)
    generator = getattr(tasks, name)
    signature = inspect.signature(generator)
    try:
        call: Any = ast.parse(f"task({settings})", mode="eval").body
        bound = signature.bind(
            *map(ast.literal_eval, call.args),
            **{word.arg: ast.literal_eval(word.value) for word in call.keywords},
        )
    except SyntaxError, ValueError, TypeError, AttributeError:
        raise InputError(
            f"Cannot read the settings in {str(text)!r}. Write {name}:NAME=VALUE,NAME=VALUE "
            f"with the names {listing(signature.parameters)}."
        ) from None
    task = generator(*bound.args, **bound.kwargs)
    return (
        task
        if levels is None
        else dataclasses.replace(task, levels=read_levels(levels, table_options.get("encoding")))
    )
