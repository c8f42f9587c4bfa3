"""Train one seed to its end, from wherever an earlier attempt stopped."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

import filelock
import torch
import xarray as xr

from dynamics.core.errors import InputError
from dynamics.vision.training.checkpoints import read_tensors, write_tensors
from dynamics.vision.training.examiner import Examiner
from dynamics.vision.training.hardware import Place, find_place, using
from dynamics.vision.training.image_set import ImageSet
from dynamics.vision.training.learner import Learner
from dynamics.vision.training.matching_run import train_matching_nets
from dynamics.vision.training.probe_sets import ProbeSets
from dynamics.vision.training.results import read_run
from dynamics.vision.training.study import Study

SAVE_SECONDS = 120  # the most training that an interruption can cost


def train_run(
    study: Study, run: int, device: str | None = None, advance: Callable[..., None] = lambda n=1: None
) -> xr.Dataset:
    """Train the network of seed `run` and then its Matching Nets. Under torchrun, rank 0 writes."""
    place = find_place(device)
    with using(place, study.recipe.training.threads), _alone(study, run, place):
        trained, finished = study.first_missing(run) is None, study.finished(run)
        place.wait()
        if not finished:
            images = ImageSet.open(study.cache).on(place.device)
            examiner = Examiner(study.recipe, images, ProbeSets.open(study.cache / "triples"), place)
            if not trained:
                _train_network(study, Learner(study.recipe, images, run, place), examiner, advance)
            if place.rank == 0:
                (study.run_folder(run) / "resume.state").unlink(missing_ok=True)
                train_matching_nets(study, run, examiner, advance)
        place.wait()
    return read_run(study, run)


def _train_network(study: Study, learner: Learner, examiner: Examiner, advance: Callable[..., None]) -> None:
    state, writes = study.run_folder(learner.run) / "resume.state", learner.place.rank == 0
    resumes = state.exists() and read_tensors(state)[0]["step"] < (study.first_missing(learner.run) or 0)
    learner.place.wait()
    if resumes:
        learner.restore(state)
        advance(learner.step)
    elif writes:
        _record(study, learner, examiner)
    probed, saved = set(study.recipe.probed_steps), time.monotonic()
    for step in learner.steps():
        if writes and step in probed:
            _record(study, learner, examiner)
        due = step in probed or time.monotonic() - saved > SAVE_SECONDS
        if writes and due and step < study.recipe.training.steps:
            learner.save(state)
            saved = time.monotonic()
        advance()


def _record(study: Study, learner: Learner, examiner: Examiner) -> None:
    """Probe the network. The weights and what was measured on them go in one file, so they cannot disagree."""
    model, images = learner.snapshot(), examiner.images
    measures, margins = examiner.examine(model)
    if not math.isfinite(measures["loss"]):
        raise InputError(
            f"Run {learner.run} diverged by step {learner.step}. "
            "Lower training.learning_rate or set training.clip, and use a new folder."
        )
    notes = {
        "model": asdict(study.recipe.model),
        "outputs": sum(images.values),
        "classes": images.classes[: images.values[0]],
        "recorded": {"run": learner.run, "epoch": learner.step, **measures},
        "computed_in": str(learner.place.dtype(study.recipe.training.precision)).removeprefix("torch."),
        "device": learner.place.device.type,
    }
    groups = {"model": model.state_dict(), "probe": {"margin": torch.tensor(margins, dtype=torch.float32)}}
    write_tensors(study.checkpoint(learner.run, learner.step), groups, notes)


@contextmanager
def _alone(study: Study, run: int, place: Place) -> Iterator[None]:
    """Keep other processes off this run. The system drops the lock when its holder dies."""
    if place.rank:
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
