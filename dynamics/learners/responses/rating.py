"""An answer on a scale."""

from typing import Any

import numpy as np

from dynamics.core.checks import number

from ..parameters import Parameter, Values
from ..sequences import Questions
from .rule import LAPSE, Response


class Rating(Response):
    """A normal distribution around the cued output, whose standard deviation is 1 / sharpness.

    Parameters
    ----------
    low, high
        The ends of the scale, between which a lapse is uniform. By default a fit takes the least and greatest
        rating.

    Examples
    --------
    >>> dy.learners.Rating(1, 7)
    Rating(low=1.0, high=7.0)
    """

    kinds = ("rating",)

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        self.low = number("low", low)
        self.high = number("high", high, above=self.low)
        length = self.high - self.low
        self.parameters = {
            "sharpness": Parameter(0.5 / length, 500 / length, typical=10 / length),
            "lapse": LAPSE,
        }

    @property
    def options(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}

    def log_probability(
        self, outputs: np.ndarray, asked: np.ndarray, answers: np.ndarray, **values: Any
    ) -> np.ndarray:
        sharpness, lapse = values["sharpness"][..., 0], values["lapse"][..., 0]
        gap = sharpness * np.sum(asked * (outputs - answers), axis=-1)
        normal = np.log((1 - lapse) * sharpness / np.sqrt(2 * np.pi)) - gap**2 / 2
        return np.logaddexp(np.fmax(normal, -np.inf), np.log(lapse / (self.high - self.low)))

    def expected(self, outputs: np.ndarray, asked: np.ndarray, **values: Any) -> np.ndarray:
        return asked * (outputs + values["lapse"] * ((self.low + self.high) / 2 - outputs))

    def variances(self, means: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
        return np.broadcast_to(sharpness**-2.0, means.shape)

    def draw(self, outputs: np.ndarray, questions: Questions, values: Values, generator: Any) -> np.ndarray:
        asked, count = questions.asked.dense, len(outputs)
        rated = np.sum(asked * outputs, axis=1) + generator.standard_normal(count) / values["sharpness"]
        lapsed = generator.random(count) < values["lapse"]
        return asked * np.where(lapsed, generator.uniform(self.low, self.high, count), rated)[:, None]
