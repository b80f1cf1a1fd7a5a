"""What keeps the estimators honest on new data: cross-fitting, and choices by held-out risk."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from lecam import ConvergenceWarning, InputError, feature_deficiency
from lecam.learn import (
    FeatureGrouper,
    ModalFeatures,
    estimate_deficiency,
    held_out_risk,
    noise_floor,
)
from lecam.learn.columns import read_column
from lecam.learn.validation import shuffle


def rare_categories(size, strength=0.5, seed=0):
    chance = 1 / (1 + np.exp(-strength * np.random.default_rng(0).standard_normal(1000)))
    rng = np.random.default_rng(seed + 1)
    x = rng.integers(1000, size=(size, 1))
    return x, rng.random(size) < chance[x[:, 0]]


def new_loss(encoder, train, test):
    grouped = getattr(encoder, "output", None) == "group"
    model = make_pipeline(encoder, *[OneHotEncoder()] * grouped, LogisticRegression()).fit(*train)
    return log_loss(test[1], model.predict_proba(test[0]))


@pytest.mark.parametrize(
    "encoder",
    [
        FeatureGrouper(4, "log", intervals=False),
        FeatureGrouper(4, "log", intervals=False, output="woe"),
        ModalFeatures(),
    ],
    ids=["groups", "woe", "modes"],
)
def test_rare_categories_do_not_leak_their_labels(encoder):
    data = rare_categories(3000), rare_categories(20_000, seed=1)
    assert new_loss(encoder, *data) < 0.696
    assert new_loss(encoder.set_params(cv=None), *data) > 0.75


def test_intervals_of_noise_do_not_leak_their_labels():
    rng = np.random.default_rng(0)
    data = [(rng.random((size, 6)), rng.random(size) < 0.5) for size in (1000, 10_000)]
    crossed, plain = (new_loss(FeatureGrouper(8, "log", cv=cv), *data) for cv in (5, None))
    assert crossed < 0.725 < 0.75 < plain


def test_a_later_step_meets_every_group_and_learns_nothing_from_identifiers():
    ids, y = np.arange(2000).astype(str)[:, None], np.arange(2000) % 3 == 0
    grouper = FeatureGrouper(2, "log")
    groups = grouper.fit_transform(ids, y)[:, 0]
    assert set(groups) == set(grouper.transform(ids)[:, 0]) == {0, 1}
    assert abs(np.corrcoef(groups, y)[0, 1]) < 0.08


def test_well_known_categories_keep_their_groups_even_against_their_posteriors():
    rates = np.repeat([0.05, 0.5, 0.56, 0.95], [3000, 3000, 3000, 1000])
    X, y = rates.astype(str)[:, None], np.random.default_rng(0).random(10_000) < rates
    grouper = FeatureGrouper(3, "log", min_share=0.2)
    assert (grouper.fit_transform(X, y) == grouper.transform(X)).all()


def test_rows_that_are_counts_are_spread_over_the_folds():
    X, y, counts = [["a"], ["a"], ["b"], ["b"], ["c"]], [0, 1, 0, 1, 0], [900, 100, 200, 800, 0]
    for encoder in FeatureGrouper(2, "log", output="posterior"), ModalFeatures():
        crossed = encoder.fit_transform(X, y, sample_weight=counts)
        assert crossed == pytest.approx(encoder.transform(X), abs=0.1)


def test_modal_features_of_a_fold_by_hand():
    x, y = rare_categories(4000, strength=2)
    model = ModalFeatures(smoothing=3, cv=KFold(2))
    crossed = model.fit_transform(x, y)[:2000, 0]
    ones, sizes = (np.bincount(x[2000:, 0], w, 1000)[x[:2000, 0]] for w in (y[2000:], None))
    rates = (ones + 3 * y.mean()) / (sizes + 3)
    assert not crossed[sizes == 0].any()
    assert abs(np.corrcoef(crossed[sizes > 0], rates[sizes > 0])[0, 1]) == pytest.approx(1)


def test_splitters_keep_clusters_apart_and_the_future_out():
    person = np.repeat(np.arange(200), 10)
    X, y = person.astype(str)[:, None], person % 2
    assert ModalFeatures().fit_transform(X, y).all()
    assert not ModalFeatures(cv=GroupKFold(4)).fit_transform(X, y, groups=person).any()
    assert not ModalFeatures(cv=TimeSeriesSplit(3)).fit_transform(X, y).any()
    grouper = FeatureGrouper("auto", "log", cv=GroupKFold(4)).fit(X, y, groups=person)
    assert len(grouper.posteriors_[0]) == 1
    for cv, message in (ShuffleSplit(), "twice"), (1, "cv"), ([([0, 1], [1])], "same row"):
        with pytest.raises(InputError, match=message):
            ModalFeatures(cv=cv).fit(X, y)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": rng.integers(1000, 90_000, 4000),
            "code": rng.integers(30, size=4000),
            "noise": rng.random(4000),
            "name": rng.integers(300, size=4000).astype(str),
        }
    )
    return X, rng.random(4000) < 0.05 + 0.3 * (X["amount"] > 40_000) + 0.3 * (X["code"] % 3)


def test_held_out_risk_chooses_intervals_and_numbers_of_groups(mixed):
    amount, code, noise, name = FeatureGrouper("auto", "log").fit(*mixed).groupings_
    assert amount.edges == pytest.approx([40_000], rel=0.02)
    assert code.edges is None
    assert len(code.masses) in (3, 4)
    assert code.posteriors[code.groups, 1] == pytest.approx([0.22, 0.52, 0.82] * 10, abs=0.08)
    assert len(noise.masses) == len(name.masses) == 1
    by_column = FeatureGrouper({"code": 2, 2: "auto"}, "log").fit(*mixed)
    assert [len(rows) for rows in by_column.posteriors_] == [8, 2, 1, 8]


def test_the_gains_of_a_stored_fit_are_those_on_new_data(mixed):
    grouper = pickle.loads(pickle.dumps(FeatureGrouper(3, "brier").fit(*mixed)))
    truths = 2 * 0.09 * np.array([(39 / 89) * (50 / 89), 2 / 3, 0, 0])
    for fit, truth in zip(grouper._fits, truths, strict=True):
        gain, error = fit.gain()
        assert abs(gain - truth) < 3 * error + 1e-3 < 0.025


@pytest.mark.parametrize("max_bins", [2, 3, 16, 256])
def test_heavy_values_take_one_bin_each(max_bins):
    weights = np.ones(1000)
    weights[[0, 500, 501, 999]] = 1e6
    bins = read_column([pd.Series(range(1000))], cut=True).as_runs(weights, max_bins).places
    sizes = np.bincount(bins)
    assert max_bins - 1 <= len(sizes) <= max_bins
    if max_bins > 3:
        assert (sizes[bins[[0, 500, 501, 999]]] == 1).all()
        assert sizes.max() <= 1 + 996 / (max_bins - 5)


def test_weights_near_counts_are_counts():
    X, y, counts = [["a"], ["a"], ["b"], ["b"]], [0, 1, 0, 1], np.array([900, 400, 300, 800.0])
    exact, near = (FeatureGrouper(2, "log").fit(X, y, w) for w in (counts, counts * (1 + 1e-8)))
    assert (exact.posteriors_[0] == near.posteriors_[0]).all()


def test_columns_that_matter_only_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(6, size=(2000, 2)), columns=["a", "b"])
    y = X.sum(axis=1) % 2
    X["b"] = X["b"].where(X["b"] > 0)
    for encoder in FeatureGrouper(2, "log", cross=[("a", 1)]), ModalFeatures(cross=[("a", "b")]):
        for found in encoder.fit_transform(X, y), encoder.transform(X):
            assert abs(np.corrcoef(found[:, 2], y)[0, 1]) == pytest.approx(1, abs=1e-4)
        assert encoder.get_feature_names_out()[2].startswith("a_x_b")
    for cross in ("a", "b"), [("a", "a")], [("a", "c")], "a":
        with pytest.raises(InputError, match="cross"):
            FeatureGrouper(cross=cross).fit(X, y)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, -1e-60)])
def test_squared_loss_finds_the_best_groups_of_means(offset, unit):
    rng = np.random.default_rng(0)
    x = rng.integers(7, size=300)
    y = rng.normal(size=7)[x] + rng.normal(size=300)
    grouper = FeatureGrouper(3, "squared", None, intervals=False, output="posterior")
    fitted = (
        grouper.fit(x[:, None], offset + unit * y).transform(x[:, None])[:, 0] - offset
    ) / unit
    sums, sizes = np.bincount(x, y), np.bincount(x)
    members = np.indices([3] * 7).reshape(7, -1).T[:, None] == np.arange(3)[:, None]
    explained = ((members @ sums) ** 2 / np.maximum(members @ sizes, 1)).sum(axis=1).max()
    assert ((y - fitted) ** 2).sum() == pytest.approx(y @ y - explained)


def test_shrinkage_is_the_ratio_of_the_variances():
    rng = np.random.default_rng(0)
    x = rng.integers(2000, size=20_000)
    y = rng.normal(0, 0.5, 2000)[x] + rng.normal(0, 2, 20_000)
    grouper = FeatureGrouper(8, "squared", intervals=False).fit(x[:, None], y)
    assert grouper.smoothing_[0] == pytest.approx(16, rel=0.2)
    gain, error = grouper._fits[0].gain()
    assert gain == pytest.approx(0.25 * 8 / (8 + 16), abs=3 * error)
    assert error == pytest.approx(2 * np.sqrt(gain * 4.17 / 20_000), rel=0.2)


def test_a_quantity_under_another_loss_is_named():
    X, y = np.arange(600)[:, None] % 2, np.arange(600) // 2
    with pytest.raises(InputError, match="squared"):
        FeatureGrouper().fit(X, y + 0.5)
    with pytest.warns(UserWarning, match="300 different numbers.*squared"):
        FeatureGrouper(2, "log").fit(X, y)


def test_the_estimate_is_nearer_the_population_than_the_sample_is():
    rng = np.random.default_rng(0)
    population = rng.dirichlet([15, 10, 10], 120)
    groups = population[:, 0] > 0.43
    sample, truth = rng.multinomial(15, population), feature_deficiency(population, groups).value
    assert feature_deficiency(sample, groups).value > 1.5 * truth
    assert estimate_deficiency(sample, groups).value == pytest.approx(truth, rel=0.3)
    plenty = estimate_deficiency(1e8 * population, groups, n_draws=2)
    assert plenty.value == pytest.approx(truth, abs=1e-3)


def test_work_that_there_is_no_time_for_is_reported():
    counts = np.random.default_rng(0).integers(30, size=(40, 3))
    with pytest.warns(ConvergenceWarning, match="29 of the numbers of groups"):
        risk = held_out_risk(counts, range(1, 31), time_limit=0)
    assert (risk.n_groups.tolist(), risk.skipped, risk.finished) == ([1], (*range(2, 31),), False)
    with pytest.warns(ConvergenceWarning, match="49 of the 50 shuffles"):
        floor = noise_floor(counts, 3, n_shuffles=50, time_limit=0)
    assert (len(floor.deficiencies), floor.n_skipped, floor.finished) == (1, 49, False)
    with pytest.warns(ConvergenceWarning, match="1 of 20 draws"):
        assert not estimate_deficiency(counts, np.arange(40) % 3, time_limit=0).finished


def test_a_shuffle_that_was_cut_short_does_not_raise_the_noise_floor(monkeypatch):
    counts = np.random.default_rng(0).integers(30, size=(40, 3))
    whole = noise_floor(counts, 3, loss="log", n_shuffles=2)
    clock, turns = [0.0], iter(range(9))

    def shuffle_slowly(*arguments):
        clock[0] = 100.0 * (next(turns) == 2)
        return shuffle(*arguments)

    monkeypatch.setattr("lecam.core.settings.time", SimpleNamespace(time=lambda: clock[0]))
    monkeypatch.setattr("lecam.learn.validation.shuffle", shuffle_slowly)
    with pytest.warns(ConvergenceWarning) as said:
        stopped = noise_floor(counts, 3, loss="log", n_shuffles=9, time_limit=10)
    assert "7 of the 9 shuffles" in str(said[-1].message)
    assert stopped.value == pytest.approx(whole.value)


@pytest.mark.parametrize("y", [["1", "a"], [1, np.nan], [1, None], [1, np.inf]])
def test_squared_loss_names_the_row_that_is_no_number(y):
    with pytest.raises(InputError, match=r"squared.*y\[1\]"):
        FeatureGrouper(2, "squared").fit([["a"], ["b"]], y)


@pytest.mark.parametrize("intervals", [False, True])
def test_a_class_seen_once_hides_no_gain_and_makes_none(intervals):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1000, 2))
    y = (rng.random(1000) < 0.35 + 0.1 * X[:, 0]).astype(int)
    grouper = FeatureGrouper(4, "log", intervals=intervals)
    before = grouper.fit(X, y).summary()["gain"]
    y[:20] = np.arange(2, 22)
    after = grouper.fit(X, y).summary()["gain"]
    assert before["x0"] > 0.02 and after.tolist() == pytest.approx(before.tolist(), abs=0.01)
    chosen = grouper.set_params(n_groups="auto").fit(X, y).summary()["groups"]
    assert chosen["x0"] > 1 == chosen["x1"]


def test_whole_numbers_are_cut_unless_codes_clearly_do_better():
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(4000, 12))
    y = rng.random(4000) < 0.1 + 0.04 * X[:, 0] + 0.3 * (X[:, 1] % 2)
    amount, code, *noise = (
        g.edges is not None for g in FeatureGrouper(4, "log").fit(X, y).groupings_
    )
    assert amount and not code and sum(noise) >= 8


@pytest.mark.parametrize(
    ("column", "code"),
    [
        (pd.Series([1, 2, 3, 4]), "2"),
        (pd.Series([1.1, 2.2, 3.3, 4.4], dtype="float32"), 2.2),
        (pd.Series(pd.Categorical(list("1234"), ordered=True)), 2),
    ],
)
def test_a_special_code_is_found_however_it_is_typed(column, code):
    X, y = column.repeat(50).to_frame("x"), np.repeat([0, 1, 0, 1], 50)
    grouper = FeatureGrouper(2, "log", special=[code], intervals=True).fit(X, y)
    assert grouper.transform(X)[:, 0].tolist() == y.tolist()


def test_a_crossing_takes_no_name_of_a_column():
    X = pd.DataFrame({"a": list("pq"), "b": list("pq"), "a_x_b": list("pq")})
    names = FeatureGrouper(2, "log", cross=[("a", "b")]).fit(X, [0, 1]).get_feature_names_out()
    assert names.tolist() == ["a", "b", "a_x_b", "a_x_b_"]


def test_an_unknown_loss_is_told_of_squared():
    with pytest.raises(InputError, match="'squared', 'poisson', 'gamma'; got 'mse'"):
        FeatureGrouper(loss="mse").fit([[0], [1]], [0.5, 1.5])


def test_noise_gains_nothing_against_many_classes():
    rng = np.random.default_rng(0)
    X, y = rng.integers(40, size=(2000, 2)), rng.integers(12, size=2000)
    grouper = FeatureGrouper(4, "log", smoothing=50, intervals=False)
    assert (grouper.fit(X, y).summary()["gain"] < 0.002).all()
    grouper.set_params(n_groups="auto", smoothing="auto")
    assert grouper.fit(X[:, :1], y).summary()["groups"].tolist() == [1]


@pytest.mark.parametrize("encoder", [FeatureGrouper(4, "log", output="woe"), ModalFeatures()])
def test_whole_class_weights_do_not_leak_a_rows_label(encoder):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2000, size=(2000, 1)).astype(str), rng.integers(2, size=2000)
    found = encoder.fit_transform(X, y, sample_weight=np.where(y, 5, 1))
    assert abs(np.corrcoef(found[:, 0], y)[0, 1]) < 0.1
