"""Seeded tables and sources for the benchmarks."""

import numpy as np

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
