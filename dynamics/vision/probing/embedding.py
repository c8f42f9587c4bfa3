"""Run a model over many images, as fast as the hardware allows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import InputError
from dynamics.vision.models import fusion
from dynamics.vision.models.borrowing import evaluating
from dynamics.vision.models.devices import choose_device, full_float32, has_bfloat16
from dynamics.vision.models.hooks import Hooks
from dynamics.vision.models.preprocessing import Preprocessing
from dynamics.vision.models.scratch import scratch_array

Features = dict[str, np.ndarray]
Precision = Literal["auto", "float32"]
Device = str | torch.device | None

PRECISIONS = ("auto", "float32")
# Below these, preparing a faster path takes longer than it saves.
_FEWEST_WEIGHTS, _FEWEST_TO_FUSE, _FEWEST_FOR_BFLOAT16 = 100_000, 16, 40
# Pixels in a batch. On a CPU a layer's output should still be in the cache when the next one reads it.
_PIXELS_PER_THREAD, _PIXELS_ON_GPU = 450_000, 6_000_000


class Embedder:
    """Gives layers of `model` for images out of `pixels`, as its `Preprocessing` reads them.

    The model is only borrowed: other formats and devices get converted copies of its tensors.
    `screens` says whether a first pass in bfloat16 is allowed, possible and worth while. `fallback` says
    why a faster path had to be given up, if one was.
    """

    def __init__(
        self,
        model: nn.Module,
        pixels: Tensor,
        layers: Sequence[str],
        precision: str = "float32",
        device: Device = None,
        batch_size: int | None = None,
        pool: bool = False,
    ) -> None:
        one_of("precision", precision, PRECISIONS)
        self.hooks, self.pixels, self.prepare = Hooks(model, layers, pool), pixels, Preprocessing.of(model)
        self.device = choose_device(device)
        budget = _PIXELS_PER_THREAD * torch.get_num_threads() if self.device.type == "cpu" else _PIXELS_ON_GPU
        usual = min(max(round(budget / pixels[0, 0].numel()), 1), 256)
        self.batch_size = usual if batch_size is None else whole("batch_size", batch_size)
        self.bytes_per_image = 0  # of all the layers, known after the first call
        self.fallback = ""
        self._tensors: dict[torch.dtype, dict[str, Tensor]] = {}
        self._samples: dict[torch.dtype, tuple[np.ndarray, Features]] = {}
        self._chains: list[fusion.Chain | None] = []

        # A caller's hooks must see real values, and only for the images asked about.
        hooked = any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
        large = sum(weight.numel() for weight in model.parameters()) >= _FEWEST_WEIGHTS
        self.tuned = large and not hooked and not isinstance(model, torch.jit.ScriptModule)
        self.screens = precision == "auto" and self.tuned and len(pixels) >= _FEWEST_FOR_BFLOAT16
        self.screens = self.screens and has_bfloat16(self.device)
        self._to_watch = self.tuned and self.device.type == "cpu" and len(pixels) >= _FEWEST_TO_FUSE

    def __call__(
        self, images: np.ndarray, dtype: torch.dtype = torch.float32, advance: Callable | None = None
    ) -> Features:
        """Float32 (image, unit) arrays by layer, for positions in `pixels`, computed in `dtype`."""
        features: Features = {}

        def place(positions: np.ndarray, layers: Features) -> None:
            for layer, rows in layers.items():
                if layer not in features:
                    what = f"Layer {layer!r} of {len(images):,} images"
                    features[layer] = scratch_array((len(images), rows.shape[1]), np.float32, what)
                features[layer][positions] = rows
            if advance:
                advance(len(positions))

        sample, known = self._samples.get(dtype, (np.empty(0, int), {}))
        old = np.isin(images, sample)
        if old.any():
            rows = np.searchsorted(sample, images[old])
            place(np.flatnonzero(old), {layer: values[rows] for layer, values in known.items()})
        new = np.flatnonzero(~old)
        with self._borrowed():
            while len(positions := new[: self.batch_size]):
                try:
                    found = self._batch(self.pixels[torch.from_numpy(images[positions])], dtype)
                except (RuntimeError, MemoryError) as error:
                    self._shrink_batch(len(positions), error)
                else:
                    place(positions, {layer: values.cpu().numpy() for layer, values in found.items()})
                    new = new[len(positions) :]
        self.bytes_per_image = sum(values[0].nbytes for values in features.values())
        return features

    def sample(self, images: np.ndarray, dtype: torch.dtype) -> Features:
        """The layers of a few `images` in ascending order, which are kept so that none is embedded again."""
        self._samples[dtype] = images, self(images, dtype)
        return self._samples[dtype][1]

    def record(self) -> dict[str, object]:
        """What a result says about how its layers were computed."""
        return {
            "layers_read": self.hooks.record(),
            "pool": self.hooks.pool,
            "device": str(self.device),
            "fused_layers": sum(map(bool, self._chains)) if self.tuned else 0,
            "fallback": self.fallback or "none",
        }

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        no_autocast = torch.autocast(self.device.type, enabled=False)
        with evaluating(self.hooks.model), torch.no_grad(), no_autocast, full_float32():
            yield

    def _batch(self, pixels: Tensor, dtype: torch.dtype) -> dict[str, Tensor]:
        images = self.prepare(pixels.to(self.device))
        try:
            if self.tuned:
                return self._tuned(images.contiguous(memory_format=torch.channels_last), dtype)
            return self._run(images.contiguous(), torch.float32)
        except (RuntimeError, TypeError, ValueError, AssertionError) as error:
            if isinstance(error, InputError) or _out_of_memory(error):
                raise
            if not self.tuned:
                raise InputError(_explained(error, tuple(images.shape))) from error
            # Some models need their usual memory layout, or float32.
            self.tuned, self.screens = dtype != torch.float32, False
            self.fallback = f"no {'bfloat16' if self.tuned else 'fusion or bfloat16'}: {error!r}"[:200]
        return self._batch(pixels, torch.float32)

    def _shrink_batch(self, images: int, error: Exception) -> None:
        if not _out_of_memory(error):
            raise error
        if images == 1:
            raise InputError(
                f"The model runs out of memory on {self.device} with a single image. Free some memory, probe "
                "fewer layers, or choose another device= (--device)."
            ) from error
        self.batch_size = images // 2

    def _tuned(self, images: Tensor, dtype: torch.dtype) -> dict[str, Tensor]:
        if self._to_watch and fusion.AVAILABLE:
            self._to_watch = False
            constants = [
                *self.hooks.parameters(),
                *self.hooks.buffers(),
                *self._converted(torch.float32).values(),
            ]
            with evaluating(self.hooks.model), fusion.Watch() as watch:  # no float32 cache may stay
                self._run(images[:1], torch.float32)
            self._chains = watch.chains(constants)
        self._converted(dtype)
        if not self._chains:
            return self._run(images.to(dtype), dtype)
        with fusion.Fuse(self._chains, dtype) as fused:
            return self._run(images.to(fused.input_dtype), dtype)

    def _run(self, images: Tensor, dtype: torch.dtype) -> dict[str, Tensor]:
        tensors = self._converted(dtype)
        return torch.func.functional_call(self.hooks, tensors, (images,)) if tensors else self.hooks(images)

    def _converted(self, dtype: torch.dtype) -> dict[str, Tensor]:
        """The model's tensors that are not already in this format and on this device."""
        if dtype not in self._tensors:
            self._tensors[dtype] = {
                name: moved
                for name, tensor in chain(self.hooks.named_parameters(), self.hooks.named_buffers())
                if (moved := tensor.to(self.device, dtype if tensor.is_floating_point() else None))
                is not tensor
            }
        return self._tensors[dtype]


def _explained(error: Exception, shape: tuple[int, ...]) -> str:
    said = "" if isinstance(error, TypeError) else str(error).lower()
    if "to have 1 channels" in said:
        advice = (
            "For grey images, give vision.load transform=, a function that makes a tensor with one channel."
        )
    elif any(word in said for word in ("size", "shape", "height", "width")):
        advice = "If it takes another size, give size= to vision.load (--size)."
    else:
        advice = "If it needs more than images, give vision.load features=, a function of a batch of images."
    return f"The model failed on images of shape {shape}: {str(error).rstrip('.')}. {advice}"


def _out_of_memory(error: Exception) -> bool:
    """Only CUDA's failure has a class of its own."""
    said = any(words in str(error) for words in ("out of memory", "DefaultCPUAllocator"))
    return said or isinstance(error, torch.OutOfMemoryError | MemoryError)
