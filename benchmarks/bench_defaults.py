"""What the defaults make of modest signals and of noise, and what they cost in time."""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bench_samples import logistic, pipeline
from common import agree, cpu_time, heading
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from lecam.cli import main
from lecam.learn import FeatureGrouper, load_grouping

SAMPLES, NOISE_SAMPLES = 10, 100


def names(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(np.char.add("c", codes.astype(str))).add_prefix("x")


def modest_signals(kind: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """20 columns, each of which moves the log odds by about a third."""
    if kind == "numbers":
        X = pd.DataFrame(rng.normal(size=(10_800, 20))).add_prefix("x")
        effects = X.to_numpy() / 3
    else:
        levels = rng.integers(3, size=(10_800, 20))
        X, effects = names(levels), 0.4 * (levels - 1)
    return X, rng.random(len(X)) < expit(effects.sum(axis=1) - 1)


def against_optbinning(kind: str) -> None:
    from optbinning import BinningProcess

    samples = [modest_signals(kind, np.random.default_rng(seed)) for seed in range(SAMPLES)]
    encoders = {
        "optbinning": BinningProcess(list(samples[0][0].columns)),
        "FeatureGrouper('auto', 'log')": FeatureGrouper("auto", "log"),
        "the same, output='woe'": FeatureGrouper("auto", "log", output="woe"),
    }
    for name, encoder in encoders.items():
        scores = []
        for X, y in samples:
            model = pipeline(clone(encoder), logistic()).fit(X[:800], y[:800])
            forecasts = model.predict_proba(X[800:])[:, 1]
            scores.append([log_loss(y[800:], forecasts), roc_auc_score(y[800:], forecasts)])
        loss, auc = np.mean(scores, axis=0)
        print(f"{kind:<12}{name:<32}log loss {loss:.4f}  AUC {auc:.4f}", flush=True)


def second_groups(weights: str) -> None:
    counted = []
    for seed in range(NOISE_SAMPLES):
        rng = np.random.default_rng(seed)
        X = names(rng.integers([2, 3, 30, 500], size=(2000, 4)))
        X = X.assign(amount=rng.random(2000), count=rng.poisson(3, 2000))
        weight = {
            "none": None,
            "whole": rng.integers(700, 9000, 2000),
            "log-normal": rng.lognormal(0, 1, 2000),
        }[weights]
        fitted = FeatureGrouper("auto", "log").fit(X, rng.random(2000) < 0.3, weight)
        counted.append([len(grouping.masses) > 1 for grouping in fitted.groupings_])
    print(f"{weights:<12}" + "".join(f"{share:8.0%}" for share in np.mean(counted, 0)), flush=True)


def timed_samples(rng: np.random.Generator) -> Iterator[tuple[str, Any, np.ndarray]]:
    for n_rows, n_labels in (2000, 2), (20_000, 2), (20_000, 5), (200_000, 5):
        codes, x = rng.integers(300, size=(n_rows, 1)), rng.random((n_rows, 1))
        for kind, X, places in ("categories", names(codes), codes), ("numbers", x, 20 * x):
            rates = rng.dirichlet(np.full(n_labels, 3), 300)[places.astype(int).ravel()]
            y = rng.multinomial(1, rates).argmax(axis=1)
            yield f"{n_rows:,} {kind}, {n_labels} classes", X, y


def default_loss() -> None:
    for name, X, y in timed_samples(np.random.default_rng(0)):
        fits = (partial(FeatureGrouper(8, loss).fit, X, y) for loss in (None, "log"))
        default, log = map(cpu_time, fits)
        print(f"{name:<32}{1000 * default:6.0f} ms, {default / log:.1f} times", flush=True)


def ranking(n_rows: int) -> None:
    rng = np.random.default_rng(0)
    codes, numbers = rng.integers(20, size=(n_rows, 100)), rng.normal(size=(n_rows, 100)).round(3)
    X = names(codes).join(pd.DataFrame(numbers).add_prefix("n"))
    y = rng.random(n_rows) < expit((codes[:, :10] % 2 + numbers[:, :10]).sum(axis=1) / 3 - 2)
    grouper = FeatureGrouper("auto", "log")
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        rows, out = f"{folder}/rows.csv", f"{folder}/groups.json"
        X.assign(y=y).to_csv(rows, index=False)
        command = cpu_time(partial(main, ["features", rows, "--y", "y", "--out", out]), 1)
        estimator = cpu_time(partial(grouper.fit, X, y), 1)
        agree(np.array_equal(load_grouping(out).transform(X), grouper.transform(X)), "the groups")
    print(f"{n_rows:>7,} rows: {command:.1f} s, {command / estimator:.1f} times", flush=True)


def run(tables: Path | None = None) -> None:
    warnings.filterwarnings("ignore", module="optbinning")
    heading(f"800 rows of 20 modest signals: logistic regression, mean of {SAMPLES} samples")
    for kind in "categories", "numbers":
        against_optbinning(kind)
    heading("Noise with a second group: 2, 3, 30 and 500 categories, amounts, counts (target 20%)")
    for weights in "none", "whole", "log-normal":
        second_groups(weights)
    heading("The default loss's time to fit 8 groups, against log loss's (target 3)")
    default_loss()
    heading("The command's time to rank 200 columns, against the estimator's (target 3)")
    for n_rows in 2000, 20_000:
        ranking(n_rows)
