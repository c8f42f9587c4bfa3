"""A network's training step in the layout that suits it, ready for the kernel."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamics.core.checks import fits_in_memory
from dynamics.core.errors import InputError
from dynamics.core.processor import VECTOR_BYTES

from .backprop import LAST_SCALE, SCALE, STEP_NUMBER, Backprop, Layer
from .kernel import Tables
from .shapes import Shape
from .tiling import Tiler, cycles, joined
from .workspace import Block, Workspace

# Runs share registers only while their joint workspace fits in the second-level cache.
SHARED_BYTES = 2**19


class Examples(NamedTuple):
    """The numbers of one of a shape's sets."""

    inputs: list[np.ndarray]  # (example, input) for each layer
    targets: np.ndarray
    mask: np.ndarray | None
    constant: np.ndarray | float = 1.0  # the input that feeds the biases
    floor: float = 0.0  # is added to the loss
    # Mode strengths are the column sums of (outputs @ u) × readout, times `pool`.
    u: np.ndarray | None = None
    readout: np.ndarray | None = None
    pool: np.ndarray | None = None


class Program:
    """The tiles of one `Shape`, and where its numbers lie in the workspace.

    The state is every layer's (out, in) matrix, then the biases, and then the same for each state of the optimiser.
    """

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
        net, count = self.net, shape.sets[0].count
        tiler = Tiler(space, max(*shape.widths, *shape.entering, *(rows.modes for rows in shape.sets)), dtype)
        sections = [
            tiler.stages(net.observers[0].operations()),
            tiler.stages([step for observer in net.observers[1:] for step in observer.operations()]),
            tiler.stages([] if shape.batch else net.step(count, SCALE, observed=True)),
            tiler.stages(net.step(shape.batch or count, SCALE)),
            tiler.stages(net.step(shape.last_batch, LAST_SCALE) if shape.last_batch else []),
        ]
        table, chunks, firsts = joined([stage for section in sections for stage in section])
        self.size = space.size
        # For one block of runs: a step, and a record.
        self.cycles = sum(cycles(stage.table) for stage in sections[3])
        self.record_cycles = sum(cycles(stage.table) for section in sections[:2] for stage in section)
        state = np.concatenate([_state_index(layers) for layers in (net.layers, *net.states.values())])
        self.weight_count = len(state) // (1 + len(net.states))
        blocks = {
            (name, at): getattr(one, name)
            for at, one in enumerate(net.observers)
            for name in ("loss", "output", "strength")
        }
        indices = [state, *(block.index for block in blocks.values())]
        edges = np.cumsum([len(index) for index in indices]).tolist()
        # Where in `Tables.places` each thing that can be recorded starts, and its length.
        self.places = {key: (edges[at], edges[at + 1] - edges[at]) for at, key in enumerate(blocks)}
        self.places["weights", 0] = 0, self.weight_count
        gathered = [block for block in (*net.batch.inputs, net.batch.targets, net.batch.mask) if block]
        self.tables = Tables(
            table,
            chunks,
            firsts[np.cumsum([0, *map(len, sections)])],
            np.concatenate(indices),
            np.array([(block.offset, block.down, block.columns) for block in gathered]),
            self.lanes,
            net.observers[0].loss.offset,
            net.scalars + STEP_NUMBER,
        )
        self.state_count = len(state)

    def workspace(self, sets: Sequence[Examples], scalars: list[float]) -> np.ndarray:
        """A vector-aligned buffer with the examples and the step's scalars in place."""
        spare = np.zeros(self.size + VECTOR_BYTES, self.dtype)
        skip = -spare.ctypes.data % VECTOR_BYTES // spare.itemsize
        work = spare[skip : skip + self.size]
        filled: list[tuple[Block | None, object]] = [(self.net.batch.constant, 1.0)]
        for observer, given in zip(self.net.observers, sets, strict=True):
            own = observer.examples
            filled += [
                *zip(own.inputs, given.inputs, strict=True),
                (own.targets, given.targets),
                (own.mask, given.mask),
            ]
            filled += [(own.constant, np.reshape(given.constant, (-1, 1))), (observer.floor, given.floor)]
            filled += [(observer.ones, 1.0), (observer.shares, 1 / own.rows.count)]
            filled += [(observer.u, given.u), (observer.readout, given.readout), (observer.pool, given.pool)]
        for block, values in filled:
            if block and block.rows and block.columns:
                rows = work[block.offset : block.offset + block.rows * block.down].reshape(
                    block.rows, -1, self.lanes
                )
                rows[:, : block.columns] = np.asarray(values)[..., None]
        work[self.net.scalars : self.net.scalars + len(scalars)] = scalars
        return work


def _state_index(layers: list[Layer]) -> np.ndarray:
    matrices = (
        np.hstack(
            [
                block.index.reshape(block.rows, -1)
                for block in (layer.matrix, layer.direct and layer.direct.T)
                if block
            ]
        )
        for layer in layers
    )
    return np.concatenate(
        [*(matrix.ravel() for matrix in matrices), *(layer.bias.index for layer in layers if layer.bias)]
    )


_program = functools.lru_cache(maxsize=16)(Program)


def best_program(shape: Shape, dtype: str, runs: int, threads: int) -> Program:
    """The fastest way to train this many runs. The two layouts give the same bits."""
    alone, share = _program(shape, dtype, False), math.ceil(runs / threads)
    numbers = alone.state_count + 2 * (shape.batch or shape.sets[0].count) * sum(shape.widths)
    if share == 1 or numbers * VECTOR_BYTES > SHARED_BYTES or alone.size * VECTOR_BYTES > 64 * SHARED_BYTES:
        return alone
    shared = _program(shape, dtype, True)
    return min(alone, shared, key=lambda option: option.cycles * math.ceil(share / option.lanes))
