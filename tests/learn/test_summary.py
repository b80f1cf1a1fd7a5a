"""The ranking of a grouper's columns, and its intervals on new data."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from lecam.learn import FeatureGrouper

RATES = expit(np.linspace(-2, 1, 12))


def draw(rng, size):
    shop, amount = rng.integers(12, size=size), rng.normal(size=size)
    amount[rng.random(size) < 0.1] = np.nan
    X = pd.DataFrame({"noise": rng.choice(list("abc"), size), "amount": amount})
    chance = expit(np.linspace(-2, 1, 12)[shop] + 0.6 * np.nan_to_num(amount))
    return X.assign(shop=shop.astype(str)), rng.random(size) < chance


@pytest.fixture(scope="module")
def grouper():
    estimator = FeatureGrouper(3, "log", output="posterior", cross=[("noise", "shop")])
    return estimator.fit(*draw(np.random.default_rng(0), 4000))


def test_columns_are_ranked_and_cross_validation_agrees_with_new_data(grouper):
    ranked, fresh = grouper.summary(), grouper.summary(*draw(np.random.default_rng(1), 20_000))
    assert ranked.index.tolist() == ["shop", "noise_x_shop", "amount", "noise"]
    assert ranked.columns.tolist() == ["kind", "groups", "gain"]
    assert ranked["gain"].tolist() == pytest.approx(fresh["gain"].tolist(), abs=0.015)


def test_the_gain_is_that_of_transform_even_for_unseen_values(grouper):
    X, y = draw(np.random.default_rng(2), 500)
    X.loc[:20, "shop"], X.loc[10:30, "amount"] = "new", 1e9
    blind = grouper.groupings_[0].masses @ grouper.posteriors_[0][:, 1]
    gains = [log_loss(y, np.full(500, blind)) - log_loss(y, p) for p in grouper.transform(X).T]
    found = grouper.summary(X, y).loc[grouper.get_feature_names_out(), "gain"]
    assert found.tolist() == pytest.approx(gains, abs=1e-7)


def test_intervals_cover_the_truth_95_times_in_100():
    rng, cells = np.random.default_rng(0), np.repeat(np.arange(12), 2).astype(str)[:, None]
    joint, y = np.column_stack([1 - RATES, RATES]) / 12, np.tile([0, 1], 12)
    counts = rng.multinomial(2000, joint.ravel())
    fitted, counts = FeatureGrouper(2, "log", 1).fit(cells, y, counts), counts.reshape(12, 2)
    prior, grouped = counts.sum(0) / 2000, fitted.posteriors_[0][fitted.transform(cells)[::2, 0]]
    apart = (counts + prior) / (counts.sum(axis=1, keepdims=True) + 1)
    truth = (joint * np.log([grouped / prior, apart / grouped])).sum(axis=(1, 2))
    samples = rng.multinomial(400, joint.ravel(), 400)
    found = pd.concat(fitted.summary(cells, y, sample_weight=sample) for sample in samples)
    for name, value in zip(("gain", "loss"), truth, strict=True):
        assert (found[f"{name}_lower"].le(value) & found[f"{name}_upper"].ge(value)).mean() >= 0.92
        assert (found[f"{name}_lower"].gt(value) | found[f"{name}_upper"].lt(value)).mean() >= 0.02


def test_counts_are_repeated_rows(grouper):
    grouper = copy.copy(grouper).set_params(weighting="counts")
    X, y = draw(np.random.default_rng(3), 60)
    times = np.arange(60) % 3
    repeated = grouper.summary(X.loc[X.index.repeat(times)], y.repeat(times))
    pd.testing.assert_frame_equal(grouper.summary(X, y, sample_weight=times), repeated)


def test_a_numeric_target_gains_squared_units():
    fitted = FeatureGrouper(2, "squared", None).fit([["a"], ["b"], ["c"]] * 5, [0, 2, 10] * 5)
    found = fitted.summary([["a"], ["c"]], [-1, 12]).iloc[0]
    assert found["gain"] == pytest.approx(((25 - 4) + (64 - 4)) / 2)
    assert found["loss"] == pytest.approx((4 - 1) / 2)


def test_a_difference_that_the_sample_missed_still_widens_the_interval():
    fitted = FeatureGrouper(2, "zero-one", None).fit([["a"], ["a"], ["b"]] * 9, [0, 0, 1] * 9)
    found = fitted.summary([["a"]] * 100, [0] * 100).iloc[0]
    assert found["gain"] == 0 and found["gain_upper"] == pytest.approx(np.log(40) / 100)


def test_the_training_data_draw_a_warning(grouper):
    with pytest.warns(UserWarning, match="intervals do not hold"):
        grouper.summary(*draw(np.random.default_rng(0), 4000))


def test_bad_data_are_refused(grouper):
    X, y = draw(np.random.default_rng(4), 5)
    for data, cause in [((X,), "both"), ((X, ["?"] * 5), "did not see"), ((X[:1], y[:1]), "two")]:
        with pytest.raises(ValueError, match=cause):
            grouper.summary(*data)
