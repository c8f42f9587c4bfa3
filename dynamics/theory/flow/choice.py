"""Choose, run by run, the cheapest way to follow the flow that the method allows."""

from collections.abc import Iterator

import numpy as np

from dynamics.core.errors import InputError

from .gates import separate_pathways
from .paths import Path, Problem, closed_forms, integrated
from .small_weights import small_weights

METHODS = ("auto", "closed_form", "integrated", "small_weights")


def choose_paths(problem: Problem, method: str) -> Iterator[Path]:
    """Paths that between them cover every run once."""
    if method == "small_weights" and len(problem.start.matrices) > 1:
        yield small_weights(problem)
        return
    left = np.ones(len(problem.start.matrices[0]), bool)
    if method != "integrated":
        for path in closed_forms(problem) if problem.gates is None else separate_pathways(problem):
            left[path.runs] = False
            yield path
    if left.any() and method == "closed_form":
        raise InputError(
            "No closed form is exact here. One needs only one layer that learns, or weights aligned with the modes, or "
            "two balanced layers on white inputs (and then no record of 'weights' or 'hidden_activity'). "
            "The default method integrates instead."
        )
    if left.any():
        yield integrated(problem.only(left), np.flatnonzero(left))
