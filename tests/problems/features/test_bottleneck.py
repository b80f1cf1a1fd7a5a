import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from loss_cases import LOSSES, awkward_tables, make_loss, random_joint
from scipy.optimize import brentq, minimize
from scipy.special import entr, rel_entr

from lecam import (
    ConvergenceWarning,
    InputError,
    ProperLoss,
    bottleneck,
    bottleneck_curve,
    feature_gap,
    information,
    rate_distortion,
)
from lecam.figures import plot_bottleneck_curve
from lecam.figures.canvas import new_figure

SYMMETRIC = [[0.45, 0.05], [0.05, 0.45]]


def objective(joint, encoder, beta, loss):
    rate = information(np.sum(joint, axis=1)[:, None] * encoder)
    return rate + beta * feature_gap(joint, encoder, loss)


def test_just_above_the_critical_beta():
    assert bottleneck(SYMMETRIC, 2, 1.6).rate == pytest.approx(0.08922365989817958, abs=1e-7)


@pytest.mark.parametrize("beta", [1.5626, 1.563, 1.57, 3])
@pytest.mark.parametrize("k", [2, 5])
def test_symmetric_channel_follows_its_stationarity_equation(beta, k):
    m = brentq(lambda m: np.arctanh(m) - 0.8 * beta * np.arctanh(0.8 * m), 1e-4, 1 - 1e-15)
    result = bottleneck(SYMMETRIC, k, beta)
    assert result.converged
    assert result.encoder.shape == (2, k)
    assert result.rate == pytest.approx(
        np.log(2) - entr([(1 + m) / 2, (1 - m) / 2]).sum(), abs=1e-7
    )


@pytest.mark.parametrize("beta", [0, 1, 1.5624, 1.5625])
def test_up_to_the_critical_beta_one_feature_is_used(beta):
    result = bottleneck(SYMMETRIC, 2, beta)
    assert (result.rate, result.masses[1]) == (0, 0)


@pytest.mark.parametrize("beta", [1e4, 1e15, 1e300])
def test_huge_beta_gives_hard_groups_and_empty_rows_get_the_masses(beta):
    joint = pd.DataFrame([[9, 0, 0], [0, 0, 0], [8, 1, 0], [0, 6, 0]], index=list("abcd"))
    result = bottleneck(joint, 2, beta)
    assert result.encoder == pytest.approx(np.array([[1, 0], [0.75, 0.25], [1, 0], [0, 1]]))
    assert result.x_labels == tuple("abcd")


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "spherical"])
def test_theorem_16_matches_direct_minimisation(name):
    joint, loss = random_joint(np.random.default_rng(3), 4, 3, 0.5), make_loss(name, 3)
    beta = 1.5 / feature_gap(joint, [0] * 4, loss)
    result = bottleneck(joint, 2, beta, loss=loss)
    direct = min(
        minimize(
            lambda q: objective(joint, np.c_[q, 1 - q], beta, loss),
            start,
            bounds=[(1e-12, 1 - 1e-12)] * 4,
        ).fun
        for start in (np.arange(1, 8)[:, None] >> np.arange(4) & 1) * 0.9 + 0.05
    )
    found = result.rate + beta * result.gap
    assert found == pytest.approx(objective(joint, result.encoder, beta, loss))
    assert direct - 1e-4 <= found <= direct + 1e-8


def test_a_loss_given_by_its_bayes_risk_agrees_with_the_named_one():
    joint = random_joint(np.random.default_rng(3), 8, 3)
    own = bottleneck(joint, 3, 8, loss=ProperLoss(lambda p: 1 - p @ p))
    assert 0 < own.rate == pytest.approx(bottleneck(joint, 3, 8, loss="brier").rate, abs=1e-6)


def test_zero_one_loss_on_a_noiseless_table_is_binary_rate_distortion():
    result = bottleneck(np.eye(2), 2, 2.0, loss="zero-one")
    assert result.gap == pytest.approx(1 / (1 + np.e**2))


def test_forbidden_actions_are_never_taken():
    loss = [[0, np.inf, 1], [np.inf, 0, 1]]
    assert bottleneck(np.eye(2), 2, 0.5, loss=loss).gap == pytest.approx(1)
    assert bottleneck(np.eye(2), 2, 1.0, loss=loss).gap == 0
    with pytest.raises(InputError, match="more features"):
        bottleneck(np.eye(2), 1, 1.0, loss=[[0, np.inf], [np.inf, 0]])


