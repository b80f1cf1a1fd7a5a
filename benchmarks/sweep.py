"""Seeded hard problems for each native solver: python benchmarks/sweep.py [COUNT]

Prints the share certified to 1e-8 by the native solver alone, and then with "auto" behind it.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import lecam

FS = (
    *("mutual", "hellinger", "chi2", "reverse-chi2", "reverse-kl", "jensen-shannon", "triangular"),
    *(lecam.Alpha(b) for b in (-0.5, 0.8, 1.5)),
)


def weights(rng: np.random.Generator, n: int, m: int) -> np.ndarray:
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
        table = 10 ** rng.uniform(rng.choice([-300, -30, -6]), 12, (n, m))
    table[rng.integers(n), rng.integers(m)] += not table.any()
    return table


def channel(rng: np.random.Generator, n: int, m: int) -> np.ndarray:
    table = weights(rng, n, m)
    table[~table.any(axis=1), 0] = 1.0
    return table / table.sum(axis=1, keepdims=True)


def deficiency_problem(rng: np.random.Generator) -> Callable[..., Any]:
    n, m, k = rng.integers(2, (rng.choice([8, 60, 600]), 12, rng.choice([5, 12, 40])))
    joint, kind = weights(rng, n, m), rng.integers(4)
    if kind == 0:
        return partial(
            lecam.deficiency, channel(rng, m, k), channel(rng, m, n), channel(rng, 1, m)[0]
        )
    if kind == 1:
        return partial(lecam.feature_deficiency, joint, channel(rng, n, k))
    groups = (
        rng.integers(k, size=n) if kind == 2 else (joint @ rng.normal(size=(m, k))).argmax(axis=1)
    )
    return partial(lecam.feature_deficiency, joint, groups)


def rate_problem(rng: np.random.Generator) -> Callable[..., Any]:
    m, n = rng.integers(2, rng.choice([6, 15, 50]), 2)
    prior, kind, loss = channel(rng, 1, m)[0], rng.integers(5), rng.random((m, n))
    if kind == 1:
        loss = np.round(3 * loss)
    elif kind == 2:
        loss = (np.linspace(0, 1, m)[:, None] - np.linspace(0, 1, n)) ** 2
    elif kind == 3:
        loss = 1 - np.eye(m)
    elif kind == 4:
        loss[:, 1:][rng.random((m, n - 1)) < 0.3] = np.inf
    scale, f, form = rng.choice([1e-6, 1, 1e6]), FS[rng.integers(len(FS))], rng.integers(3)
    loss = loss * scale
    if form == 0:
        return partial(
            lecam.rate_distortion, prior, loss, slope=10 ** rng.uniform(-1, 3) / scale, f=f
        )
    if form == 1:
        return partial(lecam.distortion_bound, prior, loss, rate=10 ** rng.uniform(-6, 0.5), f=f)
    least = prior @ loss.min(axis=1)
    greatest = np.min(prior[prior > 0] @ loss[prior > 0])
    share = rng.choice([rng.random(), rng.random(), 10 ** rng.uniform(-5, 0), 0.0])
    return partial(lecam.rate_distortion, prior, loss, least + share * (greatest - least), f=f)


def capacity_problem(rng: np.random.Generator) -> Callable[..., Any]:
    return partial(lecam.capacity, channel(rng, *rng.integers(2, rng.choice([6, 40, 300]), 2)))


PROBLEMS = {"deficiency": deficiency_problem, "rate": rate_problem, "capacity": capacity_problem}


def main(count: int) -> None:
    warnings.simplefilter("ignore", lecam.ConvergenceWarning)
    for name, draw in PROBLEMS.items():
        stalled, unsettled = [], []
        for seed in range(count):
            solve = draw(np.random.default_rng(seed))
            if not solve(solver="native").converged:
                stalled.append(seed)
                unsettled += [seed] * (not solve(time_limit=10).converged)
        native, auto = (f"{1 - len(seeds) / count:.2%}" for seeds in (stalled, unsettled))
        print(f"{name:10} of {count}: native {native}, auto {auto}; native missed {stalled[:20]}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
