"""Train Matching Nets on the frozen, cached features of a finished network."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.training.checkpoints import load_checkpoint, read_tensors, write_tensors
from dynamics.vision.training.episodes import EpisodeSampler, episode_loss
from dynamics.vision.training.evaluator import Evaluator
from dynamics.vision.training.hardware import Worker, private_stream
from dynamics.vision.training.image_set import TRAINING
from dynamics.vision.training.probe_sets import bias_by_set
from dynamics.vision.training.recipe import Matching
from dynamics.vision.training.study import Study
from dynamics.vision.training.trainer import MATCHING


def episodic_steps(
    net: MatchingNet,
    features: Tensor,
    labels: np.ndarray,
    settings: Matching,
    rng: np.random.Generator,
    precision: str = "mixed",
) -> Iterator[int]:
    """Descend the log-likelihood of `settings.episodes` episodes at a time, yielding each step's number."""
    sampler = EpisodeSampler(labels, settings.ways, settings.shots)
    kind = torch.optim.Adam if settings.optimiser == "adam" else torch.optim.SGD
    optimiser = kind(net.parameters(), settings.rate(features.shape[1]), fused=True)
    worker = Worker(features.device)
    net.train()
    for step in range(1, settings.steps + 1):
        with worker.autocast(worker.unscaled(precision)):
            loss = episode_loss(net, features, sampler.draw(rng, settings.episodes))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        yield step


def train_matching_nets(study: Study, run: int, evaluator: Evaluator, advance: Callable[[], None]) -> None:
    """Train those of this run's Matching Nets that have no checkpoint yet."""
    recipe, images, probes, device = study.recipe, evaluator.images, evaluator.probes, evaluator.worker.device
    missing = [k for k in range(recipe.matching.nets) if not study.matching_checkpoint(run, k).exists()]
    if not missing:
        return
    model = load_checkpoint(study.last_checkpoint(run), study.make_model).to(device)
    rows = images.sample(TRAINING, recipe.matching.images_per_class)
    if not study.features(run).exists():
        found = {
            "training": evaluator.outputs(model, rows)[0],
            "unseen": evaluator.outputs(model, evaluator.one_shot_rows)[0],
            "probed": torch.from_numpy(probes.embed(model, ["pooled"], device)["pooled"]),
        }
        write_tensors(study.features(run), {"features": found}, {})
    cached = read_tensors(study.features(run), "features")[1]["features"]
    features, unseen, probed = (cached[name].to(device) for name in ("training", "unseen", "probed"))

    @torch.no_grad()
    def evaluate(net: MatchingNet) -> dict[str, Any]:
        batches = torch.from_numpy(probes.index).split(1024)
        margins = torch.cat([net.margins(*probed[batch.T]) for batch in batches]).cpu().numpy()
        bias = bias_by_set(margins, probes.sizes).tolist()
        return {
            "shape_bias": {name: {"pooled": value} for name, value in zip(probes.sizes, bias, strict=True)},
            "one_shot_accuracy": evaluator.one_shot(net, unseen),
        }

    notes = read_tensors(study.last_checkpoint(run))[0]
    for number in missing:
        key = recipe.seed, MATCHING, run, number
        with private_stream(*key):
            net = MatchingNet(features.shape[1], recipe.matching.reads)
        net.to(device).standardise(features)
        history = [evaluate(net)]
        rng, labels = np.random.default_rng(key), images.labels[rows, 0]
        for step in episodic_steps(net, features, labels, recipe.matching, rng, recipe.training.precision):
            if step in recipe.matching_steps:
                history.append(evaluate(net))
            advance()
        recorded = {"run": run, "epoch": recipe.training.steps, "matching_net": number, **history[-1]}
        write_tensors(
            study.matching_checkpoint(run, number),
            {"model": model.state_dict(), "matcher": net.state_dict()},
            notes | {"reads": net.reads, "recorded": recorded, "history": history},
        )
