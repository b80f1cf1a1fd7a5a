"""Brackets stay true and narrow at large offsets, penalties, sizes and very small values."""

import numpy as np
import pytest
from certificates import binary_entropy as h
from generated import binomial_mean
from scipy.stats import binom

import lecam
from lecam import distortion_bound, rate_distortion


def holds(result, truth, width=1e-8, slack=1e-13):
    assert result.lower - slack <= truth <= result.upper + slack
    assert result.converged and result.upper - result.lower <= width


@pytest.mark.parametrize("far", [2.0, 1e7])
def test_no_squared_error_needs_every_label(far):
    values = np.array([0, 1, far])
    for loss in (lecam.KernelLoss(np.outer(values, values)), lecam.SquaredError(values)):
        holds(rate_distortion([1, 1, 1], loss, 0), np.log(3))


@pytest.mark.parametrize("offset", [1.0, 1e12, -1e15])
def test_a_distortion_just_above_the_least_is_not_snapped_to_it(offset):
    excess = 3 * abs(np.spacing(offset))
    found = rate_distortion([1, 1], offset + 1 - np.eye(2), offset + excess)
    holds(found, np.log(2) - h(excess))


@pytest.mark.parametrize("penalty", [1e9, 1e15, np.inf])
def test_a_penalty_does_not_widen_the_tolerance(penalty):
    loss = [[0, penalty, 1], [penalty, 0, 1]]
    holds(distortion_bound([1, 1], loss, rate=0.7 * np.log(2)), 0.3)
    erasure = [[0.7, 0, 0.3], [0, 0.7, 0.3]]
    holds(distortion_bound([1, 1], loss, erasure, [1, 1], f="best"), 0.3)


def test_rtol_resolves_an_error_exponent():
    channel = binom.pmf(np.arange(1001), 1000, np.array([[0.4], [0.6]]))
    found = distortion_bound([1, 1], "zero-one", channel, [1, 1], rtol=1e-2)
    assert found.converged and found.upper - found.lower <= 1e-2 * found.upper
    assert h(found.lower) == pytest.approx(np.log(2) - found.rate, rel=0.02, abs=0)


def test_an_ample_rate_under_an_f_that_needs_full_support():
    found = distortion_bound(*binomial_mean(12)[:2], rate=1e16, f="reverse-chi2", solver="native")
    assert found.converged and found.upper < 1e-9


def test_the_best_f_sees_a_rare_costly_label():
    found = distortion_bound([1e-16, 1], [[0, 1e16], [1, 0]], [[1], [1]], [1, 1], f="best")
    holds(found, 1)


def test_the_best_f_on_many_labels_agrees_with_highs_and_with_its_own_f():
    small = binomial_mean(6)
    native, highs = (distortion_bound(*small, f="best", solver=s) for s in ("native", "highs"))
    assert native.converged and native.value == pytest.approx(highs.value, abs=1e-8)
    assert distortion_bound(*small, f=native.f).value == pytest.approx(native.value, abs=1e-8)
    holds(distortion_bound(*binomial_mean(15), f="best"), 0.013307823, slack=1e-9)


def test_the_best_f_on_a_channel_of_many_ratios():
    """With X = Y uniform on two labels, it is the Bayes risk."""
    z = np.linspace(-4, 4, 600)
    channel = np.exp(-((z - np.array([[-1], [1]])) ** 2) / 2)
    channel /= channel.sum(axis=1, keepdims=True)
    found = distortion_bound([1, 1], "zero-one", channel, [1, 1], f="best")
    holds(found, channel.min(axis=0).sum() / 2)


def test_the_best_f_never_uses_an_action_that_the_channel_cannot_make_safe():
    loss, noisy = [[0, np.inf, 1], [np.inf, 0, 1]], [[1 - 1e-12, 1e-12], [1e-12, 1 - 1e-12]]
    holds(distortion_bound([1, 1], loss, noisy, [1, 1], f="best"), 1)
    assert distortion_bound([1, 1], np.array(loss)[:, :2], noisy, [1, 1], f="best").lower == np.inf


