import ast
import doctest
import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import sympy as sp

import dynamics as dy
from dynamics.theory.symbolic import stable_forms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page_name(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def examples(page):
    """A page's Python blocks, less those that only include a script, which has its own checks."""
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [code for code in blocks if not code.startswith("--8<--")]


def docstring_examples():
    for file in sorted((ROOT / "dynamics").rglob("*.py")):
        source = file.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(source)) if ">>>" in source else ():
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                text, place = (
                    ast.get_docstring(node) or "",
                    file.relative_to(ROOT / "dynamics").with_suffix(""),
                )
                if ">>>" in text:
                    name = ".".join([*place.parts, getattr(node, "name", "")])
                    yield pytest.param(text, file, node.body[0].lineno, id=name)


def public_objects(module=dy):
    """Every public function and class, found by importing it."""
    own = [
        name for name, thing in vars(module).items() if getattr(thing, "__module__", "") == module.__name__
    ]
    for name in getattr(module, "__all__", own):
        thing = getattr(module, name)
        if isinstance(thing, ModuleType):
            yield from public_objects(thing)
        elif not name.startswith("_"):
            yield thing


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=page_name)
def test_the_examples_on_a_page_run(page, tmp_path, monkeypatch):
    if data := os.environ.get("DYNAMICS_DATA"):
        monkeypatch.setenv("DYNAMICS_DATA", str(Path(data).resolve()))
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, code in enumerate(examples(page), start=1):
        if "DYNAMICS_DATA" in code and not data:
            pytest.skip(f"from example {number} on, this page needs third-party data: set DYNAMICS_DATA")
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.parametrize(("text", "file", "line"), list(docstring_examples()))
def test_the_example_in_a_docstring_runs(text, file, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example", "dy": dy, "np": np, "pd": pd, "Path": Path, "vision": dy.vision}
    example, report = doctest.DocTestParser().get_doctest(text, names, file.stem, str(file), line - 1), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    outcome = runner.run(example, out=report.append)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


def test_every_public_function_has_an_example():
    functions = [thing for thing in public_objects() if not inspect.isclass(thing)]
    assert len(functions) > 100
    assert {
        f"{one.__module__}.{one.__name__}" for one in functions if ">>>" not in (one.__doc__ or "")
    } == set()


def test_every_public_name_is_on_an_api_page():
    subjects = runpy.run_path(str(ROOT / "docs/hooks.py"))["names_by_subject"]()
    names = [name for entries in subjects.values() for name in entries.values()]
    documented = [eval(name, {"dy": dy}) for name in names]
    assert [thing for thing in public_objects() if thing not in documented] == []
    assert [module for module, entries in subjects.items() if not entries] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings_that_exist(page):
    prose = re.sub(r"```.*?```|\$\$.*?\$\$|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings]


def test_a_formula_under_a_comment_is_what_that_expression_derives():
    pattern = r"<!-- ((?:theory|forms|sp)\..*?) -->\s*(?:```math|\$\$)((?s:.*?))(?:```|\$\$)"
    formulas = [found for page in PAGES for found in re.findall(pattern, page.read_text(encoding="utf-8"))]
    assert formulas
    for expression, printed in formulas:
        value = eval(expression, {"theory": dy.theory, "forms": stable_forms, "sp": sp})
        assert printed.strip() == (value.latex() if hasattr(value, "latex") else sp.latex(value)), expression


def test_the_site_builds_with_its_search_index_api_and_formulas(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "dy.read_trials" in (tmp_path / "search/search_index.json").read_text(encoding="utf-8")
    assert "<code>task, network</code>" in (tmp_path / "api/figures.html").read_text(encoding="utf-8")
    assert "<mfrac>" in (tmp_path / "theory.html").read_text(encoding="utf-8")
    for page in tmp_path.rglob("*.html"):
        assert not re.findall(r"<m[ion]\b[^>]*>\\[a-zA-Z]+", page.read_text(encoding="utf-8")), page.name
