"""Independent cells of work, run here or by an executor, and stored as each ends."""

import dataclasses
import hashlib
import json
import math
import multiprocessing
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from dynamics import __version__

from . import slurm
from .errors import CellError, InputError, listing
from .paths import PathLike, safe_name
from .progress import progress
from .storage import load, save


def run_cells(
    function: Callable[..., xr.Dataset],
    cells: Mapping[str, tuple[Any, ...]],
    executor: Any = None,
    store: PathLike | None = None,
    description: str = "Running",
) -> dict[str, xr.Dataset]:
    """Return ``function(*arguments)`` for each named cell.

    `executor` is one of `concurrent.futures` or submitit. The worker itself writes each result to the
    folder `store`, so it survives the caller. A file's name holds a digest of the cell's arguments, so
    a stored cell is used again only for the same work. Every cell is tried before a failure is raised.
    """
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must come from concurrent.futures or submitit, not be {executor!r}.")
    paths = {
        name: None if store is None else _cell_path(store, name, function, arguments)
        for name, arguments in cells.items()
    }
    finished = {name: load(path) for name, path in paths.items() if path and path.exists()}
    work = {
        name: partial(_run_cell, function, cells[name], paths[name]) for name in cells if name not in finished
    }
    names, on_slurm = list(work), slurm.on_slurm(executor)
    size = math.ceil(len(names) / slurm.most_jobs()) if on_slurm and names else 1
    bundles = [
        {name: work[name] for name in names[first : first + size]} for first in range(0, len(names), size)
    ]
    jobs = []
    if executor is not None and work:
        # Within batch(), submitit makes one Slurm array of all the jobs.
        with getattr(executor, "batch", nullcontext)():
            jobs = [executor.submit(_Bundle(bundle)) for bundle in bundles]
    failed: dict[str, Exception] = {}
    try:
        with progress(len(work), description) as advance:
            for place, bundle in enumerate(bundles):
                try:
                    if on_slurm:
                        slurm.wait_for(jobs[place])
                    outcomes = jobs[place].result() if jobs else _Bundle(bundle)()
                except Exception as error:
                    outcomes = dict.fromkeys(bundle, error)
                for name, outcome in outcomes.items():
                    if isinstance(outcome, Exception):
                        failed[name] = outcome
                    else:
                        finished[name] = outcome
                advance(len(bundle))
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel()
        raise
    if failed:
        raise _failure(failed, finished, store)
    return {name: finished[name] for name in cells}


@dataclasses.dataclass
class _Bundle:
    """The cells of one job. Calling it gives each one's result or error."""

    calls: Mapping[str, Callable[[], xr.Dataset]]

    def __call__(self) -> dict[str, xr.Dataset | Exception]:
        outcomes: dict[str, xr.Dataset | Exception] = {}
        for name, call in self.calls.items():
            try:
                outcomes[name] = _in_new_thread(call) if multiprocessing.parent_process() else call()
            except Exception as error:
                outcomes[name] = error
        return outcomes

    def checkpoint(self) -> Any:
        """submitit calls this when a job reaches its time limit, and requeues what it returns."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _in_new_thread(call: Callable[[], xr.Dataset]) -> xr.Dataset:
    """A forked process would wait for ever for its parent's OpenMP threads. A new thread starts its own."""
    outcome: Future[xr.Dataset] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


def _failure(
    failed: dict[str, Exception], finished: dict[str, xr.Dataset], store: PathLike | None
) -> Exception:
    first = next(iter(failed.values()))
    if isinstance(first, InputError | OSError) and not finished:
        return first
    kept = (
        "Any others have finished."
        if store is None
        else f"The others are stored in {store}: run again to do only what is missing."
    )
    error = CellError(
        f"{len(failed)} of {len(failed) + len(finished)} cells failed ({listing(failed)}). {kept} "
        f"The first error was {type(first).__name__}: {first}"
    )
    error.finished, error.failed, error.__cause__ = finished, failed, first
    return error


def _run_cell(
    function: Callable[..., xr.Dataset], arguments: tuple[Any, ...], path: Path | None
) -> xr.Dataset:
    if path is not None and path.exists():  # from before the job was requeued
        return load(path)
    result = function(*arguments)
    if path is not None:
        save(result, path, overwrite=True)
    return result


def _cell_path(store: PathLike, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Path:
    digest = fingerprint([__version__, name, function, arguments])
    return Path(store).expanduser().absolute() / f"{safe_name(name)}-{digest}.nc"


def fingerprint(value: Any) -> str:
    """A digest of settings and arrays that is the same in every process."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "OUT" or not value.ndim:
            return value.tolist()
        return [value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, xr.Dataset | xr.DataArray):
        return value.to_dict(data="array")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    return getattr(value, "__qualname__", None) or repr(value)
