"""The modal decomposition against prince, and the H-score against one matrix product."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import prince
import scipy.sparse as sp
from common import agree, count_tables, heading, timed

import lecam


def word_table() -> np.ndarray:
    """Counts shaped like a corpus's words by parts of speech."""
    rng = np.random.default_rng(0)
    counts = 1 + 20_000 // np.arange(1, 13_001)
    return rng.multinomial(counts, rng.dirichlet(np.full(17, 0.03), len(counts))).astype(float)


def against_prince(name: str, counts: np.ndarray) -> None:
    table = pd.DataFrame(counts[counts.any(axis=1)])
    count = min(5, min(table.shape) - 1)
    ours, found = timed(lambda: lecam.modes(table, count))
    # prince's default engine is randomised, and inexact when correlations lie close together.
    # So the time to beat is that of its faster engine, and the answer that of its exact one.
    fits = {
        engine: timed(partial(prince.CA(count, engine=engine, random_state=0).fit, table))
        for engine in ("sklearn", "scipy")
    }
    theirs = min(seconds for seconds, _ in fits.values())
    exact = np.sqrt(fits["scipy"][1].eigenvalues_)
    agree(np.allclose(found.correlations, exact, rtol=0, atol=1e-9), name)
    print(
        f"{name} ({table.shape[0]:,} x {table.shape[1]}), {count} modes: "
        f"lecam {ours * 1e3:.1f} ms, prince {theirs * 1e3:.1f} ms, ratio {ours / theirs:.2f}"
    )


def large_sparse(size: int = 300_000, entries: int = 3_000_000) -> None:
    rng = np.random.default_rng(0)
    rows = rng.integers(size, size=entries)
    kinds = np.where(rng.random(entries) < 0.6, rows % 6, rng.integers(6, size=entries))
    columns = 6 * rng.integers(size // 6, size=entries) + kinds
    table = sp.csr_array((np.ones(entries), (rows, columns)), shape=(size, size))
    seconds, found = timed(lambda: lecam.modes(table, 5))
    print(
        f"sparse {size:,} x {size:,} with {table.nnz:,} entries, 5 modes: {seconds:.1f} s, "
        f"residual {found.residual:.1e}"
    )


def h_score(size: int = 200_000, width: int = 512, n_classes: int = 1000) -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=size)
    features = rng.standard_normal((size, width))
    features[:, :64] += rng.standard_normal((n_classes, 64))[labels]
    product, gram = timed(lambda: features.T @ features, budget=6)
    ours, score = timed(lambda: lecam.h_score(features, labels), budget=6)

    mean, counts = features.mean(axis=0), np.bincount(labels)
    class_means = sp.csr_array((1 / counts[labels], (labels, np.arange(size)))) @ features - mean
    between = class_means.T @ (class_means * counts[:, None])
    direct = np.trace(np.linalg.solve(gram - size * np.outer(mean, mean), between)) / 2
    agree(abs(score - direct) < 1e-8 * direct, "the H-score and its definition")
    print(
        f"{size:,} x {width}, {n_classes:,} classes: h_score {ours:.2f} s, "
        f"X.T @ X {product:.2f} s, ratio {ours / product:.2f}"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "features.npy")
        np.save(path, features.astype(np.float32))
        mapped = np.load(path, mmap_mode="r")
        for rows in (size // 8, size):
            tracemalloc.start()
            lecam.h_score(mapped[:rows], labels[:rows])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{rows:,} memory-mapped rows: at most {peak / 1e6:.1f} MB allocated")


def run(tables: Path | None) -> None:
    heading("Modes against prince.CA")
    named = count_tables(tables) | ({} if tables else {"generated words": word_table()})
    for name, counts in named.items():
        against_prince(name, counts)
    large_sparse()
    heading("H-score against one X.T @ X in float64")
    h_score()
