"""The H-score of samples, against its definition and its invariances."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import lecam


def samples(size=300, width=4, n_classes=3, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=size)
    centres = signal * rng.standard_normal((n_classes, width))
    return centres[labels] + rng.standard_normal((size, width)), labels


def by_definition(features, labels, shrinkage=0.0):
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    means = pd.DataFrame(features).groupby(labels).transform("mean").to_numpy()
    shrunk = (1 - shrinkage) * np.cov(features.T, bias=True) + shrinkage * np.eye(features.shape[1])
    return (1 - shrinkage) * np.trace(np.linalg.solve(shrunk, np.cov(means.T, bias=True))) / 2


FEATURES, LABELS = samples()
SCORE = by_definition(FEATURES, LABELS)


@pytest.mark.parametrize("shrinkage", [0, 0.3, 1])
def test_it_follows_equation_26_across_blocks(shrinkage):
    features, labels = samples(70_000)
    order = np.argsort(labels)
    score = lecam.h_score(features[order], labels[order], shrinkage=shrinkage)
    assert score == pytest.approx(by_definition(features, labels, shrinkage), rel=1e-11)


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-8, 0), (1e-300, 0), (-1e250, 0), (1, 1e8), (1e-8, 1), (1e12, -1e15)]
)
@pytest.mark.parametrize("shrinkage", [0, "auto"])
def test_rescaling_or_shifting_a_column_changes_nothing(scale, shift, shrinkage):
    moved = FEATURES.copy()
    moved[:, 1] = moved[:, 1] * scale + shift
    expected = lecam.h_score(FEATURES, LABELS, shrinkage=shrinkage)
    assert lecam.h_score(moved, LABELS, shrinkage=shrinkage) == pytest.approx(expected, rel=1e-8)


def test_constant_and_dependent_columns_add_nothing():
    padded = np.column_stack([FEATURES, np.full(300, 0.1), FEATURES @ [1, 2, 3, 4] + 1e6])
    result = lecam.HScoreAccumulator().update(padded, LABELS).result()
    assert (result.value, result.rank, result.n_features) == (pytest.approx(SCORE), 4, 6)
    integers = [[0, 0, 1], [1, 1, 1], [2, 2, 1], [1, 1, 1], [2, 2, 1], [4, 4, 1]]
    assert lecam.h_score(integers, [-1, -1, -1, 1, 1, 1]) == pytest.approx(1 / 7)
    assert lecam.h_score(np.ones(300), LABELS) == lecam.h_score(FEATURES, [0] * 300) == 0


def test_one_column_scores_half_its_squared_correlation():
    expected = np.corrcoef(FEATURES[:, 0], LABELS > 0)[0, 1] ** 2 / 2
    assert lecam.h_score(FEATURES[:, 0], LABELS > 0) == pytest.approx(expected)


@pytest.mark.parametrize(
    "form",
    [
        *(np.uint8, np.float16, np.float32, np.asfortranarray, np.ndarray.tolist, sp.coo_matrix),
        *(pd.DataFrame, pl.DataFrame, lambda a: pd.DataFrame(a).astype("Int64")),
    ],
)
def test_features_of_any_type(form):
    whole = np.round(20 * (FEATURES - FEATURES.min()))
    assert lecam.h_score(form(whole), LABELS) == pytest.approx(by_definition(whole, LABELS))


@pytest.mark.parametrize(
    "labels",
    [
        [[1, "1", (1, 2)][i] for i in LABELS],
        np.array(["x", "y", ""])[LABELS],
        LABELS * 1e9 - 0.5,
        LABELS[:, None],
        LABELS.astype("M8[ns]") + LABELS.astype("m8[D]"),
        pd.Series(LABELS).astype("category").cat.add_categories([9]),
        pd.DataFrame({"class": LABELS}),
        pl.Series(LABELS.astype(str)),
    ],
)
def test_labels_of_any_type(labels):
    assert lecam.h_score(FEATURES, labels) == pytest.approx(SCORE)


def test_series_are_aligned_by_their_index():
    labels = pd.Series(LABELS).sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="by index"):
        assert lecam.h_score(pd.DataFrame(FEATURES), labels) == pytest.approx(SCORE)


@pytest.mark.filterwarnings("ignore::lecam.SmallSampleWarning")
@pytest.mark.parametrize("batch", [7, 25, 60])
@pytest.mark.parametrize("width", [40, 90])
def test_fewer_samples_than_features_in_a_batch_or_in_all(width, batch):
    features, labels = samples(60, width)
    features *= np.logspace(-120, 120, width)
    total = lecam.HScoreAccumulator()
    for start in range(0, 60, batch):
        total.update(features[start : start + batch], labels[start : start + batch])
    assert total.result(shrinkage=0.3).value == pytest.approx(by_definition(features, labels, 0.3))
    plain = total.result()
    assert plain.rank == min(59, width)
    assert total.two_sided(plain.weights) == pytest.approx(plain.value)


def test_very_wide_features_need_no_square_matrix():
    features, labels = samples(30, 5)
    # Repeating each column r times multiplies the eigenvalues by r, as a weaker ridge would.
    expected = by_definition(features, labels, 0.2)
    ridge = 10_000 * 0.2 / 0.8
    found = lecam.h_score(np.tile(features, 10_000), labels, shrinkage=ridge / (1 + ridge))
    assert found == pytest.approx(expected)


def test_the_best_weights_attain_the_one_sided_score():
    names = np.array(["c", "a", "b"])[LABELS]
    result = lecam.HScoreAccumulator().update(FEATURES, names).result()
    assert result.y_labels == ("a", "b", "c")
    by_name = pd.DataFrame(result.weights, result.y_labels).iloc[::-1]
    for weights in (result.weights, by_name, {k: v.tolist() for k, v in by_name.T.items()}):
        assert lecam.two_sided_h_score(FEATURES, names, weights) == pytest.approx(SCORE)
    # The score is quadratic in the weights, with its peak at the best ones.
    assert lecam.two_sided_h_score(FEATURES, names, 3 * result.weights + 5) == pytest.approx(
        -3 * SCORE
    )


def test_table_1_aic_column():
    parameters = np.array([138.4, 143.7, 4.3, 8.1, 14.3, 20.2, 22.9, 23.9, 55.9]) * 1e6
    scores = [148.3, 152.7, 45.9, 59.5, 81.2, 89.1, 179.8, 181.2, 241.1]
    printed = [41.9, 42.2, 42.6, 53.3, 70.2, 73.5, 162.2, 162.9, 198.1]
    found = [lecam.aic_h_score(h, n, 1.3e6) for h, n in zip(scores, parameters, strict=True)]
    assert_allclose(found, printed, rtol=0, atol=0.1)


def test_noise_scores_the_ceiling_with_few_samples_unless_shrunk():
    features, labels = samples(60, 100, signal=0)
    with pytest.warns(lecam.SmallSampleWarning, match="noise would score 1 of a possible 1"):
        assert lecam.h_score(features, labels) == pytest.approx(1)
    assert lecam.h_score(features, labels, shrinkage="auto") < 0.25
    with pytest.warns(lecam.SmallSampleWarning):
        assert lecam.h_score(*samples(60, 100), shrinkage="auto") > 0.8


def test_automatic_shrinkage_fades_with_many_samples():
    features, labels = samples(20_000)
    plain = lecam.h_score(features, labels)
    assert plain * 0.999 < lecam.h_score(features, labels, shrinkage="auto") <= plain


def test_noise_is_the_mean_score_of_shuffled_labels():
    features, labels = samples(40, 3)
    rng = np.random.default_rng(0)
    scores = [lecam.h_score(features, rng.permutation(labels), shrinkage=0.2) for _ in range(500)]
    noise = lecam.HScoreAccumulator().update(features, labels).result(shrinkage=0.2).noise
    assert noise == pytest.approx(np.mean(scores), rel=0.08)


def test_memory_mapped_features_are_not_copied(tmp_path):
    peaks = []
    for size in (20_000, 100_000):
        features, labels = samples(size, 64)
        np.save(tmp_path / f"{size}.npy", features.astype(np.float32))
        mapped = np.load(tmp_path / f"{size}.npy", mmap_mode="r")
        tracemalloc.start()
        lecam.h_score(mapped, labels)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0] < 10e6


def with_entry(value):
    features = np.ones((40_000, 2))
    features[35_000, 1] = value
    return features, np.zeros(40_000)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (*with_entry(np.nan), r"features\[35000, 1\] is NaN"),
        (*with_entry(np.inf), r"features\[35000, 1\] is infinite"),
        (*with_entry(1e308), "too large"),
        (np.full((2, 1), np.inf), [0, 1], "infinite"),
        (pd.DataFrame({"a": [1, "x"]}), [0, 1], r"features\[1, 'a'\] is not a number"),
        ([[1, 2], [3]], [0, 1], "ragged"),
        ([], [], "empty"),
        (None, [], "features must be"),
        (np.zeros((2, 2, 2)), [0, 1], "Pool or flatten"),
        (FEATURES.T, LABELS, "transposed"),
        (FEATURES, np.eye(3)[LABELS], "argmax"),
        ([1, 2], "ab", "got a str"),
        ([1, 2], [[0], [1]], "unhashable"),
        ([1, 2], [0, np.nan], r"labels\[1\] is missing"),
        ([1, 2], pd.Series(["a", None], dtype="string"), r"labels\[1\] is missing"),
        (np.broadcast_to(0.0, (20_000, 20_000)), [0, 1], "limit"),
    ],
)
def test_bad_samples_are_named(features, labels, message):
    with pytest.raises(lecam.InputError, match=message):
        lecam.h_score(features, labels)


def test_a_refused_batch_changes_nothing():
    total = lecam.HScoreAccumulator()
    with pytest.raises(lecam.InputError, match="no samples"):
        total.result()
    frame = pd.DataFrame(FEATURES)
    total.update(frame, LABELS).merge(lecam.HScoreAccumulator())
    for batch in (FEATURES[:, :2], FEATURES * np.nan, frame.iloc[:, ::-1]):
        with pytest.raises(lecam.InputError):
            total.update(batch, LABELS)
    with pytest.raises(lecam.InputError, match="from 0 to 1"):
        total.result(shrinkage=2)
    assert (total.result().n_samples, total.result().value) == (300, pytest.approx(SCORE))


@pytest.mark.filterwarnings("ignore::lecam.SmallSampleWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-2, 2)),
    st.sampled_from([0, 0.5, "auto"]),
    st.data(),
)
def test_any_split_and_any_units_give_the_same_score(whole, shrinkage, data):
    size, width = whole.shape
    labels = data.draw(arrays(int, size, elements=st.integers(0, 3)))
    units = data.draw(arrays(float, width, elements=st.sampled_from([1e-300, 1e-8, 1, 1e12])))
    features = (whole + data.draw(st.sampled_from([0, 1000]))) * units
    before = features.copy()
    total = lecam.HScoreAccumulator()
    for rows in np.array_split(np.arange(size)[::-1], data.draw(st.integers(1, size))):
        part = lecam.HScoreAccumulator().update(features[rows], -labels[rows])
        total.merge(pickle.loads(pickle.dumps(part)))
    result = total.result(shrinkage=shrinkage)
    expected = lecam.h_score(whole, labels, shrinkage=result.shrinkage)
    assert result.value == pytest.approx(expected, abs=1e-8)
    assert 0 <= result.value <= result.ceiling
    assert total.two_sided(result.weights) >= result.value - 1e-8
    assert np.isfinite(result.bias).all()
    assert_array_equal(features, before)


def test_features_that_give_the_class_away_reach_the_ceiling():
    labels = np.arange(300) % 3
    features = np.c_[np.eye(3)[labels], np.random.default_rng(0).normal(size=(300, 4))]
    found = lecam.HScoreAccumulator().update(features, labels).result()
    assert (found.value, found.ceiling) == pytest.approx((1, 1))


def test_a_continuous_target_is_refused_and_grades_are_not():
    features = np.random.default_rng(0).standard_normal(3000)
    for count, labels in ((3000, features), (3000, features.round(1)), (10, list(features))):
        with pytest.raises(lecam.InputError, match="continuous"):
            lecam.h_score(features[:count], labels[:count], shrinkage="auto")
    scores = lecam.HScoreAccumulator()
    for batch in np.split(features[:300], 30):
        scores.update(batch, batch.astype(np.float32))
    with pytest.raises(lecam.InputError, match="continuous"):
        scores.result()
    halves = np.clip((2 * features).round(), -5, 5)
    assert lecam.h_score(features, halves / 2) == lecam.h_score(features, halves)
