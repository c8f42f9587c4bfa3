"""Working arrays that may be too large for memory."""

import math
import shutil
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from dynamics.core.errors import InputError

MOST_IN_MEMORY = 2**29


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike, what: str) -> np.ndarray:
    """An empty array: in memory up to 512 MiB, and past that in a temporary file with no name."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    free = shutil.disk_usage(tempfile.gettempdir()).free
    if size > free / 2:
        raise InputError(
            f"{what} would need {size / 1e9:,.1f} GB of temporary disk space, which is over half of the "
            f"{free / 1e9:,.1f} GB that is free. Use fewer images, or point TMPDIR at a larger disk."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
