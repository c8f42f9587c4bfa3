"""Matrix operations cut into the tiles that the kernel runs."""

import numpy as np

from . import tiles as t
from .processor import TILE_ROWS, TILE_VECTORS
from .workspace import Block, Finish, Operation, Product, Squares, Workspace

# Long sums go in slices, so that the right factor's panel stays in the first-level cache.
SLICE = 128


class Tiler:
    """Turns operations into tables of tiles, and takes the scratch blocks that needs from the workspace."""

    def __init__(self, space: Workspace, widest: int, blas: bool) -> None:
        self.space, self.blas = space, blas
        self.zeros = space.block(1, widest)
        # 0, 1, 1: BLAS's (β, α) for a product that replaces its output, and one place on for one that adds to it.
        self.blas_factors = space.block(1, 3).offset
        self._scratch: dict[tuple[int, int], Block] = {}

    def table(self, operations: list[Operation]) -> np.ndarray:
        """(tile, field) integers."""
        parts = [part for operation in operations for part in self._parts(operation)]
        return np.concatenate([np.empty((0, t.FIELDS), np.int32), *parts])

    def _parts(self, operation: Operation) -> list[np.ndarray]:
        if isinstance(operation, Squares):
            return [self._squares(operation)]
        left, right = operation.left, operation.right
        if left is None or right is None:
            return [self._product(operation)]
        if operation.finish == Finish.GATE_INTO and (self.blas or left.columns > SLICE):
            # The sum cannot pass through its output on the way, which still holds what it is added to.
            total = self._spare(operation.out)
            add = operation._replace(start=total, left=None, right=None)
            return [*self._parts(Product(total, None, left, right)), self._product(add)]
        if self.blas and min(left.rows, left.columns, right.columns) > 1:
            return self._by_blas(operation, left, right)
        if self.space.lanes == 1 and right.across != 1:
            copy = self._spare(right)
            return [self._transpose(copy, right.T), self._product(operation._replace(right=copy))]
        return [self._product(operation)]

    def _spare(self, like: Block) -> Block:
        shape = like.rows, like.columns
        if shape not in self._scratch:
            self._scratch[shape] = self.space.block(*shape)
        return self._scratch[shape]

    def _product(self, product: Product) -> np.ndarray:
        space, out = self.space, product.out
        nothing = self.zeros.repeated(out.rows)
        start, other = product.start or nothing, product.other or nothing
        left, right = product.left or nothing, product.right or nothing
        depth = left.columns if product.left else 0
        slices = _cuts(depth, SLICE) if depth else np.zeros((2, 1), int)
        pieces = slices, _cuts(space.vectors(out.columns), TILE_VECTORS), _cuts(out.rows, TILE_ROWS)
        grids = np.meshgrid(*(range(cuts.shape[1]) for cuts in pieces), indexing="ij")
        (k, length), (j, vectors), (i, rows) = (
            cuts[:, grid.ravel()] for cuts, grid in zip(pieces, grids, strict=True)
        )
        table = np.zeros((len(i), t.FIELDS), np.int32)
        table[:, t.KIND] = t.tile_kind(space.lanes == 1, rows, vectors)
        table[:, t.FINISH] = np.where(k + length == depth, product.finish, Finish.KEEP)
        table[:, t.FACTORS], table[:, t.DEPTH] = product.factors, length
        for column, block in ((t.OUT, out), (t.START, start), (t.OTHER, other)):
            table[:, column], table[:, column + 1] = (
                block.offset + i * block.down + j * space.width,
                block.down,
            )
        table[k > 0, t.START : t.START + 2] = table[k > 0, t.OUT : t.OUT + 2]
        table[:, t.LEFT] = left.offset + i * left.down + k * left.across
        table[:, t.RIGHT] = right.offset + k * right.down + j * space.per_vector * right.across
        table[:, [t.LEFT_DOWN, t.LEFT_ACROSS]] = left.down, left.across
        table[:, [t.RIGHT_DOWN, t.RIGHT_ACROSS]] = right.down, right.across
        return table

    def _squares(self, squares: Squares) -> np.ndarray:
        """A 1 × 1 tile without broadcasting multiplies lane by lane, in either layout."""
        across = np.arange(self.space.vectors(squares.of.columns)) * self.space.width
        table = np.zeros((len(across), t.FIELDS), np.int32)
        table[:, [t.KIND, t.DEPTH, t.START]] = t.tile_kind(False, 1, 1), squares.of.rows, self.zeros.offset
        table[:, t.OUT] = squares.out.offset + across
        table[:, t.LEFT] = table[:, t.RIGHT] = squares.of.offset + across
        table[:, t.LEFT_ACROSS] = table[:, t.RIGHT_DOWN] = squares.of.down
        return table

    def _transpose(self, out: Block, source: Block) -> np.ndarray:
        i, j = np.mgrid[: source.rows : self.space.width, : source.columns : self.space.width].reshape(2, -1)
        table = np.zeros((len(i), t.FIELDS), np.int32)
        table[:, [t.KIND, t.START_DOWN, t.OUT_DOWN]] = t.TRANSPOSE, source.down, out.down
        table[:, t.START], table[:, t.OUT] = (
            source.offset + i * source.down + j,
            out.offset + j * out.down + i,
        )
        return table

    def _by_blas(self, product: Product, left: Block, right: Block) -> list[np.ndarray]:
        """BLAS forms the sum, and tiles with nothing to multiply do what comes before and after."""
        out, start = product.out, product.start
        before = [] if start in (None, out) else [self._product(Product(out, start))]
        row = np.zeros((1, t.FIELDS), np.int32)
        row[0, [t.KIND, t.FACTORS, t.OUT, t.OUT_DOWN]] = (
            t.BLAS,
            self.blas_factors + bool(start),
            out.offset,
            out.down,
        )
        row[0, [t.BLAS_M, t.BLAS_N, t.DEPTH]] = out.columns, out.rows, left.columns
        for column, letter, block in ((t.LEFT, t.BLAS_LEFT, left), (t.RIGHT, t.BLAS_RIGHT, right)):
            stride, layout = (block.down, "N") if block.across == 1 else (block.across, "T")
            row[0, [column, column + 1, letter]] = block.offset, stride, ord(layout)
        if product.finish == Finish.KEEP:
            return [*before, row]
        return [*before, row, self._product(product._replace(start=out, left=None, right=None))]


def _cuts(length: int, most: int) -> np.ndarray:
    """The starts and sizes of nearly equal pieces: two of 4 keep the CPU busier than a 6 and a 2."""
    count = -(-length // most)
    edges = np.arange(count + 1) * length // count
    return np.stack([edges[:-1], np.diff(edges)])


def cycles(table: np.ndarray) -> float:
    """A rough cost of a table without BLAS rows: two multiply-adds or loads a cycle, and one store."""
    shape = (table[:, t.KIND] - 2) % (TILE_ROWS * TILE_VECTORS)
    rows, vectors = shape // TILE_VECTORS + 1, shape % TILE_VECTORS + 1
    per_term = np.maximum(np.maximum(rows * vectors, rows + vectors), 5) / 2
    return float(np.where(table[:, t.KIND] < 2, 20, table[:, t.DEPTH] * per_term + rows * vectors + 8).sum())
