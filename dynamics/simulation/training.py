"""Many runs trained in threads, in pieces small enough to keep memory flat and Ctrl-C prompt."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from dynamics.core.threads import blas_threads
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Weights
from dynamics.networks.records import Recording
from dynamics.networks.teachers import Teacher, fresh_examples

from .divergence import blown_up
from .engine import team
from .engine.kernel import FRESH, IN_ORDER, Batches, Span, kernel, padded
from .shortcuts import (
    NARROW_FROM,
    fewer_features,
    fewer_features_hold,
    in_fewer_features,
    narrowed,
    narrowing_holds,
    widened,
)
from .stages import Stage

CALL_CYCLES = 4e8  # about a tenth of a second in the kernel at a time
THREAD_CYCLES = 2e6  # less work than this is not worth starting a thread for
BUFFER_NUMBERS = 2**19
FRESH_NUMBERS = 2**15  # of a teacher's examples, drawn at a time for one run
TEAM_FROM = 2**21  # multiply-adds in a product, from which idle cores can help with one run


class Training:
    """Fills `values` and `diverged` for one `Recording`."""

    def __init__(self, recording: Recording, threads: int) -> None:
        self.first = recording.schedule.first
        self.basis: np.ndarray | None
        recording, self.basis = (
            fewer_features(recording) if fewer_features_hold(recording) else (recording, None)
        )
        self.recording, self.horizon = recording, int(recording.epochs[-1])
        network, schedule = recording.network, recording.schedule
        self.shapes, widths = network.shapes(schedule.first), network.hidden
        span = self.shapes[0][1] + self.shapes[-1][0] + network.biased[0]
        self.narrow = (
            narrowing_holds(network, recording.descent) and widths[0] > span and self.horizon >= NARROW_FROM
        )
        full = sum(map(math.prod, network.shapes(self.first)))
        if self.narrow:
            widths, self.shapes = (span,), [(span, self.shapes[0][1]), (self.shapes[1][0], span)]
        self.phases = [phase for phase in schedule.phases if phase.start < max(self.horizon, 1)]
        self.stages = {
            source: Stage(recording, source, widths, threads)
            for source in {phase.source for phase in self.phases}
        }
        stages = self.stages.values()
        lanes = max(stage.program.lanes for stage in stages)
        work = max(
            (stage.cycles * self.horizon + stage.program.record_cycles * len(recording.epochs))
            / stage.program.lanes
            for stage in stages
        )
        self.threads = threads if work * max(recording.runs, lanes) > THREAD_CYCLES else 1
        self.values = recording.allocate(recording.descent.dtype)
        self.diverged = np.zeros(recording.runs, bool)
        self.halt = threading.Event()

        per_record = max(map(self._buffered, stages))
        # This must not depend on the number of runs: BLAS rounds a row differently in a longer matrix.
        self.marks_per_call = (
            max(1, min(256, BUFFER_NUMBERS // (16 * per_record))) if per_record else len(recording.epochs)
        )
        per_run = (
            full
            + min(self.marks_per_call, len(recording.epochs)) * per_record
            + FRESH_NUMBERS * schedule.online
        )
        blocks = min(BUFFER_NUMBERS // (per_run * lanes), math.ceil(recording.runs / (lanes * self.threads)))
        self.group = lanes * max(1, blocks)

    def _buffered(self, stage: Stage) -> int:
        """How many numbers of one record pass through numpy."""
        count, recording = sum(task.targets.size for task in stage.outputs), self.recording
        if stage.by_weights:
            stimuli = max((len(task.stimuli) for task in recording.samples.values()), default=0)
            count += (
                stage.program.weight_count + stimuli * sum(stage.shape.widths) + recording.values_per_record
            )
        return count

    def run(self, advance: Callable[[float], None], halt_on_divergence: bool) -> None:
        """Train every run. `advance` hears of each piece of work, in runs × epochs."""
        self.kernel, self.advance, self.strict = (
            kernel(self.recording.descent.dtype),
            advance,
            halt_on_divergence,
        )
        firsts = range(0, self.recording.runs, self.group)
        workers, remaining = min(self.threads, len(firsts)), iter(firsts)
        rows = min(stage.batch or stage.shape.sets[0].count for stage in self.stages.values())
        self.helpers = min(self.threads // workers - 1, rows * max(map(math.prod, self.shapes)) // TEAM_FROM)

        def work() -> None:
            spaces = {source: stage.workspace() for source, stage in self.stages.items()}
            for first in remaining:
                with np.errstate(all="ignore"):
                    _Group(self, slice(first, min(first + self.group, self.recording.runs))).train(spaces)
                if self.halt.is_set():
                    return

        if workers == 1 and not self.helpers:
            return work()
        # numpy's own threads would compete with these for the cores.
        with (
            blas_threads(1 if self.helpers else self.threads // workers),
            ThreadPoolExecutor(workers * (1 + self.helpers)) as self.pool,
        ):
            try:
                for job in wait(
                    [self.pool.submit(work) for _ in range(workers)], return_when=FIRST_EXCEPTION
                ).done:
                    job.result()
            finally:
                self.halt.set()

    def call(self, *arguments: Any) -> None:
        """Run the kernel, with helpers if there are cores for them."""
        board = np.zeros(team.BOARD if self.helpers else 0, np.int64)
        try:
            for _ in range(self.helpers):
                self.pool.submit(self.kernel, True, board, *arguments)
            self.kernel(False, board, *arguments)
        finally:
            board[team.OVER :] = 1


class _Group:
    """Some runs that one thread takes from their first weights to the end."""

    def __init__(self, training: Training, runs: slice) -> None:
        self.training, self.recording, self.runs, self.count = (
            training,
            training.recording,
            runs,
            runs.stop - runs.start,
        )
        recording, stage = self.recording, training.stages[training.phases[0].source]
        self.initial = initial_weights(
            training.first, recording.network, self.count, recording.descent.seed, runs.start
        )
        if training.basis is not None:
            self.initial = in_fewer_features(self.initial, training.basis)
        weights, self.frame = (
            narrowed(self.initial, bool(stage.by_weights)) if training.narrow else (self.initial, None)
        )
        self.state = np.zeros((self.count, stage.program.state_count), recording.descent.dtype)
        self.weights = self.state[:, : stage.program.weight_count]
        parts = [
            part.reshape(self.count, -1) for part in (*weights.matrices, *weights.biases) if part is not None
        ]
        np.concatenate(parts, axis=1, out=self.weights)
        self.loss, self.epoch, self.steps = np.empty(self.count), 0, 0

    def train(self, spaces: dict[Any, np.ndarray]) -> None:
        training, epochs = self.training, self.recording.epochs
        for number, phase in enumerate(training.phases):
            stage, end = training.stages[phase.source], min(phase.stop, training.horizon)
            first, last = (int(np.searchsorted(epochs, edge, "right")) for edge in (phase.start or -1, end))
            supply = self._batches(stage, number, end)
            self.batches, self.supplied = next(supply)
            for low in range(first, last + 1, training.marks_per_call):
                marks = slice(low, min(low + training.marks_per_call, last))
                # A last round, which may have no marks, reaches the end of the phase.
                until = end if low + training.marks_per_call > last else int(epochs[marks.stop - 1])
                if marks.start < marks.stop or self.epoch < until:
                    self._through(stage, spaces[phase.source], supply, marks, until)
                if training.halt.is_set():
                    return
        training.diverged[self.runs] = blown_up(
            self.recording, stage.task, self.initial, self.weights, self.loss
        )
        if training.strict and training.diverged[self.runs].any():
            training.halt.set()

    def _batches(self, stage: Stage, phase: int, end: int) -> Iterator[tuple[Batches, int]]:
        """The examples for the epochs to come, and the epoch up to which they last."""
        descent, source = self.recording.descent, stage.source
        order = np.tile(np.arange(stage.per_epoch if stage.batch else 0), (stage.program.lanes, 1))
        scratch = order, np.zeros(len(order), int)
        if not isinstance(source, Teacher):
            seed = descent.seed if descent.shuffle else IN_ORDER
            yield Batches(stage.examples, stage.columns, stage.batch, seed, 0, *scratch), end
            return
        epochs, network = max(1, FRESH_NUMBERS // (stage.per_epoch * stage.columns)), self.recording.network
        columns = [*np.concatenate(network.entries(stage.task)), *range(source.inputs, stage.columns)]
        supplies = [
            fresh_examples(source, descent.seed, run, phase, epochs * stage.per_epoch)
            for run in range(self.runs.start, self.runs.stop)
        ]
        for drawn in zip(*supplies, strict=True):
            examples = padded([one[:, columns] if network.late else one for one in drawn], descent.dtype)
            yield (
                Batches(examples, stage.columns, stage.batch, FRESH, self.epoch, *scratch),
                self.epoch + epochs,
            )

    def _through(
        self, stage: Stage, space: np.ndarray, supply: Iterator[Any], marks: slice, until: int
    ) -> None:
        """Train up to epoch `until`, and record the `marks` on the way."""
        training, program, epochs = self.training, stage.program, self.recording.epochs[marks]
        wanted = {*stage.outputs.values(), *([("weights", 0)] if stage.by_weights else [])}
        buffers = {
            key: np.empty((self.count, len(epochs), program.places[key][1]), self.state.dtype)
            for key in wanted
        }
        targets = list(buffers.items())
        for name, place, key in stage.direct:
            values = training.values[name][self.runs, marks]
            targets.append((key, values if place is None else values[..., place]))
        copies = np.array(
            [(*program.places[key], one.ctypes.data, *one.strides[:2]) for key, one in targets], np.int64
        ).reshape(-1, 5)
        cost = stage.cycles + program.record_cycles * len(epochs) / max(until - self.epoch, 1)
        stride = max(1, int(CALL_CYCLES / (cost * math.ceil(self.count / program.lanes))))
        while True:
            if self.epoch == self.supplied < until:
                self.batches, self.supplied = next(supply)
            stop = min(until, self.epoch + stride, self.supplied)
            span = Span(self.runs.start, self.epoch, stop, self.steps, self.state, self.loss, epochs, copies)
            training.call(space, program.tables, self.batches, span)
            training.advance(self.count * (stop - self.epoch))
            self.epoch, self.steps = stop, self.steps + (stop - self.epoch) * stage.steps
            if training.strict and not np.isfinite(self.loss).all():
                training.diverged[self.runs] = ~np.isfinite(self.loss)
                training.halt.set()
            if training.halt.is_set():
                return
            if stop == until:
                break
        for name, value in (
            self._derived(stage, buffers, (self.count, len(epochs))).items() if len(epochs) else ()
        ):
            training.values[name][self.runs, marks] = value

    def _derived(
        self, stage: Stage, buffers: dict[Any, np.ndarray], leading: tuple[int, int]
    ) -> dict[str, np.ndarray]:
        """The variables that follow from buffered outputs and weights."""
        recording, lost = self.recording, np.zeros(leading, bool)
        if not np.isfinite(self.loss).all():  # LAPACK refuses NaN
            for buffer in buffers.values():
                lost |= ~(abs(buffer) < 1e30).all(axis=-1)
            for buffer in buffers.values():
                buffer[lost] = 0

        def output(task: Any) -> np.ndarray:
            return buffers[stage.outputs[task]].reshape(*leading, *task.targets.shape)

        values = recording.from_outputs(output, stage.source, leading)
        if stage.by_weights:
            weights = self._unpacked(buffers["weights", 0])
            weights = weights if self.frame is None else widened(weights, self.frame)
            values |= recording.from_weights(weights, stage.source, stage.by_weights)
        if lost.any():
            return {
                name: np.where(lost.reshape(*leading, *[1] * (value.ndim - 2)), np.nan, value)
                for name, value in values.items()
            }
        return values

    def _unpacked(self, flat: np.ndarray) -> Weights:
        shapes, biased = self.training.shapes, self.recording.network.biased
        lengths = [
            *map(math.prod, shapes),
            *(out * own for (out, _), own in zip(shapes, biased, strict=True)),
        ]
        parts = np.split(flat, np.cumsum(lengths)[:-1], axis=-1)
        return Weights(
            [part.reshape(*flat.shape[:-1], *shape) for part, shape in zip(parts, shapes, strict=False)],
            [part if part.size else None for part in parts[len(shapes) :]],
        )
