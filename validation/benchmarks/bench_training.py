"""Training speed beside plain float32 loops, on the same recipes."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timing import Row, best_time, cli_time
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets, transforms

from dynamics import vision
from dynamics.core.limits import cores
from dynamics.vision.folders import find_images
from dynamics.vision.models.architectures import build
from dynamics.vision.training.decoding import decode_into, read_square
from dynamics.vision.training.hardware import find_worker, using
from dynamics.vision.training.image_set import ImageSet
from dynamics.vision.training.matching_run import episodic_steps
from dynamics.vision.training.optimisers import make_optimiser
from dynamics.vision.training.recipe import Matching
from dynamics.vision.training.splits import split_images
from dynamics.vision.training.trainer import Trainer, naming_loss

RECIPES = Path(__file__).parents[2] / "vision"
WORKER = find_worker(None)
CORES = cores()


def finish() -> None:
    if WORKER.device.type == "cuda":
        torch.cuda.synchronize()


def plain_steps(recipe: vision.Recipe, folder: Path, workers: int) -> Iterator[None]:
    """The usual loop: ImageFolder, torchvision's transforms, a DataLoader and float32."""
    size, training = recipe.model.size, recipe.training
    changes = [
        transforms.RandomResizedCrop(size, scale=(recipe.augment.crop, 1)),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(32 / 255, 0.5, 0.5, 0.2),
        transforms.ToTensor(),
        transforms.Normalize(0.5, 0.5),
    ]
    images = datasets.ImageFolder(folder, transforms.Compose(changes))
    options = dict(recipe.model.options) | ({"aux_logits": True} if training.auxiliary else {})
    model = build(recipe.model.architecture, len(images.classes), size, options).to(WORKER.device)
    optimiser, average = make_optimiser(model, training), [p.detach().clone() for p in model.parameters()]
    sampler = RandomSampler(images, replacement=True, num_samples=10**6)
    for batch, labels in DataLoader(
        images,
        training.batch,
        sampler=sampler,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    ):
        outputs, names = model(batch.to(WORKER.device)), labels[:, None].to(WORKER.device)
        optimiser.zero_grad()
        naming_loss(outputs, names, [len(images.classes)], training).backward()
        if training.clip:
            nn.utils.clip_grad_norm_(model.parameters(), training.clip)
        optimiser.step()
        if training.average:
            torch._foreach_lerp_(average, [p.detach() for p in model.parameters()], 1 - training.average)
        yield


def per_step(steps: Iterator, count: int, repeats: int = 2) -> float:
    next(steps)
    return best_time(lambda: (list(islice(steps, count)), finish()), repeats, warm_up=False) / count


def image_rows(name: str, batch: int, folder: Path, count: int, side_by_side: bool) -> Iterator[Row]:
    recipe = vision.read_recipe(RECIPES / name).changed(data=folder / "images")
    recipe = replace(
        recipe, training=replace(recipe.training, batch=batch), data=replace(recipe.data, held_out=0)
    )
    split_images(recipe.data, recipe.stored_size, 0).store(folder / name, decode=True)
    images = ImageSet.open(folder / name).on(WORKER.device)
    plain = min(
        per_step(plain_steps(recipe, folder / "images", workers), count)
        for workers in ({0, 1, CORES} if side_by_side else {0})
    )

    def row(what: str, seconds: float) -> Row:
        size = f"{recipe.model.architecture}, {batch} images of {recipe.model.size} px"
        note = f"{batch / seconds:,.4g} images/s against {batch / plain:,.4g}"
        return Row(f"training step, {what}", size, seconds, "float32 DataLoader loop", plain, note)

    with using(WORKER, CORES):
        yield row(f"one seed on {CORES} threads", per_step(Trainer(recipe, images, 0, WORKER).steps(), count))
    if side_by_side and WORKER.device.type == "cpu":
        seeds = [Trainer(recipe, images, run, WORKER).steps() for run in range(CORES)]

        def advance(steps: Iterator[int]) -> None:
            with using(WORKER, 1):
                list(islice(steps, count))

        with using(WORKER, CORES), ThreadPoolExecutor(CORES) as pool:
            seconds = best_time(lambda: list(pool.map(advance, seeds)), 2) / (count * CORES)
        yield row(f"{CORES} seeds side by side", seconds)


