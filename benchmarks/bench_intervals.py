"""How often the 95% intervals of `FeatureGrouper.summary` cover the truth.

Each population is a finite table, so the truth is the summary of the whole table, by weight.
"""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import heading

from lecam.learn import FeatureGrouper

FITS, TRIALS, TRAINING_ROWS, TEST_ROWS = 10, 100, 3000, (300, 3000)


def population(values: Any, targets: Any, chances: np.ndarray) -> pd.DataFrame:
    """The cells of a table `[x, y]`, in which later values are rarer."""
    cells = pd.MultiIndex.from_product([values, targets], names=["x", "y"]).to_frame(index=False)
    weights = chances / chances.sum(axis=1, keepdims=True) / np.arange(5, len(values) + 5)[:, None]
    return cells.assign(p=weights.ravel() / weights.sum())


def populations(rng: np.random.Generator) -> dict[str, tuple[pd.DataFrame, Any]]:
    def odds(logits: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(logits)), np.exp(logits)])

    names, numbers = [f"c{i}" for i in range(200)], np.linspace(0.1, 4, 600)
    logits, grid = rng.normal(size=200), np.linspace(-4, 4, 41)
    bell = np.exp(-((grid - 0.5 * logits[:, None]) ** 2) / 2)
    return {
        "two classes": (population(names, [0, 1], odds(logits)), "log"),
        "a class of 4%": (population(names, [0, 1], odds(logits - 3.6)), "log"),
        "five classes": (population(names, range(5), rng.dirichlet([2] * 5, 200)), "brier"),
        "intervals": (population(numbers, [0, 1], odds(np.sin(2 * numbers))), "log"),
        "zero-one loss": (population(names, [0, 1], odds(logits)), "zero-one"),
        "a skewed number": (population(names, np.exp(grid / 2), bell), "squared"),
    }


def coverage(cells: pd.DataFrame, loss: Any, size: int, rng: np.random.Generator) -> np.ndarray:
    def draw(n: int) -> tuple[pd.DataFrame, pd.Series]:
        rows = cells.sample(n, replace=True, weights="p", random_state=rng)
        return rows[["x"]], rows["y"]

    covered = []
    for _ in range(FITS):
        grouper = FeatureGrouper(4, loss).fit(*draw(TRAINING_ROWS))
        truth = grouper.summary(cells[["x"]], cells["y"], sample_weight=cells["p"]).iloc[0]
        for _ in range(TRIALS):
            found = grouper.summary(*draw(size)).iloc[0]
            covered.append(
                [found[f"{k}_lower"] <= truth[k] <= found[f"{k}_upper"] for k in ("gain", "loss")]
            )
    return np.mean(covered, axis=0)


def run(tables: Path | None = None) -> None:
    heading(f"Coverage of 95% intervals in {FITS * TRIALS:,} trials, by the number of new rows")
    start = np.random.default_rng(0)
    for name, (cells, loss) in populations(start).items():
        rng = copy.deepcopy(start)  # so that no population's figures depend on another's
        for size in TEST_ROWS:
            gain, lost = coverage(cells, loss, size, rng)
            print(f"{name:16} {size:6,} rows   gain {gain:.1%}   loss {lost:.1%}", flush=True)


if __name__ == "__main__":
    run()
