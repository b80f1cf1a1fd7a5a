"""Shares, trends, special codes and levels in `FeatureGrouper`, and its numeric outputs."""

import itertools

import numpy as np
import pandas as pd
import pytest

from lecam import InputError, bayes_risk
from lecam.learn import FeatureGrouper


def fit(values, counts, *arguments, **options):
    """The grouper of two-class counts, and each value's group."""
    each = pd.DataFrame({"x": values})
    X, y = each.loc[each.index.repeat(2)], np.tile([0, 1], len(each))
    grouper = FeatureGrouper(*arguments, **options).fit(X, y, sample_weight=np.ravel(counts))
    return grouper, grouper.transform(each)[:, 0].tolist()


def merged(counts, groups):
    return pd.DataFrame(counts).groupby(np.array(groups)).sum().to_numpy()


@pytest.mark.parametrize("seed", range(12))
def test_constrained_intervals_match_enumeration(seed):
    counts = np.random.default_rng(seed).integers(1, 40, (7, 2))
    trend = ["increasing", "decreasing", "auto"][seed % 3]
    signs = [[1], [-1], [1, -1]][seed % 3]

    def allowed(rows):
        steps = np.diff(rows[:, 1] / rows.sum(axis=1))
        monotone = any((sign * steps >= 0).all() for sign in signs)
        return monotone and len(rows) <= 3 and rows.sum(axis=1).min() >= 0.15 * counts.sum()

    runs = np.cumsum(list(itertools.product([0], *[[0, 1]] * 6)), axis=1)
    tables = [np.add.reduceat(counts, np.unique(r, return_index=True)[1]) for r in runs]
    grouper, groups = fit(np.arange(7), counts, 3, "log", min_share=0.15, monotone={"x": trend})
    assert allowed(merged(counts, groups))
    least = min(bayes_risk(rows, "log") for rows in tables if allowed(rows))
    assert bayes_risk(merged(counts, groups), "log") == pytest.approx(least)
    assert allowed(grouper.posteriors_[0] * grouper.groupings_[0].masses[:, None] * counts.sum())


def test_smoothing_keeps_the_trend():
    counts = [[9000, 1000], [4000, 6000], [2, 8]]
    rates = fit([1, 2, 3], counts, 3, "log", 100, monotone="increasing")[0].posteriors_[0][:, 1]
    assert len(rates) == 3
    assert (np.diff(rates) >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_constraints_hold_with_special_and_missing_values(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 40, (9, 2)) * rng.choice([1, 10], (9, 1))
    values = [1, 2, 3, 4, 5, 6, -9, 3.5, np.nan]
    grouper, groups = fit(
        values, counts, 4, min_share=0.1, monotone="increasing", special=[-9, 3.5]
    )
    rows = merged(counts, groups)
    assert len(rows) <= 4
    assert rows.sum(axis=1).min() >= 0.1 * counts.sum()
    assert (np.diff(groups[:6]) >= 0).all()
    assert (np.diff((rows[:, 1] / rows.sum(axis=1))[: groups[5] + 1]) >= 0).all()
    assert grouper.groupings_[0].masses == pytest.approx(rows.sum(axis=1) / counts.sum())


@pytest.mark.parametrize("codes", [[-9, -8, -7], ["refused", "?", -7]])
def test_special_codes_join_intervals_or_stand_apart(codes):
    counts = [[20, 80], [95, 5], [50, 50], [95, 5], [75, 25]]
    assert fit([*codes, 1, 2], counts, 4, "log", special=codes)[1] == [3, 0, 2, 0, 1]


def test_ordered_levels_merge_with_their_neighbours():
    levels = ["low", "mid", "unused", "high", "top"]
    column = pd.Categorical(["low", "mid", "high", "top", None], levels, ordered=True)
    counts = [[90, 10], [40, 60], [80, 20], [20, 80], [10, 90]]
    grouper, groups = fit(column, counts, 2, "log")
    assert groups == [0, 0, 0, 1, 1]
    assert grouper.transform(pd.DataFrame({"x": ["unused"]})) == 0
    assert fit(column, counts, 2, "log", intervals=False)[1][:2] == [0, 1]


def test_a_trend_for_all_goes_to_the_columns_that_have_an_order():
    X = pd.DataFrame({"n": np.arange(400) % 4, "s": list("abcd") * 100})
    y = X["n"] + 3 * (X["n"] == 1)
    numbers, texts = FeatureGrouper(4, "squared", None, monotone="increasing").fit(X, y).groupings_
    assert numbers.means == pytest.approx([0, 3], abs=1e-3)
    assert texts.means == pytest.approx([0, 2, 3, 4], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": "auto"}, "monotone.*two"),
        ({"monotone": "up"}, "monotone must be"),
        ({"monotone": {"s": "auto"}}, "monotone.*'s' is not one"),
        ({"monotone": "auto", "intervals": False}, "monotone.*X has none"),
        ({"special": {"s": ["a"]}}, "special.*'s' is not one"),
        ({"special": [[1]]}, "special must list"),
        ({"min_share": 5}, "min_share"),
        ({"min_share": {"t": 0.1}}, "min_share names 't'"),
        ({"n_groups": {("n", "s"): 2}}, "not in cross"),
        ({"n_groups": "best"}, "n_groups"),
        ({"output": "rate"}, "output"),
        ({"output": "woe", "loss": "squared"}, "woe"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(options, message):
    X = pd.DataFrame({"n": np.arange(60) % 5, "s": list("abc") * 20})
    with pytest.raises(InputError, match=message):
        FeatureGrouper(**options).fit(X, np.arange(60) % 3)


def test_weights_of_evidence_and_posteriors_by_hand():
    counts = np.array([[90, 10], [30, 70], [0, 20]])
    odds = np.log([10 / 90, 70 / 30, 20 / 0.5]) - np.log(100 / 120)
    assert fit(list("abc"), counts, 3, "log", None, output="woe")[1] == pytest.approx(odds)
    rates = fit(list("abc"), counts, 3, "log", None, output="posterior")[1]
    assert rates == pytest.approx([0.1, 0.7, 1])


def test_each_of_many_classes_gets_a_column():
    X, y = pd.DataFrame({"s": list("aaaabbbb")}), list("uuvwuvww")
    grouper = FeatureGrouper(2, "log", None, output="woe").set_output(transform="pandas").fit(X, y)
    assert grouper.transform(X).iloc[0].to_dict() == pytest.approx(
        {"s_u": np.log((2 / 3) / (2 / 5)), "s_v": 0, "s_w": np.log((1 / 3) / (3 / 5))}
    )
