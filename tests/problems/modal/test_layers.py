"""Theorems 1 to 5 and equation 28 of Xu et al., against trained networks and direct formulae."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.optimize import minimize
from scipy.special import log_softmax

import lecam
from lecam.figures import xu_figures as networks
from lecam.figures.xu_figures import xu_figure_4, xu_figure_6


def weak_joint(strength, seed=0):
    joint = np.random.default_rng(seed).random(networks.SHAPE)
    joint /= joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return independent + strength * (joint - independent)


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape)


def log_loss(joint, logits):
    return -(joint * log_softmax(logits, axis=1)).sum()


def trained_logits(joint, logits, size):
    fit = minimize(lambda p: log_loss(joint, logits(p)), np.zeros(size), jac="3-point", tol=1e-11)
    return logits(fit.x)


def relative_error(joint, trained, layer):
    """How far a layer's forecasts are from trained ones, against how far those are from P(y)."""
    best = log_softmax(trained, axis=1)
    ours = log_softmax(layer.features @ layer.weights.T + layer.bias, axis=1)
    return np.linalg.norm(ours - best) / np.linalg.norm(best - np.log(joint.sum(axis=0)))


def assert_vanishing(errors):
    """The dependence falls fourfold at each step, and the relative error is of first order."""
    assert all(after < before / 2.5 for before, after in itertools.pairwise(errors)), errors
    assert errors[-1] < 0.02


STRENGTHS = (0.32, 0.08, 0.02)


def test_theorem_1_metric_is_proportional_to_the_mean_error_exponent():
    joint, features, size = weak_joint(1), normal(8, 2), 1e-2
    x_masses, y_masses = joint.sum(axis=1), joint.sum(axis=0)
    exponents = []
    for direction in null_space(np.sqrt(y_masses)[None]).T:
        # Chernoff's exponent: Cramer's rate at the midpoint of the two means of the features.
        shift = joint @ (direction / np.sqrt(y_masses)) * size / 2
        centred, first = features - x_masses @ features, x_masses + shift
        fit = minimize(lambda t: np.log(first @ np.exp(centred @ t)), [0, 0], tol=1e-10)  # noqa: B023
        exponents.append(-fit.fun)
    # Information vectors lie in |Y| - 1 dimensions, where the paper divides by |Y|.
    expected = size**2 / (8 * (len(y_masses) - 1)) * lecam.error_exponent_metric(joint, features)
    assert np.mean(exponents) == pytest.approx(expected, rel=0.01)


def test_theorem_2_is_the_limit_of_softmax_regression():
    features, errors = normal(8, 2) + 1, []
    for joint in map(weak_joint, STRENGTHS):
        trained = trained_logits(joint, lambda p: features @ p[:12].reshape(2, 6) + p[12:], 18)
        errors.append(relative_error(joint, trained, lecam.forward_projection(joint, features)))
    assert_vanishing(errors)


def test_theorem_3_is_the_limit_of_trained_features():
    weights, errors = normal(6, 2), []
    for joint in map(weak_joint, STRENGTHS):
        bias = np.log(joint.sum(axis=0)) + weights @ [0.5, -1] + 3
        trained = trained_logits(joint, lambda p, b=bias: p.reshape(8, 2) @ weights.T + b, 16)
        errors.append(
            relative_error(joint, trained, lecam.backward_projection(joint, weights, bias))
        )
    assert_vanishing(errors)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("experiment", [xu_figure_4, xu_figure_6])
def test_trained_networks_approach_theorems_4_and_5(experiment, seed, monkeypatch):
    runs = []
    for e in STRENGTHS:
        monkeypatch.setattr(networks, "sampled_joint", lambda _, e=e: weak_joint(e, seed))
        runs.append(experiment().rows)
    for letter in {row[0][0] for row in runs[0]}:
        pairs = [np.transpose([row[2:] for row in run if row[0][0] == letter]) for run in runs]
        assert_vanishing([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])


@pytest.mark.parametrize(("draw", "count"), [(xu_figure_4, 20), (xu_figure_6, 15)])
def test_the_figures_show_training_near_the_theory(draw, count):
    trained, theory = np.array([row[2:] for row in draw().rows]).T
    assert len(trained) == count
    assert 0 < np.abs(trained - theory).max() < 0.08


def test_alternating_the_projections_reaches_theorem_4():
    joint, features = weak_joint(1), normal(8, 2)
    for _ in range(100):
        layer = lecam.backward_projection(joint, lecam.forward_projection(joint, features).weights)
        features = layer.features
    best = lecam.softmax_layer(joint, 2)
    assert layer.h_score == pytest.approx(best.h_score)
    assert_allclose(layer.features @ layer.weights.T, best.features @ best.weights.T, atol=1e-7)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("sigmoid", lambda a: 1 / (1 + np.exp(-a))),
        ("tanh", np.tanh),
        ("softplus", lambda a: np.logaddexp(0, a)),
        ("identity", lambda a: a),
    ],
)
def test_each_activation_loses_what_equation_20_says(activation, function):
    joint, inputs, weights = weak_joint(0.003), normal(8, 3) + 2, normal(6, 2, seed=2)
    bias = np.log(joint.sum(axis=0)) - weights @ [0.3, 0.6]
    layer = lecam.hidden_layer(joint, inputs, weights, bias, activation=activation)
    free = lecam.backward_projection(joint, weights, bias).features
    outputs = function(inputs @ layer.weights.T + layer.bias)
    excess = log_loss(joint, outputs @ weights.T + bias) - log_loss(joint, free @ weights.T + bias)
    assert_allclose(layer.means, [0.3, 0.6])
    assert layer.excess_loss == pytest.approx(excess, rel=0.02)


