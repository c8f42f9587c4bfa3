"""Train many seeds of one recipe."""

import os
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import xarray as xr

from dynamics.core.checks import MEMORY_SHARE
from dynamics.core.errors import InputError
from dynamics.core.executors import run_cells
from dynamics.core.limits import cores, free_memory
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.files.folder import locked
from dynamics.vision.stimuli.triples import Triples
from dynamics.vision.training.blueprint import MakeModel
from dynamics.vision.training.checkpoints import starting_weights
from dynamics.vision.training.datasets import Labelled
from dynamics.vision.training.hardware import Worker, find_worker, using
from dynamics.vision.training.one_run import train_run
from dynamics.vision.training.preparation import prepare
from dynamics.vision.training.ranks import leads, under_torchrun
from dynamics.vision.training.recipe import Recipe, read_recipe
from dynamics.vision.training.results import join_runs
from dynamics.vision.training.study import Study


def train(
    recipe: Recipe | PathLike | Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    model: MakeModel | None = None,
    weights: PathLike | Mapping[str, torch.Tensor] | None = None,
    data: PathLike | Sequence[PathLike] | Labelled | Mapping[str, Labelled] | None = None,
    triples: PathLike | Triples | Sequence[PathLike | Triples] | None = None,
    runs: int | None = None,
    steps: int | None = None,
    probe_every: int | None = None,
    device: str | None = None,
    executor: Executor | None = None,
) -> xr.Dataset:
    """Train a population of networks, probe them as they learn, and train Matching Nets on top.

    The same call resumes an interrupted one. On a CPU, run k has the same numbers whatever `runs`,
    the executor or the interruptions.

    Parameters
    ----------
    recipe
        A TOML file, a dictionary of the same form, or a `Recipe`. The default needs no data.
    out
        The folder for checkpoints. One that holds a different recipe is refused. With none, no checkpoint is
        kept and nothing can be resumed.
    model
        A function that returns a new `nn.Module`, and may take the number of classes. It is called under each
        run's seed. Its images have ``model.size`` pixels and are normalised by ``model.mean`` and ``model.std``.
    weights
        What every run starts from: a state dict, or its file.
    data
        A folder or archive, or a list of them. Or a torch Dataset of (image, label), or a dictionary of them
        with the keys "train" and, if wanted, "val" and "held_out".
    triples, runs, steps, probe_every
        Replace the recipe's values. `triples` is a path, a `Triples` or "novel", or a list of them.
    device
        "cpu", "cuda" or "mps". By default CUDA, if there is a GPU.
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

    Examples
    --------
    >>> from torch import nn
    >>> def make_model(classes):
    ...     return nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(128, classes))
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16}, "matching": {"nets": 0}}
    >>> triples = vision.novel_triples(4, pixels=16)
    >>> vision.train(small, model=make_model, triples=triples, runs=2, steps=2)["accuracy"].dims
    ('run', 'epoch')
    """
    if not isinstance(recipe, Recipe):
        recipe = Recipe() if recipe is None else read_recipe(recipe)
    paths = data if isinstance(data, list | tuple) else [data]
    dataset: Any = None if all(isinstance(one, str | os.PathLike) for one in paths) else data
    recipe = recipe.changed(data if dataset is None else None, runs, steps, probe_every)
    if dataset is not None:
        recipe = replace(recipe, data=replace(recipe.data, path=()))
    if model is not None:
        recipe = _with_own_model(recipe, model)
    if weights is not None and recipe.model.pretrained:
        raise InputError("Give model.pretrained or weights, not both.")
    source = recipe.model.weights if weights is None else weights
    start = None
    if source is not None:
        start, settings = starting_weights(source, recipe.model)
        recipe = replace(recipe, model=settings)
    if not recipe.training.steps and model is None and start is None and not recipe.model.pretrained:
        raise InputError(
            "training.steps must be at least 1, unless model.pretrained or model.weights is set."
        )
    if triples is None:
        triples = recipe.probe.triples
    sources = list(triples) if isinstance(triples, list | tuple) else [triples]
    if not sources:
        raise InputError("triples must name at least one set.")
    if executor is not None and under_torchrun():
        raise InputError(
            "Use torchrun to spread one model over GPUs, or an executor to spread seeds; not both."
        )
    if out is None and (executor is not None or under_torchrun()):
        raise InputError("Several processes need a folder that they all can see: give out.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        study = Study(folder.expanduser().absolute(), recipe, model)
        if leads():
            stack.enter_context(locked(study.folder))
        return _train(study, sources, dataset, start, device, executor)


def _with_own_model(recipe: Recipe, make: MakeModel) -> Recipe:
    if isinstance(make, torch.nn.Module) or not callable(make):
        raise InputError(
            f"model must be a function that makes a new network for each seed, not a {type(make).__name__}. To start "
            "from one that you have, give model=lambda: network. A timm name goes in model.architecture."
        )
    if recipe.model.pretrained:
        raise InputError(
            "model.pretrained is for a timm name. Load the weights in your function, or give weights."
        )
    name = getattr(make, "__name__", "").strip("<>").replace("lambda", "") or "own model"
    return replace(recipe, model=replace(recipe.model, architecture=name, options=()))


def _train(
    study: Study,
    sources: list[Any],
    dataset: Labelled | Mapping[str, Labelled] | None,
    weights: Mapping[str, torch.Tensor] | None,
    device: str | None,
    executor: Executor | None,
) -> xr.Dataset:
    # With an executor, the device is the workers' affair.
    worker = find_worker("cpu" if executor is not None else device)
    cells = {f"run {run}": (study, run, device) for run in range(study.recipe.runs)}
    with using(worker, torch.get_num_threads()):  # undoes whatever seeds in threads leave set
        needed = prepare(study, sources, worker, dataset, weights) if worker.rank == 0 else 0
        worker.wait()
        if executor is not None:
            found = list(run_cells(train_run, cells, executor, description="Training").values())
        else:
            found = _train_here(study, cells, worker, needed)
    if worker.rank == 0:
        shutil.rmtree(study.cache, ignore_errors=True)
    return join_runs(study, found)


def _train_here(
    study: Study, cells: dict[str, tuple[Any, ...]], worker: Worker, needed: int
) -> list[xr.Dataset]:
    recipe, stop = study.recipe, threading.Event()
    steps = recipe.training.steps + recipe.matching.nets * recipe.matching.steps
    left = sum(not study.finished(run) for run in range(recipe.runs))
    with progress(left * steps, "Training") as advance:

        def step(n: int = 1) -> None:
            if stop.is_set():
                raise KeyboardInterrupt
            advance(0 if worker.rank else n)

        cells = {name: (*arguments, step) for name, arguments in cells.items()}
        if worker.world > 1:  # the processes must fail together, or the others would wait for ever
            return [train_run(*arguments) for arguments in cells.values()]
        room = int(MEMORY_SHARE * free_memory()) // needed
        workers = min(left, room, min(torch.get_num_threads(), cores()) // recipe.training.threads)
        if workers < 2 or worker.device.type != "cpu":
            return list(run_cells(train_run, cells).values())
        # torch releases the interpreter lock, and threads cannot outlive a kill as processes would.
        with ThreadPoolExecutor(workers) as pool:
            try:
                return list(run_cells(train_run, cells, pool).values())
            finally:
                stop.set()