@pytest.mark.parametrize("name", ["log", "zero-one", "tilted"])
def test_the_curve_is_monotone_and_spans_the_trade_off(name):
    joint, loss = random_joint(np.random.default_rng(0), 15, 4), make_loss(name, 4)
    curve = bottleneck_curve(joint, 4, loss=loss, n_points=12)
    assert curve.converged
    assert (np.diff(curve.rates) >= -1e-7).all()
    assert (np.diff(curve.gaps) <= 1e-7).all()
    assert curve.rates[0] < 0.01
    assert curve.gaps[-1] - curve.hard_gap < 0.01 * curve.gaps[0]
    scores = curve.rates + curve.betas[:, None] * curve.gaps
    assert (scores.diagonal() <= scores.min(axis=1) + 1e-6).all()
    ax = plot_bottleneck_curve(curve, new_figure().add_subplot())
    assert np.array_equal(ax.lines[0].get_ydata(), curve.gaps)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_stopping_early_is_reported(limit):
    joint = random_joint(np.random.default_rng(0), 30, 4)
    with pytest.warns(ConvergenceWarning, match="beta = 6"):
        result = bottleneck(joint, 4, 6, **limit)
    assert not result.converged
    assert result.gap == pytest.approx(feature_gap(joint, result.encoder, "log"))
    with pytest.warns(ConvergenceWarning):
        assert not bottleneck_curve(joint, 4, n_points=3, **limit).converged


def test_the_number_of_jobs_changes_nothing():
    joint = random_joint(np.random.default_rng(0), 12, 4)
    with parallel_config(backend="threading"):
        one, two = (bottleneck(joint, 3, 8, n_jobs=n).encoder for n in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bottleneck(SYMMETRIC, 2, -1), "beta"),
        (lambda: bottleneck(SYMMETRIC, 0, 1), "n_features"),
        (lambda: bottleneck(SYMMETRIC, 10**9, 1), "limit"),
        (lambda: bottleneck_curve(SYMMETRIC, 2, [1, np.nan]), "betas"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    awkward_tables(max_rows=10),
    st.sampled_from(LOSSES),
    st.integers(1, 4),
    st.sampled_from([0, 1e-9, 1, 5, 100, 1e12]),
)
def test_awkward_tables(table, name, k, beta):
    loss = make_loss(name, table.shape[1])
    result = bottleneck(table, k, beta, loss=loss)
    assert result.encoder.sum(axis=1) == pytest.approx(1)
    assert result.gap == pytest.approx(feature_gap(table, result.encoder, loss), abs=1e-10)
    single = feature_gap(table, [0] * len(table), loss)
    assert result.rate + beta * result.gap <= beta * single + 1e-10 * (1 + beta)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(awkward_tables(max_rows=6), st.sampled_from(["log", "costs", "brier"]))
def test_awkward_curves(table, name):
    curve = bottleneck_curve(table, 3, loss=make_loss(name, table.shape[1]), n_points=4)
    assert np.isfinite([curve.betas, curve.rates, curve.gaps]).all()
    assert (np.diff(curve.gaps) <= 1e-7).all()


def test_a_curve_out_of_time_builds_only_its_ends():
    joint = random_joint(np.random.default_rng(0), 30, 4)
    with pytest.warns(ConvergenceWarning):
        curve = bottleneck_curve(joint, 4, np.geomspace(1, 1000, 20), time_limit=0)
    assert len({id(point.encoder) for point in curve.maps}) == 2
    assert [point.beta for point in curve.maps] == curve.betas.tolist()
    gaps = [feature_gap(joint, point.encoder, "log") for point in curve.maps]
    assert curve.gaps == pytest.approx(gaps)
    assert (np.diff(curve.gaps) <= 0).all()


@pytest.mark.parametrize("beta", [4, 15, 60])
def test_with_a_feature_for_each_row_no_forecast_on_a_grid_does_better(beta):
    """With no limit on features, this is the rate-distortion problem of all forecasts."""
    joint = random_joint(np.random.default_rng(1), 25, 3, 0.5)
    posteriors = joint / joint.sum(axis=1, keepdims=True)
    result = bottleneck(joint, 25, beta)
    grid = np.vstack([np.random.default_rng(0).dirichlet([0.5] * 3, 3000), result.posteriors])
    regrets = rel_entr(posteriors[:, None], grid).sum(axis=2)
    best = rate_distortion(joint.sum(axis=1), regrets, slope=beta)
    assert result.rate + beta * result.gap == pytest.approx(
        best.value + beta * best.distortion, abs=2e-8
    )


def test_a_smooth_table_converges_near_the_gaussian_closed_form():
    """For a correlation of 0.8, the best rate at beta is log((beta - 1) 16 / 9) / 2."""
    x = np.linspace(-5, 5, 60)
    result = bottleneck(np.exp(-(x[:, None] ** 2 - 1.6 * np.outer(x, x) + x**2) / 0.72), 60, 3)
    assert result.converged and result.rate == pytest.approx(np.log(32 / 9) / 2, abs=1e-3)


def test_a_very_light_row_does_not_hide_a_feature():
    joint = [[0.6, 0.2], [0.05, 0.15], [0, 1e-14]]
    result = bottleneck(joint, 2, 1e4, loss="zero-one")
    assert result.rate + 1e4 * result.gap == pytest.approx(entr([0.8, 0.2]).sum())
