"""Each solver behind one interface: weights in the task's own axes, span by span of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dynamics.networks.network import Weights
from dynamics.tasks.task import Task

from .aligned import Aligned, recognise_aligned
from .conserved import ConservedField
from .field import Field, Gates
from .frame import Reduction, some_runs, task_frame
from .integrator import Integrator
from .one_layer import OneLayer
from .transport import transported
from .whole_matrix import WholeMatrix, imbalance

WINDOW = 2**21  # values that the integrator produces at once, so that its runs seldom wait for each other


@dataclass(frozen=True)
class Problem:
    """Some runs, and the times at which they are wanted."""

    task: Task
    start: Weights
    times: np.ndarray
    decay: float
    literal: bool  # whether the weights themselves are needed, and not just up to a hidden rotation
    gates: Gates | None = None
    rates: tuple[float, ...] | None = None  # each layer's share of the largest, if they differ
    imbalance: np.ndarray | None = None  # each run's λ, or NaN, where it is known from an earlier phase
    modes_only: bool = False  # whether nothing but mode strengths is wanted

    def only(self, runs: np.ndarray) -> "Problem":
        gates = None if self.gates is None else [gate[runs] for gate in self.gates]
        imbalance = None if self.imbalance is None else self.imbalance[runs]
        return replace(self, start=some_runs(self.start, runs), gates=gates, imbalance=imbalance)


@dataclass(frozen=True)
class Path:
    """The solution for `runs` of a problem. Its functions take successive spans of the times.

    `aligned` and `reduced` are short cuts to the outputs, where there are any.
    """

    method: str
    runs: np.ndarray
    weights: Callable[[slice], Weights]
    aligned: Aligned | None = None
    reduced: tuple[Reduction, Callable[[slice], Weights]] | None = None
    saddle: bool = (
        False  # whether a run stays on a saddle, which rounding error would make a simulation leave
    )


def closed_forms(problem: Problem) -> Iterator[Path]:
    """Paths for those runs of an ungated problem that have one."""
    task, start, times, rates = problem.task, problem.start, problem.times, problem.rates
    first, *later = start.biases
    if any(bias is not None for bias in later):
        return
    trained = [layer for layer in range(len(start.matrices)) if rates is None or rates[layer]]
    if first is not None:
        yield from _with_constant_input(problem, first)
    elif task.mask is not None and (task.mask == task.mask[:, :1]).all():
        # A stimulus that gives no error is one whose inputs are 0.
        own = Task(task.inputs * task.mask[:, :1], task.targets)
        yield from (
            replace(path, aligned=None, reduced=None) for path in closed_forms(replace(problem, task=own))
        )
    elif len(trained) == 1 and (rates or task.mask is not None):
        if task.mask is None or trained == [len(later)]:
            yield _one_layer(problem, np.arange(len(start.matrices[0])), trained[0])
    elif rates and task.mask is None and min(rates) > 0 and not problem.decay:
        yield from _at_equal_rates(problem, rates)
    elif not rates and task.mask is None:
        fits, aligned = recognise_aligned(task_frame(task), start, problem.decay)
        if aligned is not None:
            yield Path(
                "closed_form",
                np.flatnonzero(fits),
                lambda span: aligned.weights(times[span]),
                aligned,
                saddle=aligned.saddle,
            )
        if len(runs := np.flatnonzero(~fits)) and len(start.matrices) == 1:
            yield _one_layer(problem.only(runs), runs, 0)
        elif len(runs) and len(start.matrices) == 2 and task_frame(task).white:
            yield from _balanced(problem.only(runs), runs)


def _one_layer(problem: Problem, runs: np.ndarray, layer: int) -> Path:
    solution = OneLayer(problem.task, problem.start, layer, problem.decay)
    return Path("closed_form", runs, lambda span: solution.weights(problem.times[span]))


def _balanced(problem: Problem, runs: np.ndarray) -> Iterator[Path]:
    """Whole matrices for the λ-balanced runs. Their very weights need integrating, unless they are on a saddle."""
    frame = task_frame(problem.task)
    fits, lambdas = imbalance(Reduction(frame, problem.start, narrow=True).weights)
    if problem.imbalance is not None and frame.v.shape[0] == frame.v.shape[1]:
        known = np.isfinite(problem.imbalance)
        fits, lambdas = fits | known, np.where(known, problem.imbalance, lambdas)
    fits &= (lambdas == 0) | (problem.decay == 0)
    if not fits.any():
        return
    path = whole_matrix(problem.only(fits), runs[fits], lambdas[fits], "closed_form")
    if not problem.literal:
        yield path
    for place in np.flatnonzero(fits)[:, None] if problem.literal and path.saddle else ():
        own = problem.only(place)
        reduction, solution = _solved(own, lambdas[place])
        if solution.saddle.any():
            found = transported(solution, reduction.weights, own.times)

            def weights(span: slice, found: Weights = found) -> Weights:
                return Weights([matrix[:, span] for matrix in found.matrices], found.biases)

            yield replace(_restored(own, "integrated", runs[place], reduction, weights), saddle=True)


def _solved(problem: Problem, lambdas: np.ndarray) -> tuple[Reduction, WholeMatrix]:
    reduction, width = (
        Reduction(task_frame(problem.task), problem.start, narrow=True),
        problem.start.matrices[0].shape[1],
    )
    return reduction, WholeMatrix(reduction.frame, reduction.weights, lambdas, problem.decay, width)


def whole_matrix(problem: Problem, runs: np.ndarray, lambdas: np.ndarray, method: str) -> Path:
    """The whole-matrix solution, taking the weights to be λ-balanced."""
    reduction, solution = _solved(problem, lambdas)
    path = _restored(problem, method, runs, reduction, lambda span: solution.weights(problem.times[span]))
    return replace(path, saddle=bool(solution.saddle.any()))


def known_imbalance(start: Weights, rates: tuple[float, ...] | None) -> np.ndarray | None:
    """Each run's λ, or NaN if it has none. No task changes it, though rounding error hides it in later weights."""
    if (
        len(start.matrices) != 2
        or any(bias is not None for bias in start.biases)
        or (rates and not min(rates))
    ):
        return None
    fits, lambdas = imbalance(_scaled(start, rates or (1.0, 1.0), -0.5))
    return np.where(fits, lambdas, np.nan)


