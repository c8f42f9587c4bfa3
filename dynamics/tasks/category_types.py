"""The six category structures of Shepard, Hovland and Jenkins (1961)."""

import itertools

import numpy as np

from dynamics.core.errors import InputError

from .task import Task

NUMERALS = ("I", "II", "III", "IV", "V", "VI")
# The category of stimuli 1 to 8, numbered as in the replication by Nosofsky et al. (1994).
_CATEGORIES = ("AAAABBBB", "BBAAAABB", "AABAABBB", "AAABABBB", "BAAAABBB", "ABBABAAB")


def shepard(type: int | str = 1) -> Task:
    """Eight stimuli of three binary dimensions, split evenly into the categories A and B.

    Stimuli "1" to "8" count in binary, from 000 to 111. Each value of each dimension has an input unit.

    Parameters
    ----------
    type
        1 to 6, or "I" to "VI". Type I depends on one dimension, II on the exclusive or of two, and VI on
        the parity of all three. III, IV and V are a rule with exceptions; of those, only IV is
        linearly separable.

    Examples
    --------
    >>> dy.tasks.shepard("II").targets[:, 0].tolist()
    [0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]
    """
    known = {key: place for place, name in enumerate(NUMERALS) for key in (name, str(place + 1))}
    if (place := known.get(str(type).upper())) is None:
        raise InputError(f"type must be 1 to 6, or 'I' to 'VI', not {type!r}.")
    values = np.array(list(itertools.product((0, 1), repeat=3)))
    return Task(
        np.eye(2)[values].reshape(8, 6),
        [[category == feature for feature in "AB"] for category in _CATEGORIES[place]],
        features=["A", "B"],
        input_names=[f"dimension{dimension}={value}" for dimension in (1, 2, 3) for value in (0, 1)],
        name=f"shepard {NUMERALS[place]}",
    )
