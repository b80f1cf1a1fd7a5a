"""Rate-distortion curves and their envelopes."""

import math

import numpy as np
import pytest
from certificates import binary_entropy

from lecam import ConvergenceWarning, rate_distortion, rate_distortion_curve

AT = np.linspace(0, 0.35, 200)
BERNOULLI = np.array([binary_entropy(0.3) - binary_entropy(min(d, 0.3)) for d in AT])


@pytest.mark.parametrize("solver", ["native", "blahut-arimoto"])
def test_a_bernoulli_source_has_its_closed_form_at_and_between_the_points(solver):
    curve = rate_distortion_curve([0.7, 0.3], "zero-one", n_points=30, solver=solver)
    exact = binary_entropy(0.3) - np.array([binary_entropy(d) for d in curve.distortions])
    assert len(exact) == 30 and curve.distortions[[0, -1]] == pytest.approx([0, 0.3])
    assert (curve.lower <= exact + 1e-15).all() and (exact <= curve.upper + 1e-15).all()
    assert (curve.upper - curve.lower).max() <= 1e-8
    lower, upper = curve.envelope(AT)
    assert (lower <= BERNOULLI + 1e-15).all() and (upper >= BERNOULLI - 1e-15).all()
    assert (upper - lower)[1:].max() < 1e-3
    assert np.diff(curve.distortions)[0] < np.diff(curve.distortions)[-1]
    assert curve.envelope(-0.1) == (math.inf, math.inf)


def test_a_straight_curve_still_has_all_its_points():
    curve = rate_distortion_curve([1, 1], [[0, np.inf, 1], [np.inf, 0, 1]], n_points=9)
    assert curve.distortions == pytest.approx(np.linspace(0, 1, 9))
    assert curve.lower == pytest.approx((1 - curve.distortions) * math.log(2), abs=3e-8)


@pytest.mark.parametrize("f", ["mutual", "hellinger", "chi2", "reverse-chi2", "variational"])
def test_warm_points_agree_with_cold_ones(f):
    rng = np.random.default_rng(0)
    prior, loss = rng.dirichlet(np.ones(6)), 5 + rng.random((6, 20))
    curve = rate_distortion_curve(prior, loss, f=f, n_points=14)
    assert (np.diff(curve.distortions) > 0).all() and curve.rates[-1] == 0
    for distortion, lower, upper in zip(curve.distortions, curve.lower, curve.upper, strict=True):
        cold = rate_distortion(prior, loss, distortion, f=f)
        assert lower <= cold.upper + 1e-11 and cold.lower <= upper + 1e-11


def test_one_best_action_makes_one_point():
    curve = rate_distortion_curve([1, 1], [[2, 3], [2, 5]])
    assert (curve.distortions.tolist(), curve.rates.tolist()) == ([2], [0])


def test_without_a_blind_action_the_curve_ends_above_zero():
    loss = [[0, 1, np.inf], [np.inf, 0, 1], [1, np.inf, 0]]
    curve = rate_distortion_curve([1, 1, 1], loss, n_points=5)
    assert curve.rates[[0, -1]] == pytest.approx([math.log(3), math.log(1.5)], abs=1e-8)


def test_a_curve_stopped_early_warns_and_still_holds():
    with pytest.warns(ConvergenceWarning):
        curve = rate_distortion_curve([0.7, 0.3], "zero-one", time_limit=0)
    lower, upper = curve.envelope(AT)
    assert (lower <= BERNOULLI + 1e-15).all() and (upper >= BERNOULLI - 1e-15).all()


def test_a_loose_tolerance_leaves_the_envelope_true():
    prior, loss = [0.4, 0.6], [[0, 0, 3], [4, 3, 1]]
    curve = rate_distortion_curve(prior, loss, tol=0.01)
    for distortion in np.linspace(0.7, 1.8, 23):
        assert curve.envelope(distortion)[0] <= rate_distortion(prior, loss, distortion).upper
