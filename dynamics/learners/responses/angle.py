"""An answer on a circle."""

from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import i0e, i1e

from ..lanes import exp, kernel, lanes, sqrt
from ..parameters import Parameter, Values
from ..sequences import MISSED, Questions, Sequences
from .rule import LAPSE, Response, log_with_lapse, totals

_CENTRE = 5.0


def _scaled_bessel(u: np.ndarray) -> np.ndarray:
    """1 / (2π I₀(κ) exp(−κ) √(1 + κ)), which is smooth in u = (κ − c) / (κ + c)."""
    kappa = _CENTRE * (1 + u) / (1 - u)
    return 1 / (2 * np.pi * i0e(kappa) * np.sqrt(1 + kappa))


# Highest power first. Its relative error is below 1e-9.
_TERMS = Chebyshev.interpolate(_scaled_bessel, 23).convert(kind=Polynomial).coef[::-1].copy()


class Angle(Response):
    """A von Mises distribution: the density of θ is ∝ exp(sharpness × (o₁ cos θ + o₂ sin θ)).

    Each cue has a pair of outputs, whose targets are the cosine and sine of the feedback. A lapse is uniform.

    Examples
    --------
    >>> dy.learners.Angle()
    Angle()
    """

    parameters = {"sharpness": Parameter(0.1, 500, typical=10.0), "lapse": LAPSE}  # noqa: RUF012
    kinds = ("angle",)

    def summed(self, outputs: np.ndarray, seen: Sequences, values: Values, slots: np.ndarray) -> np.ndarray:
        sums, (owner, asked, _, _) = totals(outputs, slots), seen.questions
        firsts = asked.rows.argmax(axis=1).astype(np.uint32)[asked.index]
        _summed(
            outputs,
            owner,
            firsts,
            seen.answers,
            seen.row,
            values["sharpness"],
            values["lapse"],
            _TERMS,
            slots,
            sums,
        )
        return sums

    def expected(self, outputs: np.ndarray, asked: np.ndarray, **values: Any) -> np.ndarray:
        pull = values["sharpness"] * outputs * asked
        kappa = np.maximum(np.linalg.norm(pull, axis=-1, keepdims=True), 1e-300)
        return (1 - values["lapse"]) * pull / kappa * i1e(kappa) / i0e(kappa)

    def variances(self, means: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
        return np.broadcast_to(1 - np.sum(means**2, axis=1, keepdims=True), means.shape)

    def draw(self, outputs: np.ndarray, questions: Questions, values: Values, generator: Any) -> np.ndarray:
        asked = questions.asked.dense > 0
        x, y = (
            outputs[asked].reshape(-1, 2).T
            * values["sharpness"]
            * (generator.random(len(asked)) >= values["lapse"])
        )
        angles, answers = generator.vonmises(np.arctan2(y, x), np.hypot(x, y)), np.zeros(outputs.shape)
        answers[asked] = np.column_stack([np.cos(angles), np.sin(angles)]).ravel()
        return answers


@kernel
def _summed(
    outputs: Any,
    owner: Any,
    firsts: Any,
    answers: Any,
    row: Any,
    sharpness: Any,
    lapse: Any,
    terms: Any,
    slots: Any,
    sums: Any,
) -> None:
    outputs, sharpness, lapse, sums = lanes(outputs), lanes(sharpness), lanes(lapse), lanes(sums)
    for group in range(len(outputs)):
        for trial in range(len(row)):
            if row[trial] != MISSED:
                first, own, person = firsts[trial], answers.index[trial], owner[trial]
                x, y = outputs[group, trial, first], outputs[group, trial, first + 1]
                kappa = sharpness[group, person] * sqrt(x * x + y * y)
                along = sharpness[group, person] * (
                    x * answers.rows[own, first] + y * answers.rows[own, first + 1]
                )
                u, scale = (kappa - _CENTRE) / (kappa + _CENTRE), 0.0
                for term in terms:
                    scale = scale * u + term
                density = exp(along - kappa) * scale * sqrt(1 + kappa)
                sums[group, slots[trial]] += log_with_lapse(density, 1 / (2 * np.pi), lapse[group, person])
