"""Optimisers and schedules. None of them reads a value back from the device."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from dynamics.vision.training.recipe import Training

DECAY, MOMENTUM, EPSILON = 0.9, 0.9, 1.0


class RMSProp(torch.optim.Optimizer):
    """TensorFlow's RMSProp, as Szegedy et al. (2015) use it, in a few operations for all the weights.

    s ← 0.9 s + 0.1 g²  from s = 1,    v ← 0.9 v + rate · g / √(s + 1),    w ← w − v
    """

    _step_supports_amp_scaling = True  # GradScaler then sets `found_inf`, and does not wait to read it

    def __init__(self, groups: Iterable[dict[str, Any]], rate: float) -> None:
        super().__init__(groups, {"lr": rate, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the weights from gradients that have been unscaled."""
        overflow = getattr(self, "found_inf", None)
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if not weights:
                continue
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight].update(
                        square_avg=torch.ones_like(weight), momentum_buffer=torch.zeros_like(weight)
                    )
            squares, velocities = (
                [self.state[weight][name] for weight in weights] for name in ("square_avg", "momentum_buffer")
            )
            gradients = [weight.grad for weight in weights]
            if overflow is not None:
                skip = overflow.reshape(()) > 0
                for gradient in gradients:
                    gradient.masked_fill_(skip, 0)

            def move(values: list[Any], change: Any, overflow: Any = overflow) -> None:
                if overflow is not None:
                    torch._foreach_mul_(change, (overflow.reshape(()) == 0).float())
                torch._foreach_add_(values, change)

            if group["weight_decay"]:
                torch._foreach_add_(gradients, weights, alpha=group["weight_decay"])
            change = torch._foreach_mul(gradients, gradients)
            torch._foreach_sub_(change, squares)
            torch._foreach_mul_(change, 1 - DECAY)
            move(squares, change)
            roots = torch._foreach_add(squares, EPSILON)
            torch._foreach_sqrt_(roots)
            change = torch._foreach_mul(velocities, MOMENTUM - 1)
            torch._foreach_addcdiv_(change, gradients, roots, group["lr"])
            move(velocities, change)
            move(weights, torch._foreach_neg(velocities))


def make_optimiser(model: nn.Module, training: Training) -> torch.optim.Optimizer:
    """Weight decay spares biases and normalisation layers."""
    weights = list(model.parameters())
    groups: list[dict[str, Any]] = [
        {"params": [p for p in weights if p.ndim > 1], "weight_decay": training.weight_decay},
        {"params": [p for p in weights if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if training.optimiser == "rmsprop":
        return RMSProp(groups, training.learning_rate)
    if training.optimiser == "adamw":
        return torch.optim.AdamW(groups, training.learning_rate, fused=True)
    on_gpu = weights[0].is_cuda
    optimiser = torch.optim.SGD(groups, training.learning_rate, MOMENTUM, foreach=not on_gpu, fused=on_gpu)
    for weight in weights:  # the fused step would leave them unwritten if float16 overflowed at once
        optimiser.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return optimiser


def learning_rate(training: Training, step: int, steps_per_pass: int) -> float:
    """The rate for the update that follows `step` earlier ones."""
    rate = training.learning_rate * min((step + 1) / (training.warmup + 1), 1)
    if training.schedule == "exponential":
        return rate * training.decay ** (step // (training.decay_passes * steps_per_pass))
    return (
        rate * (1 + math.cos(math.pi * step / training.steps)) / 2 if training.schedule == "cosine" else rate
    )
