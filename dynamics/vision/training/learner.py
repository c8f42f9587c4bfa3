"""One network and its optimiser. Each step's randomness comes from (seed, run, step), so none is stored."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from dynamics.vision.models.architectures import build
from dynamics.vision.training.checkpoints import read_tensors, write_tensors
from dynamics.vision.training.hardware import Place, private_stream
from dynamics.vision.training.image_set import TRAINING, ImageSet
from dynamics.vision.training.recipe import Recipe, Training

WEIGHTS, ORDER, CHANGES, DROPOUT, MATCHING = range(1, 6)  # the independent random streams of a run


def fresh_model(recipe: Recipe, outputs: int, run: int, auxiliary: bool) -> nn.Module:
    """The untrained network of this run, laid out channels last."""
    options = dict(recipe.model.options) | ({"aux_logits": True} if auxiliary else {})
    with private_stream(recipe.seed, WEIGHTS, run):
        model = build(recipe.model.architecture, outputs, recipe.model.size, options)
    return model.to(memory_format=torch.channels_last)


def make_optimiser(model: nn.Module, training: Training) -> torch.optim.Optimizer:
    """Weight decay spares biases and normalisation layers."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": training.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if training.optimiser == "rmsprop":
        from timm.optim import RMSpropTF  # adds ε inside the square root, as Szegedy et al. do

        return RMSpropTF(groups, training.learning_rate, alpha=0.9, eps=1.0, momentum=0.9)
    if training.optimiser == "sgd":
        return torch.optim.SGD(groups, training.learning_rate, momentum=0.9, foreach=True)
    return torch.optim.AdamW(groups, training.learning_rate, fused=True)


