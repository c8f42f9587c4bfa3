"""A network's training step in the layout that suits it, ready for the kernel."""

import functools
import math

import numpy as np

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError
from dynamics.core.processor import VECTOR_BYTES

from .backprop import ERROR, LAST_ERROR, Backprop, Shape
from .tiling import Tiler, cycles, joined
from .workspace import Block, Workspace

# Runs share registers only while their joint workspace fits in the second-level cache.
SHARED_BYTES = 2**19


class Program:
    """The tiles of one `Shape`, and where its numbers lie in the workspace."""

    def __init__(self, shape: Shape, dtype: str, shared: bool) -> None:
        width = VECTOR_BYTES // np.dtype(dtype).itemsize
        space = Workspace(width, width if shared else 1)
        self.dtype, self.lanes, self.net = dtype, space.lanes, Backprop(shape, space)
        fits_in_memory(
            4 * space.size * np.dtype(dtype).itemsize, "training this network", "Use narrower layers."
        )
        if space.size >= 2**30:
            raise InputError(
                "This network's weights and activities exceed 2**30 numbers, the simulator's limit."
            )
        net, full = self.net, shape.batch == shape.stimuli
        tiler = Tiler(space, max(shape.sizes))
        sections = [
            tiler.stages(net.observe()),
            tiler.stages(net.step_after_observing() if full else []),
            tiler.stages(net.step(shape.batch, ERROR)),
            tiler.stages(net.step(shape.last_batch, LAST_ERROR) if shape.last_batch < shape.batch else []),
        ]
        self.table, self.chunks, firsts = joined([stage for section in sections for stage in section])
        self.sections, self.size = firsts[np.cumsum([0, *map(len, sections)])], space.size
        step = sum(cycles(stage.table) for stage in sections[2])
        self.cycles = step * math.ceil(shape.stimuli / shape.batch)  # for an epoch of one block of runs
        self.state_index = np.concatenate([block.index for block in net.state])
        self.output_index, self.square_index = net.activities[-1].index, net.squares.index
        pairs = (net.inputs, net.batch_inputs), (net.targets, net.batch_targets)
        self.gathers = np.array(
            [(source.offset, batch.offset, source.down, source.columns) for source, batch in pairs]
        )

    def workspace(
        self, inputs: np.ndarray, targets: np.ndarray, constant: np.ndarray, factors: list[float]
    ) -> np.ndarray:
        """A vector-aligned buffer with the task and the step's factors in place."""
        spare = np.zeros(self.size + VECTOR_BYTES, self.dtype)
        skip = -spare.ctypes.data % VECTOR_BYTES // spare.itemsize
        work = spare[skip : skip + self.size]
        for block, values in (
            (self.net.inputs, inputs),
            (self.net.targets, targets),
            (self.net.constant, constant),
        ):
            if block.rows:
                self._view(work, block)[:] = values.reshape(block.rows, block.columns, 1)
        work[self.net.factors : self.net.factors + len(factors)] = factors
        return work

    def _view(self, work: np.ndarray, block: Block) -> np.ndarray:
        rows = work[block.offset : block.offset + block.rows * block.down].reshape(block.rows, -1, self.lanes)
        return rows[:, : block.columns]


_program = functools.lru_cache(maxsize=16)(Program)


def best_program(shape: Shape, dtype: str, runs: int, threads: int) -> Program:
    """The fastest way to train this many runs. The two layouts give the same bits."""
    alone, share = _program(shape, dtype, False), math.ceil(runs / threads)
    numbers = len(alone.state_index) + 2 * shape.stimuli * sum(shape.sizes[1:])
    if share == 1 or numbers * VECTOR_BYTES > SHARED_BYTES:
        return alone
    shared = _program(shape, dtype, True)
    return min(alone, shared, key=lambda option: option.cycles * math.ceil(share / option.lanes))
