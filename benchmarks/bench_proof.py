"""Floors under the gap: the share proved, its cost, and a check against enumeration."""

from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

import generated
import numpy as np
from common import agree, count_tables, heading, timed
from scipy.special import entr

import lecam

CASES = (("log", 4), ("log", 8), ("brier", 4))
LARGE_ROWS, MINUTE = 4000, 60
SMALL_TABLES, SMALL_ROWS = 1000, 14


def tables_in(folder: Path | None) -> dict[str, np.ndarray]:
    found = count_tables(folder)
    if folder is None:
        shapes = [("gaussian", 200, 3), ("gaussian", 2000, 4), ("counts", 3000, 5)]
        found |= {f"{kind}_{m}": generated.table(kind, n, m) for kind, n, m in shapes}
        found["counts_20"] = generated.table("counts", 500, 20)
    return {name: table for name, table in found.items() if len(table) > 12 and len(table.T) > 2}


def shares(folder: Path | None) -> None:
    heading("The share of the gap that is proved; one core")
    lecam.learn_features(generated.table("counts", 50, 3), 2, loss="log", prove=True)  # compiles
    print("| table | rows x labels | loss | k | proved | method | seconds | in searches alone |")
    print("|---|---|---|---|---|---|---|---|")
    for name, table in tables_in(folder).items():
        for loss, k in CASES:
            search = timed(partial(lecam.learn_features, table, k, loss=loss))[0]
            for limit in (None, MINUTE):
                learn = partial(lecam.learn_features, loss=loss, prove=True, time_limit=limit)
                seconds, found = timed(partial(learn, table, k), 1)
                assert found.gap_floor is not None and found.gap is not None
                permille = int(1000 * found.gap_floor.value / found.gap) if found.gap else 1000
                print(
                    f"| {name} | {len(table):,} x {len(table.T)} | {loss} | {k} | "
                    f"{permille / 10:.1f}%{' within a minute' * bool(limit)} | "
                    f"{found.gap_floor.method} | {seconds:.2f} | {seconds / search:.1f} |",
                    flush=True,
                )
                if permille >= 990 or len(table) < LARGE_ROWS or (loss, k) != CASES[0]:
                    break


@cache
def partitions(k: int) -> np.ndarray:
    """Every way to put the rows in k groups, `[group, way]`, with each group as a set of bits."""
    ways = np.eye(k, 1, dtype=np.int32)
    for row in range(1, SMALL_ROWS):
        ways = np.hstack([ways + (np.eye(k, 1, -z, dtype=np.int32) << row) for z in range(k)])
    return ways


def least_gap(joint: np.ndarray, k: int, loss: Any) -> float:
    """By enumeration, with none of lecam's code. `loss` is a name or a cost matrix."""
    bits = np.arange(SMALL_ROWS)
    sums = ((np.arange(1 << SMALL_ROWS)[:, None] >> bits) & 1) @ joint
    masses = sums.sum(axis=1)
    if not isinstance(loss, str):
        risks = (sums @ loss).min(axis=1)
    elif loss == "log":
        risks = entr(sums).sum(axis=1) - entr(masses)
    else:
        risks = masses - (sums**2).sum(axis=1) / np.maximum(masses, 1e-300)
    return max(float(risks[partitions(k)].sum(axis=0).min() - risks[1 << bits].sum()), 0.0)


def against_enumeration() -> None:
    heading(f"{SMALL_TABLES:,} tables of {SMALL_ROWS} rows, with zeros, ties and early stops")
    methods: Counter[str] = Counter()
    unhurried = []
    for seed in range(SMALL_TABLES):
        rng = np.random.default_rng(seed)
        m, k = int(rng.integers(3, 6)), int(rng.integers(2, 4))
        counts = rng.poisson(rng.choice([3, 30, 3000]) * rng.random((SMALL_ROWS, m)) ** 2)
        counts[0, 0] += 1
        counts[-1] = rng.integers(3) * counts[-2]
        joint, tilt = counts / counts.sum(), rng.uniform(0.1, 3, m) if seed % 2 else np.ones(m)
        base = ["log", "brier", rng.integers(20, size=(m, 160)) - rng.random((m, 1))][seed % 3]
        k = k if isinstance(base, str) else 3  # too many sets of actions for the search to try
        loss = lecam.TiltedLoss(base, tilt) if seed % 2 else base
        limit = None if seed % 7 == 0 else 10 ** rng.uniform(-2.5, -0.5)
        floor = lecam.learn_features(joint, k, loss=loss, prove=True, time_limit=limit).gap_floor
        least = least_gap(joint * tilt, k, base)
        assert floor is not None
        # An exact search's floor is its gap, and that is rounded as the enumeration's is.
        agree(floor.value <= least + 1e-13 * (floor.method == "exact"), f"floor {seed} is too high")
        methods[floor.method] += 1
        if limit is None and least > 1e-13:
            unhurried.append(floor.value / least)
    print(f"No floor passes the optimum. Methods: {dict(methods.most_common())}.")
    print(f"With no time limit: median {np.median(unhurried):.1%}, least {min(unhurried):.1%}.")


def run(tables: Path | None) -> None:
    shares(tables)
    against_enumeration()
