"""The sorting back end for two labels, and trade-off curves."""

from dataclasses import replace
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from certificates import check_deficiency
from generated import awkward_channel, binned
from scipy.stats import binom, laplace, norm

import lecam
from lecam.cli import main
from lecam.figures import plot_tradeoff_curve


def awkward_pair(rng):
    """Unrelated, or one a garbling of the other. Both have zeros, ties and wild scales."""
    source, target = (awkward_channel(rng, 2, rng.integers(1, rng.choice([5, 40]))) for _ in "st")
    if rng.random() < 0.3:
        target = source @ awkward_channel(rng, source.shape[1], target.shape[1])
    return (source, target)[:: rng.choice([1, -1])]


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_awkward_pairs_recheck_to_rounding_and_agree_with_highs():
    rng = np.random.default_rng(0)
    for trial in range(1000):
        source, target = awkward_pair(rng)
        share = rng.choice([0.5, rng.random(), 10 ** rng.uniform(-20, 0), 0, 1])
        prior = "worst" if trial % 3 == 0 else [share, 1 - share]
        found = lecam.deficiency(source, target, prior)
        assert found.solver == "two-labels" and found.upper - found.lower < 1e-13
        check_deficiency(found, target.T * found.prior, source.T * found.prior)
        if prior == "worst":
            assert np.abs(source @ found.decoder - target).sum(axis=1).max() < found.upper + 1e-14
        if trial % 10 == 0:
            other = lecam.deficiency(source, target, prior, solver="highs")
            assert found.value == pytest.approx(other.value, abs=1e-8)


@pytest.mark.parametrize("rare", [1e-6, 0.1, 0.5, 0.9, 1 - 1e-6])
def test_a_source_that_tells_little_against_the_label_itself(rare):
    """The decoder then gives up a whole label, and the two clips of the ratios meet."""
    source, prior = np.array([[0.5, 0.3, 0.2], [0.6, 0.4, 0.0]]), np.array([rare, 1 - rare])
    for order in (slice(None), slice(None, None, -1)):
        found = lecam.deficiency(source[order], np.eye(2), prior)
        truth = 2 * (source[order].T * prior).min(axis=1).sum()
        assert (found.lower, found.upper) == pytest.approx((truth, truth), abs=1e-14)


def test_large_experiments_get_a_sparse_decoder():
    source, target = binned(norm, 50_000), binned(laplace, 60_000)
    found = lecam.deficiency(source, target, "worst")
    decoder = found.sparse_decoder
    assert found.value == pytest.approx(0.010544, abs=2e-6) and found.upper - found.lower < 1e-13
    assert decoder.nnz <= 50_000 + 2 * 60_000 and np.allclose(decoder.sum(axis=1), 1)
    assert np.abs(source @ decoder - target).sum(axis=1).max() == pytest.approx(found.upper)
    with pytest.warns(lecam.ConvergenceWarning):
        stopped = lecam.deficiency(source, target, "worst", time_limit=0)
    assert stopped.lower <= found.value <= stopped.upper


def test_a_large_garbling_is_known_for_one():
    """Plain cumulative sums of so many equal masses would be off by more than 1e-12."""
    fine = np.stack([np.full(300_000, 1 / 300_000), np.arange(300_000) / (150_000 * 299_999)])
    result = lecam.compare_experiments(fine, fine.reshape(2, -1, 100).sum(axis=2))
    assert result.relation == "first" and result.forward.upper < 1e-14


def test_a_map_on_two_labels_is_sorted_too():
    joint = np.random.default_rng(0).poisson(2, (300, 2))
    found, other = (
        lecam.feature_deficiency(joint, np.arange(300) % 7, solver=name)
        for name in ("auto", "native")
    )
    assert found.solver == "two-labels" and other.lower <= found.value <= other.upper
    with pytest.raises(lecam.InputError, match="'two-labels' cannot take"):
        lecam.deficiency(np.eye(3), np.eye(3), solver="two-labels")


def test_the_vertices_of_a_curve_with_zeros_and_ties():
    curve = lecam.tradeoff_curve([[0.1, 0, 0.3, -0.0, 0.4, 0.2], [0.2, 0, 0, 0.3, 0.1, 0.4]])
    np.testing.assert_allclose(curve.alpha, [0, 0.3, 0.7, 1])
    np.testing.assert_allclose(curve.beta, [0.7, 0.1, 0, 0])
    assert curve.delta(np.inf) == pytest.approx(0.3) and curve.epsilon(0.29) == np.inf
    assert curve.epsilon(1) == 0
    blind, perfect = lecam.tradeoff_curve([[1], [1]]), lecam.tradeoff_curve(np.eye(2))
    assert (blind.beta.tolist(), blind.delta(0), blind.epsilon(0)) == ([1, 0], 0, 0)
    assert (perfect.beta.tolist(), perfect.delta(50)) == ([0, 0], 1)


