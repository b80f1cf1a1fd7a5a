"""Brier and log losses on many labels. No posterior found by ascent may gain at the dual point."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, softmax, xlogy
from sweep_information import Outcome, draw_effort, outcome

import lecam

G: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mutual": lambda t: xlogy(t, t) - t + 1,
    "hellinger": lambda t: (np.sqrt(t) - 1) ** 2,
    "chi2": lambda t: (t - 1) ** 2,
    "reverse-chi2": lambda t: (t - 1) ** 2 / t,
    "reverse-kl": lambda t: t - 1 - np.log(t),
    "variational": lambda t: np.abs(t - 1),
    "jensen-shannon": lambda t: (xlogy(t, 2 * t / (1 + t)) + np.log(2 / (1 + t))) / 2,
    "triangular": lambda t: (t - 1) ** 2 / (t + 1),
}
"""g(t) = t f(1/t) for each named f, written without lecam's own arithmetic."""

_STEP, _STARTS = 1e-6, 4


def risk(name: str, weights: np.ndarray) -> np.ndarray:
    totals = weights.sum(axis=-1)
    if name == "log":
        return entr(weights).sum(axis=-1) - entr(totals)
    return totals - (weights**2).sum(axis=-1) / totals


def highest_gain(
    found: Any, prior: np.ndarray, name: str, tilt: np.ndarray, f: str, rng: np.random.Generator
) -> float:
    """From some vertices, some of the result's own forecasts, and some random ones."""
    m = len(prior)
    moves = _STEP * np.vstack([np.zeros(m), np.eye(m), -np.eye(m)])

    def loss_and_gradient(logits: np.ndarray) -> tuple[float, np.ndarray]:
        w = np.maximum(softmax(logits + moves, axis=1), 1e-100)
        gains = w @ found.potentials - found.slope * risk(name, w * tilt) - G[f](w / prior) @ prior
        return -gains[0], (gains[m + 1 :] - gains[1 : m + 1]) / (2 * _STEP)

    sources = 0.9 * np.eye(m) + 0.1 * prior, found.actions, rng.dirichlet(np.full(m, 0.3), _STARTS)
    starts = np.log(np.vstack([rng.permutation(rows)[:_STARTS] for rows in sources]) + 1e-12)
    options = {"maxiter": 40, "ftol": 1e-14, "gtol": 1e-9}
    return -min(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).fun
        for start in starts
    )


def check(rng: np.random.Generator, most_labels: int = 8) -> Outcome:
    m, effort = rng.integers(2, most_labels + 1), draw_effort(rng)
    prior = rng.dirichlet(np.full(m, rng.choice([0.5, 5]))) + 1e-9
    prior /= prior.sum()
    name, f = str(rng.choice(["brier", "log"])), str(rng.choice([*G]))
    tilt = 10 ** rng.uniform(0, 1, m) if rng.random() < 0.3 else np.ones(m)
    loss, rate = lecam.TiltedLoss(name, tilt), 10 ** rng.uniform(-2, 0)
    found = lecam.distortion_bound(prior, loss, rate=rate, f=f, **effort)
    joint = prior[:, None] * found.test_channel
    assert risk(name, joint.T * tilt).sum() <= found.upper + 1e-12, found
    assert lecam.information(joint, f) <= rate + 1e-12, found
    if found.lower > 0:
        assert found.lower <= (prior @ found.potentials - rate) / found.slope + 1e-12, found
        assert highest_gain(found, prior, name, tilt, f, rng) <= 1e-11 * (1 + found.slope), found
    return outcome(f"{m} labels, {name}{', tilted' if tilt.max() > 1 else ''}, {f}", effort, found)
