"""Gradient descent written once, as a list of matrix operations on a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .workspace import Block, Finish, Operation, Product, Squares, Workspace

# The (α, β) pairs of Finish.MIX, in the order of `factor_values`.
ADD, SUBTRACT, ERROR, LAST_ERROR, SHRINK = range(0, 10, 2)


@dataclass(frozen=True)
class Shape:
    """All that decides which operations a step needs."""

    sizes: tuple[int, ...]
    biased: tuple[bool, ...]
    relu: bool
    stimuli: int
    batch: int
    one_hot: bool
    unit_constant: bool  # whether the input that feeds the biases is 1 for every stimulus
    momentum: bool
    decay: bool

    @property
    def last_batch(self) -> int:
        return self.stimuli % self.batch or self.batch


def factor_values(shape: Shape, rate: float, momentum: float, decay: float) -> list[float]:
    """The numbers behind ADD, SUBTRACT, ERROR, LAST_ERROR and SHRINK."""
    shrink = (momentum, -rate * decay / momentum) if momentum else (1.0, -rate * decay)
    return [1.0, 1.0, 1.0, -1.0, -rate / shape.batch, -1.0, -rate / shape.last_batch, -1.0, *shrink]


class Backprop:
    """The blocks of a network in training, and the operations that observe and update it.

    Activities are (stimulus, unit). The first weight matrix is stored (in, out) and the others (out, in),
    so that all products but the later layers' forward ones run along stored rows. Errors carry the factor
    −rate/batch from the output onwards, so an update is a plain sum into the weights.
    """

    def __init__(self, shape: Shape, space: Workspace) -> None:
        self.shape = shape
        sizes, stimuli, batch = shape.sizes, shape.stimuli, shape.batch
        self.factors = space.block(1, 10 * space.per_vector).offset
        self.matrices, self.biases = self._parameters(space)
        self.moving = self._parameters(space) if shape.momentum else (self.matrices, self.biases)
        self.constant = space.block(stimuli if any(shape.biased) else 0, 1)
        self.inputs = space.block(0 if shape.one_hot and batch == stimuli else stimuli, sizes[0])
        self.targets = space.block(stimuli, sizes[-1])
        self.activities = [space.block(stimuli, size) for size in sizes[1:]]
        self.errors = [*(space.block(batch, size) for size in sizes[1:-1]), space.block(stimuli, sizes[-1])]
        self.squares = space.block(1, sizes[-1])
        self.batch_inputs, self.batch_targets = self.inputs, self.targets
        if batch < stimuli:
            self.batch_inputs, self.batch_targets = (
                space.block(batch, sizes[0]),
                space.block(batch, sizes[-1]),
            )

    def _parameters(self, space: Workspace) -> tuple[list[Block], list[Block | None]]:
        """(out, in) views of the matrices, and a row for each bias."""
        pairs = list(pairwise(self.shape.sizes))
        matrices = [space.block(*pairs[0]).T, *(space.block(out, fan_in) for fan_in, out in pairs[1:])]
        return matrices, [
            space.block(1, out) if biased else None
            for (_, out), biased in zip(pairs, self.shape.biased, strict=True)
        ]

    @property
    def state(self) -> list[Block]:
        """What lasts from epoch to epoch: the matrices, the biases, then their velocities."""
        groups: tuple[Sequence[Block | None], ...] = (
            self.matrices,
            self.biases,
            *(self.moving if self.shape.momentum else ()),
        )
        return [block for group in groups for block in group if block is not None]

    def observe(self) -> list[Operation]:
        """Leave the outputs for all stimuli in the last activity, and their squared errors in `squares`."""
        forward = self._forward(self.inputs, self.shape.stimuli)
        return [*forward, self._error(self.shape.stimuli, SUBTRACT), Squares(self.squares, self.errors[-1])]

    def step(self, rows: int, factors: int) -> list[Operation]:
        """One update on the first `rows` rows of the batch."""
        *forward, output = self._forward(self.batch_inputs, rows)
        error = output._replace(
            out=self.errors[-1].top(rows),
            finish=Finish.MIX,
            other=self.batch_targets.top(rows),
            factors=self.factors + factors,
        )
        return [*forward, error, *self._backward(rows)]

    def step_after_observing(self) -> list[Operation]:
        """A full-batch update that starts from the activities that `observe` left."""
        return [self._error(self.shape.stimuli, ERROR), *self._backward(self.shape.stimuli)]

    def _mix(self, out: Block, start: Block, other: Block, factors: int) -> Product:
        return Product(out, start, finish=Finish.MIX, other=other, factors=self.factors + factors)

    def _error(self, rows: int, factors: int) -> Product:
        return self._mix(
            self.errors[-1].top(rows), self.activities[-1].top(rows), self.targets.top(rows), factors
        )

    def _forward(self, inputs: Block, rows: int) -> list[Product]:
        shape, below, steps = self.shape, inputs.top(rows), []
        for layer, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            out = self.activities[layer].top(rows)
            finish = Finish.RECTIFY if shape.relu and layer < len(self.matrices) - 1 else Finish.KEEP
            from_bias: tuple[Block | None, Block | None] = (
                (None, None) if bias is None else (self.constant.top(rows), bias)
            )
            if layer == 0 and shape.one_hot and rows == shape.stimuli:
                steps.append(Product(out, matrix.T, *from_bias, finish=finish))
            elif bias is None or shape.unit_constant:
                steps.append(Product(out, bias and bias.repeated(rows), below, matrix.T, finish))
            else:
                steps += [Product(out, None, *from_bias), Product(out, out, below, matrix.T, finish)]
            below = out
        return steps

    def _backward(self, rows: int) -> list[Product]:
        """Each layer passes its error down before its own weights change."""
        shape, (moving, moving_biases) = self.shape, self.moving
        one_hot = shape.one_hot and rows == shape.stimuli
        # With one-hot inputs the first layer's error is its update, so it can be summed straight in.
        direct = one_hot and len(moving) > 1 and not shape.biased[0]
        steps: list[Product] = []
        for layer in reversed(range(direct, len(moving))):
            error, bias, moving_bias = self.errors[layer].top(rows), self.biases[layer], moving_biases[layer]
            if layer:
                below = self.activities[layer - 1].top(rows)
                out = self.errors[layer - 1].top(rows)
                gate = Finish.GATE if shape.relu else Finish.KEEP
                back = Product(out, None, error, self.matrices[layer], gate, below)
                if direct and layer == 1:
                    into = (
                        back._replace(finish=Finish.GATE_INTO)
                        if shape.relu
                        else back._replace(start=moving[0].T)
                    )
                    steps += self._update(self.matrices[0].T, into._replace(out=moving[0].T))
                else:
                    steps.append(back)
                steps += self._update(
                    self.matrices[layer], Product(moving[layer], moving[layer], error.T, below)
                )
            elif one_hot:
                steps += self._update(self.matrices[0].T, self._mix(moving[0].T, moving[0].T, error, ADD))
            else:
                gradient = Product(moving[0].T, moving[0].T, self.batch_inputs.top(rows).T, error)
                steps += self._update(self.matrices[0].T, gradient)
            if bias is not None and moving_bias is not None:
                steps += self._update(
                    bias, Product(moving_bias, moving_bias, self.constant.top(rows).T, error)
                )
        return steps

    def _update(self, weights: Block, gradient: Product) -> list[Product]:
        """Wrap the sum of a gradient into the weights, or into their velocity, in decay and momentum."""
        shrink = [self._mix(gradient.out, gradient.out, weights, SHRINK)]
        if self.shape.momentum:
            return [*shrink, gradient, self._mix(weights, weights, gradient.out, ADD)]
        return [*shrink, gradient] if self.shape.decay else [gradient]
