"""Train many seeds of one recipe."""

import shutil
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
import xarray as xr

from dynamics.core.checks import MEMORY_SHARE
from dynamics.core.errors import InputError
from dynamics.core.executors import run_cells
from dynamics.core.limits import free_memory
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.files.folder import locked
from dynamics.vision.training.hardware import Place, find_place, using
from dynamics.vision.training.one_run import train_run
from dynamics.vision.training.preparation import prepare
from dynamics.vision.training.ranks import leads, under_torchrun
from dynamics.vision.training.recipe import Recipe, read_recipe
from dynamics.vision.training.results import join_runs
from dynamics.vision.training.study import Study


def train(
    recipe: Recipe | PathLike | Mapping[str, Any] | None = None,
    *,
    out: PathLike,
    data: Any = None,
    triples: Any = None,
    runs: int | None = None,
    steps: int | None = None,
    probe_every: int | None = None,
    device: str | None = None,
    executor: Any = None,
) -> xr.Dataset:
    """Train a population of networks, probe them as they learn, and train Matching Nets on top.

    The same call resumes an interrupted one. On a CPU, run k has the same numbers whatever `runs`,
    the executor or the interruptions.

    Parameters
    ----------
    recipe
        A TOML file, a dictionary of the same form, or a `Recipe`. The default needs no data.
    out
        The folder for checkpoints. One that holds a different recipe is refused.
    data, triples, runs, steps, probe_every
        Replace the recipe's values. `data` is a folder or zip archive, or a list of them. `triples` is
        a path, a `Triples` or "novel", or a list of them.
    device
        "cpu" or "cuda". By default CUDA, if there is a GPU.
    executor
        From `concurrent.futures` or submitit; it gets one job for each seed. Without one, seeds run
        side by side on torch's share of the cores, or one after another on a GPU.

    Returns
    -------
    xarray.Dataset
        ``shape_bias(run, epoch, probe_set, layer)`` and the ``margin`` of each triple; ``accuracy``,
        ``loss`` and ``one_shot_accuracy`` over (run, epoch); and ``matching_shape_bias`` and
        ``matching_one_shot_accuracy``. An epoch is one update, and the coordinate ``passes`` counts
        passes through the training images.
    """
    if not isinstance(recipe, Recipe):
        recipe = Recipe() if recipe is None else read_recipe(recipe)
    study = Study(Path(out).expanduser().absolute(), recipe.changed(data, runs, steps, probe_every))
    if triples is None:
        triples = study.recipe.probe.triples
    sources = list(triples) if isinstance(triples, list | tuple) else [triples]
    if not sources:
        raise InputError("triples must name at least one set.")
    if executor is not None and under_torchrun():
        raise InputError(
            "Use torchrun to spread one model over GPUs, or an executor to spread seeds; not both."
        )
    with locked(study.folder) if leads() else nullcontext():
        return _train(study, sources, device, executor)


def _train(study: Study, sources: list[Any], device: str | None, executor: Any) -> xr.Dataset:
    # With an executor, the device is the workers' affair.
    place = find_place("cpu" if executor is not None else device)
    needed = prepare(study, sources, place) if place.rank == 0 else 0
    place.wait()
    cells = {f"run {run}": (study, run, device) for run in range(study.recipe.runs)}
    with using(place, torch.get_num_threads()):  # undoes whatever seeds in threads leave set
        if executor is not None:
            found = list(run_cells(train_run, cells, executor, description="Training").values())
        else:
            found = _train_here(study, cells, place, needed)
    if place.rank == 0:
        shutil.rmtree(study.cache, ignore_errors=True)
    return join_runs(study, found)


def _train_here(
    study: Study, cells: dict[str, tuple[Any, ...]], place: Place, needed: int
) -> list[xr.Dataset]:
    recipe, stop = study.recipe, threading.Event()
    steps = recipe.training.steps + recipe.matching.nets * recipe.matching.steps
    left = sum(not study.finished(run) for run in range(recipe.runs))
    with progress(left * steps, "Training") as advance:

        def step(n: int = 1) -> None:
            if stop.is_set():
                raise KeyboardInterrupt
            advance(0 if place.rank else n)

        cells = {name: (*arguments, step) for name, arguments in cells.items()}
        if place.world > 1:  # the processes must fail together, or the others would wait for ever
            return [train_run(*arguments) for arguments in cells.values()]
        room = int(MEMORY_SHARE * free_memory()) // needed
        workers = min(left, room, torch.get_num_threads() // recipe.training.threads)
        if workers < 2 or place.device.type != "cpu":
            return list(run_cells(train_run, cells).values())
        # torch releases the interpreter lock, and threads cannot outlive a kill as processes would.
        with ThreadPoolExecutor(workers) as pool:
            try:
                return list(run_cells(train_run, cells, pool).values())
            finally:
                stop.set()