def _scaled(weights: Weights, rates: tuple[float, ...], power: float) -> Weights:
    return Weights(
        [matrix * rate**power for matrix, rate in zip(weights.matrices, rates, strict=True)], weights.biases
    )


def _at_equal_rates(problem: Problem, rates: tuple[float, ...]) -> Iterator[Path]:
    """Each layer divided by the root of its rate learns at rate 1, from inputs scaled by all those roots."""
    task = Task(problem.task.inputs * np.sqrt(np.prod(rates)), problem.task.targets)
    for path in closed_forms(
        replace(problem, task=task, start=_scaled(problem.start, rates, -0.5), rates=None)
    ):

        def weights(span: slice, path: Path = path) -> Weights:
            return _scaled(path.weights(span), rates, 0.5)

        yield Path(path.method, path.runs, weights, saddle=path.saddle)


def integrated(problem: Problem, runs: np.ndarray) -> Path:
    """Numerical integration, which always applies."""
    reduction = Reduction(task_frame(problem.task), problem.start, narrow=problem.gates is None)
    field = Field(reduction.frame, reduction.weights, problem.decay, problem.gates, problem.rates)
    if (
        problem.modes_only
        and field.diagonal
        and len(problem.start.matrices) == 2
        and not (problem.decay or problem.rates)
    ):
        field = ConservedField(reduction.frame, reduction.weights)
    integrator = Integrator(field, problem.times[-1])
    begin, window = 0, np.empty((0, 0))

    def weights(span: slice) -> Weights:
        nonlocal begin, window
        if span.start >= begin + window.shape[1]:
            length = span.stop - span.start
            length *= max(1, WINDOW // (length * field.start.size))
            begin, window = span.start, integrator.states(problem.times[span.start : span.start + length])
        return field.weights(window[:, span.start - begin : span.stop - begin])

    return _restored(problem, "integrated", runs, reduction, weights)


def _restored(
    problem: Problem, method: str, runs: np.ndarray, reduction: Reduction, reduced: Callable[[slice], Weights]
) -> Path:
    def weights(span: slice) -> Weights:
        return reduction.restore(reduced(span), problem.times[span], problem.decay, problem.literal)

    return Path(method, runs, weights, reduced=(reduction, reduced))


def _with_constant_input(problem: Problem, bias: np.ndarray) -> Iterator[Path]:
    """A bias in the first layer is exactly a weight from an input that is always 1."""
    first, *later = problem.start.matrices
    start = Weights([np.concatenate([first, bias[..., None]], -1), *later], [None] * (1 + len(later)))
    for path in closed_forms(replace(problem, task=_augmented(problem.task), start=start)):

        def weights(span: slice, path: Path = path) -> Weights:
            (joined, *rest), biases = path.weights(span)
            return Weights([joined[..., :-1], *rest], [joined[..., -1], *biases[1:]])

        yield Path(path.method, path.runs, weights, saddle=path.saddle)


@lru_cache(maxsize=1)
def _augmented(task: Task) -> Task:
    return Task(np.column_stack([task.inputs, np.ones(len(task.inputs))]), task.targets, mask=task.mask)
