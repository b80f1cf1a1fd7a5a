"""The README's and the manual's examples run in order, and print what the page shows.

An `output` block is what the example before it prints, in which `...` stands for anything.
"""

import doctest
import importlib
import re
import shlex
import shutil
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
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "output":
            printed = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(text, printed, LOOSE), printed
        elif language == "python":
            capsys.readouterr()
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            capsys.readouterr()
            assert all(main(command) == 0 for command in commands(text)), text
    plt.close("all")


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


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_in_its_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"  lecam {command} " in capsys.readouterr().out.partition("example:")[2]
