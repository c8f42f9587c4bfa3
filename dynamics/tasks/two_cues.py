"""Objects that cross shapes with colours, named by cues of unequal reliability and salience."""

from collections.abc import Sequence

import numpy as np

from dynamics.core.checks import number, whole
from dynamics.core.errors import InputError
from dynamics.stats.two_match import all_triples

from .task import Task

CUES = ("shape", "colour")
MAX_VALUES = 32  # a million triples


def shape_colour(
    values: int = 4,
    reliability: Sequence[float] = (0.9, 0.3),
    salience: Sequence[float] = (1.0, 1.3),
    shared_label: bool = False,
) -> Task:
    """Every shape in every colour, with all triples for ``record=["shape_bias"]``.

    A cue's inputs are its salience times (one-hot − 1/values). Its label is right with a probability
    of its reliability and otherwise uniform, and the targets are the centred expected labels.

    Parameters
    ----------
    values
        The number of shapes, and of colours: 2 to 32.
    reliability
        Of shape and of colour, each from 0 to 1. A colour reliability of 0 means that only shape is named.
    salience
        Of shape and of colour, each above 0.
    shared_label
        One label, which copies the shape or the colour with those probabilities, in place of one for each cue.

    Examples
    --------
    >>> dy.tasks.shape_colour(values=2).stimuli
    ('shape1 colour1', 'shape1 colour2', 'shape2 colour1', 'shape2 colour2')
    """
    values = whole("values", values, least=2)
    if values > MAX_VALUES:
        raise InputError(f"values must be at most {MAX_VALUES}, not {values}.")
    p = [number("reliability", value, least=0, most=1) for value in cue_pair("reliability", reliability)]
    sigma = [number("salience", value, above=0) for value in cue_pair("salience", salience)]
    if shared_label and sum(p) > 1 + 1e-12:
        raise InputError(f"With a shared label the reliabilities must sum to at most 1, not {sum(p):g}.")
    shapes, colours = np.divmod(np.arange(values**2), values)
    shape, colour = (np.eye(values)[cue] - 1 / values for cue in (shapes, colours))
    names = [f"{cue}{value + 1}" for cue in CUES for value in range(values)]
    return Task(
        np.hstack([sigma[0] * shape, sigma[1] * colour]),
        p[0] * shape + p[1] * colour if shared_label else np.hstack([p[0] * shape, p[1] * colour]),
        stimuli=[f"{names[i]} {names[values + j]}" for i, j in zip(shapes, colours, strict=True)],
        features=[f"label{value + 1}" for value in range(values)] if shared_label else names,
        input_names=names,
        name="shape_colour",
        triples=all_triples(shapes, colours),
    )


def cue_pair(name: str, pair: Sequence) -> Sequence:
    """Return `pair`, which must hold one setting for shape and one for colour."""
    if not isinstance(pair, list | tuple | np.ndarray) or getattr(pair, "ndim", 1) < 1 or len(pair) != 2:
        raise InputError(f"{name} must be a pair (shape, colour), not {pair!r}.")
    return pair
