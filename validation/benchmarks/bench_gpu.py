"""Time the CUDA paths beside plain mixed-precision loops. It needs no network and no data.

python validation/benchmarks/bench_gpu.py --out out/gpu.md
"""

import argparse
import io
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from bench_training import CORES, RECIPES, WORKER, decoding_rows, finish, matching_row, per_step
from timing import Row, best_time, show
from torch import nn

from dynamics import vision
from dynamics.vision.folders import find_images
from dynamics.vision.models.architectures import build
from dynamics.vision.training.hardware import using
from dynamics.vision.training.image_set import ImageSet
from dynamics.vision.training.trainer import Trainer, naming_loss

DEVICE, CLASSES = WORKER.device, 882


def plain_steps(recipe: vision.Recipe) -> Iterator[None]:
    """The usual loop under autocast, a replica at a time. Its images are on the GPU already, and are not distorted."""
    size, training = recipe.model.size, recipe.training
    options = dict(recipe.model.options) | ({"aux_logits": True} if training.auxiliary else {})
    model = build(recipe.model.architecture, CLASSES, size, options).to(
        DEVICE, memory_format=torch.channels_last
    )
    each = training.replica_batch or training.batch
    images = torch.randn(each, 3, size, size, device=DEVICE).contiguous(memory_format=torch.channels_last)
    names = torch.randint(CLASSES, (each, 1), device=DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    scaler = torch.GradScaler(DEVICE.type, enabled=WORKER.dtype("mixed") == torch.float16)
    while True:
        for _ in range(training.batch // each):
            with WORKER.autocast("mixed"):
                outputs = model(images)
            scaler.scale(naming_loss(outputs, names, [CLASSES], training)).backward()
        if training.clip:
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(model.parameters(), training.clip)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        yield


def step_rows(recipe: vision.Recipe, count: int, jpegs: Path | None = None) -> Iterator[Row]:
    batch, side = recipe.training.batch, recipe.stored_size
    pixels = torch.randint(256, (batch, 3, side, side), dtype=torch.uint8)
    host = ImageSet(
        np.arange(batch)[:, None] % CLASSES, np.zeros(batch), [CLASSES], [1.0], [], side, [], pixels
    )
    sources = {"images on the GPU": host.on(DEVICE), "images copied ahead": host}
    if jpegs:
        files = (find_images([jpegs]) * batch)[:batch]
        sources[f"JPEGs decoded on {CORES} cores"] = replace(host, pixels=None, files=files)
    with using(WORKER, CORES):
        plain = per_step(plain_steps(recipe), count)
        for name, images in sources.items():
            trainer = Trainer(recipe, images, 0, WORKER)
            seconds, together = per_step(trainer.steps(), count), trainer.together
            del trainer
            size = f"{recipe.model.architecture}, {batch:,} images of {recipe.model.size} px"
            note = (
                f"{batch / seconds:,.0f} images/s; {seconds * recipe.training.steps / 3600:.2g} h for a seed"
            )
            note += f"; up to {together} replicas together" * (together > 1)
            yield Row(f"training step, {name}", size, seconds, "mixed-precision loop", plain, note)


def probe_row(architecture: str, size: int, count: int) -> Row:
    model, triples = build(architecture, 1000, size, {}).to(DEVICE).eval(), vision.novel_triples(count)
    model.apply(lambda layer: layer.train() if isinstance(layer, nn.BatchNorm2d) else None)
    with torch.no_grad():
        for _ in range(30):  # real statistics, without which an untrained Inception overflows
            model(triples.pixels(size)[:8].to(DEVICE) / 127.5 - 1)
    model.eval()

    @torch.no_grad()
    def plain() -> None:
        with WORKER.autocast("mixed"):
            for batch in triples.pixels(size).split(128):
                model.forward_features(batch.to(DEVICE) / 127.5 - 1).mean((2, 3)).cpu()
        finish()

    seconds = best_time(lambda: vision.shape_bias(model, triples, device=DEVICE), 2)
    return Row(
        "shape bias", f"{architecture}, {count} triples", seconds, "mixed-precision loop", best_time(plain, 2)
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from decoding_rows(Path(scratch))
        yield from step_rows(vision.read_recipe(RECIPES / "tiny_imagenet.toml"), 50)
        yield from step_rows(vision.read_recipe(RECIPES / "imagenet.toml"), 2, Path(scratch))
    yield matching_row("imagenet.toml", 2048, count=20)
    yield probe_row("inception_v3", 299, 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, help="a Markdown file for the table")
    options = parser.parse_args()
    if DEVICE.type != "cuda":
        print("Skipped: torch sees no CUDA GPU.")
        return
    found: list[Row] = []
    heading = f"{torch.cuda.get_device_name(DEVICE)}, {CORES} cores, torch {torch.__version__}\n"
    print(heading)
    try:
        show(found.append(row) or row for row in rows())
    finally:  # time on a GPU is scarce, so the rows so far are kept whatever happens
        if options.out:
            with redirect_stdout(table := io.StringIO()):
                show(found)
            options.out.parent.mkdir(parents=True, exist_ok=True)
            options.out.write_text(f"{heading}\n{table.getvalue()}", encoding="utf-8")


if __name__ == "__main__":
    main()
