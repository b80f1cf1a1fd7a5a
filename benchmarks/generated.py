"""Seeded tables and sources for the benchmarks."""

import math
from typing import Any

import numpy as np
from scipy import sparse

KINDS = ("random", "gaussian", "counts")


def table(kind: str, n: int, m: int) -> np.ndarray:
    """A joint with flat Dirichlet entries, overlapping normal classes, or Zipf-sized samples."""
    rng = np.random.default_rng(0)
    if kind == "random":
        joint = rng.exponential(size=(n, m))
    elif kind == "gaussian":
        joint = np.exp(-((np.linspace(-8, 8, n)[:, None] - np.linspace(-3, 3, m)) ** 2) / 2)
    else:
        sizes = 20 + (20 * n / np.arange(1, n + 1)).astype(int)
        joint = rng.multinomial(sizes, rng.dirichlet(np.full(m, 3.0), n))
    return joint / joint.sum()


def binned(law: Any, n: int, shift: float = 1.0) -> np.ndarray:
    """An experiment with n outputs: a SciPy distribution in bins, with and without a shift."""
    edges = np.concatenate([[-np.inf], np.linspace(-7, 8, n - 1), [np.inf]])
    return np.diff([law.cdf(edges), law.cdf(edges - shift)])


def k_means_groups(joint: np.ndarray, k: int) -> np.ndarray:
    """A sensible map to evaluate: twenty rounds of weighted k-means on the posteriors."""
    mass = joint.sum(axis=1)
    posteriors = joint / mass[:, None]
    centres = posteriors[np.searchsorted(np.cumsum(mass), (np.arange(k) + 0.5) / k)]
    for _ in range(20):
        groups = (2 * posteriors @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        merged = np.eye(k)[groups].T @ joint + 1e-300
        centres = merged / merged.sum(axis=1, keepdims=True)
    return groups


def source(kind: str, m: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """A prior and a loss: a normal over 4.5 deviations with squared error, or uniform losses."""
    if kind == "gaussian":
        y, a = np.linspace(-4.5, 4.5, m), np.linspace(-4.5, 4.5, n)
        density = np.exp(-(y**2) / 2)
        return density / density.sum(), (y[:, None] - a) ** 2
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(m)), rng.random((m, n))


def binomial_mean(m: int) -> tuple[np.ndarray, ...]:
    """The arguments of `distortion_bound` for estimating one of m biases from ten tosses."""
    theta, heads = (np.arange(m)[:, None] + 0.5) / m, np.arange(11)
    channel = [math.comb(10, h) for h in heads] * theta**heads * (1 - theta) ** (10 - heads)
    return np.ones(m), (theta - theta.T) ** 2, channel, np.ones(m)


def awkward_weights(rng: np.random.Generator, n: int, m: int, least: float = 1e-300) -> np.ndarray:
    """Flat, sparse, tied, duplicated, nearly equal, long-tailed or wildly scaled rows."""
    kind, table = rng.integers(7), rng.exponential(size=(n, m))
    if kind == 1:
        table *= rng.random((n, m)) < 0.3
    elif kind == 2:
        table = np.floor(2 * table)
    elif kind == 3:
        table = table[rng.integers(1 + n // 3, size=n)] * rng.integers(0, 4, (n, 1))
    elif kind == 4:
        table = 1 + 10 ** rng.uniform(-8, -1) * table
    elif kind == 5:
        table = np.exp(-((np.linspace(-8, 8, n)[:, None] - rng.normal(0, 2, m)) ** 2) / 2)
    elif kind == 6:
        table = 10 ** rng.uniform(max(rng.choice([-300, -30, -6]), np.log10(least)), 0, (n, m))
    table[rng.integers(n), rng.integers(m)] += not table.any()
    return table


def awkward_channel(rng: np.random.Generator, n: int, m: int, least: float = 1e-300) -> np.ndarray:
    table = awkward_weights(rng, n, m, least)
    table[~table.any(axis=1), 0] = 1.0
    return table / table.sum(axis=1, keepdims=True)


def deletion_channel(n: int, weights: list[float]) -> sparse.csr_array:
    """From words of n bits to their subsequences. A pattern that keeps k bits has `weights[k]`."""
    counts = {0: sparse.csr_array([[1.0]])}  # of the ways to each subsequence, by its length
    useful = np.flatnonzero(weights)
    for done in range(1, n + 1):
        dropped = {k: sparse.kron(ways, np.ones((2, 1)), "csr") for k, ways in counts.items()}
        kept = {k + 1: sparse.kron(ways, sparse.eye_array(2), "csr") for k, ways in counts.items()}
        lengths = range(max(useful.min() - (n - done), 0), min(useful.max(), done) + 1)
        counts = {k: dropped.get(k, 0) + kept.get(k, 0) for k in lengths}
    channel = sparse.hstack([weights[k] * counts[k] for k in useful], "csr")
    channel.eliminate_zeros()
    return sparse.csr_array(channel)


def deleting(n: int, chance: float) -> sparse.csr_array:
    """Each of n bits is deleted with this chance."""
    return deletion_channel(n, [chance ** (n - k) * (1 - chance) ** k for k in range(n + 1)])


def keeping(n: int, k: int) -> sparse.csr_array:
    """A random k of n bits are kept."""
    return deletion_channel(n, [(kept == k) / math.comb(n, k) for kept in range(n + 1)])
