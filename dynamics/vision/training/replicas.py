"""Send several replicas' images through a network at once, as if each had gone alone.

A GPU takes about as long to be told of an operation on 32 images as to do it. Only batch norm and dropout tell
replicas apart, so those two are done for each replica within one operation.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from dynamics.vision.training.hardware import Worker, private_stream

MEMORY_SHARE = 0.65  # of a GPU's free memory, for activations; gradients and cuDNN's workspace take more
_MOST_ELEMENTS = 2**31 - 1  # past which CUDA's batch norm leaves its fast kernels


class Replicas(TorchFunctionMode):
    """Treats a batch as equal replicas, one after another, with a generator of dropout masks for each.

    With `track`, batch norm's running statistics follow the first replica. Otherwise they stay.
    """

    def __init__(self, generators: Sequence[torch.Generator], track: bool) -> None:
        super().__init__()
        self.generators, self.track = generators, track

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        own: Any = self._batch_norm if func is functional.batch_norm else func
        return (self._dropout if func is functional.dropout else own)(*args, **(kwargs or {}))

    def _batch_norm(
        self,
        input: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor:
        running = (running_mean, running_var) if self.track or not training else (None, None)
        if not training or len(self.generators) == 1:
            return functional.batch_norm(input, *running, weight, bias, training, momentum, eps)
        if input.ndim not in (2, 4) or len(input) % len(self.generators):
            raise NotImplementedError(f"A batch norm of {tuple(input.shape)} cannot be split into replicas.")
        return _BatchNorm.apply(input, weight, bias, running, len(self.generators), momentum, eps)

    def _dropout(self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
        if not training or not 0 < p < 1:
            return functional.dropout(input, p, training, inplace)
        mask = torch.empty_like(input)
        for part, generator in zip(mask.chunk(len(self.generators)), self.generators, strict=False):
            part.bernoulli_(1 - p, generator=generator)
        return input.mul_(mask.div_(1 - p)) if inplace else input * mask.div_(1 - p)


class _BatchNorm(torch.autograd.Function):
    """One batch norm whose channels are (replica, channel), on a copy laid out as (position, replica, channel)."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running: tuple[Tensor | None, Tensor | None],
        replicas: int,
        momentum: float,
        eps: float,
    ) -> Tensor:
        rows = _side_by_side(x, replicas)
        weight, bias, mean, variance = (
            None if one is None else torch.cat([one] * replicas) for one in (weight, bias, *running)
        )
        out, *statistics = torch.native_batch_norm(rows, weight, bias, mean, variance, True, momentum, eps)
        for kept, updated in zip(running, (mean, variance), strict=True):
            if kept is not None and updated is not None:
                kept.copy_(updated[: len(kept)])
        ctx.save_for_backward(rows, weight, *statistics)
        ctx.replicas, ctx.eps = replicas, eps
        return _in_turn(out, x.shape, replicas)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override, unused-ignore]
        rows, weight, *statistics = ctx.saved_tensors
        wanted = [True, *ctx.needs_input_grad[1:3]]
        to_rows, *to_weights = torch.ops.aten.native_batch_norm_backward(
            _side_by_side(gradient, ctx.replicas),
            rows,
            weight,
            None,
            None,
            *statistics,
            True,
            ctx.eps,
            wanted,
        )
        sums = [
            part.view(ctx.replicas, -1).sum(0) if needed else None
            for part, needed in zip(to_weights, wanted[1:], strict=True)
        ]
        return _in_turn(to_rows, gradient.shape, ctx.replicas), *sums, None, None, None, None


def _layout(shape: Sequence[int]) -> torch.memory_format:
    return torch.channels_last if len(shape) == 4 else torch.contiguous_format


def _by_position(x: Tensor, replicas: int) -> Tensor:
    """View a batch whose channels come last in memory as (position, replica, channel)."""
    channels, each = x.shape[1], x.numel() // replicas
    return x.as_strided((each // channels, replicas, channels), (channels, each, 1))


def _side_by_side(x: Tensor, replicas: int) -> Tensor:
    """Copy (image, channel, ...) to (position, replica · channel)."""
    return _by_position(x.contiguous(memory_format=_layout(x.shape)), replicas).flatten(1)


def _in_turn(rows: Tensor, shape: Sequence[int], replicas: int) -> Tensor:
    """The inverse of `_side_by_side`."""
    out = torch.empty(shape, dtype=rows.dtype, device=rows.device, memory_format=_layout(shape))
    _by_position(out, replicas).copy_(rows.view(len(rows), replicas, -1))
    return out


def replicas_that_fit(model: nn.Module, images: Tensor, each: int, worker: Worker, precision: str) -> int:
    """How many replicas of `each` images to send through together, judged from a trial on four `images`.

    It is 1 on a CPU, whose cache a larger batch would overflow, and for a network that mixes its images in
    some way other than batch norm.
    """
    if worker.device.type != "cuda":
        return 1
    trial = deepcopy(model)
    with worker.autocast(precision, cache=False):
        if not keeps_apart(trial, images):
            return 1
        (few, _), (more, largest) = (saved_activations(trial, part) for part in (images[:2], images))
    return max(
        1,
        min(int(worker.free_bytes() * MEMORY_SHARE / max(more - few, 1) * 2), 4 * _MOST_ELEMENTS // largest)
        // each,
    )


@torch.no_grad()
def keeps_apart(model: nn.Module, images: Tensor) -> bool:
    """Whether the first of two replicas gets the same outputs whatever the second is shown."""
    changed, outputs = images.clone(), []
    changed[len(images) // 2 :].neg_()
    for batch in (images, changed):
        generators = [torch.Generator(images.device).manual_seed(k) for k in range(2)]
        try:
            with private_stream(0, device=images.device), Replicas(generators, track=False):
                found = deepcopy(model)(batch)
        except RuntimeError:
            return False
        outputs.append((found[0] if isinstance(found, tuple) else found)[: len(images) // 2])
    return torch.equal(*outputs)


def saved_activations(model: nn.Module, images: Tensor) -> tuple[int, int]:
    """The bytes that a forward pass keeps for the backward pass, weights included, and the most values in one map."""
    storages, largest = {}, images.numel()

    def note(tensor: Tensor) -> None:
        nonlocal largest
        storages[id(tensor.untyped_storage())] = tensor.untyped_storage()
        largest = max(largest, tensor.numel() * (tensor.shape[:1] == images.shape[:1]))

    with (
        private_stream(0, device=images.device),
        torch.enable_grad(),
        torch.autograd.graph.saved_tensors_hooks(note, lambda _: images),
    ):
        model(images)
    return sum(storage.nbytes() for storage in storages.values()), largest
