"""Deficiencies with many features, under the worst prior, in threads and to a relative accuracy."""

import numpy as np
import pytest
from certificates import check_deficiency
from scipy.stats import binom

from lecam import (
    ConvergenceWarning,
    InputError,
    compare_experiments,
    deficiency,
    feature_deficiency,
)
from lecam.solvers.native import decoding, working_sets
from lecam.solvers.native.decoding_method import DecodingMethod


def one_more_toss(tosses, labels):
    rates = np.linspace(0.02, 0.98, labels)[:, None]
    return [binom.pmf(np.arange(n + 1), n, rates) for n in (tosses, tosses + 1)]


def random_joint(n, m):
    return np.random.default_rng(0).dirichlet(np.ones(n * m)).reshape(n, m)


@pytest.mark.parametrize("m", [2, 9])
def test_working_sets_in_many_blocks_agree_with_using_all_features(m, monkeypatch):
    joint, groups = random_joint(150, m), np.arange(150) % 40
    monkeypatch.setattr(working_sets, "_WORK_PER_BLOCK", (1, 10_000))
    found = []
    for most in (0, np.inf):
        monkeypatch.setattr(decoding, "_MOST_DENSE_WORK", most)
        found.append(feature_deficiency(joint, groups, solver="native"))
        check_deficiency(found[-1], joint, np.eye(40)[groups].T @ joint)
    assert found[0].lower <= found[1].upper and found[1].lower <= found[0].upper


def test_the_worst_prior_of_one_more_toss_is_found_natively():
    source, target = one_more_toss(100, 25)
    found = deficiency(source, target, "worst", solver="native")
    check_deficiency(found, target.T * found.prior, source.T * found.prior)
    assert np.abs(source @ found.decoder - target).sum(axis=1).max() <= found.upper + 1e-15
    assert found.upper - found.lower <= 1e-8


@pytest.mark.parametrize("steps", [0, 1, 4])
def test_the_worst_prior_stopped_early_holds_its_closed_form(steps, monkeypatch):
    monkeypatch.setattr(DecodingMethod, "max_iterations", steps)
    # Guessing the rarely erased label only a fifth of the time evens out the two errors.
    with pytest.warns(ConvergenceWarning):
        found = deficiency([[0.9, 0, 0.1], [0, 0.6, 0.4]], np.eye(2), "worst", solver="native")
    assert found.lower <= 2 * 0.1 * 0.8 <= found.upper


@pytest.mark.parametrize("prior", [None, "worst"])
def test_rtol_resolves_a_deficiency_far_below_tol(prior):
    found = deficiency([[1 - 1e-9, 1e-9, 0], [0, 1e-9, 1 - 1e-9]], np.eye(2), prior, rtol=1e-2)
    assert 0.99e-9 <= found.lower <= 1e-9 <= found.upper + 1e-15 <= 1.02e-9


def test_rtol_on_a_map_with_a_rare_label():
    found = feature_deficiency([[1, 0], [0, 1e-10]], [0, 0], rtol=1e-2)
    assert [found.lower, found.upper] == pytest.approx([2e-10] * 2, rel=1e-2, abs=0)


def test_threads_change_no_digit(monkeypatch):
    monkeypatch.setattr(decoding, "_FEWEST_THREADED_CELLS", 0)
    monkeypatch.setattr(working_sets, "_WORK_PER_BLOCK", (1, 20_000))
    monkeypatch.setattr("lecam.solvers.native.all_features._CHUNKS_PER_BLOCK", 1)
    for solve in (
        lambda n: feature_deficiency(random_joint(800, 4), np.arange(800) % 5, n_jobs=n),
        lambda n: compare_experiments(*one_more_toss(20, 6), "worst", n_jobs=n).forward,
    ):
        one, two = solve(1), solve(2)
        assert np.array_equal(one.decoder, two.decoder)
        assert np.array_equal(one.witness, two.witness)


def test_groups_need_no_matrix_of_rows_by_features():
    """Every row has its group's posterior, so the deficiency is 0."""
    groups = np.arange(120_000) % 1000
    joint = random_joint(1000, 3)[groups]
    found = feature_deficiency(joint, groups)
    assert found.upper < 1e-14 and found.sparse_decoder.nnz == len(groups)
    with pytest.raises(InputError, match="The field decoder"):
        _ = found.decoder


def test_progress_goes_to_standard_error_when_asked_for(capsys):
    compare_experiments(*one_more_toss(3, 3))
    assert capsys.readouterr() == ("", "")
    compare_experiments(*one_more_toss(3, 3), progress=True)
    shown = capsys.readouterr()
    assert not shown.out and "Solving for the deficiency" in shown.err
