"""Check a recipe against its data and its folder, and decode the images, before any seed starts."""

import shutil
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import torch
from torch import Tensor, nn

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError
from dynamics.core.executors import fingerprint
from dynamics.vision.training.blueprint import Blueprint, Inputs
from dynamics.vision.training.checkpoints import write_tensors
from dynamics.vision.training.datasets import Labelled, read_datasets
from dynamics.vision.training.episodes import EpisodeSampler
from dynamics.vision.training.evaluator import Evaluator
from dynamics.vision.training.hardware import Worker, private_stream
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION, ImageSet
from dynamics.vision.training.naming_set import HELD_OUT_IMAGES, naming_set
from dynamics.vision.training.probe_sets import ProbeSets
from dynamics.vision.training.recipe import Recipe
from dynamics.vision.training.replicas import saved_activations
from dynamics.vision.training.splits import assign_roles, split_images
from dynamics.vision.training.study import Study
from dynamics.vision.training.trainer import WEIGHTS


def prepare(
    study: Study,
    triples: Sequence[Any],
    worker: Worker,
    dataset: Labelled | Mapping[str, Labelled] | None,
    weights: Mapping[str, Tensor] | None,
) -> int:
    """Make the folder ready for `train_run`, and return about how many bytes one seed needs."""
    recipe = study.recipe
    study.begun()
    _check_sizes(recipe)
    probes = ProbeSets.decode(triples, recipe.model.size)
    margins = recipe.runs * len(recipe.probed_steps) * len(recipe.probe.layers) * len(probes.index)
    fits_in_memory(24 * margins, "the record of every triple", "Probe less often, or with fewer triples.")
    images, blueprint = (
        _images(recipe, dataset),
        Blueprint(recipe.model, study.make_model, weights, not recipe.training.steps),
    )
    outputs = None if recipe.model.pretrained and not recipe.training.steps else sum(images.values)
    model = blueprint.network(outputs, recipe.seed, WEIGHTS, 0)
    digests = blueprint.digests(model)
    per_image, fixed = _rehearse(recipe, blueprint, model, probes, sum(images.values))
    facts: dict[str, Any] = _facts(recipe, images, probes, worker) | {
        "data_set": "a torch Dataset"
        if dataset is not None
        else ", ".join(recipe.data.path) or "the generated naming set",
        "starting_weights": "pretrained" if recipe.model.pretrained else "given" if weights else None,
        **{f"pixel_{key}": vars(model)["pretrained_cfg"][key] for key in ("mean", "std")},
    }
    piece = min(recipe.training.replica_batch or facts["batch"], facts["batch"] // worker.world)
    if worker.device.type == "cpu":
        fits_in_memory(
            fixed + piece * per_image,
            "one training step",
            "Lower training.replica_batch or matching.episodes.",
        )
    decode = not images.files or len(images.files) * 3 * images.size**2 <= recipe.data.memory_gb * 1e9
    digests |= {
        "triples": fingerprint([probes.pixels.numpy(), probes.index]),
        "image names": fingerprint(
            [[(f.label, PurePosixPath(f.name).name) for f in images.files], images.roles]
        ),
        # A set too large to decode is too large to read twice, and a broken image in it must be replaceable.
        "images": fingerprint([zlib.crc32(file.content()) for file in images.files]) if decode else None,
    }
    if dataset is not None and images.pixels is not None:
        digests["images"] = fingerprint(
            [zlib.crc32(images.pixels.numpy().data), images.labels, images.classes]
        )

    begun = study.begun()
    for name, before in study.notes()["digests"].items() if begun else ():
        if before and digests.get(name) and before != digests[name]:
            study.refuse(f"the {name} are not the same")
    if not begun and study.cache.exists():
        shutil.rmtree(study.cache)
    if not all(map(study.finished, range(recipe.runs))):
        for leftover in study.cache.glob(".partial-*"):
            leftover.unlink()
        images.store(study.cache, decode)
        probes.store(study.cache / "triples")
        if weights is not None:
            write_tensors(study.cache / "weights", {"model": weights}, {})
    if not begun:
        study.begin(
            {
                "digests": digests,
                "facts": facts,
                "probe_sets": probes.sizes,
                "objects": probes.objects.tolist(),
            }
        )
    return fixed + piece * per_image


def _images(recipe: Recipe, dataset: Labelled | Mapping[str, Labelled] | None) -> ImageSet:
    if dataset is not None:
        labels, splits, pixels = read_datasets(dataset, recipe)
        return replace(
            assign_roles(labels, splits, recipe.data, recipe.stored_size, recipe.seed), pixels=pixels
        )
    if recipe.data.path:
        return split_images(recipe.data, recipe.stored_size, recipe.seed)
    return naming_set(recipe.naming, recipe.stored_size, recipe.seed)


def _check_sizes(recipe: Recipe) -> None:
    if recipe.stored_size > 2048:
        raise InputError(
            f"model.size and data.size must be at most 2,048 pixels, not {recipe.stored_size:,}."
        )
    if recipe.matching.nets and recipe.matching.images_per_class <= recipe.matching.shots:
        raise InputError("matching.images_per_class must be above matching.shots.")
    if not recipe.data.path:
        naming = recipe.naming
        count = max(naming.images, naming.shapes, naming.colours) + HELD_OUT_IMAGES * naming.held_out
        fits_in_memory(count * (3 * recipe.stored_size**2 + 2000), "the naming set")


def _rehearse(
    recipe: Recipe, blueprint: Blueprint, model: nn.Module, probes: ProbeSets, outputs: int
) -> tuple[int, int]:
    """Try the network and its layers on two images. Return the bytes it needs per image, and besides."""
    size, cpu, activations = recipe.model.size, torch.device("cpu"), 0
    images = Inputs(model, cpu)(torch.zeros(2, 3, size, size))
    weights = sum(weight.nbytes for weight in model.parameters())
    try:
        with private_stream(0), torch.no_grad():
            logits = model.eval()(images)
        if recipe.training.steps:
            trained = blueprint.network(outputs, 0, auxiliary=True) if recipe.training.auxiliary else model
            activations = max(saved_activations(trained.train(), images)[0] - weights, 0)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{recipe.model.architecture} cannot train on {size}-pixel images: {error} Set model.size to what it takes."
        ) from None
    if recipe.training.steps and getattr(logits, "shape", None) != (2, outputs):
        raise InputError(
            f"The model must give a tensor of {outputs} logits for each image, one for each class that is trained "
            f"on, and for two images it gave {getattr(logits, 'shape', type(logits).__name__)}. Let the function "
            "take the number of classes."
        )
    layers = list(dict.fromkeys(["pooled", *recipe.probe.layers]))
    features = replace(probes, pixels=probes.pixels[:1]).embed(model, layers, cpu)
    # A Matching Net has 28 d² weights, and keeps about 20 d numbers for each item and read of a step.
    matching, d = recipe.matching, features["pooled"].shape[1]
    items = matching.episodes * matching.ways * (matching.shots + matching.reads)
    on_top = 4 * d * (5 * 28 * d + 20 * items) if matching.nets else 0
    # Weights, gradients, two moments, the average, and copies while saving.
    return activations // 2, 7 * weights + on_top


def _facts(recipe: Recipe, images: ImageSet, probes: ProbeSets, worker: Worker) -> dict[str, Any]:
    """What the data make of the recipe, for the result's attributes."""
    rows, held = images.rows(TRAINING), images.classes[images.values[0] :]
    batch = min(recipe.training.batch, len(rows))
    if batch < 2 * worker.world:
        raise InputError(
            f"A batch of {batch} is too small for {worker.world} processes: each needs 2 images."
        )
    if recipe.matching.nets and EpisodeSampler(images.labels[rows, 0], 2, recipe.matching.shots).ways < 2:
        raise InputError(
            f"Matching Nets need two classes with {recipe.matching.shots + 1} training images each. "
            "Add images, or set matching.nets = 0."
        )
    return {
        "classes": images.values[0],
        "held_out_classes": held,
        "training_images": len(rows),
        "validation_images": len(images.rows(VALIDATION)),
        "held_out_images": len(images.rows(HELD_OUT)),
        "unused_test_images": images.unused,
        "batch": batch,
        "ways": Evaluator(recipe, images, probes, worker).ways,
        "shots": recipe.matching.shots,
    }
