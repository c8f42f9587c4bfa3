"""Check the Matching Net against its source: one-shot accuracy on Omniglot.

A four-layer embedding and a Matching Net with full context embeddings are trained end to end on the
30 background alphabets, for a fixed number of steps, and then tested on the 20 evaluation alphabets.

    python validation/omniglot.py --out out/omniglot
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from dynamics.vision.folders import find_images
from dynamics.vision.models.devices import choose_device, has_bfloat16
from dynamics.vision.models.four_layers import four_layers
from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.stimuli.images import decode
from dynamics.vision.training.augment import warp
from dynamics.vision.training.episodes import EpisodeSampler, episode_accuracy, episode_loss

PUBLISHED = {5: (98.1, 1.0), 20: (93.8, 2.0)}  # ways: accuracy in Vinyals et al., and our tolerance
STORED, SIZE = 40, 28
CLASSES, DRAWINGS = 40, 3  # embedded in one step, and shared by its episodes


def read(split: str) -> tuple[Tensor, np.ndarray]:
    """Ink (image, 1, y, x) in [0, 1], and the character of each image."""
    archive = Path(os.environ["DYNAMICS_DATA"], "omniglot", f"images_{split}.zip")
    files = find_images([archive])
    ink = 1 - torch.stack([decode(file.source(), STORED)[:1].clone() for file in files]) / 255
    return ink, np.unique([file.label for file in files], return_inverse=True)[1]


def poses(rng: np.random.Generator, variants: np.ndarray) -> Tensor:
    """Quarter turns and mirror images make new characters; small distortions make new drawings."""
    angle = variants * np.pi / 2 + rng.uniform(-0.15, 0.15, len(variants))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn[:, 0] *= np.where(variants < 4, 1, -1)
    jitter = np.eye(2, 3) + rng.uniform(-0.1, 0.1, (len(variants), 2, 3))
    return torch.from_numpy(turn.transpose(2, 0, 1) @ jitter).float()


def train(embedding: nn.Module, net: MatchingNet, steps: int, seed: int) -> None:
    ink, characters = read("background")
    device = net.log_sharpness.device
    ink, rng = ink.to(device), np.random.default_rng(seed)
    variants = np.repeat(np.arange(8), len(ink))
    pool = EpisodeSampler(8 * np.tile(characters, 8) + variants, CLASSES, queries=DRAWINGS - 1)
    optimiser = torch.optim.AdamW([*embedding.parameters(), *net.parameters()], weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.05)
    recent = 0.0
    for step in range(1, steps + 1):
        drawn = pool.draw(rng, 1)
        rows = torch.cat([drawn.support[0], drawn.query[0]]).numpy()
        labels = torch.cat([drawn.support_labels[0], drawn.query_labels[0]]).numpy()
        images = warp(ink[rows % len(ink)], poses(rng, variants[rows]).to(device), SIZE)
        episodes = EpisodeSampler(labels, ways=30, queries=DRAWINGS - 1).draw(rng, 5)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            features = embedding(images)
        loss = episode_loss(net, features.float(), episodes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent += loss.item()
        if step % 500 == 0:
            print(f"step {step}: loss {recent / 500:.3f}", flush=True)
            recent = 0.0


@torch.no_grad()
def evaluate(embedding: nn.Module, net: MatchingNet) -> pd.DataFrame:
    ink, characters = read("evaluation")
    images = warp(ink, torch.eye(2, 3).expand(len(ink), 2, 3), SIZE).to(net.log_sharpness.device)
    features = torch.cat([embedding.eval()(batch) for batch in images.split(128)])
    rng, rows = np.random.default_rng(0), []
    for ways, (published, tolerance) in PUBLISHED.items():
        scores = []
        for _ in range(20):
            episodes = EpisodeSampler(characters, ways).draw(rng, 250)
            shuffled = torch.from_numpy(rng.permuted(episodes.support_labels.numpy(), axis=1))
            scores.append(
                [
                    episode_accuracy(net, features, episodes),
                    episode_accuracy(net, features, episodes._replace(support_labels=shuffled)),
                    episode_accuracy(None, images.flatten(1), episodes),
                ]
            )
        accuracy, chance, pixels = 100 * np.mean(scores, axis=0)
        rows.append(
            {
                "ways": ways,
                "accuracy": accuracy,
                "standard_error": 100 * np.std(scores, axis=0, ddof=1)[0] / np.sqrt(len(scores)),
                "published": published,
                "within_tolerance": abs(accuracy - published) <= tolerance,
                "shuffled_labels": chance,
                "raw_pixels": pixels,
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(options.seed)
    device = choose_device(None)
    embedding = four_layers().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    net = MatchingNet(64).to(device)
    start = time.process_time()
    train(embedding, net, options.steps, options.seed)
    print(f"Trained in {time.process_time() - start:.0f} s of processor time.")
    table = evaluate(embedding, net)
    print(table.round(2).to_string(index=False))
    table.to_csv(options.out / "omniglot.csv", index=False)


if __name__ == "__main__":
    main()
