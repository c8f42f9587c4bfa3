"""One task after another (Braun, Dominé, Fitzgerald and Saxe 2022)."""

import sympy as sp

from dynamics.theory.symbols import d, q, s


def switch_losses() -> tuple[sp.Expr, sp.Expr]:
    """Forgetting and transfer, from the sizes of two best maps and the cosine between them.

    A network that ends on a task's best map W has, on a task with the best map W′, the excess loss |W − W′|² / 2,
    in the norm that the inputs' correlation defines.
    """
    first, second = sp.symbols("first second", nonnegative=True)
    similarity = sp.Symbol("similarity", real=True)
    maps = sp.Matrix([first, 0]), second * sp.Matrix([similarity, sp.sqrt(1 - similarity**2)])

    def excess(weights: sp.Matrix, best: sp.Matrix) -> sp.Expr:
        return sp.expand((weights - best).dot(weights - best) / 2)

    return excess(maps[1], maps[0]), excess(sp.zeros(2, 1), maps[1]) - excess(maps[0], maps[1])


def reversed_start() -> sp.Expr:
    """z = |w + r|² / 4 of a learned mode, once its target has changed sign. That swaps z with q / z."""
    z = sp.Symbol("z", positive=True)
    (learned,) = (root for root in sp.solve(z - q / z - s / d, z) if sp.simplify(root).is_positive)
    return q / learned
