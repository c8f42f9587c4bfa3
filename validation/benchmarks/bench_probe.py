"""Probing beside a plain batched float32 timm loop, from image files to decisions, and the recorder's cost."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timing import Row, best_time, cli_time
from torchvision import transforms

from dynamics import vision
from dynamics.vision.models.devices import choose_device

DEVICE = choose_device()


@torch.inference_mode()
def plain_loop(model: torch.nn.Module, files: list[Path], batch: int) -> torch.Tensor:
    config = model.pretrained_cfg
    prepare = transforms.Compose(
        [
            transforms.Resize(config["input_size"][1:], transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        ]
    )
    features = []
    for start in range(0, len(files), batch):
        images = torch.stack(
            [prepare(Image.open(file).convert("RGB")) for file in files[start : start + batch]]
        )
        features.append(model.forward_head(model.forward_features(images.to(DEVICE)), pre_logits=True).cpu())
    return torch.cat(features)


def probe_rows(name: str, model: torch.nn.Module, sets: dict[str, vision.Triples]) -> Iterator[Row]:
    model = model.eval().to(DEVICE)
    for title, triples in sets.items():
        files = list(triples.images)
        batch = min((8, 32), key=lambda batch: best_time(partial(plain_loop, model, files[:32], batch), 1))
        peer = best_time(partial(plain_loop, model, files, batch), 2, warm_up=False)
        for precision in ("auto", "float32") if title.startswith("novel") else ("auto",):
            ours = partial(vision.shape_bias, model, triples, precision=precision)
            note = f"{(ours()['precision'] == 'float32').mean().item():.0%} of triples in float32"
            size = f"{name}, {len(files)} {title}"
            yield Row(
                f"shape_bias, precision {precision}",
                size,
                best_time(ours, 2, warm_up=False),
                "timm loop",
                peer,
                note,
            )


def recorder_row() -> Row:
    images, labels, targets, task = vision.hierarchy_images(per_class=32)
    model = vision.SmallInception(15, width=16)
    optimiser, recorder = (
        torch.optim.SGD(model.parameters(), 0.002),
        vision.ModeRecorder(model, task, (images, labels)),
    )
    start, spent = time.perf_counter(), 0.0
    for batch in torch.randint(len(images), (1000, 32)):
        optimiser.zero_grad()
        (model(images[batch]) - targets[batch]).square().sum(dim=1).mean().backward()
        optimiser.step()
        spent += best_time(recorder.step, 1, warm_up=False)
    share = spent / (time.perf_counter() - start - spent)
    note = f"{share:.1%} of training, {recorder.result().sizes['epoch']} records"
    return Row("ModeRecorder", "small Inception, 1,000 steps", spent, note=note)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        novel = vision.novel_triples(seed=1)
        files = [Path(folder, f"{number}.png") for number in range(len(novel.images))]
        for image, file in zip(novel.images, files, strict=True):
            image.save(file)
        sets = {
            "novel objects": vision.Triples(files, np.array(novel.index)),
            "artist objects": vision.read_triples(Path(os.environ["DYNAMICS_DATA"], "artist_objects")),
        }
        for name in ("inception_v3.tv_in1k", "resnet18.a1_in1k"):
            yield from probe_rows(name.split(".")[0], timm.create_model(name, pretrained=True), sets)
    yield recorder_row()
    yield Row("dynamics probe", "inception_v3, 200 novel objects", cli_time("probe", "inception_v3.tv_in1k"))
