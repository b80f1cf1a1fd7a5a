"""Budgets and constraints, the best f, and squared error with real actions."""

from functools import partial
from pathlib import Path

import numpy as np
from common import agree, heading, timed
from generated import binomial_mean, source
from peers import conic_capacity, conic_constrained_rate

import lecam

SHAPES = (128, 128), (201, 1000)
PEER = {"solver": "CLARABEL", "time_limit": 15.0}


def _row(name: str, solve: partial, free: float, peer: partial | None) -> None:
    seconds, found = timed(solve, 9, 1.0)
    agree(found.converged and (found.multipliers > 1e-4).all(), f"{name} does not bind: {found}")
    text = f"{name:42} {seconds * 1e3:6.1f} ms, {seconds / free:.2f} of the time without"
    if peer is not None:
        theirs, answer = timed(peer, 1)
        agree(not abs(answer - found.value) > 1e-3, f"{answer} and {found}")
        failed = f"fails after {theirs:.1f} s"
        text += f"; Clarabel {failed if np.isnan(answer) else f'{theirs / seconds:.0f} times'}"
    print(text, flush=True)


def _capacities() -> None:
    heading("Capacity of a Gaussian channel, with a limit on the power and on the fourth moment")
    for n, m in SHAPES:
        x, z = np.linspace(-5, 5, n), np.linspace(-12, 12, m)
        channel = np.exp(-((z - x[:, None]) ** 2) / 2)
        channel /= channel.sum(axis=1, keepdims=True)
        free = timed(partial(lecam.capacity, channel), 9, 1.0)[0]
        for count in (1, 2):
            cost, budget = np.array([x**2, x**4])[:count], [1.0, 2.0][:count]
            solve = partial(lecam.capacity, channel, cost=cost, budget=budget)
            peer = partial(conic_capacity, channel, cost, budget, **PEER)
            _row(f"{n} x {m}, {count} budgets", solve, free, peer)


def _rates() -> None:
    heading("A rate at a given distortion, with random losses and further random costs")
    for shape in SHAPES:
        prior, loss = source("random", *shape)
        costs = np.random.default_rng(1).random((2, *shape))
        for f in ("mutual", "hellinger"):
            solve = partial(lecam.rate_distortion, prior, loss, 0.2, f=f)
            free = timed(solve, 9, 1.0)[0]
            for count in (1, 2):
                constraints = [(cost, 0.35) for cost in costs[:count]]
                limits = [(loss, 0.2), *constraints]
                peer = partial(conic_constrained_rate, prior, limits, f, **PEER)
                name = f"{shape[0]} x {shape[1]}, {f}, {count} constraints"
                solve_within = partial(solve, constraints=constraints)
                _row(name, solve_within, free, peer if shape == SHAPES[0] else None)
            fixed = partial(solve, output_prior=np.ones(shape[1]))
            _row(f"{shape[0]} x {shape[1]}, {f}, a fixed output", fixed, free, None)


def _best_f() -> None:
    heading("The best f for the mean of a Binomial(10)")
    for m in (10, 50):
        seconds, found = timed(partial(lecam.distortion_bound, *binomial_mean(m), f="best"), 3, 5.0)
        agree(found.converged, repr(found))
        print(f"{m} labels: {seconds:.3f} s")


def _squared_error() -> None:
    heading("SquaredError on 1,000 points of a normal, against its R(D)")
    values = np.linspace(-6, 6, 1000)
    prior = np.exp(-(values**2) / 2) / np.exp(-(values**2) / 2).sum()
    for rate in (0.1, 1.0, 2.0):
        solve = partial(lecam.distortion_bound, prior, lecam.SquaredError(values), rate=rate)
        seconds, found = timed(solve, 1)
        print(
            f"rate {rate}: {seconds:.2f} s, width {found.upper - found.lower:.1e}, "
            f"{found.value - np.exp(-2 * rate):+.1e} from exp(-2 rate)"
        )


def run(tables: Path | None) -> None:
    _capacities()
    _rates()
    _best_f()
    _squared_error()
