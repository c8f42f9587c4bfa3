"""The loop over runs and epochs, compiled once for each precision and kept on disk."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable

from dynamics.core.compiling import compiled
from dynamics.core.processor import VECTOR_BYTES

from .lanes import into_lanes, out_of_lanes, store_at
from .team import run_section, work_on
from .tiles import run_tiles, swap_float_mode, tile_code

# The sections of a table of tiles.
OBSERVE, OBSERVE_OTHERS, AFTER_OBSERVING, STEP, LAST_STEP = range(5)
# In place of a seed for the order of the examples.
IN_ORDER, FRESH = -1, -2
# x86's default mode, with numbers below 1e-308 flushed to zero: decaying weights would slow it a hundredfold.
FLUSH_TO_ZERO = 0x9FC0


class Tables(NamedTuple):
    """A program, as the kernel takes it. Places are in the workspace, for the first lane."""

    tiles: np.ndarray  # (tile, field)
    chunks: np.ndarray  # (chunk, 3)
    sections: np.ndarray  # the chunk at which each section starts, and where the last ends
    places: np.ndarray  # the place of each number of the state, and then of the records
    gathers: np.ndarray  # (part, 3): the place, row stride and columns of each part of a batch
    lanes: int
    loss: int  # the place of the training set's loss
    step_number: int  # the place of that scalar


class Batches(NamedTuple):
    """Where the examples of mini-batches come from."""

    # Flat, and padded by a vector. Fresh ones go run by run, and then epoch by epoch from `first_epoch`.
    examples: np.ndarray
    columns: int
    size: int  # 0 for full batches, which are in the workspace already
    seed: int  # or IN_ORDER or FRESH
    first_epoch: int
    order: np.ndarray  # (lane, example in an epoch)
    starts: np.ndarray  # (lane,), to work in


class Span(NamedTuple):
    """Some runs, and the epochs through which to take them."""

    first_run: int
    start: int
    stop: int
    steps: int  # taken before `start`
    state: np.ndarray  # (run, number), changed in place
    last_loss: np.ndarray  # (run,), at `stop`
    marks: np.ndarray  # the epochs to record, ascending
    # (record, 5): its start and length in `Tables.places`, and the address and byte strides of its (run, mark) array.
    copies: np.ndarray


def padded(parts: list[np.ndarray], dtype: str) -> np.ndarray:
    """`Batches.examples` from some (example, column) arrays that follow each other."""
    return np.concatenate([*(part.ravel() for part in parts), np.zeros(VECTOR_BYTES)], dtype=dtype)


@register_jitable
def _scramble(value: Any) -> Any:
    """One step of the SplitMix64 generator."""
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@register_jitable
def shuffle(order: np.ndarray, seed: int, run: int, epoch: int) -> None:
    """Fill `order` with a uniform permutation that depends on the seed, the run and the epoch alone."""
    key = _scramble(_scramble(_scramble(np.uint64(seed)) ^ np.uint64(run)) ^ np.uint64(epoch))
    for place in range(len(order)):
        key = _scramble(key)
        other = ((key >> np.uint64(32)) * np.uint64(place + 1)) >> np.uint64(32)
        order[place] = order[other]
        order[other] = place


@register_jitable(_nrt=False, forceinline=True)
def _record(
    work: np.ndarray, index: np.ndarray, copies: np.ndarray, first: int, used: int, mark: int
) -> None:
    size = work.itemsize
    for copy in range(len(copies)):
        begin, length, stride = copies[copy, 0], copies[copy, 1], copies[copy, 3]
        address, done = copies[copy, 2] + first * stride + mark * copies[copy, 4], 0
        while used * size == VECTOR_BYTES and done + used <= length:
            out_of_lanes(work, index, begin + done, address + done * size, stride)
            done += used
        for lane in range(used if done < length else 0):
            for place in range(done, length):
                store_at(
                    address + lane * stride + place * size,
                    work[index[np.uint64(begin + place)] + np.uint32(lane)],
                )


@register_jitable(_nrt=False, forceinline=True)
def _gather(
    work: np.ndarray, gathers: np.ndarray, examples: np.ndarray, starts: np.ndarray, row: int
) -> None:
    """Put the example that begins at `starts`, for each lane, in a row of the batch."""
    column, lanes = 0, len(starts)
    for part in range(len(gathers)):
        target, count = gathers[part, 0] + row * gathers[part, 1], gathers[part, 2]
        if lanes == 1:
            for across in range(count):
                work[np.uint64(target + across)] = examples[np.uint64(starts[0] + column + across)]
        else:
            for done in range(0, count, VECTOR_BYTES // work.itemsize):
                into_lanes(work, target + done * lanes, examples, starts, column + done, count - done)
        column += count


def _train(
    helping: bool, board: np.ndarray, work: np.ndarray, tables: Tables, batches: Batches, span: Span
) -> None:
    """Train a span. One thread does everything but the tiles, and any that are `helping` meet it on the `board`."""
    mode, code = swap_float_mode(np.uint32(FLUSH_TO_ZERO)), tile_code(work)
    tiles, chunks, sections, index, lanes = (
        tables.tiles,
        tables.chunks,
        tables.sections,
        tables.places,
        tables.lanes,
    )
    state, marks, order, per_epoch = span.state, span.marks, batches.order, batches.order.shape[1]
    starts = batches.starts
    if helping:
        work_on(code, work, tiles, chunks, board, True)
        swap_float_mode(mode)
        return
    for first in range(0, len(state), lanes):
        used, steps = min(lanes, len(state) - first), span.steps
        for place in range(state.shape[1]):
            for lane in range(lanes):
                work[index[place] + np.uint32(lane)] = state[first + min(lane, used - 1), place]
        mark = 0
        while mark < len(marks) and marks[mark] < span.start:
            mark += 1
        epoch = span.start - 1
        while epoch < span.stop:
            epoch += 1
            # Full batches with nothing to record need nothing but their tiles.
            plain = (
                0
                if batches.size or len(board)
                else min(marks[mark] if mark < len(marks) else span.stop, span.stop) - epoch
            )
            begin, end = chunks[sections[STEP], 0], chunks[sections[STEP + 1] - 1, 1]
            for step in range(steps + 1, steps + plain + 1):
                work[np.uint64(tables.step_number)] = step
                run_tiles(code, work, tiles, begin, end)
            epoch, steps = epoch + plain, steps + plain
            marked = mark < len(marks) and marks[mark] == epoch
            if marked or epoch == span.stop:
                run_section(
                    code, work, tiles, chunks, board, sections[OBSERVE], sections[OBSERVE_OTHERS + marked]
                )
            if marked:
                _record(work, index, span.copies, first, used, mark)
                mark += 1
            if epoch == span.stop:
                break
            if not batches.size:
                steps += 1
                work[tables.step_number], section = steps, AFTER_OBSERVING if marked else STEP
                run_section(code, work, tiles, chunks, board, sections[section], sections[section + 1])
                continue
            for lane in range(lanes if batches.seed != IN_ORDER else 0):
                if batches.seed == FRESH:
                    own = min(first + lane, len(state) - 1) * (
                        (len(batches.examples) - VECTOR_BYTES) // (batches.columns * len(state))
                    )
                    for row in range(per_epoch):
                        order[lane, row] = own + (epoch - batches.first_epoch) * per_epoch + row
                else:
                    shuffle(order[lane], batches.seed, span.first_run + first + lane, epoch)
            for top in range(0, per_epoch, batches.size):
                rows = min(batches.size, per_epoch - top)
                for row in range(rows):
                    for lane in range(lanes):
                        starts[lane] = order[lane, top + row] * batches.columns
                    _gather(work, tables.gathers, batches.examples, starts, row)
                steps += 1
                work[tables.step_number], section = steps, STEP if rows == batches.size else LAST_STEP
                run_section(code, work, tiles, chunks, board, sections[section], sections[section + 1])
        for lane in range(used):
            span.last_loss[first + lane] = work[tables.loss + lane]
            for place in range(state.shape[1]):
                state[first + lane, place] = work[index[place] + np.uint32(lane)]
    swap_float_mode(mode)


def sources() -> str:
    """The code that is compiled into a kernel from other files."""
    names = ("lanes", "tiles", "team", "workspace")
    return "".join(Path(__file__).with_name(f"{name}.py").read_text("utf-8") for name in names)


@functools.cache
def kernel(dtype: str) -> Callable[..., None]:
    """`_train` for "float64" or "float32"."""
    real, whole, named = getattr(numba, dtype), numba.int64, numba.types.NamedTuple
    signature = numba.void(
        numba.boolean,
        whole[::1],
        real[::1],
        named(
            [numba.int32[:, ::1], whole[:, ::1], whole[::1], numba.uint32[::1], whole[:, ::1], *[whole] * 3],
            Tables,
        ),
        named([real[::1], *[whole] * 4, whole[:, ::1], whole[::1]], Batches),
        named([*[whole] * 4, real[:, ::1], numba.float64[::1], whole[::1], whole[:, ::1]], Span),
    )
    # It allocates nothing, and counting references to its arrays would slow the smallest networks.
    return compiled(_train, signature, key=dtype + sources(), no_cfunc_wrapper=True, _nrt=False)
