"""The loop over runs and epochs, compiled once for each precision and kept on disk."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from dynamics.core.compiling import compiled

from .team import run_section, work_on
from .tiles import swap_float_mode, tile_code

# The sections of a table of tiles.
OBSERVE, AFTER_OBSERVING, STEP, LAST_STEP = range(4)
# x86's default mode, with numbers below 1e-308 flushed to zero: decaying weights would slow it a hundredfold.
FLUSH_TO_ZERO = 0x9FC0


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


def _train(
    helping: bool,  # whether to help another thread, which does everything but the tiles
    board: np.ndarray,  # see team.py; empty for a thread alone
    work: np.ndarray,  # the workspace, with the task and the factors in place
    table: np.ndarray,  # (tile, field)
    chunks: np.ndarray,  # (chunk, 3)
    sections: np.ndarray,  # the chunk at which each section of the table starts, and where the last ends
    lanes: int,
    state_index: np.ndarray,  # where in `work` each number of the state, outputs and squared errors lies
    output_index: np.ndarray,
    square_index: np.ndarray,
    gathers: np.ndarray,  # (2, 4): source, destination, row stride and columns of inputs and targets
    batch: int,
    order: np.ndarray,  # (lane, stimulus)
    seed: int,  # negative to keep the stimuli in order
    first_run: int,
    start: int,
    stop: int,
    marks: np.ndarray,  # the epochs to record, ascending
    state: np.ndarray,  # (run, number), changed in place
    last_error: np.ndarray,  # (run,): the summed squared error at `stop`
    errors: np.ndarray,  # (run, mark)
    outputs: np.ndarray,  # (run, mark, number), with no numbers if not wanted
    weights: np.ndarray,  # the same
) -> None:
    mode, stimuli = swap_float_mode(np.uint32(FLUSH_TO_ZERO)), order.shape[1]
    code = tile_code(work)
    if helping:
        work_on(code, work, table, chunks, board, True)
        swap_float_mode(mode)
        return
    for first in range(0, len(state), lanes):
        used = min(lanes, len(state) - first)
        for place in range(len(state_index)):
            for lane in range(lanes):
                work[state_index[place] + np.uint32(lane)] = state[first + min(lane, used - 1), place]
        mark = 0
        while mark < len(marks) and marks[mark] < start:
            mark += 1
        for epoch in range(start, stop + 1):
            marked = mark < len(marks) and marks[mark] == epoch
            if marked or epoch == stop:
                run_section(code, work, table, chunks, board, sections[OBSERVE], sections[OBSERVE + 1])
                for lane in range(used):
                    run, shift, total = first + lane, np.uint32(lane), 0.0
                    for place in range(len(square_index)):
                        total += work[square_index[place] + shift]
                    last_error[run] = total
                    if marked:
                        errors[run, mark] = total
                        for place in range(outputs.shape[2]):
                            outputs[run, mark, place] = work[output_index[place] + shift]
                        for place in range(weights.shape[2]):
                            weights[run, mark, place] = work[state_index[place] + shift]
                mark += marked
            if epoch == stop:
                break
            if batch == stimuli:
                section = AFTER_OBSERVING if marked else STEP
                run_section(code, work, table, chunks, board, sections[section], sections[section + 1])
                continue
            for lane in range(lanes if seed >= 0 else 0):
                shuffle(order[lane], seed, first_run + first + lane, epoch)
            for top in range(0, stimuli, batch):
                rows = min(batch, stimuli - top)
                for side in range(2):
                    source, destination, down = gathers[side, 0], gathers[side, 1], gathers[side, 2]
                    for row in range(rows):
                        for lane in range(lanes):
                            origin, target = (
                                source + order[lane, top + row] * down,
                                destination + row * down + lane,
                            )
                            for across in range(0, gathers[side, 3] * lanes, lanes):
                                work[np.uint32(target + across)] = work[np.uint32(origin + across)]
                section = STEP if rows == batch else LAST_STEP
                run_section(code, work, table, chunks, board, sections[section], sections[section + 1])
        for lane in range(used):
            for place in range(len(state_index)):
                state[first + lane, place] = work[state_index[place] + np.uint32(lane)]
    swap_float_mode(mode)


@functools.cache
def kernel(dtype: str) -> Callable[..., None]:
    """`_train` for "float64" or "float32"."""
    sources = "".join(
        Path(__file__).with_name(f"{name}.py").read_text("utf-8") for name in ("tiles", "team", "workspace")
    )
    real, whole, index = getattr(numba, dtype), numba.int64, numba.uint32[::1]
    signature = numba.void(
        *(numba.boolean, whole[::1], real[::1], numba.int32[:, ::1], whole[:, ::1], whole[::1]),
        *(whole, index, index, index),
        *(whole[:, ::1], whole, whole[:, ::1], whole, whole, whole, whole, whole[::1]),
        *(real[:, ::1], numba.float64[::1], numba.float64[:, ::1], real[:, :, ::1], real[:, :, ::1]),
    )
    # It allocates nothing, and counting references to its arrays would slow the smallest networks.
    return compiled(_train, signature, key=dtype + sources, no_cfunc_wrapper=True, _nrt=False)
