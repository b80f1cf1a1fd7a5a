"""The estimators on new data, against TargetEncoder and optbinning; and the estimated deficiency.

The flights and occupations are sampled from count tables in the folder of `--tables`, and Adult is
the file of `--adult`. Rows whose data are not given are left out.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import count_tables, heading, timed
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from lecam import feature_deficiency, information
from lecam.learn import FeatureGrouper, ModalFeatures, estimate_deficiency, learn_grouping

FOLDS = KFold(5, shuffle=True, random_state=0)
BINS, MIN_SHARE = 8, 0.05
SAMPLES = 12


def pipeline(encoder: Any, model: Any) -> Any:
    grouped = isinstance(encoder, FeatureGrouper) and encoder.output == "group"
    return make_pipeline(encoder, *[OneHotEncoder()] * grouped, model)


def logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=1000)


def compare(encoders: dict[str, Any], X: Any, y: Any, gain_of: Any, targets: list[str]) -> None:
    """Each encoder's test gain and time to `fit_transform`, as ratios to those of the first."""
    rows = [
        (gain_of(clone(one)), timed(lambda one=one: clone(one).fit_transform(X, y))[0])
        for one in encoders.values()
    ]
    for name, (gain, took), target in zip(encoders, rows, ["", *targets], strict=True):
        print(
            f"{name:<28} gain {gain:.5f} ({gain / rows[0][0]:4.0%})  {1000 * took:5.0f} ms "
            f"({rows[0][1] / took:.2f} times faster)  {target}",
            flush=True,
        )


def tail_numbers(counts: np.ndarray) -> None:
    heading("60,000 flights by tail number: logistic regression's gain on the other flights")
    cells = np.repeat(np.arange(counts.size), counts.astype(int).ravel())
    x, y = np.divmod(np.random.default_rng(0).permutation(cells), counts.shape[1])
    X = pd.DataFrame({"tail": np.char.add("N", x.astype(str))})
    train, test = slice(60_000), slice(60_000, None)
    blind = -np.log(np.bincount(y[train]) / 60_000)[y[test]].mean()

    def gain_of(encoder: Any) -> float:
        model = pipeline(encoder, logistic()).fit(X[train], y[train])
        return float(blind - log_loss(y[test], model.predict_proba(X[test])))

    encoders = {
        "TargetEncoder": TargetEncoder(cv=FOLDS),
        "FeatureGrouper(8, 'log')": FeatureGrouper(8, "log"),
        "ModalFeatures()": ModalFeatures(),
    }
    compare(encoders, X[train], y[train], gain_of, ["target 95%, 0.5", "target 105%, 0.5"])


def numeric_target() -> None:
    heading("A numeric target, 4,000 generated categories, 60,000 rows: test R-squared")
    rng = np.random.default_rng(0)
    x = rng.choice(4000, 160_000, p=rng.dirichlet(np.ones(4000)))
    y = rng.normal(0, 0.5, 4000)[x] + rng.normal(size=len(x))
    X = pd.DataFrame({"shop": np.char.add("s", x.astype(str))})
    train, test = slice(60_000), slice(60_000, None)

    def gain_of(encoder: Any) -> float:
        model = pipeline(encoder, LinearRegression()).fit(X[train], y[train])
        return float(model.score(X[test], y[test]))

    encoders = {
        "TargetEncoder": TargetEncoder(cv=FOLDS),
        "FeatureGrouper(8, 'squared')": FeatureGrouper(8, "squared"),
    }
    compare(encoders, X[train], y[train], gain_of, ["target 90%, 0.5"])


def adult_pipelines(X: pd.DataFrame, y: np.ndarray) -> None:
    from optbinning import BinningProcess

    heading(f"Adult, {len(y):,} rows and all columns: logistic regression over ten splits")
    encoders = {
        "TargetEncoder": TargetEncoder(cv=FOLDS),
        "optbinning": BinningProcess(list(X.columns)),
        "FeatureGrouper('auto', 'log')": FeatureGrouper("auto", "log"),
        "the same, output='woe'": FeatureGrouper("auto", "log", output="woe"),
    }
    first = None
    for name, encoder in encoders.items():
        scores = []
        for train, test in ShuffleSplit(10, test_size=0.3, random_state=0).split(X):
            model = pipeline(clone(encoder), logistic()).fit(X.iloc[train], y[train])
            forecasts = model.predict_proba(X.iloc[test])[:, 1]
            scores.append([log_loss(y[test], forecasts), roc_auc_score(y[test], forecasts)])
        loss, auc = np.mean(scores, axis=0)
        first = first or loss
        print(
            f"{name:<30} log loss {loss:.4f} ({loss / first - 1:+.1%})  AUC {auc:.4f}", flush=True
        )


