"""Progress bars, which only the command line turns on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_SHOWN = ContextVar("progress_shown", default=False)


def show_progress(shown: bool = True) -> None:
    """Show a progress bar on the terminal during long work."""
    _SHOWN.set(shown)


@contextmanager
def progress(total: float, description: str) -> Iterator[Callable[..., None]]:
    """Give ``advance(n=1)``. Of nested pieces of work, only the outermost shows a bar."""
    if not _SHOWN.get():
        yield lambda n=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    token = _SHOWN.set(False)
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda n=1: bar.advance(task, n)
    finally:
        _SHOWN.reset(token)
