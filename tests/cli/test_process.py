"""How lecam behaves as a process: what it loads, prints and allocates, and Ctrl-C."""

import signal
import subprocess
import sys
import time

import pytest

from lecam.core.files import atomic_path

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

SETUP = """
import numpy as np, lecam
rng = np.random.default_rng(0)
def table(n, m): return rng.random((n, m))
def deficiency(n, solver): lecam.feature_deficiency(table(n, 8), np.arange(n) % 8, solver=solver)
def rate(n, solver): lecam.rate_distortion([1] * n, table(n, n), slope=30, solver=solver)
"""


def test_importing_and_asking_for_help_load_nothing_slow(run_python):
    code = """
import sys, lecam.cli.program
lecam.cli.program.build_parser().format_help(), lecam.learn
slow = {"cvxpy", "duckdb", "highspy", "matplotlib", "numba", "pandas", "scipy", "sklearn"}
print(*slow & set(sys.modules), end="")
"""
    assert run_python("-c", code).stdout == ""


def test_no_solver_prints(run_python):
    code = """
for solver in ("native", "highs", "scs"): deficiency(12, solver)
for solver in ("native", "scs", "blahut-arimoto"): rate(6, solver)
lecam.rate_distortion([1, 1], "zero-one", 1e-9, f="reverse-chi2", solver="scs", time_limit=0.3)
"""
    assert run_python("-c", SETUP + code).stdout == ""


@posix
def test_an_absurd_size_is_refused_under_a_memory_cap(run_python):
    code = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import lecam, scipy.sparse
for call in (lecam.learn_features, lecam.feature_path, lecam.modes, lecam.learn.learn_grouping):
    try: call(scipy.sparse.eye_array(300_000), 1000)
    except ValueError as error: print("limit of" in str(error))
"""
    assert run_python("-c", code).stdout.split() == ["True"] * 4


@posix
@pytest.mark.parametrize(
    ("warm", "long"),
    [
        ("deficiency(9, 'highs')", "deficiency(30_000, 'highs')"),
        ("rate(3, 'scs')", "rate(100, 'scs')"),
        ("lecam.learn_features(table(30, 3), 2)", "lecam.learn_features(table(40_000, 60), 30)"),
    ],
    ids=["highs", "scs", "search"],
)
def test_ctrl_c_is_neither_swallowed_nor_put_off_to_the_end(warm, long, tmp_path):
    code = f"{SETUP}\n{warm}\nprint('ready', flush=True)\n{long}\nprint('finished')"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen([sys.executable, "-c", listen + code], cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(1.5)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=30)
        finally:
            process.kill()
    assert out == "" and "KeyboardInterrupt" in err


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
