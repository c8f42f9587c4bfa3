"""The vector registers of the CPU that numba compiles for."""

from llvmlite import binding
from numba import config

FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
NAME = config.CPU_NAME or binding.get_host_cpu_name()
X86 = binding.get_process_triple().startswith("x86_64")

_has = set(FEATURES.split(","))
VECTOR_BYTES = 64 if "+avx512f" in _has else 32 if "+avx" in _has else 16
FUSED = "+fma" in _has or not X86  # whether a multiply-add rounds only once
REGISTERS = 32 if "+avx512f" in _has or not X86 else 16

# The most rows and vectors of a tile whose sums, one row of the right factor and one left entry fit in registers.
TILE_ROWS, TILE_VECTORS = (6, 4) if REGISTERS == 32 else (4, 3)
# The most vectors of a tile with one row, and of one that also holds a row to add to its right factor.
ROW_VECTORS, OUTER_VECTORS = 8, 8 if REGISTERS == 32 else 6
