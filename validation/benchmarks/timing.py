"""What the benchmarks share: how a call or a command is timed, and how the times are shown."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Row(NamedTuple):
    feature: str
    size: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def best_time(call: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """Seconds for the fastest of `repeats` calls, after one that is not timed."""
    if warm_up:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def fastest(calls: dict[str, Callable[[], object]]) -> tuple[str, Callable[[], object], float]:
    """The name, the call and the time of the fastest peer. Every peer runs twice, and the fastest twice more."""
    times = {name: best_time(call, repeats=1) for name, call in calls.items()}
    name = min(times, key=times.get)
    return name, calls[name], min(times[name], best_time(calls[name], 2, warm_up=False))


def cli_time(*arguments: object, repeats: int = 1, warm_up: bool = False) -> float:
    """Seconds for `dynamics ARGUMENTS` in a new process. A subcommand writes to a temporary folder."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            words = [str(argument) for argument in arguments]
            out = [] if "--out" in words or words[-1] == "--help" else ["--out", folder]
            subprocess.run(
                [sys.executable, "-m", "dynamics", *words, *out], check=True, stdout=subprocess.DEVNULL
            )

    return best_time(run, repeats, warm_up)


def show(rows: Iterable[Row]) -> None:
    """Print a Markdown table, a row as soon as it is measured."""
    print("| feature | size | time | peer | peer's time | ratio | note |\n|---|---|---|---|---|---|---|")
    for row in rows:
        peer = (
            " | "
            if row.peer_seconds is None
            else f"{_time(row.peer_seconds)} | {_ratio(row.peer_seconds / row.seconds)}"
        )
        print(
            f"| {row.feature} | {row.size} | {_time(row.seconds)} | {row.peer} | {peer} | {row.note} |",
            flush=True,
        )


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 1.1 else f"{ratio:.2f}×"


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
