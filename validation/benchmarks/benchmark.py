"""Time every feature, through Python and the command line, beside its peer, and print the ratios.

    python validation/benchmarks/benchmark.py [PART ...] [--only WORD]

It needs the benchmark extra, DYNAMICS_DATA, and a machine that is doing nothing else.
"""

import argparse
import os
import platform
from importlib import import_module
from multiprocessing import get_context

from llvmlite import binding
from timing import show

PARTS = ("simulation", "options", "theory", "reading", "humans", "probe", "training", "waiting")


def time_part(part: str, only: list[str] | None) -> None:
    rows = import_module(f"bench_{part}").rows
    show(rows(only) if part == "simulation" else rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--only", action="append", help="time just the simulator's cases with this word in their name"
    )
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores ({binding.get_host_cpu_name()}), Python {platform.python_version()}")
    for part in options.parts or PARTS:
        print(f"\n## {part}\n", flush=True)
        # A process for each part, so that no library's threads or caches outlive their own.
        process = get_context("spawn").Process(target=time_part, args=(part, options.only))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The {part} part failed with exit code {process.exitcode}.")


if __name__ == "__main__":
    main()
