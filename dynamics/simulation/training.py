"""Many runs trained in threads, in pieces small enough to keep memory flat and Ctrl-C prompt."""

import dataclasses
import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Weights
from dynamics.networks.records import FROM_OUTPUT, Recording, activities

from .engine import team
from .engine.backprop import Shape, factor_values
from .engine.kernel import kernel
from .engine.program import best_program
from .reductions import Examples, fewer_examples, narrowed, widened
from .settings import Descent

CALL_CYCLES = 4e8  # about a tenth of a second in the kernel at a time
THREAD_CYCLES = 2e6  # less work than this is not worth starting a thread for
BUFFER_NUMBERS = 2**19
NARROW_FROM = 200  # epochs, from which narrowing repays its factorisation
TEAM_FROM = 2**21  # multiply-adds in a product, from which idle cores can help with one run
BLOWN_UP = 1e3


class Training:
    """Fills `values` and `diverged` for one `Recording`."""

    def __init__(self, recording: Recording, descent: Descent, threads: int) -> None:
        self.recording, self.descent = recording, descent
        task, network, names = recording.task, recording.network, recording.names
        sizes, count, biased = network.sizes(task), len(task.inputs), network.biased
        self.horizon = int(recording.epochs[-1])
        batch = min(descent.batch_size or count, count)
        fewer = network.linear and batch == count > sizes[0] + any(biased)
        self.examples = fewer_examples(task, any(biased)) if fewer else Examples(task, np.ones(count), 0.0)
        span = sizes[0] + sizes[-1] + biased[0]
        self.narrow = network.linear and len(sizes) == 3 and sizes[1] > span and self.horizon >= NARROW_FROM
        own = self.examples.task
        self.shape = Shape(
            sizes=(sizes[0], span, sizes[-1]) if self.narrow else sizes,
            biased=biased,
            relu=not network.linear,
            stimuli=len(own.inputs),
            batch=len(own.inputs) if fewer else batch,
            one_hot=own.one_hot,
            unit_constant=not fewer,
            momentum=bool(descent.momentum),
            decay=bool(descent.weight_decay),
        )
        self.by_output = [
            name
            for name in names
            if name in FROM_OUTPUT and name != "loss" and not (fewer and name == "output")
        ]
        self.by_weights = [name for name in names if name != "loss" and name not in self.by_output]
        self.program = best_program(self.shape, descent.dtype, recording.runs, threads)
        self.threads = threads if self._cycles(recording.runs) * self.horizon > THREAD_CYCLES else 1
        self.values = recording.allocate(descent.dtype)
        self.diverged = np.zeros(recording.runs, bool)
        self.halt = threading.Event()

        self.weight_count = sum(
            out * (fan_in + own_bias)
            for (fan_in, out), own_bias in zip(pairwise(self.shape.sizes), biased, strict=True)
        )
        per_record = 1 + (own.targets.size if self.by_output else 0)
        if self.by_weights:
            per_record += self.weight_count + count * sum(sizes[1:]) + recording.values_per_record
        # This must not depend on the number of runs: BLAS rounds a row differently in a longer matrix.
        self.marks_per_call = max(1, min(256, BUFFER_NUMBERS // (16 * per_record)))
        per_run = (
            sum(math.prod(pair) for pair in pairwise(sizes))
            + min(self.marks_per_call, len(recording.epochs)) * per_record
        )
        lanes = self.program.lanes
        blocks = min(BUFFER_NUMBERS // (per_run * lanes), math.ceil(recording.runs / (lanes * self.threads)))
        self.group = lanes * max(1, blocks)

    def _cycles(self, runs: int) -> float:
        return self.program.cycles * math.ceil(runs / self.program.lanes)

    def run(self, advance: Callable[[float], None], halt_on_divergence: bool) -> None:
        """Train every run. `advance` hears of each piece of work, in runs × epochs."""
        self.kernel = kernel(self.descent.dtype)
        firsts = range(0, self.recording.runs, self.group)
        workers, remaining = min(self.threads, len(firsts)), iter(firsts)
        largest = self.shape.batch * max(map(math.prod, pairwise(self.shape.sizes)))
        self.helpers = min(self.threads // workers - 1, largest // TEAM_FROM)

        def work() -> None:
            own, descent = self.examples.task, self.descent
            factors = factor_values(self.shape, descent.learning_rate, descent.momentum, descent.weight_decay)
            space = self.program.workspace(own.inputs, own.targets, self.examples.constant, factors)
            for first in remaining:
                with np.errstate(all="ignore"):
                    self._train(
                        space,
                        slice(first, min(first + self.group, self.recording.runs)),
                        advance,
                        halt_on_divergence,
                    )
                if self.halt.is_set():
                    return

        if workers == 1 and not self.helpers:
            return work()
        # numpy's own threads would compete with these for the cores.
        blas = _libraries().limit(limits=1 if self.helpers else self.threads // workers, user_api="blas")
        with blas, ThreadPoolExecutor(workers * (1 + self.helpers)) as self.pool:
            try:
                for job in wait(
                    [self.pool.submit(work) for _ in range(workers)], return_when=FIRST_EXCEPTION
                ).done:
                    job.result()
            finally:
                self.halt.set()

    def _train(
        self, space: np.ndarray, runs: slice, advance: Callable[[float], None], halt_on_divergence: bool
    ) -> None:
        recording, descent, program, shape = self.recording, self.descent, self.program, self.shape
        count, epochs = runs.stop - runs.start, recording.epochs
        initial = initial_weights(recording.task, recording.network, count, descent.seed, runs.start)
        weights, frame = narrowed(initial, bool(self.by_weights)) if self.narrow else (initial, None)
        state = np.zeros((count, len(program.state_index)), descent.dtype)
        parts = [part.reshape(count, -1) for part in (*weights.matrices, *weights.biases) if part is not None]
        np.concatenate(parts, axis=1, out=state[:, : self.weight_count])
        order = np.tile(np.arange(shape.stimuli), (program.lanes, 1))
        last_error, stride = np.empty(count), max(1, int(CALL_CYCLES / self._cycles(count)))
        epoch = 0
        for low in range(0, len(epochs), self.marks_per_call):
            marks = epochs[low : low + self.marks_per_call]
            widths = (
                len(program.output_index) if self.by_output else 0,
                self.weight_count if self.by_weights else 0,
            )
            errors = np.empty((count, len(marks)))
            outputs, snapshots = (np.empty((count, len(marks), width), descent.dtype) for width in widths)
            while True:
                stop = min(int(marks[-1]), epoch + stride)
                self._call(
                    *(space, program.table, program.chunks, program.sections, program.lanes),
                    *(program.state_index, program.output_index, program.square_index),
                    *(
                        program.gathers,
                        shape.batch,
                        order,
                        descent.seed if descent.shuffle else -1,
                        runs.start,
                    ),
                    *(epoch, stop, marks, state, last_error, errors, outputs, snapshots),
                )
                advance(count * (stop - epoch))
                epoch = stop
                if halt_on_divergence and not np.isfinite(last_error).all():
                    self.diverged[runs] = ~np.isfinite(last_error)
                    self.halt.set()
                if self.halt.is_set():
                    return
                if epoch == marks[-1]:
                    break
            for name, value in self._derive(errors, outputs, snapshots, frame).items():
                self.values[name][runs, low : low + len(marks)] = value
        self.diverged[runs] = self._blown_up(initial, state[:, : self.weight_count], self._loss(last_error))
        if halt_on_divergence and self.diverged[runs].any():
            self.halt.set()

    def _call(self, *arguments: Any) -> None:
        """Run the kernel, with helpers if there are cores for them."""
        board = np.zeros(team.BOARD if self.helpers else 0, np.int64)
        try:
            for _ in range(self.helpers):
                self.pool.submit(self.kernel, True, board, *arguments)
            self.kernel(False, board, *arguments)
        finally:
            board[team.OVER :] = 1

    def _loss(self, errors: np.ndarray) -> np.ndarray:
        return errors / (2 * self.shape.stimuli) + self.examples.floor

    def _derive(
        self, errors: np.ndarray, outputs: np.ndarray, snapshots: np.ndarray, frame: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        recording, leading = self.recording, errors.shape
        values = {"loss": self._loss(errors)} if "loss" in recording.names else {}
        lost = ~np.isfinite(errors)
        if lost.any():  # LAPACK refuses NaN
            outputs[lost] = snapshots[lost] = 0
        if self.by_output:
            own = dataclasses.replace(recording, task=self.examples.task)
            values |= own.from_output(outputs.reshape(*leading, *own.task.targets.shape), self.by_output)
        if self.by_weights:
            shapes = [(out, fan_in) for fan_in, out in pairwise(self.shape.sizes)]
            lengths = [math.prod(shape) for shape in shapes] + [
                out * own for (out, _), own in zip(shapes, self.shape.biased, strict=True)
            ]
            parts = np.split(snapshots, np.cumsum(lengths)[:-1], axis=-1)
            weights = Weights(
                [part.reshape(*leading, *shape) for part, shape in zip(parts, shapes, strict=False)],
                [part if part.size else None for part in parts[len(shapes) :]],
            )
            values |= recording.from_weights(
                weights if frame is None else widened(weights, frame), self.by_weights
            )
        if lost.any():
            for value in values.values():
                value[lost] = np.nan
        return values

    def _blown_up(self, initial: Weights, final: np.ndarray, loss: np.ndarray) -> np.ndarray:
        """Which runs ended far above where they began, or with every ReLU killed by weights that exploded."""
        task, network = self.recording.task, self.recording.network
        silent = (task.targets**2).sum() / (2 * len(task.targets))
        blown = ~(loss <= BLOWN_UP * silent)
        if blown.any():
            *_, output = activities(task, network, initial)
            blown &= ~(loss <= BLOWN_UP * self.recording.from_output(output, ["loss"])["loss"])
        if not network.linear and (dead := loss >= 0.99 * task.targets.var(axis=0).sum() / 2).any():
            start = np.max([abs(matrix).max(axis=(1, 2)) for matrix in initial.matrices], axis=0)
            needed = max(
                1.0, abs(task.targets).max() / (abs(task.inputs).max() or 1.0), abs(task.targets).max()
            )
            blown |= dead & (abs(final).max(axis=1) > 10 * (start + needed))
        return blown


@cache
def _libraries() -> ThreadpoolController:
    """Finding the loaded BLAS libraries is slow."""
    return ThreadpoolController()
