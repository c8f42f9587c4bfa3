"""Train one seed to its end, from wherever an earlier attempt stopped."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

import filelock
import torch
import xarray as xr
from torch import nn

from dynamics.core.errors import InputError
from dynamics.vision.training.checkpoints import read_tensors, write_tensors
from dynamics.vision.training.evaluator import Evaluator
from dynamics.vision.training.hardware import Worker, find_worker, using
from dynamics.vision.training.image_set import ImageSet
from dynamics.vision.training.matching_run import train_matching_nets
from dynamics.vision.training.probe_sets import ProbeSets
from dynamics.vision.training.results import read_run
from dynamics.vision.training.study import Study
from dynamics.vision.training.trainer import WEIGHTS, Trainer

SAVE_SECONDS = 120  # the most training that an interruption can cost


def train_run(
    study: Study, run: int, device: str | None = None, advance: Callable[..., None] = lambda n=1: None
) -> xr.Dataset:
    """Train the network of seed `run` and then its Matching Nets. Under torchrun, rank 0 writes."""
    worker = find_worker(device)
    with using(worker, study.recipe.training.threads), _alone(study, run, worker):
        trained, finished = study.first_missing(run) is None, study.finished(run)
        worker.wait()
        if not finished:
            images = ImageSet.open(study.cache).on(worker.device)
            evaluator = Evaluator(study.recipe, images, ProbeSets.open(study.cache / "triples"), worker)
            if not trained and worker.rank == 0:
                study.features(run).unlink(missing_ok=True)
            if not trained and study.recipe.training.steps:
                _train_network(
                    study, Trainer(study.recipe, images, run, worker, study.blueprint()), evaluator, advance
                )
            elif not trained and worker.rank == 0:
                model = study.blueprint().network(_outputs(study, images), study.recipe.seed, WEIGHTS, run)
                _record(study, model.to(worker.device).eval(), run, 0, evaluator)
            if worker.rank == 0:
                (study.run_folder(run) / "resume.state").unlink(missing_ok=True)
                train_matching_nets(study, run, evaluator, advance)
        worker.wait()
    return read_run(study, run)


def _train_network(
    study: Study, trainer: Trainer, evaluator: Evaluator, advance: Callable[..., None]
) -> None:
    state, writes = study.run_folder(trainer.run) / "resume.state", trainer.worker.rank == 0
    resumes = state.exists() and read_tensors(state)[0]["step"] < (study.first_missing(trainer.run) or 0)
    trainer.worker.wait()
    if resumes:
        trainer.restore(state)
        advance(trainer.step)
    elif writes:
        _record(study, trainer.snapshot(), trainer.run, 0, evaluator)
    probed, saved = set(study.recipe.probed_steps), time.monotonic()
    for step in trainer.steps():
        if writes and step in probed:
            _record(study, trainer.snapshot(), trainer.run, step, evaluator)
        due = step in probed or time.monotonic() - saved > SAVE_SECONDS
        if writes and due and step < study.recipe.training.steps:
            trainer.save(state)
            saved = time.monotonic()
        advance()


def _outputs(study: Study, images: ImageSet) -> int | None:
    """A pretrained network that takes no steps keeps its own classifier."""
    return None if study.recipe.model.pretrained and not study.recipe.training.steps else sum(images.values)


def _record(study: Study, model: nn.Module, run: int, step: int, evaluator: Evaluator) -> None:
    """Probe the network. The weights and what was measured on them go in one file, so they cannot disagree."""
    recipe, images, worker, config = (
        study.recipe,
        evaluator.images,
        evaluator.worker,
        vars(model)["pretrained_cfg"],
    )
    measures, margins = evaluator.evaluate(model)
    if recipe.training.steps and not math.isfinite(measures["loss"]):
        raise InputError(
            f"Run {run} diverged by step {step}. Lower training.learning_rate or set training.clip, "
            "and use a new folder."
            if step
            else "The network's outputs are NaN or infinite before any training. Check its starting weights."
        )
    notes = {
        "model": asdict(recipe.model) | {"weights": None, "mean": config["mean"], "std": config["std"]},
        "own_model": study.make_model is not None,
        "outputs": _outputs(study, images) or int(vars(model)["num_classes"]),
        "classes": images.classes[: images.values[0]] if recipe.training.steps else [],
        "recorded": {"run": run, "epoch": step, **measures},
        "computed_in": str(worker.dtype(recipe.training.precision)).removeprefix("torch."),
        "device": worker.device.type,
    }
    groups = {"model": model.state_dict(), "probe": {"margin": torch.tensor(margins, dtype=torch.float32)}}
    write_tensors(study.checkpoint(run, step), groups, notes)


@contextmanager
def _alone(study: Study, run: int, worker: Worker) -> Iterator[None]:
    """Keep other processes off this run. The system drops the lock when its holder dies."""
    if worker.rank:
        yield
        return
    folder = study.run_folder(run)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another process is training run {run} in {study.folder}. --report-only shows its results so far."
        ) from None
    with lock:
        for leftover in folder.glob(".partial-*"):
            leftover.unlink()
        yield
