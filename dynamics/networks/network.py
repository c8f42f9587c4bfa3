"""What learns: a network's architecture, and how its weights start."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.tasks.task import Task

from .activations import Activation, ActivationLike, activation_name
from .losses import OUTPUTS
from .recorded import last_weights, setting
from .weights import Weights, checked_weights

Init = Literal["gaussian", "orthogonal", "balanced", "aligned", "authors"]
INITS = get_args(Init)
Bias = bool | Literal["hidden", "output"]
Output = Literal["linear", "sigmoid", "softmax"]


def each_layer(name: str, value: Any, layers: int) -> tuple[Any, ...]:
    """One value for each of some layers, from one for all or from a tuple."""
    if not isinstance(value, list | tuple | np.ndarray) or np.ndim(value) == 0:
        return (value,) * layers
    if len(value) != layers:
        raise InputError(f"{name} must be one value, or {layers} with one for each layer, not {len(value)}.")
    return tuple(value)


def _shortest(values: tuple[Any, ...]) -> Any:
    return values[0] if len(set(values)) == 1 else values


@dataclass(frozen=True, init=False, eq=False)
class Network:
    """A fully connected network. Where a setting can be a tuple, that has one value for each layer.

    Parameters
    ----------
    hidden
        The hidden width, or a tuple with one for each hidden layer. ``()`` is a shallow network.
    activation
        "linear", "relu", "leaky_relu", "tanh", "sigmoid", "erf" (erf(x/√2)) or "gelu"; a sympy expression in
        one symbol, or such a formula as text; or a tuple with one for each hidden layer.
    init_variance
        a0². Entries have variance a0²/outputs in the last of several layers, and a0²/fan-in in every other.
        It can be a tuple.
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
    weights
        Explicit weights, which `from_weights` and `from_result` set.
    output
        What follows the last layer.
    gain
        For orthogonal weights, their singular value, in place of `init_variance`. It can be a tuple.
    enters
        Inputs that go to a later hidden layer only, counted from 1: ``{"relation": 2}``. A key is an input's
        name, or that of a block of inputs, which are called "relation: is" and so on. That layer's matrix has
        the columns for these inputs after those for the layer below.

    Examples
    --------
    >>> dy.Network((8, 15), "sigmoid", output="sigmoid", init_variance=(0.1, 0.1, 1.0)).sizes(dy.tasks.hierarchy())
    (4, 8, 15, 7)
    """

    hidden: tuple[int, ...]
    activation: Any  # a name or a formula as text, or a tuple of them
    init_variance: Any  # a float, or a tuple of them
    init: Init | Literal["explicit"]
    bias: Bias
    imbalance: float
    weights: Weights | None = field(repr=False)
    output: Output
    gain: Any
    enters: tuple[tuple[str, int], ...]

    def __init__(
        self,
        hidden: int | Sequence[int] = 16,
        activation: ActivationLike | Sequence[ActivationLike] = "linear",
        init_variance: float | Sequence[float] = 1e-3,
        init: Init | Literal["explicit"] = "gaussian",
        bias: Bias = False,
        imbalance: float = 0.0,
        weights: Weights | None = None,
        *,
        output: Output = "linear",
        gain: float | Sequence[float] | None = None,
        enters: Mapping[str, int] | Sequence[tuple[str, int]] = (),
    ) -> None:
        widths = hidden if isinstance(hidden, list | tuple | np.ndarray) else (hidden,)
        one_of("bias", bias, (False, True, "hidden", "output"))

        def scales(name: str, value: Any) -> Any:
            return _shortest(
                tuple(number(name, one, least=0) for one in each_layer(name, value, len(widths) + 1))
            )

        try:
            entries = dict(enters or ())
        except TypeError, ValueError:
            raise InputError(
                f"enters must map inputs to hidden layers, as {{'relation': 2}} does, not be {enters!r}."
            ) from None
        self.__dict__.update(
            hidden=tuple(whole("hidden", width) for width in widths),
            activation=_shortest(
                tuple(map(activation_name, each_layer("activation", activation, len(widths) or 1)))
            ),
            init_variance=scales("init_variance", init_variance),
            init=one_of("init", init, INITS if weights is None else ("explicit",)),
            bias=bias if isinstance(bias, str) else bool(bias),
            imbalance=number("imbalance", imbalance),
            weights=weights,
            output=one_of("output", output, OUTPUTS),
            gain=None if gain is None else scales("gain", gain),
            enters=tuple((str(name), whole("A layer in enters", layer)) for name, layer in entries.items()),
        )
        if any(layer > max(len(widths), 1) for _, layer in self.enters):
            raise InputError(f"enters counts hidden layers from 1, and this network has {len(widths)}.")
        if gain is not None and init != "orthogonal":
            raise InputError("gain needs init='orthogonal'. Other weights are scaled by init_variance.")
        if isinstance(self.init_variance, tuple) and init in ("aligned", "authors"):
            raise InputError(f"init={init!r} takes one init_variance for all layers.")
        if self.late and init in ("balanced", "aligned"):
            raise InputError(f"init={init!r} needs every input to enter at the first layer.")
        if self.imbalance and (len(self.hidden) != 1 or init not in ("balanced", "aligned")):
            raise InputError("imbalance needs one hidden layer, and init='balanced' or init='aligned'.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[Any, ...]:
        arrays = () if self.weights is None else (*self.weights.matrices, *self.weights.biases)
        settings = (getattr(self, one.name) for one in fields(self) if one.name != "weights")
        return (*settings, *(None if array is None else (array.shape, array.tobytes()) for array in arrays))

    @classmethod
    def from_weights(
        cls,
        weights: Iterable[ArrayLike],
        activation: ActivationLike | Sequence[ActivationLike] = "linear",
        biases: Sequence[ArrayLike | None] | None = None,
        *,
        output: Output = "linear",
        enters: Mapping[str, int] | Sequence[tuple[str, int]] = (),
    ) -> "Network":
        """A network that starts from the given weights.

        Parameters
        ----------
        weights
            A matrix for each layer, first layer first, each (out, in) or (run, out, in). Arrays or tensors.
        activation, output, enters
            As for `Network`.
        biases
            A bias for each layer, each (out,), (run, out), or None where the layer has none.

        Examples
        --------
        >>> dy.Network.from_weights([np.ones((2, 4)), np.zeros((7, 2))], "tanh").hidden
        (2,)
        """
        explicit = checked_weights(weights, biases, dict(enters).values())
        hidden = [matrix.shape[-2] for matrix in explicit.matrices[:-1]]
        biased = any(bias is not None for bias in explicit.biases)
        return cls(
            hidden, activation, 0.0, "explicit", biased, weights=explicit, output=output, enters=enters
        )

    @classmethod
    def from_result(cls, result: xr.Dataset) -> "Network":
        """The network at the last recorded epoch of a result, with all of its runs.

        The result must have recorded "weights". An optimiser's state is not part of it: to keep that, use
        a `Curriculum`.

        Examples
        --------
        >>> task = dy.tasks.hierarchy()
        >>> first = dy.simulate(task, dy.Network(), learning_rate=0.1, epochs=[100], record=["loss", "weights"])
        >>> later = dy.simulate(task, dy.Network.from_result(first), learning_rate=0.1, epochs=50)
        >>> later["loss"][0, 0].item() == first["loss"].item()
        True
        """
        matrices, biases = last_weights(result)
        return cls.from_weights(
            matrices,
            setting(result, "activation", "linear"),
            biases,
            output=setting(result, "output_function", "linear"),
            enters=setting(result, "enters", ()),
        )

    @property
    def depth(self) -> int:
        """The number of weight matrices."""
        return len(self.hidden) + 1

    @property
    def activations(self) -> tuple[Activation, ...]:
        """Each hidden layer's."""
        return tuple(map(Activation, each_layer("activation", self.activation, len(self.hidden))))

    @property
    def late(self) -> bool:
        """Whether some inputs enter after the first layer."""
        return any(layer > 1 for _, layer in self.enters)

    @property
    def linear(self) -> bool:
        """Whether the network computes an affine map."""
        return self.output == "linear" and all(one.name == "linear" for one in self.activations)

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
            "output_function": self.output,
            "gain": self.gain,
            "enters": dict(self.enters) or None,
            **drawn,
        }

    def sizes(self, task: Task) -> tuple[int, ...]:
        """The width of each layer on this task, inputs first."""
        shapes = self.shapes(task)
        return (len(task.input_names), *(out for out, _ in shapes))

    def entries(self, task: Task) -> list[np.ndarray]:
        """For each layer, the positions of the task's inputs that enter there."""
        names = task.input_names
        if not self.enters:
            return [np.arange(len(names)), *[np.arange(0)] * len(self.hidden)]
        layers = np.ones(len(names), int)
        for key, layer in self.enters:
            members = [name == key or name.startswith(f"{key}: ") for name in names]
            if not any(members):
                blocks = dict.fromkeys(name.partition(": ")[0] for name in names)
                raise InputError(f"enters names {key!r}, and the task's inputs are {listing(blocks, 12)}.")
            layers[members] = layer
        if layers.min() > 1:
            raise InputError("enters must leave some inputs for the first layer.")
        return [np.flatnonzero(layers == layer) for layer in range(1, self.depth + 1)]

    def shapes(self, task: Task) -> list[tuple[int, int]]:
        """Each layer's (out, in) on this task."""
        if not hasattr(task, "input_names"):
            raise InputError(
                f"task must be a Task, not a {type(task).__name__}. See read_task and dynamics.tasks."
            )
        widths = (*self.hidden, len(task.features))
        shapes = [
            (out, below + len(own))
            for out, below, own in zip(widths, (0, *self.hidden), self.entries(task), strict=True)
        ]
        if (
            self.weights is not None
            and (given := [matrix.shape[-2:] for matrix in self.weights.matrices]) != shapes
        ):
            raise InputError(
                f"The weights have the shapes {listing(given)}, but the task has {len(task.input_names)} inputs and "
                f"{widths[-1]} features, and needs {listing(shapes)}. Matrices are (out, in)."
            )
        return shapes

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
