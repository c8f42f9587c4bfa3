"""One network and its optimiser. Each step's randomness comes from (seed, run, step), so none is stored."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from dynamics.vision.training.blueprint import Blueprint, Inputs
from dynamics.vision.training.checkpoints import read_tensors, write_tensors
from dynamics.vision.training.hardware import Worker, private_stream, seed_from
from dynamics.vision.training.image_set import TRAINING, ImageSet
from dynamics.vision.training.optimisers import learning_rate, make_optimiser
from dynamics.vision.training.recipe import Recipe, Training
from dynamics.vision.training.replicas import Replicas, replicas_that_fit
from dynamics.vision.training.transfer import ahead

WEIGHTS, ORDER, CHANGES, DROPOUT, MATCHING, LAYERS = range(1, 7)  # the independent random streams of a run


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


class Trainer:
    """Takes the steps of one run. Measurements use `snapshot()`, never the network in training.

    A batch is shared among replicas, and the replicas among processes. `together` of this process's replicas go
    through the network at once; by default, as many as fit.
    """

    def __init__(
        self,
        recipe: Recipe,
        images: ImageSet,
        run: int,
        worker: Worker,
        blueprint: Blueprint | None = None,
        together: int | None = None,
    ) -> None:
        self.recipe, self.images, self.run, self.worker, self.step = recipe, images, run, worker, 0
        training, device, blueprint = recipe.training, worker.device, blueprint or Blueprint(recipe.model)
        key = sum(images.values), recipe.seed, WEIGHTS, run
        self.model = blueprint.network(*key, auxiliary=training.auxiliary > 0).to(device).train()
        self._shadow = blueprint.network(*key).to(device).eval().requires_grad_(False)
        self._inputs = Inputs(self.model, device)
        live, shadow = self.model.state_dict(), self._shadow.state_dict()
        self._pairs = [(kept, live[name]) for name, kept in shadow.items()]
        self._follow(1.0)
        self.optimiser = make_optimiser(self.model, training)
        self._scaler = torch.GradScaler(
            device.type, enabled=worker.dtype(training.precision) == torch.float16
        )
        self._rows = images.rows(TRAINING)
        self.batch = min(training.batch, len(self._rows))
        self._steps_per_pass = len(self._rows) // self.batch
        self._replicas = max(worker.world, self.batch // (training.replica_batch or self.batch))
        shares = np.array_split(np.arange(self.batch), self._replicas)
        own = range(worker.rank, self._replicas, worker.world)
        self._positions = np.concatenate([shares[replica] for replica in own])
        self.together = together or (self._most_together(len(shares[0])) if len(own) > 1 else 1)
        alike = [(size, list(equal)) for size, equal in groupby(own, lambda replica: len(shares[replica]))]
        # Each pass through the network has its replicas, all of one size, and its number of images.
        self._passes = [
            (part.tolist(), size * len(part))
            for size, equal in alike
            for part in np.array_split(equal, -(-len(equal) // self.together))
        ]
        self._generators = [torch.Generator(device) for _ in own[: self.together] if self._replicas > 1]
        by_type: dict[torch.dtype, list[Tensor]] = {}
        for buffer in self.model.buffers() if len(self._passes) > 1 else ():
            by_type.setdefault(buffer.dtype, []).append(buffer)
        self._statistics = [(buffers, [one.clone() for one in buffers]) for buffers in by_type.values()]
        self._order: tuple[int, np.ndarray] = -1, self._rows
        self._draws = True

    def _most_together(self, each: int) -> int:
        size, worker = self.recipe.model.size, self.worker
        noise = torch.rand(4, 3, size, size, generator=torch.Generator().manual_seed(0))
        trial = self._inputs(2 * noise.to(worker.device) - 1)
        return replicas_that_fit(self.model, trial, each, worker, self.recipe.training.precision)

    def snapshot(self) -> nn.Module:
        """The network to evaluate: the running average of the weights, or else a copy of them."""
        if not self.recipe.training.average:
            self._follow(1.0)
        return self._shadow

    def steps(self) -> Iterator[int]:
        """Train to the end of the recipe, yielding the number of steps taken after each."""
        model, device, steps = self.model, self.worker.device, range(self.step, self.recipe.training.steps)
        if self.worker.world > 1:
            model = DistributedDataParallel(model, gradient_as_bucket_view=True, forward_sync_buffers=False)
        at_hand = device.type == "cpu" and self.images.pixels is not None
        for batch in map(self._load, steps) if at_hand else ahead(self._load, steps, device):
            self._descend(model, batch)
            self._update()
            yield self.step

    def _load(self, step: int) -> list[Tensor]:
        """Images, changes and names for this process's share of the batch."""
        seed, (turn, place) = self.recipe.seed, divmod(step, self._steps_per_pass)
        if turn != self._order[0]:
            self._order = turn, np.random.default_rng([seed, ORDER, self.run, turn]).permutation(self._rows)
        rows, own = self._order[1][place * self.batch : (place + 1) * self.batch], self._positions
        rng = np.random.default_rng([seed, CHANGES, self.run, step])
        changes, names = self.recipe.augment.draw(rng, self.batch), self.images.names(rows, rng)
        pixels = self.images.fetch(rows[own], pinned=self.worker.device.type == "cuda")
        return [pixels, torch.from_numpy(changes[own]), torch.from_numpy(names[own])]

    def _descend(self, model: Any, batch: list[Tensor]) -> None:
        """Sum the gradients of this process's replicas."""
        recipe, training, worker = self.recipe, self.recipe.training, self.worker
        parts = zip(*(tensor.split([count for _, count in self._passes]) for tensor in batch), strict=True)
        for k, ((replicas, count), (images, changes, names)) in enumerate(
            zip(self._passes, parts, strict=True)
        ):
            inputs = self._inputs(recipe.augment.apply(images, changes, recipe.model.size))
            with model.no_sync() if k + 1 < len(self._passes) and worker.world > 1 else nullcontext():
                with (
                    self._stream(replicas[0]),
                    worker.autocast(training.precision),
                    self._apart(replicas, not k),
                ):
                    outputs = model(inputs)
                loss = naming_loss(outputs, names, self.images.values, training)
                self._scaler.scale(loss * (worker.world * count / self.batch)).backward()
            # Running statistics follow the first replica alone, however the replicas are spread.
            for buffers, kept in self._statistics if not k else ():
                torch._foreach_copy_(kept, buffers)
        for buffers, kept in self._statistics:
            torch._foreach_copy_(buffers, kept)

    def _update(self) -> None:
        training = self.recipe.training
        self._scaler.unscale_(self.optimiser)
        if training.clip:
            nn.utils.clip_grad_norm_(
                self.model.parameters(), training.clip, foreach=self.worker.device.type != "mps"
            )
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(training, self.step, self._steps_per_pass)
        self._scaler.step(self.optimiser)
        self._scaler.update()
        self.optimiser.zero_grad()
        self.step += 1
        if training.average:
            # The average starts short, or it would hide the early learning that we are here to see.
            self._follow(1 - min(training.average, (1 + self.step) / (10 + self.step)))

    def _apart(self, replicas: list[int], first: bool) -> Any:
        if self._replicas == 1:
            return nullcontext()
        key = self.recipe.seed, DROPOUT, self.run, self.step
        seeded = zip(self._generators, replicas, strict=False)
        return Replicas(
            [generator.manual_seed(seed_from(*key, replica)) for generator, replica in seeded], first
        )

    @contextmanager
    def _stream(self, replica: int) -> Iterator[None]:
        """Seed what the layers draw. A network that draws nothing need not queue for the generator again."""
        if not self._draws:
            yield
            return
        key = self.recipe.seed, DROPOUT if self._replicas == 1 else LAYERS, self.run, self.step, replica
        with private_stream(*key, device=self.worker.device) as generator:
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
