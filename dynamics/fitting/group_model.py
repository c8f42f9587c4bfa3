"""Least squares on a mean curve: a group's published matrices or singular values, or a network's runs."""

from collections.abc import Sequence

import numpy as np

from dynamics.core.checks import fits_in_memory

from .population import Population
from .search import grid_axes, polish
from .splines import single

PRECISION = 2e-3  # of the bank's curves, as a share of the largest target: no fit is closer in earnest
_COMPONENTS = 40


class GroupModel:
    """Scores a population by how near its mean comes to the data's."""

    def __init__(self, population: Population) -> None:
        self.population, data = population, population.data
        small = data.kind == "singular_value"
        self.points = (13, 13, 7, 7, 1) if small else (17, 17, 9, 11, 1)
        self.fine_points = (21, 19, 7, 9, 1) if small else (33, 33, 11, 13, 1)
        self.start = population.limits
        units, records = len(data.values), data.spans.shape[1]
        self.values, self.weights = data.values, (data.weights > 0).astype(float)
        curves = [data.cells(curve.values) for curve in population.bank.curves]
        if data.kind == "matrices" and self.weights.all() and curves[0].shape[-1] > _COMPONENTS:
            # The curves of a large task lie in a few directions. The rest of the error is the same for all.
            sample = np.vstack(
                [curve[:: max(len(curve) // 3, 1), ::3].reshape(-1, curve.shape[-1]) for curve in curves]
            )
            basis = np.linalg.svd(sample, full_matrices=False)[2][:_COMPONENTS].T
            curves = [curve @ basis for curve in curves]
            self.values = (data.values.reshape(units, records, -1) @ basis).reshape(units, -1)
            self.weights = np.ones(self.values.shape)
        size = len(curves) * len(population.log_time) * records * curves[0].shape[0] * curves[0].shape[-1]
        fits_in_memory(24 * size, "this fit", "Use fewer blocks or a smaller task.")
        # (learning time, variance, sharpness, record × cell)
        self._means = np.stack(
            [
                (weights[:, None] @ curve).reshape(len(weights), len(curve), -1)
                for weights, curve in zip(population.averaging, curves, strict=True)
            ],
            axis=1,
        )
        self._centre = np.sum(self.values * self.weights, axis=0) / np.maximum(self.weights.sum(axis=0), 1)
        self._floor = (PRECISION * np.abs(data.task.targets).max()) ** 2
        self.dispersion = 1.0
        self.best = self._least_squares()
        if data.picks is not None and not small and curves[0].shape[-1] == data.array[0, 0].size:
            # Shares near a half are the noisiest, and it is there that the curve moves.
            shares = np.clip(self._predict(list(self.best[:, None]), 0), 0.03, 0.97)
            self.weights = self.weights / (4 * shares * (1 - shares))
            self.best = self._least_squares()
        self.dispersion = self._noise()

    def _least_squares(self) -> np.ndarray:
        """Descend from the best grid point in each third of the range of variances."""
        limits = self.population.limits
        axes = grid_axes(limits, (9, 61, 3, 6, 1))
        totals = self._sharpened(axes)[0]
        found = []
        for rows in np.array_split(np.arange(len(totals)), min(3, len(totals))):
            first, *rest = np.unravel_index(totals[rows].argmax(), totals[rows].shape)
            start = np.array([axis[place] for axis, place in zip(axes, (rows[first], *rest), strict=True)])
            found.append(polish(self._sharpened, limits, start, np.array([0.1, 0.02, 0.05, 0.05, 0])))
        return max(found, key=lambda point: self._sharpened(list(point[:, None])).item())

    def _sharpened(self, axes: Sequence[np.ndarray]) -> np.ndarray:
        """The log-likelihood at its own best dispersion, whose slope does not vanish near a perfect fit."""
        error = -2 * self.dispersion * self.score(axes).sum(axis=0, keepdims=True)
        return -10 * np.log(np.maximum(error, 0) + self._floor * self.weights.shape[1])

    def _noise(self) -> float:
        """The residuals' variance, raised by as much as their runs over time make them redundant."""
        data = self.population.data
        seen = self.weights.any(axis=0)
        residuals = (self._predict(list(self.best[:, None]), 0)[0] - self._centre) * np.sqrt(
            self.weights.max(axis=0)
        )
        residuals = residuals.reshape(data.spans.shape[1], -1)
        squares, free = np.sum(residuals**2), np.count_nonzero(np.ptp(self.population.limits, axis=0))
        lag = np.clip(
            np.sum(residuals[1:] * residuals[:-1]) / max(squares, 1e-300), 0, 1 - 2 / (len(residuals) + 1)
        )
        # A systematic misfit lies along the few directions in which the model can move, not in all cells.
        cells = min(seen.sum(), len(residuals) * _effective_rank(residuals))
        return float(max(squares / max(cells - free, 1), self._floor) * (1 + lag) / (1 - lag))

    def _predict(
        self, axes: Sequence[np.ndarray], variance: int, mixed: np.ndarray | None = None
    ) -> np.ndarray:
        """(grid point, record × cell) at one of the first axis's variances."""
        data = self.population.data
        mixed = self._mixed(axes) if mixed is None else mixed
        weights = self.population.mean_weights([axes[0][variance, None], *(axis[:1] for axis in axes[1:])])[0]
        means = (weights[0].astype(mixed.dtype) @ mixed.reshape(len(mixed), -1)).reshape(-1, mixed.shape[-1])
        if data.kind != "singular_value":
            return means
        matrices = means.reshape(-1, *data.task.targets.shape).astype(float)
        gram = matrices @ matrices.mT if matrices.shape[1] <= matrices.shape[2] else matrices.mT @ matrices
        values = np.linalg.eigvalsh(gram)[:, ::-1][:, : data.array.sizes["mode"]]
        return np.sqrt(np.maximum(values, 0)).reshape(len(means), -1)

    def _mixed(self, axes: Sequence[np.ndarray]) -> np.ndarray:
        """(the bank's variance, speeds, sharpness, record × cell): means over the people's speeds."""
        _, times, sharpnesses = (
            single(part, self._means.dtype) for part in self.population.mean_weights(axes)
        )
        return np.ascontiguousarray((sharpnesses @ np.tensordot(times, self._means, 1)).swapaxes(0, 1))

    def score(self, axes: Sequence[np.ndarray]) -> np.ndarray:
        """(unit, *grid) scores that add up to the log-likelihood of the units' mean."""
        mixed, units = self._mixed(axes), len(self.values)
        deviations, scores = (self.values - self._centre) * self.weights, []
        for variance in range(len(axes[0])):
            gaps = self._predict(axes, variance, mixed) - self._centre
            scores.append(self.weights @ (gaps**2).T - 2 * deviations @ gaps.T)
        return np.stack(scores, axis=1).reshape(units, *map(len, axes)) / (-2 * units * self.dispersion)


def _effective_rank(residuals: np.ndarray) -> float:
    """The number of independent cells in a record, from how the (record, cell) residuals covary.

    The products between different records estimate the cells' covariance without the bias that few
    records would give it: independent noise counts in full, and one shared pattern counts once.
    """
    gram = residuals @ residuals.T
    power, pairs = np.diag(gram), len(gram) * (len(gram) - 1)
    across = (np.sum(gram**2) - np.sum(power**2)) / pairs
    return float(
        np.clip((power.sum() ** 2 - np.sum(power**2)) / pairs / max(across, 1e-300), 1, residuals.shape[1])
    )
