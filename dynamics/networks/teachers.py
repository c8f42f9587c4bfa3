"""A teacher: a fixed network that labels a fresh Gaussian input at every step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from dynamics.core.checks import finite_array, number, whole
from dynamics.core.errors import InputError
from dynamics.tasks.task import Task

from .initialisation import initial_weights
from .losses import SQUARED, Loss
from .network import Network, Weights, check_network
from .propagation import outputs as output_function

SAMPLE = 8192  # inputs that estimate the generalisation error, where no formula gives it
_SAMPLE_SEED = 1995


_ANGLE = "acos(Max(-1, Min(1, cross / sqrt(first * second + 1e-300))))"
# E[g(a) g(b)] for centred Gaussians, from their variances and their covariance.
PRODUCTS = {
    "linear": "cross",
    "erf": "2 / pi * asin(cross / sqrt((1 + first) * (1 + second)))",
    "relu": f"(sqrt(first * second) * sin({_ANGLE}) + cross * (pi - {_ANGLE})) / (2 * pi)",
}


@cache
def _product(activation: str) -> Callable[..., np.ndarray]:
    from .expressions import expression, numeric, symbol

    names = "cross", "first", "second"
    return numeric(expression(PRODUCTS[activation], *names), *map(symbol, names))


@dataclass(frozen=True, eq=False)
class Teacher:
    """What `teacher` returns. `network` has explicit weights, for one run."""

    network: Network
    inputs: int
    noise: float
    name: str
    observed: np.ndarray  # (output,): which of them give an error

    @cached_property
    def weights(self) -> Weights:
        assert self.network.weights is not None
        return self.network.weights

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(map(str, range(1, self.inputs + 1)))

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(map(str, range(1, len(self.weights.matrices[-1]) + 1)))

    def answers(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs for (stimulus, input) inputs, without noise."""
        activity = inputs
        for layer, (matrix, bias) in enumerate(zip(*self.weights, strict=True)):
            activity = self.network.activations[layer - 1](activity) if layer else activity
            activity = activity @ matrix.T + (0 if bias is None else bias)
        return output_function(self.network, activity)

    def sample(self, size: int, seed: int = 0) -> Task:
        """A fixed set of `size` stimuli, with the teacher's noise."""
        generator = np.random.default_rng(whole("seed", seed, least=0))
        inputs = generator.standard_normal((whole("size", size), self.inputs))
        noise = self.noise * generator.standard_normal((size, len(self.features)))
        return Task(
            inputs, self.answers(inputs) + noise, mask=np.tile(self.observed, (size, 1)), name=self.name
        )

    def test_set(self, size: int = SAMPLE) -> Task:
        """Stimuli without noise that no run trains on."""
        return replace(self, noise=0.0).sample(size, _SAMPLE_SEED)

    def has_formula(self, student: Network, loss: Loss) -> bool:
        """Whether `error` applies to this student."""
        both = student, self.network
        if loss != SQUARED or any(any(one.biased) or one.late or one.output != "linear" for one in both):
            return False
        alike = student.activation == self.network.activation and student.activation in PRODUCTS
        return all(one.linear for one in both) or (alike and student.depth == self.network.depth == 2)

    def error(self, student: Network, weights: Weights) -> np.ndarray:
        """The generalisation error, half the mean squared gap from the teacher, over the weights' leading axes."""
        if student.linear:
            gap = (_whole_map(weights) - _whole_map(self.weights))[..., self.observed, :]
            return np.sum(gap**2, axis=(-2, -1)) / 2
        (first, readout), (own_first, own_readout) = weights.matrices, self.weights.matrices
        overlaps = first @ first.mT, first @ own_first.T, own_first @ own_first.T
        return overlap_error(
            student.activation, *overlaps, readout[..., self.observed, :], own_readout[self.observed]
        )


