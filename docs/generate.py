"""Write the parts of the manual that come from the code: the API reference, and the theory's formulas.

python docs/generate.py
"""

import inspect
import re
import textwrap
from pathlib import Path
from types import ModuleType

import sympy as sp

import dynamics as dy
from dynamics.theory.symbolic import stable_forms as forms

DOCS = Path(__file__).parent
MODULES = {
    "dy": dy,
    "dy.tasks": dy.tasks,
    "dy.presets": dy.presets,
    "dy.theory": dy.theory,
    "dy.plot": dy.plot,
    "dy.vision": dy.vision,
}


def signature(thing: object) -> str:
    """Names and defaults, without the types."""
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return ""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
    return str(inspect.Signature([p for p in parameters if p.name != "self"]))


def markdown(docstring: str) -> str:
    """Turn the sections of a numpy docstring into lists."""
    text, *sections = re.split(r"^(\w+)\n-{3,}\n", docstring.replace("``", "`"), flags=re.MULTILINE)
    parts = [text.strip().replace("::\n", ":\n")]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = [
            (name, textwrap.dedent(about).strip().replace("\n", "\n  "))
            for name, about in re.findall(r"^(\S.*)\n?((?:^(?: .*)?\n?)*)", body, re.MULTILINE)
        ]
        if title == "Returns":
            parts += [f"Returns {name}" + (f": {about}" if about else ".") for name, about in entries]
        else:
            parts.append(
                "\n".join(f"- `{name.split(' : ')[0]}`: {about}" for name, about in entries if about)
            )
    return "\n\n".join(filter(None, parts))


def entry(name: str, thing: object, level: int = 3) -> list[str]:
    call = textwrap.fill(f"{name}{signature(thing)}", 110, subsequent_indent="    ")
    lines = [f"{'#' * level} {name}", f"```text\n{call}\n```", markdown(inspect.getdoc(thing))]
    for member in vars(thing) if isinstance(thing, type) else ():
        method = getattr(thing, member, None)
        if not member.startswith("_") and inspect.isroutine(method) and method.__doc__:
            lines += (
                entry(f"{name}.{member}", method, level + 1) if not inspect.ismethoddescriptor(method) else []
            )
    return lines


def api() -> str:
    lines, seen = ["# API reference", "Generated from the docstrings by `python docs/generate.py`."], []
    for title, module in MODULES.items():
        lines.append(f"## {title}")
        own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
        for name in sorted(getattr(module, "__all__", own), key=str.lower):
            thing = getattr(module, name)
            if not isinstance(thing, ModuleType) and thing not in seen:
                seen.append(thing)
                lines += entry(f"{title}.{name}", thing)
    return "\n\n".join(lines) + "\n"


def with_formulas(page: str) -> str:
    """Fill the math block under each ``<!-- expression -->`` with that expression's LaTeX."""

    def fill(match: re.Match[str]) -> str:
        value = eval(match[1], {"theory": dy.theory, "forms": forms, "sp": sp})
        latex = value.latex() if hasattr(value, "latex") else sp.latex(value)
        return f"<!-- {match[1]} -->\n```math\n{latex}\n```"

    return re.sub(r"<!-- (.*?) -->\n```math\n.*?```", fill, page, flags=re.DOTALL)


def pages() -> dict[Path, str]:
    """What each page that has generated parts should hold."""
    mixed = (DOCS / name for name in ("theory.md", "shape-bias.md"))
    return {
        DOCS / "api.md": api(),
        **{path: with_formulas(path.read_text(encoding="utf-8")) for path in mixed},
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
