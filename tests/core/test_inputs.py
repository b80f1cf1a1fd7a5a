"""Masks and ranges that floats cannot hold are refused, and never silently changed."""

import numpy as np
import pytest

import lecam
from lecam import InputError, KernelLoss, TiltedLoss
from lecam.learn import FeatureGrouper, ModalFeatures

JOINT = np.array([[30.0, 2], [20, 8], [2, 18]])
WIDE = [[-1e308, 1e308], [1e308, -1e308]]


@pytest.mark.parametrize(
    "arguments",
    [
        (JOINT, np.ma.masked_array([0, 0, 1], [0, 1, 0])),
        (np.ma.masked_equal(JOINT, 8), [0, 0, 1]),
        (list(np.ma.masked_equal(JOINT, 8)), [0, 0, 1]),
    ],
)
def test_a_mask_is_not_ignored(arguments):
    with pytest.raises(InputError, match="masked entries"):
        lecam.feature_gap(*arguments, "log")


def test_a_mask_that_hides_nothing_is_no_fault():
    groups = np.ma.masked_array([0, 1, 2], False)
    assert lecam.feature_gap(np.ma.masked_array(JOINT), groups, "log") == pytest.approx(0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lecam.distortion_bound([1, 1], WIDE, rate=0.1),
        lambda: lecam.bayes_risk(JOINT, TiltedLoss([[0, 1e200], [1, 0]], [1e200, 1])),
        lambda: KernelLoss(1e308 * np.eye(2)),
        lambda: lecam.information([[10**400, 1], [1, 1]]),
    ],
)
def test_a_range_that_overflows_is_refused(call):
    with pytest.raises(InputError, match="overflows"):
        call()


def test_the_largest_floats_and_forbidden_actions_still_serve():
    assert lecam.information(JOINT * 5e306) == pytest.approx(lecam.information(JOINT))
    assert lecam.bayes_risk([[1, 1]], [[0, 1e308], [np.inf, 1e308]]) == 1e308
    with pytest.raises(InputError, match="sums to inf"):
        lecam.bayes_act([1e308, 1e308, 0.5], "log")


def test_the_estimators_refuse_masks_and_weights_that_overflow():
    X, y = np.arange(8.0)[:, None] % 2, np.arange(8) % 2
    fitted = FeatureGrouper(2, "log").fit(X, y)
    for call in (
        lambda: FeatureGrouper().fit(np.ma.masked_equal(X, 1), y),
        lambda: ModalFeatures().fit(X, np.ma.masked_equal(y, 1)),
        lambda: fitted.transform(np.ma.masked_equal(X, 1)),
        lambda: fitted.groupings_[0].assign(np.ma.masked_equal(y, 1)),
    ):
        with pytest.raises(InputError, match="masked entries"):
            call()
    with pytest.raises(InputError, match=r"sample_weight .* Divide it"):
        fitted.fit(X, y, np.full(8, 1e308))
