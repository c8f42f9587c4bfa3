"""Move batches to a GPU ahead of time, so that neither the GPU nor the process that feeds it waits."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor` on `device`. A copy to a GPU starts from pinned memory, or it would wait for all work queued there."""
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def ahead(load: Callable[[int], list[Tensor]], steps: range, device: torch.device) -> Iterator[list[Tensor]]:
    """Yield ``load(step)`` on `device`. Another thread loads the next one, and copies it on a stream of its own."""
    stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def prepare(step: int) -> tuple[list[Tensor], torch.cuda.Event | None]:
        if stream is None:
            return load(step), None
        with torch.cuda.device(device), torch.cuda.stream(stream):
            return [send(tensor, device) for tensor in load(step)], stream.record_event()

    if stream is not None:  # `load` may read images that are still on their way to the GPU
        stream.wait_stream(torch.cuda.current_stream(device))
    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(prepare, steps[0]) if steps else None
        for step in steps:
            assert coming is not None
            batch, copied = coming.result()
            coming = loader.submit(prepare, step + 1) if step + 1 in steps else None
            if copied is not None:
                working = torch.cuda.current_stream(device)
                working.wait_event(copied)
                for tensor in batch:  # or its memory could be given to a later batch while it is in use
                    tensor.record_stream(working)
            yield [send(tensor, device) for tensor in batch]
