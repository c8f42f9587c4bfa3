"""The likelihood of the mean responses in each block: binomial where they are counts, and otherwise normal."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, xlogy

from dynamics.core.errors import InputError
from dynamics.learners.bank import SHARPNESSES, check_size
from dynamics.learners.cells import Cells, each_cell
from dynamics.learners.lanes import WIDTH, kernel, lanes, larger, log, smaller
from dynamics.learners.network import NeuralNetwork
from dynamics.learners.parameters import Parameter, Space, Values
from dynamics.learners.protocol import Learner

from .likelihood import Likelihood, Scores
from .observations import Observations

MAX_SPEED_SPREAD = 1.5
_SHARPNESS = Parameter(SHARPNESSES[0], SHARPNESSES[-1], typical=5.0)
_QUANTILES = ndtri((np.arange(24) + 0.5) / 24)
_SPEEDS = _QUANTILES / _QUANTILES.std()  # the people in a group's mean, in standard deviations of log speed
_LEAST = 1e-4  # a mean response is kept this far from 0 and 1, which is about the error of a network's curves


class BlockLikelihood(Likelihood):
    """A group's means are one unit, whose prediction is an average over people of different speeds."""

    def __init__(self, data: Observations, learner: Learner, speed_spread: float | None = None) -> None:
        check_size(data.readout.task)
        self.data, self.learner, self.response, self.speed_spread = (
            data,
            learner,
            data.readout.response,
            speed_spread,
        )
        self.people, self.groups, self.same_means = data.units, data.groups, len(data.spans) == 1
        self.answers = np.count_nonzero(data.counts, axis=(1, 2))
        task, last = data.readout.task, data.last
        own = dict(learner.block_parameters(task) or {})
        own["learning_time"] = Parameter(last / 400, last * 20, typical=last / 3)
        if data.unit == "group":
            own["speed_spread"] = (
                Parameter(0, MAX_SPEED_SPREAD, typical=0.3) if speed_spread is None else speed_spread
            )
        if self.response is not None:
            own |= {"sharpness": _SHARPNESS, "lapse": 0.0}
        if not data.dispersion:
            own["noise"] = Parameter(1e-3 * data.scale, 3 * data.scale, varies=False)
        self.space = Space.of(own, learner.given, f"{learner.name}, by block,")
        given = learner.given.get("sharpness", _SHARPNESS)
        ends = (given.low, given.high) if isinstance(given, Parameter) else (given, given)
        if ends[0] < _SHARPNESS.low or ends[1] > _SHARPNESS.high:
            raise InputError(
                f'By block, sharpness goes from {_SHARPNESS.low:g} to {_SHARPNESS.high:g}. Use by="trial".'
            )
        # A network's curves are simulated now, and not by whichever thread first needs them.
        self.bank = learner.bank(data.readout) if isinstance(learner, NeuralNetwork) else None
        cells = len(data.cells.sizes) if self.bank else len(data.cells.distinct[0]) * len(task.features)
        self.sizes = np.full(len(self.people), cells * data.spans.shape[1] * len(self._speeds))

    @property
    def _speeds(self) -> np.ndarray:
        return _SPEEDS if self.data.unit == "group" and self.speed_spread != 0 else np.zeros(1)

    def take(self, people: np.ndarray) -> Self:
        return type(self)(self.data.take(people), self.learner, self.speed_spread)

    def means(self, values: Values, cells: Cells) -> np.ndarray:
        """(group, person, block, class, lane)."""
        data, lapse = self.data, values.get("lapse", np.zeros(1))
        values = values | {"lapse": np.zeros_like(values["learning_time"])}
        if grouped := len(self._speeds) > 1:
            values = {name: one.repeat(len(_SPEEDS), axis=1) for name, one in values.items()}
            values["learning_time"] = values["learning_time"] * np.exp(
                values["speed_spread"] * _SPEEDS[:, None]
            )
        spans = np.broadcast_to(data.spans, (values["lapse"].shape[1], *data.spans.shape[1:])).copy()
        means = self.learner.block_means(data.readout, values, spans, cells)
        means = means.mean(axis=1, keepdims=True) if grouped else means
        if lapse.any():
            means += lapse[:, :, None, None] * (data.guess(cells)[:, None] - means)
        return means

    def predictions(self, values: Values) -> np.ndarray:
        """(group, person, block, cell, lane), for the cells that the data have."""
        data = self.data
        means = self.means(values, data.cells)
        if data.kind != "singular_value":
            return np.ascontiguousarray(means if data.kept is None else means[:, :, :, data.kept])
        # Sampling error raises small singular values and splits equal ones, so the prediction gets some too.
        matrices = np.moveaxis(means, 3, -1)[..., None, data.cells.index]
        errors = values["noise"][:, :, None, :, None, None, None] * self._errors
        if self.response is not None:
            errors = errors * 2 * np.sqrt(np.clip(matrices * (1 - matrices), 0, 1))
        noisy = matrices + errors
        squares = np.linalg.eigvalsh(
            noisy @ noisy.mT if noisy.shape[-2] <= noisy.shape[-1] else noisy.mT @ noisy
        )
        found = np.sqrt(np.maximum(squares[..., ::-1][..., : data.values.shape[2]], 0)).mean(axis=-2)
        return np.ascontiguousarray(found.swapaxes(3, 4))

    @cached_property
    def _errors(self) -> np.ndarray:
        shape = self.data.cells.index.shape
        errors = np.random.default_rng(0).standard_normal((max(1, 200 // self.data.cells.index.size), *shape))
        errors = np.concatenate([errors, -errors])
        return (errors - errors.mean(axis=-1, keepdims=True)) * (self.response is not None)

    def logs(self, values: Values, folds: int) -> np.ndarray:
        data, means = self.data, self.predictions(values)
        sums = np.zeros((len(means), len(self.people), folds, WIDTH))
        if data.dispersion:
            _binomial(means, *self._tallies, sums)
        else:
            _normal(means, data.values, data.precisions, values["noise"], sums)
        return sums.reshape(len(means), -1, WIDTH)

    @cached_property
    def _tallies(self) -> tuple[np.ndarray, ...]:
        """Successes, failures, and the log-likelihood of a perfect fit to each block, which is taken as 0."""
        data = self.data
        yes, no = (share * data.counts / data.dispersion for share in (data.values, 1 - data.values))
        return yes, no, np.sum(xlogy(yes, data.values) + xlogy(no, 1 - data.values), axis=2)

    def scores(self, draws: np.ndarray | None = None) -> Scores:
        data = self.data
        guess = data.guess(data.cells)[slice(None) if data.kept is None else data.kept][
            : data.values.shape[2]
        ]
        expected = np.broadcast_to(guess, data.values.shape)
        if draws is not None:
            expected = self._averaged(draws, lambda piece, values: piece.predictions(values))
        inverse = np.divide(1, data.counts, out=np.zeros(expected.shape), where=data.counts > 0)
        if data.dispersion:
            variances = np.clip(expected, 0.01, 0.99) * (1 - np.clip(expected, 0.01, 0.99)) * inverse
        else:
            # A fitted noise would absorb the misfit. That is smooth over blocks, and the noise is not.
            scaled = (data.values - expected) * np.sqrt(data.precisions)
            roughness = np.mean(np.diff(scaled, axis=1) ** 2) / 2
            variances = np.divide(
                roughness, data.precisions, out=np.zeros(expected.shape), where=data.counts > 0
            )
        shown, levels = data.shown
        coords = {data.clock: data.array[data.clock].values} | levels
        return Scores(
            data.values, expected, data.counts, variances, guess, shown, coords, data.scale, "level" in levels
        )

    def fitted(self, draws: np.ndarray) -> np.ndarray:
        """The mean prediction in the form of the data, over the people who have data."""
        data = self.data
        if data.kind == "matrices":
            cells = each_cell(data.readout.task)
            few = np.linspace(0, len(draws) - 1, min(len(draws), 200)).round().astype(int)
            sample = self.take(few)
            sample.sizes = np.maximum(sample.sizes, len(cells.sizes) * data.spans.shape[1])
            means = sample._averaged(draws[few], lambda piece, values: piece.means(values, cells))
            return _mean(means, sample.data.counts.any(axis=2, keepdims=True)).reshape(data.array.shape[1:])
        return _mean(self.scores(draws).expected, data.counts > 0)

    def _averaged(self, draws: np.ndarray, work: Any) -> np.ndarray:
        draws = draws[:, np.arange(WIDTH) % draws.shape[1]]
        values = self.space.values(draws)
        return self.in_pieces(lambda piece, own: work(piece, own).mean(axis=-1), values, draws.shape[:2])[0]


def _mean(values: np.ndarray, known: Any) -> np.ndarray:
    known = known | ~known.any(axis=0)
    return np.sum(values * known, axis=0) / known.sum(axis=0)


@kernel
def _binomial(means: Any, yes: Any, no: Any, perfect: Any, sums: Any) -> None:
    means, sums = lanes(means), lanes(sums)
    for group, person, block in np.ndindex(len(means), len(yes), yes.shape[1]):
        total = 0.0 - perfect[person, block]
        for cell in range(yes.shape[2]):
            share = smaller(
                larger(means[group, min(person, means.shape[1] - 1), block, cell], _LEAST), 1 - _LEAST
            )
            total += yes[person, block, cell] * log(share) + no[person, block, cell] * log(1 - share)
        sums[group, person, block % sums.shape[2]] += total


@kernel
def _normal(means: Any, values: Any, precisions: Any, noise: Any, sums: Any) -> None:
    means, noise, sums = lanes(means), lanes(noise), lanes(sums)
    for group, person, block in np.ndindex(len(means), len(values), values.shape[1]):
        own, squares, count = min(person, means.shape[1] - 1), 0.0, 0
        for cell in range(values.shape[2]):
            gap = means[group, own, block, cell] - values[person, block, cell]
            squares += precisions[person, block, cell] * gap * gap
            count += precisions[person, block, cell] > 0
        spread = noise[group, own]
        sums[group, person, block % sums.shape[2]] -= squares / (2 * spread * spread) + count * log(
            spread * 2.5066282746
        )
