"""Kernels give the same answers interpreted and compiled, and small problems need no compiler."""

from itertools import permutations

import numba
import numpy as np
import pytest

import lecam
from lecam.solvers import compiling
from lecam.solvers.compiling import compiled, interpreted_while_small, two_forms

SMALL_PROBLEMS = """
import sys
import numpy as np
import lecam

rng = np.random.default_rng(0)
table, first, second = rng.random((20, 3)), *rng.dirichlet(np.ones(4), (2, 4))
lecam.capacity(first)
lecam.distortion_bound(np.ones(4), "zero-one", first, np.ones(4), f="best")
lecam.deficiency(first, second, "worst")
lecam.feature_deficiency(table, np.arange(20) % 3)
lecam.learn_features(table, 3, loss="log")
lecam.learn_features(table[:7], 2)
lecam.learn_features(table[:7, :2], 2, hard=False)
assert "numba" not in sys.modules
"""

_sign = two_forms(abs, lambda x: x)


@pytest.fixture
def both_ways(monkeypatch):
    """The results of a call with every marked kernel interpreted, and with every one compiled."""

    def run(call):
        for limit in (1e18, -1):
            monkeypatch.setattr(compiling, "_ledger", compiling._Ledger())
            for name in ("FIRST_ALLOWANCE", "LATER_ALLOWANCE", "MOST_PER_CALL"):
                monkeypatch.setattr(compiling, name, limit)
            yield call()

    return run


def test_a_kernel_with_no_cache_folder_still_runs():
    # With no source file Numba has no folder to choose, as in a read-only container.
    kernel = eval("lambda x: x * x + 1")
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(kernel)
    assert compiled(kernel)(3.0) == 10.0


def test_small_problems_do_not_load_the_compiler(run_python):
    assert not run_python("-c", SMALL_PROBLEMS).stderr


@pytest.mark.parametrize(
    ("sizes", "n_interpreted"), [([4] * 5, 3), ([1, 6, 1], 1), ([6, 1], 0)], ids=str
)
def test_many_calls_or_a_large_one_earn_the_compiler_for_good(sizes, n_interpreted, monkeypatch):
    monkeypatch.setattr(compiling, "_ledger", compiling._Ledger())
    monkeypatch.setattr(compiling, "FIRST_ALLOWANCE", 10)
    monkeypatch.setattr(compiling, "MOST_PER_CALL", 5)
    kernel = interpreted_while_small(lambda size: size)(compiled(lambda size: _sign(-size)))
    interpreted = [kernel(size) < 0 for size in sizes]
    assert interpreted == [place < n_interpreted for place in range(len(sizes))]


@pytest.mark.parametrize(("n", "m", "k"), [(6, 3, 2), (300, 4, 3), (40, 3, 9), (60, 3, 40)])
def test_a_deficiency_is_the_same_either_way(n, m, k, both_ways):
    table = np.random.default_rng(0).integers(0, 9, (n, m))
    one, other = both_ways(lambda: lecam.feature_deficiency(table, np.arange(n) % k))
    assert one.converged
    assert one.value == pytest.approx(other.value, abs=1e-8)


def test_the_worst_prior_is_the_same_either_way(both_ways):
    source, target = np.random.default_rng(0).dirichlet(np.ones(5), (2, 3))
    one, other = both_ways(lambda: lecam.deficiency(source, target, "worst"))
    assert one.converged
    assert one.value == pytest.approx(other.value, abs=1e-8)


@pytest.mark.parametrize(("counts", "loss"), [([0, 2, 3, 7], "log"), ([1, 2, 6], None)])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_a_search_breaks_ties_alike_either_way(counts, loss, k, both_ways):
    table = list(permutations(counts))
    one, other = both_ways(lambda: lecam.learn_features(table, k, loss=loss))
    assert np.array_equal(one.groups, other.groups)
