"""One step for each trial of a sequence, by many networks that differ in their start and their learning rate."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamics.core.compiling import compiled

from .backprop import scalar_values
from .kernel import FLUSH_TO_ZERO, STEP, sources
from .program import Examples, Program
from .shapes import Shape
from .tiles import run_tiles, swap_float_mode, tile_code


class Trials(NamedTuple):
    """The sequences of some people."""

    starts: np.ndarray  # (person + 1,)
    stimulus: np.ndarray  # (trial,): a row of `inputs`
    inputs: np.ndarray  # (stimulus, input), in the order of the layers at which they enter
    lesson: np.ndarray  # (trial,): a row of `lessons`
    lessons: np.ndarray  # (lesson, feature): the targets, NaN where there is none


class Starts(NamedTuple):
    """Each network starts from one run's weights, with every layer scaled."""

    weights: np.ndarray  # (run, number of the state)
    part: np.ndarray  # (number of the state,): which scale applies
    run: np.ndarray  # (group, person, lane)
    scales: np.ndarray  # (part, group, person, lane)


class Follower:
    """Runs a `Shape` with masked batches of one, whose mask also carries each network's learning rate."""

    def __init__(self, shape: Shape, dtype: str) -> None:
        self.program = program = Program(shape, dtype, shared=True)
        batch, tables = program.net.batch, program.tables
        self.places = np.concatenate([block.index for block in batch.inputs if block])
        self.blocks = np.array(
            [block.offset for block in (batch.targets, batch.mask, batch.activities[-1]) if block]
        )
        self.tiles = tables.tiles[
            tables.chunks[tables.sections[STEP], 0] : tables.chunks[tables.sections[STEP + 1] - 1, 1]
        ]
        nothing = Examples([np.zeros(1)] * len(shape.widths), np.zeros(1), np.zeros(1))
        self.workspace = functools.partial(program.workspace, [nothing], scalar_values(shape, (1.0,), 0, 0))

    def __call__(self, trials: Trials, starts: Starts, rates: np.ndarray) -> np.ndarray:
        """The last layer's sums before each step, (group, trial, feature, lane). Rates are (group, person, lane)."""
        program = self.program
        sums = np.empty((len(rates), len(trials.stimulus), trials.lessons.shape[1], rates.shape[2]))
        layout = self.tiles, program.tables.places, self.places, self.blocks
        _kernel(program.dtype, program.lanes)(self.workspace(), *layout, trials, starts, rates, sums)
        return sums


@functools.cache
def _kernel(dtype: str, lanes: int) -> Callable[..., None]:
    def follow(
        work: Any,
        tiles: Any,
        state: Any,
        places: Any,
        blocks: Any,
        trials: Any,
        starts: Any,
        rates: Any,
        sums: Any,
    ) -> None:
        mode, code, unsigned = swap_float_mode(np.uint32(FLUSH_TO_ZERO)), tile_code(work), np.uint64
        firsts, stimulus, inputs, lesson, lessons = trials
        weights, part, run, scales = starts
        targets, mask, last = blocks[0], blocks[1], blocks[2]
        for group in range(len(rates)):
            for person in range(len(firsts) - 1):
                for first in range(0, rates.shape[2], lanes):
                    for lane in range(lanes):
                        own = int(run[group, person, first + lane]) % len(weights)
                        for number in range(weights.shape[1]):
                            scale = scales[part[number], group, person, unsigned(first + lane)]
                            work[unsigned(state[number] + lane)] = weights[unsigned(own), number] * scale
                    for trial in range(firsts[person], firsts[person + 1]):
                        for column in range(len(places)):
                            value, place = inputs[stimulus[trial], column], places[column]
                            for lane in range(lanes):
                                work[unsigned(place + lane)] = value
                        for feature in range(lessons.shape[1]):
                            value = lessons[lesson[trial], feature]
                            taught, value = (0.0, 0.0) if np.isnan(value) else (1.0, value)
                            for lane in range(lanes):
                                work[unsigned(targets + feature * lanes + lane)] = value
                            for lane in range(lanes):
                                rate = rates[group, person, unsigned(first + lane)]
                                work[unsigned(mask + feature * lanes + lane)] = taught * rate
                        run_tiles(code, work, tiles, 0, len(tiles))
                        for feature in range(lessons.shape[1]):
                            for lane in range(lanes):
                                value = work[unsigned(last + feature * lanes + lane)]
                                sums[group, trial, feature, unsigned(first + lane)] = value
        swap_float_mode(mode)

    return compiled(follow, key=dtype + sources(), _nrt=False)
