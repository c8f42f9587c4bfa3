"""How a network is trained."""

from dataclasses import dataclass

import numpy as np

from dynamics.core.checks import number, one_of, whole


@dataclass(frozen=True)
class Descent:
    """The settings of gradient descent. `simulate` describes them."""

    learning_rate: float
    seed: int
    weight_decay: float
    momentum: float
    batch_size: int | None
    shuffle: bool
    dtype: str

    def __post_init__(self) -> None:
        one_of("dtype", self.dtype, ("float64", "float32", np.float64, np.float32))
        self.__dict__.update(
            learning_rate=number("learning_rate", self.learning_rate, above=0),
            seed=whole("seed", self.seed, least=0),
            weight_decay=number("weight_decay", self.weight_decay, least=0),
            momentum=number("momentum", self.momentum, least=0, below=1),
            batch_size=None if self.batch_size is None else whole("batch_size", self.batch_size),
            shuffle=bool(one_of("shuffle", self.shuffle, (True, False))),
            dtype=np.dtype(self.dtype).name,
        )
