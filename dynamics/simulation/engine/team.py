"""Several threads on one large run.

The leader posts a section of the table on a board. Everyone then claims its chunks in order, and starts one
when those that it needs are done. A helper that is late or busy elsewhere holds nobody up, and who runs a
chunk changes no bit of the result.
"""

import os
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from .tiles import run_tiles

# Places on the board. Chunks get ever higher tickets, and a chunk's number is its ticket less BASE.
# The two counters that everyone writes have cache lines of their own.
CLAIMED, DONE, POSTED, BASE, OVER = 0, 16, 32, 33, 34
BOARD = 48
SPINS = 2000  # before a waiting thread offers its core to others


def _place(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def _read(typing: Any, board: Any, place: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load_atomic(_place(context, builder, signature, values), "acquire", 8)

    return types.int64(board, types.int64), generate


@intrinsic
def _add(typing: Any, board: Any, place: Any, amount: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.atomic_rmw("add", _place(context, builder, signature, values), values[2], "acq_rel")

    return types.int64(board, types.int64, types.int64), generate


@intrinsic
def _replace(typing: Any, board: Any, place: Any, old: Any, new: Any) -> Any:
    """Write `new` if the place still holds `old`, and say whether it did."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        outcome = builder.cmpxchg(
            _place(context, builder, signature, values), *values[2:], "acq_rel", "acquire"
        )
        return builder.extract_value(outcome, 1)

    return types.boolean(board, types.int64, types.int64, types.int64), generate


@intrinsic
def _give_way(typing: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), []
        )

    return types.int32(), generate


@register_jitable(_nrt=False)
def _wait(board: np.ndarray, place: int, least: int) -> None:
    spins = 0
    while _read(board, place) < least and not (place == POSTED and _read(board, OVER)):
        spins += 1
        if spins > SPINS:
            _give_way()


@register_jitable(_nrt=False)
def work_on(
    code: Any, work: np.ndarray, table: np.ndarray, chunks: np.ndarray, board: np.ndarray, helping: bool
) -> None:
    """Run posted chunks: until none is left or, for a helper, until the leader says that it is over.

    A row of `chunks` holds a first and last row of the table, and how many chunks must be done before it.
    """
    while not _read(board, OVER):
        ticket = _read(board, CLAIMED)
        if ticket >= _read(board, POSTED):
            if not helping:
                break
            _wait(board, POSTED, ticket + 1)
        elif _replace(board, CLAIMED, ticket, ticket + 1):
            chunk = ticket - board[BASE]
            _wait(board, DONE, board[BASE] + chunks[chunk, 2])
            run_tiles(code, work, table, chunks[chunk, 0], chunks[chunk, 1])
            _add(board, DONE, 1)


@register_jitable(_nrt=False, forceinline=True)
def run_section(
    code: Any,
    work: np.ndarray,
    table: np.ndarray,
    chunks: np.ndarray,
    board: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Run chunks `first` to `last`: with any helpers if there is a board, and otherwise alone."""
    if len(board):
        board[BASE] = board[POSTED] - first
        _add(board, POSTED, last - first)
        work_on(code, work, table, chunks, board, False)
        _wait(board, DONE, board[POSTED])
    else:
        run_tiles(code, work, table, chunks[first, 0], chunks[last - 1, 1])
