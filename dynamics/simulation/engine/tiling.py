"""Matrix operations cut into the tiles that the kernel runs."""

from typing import NamedTuple

import numpy as np

from dynamics.core.processor import ROW_VECTORS, TILE_ROWS

from . import tiles as t
from .maps import address
from .workspace import UNROLL, Block, Finish, Map, Operation, Product, Spread, Workspace

# Long sums go in slices, so that the right factor's panel stays in the first-level cache.
SLICE = 128
# The tiles of a chunk, down and across. Its part of the left factor and of the output stays in the second-level cache.
CHUNK_DOWN, CHUNK_ACROSS = 16, 4
MAP_CHUNK = 512  # rounds of a formula


class Stage(NamedTuple):
    """Tiles that need all earlier stages. Those of different chunks write to different places."""

    table: np.ndarray  # (tile, field)
    chunk: np.ndarray  # (tile,), ascending


class Tiler:
    """Turns operations into tables of tiles, and takes the scratch blocks that needs from the workspace."""

    def __init__(self, space: Workspace, widest: int, dtype: str) -> None:
        self.space, self.dtype = space, dtype
        self.zeros = space.block(1, widest)
        self._scratch: dict[tuple[int, int], Block] = {}

    def stages(self, operations: list[Operation]) -> list[Stage]:
        """The operations' tiles, in the order in which they must run."""
        return [stage for operation in operations for stage in self._parts(operation)]

    def _parts(self, operation: Operation) -> list[Stage]:
        if isinstance(operation, Map):
            return [self._map(operation)]
        if isinstance(operation, Spread):
            return [self._spread(operation)]
        out, left, right = operation.out, operation.left, operation.right
        if left is None or right is None:
            return [self._product(operation)]
        if (
            operation.finish in (Finish.GATE_INTO, Finish.SCALE_INTO)
            and left.columns > SLICE
            and out.rows > 1
        ):
            # The sum cannot pass through its output on the way, which still holds what it is added to.
            total = self._spare(operation.out)
            add = operation._replace(start=total, left=None, right=None)
            return [*self._parts(Product(total, None, left, right)), self._product(add)]
        if self.space.lanes == 1 and right.across != 1:
            copy = self._spare(right)
            return [self._transpose(copy, right.T), self._product(operation._replace(right=copy))]
        return [self._product(operation)]

    def _spare(self, like: Block) -> Block:
        shape = like.rows, like.columns
        if shape not in self._scratch:
            self._scratch[shape] = self.space.block(*shape)
        return self._scratch[shape]

    def _product(self, product: Product) -> Stage:
        space, out = self.space, product.out
        nothing = self.zeros.repeated(out.rows)
        start, other = product.start or nothing, product.other or nothing
        left, right = product.left or nothing, product.right or nothing
        depth = left.columns if product.left else 0
        # One row uses each entry of the right factor once, so slices would gain it nothing.
        slices, repeats = _slices(depth) if out.rows > 1 else (np.array([[0], [depth]]), 0)
        kind_rows = 0 if product.outer else min(out.rows, 2)
        across, down = (
            _cuts(space.vectors(out.columns), t.most_vectors(kind_rows)),
            _cuts(out.rows, TILE_ROWS),
        )
        piece, column, row = np.indices([cuts.shape[1] for cuts in (slices, across, down)]).reshape(3, -1)
        chunk = _even_groups(row, CHUNK_DOWN) * across.shape[1] + _even_groups(column, CHUNK_ACROSS)
        order = np.argsort(chunk, kind="stable")
        (k, length), (j, vectors), (i, rows) = (
            slices[:, piece[order]],
            across[:, column[order]],
            down[:, row[order]],
        )
        table = np.zeros((len(i), t.FIELDS), np.int32)
        table[:, t.KIND] = t.tile_kind(space.lanes == 1, rows * bool(kind_rows), vectors)
        table[:, t.FINISH] = np.where(k + length == depth, product.finish, Finish.KEEP)
        table[:, t.FACTORS], table[:, t.DEPTH] = product.factors, length
        for field, block in ((t.OUT, out), (t.START, start), (t.OTHER, other)):
            table[:, field], table[:, field + 1] = block.offset + i * block.down + j * space.width, block.down
        table[k > 0, t.START : t.START + 2] = table[k > 0, t.OUT : t.OUT + 2]
        table[:, t.LEFT] = left.offset + i * left.down + k * left.across
        table[:, t.RIGHT] = right.offset + k * right.down + j * space.per_vector * right.across
        table[:, [t.LEFT_DOWN, t.LEFT_ACROSS]] = left.down, left.across
        table[:, [t.RIGHT_DOWN, t.RIGHT_ACROSS]] = right.down, right.across
        if product.outer:
            table[:, t.OUTER] = product.outer.offset + j * space.width
        stage = Stage(table, chunk[order])
        return _repeated(stage, k == SLICE, repeats, left, right) if repeats else stage

    def _map(self, operation: Map) -> Stage:
        first, each = operation.blocks[0], UNROLL * self.space.width
        starts, lengths = _cuts(-(-first.rows * first.down // each), MAP_CHUNK)
        table = np.zeros((len(starts), t.FIELDS), np.int32)
        table[:, t.KIND], table[:, t.LENGTH] = t.MAP, lengths
        halves = divmod(address(operation.formula, self.dtype), 2**32)[::-1]
        table[:, t.ADDRESS : t.ADDRESS + 2] = np.array(halves, np.uint32).view(np.int32)
        offsets = [*(block.offset + each * starts for block in operation.blocks), *operation.scalars]
        for field, offset in enumerate(offsets, start=t.OPERANDS):
            table[:, field] = offset
        return Stage(table, np.arange(len(table)))

    def _spread(self, operation: Spread) -> Stage:
        space, (out, of, largest) = self.space, operation
        table = np.zeros((1, t.FIELDS), np.int32)
        table[:, [t.KIND, t.FACTORS, t.DEPTH]] = (
            t.spread_kind(space.lanes == 1, largest),
            space.vectors(of.rows),
            of.columns,
        )
        table[:, [t.OUT, t.OUT_DOWN, t.START, t.OTHER]] = (
            out.offset,
            out.down,
            of.offset,
            space.vectors(of.columns),
        )
        return Stage(table, np.zeros(1, int))

    def _transpose(self, out: Block, source: Block) -> Stage:
        i, j = np.mgrid[: source.rows : self.space.width, : source.columns : self.space.width].reshape(2, -1)
        table = np.zeros((len(i), t.FIELDS), np.int32)
        table[:, [t.KIND, t.START_DOWN, t.OUT_DOWN]] = t.TRANSPOSE, source.down, out.down
        table[:, t.START], table[:, t.OUT] = (
            source.offset + i * source.down + j,
            out.offset + j * out.down + i,
        )
        return Stage(table, i // (CHUNK_DOWN * self.space.width // 2))


def _slices(depth: int) -> tuple[np.ndarray, int]:
    """The starts and sizes of a sum's first, second and last slices, and how many like the second follow it."""
    count = -(-depth // SLICE)
    if count <= 3:
        return _cuts(depth, SLICE) if depth else np.zeros((2, 1), int), 0
    last = (count - 1) * SLICE
    return np.array([[0, SLICE, last], [SLICE, SLICE, depth - last]]), count - 3


def _repeated(stage: Stage, middle: np.ndarray, repeats: int, left: Block, right: Block) -> Stage:
    """Put a REPEAT row after each chunk's tiles of the middle slice."""
    begins, ends = np.flatnonzero(np.diff(middle, prepend=False)).reshape(-1, 2).T
    rows = np.zeros((len(ends), t.FIELDS), np.int32)
    rows[:, [t.KIND, t.DEPTH, t.LEFT, t.RIGHT]] = t.REPEAT, repeats, SLICE * left.across, SLICE * right.down
    rows[:, t.START] = ends - begins
    return Stage(
        np.insert(stage.table, ends, rows, axis=0), np.insert(stage.chunk, ends, stage.chunk[begins])
    )


def _even_groups(numbers: np.ndarray, most: int) -> np.ndarray:
    """Put the numbers from 0 up into nearly equal groups of at most this many."""
    count = numbers.max() + 1
    return numbers * -(-count // most) // count


def joined(stages: list[Stage]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One table; for each chunk its first and last row and its stage's first chunk; and each stage's first."""
    sizes = [np.unique(stage.chunk, return_counts=True)[1] for stage in stages]
    counts, rows = list(map(len, sizes)), np.cumsum([0, *np.concatenate(sizes)])
    firsts = np.cumsum([0, *counts])
    chunks = np.column_stack([rows[:-1], rows[1:], np.repeat(firsts[:-1], counts)])
    return np.concatenate([stage.table for stage in stages]), chunks, firsts


def _cuts(length: int, most: int) -> np.ndarray:
    """The starts and sizes of nearly equal pieces: two of 4 keep the CPU busier than a 6 and a 2."""
    count = -(-length // most)
    edges = np.arange(count + 1) * length // count
    return np.stack([edges[:-1], np.diff(edges)])


def cycles(table: np.ndarray) -> float:
    """A rough cost of a table: two multiply-adds or loads a cycle, and one store."""
    kind = table[:, t.KIND]
    rows, vectors = np.divmod((kind - t.FIRST_TILE) % ((TILE_ROWS + 1) * ROW_VECTORS), ROW_VECTORS)
    rows, vectors = np.where(rows, rows, 2), vectors + 1  # a row with an outer product costs two
    per_term = np.maximum(np.maximum(rows * vectors, rows + vectors), 5) / 2
    costs = np.select(
        [kind >= t.FIRST_TILE, kind >= t.SPREAD, kind == t.MAP],
        [
            table[:, t.DEPTH] * per_term + rows * vectors + 8,
            4.0 * table[:, t.FACTORS] * table[:, t.DEPTH],
            6.0 * UNROLL * table[:, t.LENGTH],
        ],
        20,
    )
    total, repeats = np.cumsum(costs), np.flatnonzero(table[:, t.KIND] == t.REPEAT)
    again = (total[repeats] - total[repeats - table[repeats, t.START] - 1]) @ table[repeats, t.DEPTH]
    return float(total[-1] + again)