def test_a_unit_saturates_and_the_others_make_up_for_it():
    joint, inputs, weights = weak_joint(0.002), normal(8, 2), normal(6, 2, seed=2)
    weights[:, 1] += weights[:, 0]
    bias = np.log(joint.sum(axis=0)) - weights @ [0.4, 1.02]
    layer = lecam.hidden_layer(joint, inputs, weights, bias)
    assert layer.saturated.tolist() == [False, True]
    assert (layer.means[1], layer.bias[1], layer.weights[1].any()) == (1, np.inf, False)
    start = networks.Network(np.zeros((2, 2)), np.zeros(2), weights, bias)
    trained = networks.train(start, joint, inputs, output_layer=False)
    assert trained.features(inputs)[:, 1].min() > 0.9999
    assert trained.hidden_bias[0] == pytest.approx(layer.bias[0], abs=2e-3)
    assert_allclose(trained.hidden_weights[0], layer.weights[0], rtol=0.1)


@pytest.mark.parametrize("width", [1, 3, 5, 7])
def test_the_top_modes_attain_the_ceiling_of_equation_28(width):
    joint = weak_joint(1)
    margins = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    values = np.linalg.svd((joint - margins) / np.sqrt(margins), compute_uv=False)
    layer = lecam.softmax_layer(joint, width)
    best = lecam.h_score_bounds(sp.csr_array(joint), layer.features, layer.weights)
    ceiling = np.square(values[:width]).sum() / 2
    assert_allclose([best.two_sided, best.one_sided, best.modal_ceiling, layer.h_score], ceiling)
    other = lecam.h_score_bounds(joint, normal(8, width) ** 2, normal(6, width))
    assert other.two_sided < other.one_sided <= other.modal_ceiling < other.dimension_ceiling


def test_a_table_scores_as_its_samples_do():
    counts = np.random.default_rng(0).integers(20, size=(8, 6))
    x, y = np.divmod(np.repeat(np.arange(48), counts.ravel()), 6)
    features, weights = normal(8, 3) + 4, normal(6, 3, seed=2)
    bounds = lecam.h_score_bounds(counts, features, weights)
    assert bounds.one_sided == pytest.approx(lecam.h_score(features[x], y))
    assert bounds.two_sided == pytest.approx(lecam.two_sided_h_score(features[x], y, weights))
    layer = lecam.forward_projection(counts, features)
    score = lecam.HScoreAccumulator().update(features[x], y).result()
    assert_allclose(layer.weights, score.weights)
    assert_allclose(layer.bias, score.bias)


def test_nearly_dependent_features_do_not_pass_the_ceiling():
    layer = lecam.forward_projection([[1, 0], [2, 0], [0, 2]], [[1e6, 1], [1, 0], [0, 0]])
    assert layer.h_score == pytest.approx(0.5, abs=1e-8)


def test_inputs_are_aligned_by_label_and_checked():
    joint = pd.DataFrame([[5, 1], [1, 5], [3, 3]], list("abc"), list("uv"))
    layer = lecam.forward_projection(joint, {"c": 0, "a": 1, "b": -1})
    assert (layer.features[:, 0].tolist(), layer.y_labels) == ([1, -1, 0], ("u", "v"))
    for call, message in [
        (lambda: lecam.forward_projection(joint, [1, 2]), "each of the 3 rows"),
        (lambda: lecam.forward_projection(joint, [[1], [2, 3], [4]]), "features"),
        (lambda: lecam.backward_projection(joint, [1, 2], [0, -np.inf]), "bias.'v'. is infinite"),
        (lambda: lecam.hidden_layer(joint, [1, 2, 3], [1, 2], activation="step"), "'tanh'"),
        (lambda: lecam.h_score_bounds(joint, [1, 2, 3], np.eye(2)), "weights has 2 columns"),
        (lambda: lecam.h_score_bounds(joint, [1, 2, 1e200], [0, 1e200]), "overflows"),
        (lambda: lecam.backward_projection([[1e12, 0], [0, 1e-300]], [0, 1]), "overflows"),
        (lambda: lecam.softmax_layer(joint, 10**9), "limit"),
    ]:
        with pytest.raises(lecam.InputError, match=message):
            call()


ENTRIES = st.sampled_from([0, 0, 1, 1, 2, 7, 1e-280, 1e-5, 1e12])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=ENTRIES).filter(
        np.any
    ),
    st.integers(1, 4),
    st.data(),
)
def test_any_table_gives_layers_without_nan(joint, width, data):
    features, weights = (
        data.draw(arrays(float, (side, width), elements=st.sampled_from([0, 1, -1, 2.5, 1e6])))
        for side in joint.shape
    )
    before = [array.copy() for array in (joint, features, weights)]
    bounds = lecam.h_score_bounds(joint, features, weights)
    forward = lecam.forward_projection(joint, features)
    best = lecam.softmax_layer(joint, width)
    backward = lecam.backward_projection(joint, weights, best.bias)
    hidden = lecam.hidden_layer(joint, features, weights)
    for result in (bounds, forward, best, backward, hidden):
        assert not any(np.isnan(v).any() for v in vars(result).values() if v is not None)
    assert forward.h_score == pytest.approx(bounds.one_sided, abs=1e-8)
    assert backward.h_score <= best.h_score + 1e-8
    assert ((hidden.means >= 0) & (hidden.means <= 1)).all()
    for array, copy in zip((joint, features, weights), before, strict=True):
        assert_array_equal(array, copy)