def overlap_error(
    activation: str,
    q: np.ndarray,
    r: np.ndarray,
    t: np.ndarray,
    readout: np.ndarray,
    teacher_readout: np.ndarray,
) -> np.ndarray:
    """The generalisation error from the overlaps Q = W Wᵀ, R = W Bᵀ and T = B Bᵀ of the two first layers."""
    own, theirs = (np.diagonal(square, axis1=-2, axis2=-1) for square in (q, t))
    terms = ((readout, own, q, own, readout, 1), (readout, own, r, theirs, teacher_readout, -2))
    return sum(
        weight
        / 2
        * np.sum(left @ _product(activation)(cross, a[..., :, None], b[..., None, :]) * right, axis=(-2, -1))
        for left, a, cross, b, right, weight in (
            *terms,
            (teacher_readout, theirs, t, theirs, teacher_readout, 1),
        )
    )  # type: ignore[return-value]


def _whole_map(weights: Weights) -> np.ndarray:
    whole_map = weights.matrices[0]
    for matrix in weights.matrices[1:]:
        whole_map = matrix @ whole_map
    return whole_map


def teacher(
    network: Network,
    inputs: int | None = None,
    *,
    outputs: int | None = None,
    noise: float = 0.0,
    mask: Sequence[bool] | None = None,
    seed: int = 0,
    name: str = "teacher",
) -> Teacher:
    """A task in which every step draws a fresh input from N(0, I), and a fixed network gives its target.

    An epoch is one step. ``test_loss`` is the generalisation error, against the teacher without its noise. It is
    exact for linear networks, and for erf or ReLU networks with one hidden layer and no biases. For others it is
    measured on 8,192 fixed inputs, and ``attrs["generalisation_error"]`` says which. Saad and Solla's η is
    ``learning_rate`` × `inputs`.

    Parameters
    ----------
    network
        The teacher. Unless it has explicit weights, they are drawn as a learner's are. `init_variance` 1 gives its
        hidden units sums of variance 1.
    inputs, outputs
        Its sizes, which explicit weights give too. By default there is one output.
    noise
        The standard deviation of Gaussian noise on the targets.
    mask
        For each output, whether it gives an error. Teachers with different masks train different heads.
    seed
        Seed of its weights. They never equal a student's of the same seed.
    name
        What results call it.

    Examples
    --------
    >>> task = dy.tasks.teacher(dy.Network(2, "erf", init_variance=1), inputs=50)
    >>> result = dy.simulate(task, dy.Network(4, "erf", 0.1), learning_rate=0.5 / 50, epochs=[0, 5000])
    >>> before, after = result["test_loss"].values.ravel()
    >>> bool(after < before / 5)
    True
    """
    given = check_network(network).weights
    if network.late or network.init == "aligned" or network.count_runs(None) > 1:
        raise InputError(
            "A teacher is one network, which is not aligned and takes all inputs at its first layer."
        )
    if inputs is None and given is None:
        raise InputError("Say how many inputs the teacher has, with inputs=.")
    inputs = whole("inputs", given.matrices[0].shape[-1] if given and inputs is None else inputs)
    outputs = whole("outputs", (given.matrices[-1].shape[-2] if given else 1) if outputs is None else outputs)
    own_seed = int(
        np.random.SeedSequence(whole("seed", seed, least=0), spawn_key=(_SAMPLE_SEED,)).generate_state(1)[0]
    )
    matrices, biases = initial_weights(
        Task(np.zeros((1, inputs)), np.zeros((1, outputs))), network, 1, own_seed
    )
    fixed = Network.from_weights(
        [matrix[0] for matrix in matrices],
        network.activation,
        [b if b is None else b[0] for b in biases],
        output=network.output,
    )
    observed = np.ones(outputs) if mask is None else finite_array("mask", mask)
    if observed.shape != (outputs,) or not np.isin(observed, (0, 1)).all() or not observed.any():
        raise InputError(
            f"mask must be true or false for each of the {outputs} outputs, and true for one at least."
        )
    return Teacher(fixed, inputs, number("noise", noise, least=0), str(name), observed > 0)


def fresh_examples(source: Teacher, seed: int, run: int, phase: int, rows: int) -> Iterator[np.ndarray]:
    """One run's endless examples: rows of inputs, targets and any mask. Only these arguments decide them."""
    generator = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(2, run, phase))))
    while True:
        examples = generator.standard_normal((rows, source.inputs + len(source.features)))
        examples[:, source.inputs :] *= source.noise
        examples[:, source.inputs :] += source.answers(examples[:, : source.inputs])
        yield (
            examples if source.observed.all() else np.hstack([examples, np.tile(source.observed, (rows, 1))])
        )
