import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import lecam
from lecam.core.parallel import parallel_map
from lecam.core.settings import Settings


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_every_joblib_back_end_finds_the_same_map(backend):
    joint = np.random.default_rng(0).random((40, 4))
    searches = [
        lambda: lecam.learn_features(joint, 3).encoder,
        lambda: lecam.learn_features(joint, 3, loss="brier").groups,
        lambda: lecam.bottleneck(joint, 3, 20).encoder,
    ]
    alone = [search() for search in searches]
    with joblib.parallel_config(backend=backend, n_jobs=2):
        for search, expected in zip(searches, alone, strict=True):
            np.testing.assert_allclose(search(), expected, atol=1e-9)


def test_scs_under_threads_leaves_standard_output_alone():
    channel, before = [[1, 0], [0.5, 0.5]], sys.stdout
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda _: lecam.capacity(channel, solver="scs").value, range(4)))
    assert sys.stdout is before and found == pytest.approx([np.log(1.25)] * 4, abs=1e-8)


@pytest.mark.parametrize("divide_time", [False, True])
def test_an_interrupt_ends_the_time_of_tasks_in_other_threads(divide_time):
    deadlines, both_started = [], threading.Barrier(2, timeout=30)

    def task(item, settings):
        deadlines.append(settings.deadline)
        both_started.wait()
        if item:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parallel_map(task, [0, 1], Settings(n_jobs=2), "", divide_time=divide_time, threads=True)
    assert [deadline.passed for deadline in deadlines] == [True, True]


FORKED = """
import multiprocessing, sys, lecam

def solve():
    assert lecam.capacity([[0.8, 0.2], [0.3, 0.7]], solver="scs", time_limit=20).converged

solve()
child = multiprocessing.get_context("fork").Process(target=solve)
child.start()
child.join(30)
status = child.exitcode
child.kill()
assert status == 0, status
solve()
"""


def test_scs_works_in_a_forked_process_and_still_in_its_parent(run_python):
    assert "Traceback" not in run_python("-c", FORKED).stderr
