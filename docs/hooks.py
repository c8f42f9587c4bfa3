"""What the site adds to the pages: the public names of each subject, and formulas that need no script."""

import ast
import html
import re
from collections.abc import Iterator
from pathlib import Path

from latex2mathml.converter import convert

DOCS = Path(__file__).resolve().parent
SUBJECT = re.compile(r"<!-- public names from: (.*?) -->")


def public_names() -> dict[str, str]:
    """Each public object's own path, and the shortest name that a user has for it."""
    names = {"dynamics.networks.teachers.teacher": "dy.tasks.teacher"}  # which no stub can import
    for stub in sorted((DOCS.parent / "dynamics").rglob("__init__.pyi"), key=lambda path: len(path.parts)):
        package = ".".join(stub.parent.relative_to(DOCS.parent).parts)
        for name, path in _exports(stub, package):
            names.setdefault(path, f"{package}.{name}".replace("dynamics", "dy", 1))
    return names


def _exports(file: Path, package: str) -> Iterator[tuple[str, str]]:
    for node in ast.parse(file.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield node.name, f"{package}.{node.name}"
        for alias in node.names if isinstance(node, ast.ImportFrom) and file.suffix == ".pyi" else ():
            path = ".".join(filter(None, (package, node.module, alias.name)))
            place = DOCS.parent.joinpath(*path.split("."))
            if place.with_suffix(".py").is_file():  # a module, which stands for its functions if it has any
                inner = [
                    (f"{alias.name}.{name}", own) for name, own in _exports(place.with_suffix(".py"), path)
                ]
                yield from inner or [(alias.name, path)]
            elif not place.is_dir():
                yield alias.name, path


def names_by_subject() -> dict[str, dict[str, str]]:
    """The public names under each module that an API page lists. The longest module that holds a name gets it."""
    listed = " ".join(
        modules
        for page in (DOCS / "api").glob("*.md")
        for modules in SUBJECT.findall(page.read_text(encoding="utf-8"))
    )
    found: dict[str, dict[str, str]] = {module: {} for module in listed.split()}
    for path, name in sorted(public_names().items()):
        if holders := [module for module in found if f"{path}.".startswith(f"{module}.")]:
            found[max(holders, key=len)][path] = name
    return found


def _entry(path: str, name: str) -> str:
    entry = f"::: {path}\n    options: {{heading: {name}, toc_label: {name}}}\n"
    file = f"{path.replace('.', '/')}.py"  # a module of constants is best shown as it is written
    return entry + (f'\n```python\n--8<-- "{file}:3"\n```\n' if (DOCS.parent / file).is_file() else "")


def on_page_markdown(markdown: str, page, **_) -> str:
    def entries(match: re.Match[str]) -> str:
        found = names_by_subject()
        return "\n".join(
            _entry(path, name) for module in match[1].split() for path, name in found[module].items()
        )

    def within_site(link: re.Match[str]) -> str:
        """A link to another file of the repository keeps only its text."""
        inside = (Path(page.file.abs_src_path).parent / link[2]).resolve().is_relative_to(DOCS)
        return link[0] if inside else link[1]

    markdown = re.sub(r"^```math\n(.*?)^```", r"\n$$\n\1$$\n", markdown, flags=re.DOTALL | re.MULTILINE)
    return SUBJECT.sub(entries, re.sub(r"\[([^\[\]]+)\]\((\.\./[^)#]*)[^)]*\)", within_site, markdown))


def on_page_content(content: str, **_) -> str:
    def mathml(match: re.Match[str]) -> str:
        latex = html.unescape(match[3]).replace("{aligned}", "{align*}")
        return match[1] + convert(latex, display="block" if match[2] == "[" else "inline")

    return re.sub(r'(class="arithmatex">)\\([\[(])(.*?)\\[\])](?=</)', mathml, content, flags=re.DOTALL)
