"""What is measured on a network at each probe. The questions are the same for every seed and step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dynamics.vision.models.hooks import Hooks
from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.probing.margins import quick_margins
from dynamics.vision.training.augment import normalise
from dynamics.vision.training.blueprint import Inputs
from dynamics.vision.training.episodes import Episodes, EpisodeSampler, episode_accuracy
from dynamics.vision.training.hardware import Worker
from dynamics.vision.training.image_set import HELD_OUT, VALIDATION, ImageSet
from dynamics.vision.training.probe_sets import ProbeSets, bias_by_set
from dynamics.vision.training.recipe import Recipe
from dynamics.vision.training.transfer import send

EPISODES, EPISODE_BATCH, IMAGES_PER_CLASS = 1000, 100, 50


class Evaluator:
    """Measures shape bias, accuracy, and one-shot accuracy on held-out classes if there are any."""

    def __init__(self, recipe: Recipe, images: ImageSet, probes: ProbeSets, worker: Worker) -> None:
        self.recipe, self.images, self.probes, self.worker = recipe, images, probes, worker
        most, matching = recipe.probe.accuracy_images, recipe.matching
        self._validation = images.sample(VALIDATION, per_class=most, most=most)
        held = images.sample(HELD_OUT, IMAGES_PER_CLASS + matching.shots - 1)
        self.one_shot_rows = held if len(held) else self._validation
        sampler = EpisodeSampler(images.labels[self.one_shot_rows, 0], matching.ways, matching.shots)
        self.ways, rng = sampler.ways, np.random.default_rng(0)
        batches = EPISODES // EPISODE_BATCH if sampler.ways > 1 else 0
        self._episodes: list[Episodes] = [sampler.draw(rng, EPISODE_BATCH) for _ in range(batches)]

    def evaluate(self, model: nn.Module) -> tuple[dict[str, Any], np.ndarray]:
        """Return the measures, and the margins (layer, triple) behind the shape bias.

        A network that takes no steps has never seen these classes' names, so its accuracy and loss are NaN.
        """
        probe = self.recipe.probe
        margins = quick_margins(
            model, self.probes.pixels, self.probes.index, probe.layers, probe.distance, self.worker.device
        )
        bias = bias_by_set(margins, self.probes.sizes).T.tolist()
        accuracy, loss, pooled = float("nan"), float("nan"), None
        if self.recipe.training.steps:
            pooled, logits = self.outputs(model, self._validation)
            logits = logits[:, : self.images.values[0]].cpu()
            truth = torch.from_numpy(self.images.labels[self._validation, 0])
            accuracy = float((logits.argmax(1) == truth).double().mean())
            loss = float(functional.cross_entropy(logits, truth))
        if pooled is None or self.one_shot_rows is not self._validation:
            pooled = self.outputs(model, self.one_shot_rows)[0]
        return {
            "shape_bias": {
                name: dict(zip(probe.layers, by_layer, strict=True))
                for name, by_layer in zip(self.probes.sizes, bias, strict=True)
            },
            "accuracy": accuracy,
            "loss": loss,
            "one_shot_accuracy": self.one_shot(None, pooled),
        }, margins

    def one_shot(self, net: MatchingNet | None, features: Tensor) -> float:
        """Accuracy on the fixed episodes, from the features of `one_shot_rows`; NaN if there are too few."""
        scores = [episode_accuracy(net, features, episodes) for episodes in self._episodes]
        return float(np.mean(scores)) if scores else float("nan")

    @torch.no_grad()
    def outputs(self, model: nn.Module, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """Pooled features and logits of these images, undistorted."""
        device, pooled, logits = self.worker.device, [], []
        inputs, budget = Inputs(model, device), 2**18 if device.type == "cpu" else 2**23
        hooks = Hooks(model, ["pooled", "logits"])
        with self.worker.autocast(self.worker.unscaled(self.recipe.training.precision)):
            for batch in self.images.batches(rows, self.recipe.model.size, budget):
                found = hooks(inputs(normalise(send(batch, device))))
                pooled.append(found["pooled"])
                logits.append(found["logits"])
        return torch.cat(pooled), torch.cat(logits)
