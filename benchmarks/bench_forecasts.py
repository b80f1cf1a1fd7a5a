"""Proper losses on many labels, and squared error in space. No peer solves these."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import agree, heading, timed

import lecam


def _row(name: str, prior: np.ndarray, loss: Any, f: str = "mutual", rate: float = 1.0) -> None:
    solve = partial(lecam.distortion_bound, prior / prior.sum(), loss, rate=rate, f=f)
    seconds, found = timed(solve, 3)
    agree(found.converged, f"{name}: {found}")
    width, count = found.upper - found.lower, len(found.actions)
    print(f"{name:32} {seconds:6.2f} s, width {width:.0e}, {count} actions", flush=True)


def run(tables: Path | None) -> None:
    heading("A bound at a given rate, with a prior of 1 / rank")
    for m in (10, 100, 1000):
        _row(f"Brier, {m:,} labels", 1 / np.arange(1, m + 1), "brier")
    prior, tilt = 1 / np.arange(1, 61), np.linspace(1, 4, 60)
    for name in ("brier", "log"):
        _row(f"{name}, Hellinger, 60 labels", prior, name, "hellinger", 0.3)
        _row(f"{name}, tilted, 60 labels", prior, lecam.TiltedLoss(name, tilt))
    heading("SquaredError on 200 normal points")
    for d in (2, 3):
        points = np.random.default_rng(0).normal(size=(200, d))
        _row(f"{d} dimensions", np.ones(200), lecam.SquaredError(points))
