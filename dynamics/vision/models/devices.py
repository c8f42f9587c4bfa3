"""Where a network runs, and in which number format."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from dynamics.core.errors import InputError


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else CUDA when present."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError, TypeError:
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda", "mps"):
        raise InputError(f"device must be 'cpu', 'cuda', such as 'cuda:1', or 'mps', not {device!r}.")
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {device!r}, and torch sees {torch.cuda.device_count()} CUDA devices.")
    if chosen.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device is 'mps', and torch sees no Apple GPU. Use 'cpu'.")
    return chosen


def has_bfloat16(device: str | torch.device) -> bool:
    """Whether the hardware has bfloat16 instructions. Emulation is slower than float32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return (
        torch.device(device).type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


# torch's flags belong to the process, so the first thread to enter sets them and the last to leave restores them.
_LOCK, _RESTORE = threading.Lock(), ExitStack()
_entered = 0


@contextmanager
def full_float32() -> Iterator[None]:
    """Keep all 23 bits in float32 products, convolutions and LSTMs, then leave the user's flags as they were.

    By default cuDNN rounds their inputs to TF32's 10 bits, and `torch.set_float32_matmul_precision` lets
    products do so too, on a CPU as well.
    """
    global _entered
    with _LOCK:
        if not _entered:
            _forbid_rounding()
        _entered += 1
    try:
        yield
    finally:
        with _LOCK:
            _entered -= 1
            if not _entered:
                _RESTORE.close()


def _forbid_rounding() -> None:
    backends: Any = torch.backends
    # A setting that was never made follows its parent, and stops doing so once it is written. Parents
    # come first, so that only those which the user has made are written.
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    products = [(setting, setting.fp32_precision) for setting in (backends.cuda.matmul, mkldnn.matmul)]
    for setting in (backends, cudnn, cudnn.conv, cudnn.rnn, mkldnn.conv, mkldnn.rnn, *dict(products)):
        _set(setting, "fp32_precision", "ieee")
    # Some kernels raise if the older flag disagrees with the newer ones. Restoring it overwrites those.
    if (matmul := torch.get_float32_matmul_precision()) != "highest":
        for setting, before in products:
            _RESTORE.callback(setattr, setting, "fp32_precision", before)
        _RESTORE.callback(torch.set_float32_matmul_precision, matmul)
        torch.set_float32_matmul_precision("highest")


def _set(owner: object, name: str, value: object) -> None:
    if (before := getattr(owner, name)) != value:
        _RESTORE.callback(setattr, owner, name, before)
        setattr(owner, name, value)
