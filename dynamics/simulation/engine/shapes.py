"""All that decides which operations training needs. No number that can change between runs is among it."""

from dataclasses import dataclass

from dynamics.networks.activations import Activation
from dynamics.networks.losses import Loss
from dynamics.networks.optimisers import Optimiser


@dataclass(frozen=True)
class Rows:
    """A set of examples that goes through the network together."""

    count: int
    one_hot: bool = False  # whether the first layer's inputs are the identity matrix
    masked: bool = False
    unit_constant: bool = True  # whether the input that feeds the biases is 1 for every example
    modes: int = 0  # on how many the outputs are projected
    tied: bool = False  # whether some of those share their mean


@dataclass(frozen=True)
class Shape:
    """A network, how it is trained, and the sets of examples on which it is observed."""

    widths: tuple[int, ...]  # of every layer's outputs
    entering: tuple[int, ...]  # how many inputs go to each layer
    biased: tuple[bool, ...]
    trained: tuple[bool, ...]
    activations: tuple[Activation, ...]
    output: str
    loss: Loss
    optimiser: Optimiser | None  # None sums the steps of plain descent straight into the weights
    sets: tuple[Rows, ...]  # the first is the one in training
    batch: int = 0  # examples in a step, or 0 for all of the first set at once
    last_batch: int = 0  # in an epoch's last step, if that has fewer
