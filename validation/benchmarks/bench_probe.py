"""Probing beside a plain batched float32 loop, from image files to decisions, and the recorders' cost."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import timm
import torch
from PIL import Image
from timing import Row, best_time, cli_time
from torchvision import transforms

from dynamics import vision
from dynamics.vision.models.devices import choose_device

DEVICE = choose_device()
VIT_BASE = "google/vit-base-patch16-224"

Loop = Callable[[list[Path], int], torch.Tensor]


@torch.inference_mode()
def plain_loop(prepare: Callable, embed: Callable, files: list[Path], batch: int) -> torch.Tensor:
    features = []
    for start in range(0, len(files), batch):
        images = [prepare(Image.open(file).convert("RGB")) for file in files[start : start + batch]]
        features.append(embed(torch.stack(images).to(DEVICE)).cpu())
    return torch.cat(features)


def timm_loop(model: torch.nn.Module) -> Loop:
    config = model.pretrained_cfg
    prepare = transforms.Compose(
        [
            transforms.Resize(config["input_size"][1:], transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        ]
    )
    return partial(
        plain_loop, prepare, lambda x: model.forward_head(model.forward_features(x), pre_logits=True)
    )


def transformers_loop(model: torch.nn.Module) -> Loop:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(model.name_or_path)
    return partial(
        plain_loop,
        lambda image: processor(images=image, return_tensors="pt")["pixel_values"][0],
        lambda x: model.vit(x).last_hidden_state[:, 0],
    )


def probe_rows(name: str, model: torch.nn.Module, loop: Loop, sets: list[vision.Triples]) -> Iterator[Row]:
    """The loop's time is for the faster of two batch sizes. What takes under 4 s is the best of two runs."""

    def timed(call: Callable[[], object]) -> float:
        first = best_time(call, 1, warm_up=False)
        return first if first > 4 else min(first, best_time(call, 1, warm_up=False))

    some = list(sets[0].images)[:16]
    loop(some[:2], 2)
    batch = min((4, 16), key=lambda batch: best_time(partial(loop, some, batch), 1, warm_up=False))
    vision.shape_bias(model, sets[0].subset(slice(4)))
    for triples in sets:
        results = []
        peer = timed(partial(loop, list(triples.images), batch))
        ours = timed(
            lambda triples=triples, results=results: results.append(vision.shape_bias(model, triples))
        )
        note = f"{(results[0]['precision'] == 'float32').mean().item():.0%} of triples in float32"
        yield Row(
            "shape_bias", f"{name}, {len(triples.images)} {triples.name}", ours, "plain loop", peer, note
        )


def checkpoints_row(folder: str, triples: vision.Triples) -> Row:
    def make() -> torch.nn.Module:
        return vision.SmallInception(10, width=16)

    settings, files = {"size": 64, "mean": 0.5, "std": 0.5}, [Path(folder, f"step-{k}.pt") for k in range(20)]
    for file in files:
        torch.save(make().state_dict(), file)

    def one_by_one() -> None:
        for file in files:
            timm_loop(vision.load(file, architecture=make, **settings).to(DEVICE))(list(triples.images), 32)

    ours = best_time(
        partial(vision.probe_checkpoints, files, triples, build=make, **settings), 1, warm_up=False
    )
    size = f"20 small Inceptions, {len(triples.images)} images"
    return Row("probe_checkpoints", size, ours, "plain loop", best_time(one_by_one, 1, warm_up=False))


def recorder_row() -> Row:
    images, labels, targets, task = vision.hierarchy_images(per_class=32)
    model = vision.SmallInception(15, width=16)
    optimiser, recorder = (
        torch.optim.SGD(model.parameters(), 0.002),
        vision.ModeRecorder(model, task, (images, labels)),
    )
    start, spent = time.perf_counter(), 0.0
    for batch in torch.randint(len(images), (500, 32)):
        optimiser.zero_grad()
        (model(images[batch]) - targets[batch]).square().sum(dim=1).mean().backward()
        optimiser.step()
        spent += best_time(recorder.step, 1, warm_up=False)
    share = spent / (time.perf_counter() - start - spent)
    note = f"{share:.1%} of training, {recorder.result().sizes['epoch']} records"
    return Row("ModeRecorder", "small Inception, 500 steps", spent, note=note)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        drawn = vision.novel_triples(seed=1)
        files = [Path(folder, f"{number}.png") for number in range(len(drawn.images))]
        for image, file in zip(drawn.images, files, strict=True):
            image.save(file)
        novel = vision.Triples(files, drawn.index, name=drawn.name, properties=drawn.properties)
        sets = [novel.subset(slice(52)), novel]
        if data := os.environ.get("DYNAMICS_DATA"):
            sets.insert(1, vision.read_triples(Path(data, "artist_objects")))
        for name in ("inception_v3.tv_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"):
            model = timm.create_model(name, pretrained=True).eval().to(DEVICE)
            yield from probe_rows(name.split(".")[0], model, timm_loop(model), sets)
        if find_spec("transformers"):
            model = vision.load(f"hf:{VIT_BASE}").to(DEVICE)
            yield from probe_rows(VIT_BASE, model, transformers_loop(model), sets[:1])
        yield checkpoints_row(folder, sets[0])
    yield recorder_row()
    yield Row(
        "dynamics probe", "resnet18 with baselines, 200 novel objects", cli_time("probe", "resnet18.a1_in1k")
    )
