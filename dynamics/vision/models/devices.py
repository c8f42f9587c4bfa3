"""Where a network runs, and in which number format."""

import torch

from dynamics.core.errors import InputError


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or else CUDA when present."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise InputError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}.")
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {device!r}, and torch sees {torch.cuda.device_count()} CUDA devices.")
    return chosen


def has_bfloat16(device: str | torch.device) -> bool:
    """Whether the hardware has bfloat16 instructions. Emulation is slower than float32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return (
        torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
