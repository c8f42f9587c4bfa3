"""Where and how a seed runs: its threads, its random stream, its precision and its share of a DDP job."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
from torch import distributed

from dynamics.core.limits import cores
from dynamics.vision.models.devices import choose_device, full_float32, has_bfloat16
from dynamics.vision.training.ranks import under_torchrun

# torch draws initial weights and dropout masks from one generator, which seeds in threads must share.
_GENERATOR = threading.RLock()


@dataclass(frozen=True)
class Worker:
    """A device, and this process's rank among the `world` processes that train one model."""

    device: torch.device
    rank: int = 0
    world: int = 1

    def dtype(self, precision: str) -> torch.dtype:
        """The type in which layers compute. Weights stay in float32."""
        if precision == "mixed" and has_bfloat16(self.device):
            return torch.bfloat16
        return torch.float16 if precision == "mixed" and self.device.type == "cuda" else torch.float32

    def unscaled(self, precision: str) -> str:
        """The precision for work with no loss scaling. An untrained Inception's logits overflow float16."""
        return "float32" if self.dtype(precision) == torch.float16 else precision

    def autocast(self, precision: str, cache: bool = True) -> torch.autocast:
        dtype = self.dtype(precision)
        mixed = dtype != torch.float32
        return torch.autocast(self.device.type, dtype if mixed else None, mixed, cache)

    def free_bytes(self) -> int:
        """What is left on a GPU, with what torch holds there and does not use."""
        unused = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + unused

    def wait(self) -> None:
        """Return when every process has come this far."""
        if self.world > 1:
            distributed.barrier()


def find_worker(device: str | None) -> Worker:
    """Choose the device and, under torchrun, join the other processes."""
    chosen = choose_device(device)
    if not under_torchrun():
        indexed = chosen.type == "cuda" and chosen.index is None
        return Worker(torch.device("cuda", torch.cuda.current_device()) if indexed else chosen)
    if chosen.type == "cuda":
        chosen = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(chosen)
    if not distributed.is_initialized():
        # The others wait while rank 0 decodes images, probes and trains Matching Nets.
        distributed.init_process_group(
            "nccl" if chosen.type == "cuda" else "gloo", timeout=timedelta(hours=6)
        )
        atexit.register(distributed.destroy_process_group)
    return Worker(chosen, distributed.get_rank(), distributed.get_world_size())


@contextmanager
def using(worker: Worker, threads: int) -> Iterator[None]:
    """Fix the number of threads, on which the order of sums and so the last digits depend, and keep float32 exact."""
    before = torch.get_num_threads(), torch.backends.cudnn.benchmark
    torch.set_num_threads(min(threads, cores()))
    torch.backends.cudnn.benchmark = before[1] or (
        worker.device.type == "cuda" and not torch.backends.cudnn.deterministic
    )
    try:
        with torch.enable_grad(), full_float32():
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.benchmark = before[1]


def seed_from(*key: int) -> int:
    return int(np.random.SeedSequence(key).generate_state(1)[0])


@contextmanager
def private_stream(*key: int, device: torch.device | None = None) -> Iterator[torch.Generator]:
    """Seed torch's generator from `key` for this block alone, and leave the caller's stream as it was."""
    generator = torch.default_generator
    if device is not None and device.type == "cuda":
        generator = torch.cuda.default_generators[device.index]
    elif device is not None and device.type == "mps":
        generator = torch.mps._get_default_mps_generator()
    with _GENERATOR:
        state = generator.get_state()
        try:
            yield generator.manual_seed(seed_from(*key))
        finally:
            generator.set_state(state)
