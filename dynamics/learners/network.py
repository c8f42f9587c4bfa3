"""A neural network as a model of a person."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from dynamics.core.checks import whole
from dynamics.core.errors import InputError
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.losses import Loss, check_loss
from dynamics.networks.network import Network, check_network, each_layer
from dynamics.simulation.engine.sequences import Follower, Starts, Trials
from dynamics.simulation.engine.shapes import Rows, Shape
from dynamics.tasks.task import Task

from .bank import VARIANCES, Bank, make_bank
from .cells import Cells
from .parameters import Parameter, Values
from .protocol import Learner, Readout, needs_features
from .sequences import Sequences
from .trajectory import Training

SMALL, LARGE = 0.1, 0.5  # of init_variance: up to the first, a deep network learns in stages
RUNS, SEED = 16, 1961  # not a seed that anyone's data are likely to share
_STARTS = 256  # as many random starts as a likelihood can ask for


class NeuralNetwork(Learner):
    """A network that takes one step of gradient descent on each trial's feedback.

    Its parameters are ``learning_rate`` and ``init_variance``, which is the first layer's. ``later_variance`` is
    that of the other layers, and follows ``init_variance`` unless it is given or the network has a tuple.
    By block it follows gradient flow, and ``learning_time`` takes the place of the rate.

    The likelihood is averaged over random starts. By trial, a linear network with one hidden layer needs none: it
    is taken in the limit of infinite width, at the same W₁ᵀW₁ and W₂W₂ᵀ. With no hidden layer it is the delta rule
    of Rescorla and Wagner, from zero weights.

    Parameters
    ----------
    network
        The architecture, by default linear with 16 hidden units.
    loss
        As for `simulate`.
    runs
        How many random starts to average over by trial, if not 16. It also keeps a linear network's width finite.
    name, **given
        As for `Learner`.

    Examples
    --------
    >>> dy.learners.NeuralNetwork(dy.Network(8, "tanh"), init_variance=0.01).course
    'stages'
    """

    def __init__(
        self,
        network: Network | None = None,
        *,
        loss: str | Loss = "squared",
        runs: int | None = None,
        name: str | None = None,
        **given: float | Parameter,
    ) -> None:
        self.network = network = Network() if network is None else check_network(network)
        self.loss, self._runs = (
            check_loss(loss, network.output),
            None if runs is None else whole("runs", runs),
        )
        kind = network.activation if isinstance(network.activation, str) else "network"
        super().__init__(name or (kind if network.hidden else "shallow"), **given)
        # Other starts are no multiple of one at variance 1.
        self.scalable = network.weights is None and network.gain is None and not network.imbalance
        self.variances = each_layer("init_variance", network.init_variance, network.depth)
        drawn = runs is None and network.weights is None
        self.wide = drawn and [one.name for one in network.activations] == ["linear"] and not network.late
        self.wide &= network.init == "gaussian"
        self.from_zero = drawn and not network.hidden
        variance = self.given.get("init_variance", VARIANCES if self.scalable else np.nan)
        low, high = (variance.low, variance.high) if isinstance(variance, Parameter) else (variance, variance)
        if not network.hidden or low >= LARGE:
            self.course = "gradual"
        elif high <= SMALL:
            self.course = "stages"

    @property
    def options(self) -> dict[str, Any]:
        return {"network": self.network, "loss": self.loss.name, "runs": self._runs}

    def runs(self, exact: bool) -> int:
        if self.network.weights is not None:
            return self.network.count_runs(None)
        return 1 if self.wide or self.from_zero else self._runs or RUNS

    @property
    def any_run(self) -> bool:
        return self._runs is None and self.runs(True) == RUNS and self.network.weights is None

    def trial_parameters(self, seen: Sequences) -> dict[str, Any]:
        size = np.max(np.sum(needs_features(self, seen).inputs ** 2, axis=1)) or 1.0
        most = (1.5 if self.network.linear else 10) / size
        own = {"learning_rate": Parameter(most * 1e-5, most, typical=0.1 / size)}
        if self.from_zero or not self.scalable:
            return own
        later = {"later_variance": np.nan} if "later_variance" in self.given else {}
        return (
            own
            | {"init_variance": dataclasses.replace(VARIANCES, varies=True, typical=self.variances[0])}
            | later
        )

    def trial_outputs(self, seen: Sequences, values: Values) -> np.ndarray:
        count = _STARTS if self.any_run else self.runs(True)
        follower, inputs, weights, part, powers = _engine(
            self.network, self.loss, seen.task, self.wide, self.from_zero, count
        )
        scales = np.ones((len(powers), *values["run"].shape))
        if "init_variance" in values:
            own, tied = values["init_variance"], len(set(self.variances)) == 1
            layers = [
                own,
                *(values.get("later_variance", own if tied else one) for one in self.variances[1:]),
            ]
            for place, power in enumerate(powers):
                scales[place] = layers[place % len(layers)] ** power
        trials = Trials(seen.starts, seen.stimulus, inputs, *seen.lessons)
        sums = follower(trials, Starts(weights, part, values["run"], scales), values["learning_rate"])
        return {"linear": lambda z: z, "sigmoid": expit, "softmax": lambda z: softmax(z, axis=2)}[
            self.network.output
        ](sums)

    def block_parameters(self, task: Task) -> dict[str, Any]:
        if not self.network.hidden or not self.scalable:
            return {"init_variance": self.variances[0]}
        return {"init_variance": dataclasses.replace(VARIANCES, typical=self.variances[0])}

    def bank(self, readout: Readout) -> Bank:
        """Its mean curves, at the variances that a fit by block may give it."""
        if self.network.weights is not None:
            raise InputError(
                'A fit by block varies init_variance, so it takes no explicit weights. Use by="trial".'
            )
        variance = self.given.get("init_variance", self.block_parameters(readout.task)["init_variance"])
        ends = (variance.low, variance.high) if isinstance(variance, Parameter) else (variance,) * 2
        return make_bank(Training(self.network, self.loss), readout, *ends)

    def block_means(self, readout: Readout, values: Values, spans: np.ndarray, cells: Cells) -> np.ndarray:
        return self.bank(readout).means(values, spans, cells)

    def outputs_over_time(
        self, task: Task, values: Values, times: np.ndarray, shown: np.ndarray, seed: int
    ) -> np.ndarray:
        outputs, variances = np.empty((*times.shape, len(task.features))), values["init_variance"]
        for number, variance in enumerate(np.unique(variances)):
            own, training = variances == variance, Training(self.network, self.loss).at(variance)
            scaled = times[own] * (self.flow_time(task, variance) / values["learning_time"][own, None])
            outputs[own] = training.runs(task, own.sum(), seed + number, scaled.max()).at(scaled, shown[own])
        return outputs

    def flow_time(self, task: Task, variance: float) -> float:
        """The gradient-flow time that makes one learning time."""
        return make_bank(Training(self.network, self.loss), Readout(task), variance, variance).learning_times[
            0
        ]


@functools.lru_cache(maxsize=16)
def _engine(
    network: Network, loss: Loss, task: Task, wide: bool, from_zero: bool, runs: int
) -> tuple[Any, ...]:
    """The compiled step, the inputs in its order, and the starts: weights, the part of each, and each part's power."""
    entries, widths = network.entries(task), network.sizes(task)[1:]
    scalable = network.weights is None and network.gain is None and not network.imbalance

    def parts(variance: float) -> list[np.ndarray]:
        drawn = initial_weights(
            task, dataclasses.replace(network, init_variance=variance) if scalable else network, runs, SEED
        )
        return [
            np.empty((runs, 0)) if one is None else one.reshape(runs, -1)
            for one in (*drawn.matrices, *drawn.biases)
        ]

    unit, fourfold = parts(1.0), parts(4.0)
    powers = [
        np.log(abs(b).sum() / abs(a).sum()) / np.log(4) if a.any() else 0.0
        for a, b in zip(unit, fourfold, strict=True)
    ]
    if wide:
        # Each input and output has a hidden unit of its own, and so has the hidden bias, which starts at zero.
        inputs, features = len(task.input_names), len(task.features)
        first, second = np.split(np.eye(inputs + features), [inputs], axis=1)
        unit[0] = np.sqrt(widths[0] / inputs) * first.reshape(1, -1)
        unit[1] = np.sqrt(widths[0] / features) * second.T.reshape(1, -1)
        widths = (inputs + features, features)
        unit[2] = np.zeros((1, widths[0] * network.biased[0]))
    shape = Shape(
        widths,
        tuple(map(len, entries)),
        network.biased,
        (True,) * network.depth,
        network.activations,
        network.output,
        loss,
        None,
        (Rows(1, masked=True),),
        batch=1,
    )
    part = np.repeat(np.arange(len(unit), dtype=np.uint32), [one.shape[1] for one in unit])
    follower = Follower(shape, "float64" if runs == 1 else "float32")
    return (
        follower,
        task.inputs[:, np.concatenate(entries)].copy(),
        np.hstack(unit) * (not from_zero),
        part,
        powers,
    )
