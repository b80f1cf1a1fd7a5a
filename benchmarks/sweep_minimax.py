"""Hard minimax risks, each checked by `verify`, by HiGHS or Clarabel, and from its own points."""

from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.special import entr

import lecam

ROUNDING = 1e-12
PEER_ERROR = 1e-5
PATIENCE = 20.0  # seconds for a problem that is not stopped early
LOSSES = ("matrix",) * 5 + ("log", "brier", "squared") * 2 + ("kernel", "tilted", "own", "proper")


class Spherical(lecam.Loss):
    def costs(self, posteriors: np.ndarray) -> np.ndarray:
        return 1 - posteriors / np.linalg.norm(posteriors, axis=-1, keepdims=True)


def _experiment(rng: np.random.Generator, m: int, n: int) -> tuple[np.ndarray, bool]:
    """With zeros, equal rows, faint or rare outputs, or many observations; and if it is plain."""
    kind, weights = rng.integers(7), rng.exponential(size=(m, n))
    if kind == 1:
        weights *= rng.random((m, n)) < 0.4
        weights[np.arange(m), rng.integers(n, size=m)] += 1
    elif kind == 2:
        weights = weights[rng.integers(m, size=m)]
    elif kind == 3:
        weights = 10 ** rng.uniform(rng.choice([-18, -6]), 0, (m, n))
    elif kind == 4:
        weights = 1 + weights * 10 ** rng.uniform(-9, -1)
    elif kind == 5:
        return lecam.repeated(rng.dirichlet([1, 1], m), rng.integers(1, 20 * n)), False
    return weights / weights.sum(axis=1, keepdims=True), kind != 3


def _matrix(rng: np.random.Generator, m: int, k: int) -> tuple[np.ndarray, bool]:
    kind, loss = rng.integers(7), rng.random((m, k))
    if kind == 1:
        loss = np.round(3 * loss)
    elif kind == 2:
        loss = (np.linspace(0, 1, m)[:, None] - np.linspace(0, 1, k)) ** 2
    elif kind == 3:
        loss = 1 - np.eye(m)
    elif kind in (4, 5):
        penalty = np.inf if kind == 4 else 10.0 ** rng.integers(3, 16)
        loss[:, 1:][rng.random((m, k - 1)) < 0.3] = penalty
    elif kind == 6:
        loss = (loss + rng.choice([-3, 1e6, 1e12])) * 2.0 ** rng.choice([-40, 0, 40])
    return loss, kind < 4


def _by_highs(experiment: np.ndarray, loss: np.ndarray) -> float:
    (m, n), k = experiment.shape, loss.shape[1]
    risks = np.c_[(experiment[:, :, None] * loss[:, None]).reshape(m, -1), -np.ones(m)]
    rows = np.c_[np.kron(np.eye(n), np.ones(k)), np.zeros(n)]
    return linprog(np.eye(1, n * k + 1, n * k)[0], risks, np.zeros(m), rows, np.ones(n)).fun


def _by_clarabel(experiment: np.ndarray, points: np.ndarray, tilt: np.ndarray) -> float:
    """The least worst tilted squared distance from the label's point."""
    import cvxpy as cp

    estimates = cp.Variable((experiment.shape[1], points.shape[1]))
    risks = [
        weight * row @ cp.sum(cp.square(estimates - point[None]), axis=1)
        for weight, row, point in zip(tilt, experiment, points, strict=True)
    ]
    return cp.Problem(cp.Minimize(cp.max(cp.hstack(risks)))).solve(cp.CLARABEL)


def check(rng: np.random.Generator) -> tuple[str, bool, bool]:
    """What the problem was, whether it was stopped early, and whether it converged."""
    kind, early = LOSSES[rng.integers(len(LOSSES))], rng.random() < 0.1
    m, n, k = rng.integers(2, 5 if kind == "proper" else rng.choice([5, 12, 30]), 3)
    experiment, plain = _experiment(rng, m, n)
    points, tilt = rng.normal(size=(m, rng.integers(1, 4))), 10 ** rng.uniform(-1, 1, m)
    loss: Any = {
        "squared": lecam.SquaredError(points[:, 0] * 10 ** rng.uniform(-6, 6)),
        "kernel": lecam.KernelLoss(points @ points.T),
        "tilted": lecam.TiltedLoss("brier", tilt),
        "own": Spherical(),
        "proper": lecam.ProperLoss(lambda p: entr(p).sum()),
    }.get(kind, kind)
    if kind == "matrix":
        loss, plain_loss = _matrix(rng, m, k)
        plain &= plain_loss
    time_limit = rng.choice([0, 1e-3, 4e-3]) if early else PATIENCE
    found = lecam.minimax_risk(experiment, loss, time_limit=time_limit)

    def overlaps(lower: Any, upper: Any, error: float) -> None:
        slack = error * max(abs(found.upper), 1.0 if error == PEER_ERROR else 0.0)
        assert found.lower - slack <= upper and lower <= found.upper + slack, (found, lower, upper)

    joint = experiment.T * found.prior
    assert lecam.bayes_risk(joint, loss) >= found.lower - ROUNDING * abs(found.lower), found
    if kind in ("matrix", "log", "brier", "squared"):
        proof = lecam.verify(found, experiment, loss)
        overlaps(proof.lower, proof.upper, 0.0)
    if kind == "proper":
        exact = lecam.minimax_risk(experiment, "log")
        overlaps(exact.lower, exact.upper, ROUNDING)
    elif kind in ("kernel", "tilted", "own"):
        costs = np.array([lecam.bayes_act(forecast, loss).costs for forecast in found.rule])
        assert (experiment * costs.T).sum(axis=1).max() <= found.upper + ROUNDING, found
    if plain and kind == "matrix":
        overlaps(*[_by_highs(experiment, loss)] * 2, PEER_ERROR)
    elif plain and kind in ("kernel", "tilted") and m * n < 100:
        embedding = (points, np.ones(m)) if kind == "kernel" else (np.eye(m), tilt)
        overlaps(*[_by_clarabel(experiment, *embedding)] * 2, PEER_ERROR)
    return f"minimax, {kind}", early, found.converged
