"""The gradient-flow vector field of a linear or gated network, on flat (run, parameter) states."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from dynamics.networks.network import Weights

from .frame import Frame

Gates = list[np.ndarray]  # for each hidden layer, (run, stimulus, unit) zeros and ones


class Field:
    """Minus the gradient of the loss, for weights that are given in `frame`.

    Without gates or a mask only the correlations matter, so the stimuli are replaced by as few as have the
    same ones, and a step costs the same however many there were.
    """

    def __init__(
        self,
        frame: Frame,
        start: Weights,
        decay: float,
        gates: Gates | None,
        rates: tuple[float, ...] | None = None,
    ) -> None:
        self.decay, self.rates = decay, rates
        self.mask = None if frame.mask is None else np.ascontiguousarray(frame.mask.T)
        self.gates = None if gates is None else [np.ascontiguousarray(gate.mT) for gate in gates]
        self.biased = [bias is not None for bias in start.biases]
        parts = start.matrices + [bias for bias in start.biases if bias is not None]
        self.shapes = [part.shape[1:] for part in parts]
        self.spans = list(pairwise([0, *accumulate(part[0].size for part in parts)]))
        self.start = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

        stimuli, modes = len(frame.x), np.arange(len(frame.s))
        self.diagonal = frame.mask is None and frame.decoupled and gates is None and not any(self.biased)
        if self.diagonal:
            # With exact zeros off the diagonal, a tiny mode is not swamped by a large one's rounding.
            self.x, y = np.sqrt(frame.d), np.zeros((frame.y.shape[1], len(frame.d)))
            y[modes, modes] = frame.s / self.x[modes]
        else:
            x, y = np.column_stack([frame.x, np.ones(stimuli)]) / np.sqrt(stimuli), frame.y / np.sqrt(stimuli)
            if gates is None and frame.mask is None:
                basis, x = np.linalg.qr(x)
                y = basis.T @ y
            self.x, self.ones, y = np.ascontiguousarray(x[:, :-1].T), x[:, -1].copy(), y.T
        self.y = np.pad(y, [(0, start.matrices[-1].shape[1] - len(y)), (0, 0)])
        self.s, self.d = frame.s, frame.d
        narrow = len(parts) == 2 and parts[0].shape[1] * sum(self.y.shape) < self.y.size / 2
        self.through_grams = self.diagonal and narrow

    def views(self, state: np.ndarray) -> Any:
        """A state in the form that `velocity` takes."""
        return self.weights(state)

    def weights(self, state: np.ndarray) -> Weights:
        """Views of a (..., parameter) state."""
        lead = state.shape[:-1]
        parts = [
            state[..., a:b].reshape(lead + shape)
            for (a, b), shape in zip(self.spans, self.shapes, strict=True)
        ]
        biases = iter(parts[len(self.biased) :])
        return Weights(parts[: len(self.biased)], [next(biases) if has else None for has in self.biased])

    def velocity(self, weights: Any, out: Any, runs: slice = slice(None)) -> None:
        """Write the velocity of `weights`, which belong to `runs`, into `out`."""
        matrices, biases = weights
        if self.through_grams:
            self._by_grams(matrices, out.matrices)
        else:
            self._backpropagate(weights, out, runs)
        if self.decay:
            for part, change in zip(matrices + biases, out.matrices + out.biases, strict=True):
                if part is not None:
                    change -= self.decay * part
        for rate, change in zip(2 * (self.rates or ()), out.matrices + out.biases, strict=False):
            if change is not None:
                change *= rate

    def _by_grams(self, matrices: list[np.ndarray], out: list[np.ndarray]) -> None:
        """Two layers through a bottleneck, whose products with themselves are far smaller than the error."""
        (first, second), count = matrices, len(self.s)
        weighted = first * -self.d
        np.matmul(second.mT @ second, weighted, out=out[0])
        np.matmul(second, weighted @ first.mT, out=out[1])
        out[0][..., :count] += second[:, :count].mT * self.s
        out[1][:, :count] += first[..., :count].mT * self.s[:, None]

    def _backpropagate(self, weights: Weights, out: Any, runs: slice) -> None:
        matrices, biases = weights
        last = len(matrices) - 1
        layers = [self.x]  # (run, unit, stimulus)
        for layer, (matrix, bias) in enumerate(zip(matrices, biases, strict=True)):
            activity = matrix * self.x if self.diagonal and not layer else matrix @ layers[-1]
            if bias is not None:
                activity += bias[..., None] * self.ones
            if self.gates is not None and layer < last:
                activity *= self.gates[layer][runs]
            layers.append(activity)
        error = np.subtract(self.y, layers[-1], out=layers[-1])
        if self.mask is not None:
            error *= self.mask
        for layer in range(last, -1, -1):
            if self.diagonal and not layer:
                np.multiply(error, self.x, out=out.matrices[0])
            else:
                np.matmul(error, layers[layer].mT, out=out.matrices[layer])
            if self.biased[layer]:
                np.matmul(error, self.ones, out=out.biases[layer])
            if layer:
                error = matrices[layer].mT @ error
                if self.gates is not None:
                    error *= self.gates[layer - 1][runs]

    def __call__(self, state: np.ndarray, runs: slice = slice(None)) -> np.ndarray:
        out = np.empty_like(state)
        self.velocity(self.views(state), self.views(out), runs)
        return out

    def sizes(self, state: np.ndarray) -> np.ndarray:
        """For each parameter, the size against which its error is judged.

        That is the length of its mode's vector in the first and last layers, since a mode that is
        still tiny needs relative accuracy to arrive on time, and elsewhere the length of its row.
        """
        out = np.empty_like(state)
        given, sizes = self.weights(state), self.weights(out)
        for layer, (matrix, size) in enumerate(zip(given.matrices, sizes.matrices, strict=True)):
            squares = np.einsum("rij,rij->ri" if layer else "rij,rij->rj", matrix, matrix)
            size[...] = np.expand_dims(np.sqrt(squares), 2 if layer else 1)
        for bias, length in zip(given.biases, sizes.biases, strict=True):
            if bias is not None and length is not None:
                length[...] = np.linalg.norm(bias, axis=1, keepdims=True)
        return out
