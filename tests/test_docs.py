"""The README's and the manual's examples run in order, and print what the page shows.

An `output` block is what the example before it prints, in which `...` stands for anything.
A Python example that prints must have one.
"""

import ast
import doctest
import importlib
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from lecam.cli import main
from lecam.cli.program import COMMANDS

ROOT = Path(__file__).parent.parent


BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = ("lecam", "lecam.figures", "lecam.learn", "lecam.problems", "lecam.solvers")


def commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lecam ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    blocks = BLOCK.findall(page.read_text("utf-8"))
    for (language, text), (following, shown) in pairwise([*blocks, ("", "")]):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            assert all(main(command) == 0 for command in commands(text)), text
        printed = capsys.readouterr().out
        if following == "output":
            assert doctest.OutputChecker().check_output(shown, printed, LOOSE), printed
        elif language == "python":
            assert not printed, f"This example prints, and needs an output block:\n{text}"
    plt.close("all")


def test_the_readme_and_the_site_list_every_page_in_one_order():
    table = (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2]
    in_readme = re.findall(r"\(docs/([\w-]+\.md)\)", table)
    in_site = re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    assert in_readme == in_site
    assert sorted(in_site) == sorted(page.name for page in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("path", PUBLIC)
def test_the_docstrings_examples_print_what_they_show(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, runner = importlib.import_module(path), doctest.DocTestRunner()
    names = {name: getattr(module, name) for name in module.__all__}
    for name, thing in names.items():
        for example in doctest.DocTestFinder().find(
            thing, name, False, {**names, "np": np, "pd": pd}
        ):
            runner.run(example)
    plt.close("all")
    assert not runner.failures


@pytest.mark.parametrize("path", PUBLIC)
def test_the_api_reference_can_see_every_public_name(path):
    assert f"::: {path}\n" in (ROOT / "docs/api.md").read_text("utf-8")
    module = importlib.import_module(path)
    files = Path(module.__file__).parent.glob("__init__.py*")  # a lazy module's is in its stub
    source = "".join(file.read_text("utf-8") for file in files)
    listed = re.search(r"^__all__ = (\[.*?\])", source, re.M | re.S)
    assert listed, "mkdocstrings reads only an __all__ that is spelt out"
    assert ast.literal_eval(listed[1]) == module.__all__


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_in_its_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"  lecam {command} " in capsys.readouterr().out.partition("example:")[2]
