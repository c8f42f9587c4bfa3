"""What a derivation returns."""

from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from dynamics.core.errors import InputError


@dataclass(frozen=True)
class Solution:
    """A mode's differential equation and its solution, as sympy objects.

    Attributes
    ----------
    equation : sympy.Eq
        The differential equation, derived from the loss.
    solution : sympy.Eq
        ``a(t) = ...``, or ``t = ...`` where the solution is implicit.
    learning_time : sympy.Expr
        The time at which the mode reaches the fraction ``f`` of its final strength.
    assumptions : tuple of str
        When the solution is exact.
    where : tuple of sympy.Eq
        Abbreviations and companion results that the other fields use.

    Examples
    --------
    >>> dy.theory.shallow().subs(d=1, a0=0).solution
    Eq(a(t), s - s*exp(-t))
    """

    equation: sp.Eq
    solution: sp.Eq
    learning_time: sp.Expr
    assumptions: tuple[str, ...]
    where: tuple[sp.Eq, ...] = field(default=())

    def subs(self, **values: Any) -> "Solution":
        """Substitute by name in every field, as in ``balanced().subs(d=1, a0=1e-3)``."""
        parts = sp.Tuple(self.equation, self.solution, self.learning_time, *self.where)
        known = {symbol.name: symbol for symbol in parts.free_symbols if symbol.name != "t"}
        if unknown := sorted(set(values) - set(known)):
            raise InputError(
                f"This solution has no parameter {unknown[0]!r}; it has {', '.join(sorted(known))}."
                " For its value at a time, substitute into .solution.rhs."
            )
        pairs = {known[name]: value for name, value in values.items()}

        def equation(old: sp.Eq) -> sp.Eq:
            return sp.Eq(old.lhs.subs(pairs), old.rhs.subs(pairs), evaluate=False)

        return replace(
            self,
            equation=equation(self.equation),
            solution=equation(self.solution),
            learning_time=self.learning_time.subs(pairs),
            where=tuple(map(equation, self.where)),
        )

    def latex(self) -> str:
        """The equation, solution and learning time as one ``aligned`` environment."""
        timed = sp.Eq(sp.Symbol("t_f"), self.learning_time, evaluate=False)
        lines = [
            f"{sp.latex(line.lhs)} &= {sp.latex(line.rhs)}"
            for line in (self.equation, self.solution, *self.where, timed)
        ]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
