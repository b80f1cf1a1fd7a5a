"""The README's and the manual's examples run, in the order in which they are printed."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from lecam.cli import main
from lecam.cli.program import COMMANDS

ROOT = Path(__file__).parent.parent


def steps(page):
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            yield text
        elif language == "sh":
            lines = text.replace("\\\n", " ").splitlines()
            yield from (shlex.split(s, comments=True)[1:] for s in lines if s.startswith("lecam "))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(steps(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for step in steps(page):
        if isinstance(step, str):
            exec(compile(step, page.name, "exec"), namespace)
        else:
            assert main(step) == 0, step
    plt.close("all")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_in_its_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"  lecam {command} " in capsys.readouterr().out.partition("example:")[2]
