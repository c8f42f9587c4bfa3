"""The `dynamics` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import io
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from dynamics import __version__
from dynamics.core.errors import CellError, InputError
from dynamics.core.progress import show_progress

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name in ("demo", "curves", "humans", "probe", "train"):
    if find_spec(f"dynamics.cli.{name}"):
        app.command()(getattr(import_module(f"dynamics.cli.{name}"), name))


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """What a learner learns first, and how fast: in theory, simulation, people and vision networks."""


def main() -> None:
    """Run the command line, and turn an error that the user can act on into one message."""
    os.environ["MPLBACKEND"] = "agg"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    show_progress()
    try:
        app()
    except (InputError, CellError, OSError) as error:
        sys.exit(f"Error: {error}")
