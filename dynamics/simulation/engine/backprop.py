"""Backpropagation written once, as a list of operations on a workspace.

Activities are (example, unit). Weights from inputs are stored (in, out) and those between layers (out, in), so
that all products but the later layers' forward ones run along stored rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from dynamics.networks.losses import SQUARED

from . import formulas
from .shapes import Rows, Shape
from .workspace import Block, Finish, Formula, Map, Operation, Product, Spread, Workspace

# Places among the scalars. The first three are the (α, β) of Finish.MIX, and each layer's rate follows the rest.
ADD, SCALE, LAST_SCALE, STEP_NUMBER, MOMENTUM, DECAY, RATES = 0, 2, 4, 6, 7, 8, 9


def scalar_values(shape: Shape, rates: tuple[float, ...], momentum: float, decay: float) -> list[float]:
    """The scalars. Errors carry 1/batch from the output onwards, and −rate too if no optimiser comes after."""
    factor, batch = 1.0 if shape.optimiser else -max(rates), shape.batch or shape.sets[0].count
    return [
        1.0,
        1.0,
        factor / batch,
        -1.0,
        factor / (shape.last_batch or batch),
        -1.0,
        0.0,
        momentum,
        decay,
        *rates,
    ]


def entrywise(
    build: Callable[..., Any],
    *arguments: Any,
    scalars: dict[str, int] | None = None,
    last: tuple[str, ...] = (),
    **blocks: Block | None,
) -> Map:
    """The operation for a function of `formulas`, with blocks and scalars by the names that it uses."""
    given, scalars = {name: block for name, block in blocks.items() if block}, scalars or {}
    return Map(
        Formula(build, arguments, tuple(given), tuple(scalars), last),
        tuple(given.values()),
        tuple(scalars.values()),
    )


class Layer(NamedTuple):
    """A layer's weights. Each can be absent."""

    matrix: Block | None  # (out, the layer below)
    direct: Block | None  # (input, out), from the inputs that enter here
    bias: Block | None  # (1, out)


class Pass:
    """The blocks of one set of examples, and the operations that take it forward."""

    def __init__(self, net: "Backprop", rows: Rows, trains: bool) -> None:
        self.net, self.rows = net, rows
        shape, count = net.shape, rows.count
        block, features = net.space.block, shape.widths[-1]
        self.constant = block(count, 1) if any(shape.biased) else None
        self.inputs = [
            block(count, size) if size and not (rows.one_hot and not at) else None
            for at, size in enumerate(shape.entering)
        ]
        self.targets, self.error = block(count, features), block(count, features)
        self.mask = block(count, features) if rows.masked else None
        self.activities = [block(count, width) for width in shape.widths]
        self.slopes = [
            block(count, width) if trains and activation.name not in ("linear", "relu") else None
            for width, activation in zip(shape.widths, shape.activations, strict=False)
        ]
        self.shown = None if shape.output == "linear" else block(count, features)
        self.p, self.spread = (
            block(count, features) if shape.output == "softmax" else None for _ in range(2)
        )

    def forward(self, count: int) -> list[Operation]:
        """Leave the last layer's sums in its activity, for the first `count` examples."""
        steps: list[Operation] = []
        for at, layer in enumerate(self.net.layers):
            out, name = self.activities[at].top(count), self._activation(at)
            start, terms = self._terms(at, layer, count)
            total = start
            if terms or name in ("linear", "relu"):
                products = [
                    Product(out, out if place else start, *term)
                    for place, term in enumerate(terms or [(None, None)])
                ]
                steps += [
                    *products[:-1],
                    products[-1]._replace(finish=Finish.RECTIFY if name == "relu" else Finish.KEEP),
                ]
                total = out
            if name not in ("linear", "relu"):
                slope = self.slopes[at]
                steps.append(
                    entrywise(
                        formulas.activate,
                        self.net.shape.activations[at],
                        bool(slope),
                        activity=out,
                        x=total,
                        slope=slope,
                    )
                )
        if self.p and self.spread:
            z = self.activities[-1].top(count)
            shift = entrywise(formulas.shift, z=z, spread=self.spread, p=self.p)
            steps += [Spread(self.spread, z, True), shift, Spread(self.spread, self.p.top(count), False)]
        return steps

    def _activation(self, at: int) -> str:
        activations = self.net.shape.activations
        return activations[at].name if at < len(activations) else "linear"

    def _terms(self, at: int, layer: Layer, count: int) -> tuple[Block | None, list[tuple[Any, Any]]]:
        """A layer's sums as a start and some products. One-hot inputs and a constant of 1 need no product."""
        start, terms, inputs = None, list[tuple[Any, Any]](), self.inputs[at]
        if layer.direct and not inputs:
            start = layer.direct
        if layer.bias and self.constant:
            if self.rows.unit_constant and not start:
                start = layer.bias.repeated(count)
            else:
                terms.append((self.constant.top(count), layer.bias))
        terms += [(inputs.top(count), layer.direct)] if inputs else []
        terms += [(self.activities[at - 1].top(count), layer.matrix.T)] if layer.matrix else []
        return start, terms

    def entries(self, build: Callable[..., Any], count: int, **more: Any) -> Map:
        """`formulas.score` or `formulas.pull`, on the outputs."""
        shape, z = self.net.shape, self.activities[-1].top(count)
        blocks: dict[str, Any] = {
            "y": self.targets,
            "mask": self.mask,
            "p": self.p,
            "spread": self.spread,
            "error": self.error,
        }
        return entrywise(build, shape.loss, shape.output, self.rows.masked, z=z, **blocks, **more)