def adult_constraints(X: pd.DataFrame, y: np.ndarray) -> None:
    from optbinning import BinningProcess, OptimalBinning

    heading(f"Adult's numbers in {BINS} monotone bins of {MIN_SHARE:.0%} or more: millinats kept")
    X = X.select_dtypes("number").astype(float)
    rises = {name: np.corrcoef(X[name], y)[0, 1] > 0 for name in X}
    trends = {name: "increasing" if up else "decreasing" for name, up in rises.items()}
    options = {
        name: {
            "max_n_bins": BINS,
            "min_bin_size": MIN_SHARE,
            "monotonic_trend": "ascending" if up else "descending",
        }
        for name, up in rises.items()
    }
    for name in X:
        x = X[[name]].to_numpy()
        ours = FeatureGrouper(BINS, "log", min_share=MIN_SHARE, monotone=trends[name])
        peer, unbinned = OptimalBinning(**options[name]), clone(ours).set_params(max_bins=len(x))
        took, peer_took = fit_time(ours, x, y), fit_time(peer, x[:, 0], y)
        bins = [one.transform(x)[:, 0] for one in (ours, unbinned.fit(x, y))]
        bins.append(peer.transform(x[:, 0], metric="indices"))
        kept = [1000 * information(pd.crosstab(found, y)) for found in bins]
        print(
            f"{name:<16} lecam {kept[0]:7.3f} ({kept[1]:7.3f} with a bin for each value)  "
            f"optbinning {kept[2]:7.3f}  {1000 * took:4.1f} ms, {peer_took / took:.1f} times faster"
        )
    ours = FeatureGrouper(BINS, "log", min_share=MIN_SHARE, monotone=trends)
    peer = BinningProcess(list(X.columns), binning_fit_params=options)
    ratio = fit_time(peer, X, y) / fit_time(ours, X, y)
    print(f"all the columns in one call: {ratio:.1f} times faster (target 5)", flush=True)


def fit_time(estimator: Any, X: Any, y: np.ndarray) -> float:
    return timed(lambda: estimator.fit(X, y), repeats=9)[0]


def estimates(name: str, counts: np.ndarray) -> None:
    for size in (2000, 20_000):
        found = []
        for seed in range(SAMPLES):
            rng = np.random.default_rng(seed)
            sample = rng.multinomial(size, counts.ravel() / counts.sum()).reshape(counts.shape)
            groups = learn_grouping(sample, 4, loss="log").groups
            measured = (feature_deficiency(table, groups).value for table in (counts, sample))
            found.append([*measured, estimate_deficiency(sample, groups).value])
        truth, observed, estimate = np.transpose(found)
        errors = estimate / truth - 1
        print(
            f"{name:<22} {size:>6,} rows: true {truth.mean():.3f}  observed {observed.mean():.3f}  "
            f"estimate {estimate.mean():.3f} ({estimate.mean() / truth.mean() - 1:+.0%}; single "
            f"samples {errors.min():+.0%} to {errors.max():+.0%})",
            flush=True,
        )


def read_adult(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    names = (
        "age workclass fnlwgt education education-num marital-status occupation relationship race "
        "sex capital-gain capital-loss hours-per-week native-country income"
    )
    frame = pd.read_csv(path, names=names.split(), skipinitialspace=True)
    return frame.iloc[:, :-1], frame["income"].str.startswith(">").to_numpy(int)


def run(tables: Path | None, adult: Path | None = None) -> None:
    warnings.filterwarnings("ignore", module="optbinning")
    found = count_tables(tables)
    if "flights_tailnum_delay" in found:
        tail_numbers(found["flights_tailnum_delay"])
    numeric_target()
    if adult is not None:
        adult_pipelines(*read_adult(adult))
        adult_constraints(*read_adult(adult))
    heading(f"4 groups' deficiency in the population, mean of {SAMPLES} samples (target: 30%)")
    for name in sorted(found.keys() & {"flights_route_delay", "adult_occedu_marital"}):
        estimates(name, found[name])
