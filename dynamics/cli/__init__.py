"""The `dynamics` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from dynamics import __version__
from dynamics.core.errors import CellError, InputError, MissingExtraError
from dynamics.core.progress import show_progress

from . import curves, demo, humans, power, probe, train
from .groups import with_groups
from .options import with_figure_format

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo.demo, curves.curves, humans.humans, power.power, probe.probe, train.train):
    app.command()(with_figure_format(with_groups(command)))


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
    # The libraries' long-lived objects are not worth searching for cycles: that takes a sixth of a command's time.
    gc.set_threshold(100_000)
    # Triton, which torch loads, would report whatever is not collected at exit as a leak.
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
    os.environ["MPLBACKEND"] = "agg"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    show_progress()
    try:
        app()
    except (InputError, CellError, MissingExtraError, OSError) as error:
        sys.exit(f"Error: {error}")