class Observer:
    """What is measured on a pass: its loss, its outputs and their mode strengths."""

    def __init__(self, examples: Pass) -> None:
        self.examples, block = examples, examples.net.space.block
        rows, features = examples.rows, examples.targets.columns
        self.ones, self.shares = block(1, rows.count), block(features, 1)
        self.sums, self.floor, self.loss = block(1, features), block(1, 1), block(1, 1)
        self.output = examples.shown or examples.activities[-1]
        self.u, self.readout, self.projected = (
            block(size, rows.modes) for size in (features, rows.count, rows.count)
        )
        self.pool = block(rows.modes * rows.tied, rows.modes)
        self.unpooled, self.strength = block(1, rows.modes), block(1, rows.modes)

    def operations(self) -> list[Operation]:
        examples, rows = self.examples, self.examples.rows
        steps = [
            *examples.forward(rows.count),
            examples.entries(formulas.score, rows.count, shown=examples.shown),
            Product(self.sums, None, self.ones, examples.error),
            Product(self.loss, self.floor, self.sums, self.shares),
        ]
        if rows.modes:
            steps += [
                Product(self.projected, None, self.output, self.u),
                entrywise(formulas.multiply, first=self.projected, second=self.readout),
                Product(self.unpooled if rows.tied else self.strength, None, self.ones, self.projected),
                *([Product(self.strength, None, self.unpooled, self.pool)] if rows.tied else []),
            ]
        return steps


