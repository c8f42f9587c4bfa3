"""How a network is trained."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError

from .losses import Loss, check_loss
from .network import Network, each_layer
from .optimisers import Optimiser, check_optimiser


@dataclass(frozen=True)
class Descent:
    """The settings of gradient descent, checked against a network. `simulate` describes them."""

    rates: tuple[float, ...]  # one for each layer
    loss: Loss
    optimiser: Optimiser
    seed: int
    weight_decay: float
    momentum: float
    batch_size: int | None
    shuffle: bool
    dtype: str

    @classmethod
    def of(
        cls,
        network: Network,
        learning_rate: Any,
        *,
        loss: Any = "squared",
        optimiser: Any = "sgd",
        seed: int = 0,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        batch_size: int | None = None,
        shuffle: bool = True,
        dtype: Any = "float64",
    ) -> "Descent":
        rates = each_layer("learning_rate", learning_rate, network.depth)
        descent = cls(
            tuple(number("learning_rate", rate, least=0) for rate in rates),
            check_loss(loss, network.output),
            check_optimiser(optimiser),
            whole("seed", seed, least=0),
            number("weight_decay", weight_decay, least=0),
            number("momentum", momentum, least=0, below=1),
            None if batch_size is None else whole("batch_size", batch_size),
            bool(one_of("shuffle", shuffle, (True, False))),
            np.dtype(one_of("dtype", dtype, ("float64", "float32", np.float64, np.float32))).name,
        )
        if not descent.rate:
            raise InputError("learning_rate must be above 0, for one layer at least.")
        if descent.momentum and not descent.optimiser.uses("momentum"):
            raise InputError(f"optimiser={descent.optimiser.name!r} takes no momentum.")
        return descent

    @property
    def rate(self) -> float:
        """The largest rate, by which flow time is counted."""
        return max(self.rates)

    def steps(self, stimuli: int | None) -> int:
        """The steps in an epoch on this many stimuli. With None, a teacher's fresh ones, there is one."""
        return math.ceil(stimuli / (self.batch_size or stimuli)) if stimuli else 1

    def time_per_epoch(self, stimuli: int | None) -> float:
        """The gradient-flow time that an epoch stands for."""
        return self.rate * self.steps(stimuli) / (1 - self.momentum)

    @property
    def settings(self) -> dict[str, Any]:
        """These settings as attributes of a result."""
        plain = ("seed", "weight_decay", "momentum", "batch_size", "shuffle", "dtype")
        return {
            "learning_rate": self.rates if len(set(self.rates)) > 1 else self.rate,
            "loss_function": self.loss.name,
            "optimiser": self.optimiser.name,
            **{name: getattr(self, name) for name in plain},
        }