def test_the_best_f_stopped_early_is_no_worse_than_a_named_one():
    problem = binomial_mean(40)
    with pytest.warns(lecam.ConvergenceWarning):
        stopped = distortion_bound(*problem, f="best", time_limit=0)
    assert stopped.lower >= distortion_bound(*problem).lower - 1e-8


def test_squared_error_on_a_thousand_labels_gives_the_gaussians_curve():
    values = np.linspace(-6, 6, 1000)
    prior = np.exp(-(values**2) / 2)
    found = distortion_bound(prior / prior.sum(), lecam.SquaredError(values), rate=np.log(2))
    holds(found, 0.25, width=1.001e-6, slack=1e-6)


def test_log_loss_on_very_many_labels():
    found = distortion_bound(np.ones(40_000), "log", rate=1.0)
    assert found.value == pytest.approx(np.log(40_000) - 1)


@pytest.mark.parametrize("f", ["mutual", "hellinger"])
@pytest.mark.parametrize("smooth", [False, True])
def test_working_sets_of_actions_lose_nothing(f, smooth):
    """The optimum is that of the actions which it uses, solved without a working set."""
    rng = np.random.default_rng(0)
    prior, loss = rng.dirichlet(np.ones(12)), rng.random((12, 900))
    if smooth:
        loss = (np.linspace(0, 1, 12)[:, None] - np.linspace(0, 1, 900)) ** 2
    found = rate_distortion(prior, loss, slope=12.0, f=f, solver="native")
    used = np.argsort(-prior @ found.test_channel)[:150]
    few = rate_distortion(prior, loss[:, used], found.distortion, f=f)
    assert found.converged and few.value == pytest.approx(found.value, abs=1e-7)


def test_a_rate_that_goes_on_telling_apart_what_outliers_dwarf():
    values = np.sort(np.random.default_rng(0).standard_cauchy(120))
    loss = (values[:, None] - values) ** 2
    found = distortion_bound(np.ones(120), loss, rate=2, solver="native")
    assert found.converged
    assert rate_distortion(np.ones(120), loss, found.upper).value == pytest.approx(2, abs=1e-3)


def test_a_distortion_a_hair_above_the_least_among_tied_actions():
    loss = np.round(3 * np.random.default_rng(1).random((3, 22)))
    least = loss.min(axis=1).mean()
    at_least, above = (rate_distortion([1, 1, 1], loss, least + excess) for excess in (0, 1e-13))
    assert above.converged and above.value == pytest.approx(at_least.value, abs=2e-8)


def test_a_rate_that_a_penalty_makes_vast():
    """For two fair labels and errors e, the reverse chi-squared rate is 1 / (4 e (1 - e)) - 1."""
    found = rate_distortion([1, 1], 1e12 * (1 - np.eye(2)), 0.25, f="reverse-chi2")
    assert found.converged and found.value == pytest.approx(1e12, rel=1e-9)


@pytest.mark.filterwarnings("ignore::lecam.ConvergenceWarning")
def test_a_risk_with_corners_agrees_with_its_cost_matrix():
    costs = np.array([[0.0, 0, 5], [4, 3, 2], [3, 5, 5]])
    prior, loss = [0.39, 0.347, 0.263], lecam.ProperLoss(lambda q: (q @ costs).min())
    assert loss.costs(np.empty((0, 3))).shape == (0, 3)  # as in a round that adds no action
    level = prior @ costs.min(axis=1) + 0.1
    found = rate_distortion(prior, loss, level, f="reverse-chi2", time_limit=0.25)
    finite = rate_distortion(prior, costs, level, f="reverse-chi2")
    assert found.lower <= finite.upper + 1e-9 and finite.lower <= found.upper + 1e-9
