"""Where training ends up: how far its kernel has moved, and how large a step is stable there."""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, number
from dynamics.core.errors import InputError
from dynamics.core.schema import result
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network, Weights, check_network
from dynamics.networks.stability import curvature_bound
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory.flow.choice import choose_paths
from dynamics.theory.flow.field import Field
from dynamics.theory.flow.frame import Reduction, plain_product, task_frame
from dynamics.theory.flow.paths import Problem

END = 1e15  # a flow time by which every run has settled


def rich_to_lazy(
    task: Task,
    network: Network,
    *,
    init_variance: ArrayLike | None = None,
    imbalance: ArrayLike | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """The passage from rich learning, which reshapes the hidden layer, to lazy learning, which leaves it be.

    Parameters
    ----------
    network
        Linear, with one hidden layer and no biases. A lazy regime needs more hidden units than modes.
    init_variance, imbalance
        The values of one of these two settings. By default, a range of imbalances towards a heavy first
        layer for a balanced or aligned network, and otherwise a range of variances.

    Returns
    -------
    xarray.Dataset
        Over that setting: ``kernel_distance``, one minus the cosine between the first and last neural tangent
        kernels, and ``task_alignment``, the cosine between the last hidden similarity and that of the solution
        with the smallest weights.

    Examples
    --------
    >>> passage = dy.theory.rich_to_lazy(dy.tasks.hierarchy(), dy.Network(init="aligned"), imbalance=[-100, 0])
    >>> passage["kernel_distance"].round(2).values.tolist()
    [0.0, 0.05]
    """
    check_network(network).sizes(task)
    modes = task_modes(task)
    if len(network.hidden) != 1 or not plain_product(task, network) or network.weights or not modes.s.size:
        raise InputError(
            "rich_to_lazy needs a task with modes and no mask, and a linear network with one hidden layer, no "
            "biases and no explicit weights."
        )
    if init_variance is not None and imbalance is not None:
        raise InputError("Give the values of init_variance or of imbalance, not both.")
    defaults = modes.final.max() * np.geomspace(1e-3, 1e2, 11)
    if imbalance is not None or (init_variance is None and network.init in ("balanced", "aligned")):
        name, values = "imbalance", -defaults if imbalance is None else imbalance
    else:
        name, values = "init_variance", defaults / 10 if init_variance is None else init_variance
    values, x = np.unique(finite_array(name, values)), task.inputs
    rich = x @ modes.v[:, : network.hidden[0]] * np.sqrt(modes.final[: network.hidden[0]])
    distances, alignments = [], []
    for value in values:
        start = initial_weights(task, replace(network, **{name: value}), 1, seed)
        layers = [
            [matrix[0] for matrix in weights.matrices] for weights in (start, _settled(task, start, 0.0))
        ]
        before, after = ((x @ first.T, second) for first, second in layers)
        own = [_kernel_product(x, kernel, kernel) for kernel in (before, after)]
        distances.append(1 - _kernel_product(x, before, after) / (np.sqrt(np.prod(own)) or np.nan))
        size = np.sqrt(_gram_product(after[0], after[0]) * _gram_product(rich, rich))
        alignments.append(_gram_product(after[0], rich) / (size or np.nan))
    settings = {key: value for key, value in network.settings.items() if key != name}
    variables = {"kernel_distance": (name, distances), "task_alignment": (name, alignments)}
    return result(variables, {name: values}, task=task.name, **settings, seed=seed)


def _gram_product(one: np.ndarray, other: np.ndarray) -> float:
    """⟨AAᵀ, BBᵀ⟩."""
    return float(np.square(one.T @ other).sum())


def _kernel_product(x: np.ndarray, one: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...]) -> float:
    """The inner product of two kernels I ⊗ hhᵀ + W2W2ᵀ ⊗ xxᵀ, given as (h, W2), without forming them."""
    (hidden, second), (other_hidden, other_second) = one, other
    mixed = _gram_product(hidden, x) * np.square(other_second).sum()
    mixed += _gram_product(other_hidden, x) * np.square(second).sum()
    outer = _gram_product(second, other_second) * _gram_product(x, x)
    return len(second) * _gram_product(hidden, other_hidden) + mixed + outer


def stable_learning_rate(
    task: Task, network: Network, *, weight_decay: float = 0.0, seed: int = 0, exact: bool = True
) -> float:
    """The largest rate at which full-batch descent can rest where gradient flow ends: 2 / the curvature there.

    From small weights, with two layers and white inputs, this is 1 / s_max. A smaller rate can still be
    too large on the way from large weights.

    Parameters
    ----------
    exact
        Follow the flow of run 0 to its end and measure the Hessian, which needs a linear network. Otherwise
        use the quick estimate with which `simulate` suggests a rate. It covers the whole way and any
        network, and errs low.

    Examples
    --------
    >>> round(dy.theory.stable_learning_rate(dy.tasks.hierarchy(), dy.Network(init="aligned")), 3)
    1.512
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    start, decay = initial_weights(task, network, 1, seed), number("weight_decay", weight_decay, least=0)
    if not exact:
        curvature = curvature_bound(task, network, start) + decay
    elif not network.linear or network.late:
        raise InputError(
            "No theory says where a network ends if it is not linear, or has inputs that enter later. "
            "exact=False gives an estimate."
        )
    else:
        frame = task_frame(task)
        field = Field(frame, Reduction(frame, _settled(task, start, decay), narrow=True).weights, decay, None)
        count = field.start.size

        def product(vector: np.ndarray) -> np.ndarray:
            """The Hessian's, by a complex step. Two idle coordinates let ARPACK take the smallest networks."""
            return np.append(-field(field.start + 1e-100j * vector[:count]).imag * 1e100, [0, 0])

        probe = np.sin(np.arange(count + 2) ** 2 + 1.0)
        hessian = LinearOperator((count + 2, count + 2), product, dtype=float)
        flat = not product(probe).any()
        curvature = 0.0 if flat else eigsh(hessian, 1, which="LA", v0=probe, tol=1e-9)[0][0]
    return 2 / float(curvature) if curvature > 0 else np.inf


def _settled(task: Task, start: Weights, decay: float) -> Weights:
    """One run's weights at the end of the flow, up to a rotation of the hidden units."""
    (path,) = choose_paths(Problem(task, start, np.array([END]), decay, literal=False), "auto")
    matrices, biases = path.weights(slice(0, 1))
    return Weights([matrix[:, 0] for matrix in matrices], [None if b is None else b[:, 0] for b in biases])