class Backprop:
    """The blocks of a network in training, and the operations that update it."""

    def __init__(self, shape: Shape, space: Workspace) -> None:
        self.shape, self.space = shape, space
        self.scalars = space.block(1, (RATES + len(shape.widths)) * space.per_vector).offset
        self.layers = self._layers()
        self.gradients = self._layers() if shape.optimiser else self.layers
        self.states = {name: self._layers() for name in shape.optimiser.states} if shape.optimiser else {}
        first = shape.sets[0]
        self.batch = Pass(self, Rows(shape.batch, masked=first.masked) if shape.batch else first, trains=True)
        self.errors = [
            *(space.block(self.batch.rows.count, width) for width in shape.widths[:-1]),
            self.batch.error,
        ]
        self.unused = space.block(1, max(shape.widths))
        passes = (
            self.batch if not (at or shape.batch) else Pass(self, rows, False)
            for at, rows in enumerate(shape.sets)
        )
        self.observers = [Observer(examples) for examples in passes]

    def _layers(self) -> list[Layer]:
        shape, block = self.shape, self.space.block
        return [
            Layer(
                block(out, below) if below else None,
                block(inputs, out) if inputs else None,
                block(1, out) if biased else None,
            )
            for out, below, inputs, biased in zip(
                shape.widths, (0, *shape.widths), shape.entering, shape.biased, strict=False
            )
        ]

    def step(self, count: int, scale: int, observed: bool = False) -> list[Operation]:
        """One update on the first `count` examples of the batch. If they were just `observed`, it starts from there."""
        batch, shape = self.batch, self.shape
        steps, error = [] if observed else batch.forward(count), batch.error.top(count)
        if shape.loss == SQUARED and shape.output == "linear" and not batch.mask:
            last = steps.pop() if steps else Product(error, batch.activities[-1].top(count))
            assert isinstance(last, Product)
            steps.append(
                last._replace(
                    out=error, finish=Finish.MIX, other=batch.targets.top(count), factors=self.scalars + scale
                )
            )
        else:
            steps.append(batch.entries(formulas.pull, count, scalars={"scale": self.scalars + scale}))
        if batch.spread:
            steps += [
                Spread(batch.spread, error, False),
                entrywise(formulas.through_softmax, error=error, p=batch.p, spread=batch.spread),
            ]
        lowest = shape.trained.index(True)
        # With one-hot inputs the first layer's error is its gradient, so it can be summed straight in.
        direct = batch.rows.one_hot and len(self.layers) > 1 and not shape.biased[0] and not lowest
        for at in reversed(range(lowest, len(self.layers))):
            steps += [] if direct and not at else self._backward(at, count, at > lowest, direct and at == 1)
            steps += self._optimised(at)
        return steps

    def _backward(self, at: int, count: int, further: bool, direct: bool) -> list[Operation]:
        """A layer passes its error down, if that is needed `further`, before its own weights change."""
        batch, error, (matrix, own, bias) = self.batch, self.errors[at].top(count), self.gradients[at]
        below, trained = batch.activities[at - 1].top(count), self.shape.trained[at]
        steps: list[Operation] = []
        if further:
            steps.append(back := self._passed_down(at, count, direct))
            if trained and count == 1 and not self.shape.optimiser:
                steps, matrix = [back._replace(outer=below)], None
        if not trained:
            return steps
        inputs, keep = batch.inputs[at], not self.shape.optimiser
        if own and not inputs:
            steps.append(
                Product(own, error, finish=Finish.MIX, other=own, factors=self.scalars + ADD)
                if keep
                else Product(own, error)
            )
        for out, left, right in ((matrix, error, below), (own, inputs, error), (bias, batch.constant, error)):
            if out and left and count == 1 and keep:
                steps.append(
                    Product(
                        Block(self.unused.offset, 1, right.columns, 0, right.across),
                        None,
                        left.top(1),
                        out,
                        outer=right,
                    )
                )
            elif out and left:
                steps.append(Product(out, out if keep else None, left.top(count).T, right))
        return steps

    def _passed_down(self, at: int, count: int, direct: bool) -> Product:
        batch, slope = self.batch, self.batch.slopes[at - 1]
        relu = self.shape.activations[at - 1].name == "relu"
        finish, into = (
            (Finish.GATE, Finish.GATE_INTO)
            if relu
            else (Finish.SCALE, Finish.SCALE_INTO)
            if slope
            else (Finish.KEEP,) * 2
        )
        out, other = self.errors[at - 1].top(count), (slope or batch.activities[at - 1]).top(count)
        back = Product(out, None, self.errors[at].top(count), self.layers[at].matrix, finish, other)
        first = self.gradients[0].direct
        if not (direct and first):
            return back
        if self.shape.optimiser:
            return back._replace(out=first)
        return back._replace(out=first, finish=into, start=first if into == Finish.KEEP else None)

    def _optimised(self, at: int) -> list[Operation]:
        optimiser = self.shape.optimiser
        if not (optimiser and self.shape.trained[at]):
            return []
        places = {"rate": RATES + at, "momentum": MOMENTUM, "t": STEP_NUMBER, "_decay": DECAY}
        scalars = {name: self.scalars + place for name, place in places.items()}
        return [
            entrywise(
                formulas.update,
                optimiser,
                scalars=scalars,
                last=("_weight",),
                _weight=weights,
                g=self.gradients[at][part],
                **{name: state[at][part] for name, state in self.states.items()},
            )
            for part, weights in enumerate(self.layers[at])
            if weights
        ]
