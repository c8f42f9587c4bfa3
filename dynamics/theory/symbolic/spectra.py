"""The exact strengths of a hierarchy's modes."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from dynamics.core.checks import whole
from dynamics.core.errors import InputError

MOST_LISTED = 10**6


def hierarchy_levels(depth: int = 2, branching: Any = 2) -> list[tuple[sp.Expr, sp.Expr]]:
    """For each level of `dynamics.tasks.hierarchy`, from the root: its modes' strength and their number.

    `branching` is a number or a sympy symbol, or one for each split. Divide a strength by the number
    of stimuli for s.

    Examples
    --------
    >>> dy.theory.hierarchy_levels(depth=2, branching=3)
    [(sqrt(13), 1), (2, 2), (1, 6)]
    """
    depth = whole("depth", depth)
    given = list(branching) if isinstance(branching, Sequence) else [branching] * depth
    if len(given) != depth:
        raise InputError(f"branching has {len(given)} entries, and depth={depth} needs one for each split.")
    splits = [b if isinstance(b, sp.Expr) else sp.Integer(whole("branching", b, least=2)) for b in given]
    # YᵀY is a sum over levels of blocks of ones. A contrast among siblings is an eigenvector of each:
    # with the block's size as its eigenvalue at its own level and below, and with 0 above.
    nodes = [sp.prod(splits[:level], sp.S.One) for level in range(depth + 1)]
    blocks = [nodes[-1] / count for count in nodes]
    counts = [sp.S.One, *(nodes[level] * (splits[level] - 1) for level in range(depth))]
    return [(sp.sqrt(sum(blocks[level:])), count) for level, count in enumerate(counts)]


def hierarchy_spectrum(depth: int = 2, branching: Any = 2) -> list[sp.Expr]:
    """Every mode's final strength, descending: √7, √3, 1, 1 for the smallest hierarchy.

    Examples
    --------
    >>> dy.theory.hierarchy_spectrum(depth=2)
    [sqrt(7), sqrt(3), 1, 1]
    """
    levels = hierarchy_levels(depth, branching)
    total = sp.Add(*(count for _, count in levels))
    if not total.is_Integer or total > MOST_LISTED:
        raise InputError(f"{total} modes cannot be listed one by one. hierarchy_levels gives them by level.")
    return [strength for strength, count in levels for _ in range(count)]
