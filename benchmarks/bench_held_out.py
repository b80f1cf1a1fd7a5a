"""Held-out log loss of 8 groups, against sib and against target encoding with k-means."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import count_tables, heading
from scipy.sparse import csr_matrix
from sib import SIB
from sklearn.cluster import KMeans
from sklearn.preprocessing import TargetEncoder

from lecam.learn import learn_grouping

GROUPS, SPLITS = 8, 3


def lecam_forecasts(train: np.ndarray) -> np.ndarray:
    grouping = learn_grouping(train, GROUPS, loss="log")
    return np.asarray(grouping.posteriors[grouping.groups])


def pooled(train: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A peer's forecasts: each group's counts, plus one spread as the prior so that none is 0.

    `groups` covers the rows that were seen. The others get the prior itself.
    """
    seen, prior = train.any(axis=1), train.sum(axis=0) / train.sum()
    merged = np.tile(prior, (GROUPS, 1))
    np.add.at(merged, groups, train[seen])
    forecasts = np.tile(prior, (len(train), 1))
    forecasts[seen] = (merged / merged.sum(axis=1, keepdims=True))[groups]
    return forecasts


def sib_forecasts(train: np.ndarray) -> np.ndarray:
    model = SIB(GROUPS, n_init=10, n_jobs=1, uniform_prior=False, random_state=0)
    return pooled(train, model.fit(csr_matrix(train[train.any(axis=1)])).labels_)


def encoder_forecasts(train: np.ndarray) -> np.ndarray:
    seen = train[train.any(axis=1)].astype(int)
    x, y = np.divmod(np.repeat(np.arange(seen.size), seen.ravel()), seen.shape[1])
    codes = TargetEncoder().fit(x[:, None], y).transform(np.arange(len(seen))[:, None])
    model = KMeans(GROUPS, n_init=10, random_state=0).fit(codes, sample_weight=seen.sum(axis=1))
    return pooled(train, model.labels_)


METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lecam": lecam_forecasts,
    "sib": sib_forecasts,
    "TargetEncoder + k-means": encoder_forecasts,
}


def sparse_sample() -> np.ndarray:
    """Many rare categories, as in a column of identifiers."""
    rng = np.random.default_rng(0)
    sizes = rng.multinomial(100_000, rng.dirichlet(np.full(5000, 0.5)))
    return rng.multinomial(sizes, rng.dirichlet([8, 6, 3, 2, 1], 5000)).astype(float)


def run(tables: Path | None) -> None:
    heading(f"Held-out gain over the prior in millinats, {GROUPS} groups, {SPLITS} half-splits")
    print(f"{'table':<26}" + "".join(f"{name:>26}" for name in METHODS))
    found = count_tables(tables) | ({} if tables else {"generated": sparse_sample()})
    for name, counts in found.items():
        if (counts % 1).any() or len(counts) <= 2 * GROUPS:
            continue
        gains, seconds = np.zeros((2, len(METHODS)))
        for seed in range(SPLITS):
            train = np.random.default_rng(seed).binomial(counts.astype(int), 0.5).astype(float)
            test, prior = counts - train, train.sum(axis=0) / train.sum()
            for i, method in enumerate(METHODS.values()):
                start = time.perf_counter()
                forecasts = method(train)
                seconds[i] += (time.perf_counter() - start) / SPLITS
                gains[i] += 1000 * (test * np.log(forecasts / prior)).sum() / test.sum() / SPLITS
        cells = (f"{gain:.1f} ({took:.2f} s)" for gain, took in zip(gains, seconds, strict=True))
        print(f"{name:<26}" + "".join(f"{cell:>26}" for cell in cells), flush=True)


if __name__ == "__main__":
    run(Path(sys.argv[1]) if sys.argv[1:] else None)
