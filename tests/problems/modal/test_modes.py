"""The modal decomposition, against published values, closed forms and itself."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import lecam

METHODS = ("dense", "truncated", "ace")

# Eye colour by hair colour: R. A. Fisher (1940), Annals of Eugenics 10, 422-429.
CAITHNESS = pd.DataFrame(
    [
        [326, 38, 241, 110, 3],
        [688, 116, 584, 188, 4],
        [343, 84, 909, 412, 26],
        [98, 48, 403, 681, 85],
    ],
    index=["blue", "light", "medium", "dark"],
    columns=["fair", "red", "medium", "dark", "black"],
)


def assert_orthonormal(found):
    for features, masses in (
        (found.x_features, found.x_masses),
        (found.y_features, found.y_masses),
    ):
        vectors = features * np.sqrt(masses)[:, None]
        assert_allclose(masses @ features, 0, atol=1e-9)
        assert_allclose(vectors.T @ vectors, np.eye(features.shape[1]), atol=1e-9)
        assert not features[masses == 0].any()


def ring(size, width):
    """A circulant table. Its correlations come in equal pairs, from the Dirichlet kernel."""
    rows = np.repeat(np.arange(size), width)
    columns = (rows + np.tile(np.arange(width), size)) % size
    return sp.coo_array((np.ones(len(rows)), (rows, columns)))


@pytest.mark.parametrize("method", METHODS)
def test_caithness_gives_the_published_correlations(method):
    found = lecam.modes(CAITHNESS, 2, method=method)
    assert_allclose(found.correlations, [0.4463684, 0.1734554], atol=5e-8)
    assert found.maximal_correlation == found.correlations[0]
    assert (found.method, found.x_labels[0], found.y_labels[-1]) == (method, "blue", "black")
    assert_allclose(found.x_features, lecam.modes(CAITHNESS).x_features[:, :2], atol=1e-7)
    assert found.inertia == pytest.approx(lecam.information(CAITHNESS, "chi2"))


@pytest.mark.parametrize("shape", [(150, 90), (90, 150), (400, 12)])
@pytest.mark.parametrize("form", [np.asarray, sp.csc_matrix, sp.coo_array])
def test_the_three_methods_agree(shape, form):
    table = np.random.default_rng(0).poisson(0.3, shape)
    dense, *others = (lecam.modes(form(table), 3, method=method, tol=1e-9) for method in METHODS)
    for found in others:
        assert_allclose(found.correlations, dense.correlations, atol=1e-12)
        assert_allclose(found.x_features, dense.x_features, atol=1e-5)
        assert_allclose(found.y_features, dense.y_features, atol=1e-5)


def test_a_gaussian_pair_has_the_powers_of_its_correlation():
    grid = np.linspace(-9, 9, 121)
    density = np.exp(-(grid[:, None] ** 2 - 1.2 * np.outer(grid, grid) + grid**2) / 1.28)
    found = lecam.modes(density, 3)
    assert_allclose(found.correlations, [0.6, 0.36, 0.216], atol=1e-9)
    assert_allclose(np.abs(found.x_features[20:-20, 0]), np.abs(grid[20:-20]), atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_repeated_correlations_are_all_found(method):
    angles = np.pi * np.array([1, 1, 2, 2, 3]) / 120
    found = lecam.modes(ring(120, 9), 5, method=method)
    assert_allclose(found.correlations, np.sin(9 * angles) / (9 * np.sin(angles)), atol=1e-10)
    block = np.random.default_rng(0).random((40, 30))
    found = lecam.modes(sp.block_diag([block] * 5), 6, method=method)
    inner = lecam.modes(block).maximal_correlation
    assert_allclose(found.correlations, [1, 1, 1, 1, inner, inner], atol=1e-10)
    assert_orthonormal(found)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [5, 80])
@pytest.mark.parametrize("strength", [0, 1e-9])
def test_independence_and_very_weak_dependence(method, size, strength):
    wave = np.sqrt(2) * np.cos(2 * np.pi * np.arange(size) / size)
    found = lecam.modes(1 + strength * np.outer(wave, wave), 3, method=method)
    assert_allclose(found.correlations, [strength, 0, 0], atol=1e-14)
    assert_orthonormal(found)


@pytest.mark.parametrize("method", METHODS)
def test_empty_rows_get_zero_and_rare_rows_their_conditional_expectation(method):
    found = lecam.modes([[9, 0, 1], [0, 0, 0], [1, 0, 9], [3e-300, 0, 1e-300]], 1, method=method)
    assert_allclose(found.correlations, [0.8])
    assert_allclose(found.x_features[:, 0], [1, 0, -1, 0.5 / 0.8])
    assert_allclose(found.y_features[:, 0], [1, 0, -1])


def test_a_rare_column_with_a_mode_of_its_own_stays_orthogonal():
    table = [[1e-300, 1, 1e-20, 1], [0, 1, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    assert_orthonormal(lecam.modes(table, method="truncated"))


def test_one_row_has_no_modes():
    found = lecam.modes([[1, 2, 3]])
    assert (found.maximal_correlation, found.y_features.shape) == (0, (3, 0))
    with pytest.raises(lecam.InputError, match="has only 0"):
        lecam.modes([[1, 2, 3]], 1)


def test_a_large_sparse_table_stays_sparse():
    rng, size = np.random.default_rng(0), 30_000
    rows = rng.integers(size, size=30 * size)
    columns = (
        2 * rng.integers(size // 2, size=len(rows)) + (rows + (rng.random(len(rows)) < 0.1)) % 2
    )
    table = sp.coo_array((np.ones(len(rows)), (rows, columns)))
    tracemalloc.start()
    found = lecam.modes(table, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert found.maximal_correlation == pytest.approx(0.8, abs=0.03)
    assert abs(np.corrcoef(found.x_features[:, 0], np.arange(size) % 2)[0, 1]) > 0.95


@pytest.mark.parametrize("arguments", [{"n_modes": 1000}, {}, {"n_modes": 1, "method": "dense"}])
def test_absurd_sizes_name_the_limit(arguments):
    with pytest.raises(lecam.InputError, match="limit of 100,000,000"):
        lecam.modes(sp.eye_array(300_000), **arguments)


@pytest.mark.parametrize("method", ["truncated", "ace"])
def test_an_early_stop_gives_true_features_of_lower_correlation(method):
    start = time.monotonic()
    with pytest.warns(lecam.ConvergenceWarning, match="residual"):
        found = lecam.modes(ring(20_000, 2), 2, method=method, time_limit=0.05)
    assert time.monotonic() - start < 10
    assert not found.converged
    assert found.maximal_correlation <= np.cos(np.pi / 20_000)
    assert_orthonormal(found)


@pytest.mark.parametrize(
    "table",
    [
        [[1, 0], [0, -2]],
        [[1, np.nan]],
        [[0, 0], [np.inf, 1]],
        [[0, 0]],
        [[1j]],
        np.zeros((0, 2)),
        [1],
    ],
)
def test_sparse_and_dense_tables_are_refused_in_the_same_words(table):
    with pytest.raises(lecam.InputError) as dense:
        lecam.modes(np.array(table))
    with pytest.raises(lecam.InputError) as sparse:
        lecam.modes(sp.coo_array(np.array(table)))
    assert str(sparse.value) == str(dense.value)


def test_repeated_sparse_entries_add_up_without_wrapping():
    table = sp.coo_array(
        (
            np.array([200, 200, 100, 100, 200, 200], np.uint8),
            ([0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1]),
        )
    )
    assert lecam.modes(table).maximal_correlation == pytest.approx(0.6)
    assert table.nnz == 6


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=7),
        elements=st.sampled_from([0, 0, 1, 1, 2, 7, 1e-300, 1e-20, 1e-5, 1e12]),
    ).filter(np.any),
    st.sampled_from(METHODS),
    st.sampled_from([np.asarray, sp.csr_array]),
)
def test_the_modes_of_any_table_rebuild_it(table, method, form):
    given_table = form(table.copy())
    found = lecam.modes(given_table, method=method)
    assert_array_equal(sp.csr_array(given_table).toarray(), table)
    assert_orthonormal(found)
    assert (np.diff(found.correlations) <= 0).all() and found.maximal_correlation <= 1
    x_root, y_root = np.sqrt(found.x_masses)[:, None], np.sqrt(found.y_masses)[:, None]
    matrix = (x_root * found.x_features * found.correlations) @ (y_root * found.y_features).T
    assert_allclose(
        (matrix + x_root * y_root.T) * x_root * y_root.T, table / table.sum(), atol=1e-9
    )
    turned = lecam.modes(3 * table[::-1].T)
    assert_allclose(turned.correlations, found.correlations, atol=1e-9)