def single_episodes(net: vision.MatchingNet, features: torch.Tensor, per_class: int) -> Iterator[None]:
    """The usual loop: draw one 5-way episode and take one float32 step on it."""
    optimiser, rng = torch.optim.Adam(net.parameters(), 1e-4, fused=True), np.random.default_rng(0)
    labels = torch.arange(5, device=features.device)
    while True:
        classes = rng.choice(len(features) // per_class, 5, replace=False)
        support, query = features[
            np.array([c * per_class + rng.choice(per_class, 2, replace=False) for c in classes]).T
        ]
        optimiser.zero_grad()
        functional.nll_loss(net(support[None], labels[None], query[None], 5)[0], labels).backward()
        optimiser.step()
        yield


def matching_row(name: str, width: int, count: int) -> Row:
    settings: Matching = vision.read_recipe(RECIPES / name).matching
    features, net = torch.rand(200 * 40, width).to(WORKER.device), vision.MatchingNet(width).to(WORKER.device)
    plain = per_step(single_episodes(net, features, 40), 2 * count)
    steps = episodic_steps(net, features, np.arange(len(features)) // 40, settings, np.random.default_rng(0))
    seconds = per_step(steps, count) / settings.episodes
    note = f"{1 / seconds:,.0f} episodes/s against {1 / plain:,.3g}"
    size = f"5-way, {width:,} features, {settings.episodes} at once"
    return Row("Matching Net episode", size, seconds, "loop over single episodes", plain, note)


def decoding_rows(folder: Path) -> Iterator[Row]:
    """JPEGs of ImageNet's usual size and about its bytes, made from generated objects and noise."""
    (folder / "class").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for k, image in enumerate(vision.novel_triples(20).pixels(375)):
        picture = np.array(Image.fromarray(image.permute(1, 2, 0).numpy()).resize((500, 375)))
        noisy = (picture + rng.normal(0, 10, (375, 500, 1))).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / "class" / f"{k}.jpg", quality=93)
    files = find_images([folder]) * 3
    out = np.empty((len(files), 342, 342, 3), np.uint8)

    def pillow(file, size: int) -> np.ndarray:
        with Image.open(file.path) as image:
            return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC))

    def one_by_one(read) -> None:
        for k, file in enumerate(files):
            out[k] = read(file, 342)

    size = (
        f"500 × 375 JPEG of {np.mean([file.path.stat().st_size for file in files]) / 1e3:.0f} kB, to 342 px"
    )
    ways = {"one core": one_by_one, f"{CORES} cores": lambda read: decode_into(out, files, read)}
    for name, way in ways.items():
        ours, theirs = (best_time(partial(way, read)) / len(files) for read in (read_square, pillow))
        yield Row(f"decode an image, {name}", size, ours, "Pillow on as many", theirs)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        with zipfile.ZipFile(Path(os.environ["DYNAMICS_DATA"], "tiny_imagenet", "val.zip")) as archive:
            names = sorted(archive.namelist())
            archive.extractall(small / "images", names[::5])
            archive.extractall(large / "images", names[:500:5])
        yield from decoding_rows(Path(scratch, "jpegs"))
        yield from image_rows("tiny_imagenet.toml", 64, small, count=10, side_by_side=True)
        yield from image_rows("imagenet.toml", 16, large, count=1, side_by_side=False)
    yield matching_row("tiny_imagenet.toml", 256, count=20)
    yield matching_row("imagenet.toml", 2048, count=1)
    yield Row("dynamics train", "the default recipe, with 2 of its 5 seeds", cli_time("train", "--runs", 2))
