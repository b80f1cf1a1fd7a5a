"""The scikit-learn transformers, alone, in pipelines and on a local Dask cluster."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

from lecam import InputError, learn_features
from lecam.learn import FeatureGrouper, ModalFeatures, held_out_risk, noise_floor

PROFILES = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    shop = rng.integers(12, size=900)
    y = np.array(list("abc"))[rng.multinomial(1, PROFILES[shop % 3]).argmax(axis=1)]
    return pd.DataFrame({"shop": [f"s{i:02}" for i in shop], "day": rng.integers(5, size=900)}), y


@pytest.mark.parametrize(
    "estimator", [FeatureGrouper(3, weighting="counts"), ModalFeatures(weighting="counts")], ids=str
)
def test_scikit_learn_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    for name in (
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
        "check_set_output_transform",
    ):
        getattr(estimator_checks, name)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("loss", [None, "log", 1 - np.eye(3)])
def test_planted_groups_are_found(data, loss):
    X, y = data
    grouper = FeatureGrouper(3, loss).fit(X, y)
    assert grouper.groupings_[0].groups.tolist() == [0, 1, 2] * 4
    assert grouper.posteriors_[0] == pytest.approx(PROFILES, abs=0.07)
    assert grouper.classes_.tolist() == list("abc")


def test_every_container_gives_the_same_groups(data):
    X, y = data
    X = X.assign(shop=X["shop"].where(X["shop"] != "s03"))
    expected = FeatureGrouper(3, "log", intervals=False).fit(X, y).transform(X)
    lists = {"shop": [None if s != s else s for s in X["shop"]], "day": X["day"].tolist()}
    for form in (
        X.astype("category"),
        X.convert_dtypes(),
        X.to_numpy(),
        X.to_numpy().tolist(),
        pl.DataFrame(lists),
        pl.DataFrame(lists).cast({"shop": pl.Categorical}),
    ):
        grouper = pickle.loads(pickle.dumps(FeatureGrouper(3, "log", intervals=False).fit(form, y)))
        assert (grouper.transform(form) == expected).all()


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_set_output(data, kind):
    assert list(
        FeatureGrouper(2, "log").set_output(transform=kind).fit_transform(*data).columns
    ) == [
        "shop",
        "day",
    ]
    features = ModalFeatures(1).set_output(transform=kind).fit_transform(*data)
    assert list(features.columns) == ["shop_mode0", "day_mode0"]


def test_missing_is_its_own_category_and_unseen_is_not():
    X = [["a"]] * 20 + [[None], [np.nan], [pd.NA], [pd.NaT]] * 5 + [["nan"]] * 20
    grouper = FeatureGrouper(3).fit(X, [0] * 20 + [1] * 20 + [0, 1] * 10)
    assert grouper.transform([["a"], ["nan"], [np.nan], ["new"]]).ravel().tolist() == [0, 1, 2, 1]


def test_a_labelled_cost_matrix_is_aligned_with_the_classes(data):
    costs = pd.DataFrame([[0, 1], [0, 1], [1, 0]], index=list("cba"))
    assert FeatureGrouper(2, costs).fit(*data).groupings_[0].groups.tolist() == [0, 1, 1] * 4


def test_the_scale_of_fractional_weights_is_immaterial(data):
    plain = FeatureGrouper(3, "log").fit(*data)
    weighted = FeatureGrouper(3, "log").fit(*data, sample_weight=np.full(900, 1 / 900))
    assert weighted.posteriors_[0] == pytest.approx(plain.posteriors_[0], abs=1e-5)


def test_measurements_are_cut_into_intervals():
    x = np.random.default_rng(0).uniform(0, 3, 3000)
    y = np.r_[(x > 1) & (x < 2), np.full(200, 2)]
    grouper = FeatureGrouper(4, "log").fit(np.r_[x, np.full(200, np.nan)][:, None], y)
    assert grouper.groupings_[0].edges == pytest.approx([1, 2], abs=0.02)
    found = grouper.transform([[-np.inf], [0.5], [1.5], [99.0], [np.nan]])
    assert found.ravel().tolist() == [0, 0, 1, 2, 3]


def test_whole_numbers_that_gain_nothing_from_their_order_are_codes_unless_named():
    X, y = pd.DataFrame({"n": [1, 2, 3, 4] * 10}), [0, 1, 1, 0] * 10
    assert FeatureGrouper(3, "log").fit(X, y).groupings_[0].groups.tolist() == [0, 1, 1, 0]
    cut = FeatureGrouper(3, "log", intervals=["n"]).fit(X, y).groupings_[0]
    assert cut.edges.tolist() == [1.5, 3.5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_groups": 0}, "n_groups"),
        ({"smoothing": "much"}, "smoothing"),
        ({"smoothing": -1}, "smoothing"),
        ({"intervals": ["hour"]}, "'hour'"),
        ({"intervals": ["shop"]}, "'shop' is to be cut"),
        ({"loss": [[0, 1], [1, 0]]}, "loss has 2 rows"),
    ],
)
def test_bad_settings(data, settings, message):
    with pytest.raises(InputError, match=message):
        FeatureGrouper(**settings).fit(*data)


def test_grid_search_prefers_the_planted_number(data):
    model = make_pipeline(FeatureGrouper(loss="log"), OneHotEncoder(), LogisticRegression())
    grid = {"featuregrouper__n_groups": [1, 2, 3]}
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss").fit(data[0][["shop"]], data[1])
    assert search.best_params_ == {"featuregrouper__n_groups": 3}


def test_modal_features_are_white_and_as_correlated_as_they_say(data):
    X, y = data
    model = ModalFeatures(3, smoothing=None).fit(X[["shop"]], y)
    features = model.transform(X[["shop"]])
    assert features.T @ features / len(y) == pytest.approx(np.diag([1, 1, 0]), abs=1e-9)
    explained = pd.DataFrame(features).groupby(y).transform("mean").std(ddof=0)
    assert explained.to_numpy() == pytest.approx(model.correlations_[0], abs=1e-9)


def test_columns_folds_and_restarts_run_on_a_dask_cluster(data):
    from distributed import Client, LocalCluster

    counts = np.random.default_rng(0).integers(30, size=(40, 3))
    jobs = [
        lambda: FeatureGrouper(3, "log").fit_transform(*data),
        lambda: held_out_risk(counts, [2, 3], loss="log", n_folds=2).risks,
        lambda: noise_floor(counts, 2, loss="log", n_shuffles=2).deficiencies,
        lambda: learn_features(counts, 3).groups,
    ]
    expected = [job() for job in jobs]
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        done = 0
        for job, answer in zip(jobs, expected, strict=True):
            assert job() == pytest.approx(answer)
            counted = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert sum(counted.values()) > done
            done = sum(counted.values())
