"""Small problems with known answers, on which general solvers and other libraries go wrong."""

import math

import numpy as np
import pytest
from certificates import binary_entropy, entropy

import lecam

FAIR, HAMMING, LOG2 = [0.5, 0.5], np.array([[0.0, 1.0], [1.0, 0.0]]), math.log(2)


def near(value, tol=1e-7):
    return pytest.approx(value, abs=tol, rel=0)


@pytest.mark.parametrize(
    ("f", "rate"),
    [
        ("mutual", LOG2 - binary_entropy(0.1)),
        ("reverse-kl", -math.log(0.6)),
        ("variational", 0.8),
        ("jensen-shannon", binary_entropy(0.3) - (LOG2 + binary_entropy(0.1)) / 2),
        ("hellinger", 2 - math.sqrt(1.8) - math.sqrt(0.2)),
        ("reverse-chi2", 16 / 9),
        ("chi2", 0.64),
    ],
)
def test_a_fair_bit_is_best_sent_through_a_symmetric_channel(f, rate):
    assert lecam.rate_distortion(FAIR, HAMMING, 0.1, f=f).value == near(rate)


@pytest.mark.parametrize("solver", ["auto", "native", "highs"])
def test_deficiencies_smaller_than_a_solvers_tolerance(solver):
    faint = [[0.49999996, 0.49999996], [4e-8, 0], [0, 4e-8]]
    assert lecam.feature_deficiency(faint, [0, 0, 0], solver=solver).value == near(8e-8, 1e-8)
    tiny = [[0.499999999, 0], [0, 0.499999999], [1e-9, 0], [0, 1e-9]]
    assert lecam.feature_deficiency(tiny, [0, 1, 2, 3], solver=solver).value == near(0, 1e-8)


@pytest.mark.parametrize(
    ("scale", "f", "rate", "error"),
    [
        (1e-6, "mutual", 0.637145646205098, 0.01),
        (1.0, "reverse-chi2", 2499.2500250025, 1e-4),
        (1e6, "mutual", 2.0000013333354665e-06, 0.499),
    ],
)
def test_a_bound_that_a_symmetric_channel_attains_is_not_overshot(scale, f, rate, error):
    bound = lecam.distortion_bound(FAIR, scale * HAMMING, rate=rate, f=f)
    assert error - 1e-7 <= bound.value / scale <= error + 1e-12


def test_at_and_beyond_the_ends_of_the_curve():
    def rate(distortion, f):
        return lecam.rate_distortion([0.3, 0.7], HAMMING, distortion, f=f).value

    with pytest.raises(ValueError, match="at least"):
        rate(-1e-6, "mutual")
    assert rate(0.0, "hellinger") == near(2 - 2 * (0.3**1.5 + 0.7**1.5))
    assert rate(0.0, "reverse-chi2") == math.inf
    assert rate(0.5, "hellinger") == near(0)


def test_infinite_losses_make_an_erasure_channel():
    loss = [[0, math.inf, 1], [math.inf, 0, 1]]
    assert lecam.rate_distortion(FAIR, loss, 0.5).value == near(LOG2 / 2)


def test_a_label_of_no_mass_is_ignored():
    result = lecam.rate_distortion([0.5, 0.5, 0], [*HAMMING, [0.5, 0.5]], 0.1)
    assert result.value == near(LOG2 - binary_entropy(0.1))


def test_a_nearly_flat_slope_gives_the_blind_action():
    result = lecam.rate_distortion([0.8, 0.2], HAMMING, slope=1e-6)
    assert (result.value, result.distortion) == near((0, 0.2))


def test_a_target_distortion_on_three_labels():
    prior = np.array([0.5, 0.3, 0.2])
    expected = entropy(prior) - binary_entropy(0.1) - 0.1 * LOG2
    assert lecam.rate_distortion(prior, 1 - np.eye(3), 0.1).value == near(expected)


def test_capacity_with_an_unused_input():
    assert lecam.capacity([*np.eye(3), [0.9999, 0.0001, 0]]).value == near(math.log(3))


def test_the_z_channel_is_in_nats_and_not_taken_transposed():
    channel = np.array([[1, 0], [0.25, 0.75]])
    assert lecam.capacity(channel).value == near(math.log(1 + 0.75 * 0.25 ** (1 / 3)))
    with pytest.raises(ValueError, match="transposed"):
        lecam.capacity(channel.T)


def test_the_bottleneck_just_above_its_critical_beta():
    found = lecam.bottleneck([[0.45, 0.05], [0.05, 0.45]], 2, 1.6)
    assert found.rate == near(0.08922365989817958, 1e-4)


def test_the_h_score_of_features_with_singular_covariance():
    features = [[0, 0, 1], [1, 1, 1], [2, 2, 1], [1, 1, 1], [2, 2, 1], [4, 4, 1]]
    assert lecam.h_score(features, [-1, -1, -1, 1, 1, 1]) == near(1 / 7)


def test_modes_pass_over_an_empty_row_and_column():
    assert lecam.modes([[9, 0, 1], [0, 0, 0], [1, 0, 9]], 1).correlations == near([0.8])


def test_pure_rows_stay_apart():
    assert lecam.learn_features([[20, 0], [0, 20]], 2).groups.tolist() == [0, 1]