def test_delta_is_its_definition_and_epsilon_its_inverse():
    rng, epsilons = np.random.default_rng(1), np.array([0, 1e-3, 0.5, 3, 40, 500])
    for _ in range(200):
        p, q = experiment = awkward_channel(rng, 2, rng.integers(1, 30))
        curve, factors = lecam.tradeoff_curve(experiment), np.exp(epsilons)[:, None]
        sides = [np.maximum(a - factors * b, 0).sum(axis=1) for a, b in ((p, q), (q, p))]
        np.testing.assert_allclose(curve.delta(epsilons), np.maximum(*sides), 1e-9, 1e-15)
        delta = rng.random() ** 3
        if 0 < (epsilon := curve.epsilon(delta)) < np.inf:
            assert curve.delta(epsilon) == pytest.approx(delta, abs=1e-12)


def test_both_tails_keep_their_relative_accuracy():
    """In exact arithmetic, for 200 tosses of coins with biases 1/4 and 1/2."""
    p, q = (
        [Fraction(comb(200, h) * t ** (200 - h), (1 + t) ** 200) for h in range(201)]
        for t in (3, 1)
    )
    curve = lecam.tradeoff_curve(np.array([p, q], dtype=float))
    np.testing.assert_allclose(curve.alpha[1:], np.cumsum(p[::-1]).astype(float), 1e-13)
    np.testing.assert_allclose(curve.beta[-2::-1], np.cumsum(q).astype(float), 1e-13)
    for factor in (10**30, 10**40, 10**55):
        delta = float(sum(max(b - factor * a, 0) for a, b in zip(p, q, strict=True)))
        assert curve.delta(np.log(float(factor))) == pytest.approx(delta, rel=1e-11, abs=0)
        assert curve.epsilon(delta) == pytest.approx(np.log(float(factor)), rel=1e-12)


def test_the_gaussian_curve():
    curve = lecam.tradeoff_curve(binned(norm, 20_000))
    assert np.interp(0.05, curve.alpha, curve.beta) == pytest.approx(norm.cdf(norm.isf(0.05) - 1))
    assert curve.delta(1) == pytest.approx(norm.cdf(-0.5) - np.e * norm.cdf(-1.5))


def test_bad_input_to_a_curve():
    with pytest.raises(lecam.InputError, match="two labels"):
        lecam.tradeoff_curve(binom.pmf(np.arange(3), 2, [[0.1], [0.5], [0.9]]))
    curve = lecam.tradeoff_curve(np.eye(2))
    for level in (-1, np.nan, "1", [0.1, -0.1], [[1]], None):
        for method in (curve.delta, curve.epsilon):
            with pytest.raises(lecam.InputError, match=r"delta|epsilon"):
                method(level)


def test_the_plot_names_the_labels():
    curve = lecam.tradeoff_curve(pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], ["well", "$ill$"]))
    ax = plot_tradeoff_curve(curve, plot_tradeoff_curve(curve, label="one"), label="two")
    assert [line.get_label() for line in ax.lines] == ["guessing", "one", "two"]
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0, 1], [0.1, 0.2], [1, 0]])
    assert "well" in ax.get_xlabel() and r"\$ill\$" in ax.get_ylabel()


@pytest.mark.parametrize("prior", [None, "worst"])
def test_a_decoder_too_large_to_write_out_is_proved(prior, tmp_path):
    pair = binned(norm, 1500), binned(laplace, 2000)
    found = lecam.deficiency(*pair, prior)
    proof = lecam.verify(found, *pair, prior)
    assert (proof.lower, proof.upper) == pytest.approx((found.value, found.value), abs=1e-13)
    proof.save(tmp_path / "proof.json")
    assert main(["verify", str(tmp_path / "proof.json")]) == 0


def test_a_sparse_decoder_is_repaired_as_a_dense_one_is():
    """Its rows are negative, empty, or do not sum to 1."""
    rng = np.random.default_rng(0)
    pair = rng.dirichlet(np.ones(30), (2, 2))
    decoder = rng.normal(size=(30, 30)) * (rng.random((30, 30)) < 0.05)
    channel = np.where((decoder > 0).any(axis=1, keepdims=True), decoder.clip(0), 1)
    error = np.abs(pair[0] @ (channel / channel.sum(axis=1, keepdims=True)) - pair[1]).sum() / 2
    proof = lecam.verify(replace(lecam.deficiency(*pair), decoder=decoder), *pair)
    assert proof.upper == pytest.approx(error, abs=1e-14)
