"""Write ``theory/generated.py``, so that `predict` imports neither sympy nor scipy.

Run ``python -m dynamics.theory.symbolic.generate`` after changing a stable form.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import sympy as sp
from scipy.integrate import DOP853
from sympy.printing.numpy import NumPyPrinter

from dynamics.theory.symbolic.stable_forms import numerical_forms

FORMULAS = '''"""Generated from symbolic/stable_forms.py by symbolic/generate.py. Do not edit."""

from typing import Any

import numpy
'''
TABLEAU = '''"""Dormand and Prince's DOP853 pair, generated from scipy's by symbolic/generate.py. Do not edit."""

import numpy
'''


class _Printer(NumPyPrinter):
    """Prints elementwise calls where sympy's own printer would reduce over lists."""

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        (value, condition), (otherwise, _) = expr.args
        return f"numpy.where({self._print(condition)}, {self._print(value)}, {self._print(otherwise)})"

    def _print_Min(self, expr: sp.Min) -> str:
        return f"numpy.minimum({', '.join(map(self._print, expr.args))})"

    def _print_Max(self, expr: sp.Max) -> str:
        return f"numpy.maximum({', '.join(map(self._print, expr.args))})"


def formulas() -> str:
    """The source of one numpy function for each stable form."""
    printer, source = _Printer(), FORMULAS
    for name, form in numerical_forms().items():
        arguments = ", ".join(f"{symbol}: Any" for symbol in sorted(map(str, form.free_symbols)))
        steps, values = sp.cse(list(form) if isinstance(form, sp.Tuple) else [form])
        # Both branches of a numpy.where are evaluated, and the unused one may divide by zero.
        source += '\n\n@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")\n'
        source += f"def {name}({arguments and '*, '}{arguments}) -> Any:\n"
        source += "".join(f"    {step} = {printer.doprint(value)}\n" for step, value in steps)
        source += f"    return {', '.join(map(printer.doprint, values))}\n"
    return source


def tableau() -> str:
    """The source of the integrator's coefficients. Row 12 of STAGES is the step itself."""
    stages = np.zeros((16, 16))
    stages[:12, :12], stages[12, :12], stages[13:] = DOP853.A, DOP853.B, DOP853.A_EXTRA
    tables = {"STAGES": stages, "ERRORS": np.stack([DOP853.E5, DOP853.E3]), "DENSE": DOP853.D}
    source = TABLEAU + "\n# ruff: noqa: E501\n# fmt: off\n"
    for name, table in tables.items():
        rows = "".join(f"    {[value or 0 for value in row]},\n" for row in table.tolist())
        source += f"{name} = numpy.array([\n{rows}])\n"
    return source


if __name__ == "__main__":
    theory = Path(__file__).parents[1]
    for path, text in ((theory / "generated.py", formulas()), (theory / "flow/tableau.py", tableau())):
        path.write_text(text, encoding="utf-8")
        subprocess.run([sys.executable, "-m", "ruff", "format", path], check=True)
