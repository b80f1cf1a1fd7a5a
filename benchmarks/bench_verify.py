"""What a proof costs beside its solve, and how much it widens the bracket."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import agree, heading, timed
from generated import KINDS, k_means_groups, source, table

import lecam

MOST_WIDENING = 1e-12


def _row(name: str, solve: Callable[..., Any], *problem: Any, **options: Any) -> None:
    solve(*problem, **options)  # the first call may compile
    solving, found = timed(partial(solve, *problem, **options))
    proving, proof = timed(partial(lecam.verify, found, *problem, **options))
    widening = float(proof.upper - proof.lower) - (found.upper - found.lower)
    agree(found.converged and widening < MOST_WIDENING, f"{name}: {found} and {proof}")
    print(
        f"{name:38} {proving:5.2f} s, {proving / solving:3.0f} times the solve; "
        f"wider by {widening:+.0e}",
        flush=True,
    )


def run(tables: Path | None) -> None:
    heading("verify")
    for kind in KINDS:
        joint = table(kind, 2_000, 5)
        groups = k_means_groups(joint, 8)
        _row(f"deficiency, 2,000 x 5, k = 8, {kind}", lecam.feature_deficiency, joint, groups)
    prior, loss = source("gaussian", 128, 128)
    for f in ("mutual", "hellinger"):
        _row(f"rate, 128 x 128, {f}", lecam.rate_distortion, prior, loss, 0.25, f=f)
    _row(
        "rate, 128 x 128, fixed output",
        lecam.rate_distortion,
        prior,
        loss,
        0.25,
        output_prior=prior,
    )
    _row("bound, 128 x 128", lecam.distortion_bound, prior, loss, rate=0.5)
    x, z = np.linspace(-5, 5, 201), np.linspace(-12, 12, 1000)
    channel = np.exp(-((z - x[:, None]) ** 2) / 2)
    channel /= channel.sum(axis=1, keepdims=True)
    _row("capacity, 201 x 1,000, a budget", lecam.capacity, channel, cost=x**2, budget=1)
    chances = np.linspace(0, 1, 101)
    coin = lecam.repeated(np.c_[1 - chances, chances], 100)
    _row("minimax estimate, 101 x 101", lecam.minimax_risk, coin, lecam.SquaredError(chances))
