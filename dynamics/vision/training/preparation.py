"""Check a recipe against its data and its folder, and decode the images, before any seed starts."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import torch

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError
from dynamics.core.executors import fingerprint
from dynamics.vision.training.episodes import EpisodeSampler
from dynamics.vision.training.examiner import Examiner
from dynamics.vision.training.hardware import Place, private_stream
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION, ImageSet
from dynamics.vision.training.learner import fresh_model
from dynamics.vision.training.naming_set import HELD_OUT_IMAGES, naming_set
from dynamics.vision.training.probe_sets import ProbeSets
from dynamics.vision.training.recipe import Recipe
from dynamics.vision.training.splits import split_images
from dynamics.vision.training.study import Study


def prepare(study: Study, triples: Sequence[Any], place: Place) -> int:
    """Make the folder ready for `train_run`, and return about how many bytes one seed needs."""
    recipe = study.recipe
    study.begun()
    _check_sizes(recipe)
    probes = ProbeSets.decode(triples, recipe.model.size)
    margins = recipe.runs * len(recipe.probed_steps) * len(recipe.probe.layers) * len(probes.index)
    fits_in_memory(24 * margins, "the record of every triple", "Probe less often, or with fewer triples.")
    per_image, fixed = _rehearse(recipe, probes)
    if recipe.data.path:
        images = split_images(recipe.data, recipe.stored_size, recipe.seed)
    else:
        images = naming_set(recipe.naming, recipe.stored_size, recipe.seed)
    facts = _facts(recipe, images, probes, place)
    piece = min(recipe.training.replica_batch or facts["batch"], facts["batch"] // place.world)
    if place.device.type == "cpu":
        fits_in_memory(
            fixed + piece * per_image,
            "one training step",
            "Lower training.replica_batch or matching.episodes.",
        )
    decode = not images.files or len(images.files) * 3 * images.size**2 <= recipe.data.memory_gb * 1e9
    digests = {
        "triples": fingerprint([probes.pixels.numpy(), probes.index]),
        "image names": fingerprint(
            [[(f.label, PurePosixPath(f.name).name) for f in images.files], images.roles]
        ),
        # A set too large to decode is too large to read twice, and a broken image in it must be replaceable.
        "images": fingerprint([file.checksum() for file in images.files]) if decode else None,
    }

    begun = study.begun()
    for name, before in study.notes()["digests"].items() if begun else ():
        if before and digests[name] and before != digests[name]:
            study.refuse(f"the {name} are not the same")
    if not begun and study.cache.exists():
        shutil.rmtree(study.cache)
    if not all(map(study.finished, range(recipe.runs))):
        for leftover in study.cache.glob(".partial-*"):
            leftover.unlink()
        images.store(study.cache, decode)
        probes.store(study.cache / "triples")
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


def _rehearse(recipe: Recipe, probes: ProbeSets) -> tuple[int, int]:
    """Try the network and its layers on two images. Return the bytes it needs per image, and besides."""
    size, saved = recipe.model.size, {}
    model = fresh_model(recipe, 2, 0, auxiliary=False).eval()

    def note(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.data_ptr()] = tensor.nbytes
        return tensor

    try:
        trained = fresh_model(recipe, 2, 0, auxiliary=True) if recipe.training.auxiliary else model
        with (
            private_stream(0),
            torch.enable_grad(),
            torch.autograd.graph.saved_tensors_hooks(note, lambda t: t),
        ):
            trained.train()(torch.zeros(2, 3, size, size))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{recipe.model.architecture} cannot train on {size}-pixel images: {error}"
        ) from None
    layers = list(dict.fromkeys(["pooled", *recipe.probe.layers]))
    features = replace(probes, pixels=probes.pixels[:1]).embed(model, layers, torch.device("cpu"))
    weights = {p.data_ptr(): p.nbytes for p in trained.parameters()}
    activations = sum(n_bytes for pointer, n_bytes in saved.items() if pointer not in weights)
    # A Matching Net has 28 d² weights, and keeps about 20 d numbers for each item and read of a step.
    matching, d = recipe.matching, features["pooled"].shape[1]
    items = matching.episodes * matching.ways * (matching.shots + matching.reads)
    on_top = 4 * d * (3 * 28 * d + 20 * items) if matching.nets else 0
    # Weights, gradients, two moments, the average, and copies while saving.
    return activations // 2, 7 * sum(weights.values()) + on_top


def _facts(recipe: Recipe, images: ImageSet, probes: ProbeSets, place: Place) -> dict[str, Any]:
    """What the data make of the recipe, for the result's attributes."""
    rows, held = images.rows(TRAINING), images.classes[images.values[0] :]
    batch = min(recipe.training.batch, len(rows))
    if batch < 2 * place.world:
        raise InputError(f"A batch of {batch} is too small for {place.world} processes: each needs 2 images.")
    if recipe.matching.nets and EpisodeSampler(images.labels[rows, 0], 2, recipe.matching.shots).ways < 2:
        raise InputError(
            f"Matching Nets need two classes with {recipe.matching.shots + 1} training images each. "
            "Add images, or set matching.nets = 0."
        )
    return {
        "data_set": ", ".join(recipe.data.path) or "the generated naming set",
        "classes": images.values[0],
        "held_out_classes": held,
        "training_images": len(rows),
        "validation_images": len(images.rows(VALIDATION)),
        "held_out_images": len(images.rows(HELD_OUT)),
        "unused_test_images": images.unused,
        "batch": batch,
        "ways": Examiner(recipe, images, probes, place).ways,
        "shots": recipe.matching.shots,
    }
