"""One flat buffer that holds every matrix of a training step, and the operations on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

UNROLL = 4  # vectors that a formula takes at a time


@dataclass(frozen=True)
class Block:
    """A strided matrix in the buffer. Offsets and strides count scalars."""

    offset: int
    rows: int
    columns: int
    down: int
    across: int

    @property
    def T(self) -> "Block":
        return Block(self.offset, self.columns, self.rows, self.across, self.down)

    def top(self, rows: int) -> "Block":
        """The first rows."""
        return replace(self, rows=rows)

    def repeated(self, rows: int) -> "Block":
        """The first row, seen `rows` times."""
        return replace(self, rows=rows, down=0)

    @property
    def index(self) -> np.ndarray:
        """Where each entry lies, in row-major order."""
        places = self.offset + np.add.outer(
            self.down * np.arange(self.rows), self.across * np.arange(self.columns)
        )
        return places.astype(np.uint32).ravel()


class Finish(IntEnum):
    """What becomes of s = start + left @ right."""

    KEEP = 0  # s
    RECTIFY = 1  # max(s, 0)
    GATE = 2  # s where other > 0, else 0
    GATE_INTO = 3  # the same, added to out
    MIX = 4  # α (s + β other)
    SCALE = 5  # s × other
    SCALE_INTO = 6  # the same, added to out


class Product(NamedTuple):
    """out = finish(start + left @ right). An absent term is zero."""

    out: Block
    start: Block | None = None
    left: Block | None = None
    right: Block | None = None
    finish: Finish = Finish.KEEP
    other: Block | None = None
    factors: int = 0  # the offset of α, which β follows
    # For one row: afterwards, right += leftᵀ @ outer. With one example a matrix is then read once for both.
    outer: Block | None = None


class Formula(NamedTuple):
    """``build(*arguments)`` gives the new values of some of the `blocks` in sympy, from all of them and `scalars`."""

    build: Callable[..., dict[str, Any]]
    arguments: tuple[Any, ...]
    blocks: tuple[str, ...]
    scalars: tuple[str, ...]
    last: tuple[str, ...] = ()  # the values that see the others' new values, and not their old ones


class Map(NamedTuple):
    """A formula on each entry of some blocks of one shape. It may run on into their later rows and padding."""

    formula: Formula
    blocks: tuple[Block, ...]
    scalars: tuple[int, ...]  # offsets


class Spread(NamedTuple):
    """Every entry of a row of `out` = the sum of that row of `of`, or its largest entry."""

    out: Block
    of: Block
    largest: bool


Operation = Product | Map | Spread


class Workspace:
    """Hands out blocks in one of two layouts.

    With ``lanes == width`` a vector register holds the same entry of several runs, so no size needs
    padding and tiny networks use every lane. With ``lanes == 1`` it holds neighbours in a row of one
    run's matrix, so a large network or a lone run stays in cache.
    """

    def __init__(self, width: int, lanes: int) -> None:
        self.width, self.lanes, self.size = width, lanes, 0
        self.per_vector = width // lanes

    def vectors(self, columns: int) -> int:
        """How many vector registers a row of this length fills."""
        return -(-columns // self.per_vector)

    def block(self, rows: int, columns: int) -> Block:
        """A new block. Its rows and columns are padded to whole vectors, which only ever flow into padding."""
        vectors = self.vectors(columns)
        # Rows a multiple of 512 bytes apart would compete for the same few cache sets.
        down = (vectors + (vectors % 8 == 0)) * self.width
        block = Block(self.size, rows, columns, down, self.lanes)
        self.size += (
            -(-self.vectors(rows) * self.per_vector * down // (UNROLL * self.width)) * UNROLL * self.width
        )
        return block
