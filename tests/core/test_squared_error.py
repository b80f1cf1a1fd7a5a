import numpy as np
import pandas as pd
import pytest
from loss_cases import random_joint

from lecam import (
    InputError,
    KernelLoss,
    SquaredError,
    TiltedLoss,
    bayes_act,
    bayes_risk,
    bottleneck,
    feature_gap,
    learn_features,
    regret,
)

VALUES = np.array([3.0, -1, 0.5, 8])
JOINT = random_joint(np.random.default_rng(0), 6, 4)


@pytest.mark.parametrize("offset", [0, 1e9, -1e15])
def test_risks_are_variances_whatever_the_offset(offset):
    loss, masses = SquaredError(VALUES + offset), JOINT.sum(axis=1)
    means = JOINT @ VALUES / masses
    within = (JOINT * (VALUES - means[:, None]) ** 2).sum()
    assert bayes_risk(JOINT, loss) == pytest.approx(within, rel=1e-13)
    between = masses @ (means - masses @ means) ** 2
    assert feature_gap(JOINT, [0] * 6, loss) == pytest.approx(between, rel=1e-12)
    assert regret([1, 1, 0, 0], [0, 0, 0, 1], loss) == pytest.approx(49, rel=1e-13)
    assert bayes_act([1, 1, 0, 0], loss).action == offset + 1


def test_a_far_label_does_not_blur_the_near_ones():
    joint = [[0, 1, 1], [1, 0, 0]]
    assert bayes_risk(joint, SquaredError([1e14, 0.1, 0.3])) == pytest.approx(0.02 / 3, rel=1e-13)


def test_values_are_matched_by_name_and_tilts_move_the_mean():
    frame, loss = pd.DataFrame(JOINT, columns=list("abcd")), SquaredError(VALUES)
    named = SquaredError(pd.Series(VALUES, list("abcd"))[::-1])
    assert bayes_risk(frame, named) == bayes_risk(JOINT, loss)
    assert bayes_act([1, 1, 0, 0], TiltedLoss(loss, [3, 1, 1, 1])).action == pytest.approx(2)


def test_the_bottleneck_agrees_with_the_rank_one_kernel():
    ours = bottleneck(JOINT, 3, 2, loss=SquaredError(VALUES + 1e12))
    kernel = bottleneck(JOINT, 3, 2, loss=KernelLoss(np.outer(VALUES, VALUES)))
    assert 0 < ours.rate == pytest.approx(kernel.rate, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([0, np.nan, 1, 2], "NaN"),
        ([0, 1], "4 labels"),
        ([-1e308, 0, 1, 1e308], "overflow"),
        ([0, 0, 0, 1e-170], "underflow"),
    ],
)
def test_bad_values_are_explained(values, message):
    with pytest.raises(InputError, match=message):
        bayes_risk(JOINT, SquaredError(values))


def test_a_subclass_is_grouped_by_its_own_costs():
    class WithBrier(SquaredError):
        def costs(self, posteriors):
            return super().costs(posteriors) + 9 * KernelLoss(np.eye(3)).costs(posteriors)

    # The first two rows have the same mean.
    joint, loss = [[5, 0, 5], [0, 10, 0], [4, 0, 6]], WithBrier([0, 1, 2])
    found = learn_features(joint, 2, loss=loss)
    assert found.gap == pytest.approx(feature_gap(joint, [0, 1, 0], loss))
