"""Each solver behind one interface: weights in the task's own axes, span by span of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dynamics.networks.network import Weights
from dynamics.tasks.task import Task

from .aligned import Aligned, recognise_aligned
from .field import Field, Gates
from .frame import Reduction, some_runs, task_frame
from .integrator import Integrator
from .shallow import Shallow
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

    def only(self, runs: np.ndarray) -> "Problem":
        gates = None if self.gates is None else [gate[runs] for gate in self.gates]
        return replace(self, start=some_runs(self.start, runs), gates=gates)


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


def closed_forms(problem: Problem) -> Iterator[Path]:
    """Paths for those runs of an ungated problem that have one."""
    first, *later = problem.start.biases
    if any(bias is not None for bias in later):
        return
    if first is not None:
        yield from _with_constant_input(problem, first)
        return
    frame, start, times = task_frame(problem.task), problem.start, problem.times
    fits, aligned = recognise_aligned(frame, start, problem.decay)
    if aligned is not None:
        yield Path("closed_form", np.flatnonzero(fits), lambda span: aligned.weights(times[span]), aligned)
    if fits.all():
        return
    runs = np.flatnonzero(~fits)
    if len(start.matrices) == 1:
        shallow = Shallow(frame, some_runs(start, runs), problem.decay)
        yield Path("closed_form", runs, lambda span: shallow.weights(times[span]))
    elif len(start.matrices) == 2 and frame.white and not problem.literal:
        reduction = Reduction(frame, some_runs(start, runs), narrow=True)
        fits, lambdas = imbalance(reduction.weights)
        fits &= (lambdas == 0) | (problem.decay == 0)
        if fits.any():
            yield whole_matrix(problem.only(runs[fits]), runs[fits], lambdas[fits], "closed_form")


def whole_matrix(problem: Problem, runs: np.ndarray, lambdas: np.ndarray, method: str) -> Path:
    """The whole-matrix solution, taking the weights to be λ-balanced."""
    reduction = Reduction(task_frame(problem.task), problem.start, narrow=True)
    solution = WholeMatrix(reduction.frame, reduction.weights, lambdas, problem.decay)
    return _restored(problem, method, runs, reduction, lambda span: solution.weights(problem.times[span]))


def integrated(problem: Problem, runs: np.ndarray) -> Path:
    """Numerical integration, which always applies."""
    reduction = Reduction(task_frame(problem.task), problem.start, narrow=problem.gates is None)
    field = Field(reduction.frame, reduction.weights, problem.decay, problem.gates)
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

        yield Path(path.method, path.runs, weights)


@lru_cache(maxsize=1)
def _augmented(task: Task) -> Task:
    return Task(np.column_stack([task.inputs, np.ones(len(task.inputs))]), task.targets)
