"""Fixtures for running lecam as a user does."""

import json
import subprocess
import sys

import matplotlib
import pytest

from lecam.cli import main
from lecam.solvers import compiling

matplotlib.use("agg")
# Otherwise a result's last digits would depend on which tests ran before it.
compiling.MOST_PER_CALL = -1


@pytest.fixture
def lecam(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. Gives its output, and keeps its errors in `.err`."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        assert main(line.split()) == code
        out, run.err = capsys.readouterr()
        return json.loads(out) if "--json" in line and not code else out

    return run


@pytest.fixture
def run_python(tmp_path):
    """Run a new interpreter in an empty folder, and expect it to succeed."""

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done

    return run
