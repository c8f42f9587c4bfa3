"""What learns: a network's architecture, and how its weights start."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dynamics.core.checks import finite_array, number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.tasks.task import Task, check_task

INITS = ("gaussian", "orthogonal", "balanced", "aligned", "authors")


class Weights(NamedTuple):
    """One (..., out, in) matrix for each layer, and one (..., out) bias or None."""

    matrices: list[np.ndarray]
    biases: list[np.ndarray | None]


@dataclass(frozen=True, init=False)
class Network:
    """A fully connected network with a linear output layer.

    Parameters
    ----------
    hidden
        The hidden width, or a tuple with one for each hidden layer. ``()`` is a shallow network.
    activation
        "linear" or "relu", in every hidden layer.
    init_variance
        a0². Entries have variance a0²/outputs in the last of several layers, and a0²/fan-in in every other.
    init
        "gaussian"; "orthogonal", with entries of the same variance; "balanced", which spreads the Gaussian
        network's map evenly over the layers; "aligned", which is balanced and starts every mode of the task
        at strength `init_variance`; or "authors", the published code of Rubruck et al., where weights have
        standard deviation init_variance/inputs and biases init_variance/outputs.
    bias
        Trained biases in every layer (True), in the "hidden" layers, in the "output" layer, or in none.
        They start at zero.
    imbalance
        λ in W2ᵀW2 − W1W1ᵀ = λI, for balanced and aligned networks with one hidden layer. Where the width
        makes that impossible, it holds on the subspace that the weights span.
    """

    hidden: tuple[int, ...]
    activation: str
    init_variance: float
    init: str
    bias: bool | str
    imbalance: float
    weights: Weights | None = field(repr=False, hash=False)

    def __init__(
        self,
        hidden: int | Sequence[int] = 16,
        activation: str = "linear",
        init_variance: float = 1e-3,
        init: str = "gaussian",
        bias: bool | str = False,
        imbalance: float = 0.0,
        weights: Weights | None = None,
    ) -> None:
        widths = hidden if isinstance(hidden, list | tuple | np.ndarray) else (hidden,)
        one_of("bias", bias, (False, True, "hidden", "output"))
        self.__dict__.update(
            hidden=tuple(whole("hidden", width) for width in widths),
            activation=one_of("activation", activation, ("linear", "relu")),
            init_variance=number("init_variance", init_variance, least=0),
            init=one_of("init", init, INITS if weights is None else ("explicit",)),
            bias=bias if isinstance(bias, str) else bool(bias),
            imbalance=number("imbalance", imbalance),
            weights=weights,
        )
        if self.imbalance and (len(self.hidden) != 1 or init not in ("balanced", "aligned")):
            raise InputError("imbalance needs one hidden layer, and init='balanced' or init='aligned'.")

    @classmethod
    def from_weights(
        cls,
        weights: Sequence[Any],
        activation: str = "linear",
        biases: Sequence[Any] | None = None,
    ) -> "Network":
        """A network that starts from the given weights.

        Parameters
        ----------
        weights
            A matrix for each layer, first layer first, each (out, in) or (run, out, in).
        activation
            "linear" or "relu".
        biases
            A bias for each layer, each (out,), (run, out), or None where the layer has none.
        """
        if not isinstance(weights, list | tuple) or not weights:
            raise InputError("weights must be a list with one matrix for each layer.")
        matrices = [finite_array(f"weights[{layer}]", matrix) for layer, matrix in enumerate(weights)]
        if biases is not None and len(biases) != len(matrices):
            raise InputError(
                f"biases must have {len(matrices)} entries, one for each layer (None for no bias)."
            )
        given = [None] * len(matrices) if biases is None else biases
        vectors = [
            None if b is None else finite_array(f"biases[{layer}]", b) for layer, b in enumerate(given)
        ]
        for layer, (matrix, vector) in enumerate(zip(matrices, vectors, strict=True)):
            if matrix.ndim not in (2, 3) or not matrix.size:
                raise InputError(f"weights[{layer}] must be (out, in) or (run, out, in), not {matrix.shape}.")
            if layer and matrix.shape[-1] != matrices[layer - 1].shape[-2]:
                raise InputError(
                    f"weights[{layer}] takes {matrix.shape[-1]} inputs, but weights[{layer - 1}] gives "
                    f"{matrices[layer - 1].shape[-2]}. Matrices are (out, in)."
                )
            if vector is not None and (vector.ndim not in (1, 2) or vector.shape[-1] != matrix.shape[-2]):
                raise InputError(
                    f"biases[{layer}] must have {matrix.shape[-2]} entries, not shape {vector.shape}."
                )
        counts = {len(m) for m in matrices if m.ndim == 3} | {
            len(b) for b in vectors if b is not None and b.ndim == 2
        }
        if len(counts) > 1:
            raise InputError(f"The layers' weights disagree on the number of runs: {sorted(counts)}.")
        runs = tuple(counts)
        explicit = Weights(
            [np.broadcast_to(matrix, runs + matrix.shape[-2:]) for matrix in matrices],
            [None if b is None else np.broadcast_to(b, runs + b.shape[-1:]) for b in vectors],
        )
        hidden = [matrix.shape[-2] for matrix in matrices[:-1]]
        return cls(hidden, activation, 0.0, "explicit", any(b is not None for b in vectors), weights=explicit)

    @property
    def linear(self) -> bool:
        """Whether the network computes an affine map, as one without hidden layers always does."""
        return self.activation == "linear" or not self.hidden

    @property
    def biased(self) -> tuple[bool, ...]:
        """Which layers have a bias."""
        if self.weights is not None:
            return tuple(bias is not None for bias in self.weights.biases)
        return (self.bias in (True, "hidden"),) * len(self.hidden) + (self.bias in (True, "output"),)

    @property
    def settings(self) -> dict[str, Any]:
        """The network as attributes of a result."""
        drawn = (
            {"init_variance": self.init_variance, "imbalance": self.imbalance} if self.weights is None else {}
        )
        return {
            "hidden": self.hidden,
            "activation": self.activation,
            "init": self.init,
            "bias": self.bias,
            **drawn,
        }

    def sizes(self, task: Task) -> tuple[int, ...]:
        """The width of each layer on this task, inputs first."""
        sizes = (check_task(task).inputs.shape[1], *self.hidden, task.targets.shape[1])
        if self.weights is not None:
            ends = self.weights.matrices[0].shape[-1], self.weights.matrices[-1].shape[-2]
            if ends != (sizes[0], sizes[-1]):
                raise InputError(
                    f"The weights map {ends[0]} inputs to {ends[1]} outputs, but the task has {sizes[0]} "
                    f"inputs and {sizes[-1]} features. Matrices are (out, in)."
                )
        return sizes

    def count_runs(self, runs: int | None) -> int:
        """The number of runs: that of the explicit weights if they have one, else `runs`, else 1."""
        if self.weights is None or self.weights.matrices[0].ndim == 2:
            return 1 if runs is None else whole("runs", runs)
        own = len(self.weights.matrices[0])
        if runs is not None and runs != own:
            raise InputError(f"runs={runs} disagrees with the explicit weights, which hold {own} runs.")
        return own


def check_network(network: object) -> Network:
    """Return `network`, which must be a Network."""
    if not isinstance(network, Network):
        raise InputError(f"network must be a Network, not a {type(network).__name__}.")
    return network
