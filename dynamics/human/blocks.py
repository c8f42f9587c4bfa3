"""The order of blocks in time."""

import itertools
import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from dynamics.core.errors import InputError, listing
from dynamics.files.labels import label_key, matcher, natural_key

_WAYS = (
    "Give the order with block_order= (--block-order) or, if blocks only count by their place in each person's "
    "session, cut them anew with trials_per_block= (--trials-per-block)."
)


def ordered_blocks(
    blocks: np.ndarray, people: np.ndarray | None = None, order: Sequence[Any] | None = None
) -> np.ndarray | pd.Categorical:
    """Blocks as integers if they all are. Otherwise they are categories, in the order in which `people` did them."""
    codes, labels = pd.factorize(blocks)
    keys = [label_key(label) for label in labels]
    whole = all(key.removeprefix("-").isdecimal() and len(key) < 19 for key in keys)
    if order is not None:
        find = matcher([str(name) for name in order])
        if unknown := [label for label in labels if find(label) < 0]:
            raise InputError(f"block_order must name every block, and lacks {listing(unknown)}.")
        places = np.argsort([find(label) for label in labels]).tolist()
        whole = whole and bool(np.all(np.diff([int(keys[place]) for place in places]) > 0))
    elif not whole:
        places = _as_done(codes, np.zeros(len(codes)) if people is None else people, list(labels))
    if whole:
        return np.array([int(key) for key in keys], int)[codes]
    return pd.Categorical.from_codes(
        np.argsort(places)[codes], pd.Index(labels[places], object), ordered=True
    )


def _as_done(codes: np.ndarray, people: np.ndarray, labels: list[str]) -> list[int]:
    """The one order of the blocks that agrees with everyone's rows."""
    firsts = pd.DataFrame({"person": people, "block": codes}).drop_duplicates()
    firsts["before"] = firsts.groupby("person")["block"].shift(fill_value=-1)
    steps = firsts[firsts["before"] >= 0].drop_duplicates(["before", "block"])
    witness = {(before, block): person for person, block, before in steps.itertuples(index=False)}
    sorter = TopologicalSorter[int](dict.fromkeys(range(len(labels)), ()))
    for before, block in witness:
        sorter.add(block, before)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = list(error.args[1])
        told = (
            f"{witness[pair]} did {labels[pair[0]]!r} before {labels[pair[1]]!r}"
            for pair in itertools.pairwise(cycle)
        )
        raise InputError(f"People disagree on the order of the blocks: {listing(told)}. {_WAYS}") from None
    places: list[int] = []
    while ready := sorter.get_ready():
        if len(ready) > 1:
            raise InputError(
                f"Nobody did both {labels[ready[0]]!r} and {labels[ready[1]]!r}, so their order is unknown. {_WAYS}"
            )
        places.append(ready[0])
        sorter.done(ready[0])
    names = [labels[place] for place in places]
    one_stem = len({re.sub(r"\d+", "0", name.casefold()) for name in names}) == 1
    if one_stem and (
        sorted(names, key=str.casefold)
        == names
        != sorted(names, key=lambda name: natural_key(name.casefold()))
    ):
        raise InputError(
            f"The rows seem to be sorted by the blocks' names, and not by time: {listing(names)}. {_WAYS}"
        )
    return places


def cut_blocks(people: np.ndarray, answered: np.ndarray, length: int) -> np.ndarray:
    """Blocks of `length` answered trials of each person, from 1. A missed trial goes with the next answered one."""
    before = pd.Series(answered.astype(int)).groupby(people).cumsum().to_numpy() - answered
    return 1 + before // length
