import itertools
import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import lecam
from lecam.problems.decisions import repetition


@pytest.mark.parametrize(("k", "n"), [(1, 3), (2, 0), (3, 1), (2, 5), (3, 4), (5, 3), (9, 2)])
def test_types_add_up_their_sequences(k, n):
    weights = np.random.default_rng(k).integers(0, 4, (3, k)) + np.eye(1, k)
    experiment, sums = weights / weights.sum(axis=1, keepdims=True), defaultdict(float)
    for sequence in itertools.product(range(k), repeat=n):
        sums[tuple(map(sequence.count, range(k)))] += experiment[:, list(sequence)].prod(axis=1)
    types = sorted(sums, reverse=True)
    expected = np.transpose([sums[counts] for counts in types])
    assert np.allclose(lecam.repeated(experiment, n), expected, rtol=1e-13, atol=0)
    frame = lecam.repeated(pd.DataFrame(experiment, list("abc")), n)
    assert list(frame.columns) == types and list(frame.index) == list("abc")
    assert np.allclose(frame, expected, rtol=1e-13, atol=0)


def test_far_tails_keep_their_digits():
    n, chances = 100_000, np.array([0.3, 1e-9, 0, 1])
    found = lecam.repeated(np.c_[1 - chances, chances], n)
    assert np.allclose(found, binom.pmf(np.arange(n + 1), n, chances[:, None]), 1e-10, 1e-290)


def test_the_result_is_the_callers_own():
    experiment = np.eye(2)
    assert not np.shares_memory(lecam.repeated(experiment, 1), experiment)


@pytest.mark.parametrize(
    ("k", "n", "message"),
    [
        (10, 100, "4,263,421,511,271 types"),
        (1000, 10**400, r"about 10\^397035 types"),
        (2, -1, "whole number"),
        (2, 2.5, "whole number"),
    ],
    ids=["many", "vast", "negative", "fraction"],
)
def test_refusals(k, n, message):
    with pytest.raises(lecam.InputError, match=message):
        lecam.repeated(np.full((2, k), 1 / k), n)


@pytest.mark.parametrize(("k", "n"), [(2, 40), (3, 9), (6, 4)])
def test_the_size_of_a_block_changes_nothing(k, n, monkeypatch):
    experiment = np.random.default_rng(0).dirichlet(np.ones(k), 2)
    whole = lecam.repeated(experiment, n)
    monkeypatch.setattr(repetition, "_BLOCK_CELLS", 5)
    assert np.array_equal(lecam.repeated(experiment, n), whole)


@pytest.mark.parametrize(("k", "n"), [(2, 500_000), (3, 1_000), (12, 10)])
def test_little_memory_is_needed_beside_the_result(k, n, monkeypatch):
    monkeypatch.setattr(repetition, "_BLOCK_CELLS", 4096)
    lecam.repeated(np.eye(2), 2)  # imports are not counted
    tracemalloc.start()
    size = lecam.repeated(np.full((2, k), 1 / k), n).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * size