def learning_rate(training: Training, step: int, steps_per_pass: int) -> float:
    """The rate for the update that follows `step` earlier ones."""
    rate = training.learning_rate * min((step + 1) / (training.warmup + 1), 1)
    if training.schedule == "exponential":
        return rate * training.decay ** (step // (training.decay_passes * steps_per_pass))
    return (
        rate * (1 + math.cos(math.pi * step / training.steps)) / 2 if training.schedule == "cosine" else rate
    )


def naming_loss(outputs: Any, names: Tensor, values: list[int], training: Training) -> Tensor:
    """Cross-entropy summed over an image's names, with the auxiliary head's if there is one."""
    weighted = zip(
        (1.0, training.auxiliary), outputs if isinstance(outputs, tuple) else (outputs,), strict=False
    )
    terms = [
        weight * functional.cross_entropy(part, name, label_smoothing=training.label_smoothing)
        for weight, logits in weighted
        for part, name in zip(logits.float().split(values, dim=1), names.T, strict=True)
    ]
    return torch.stack(terms).sum()


class Learner:
    """Takes the steps of one run. Measurements use `snapshot()`, never the network in training."""

    def __init__(self, recipe: Recipe, images: ImageSet, run: int, place: Place) -> None:
        self.recipe, self.images, self.run, self.place, self.step = recipe, images, run, place, 0
        training, outputs = recipe.training, sum(images.values)
        self.model = fresh_model(recipe, outputs, run, training.auxiliary > 0).to(place.device)
        self._shadow = fresh_model(recipe, outputs, run, False).to(place.device).eval().requires_grad_(False)
        live, shadow = self.model.state_dict(), self._shadow.state_dict()
        self._pairs = [(kept, live[name]) for name, kept in shadow.items()]
        self._follow(1.0)
        self.optimiser = make_optimiser(self.model, training)
        self._scaler = torch.GradScaler(
            place.device.type, enabled=place.dtype(training.precision) == torch.float16
        )
        self._rows = images.rows(TRAINING)
        self.batch = min(training.batch, len(self._rows))
        self._steps_per_pass = len(self._rows) // self.batch
        pieces = max(place.world, self.batch // (training.replica_batch or self.batch))
        self._pieces = list(enumerate(np.array_split(np.arange(self.batch), pieces)))[
            place.rank :: place.world
        ]
        self._order: tuple[int, np.ndarray] = -1, self._rows
        self._draws = True

    def snapshot(self) -> nn.Module:
        """The network to evaluate: the running average of the weights, or else a copy of them."""
        if not self.recipe.training.average:
            self._follow(1.0)
        return self._shadow

    def steps(self) -> Iterator[int]:
        """Train to the end of the recipe, yielding the number of steps taken after each."""
        last, streamed = self.recipe.training.steps, self.images.pixels is None
        model = self.model
        if self.place.world > 1:
            model = DistributedDataParallel(model, broadcast_buffers=False, gradient_as_bucket_view=True)
        with ThreadPoolExecutor(1) as loader:
            ahead = None
            while self.step < last:
                batch = ahead.result() if ahead else self._load(self.step)
                ahead = (
                    loader.submit(self._load, self.step + 1) if streamed and self.step + 1 < last else None
                )
                self._update(model, batch)
                yield self.step

    def _load(self, step: int) -> list[list[Tensor]]:
        """Images, changes and names for each of this process's pieces of the batch."""
        seed, (turn, place) = self.recipe.seed, divmod(step, self._steps_per_pass)
        if turn != self._order[0]:
            self._order = turn, np.random.default_rng([seed, ORDER, self.run, turn]).permutation(self._rows)
        rows = self._order[1][place * self.batch : (place + 1) * self.batch]
        rng = np.random.default_rng([seed, CHANGES, self.run, step])
        changes, names = self.recipe.augment.draw(rng, self.batch), self.images.names(rows, rng)
        return [
            [self.images.fetch(rows[piece]), torch.from_numpy(changes[piece]), torch.from_numpy(names[piece])]
            for _, piece in self._pieces
        ]

    def _update(self, model: Any, batch: list[list[Tensor]]) -> None:
        recipe, training, place = self.recipe, self.recipe.training, self.place
        statistics: list[tuple[Tensor, Tensor]] = []
        for k, (number, piece) in enumerate(self._pieces):
            images, changes, names = (part.to(place.device, non_blocking=True) for part in batch[k])
            inputs = recipe.augment.apply(images, changes, recipe.model.size)
            more = k + 1 < len(batch)
            with model.no_sync() if more and place.world > 1 else nullcontext():
                with self._stream(number), place.autocast(training.precision):
                    outputs = model(inputs)
                loss = naming_loss(outputs, names, self.images.values, training)
                self._scaler.scale(loss * (place.world * len(piece) / self.batch)).backward()
            if more and not k:
                statistics = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        # Running statistics follow the first piece alone, however the pieces are spread over processes.
        for buffer, kept in statistics:
            buffer.copy_(kept)
        if training.clip:
            self._scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(self.model.parameters(), training.clip)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(training, self.step, self._steps_per_pass)
        self._scaler.step(self.optimiser)
        self._scaler.update()
        self.optimiser.zero_grad()
        self.step += 1
        if training.average:
            # The average starts short, or it would hide the early learning that we are here to see.
            self._follow(1 - min(training.average, (1 + self.step) / (10 + self.step)))

    @contextmanager
    def _stream(self, piece: int) -> Iterator[None]:
        """Seed dropout. A network that draws nothing need not queue for the generator again."""
        if not self._draws:
            yield
            return
        key = self.recipe.seed, DROPOUT, self.run, self.step, piece
        with private_stream(*key, device=self.place.device) as generator:
            before = generator.get_state()
            yield
            self._draws = not torch.equal(before, generator.get_state())

    @torch.no_grad()
    def _follow(self, share: float) -> None:
        if share == 1:
            for kept, live in self._pairs:
                kept.copy_(live)
        else:
            averaged, current = zip(
                *(pair for pair in self._pairs if pair[0].is_floating_point()), strict=True
            )
            torch._foreach_lerp_(averaged, current, share)

    def save(self, path: Path) -> None:
        """Store all that the next step depends on."""
        state = self.optimiser.state_dict()["state"]
        groups = {
            "model": self.model.state_dict(),
            "average": self._shadow.state_dict() if self.recipe.training.average else {},
            "optimiser": {
                f"{k}.{name}": torch.as_tensor(value)
                for k, one in state.items()
                for name, value in one.items()
            },
        }
        write_tensors(path, groups, {"step": self.step, "scaler": self._scaler.state_dict()})

    def restore(self, path: Path) -> None:
        notes, groups = read_tensors(path, "model", "average", "optimiser")
        self.model.load_state_dict(groups["model"])
        self._shadow.load_state_dict(groups["average"], strict=False)
        parameters = [p for group in self.optimiser.param_groups for p in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in groups["optimiser"].items():
            number, name = key.split(".")
            # A fused optimiser walks a weight and its moments as flat memory, so their strides must agree.
            moment = torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value.clone()
            state.setdefault(int(number), {})[name] = moment
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        if notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
        self.step = notes["step"]
