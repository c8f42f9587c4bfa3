"""The flags of `Network`, and those of `simulate` that say how to train."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from dynamics.core.errors import InputError

from .options import whole_numbers

if TYPE_CHECKING:
    from dynamics.networks.network import Network


def _network(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="The network", **more)


def _training(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Training", **more)


@dataclass
class NetworkFlags:
    hidden: Annotated[
        str | None,
        _network("Hidden widths, such as 16 or 32,32; 0 for none.", show_default="enough for the modes"),
    ] = None
    activation: Annotated[
        str,
        _network(
            "linear, relu, leaky_relu, tanh, sigmoid, erf, gelu, or a formula such as 'x*tanh(x)'. "
            "One, or one for each hidden layer."
        ),
    ] = "linear"
    output: Annotated[str, _network("linear, sigmoid or softmax.")] = "linear"
    init_variance: Annotated[
        str, _network("The scale a0² of the initial weights. One, or one for each layer.")
    ] = "0.001"
    init: Annotated[str, _network("gaussian, orthogonal, balanced or aligned.")] = "gaussian"
    gain: Annotated[
        str | None, _network("The singular value of orthogonal weights. One, or one for each layer.")
    ] = None
    imbalance: Annotated[float, _network("λ, for two balanced or aligned layers.")] = 0.0
    bias: Annotated[bool, _network("Train a bias in every layer.", "--bias")] = False
    bias_in: Annotated[
        str | None, _network("Train biases only in the hidden layers (hidden), or in the last (output).")
    ] = None
    enters: Annotated[
        list[str] | None,
        _network(
            "Send a block of inputs to a later hidden layer, as in relation=2. Can be repeated.",
            metavar="NAME=LAYER",
        ),
    ] = None

    prefix: ClassVar[str] = "network"

    def network(self, width: Callable[[], int]) -> "Network":
        """The network. `width` is asked only if no hidden widths were given."""
        from dynamics.networks.network import Network

        if self.hidden is None:
            widths = [width()]
        else:
            shallow = self.hidden.strip().lower() in ("", "0", "none")
            widths = [] if shallow else whole_numbers("--hidden", self.hidden)
        entries = [entry.rpartition("=") for entry in self.enters or ()]
        if not all(name and layer.strip().isdecimal() for name, _, layer in entries):
            raise InputError("--enters takes NAME=LAYER, such as relation=2.")
        parts = _outside_brackets(self.activation)
        activations = [part.lower() if part.isidentifier() else part for part in parts]
        names: dict[str, Any] = {
            "init": self.init.lower(),
            "output": self.output.lower(),
            "bias": self.bias_in or self.bias,
        }
        return Network(
            widths,
            activations if len(activations) > 1 else activations[0],
            by_layer("--init-variance", self.init_variance),
            imbalance=self.imbalance,
            gain=by_layer("--gain", self.gain),
            enters={name: int(layer) for name, _, layer in entries},
            **names,
        )


@dataclass
class TrainingFlags:
    learning_rate: Annotated[
        str | None,
        _training(
            "The size of a step. One, or one for each layer, where 0 freezes it.", show_default="a stable one"
        ),
    ] = None
    epochs: Annotated[
        str | None,
        _training(
            "How long to train. With --then, one number for all tasks or one for each.",
            show_default="until the modes settle",
        ),
    ] = None
    loss: Annotated[str, _training("squared or cross_entropy.")] = "squared"
    optimiser: Annotated[str, _training("sgd or adam.")] = "sgd"
    weight_decay: Annotated[float, _training("The strength of weight decay.")] = 0.0
    momentum: Annotated[float, _training("The share of a step that carries over.")] = 0.0
    batch_size: Annotated[int | None, _training("Stimuli per step.", show_default="all")] = None
    shuffle: Annotated[bool, _training("Draw a new order of mini-batches for each epoch.")] = True
    dtype: Annotated[str, _training("float64, or float32 for about twice the speed.")] = "float64"

    prefix: ClassVar[str] = "training"

    def settings(self) -> dict[str, Any]:
        """The arguments of `curves_study`."""
        return asdict(self) | {
            "learning_rate": by_layer("--learning-rate", self.learning_rate),
            "epochs": None if self.epochs is None else whole_numbers("--epochs", self.epochs),
            "loss": self.loss.lower().replace("-", "_"),
            "optimiser": self.optimiser.lower(),
        }


def _outside_brackets(text: str) -> list[str]:
    """Split at the commas that are not part of a formula."""
    parts: list[str] = []
    for piece in text.split(","):
        inside = parts and parts[-1].count("(") > parts[-1].count(")")
        parts.append(f"{parts.pop()},{piece}" if inside else piece.strip())
    return parts


def by_layer(flag: str, text: str | None) -> Any:
    """A flag's one number, or its tuple of several."""
    if text is None:
        return None
    if re.fullmatch(r"0,\d*[1-9]\d*", text.strip()):  # a decimal comma, or a layer at 0
        raise InputError(
            f"{flag} {text} is ambiguous. Write {text.replace(',', '.')}, or 0.0,{text[2:]} for two layers."
        )
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(
            f"{flag} takes a number, or several with commas between them, not {text!r}."
        ) from None
    return values if len(values) > 1 else values[0]
