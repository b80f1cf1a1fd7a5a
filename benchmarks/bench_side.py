"""Side information, unique information and constraints in bulk."""

import multiprocessing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import agree, heading, timed
from peers import conic_linear_rate, conic_side_rate, conic_unique_information
from scipy import sparse
from scipy.optimize import LinearConstraint

import lecam

CLARABEL = {"solver": "CLARABEL"}
N_RANDOM = 300
DIT_PATIENCE = 60.0  # seconds


def _with_zeros(rng: np.random.Generator, *shape: int) -> np.ndarray:
    weights = rng.exponential(size=shape) * (rng.random(shape) > rng.choice([0, 0.3]))
    weights[..., 0] += ~weights.any(axis=-1)
    return weights


def random_side(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A prior, a loss and a channel to the side information."""
    m, n, k = rng.integers(2, [7, 5, 4])
    side = _with_zeros(rng, m, k)
    return rng.dirichlet(np.ones(m)), rng.random((m, n)), side / side.sum(axis=1, keepdims=True)


def random_joint(rng: np.random.Generator) -> np.ndarray:
    joint = _with_zeros(rng, *rng.integers(2, 6, 3))
    return joint / joint.sum()


def random_limits(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, LinearConstraint]:
    """A prior, a loss, and equalities and limits of either side that some channel meets."""
    m, n, count = rng.integers([2, 3, 1], [7, 7, 25])
    prior, rows = rng.dirichlet(np.ones(m)), rng.normal(size=(count, m * n))
    rows *= rng.random(rows.shape) < 0.5
    met = rows @ (prior[:, None] * rng.dirichlet(np.ones(n), m)).ravel()
    below, above = rng.choice([0.01, 0.2, np.inf], count), rng.choice([0.01, 0.2], count)
    below[: rng.integers(3)] = 0.0
    return prior, rng.random((m, n)), LinearConstraint(rows, met - below, met + above * (below > 0))


def local_privacy(m: int, epsilon: float) -> LinearConstraint:
    """No action is more than e^epsilon times as likely under one of m equally likely labels."""
    one, other = np.nonzero(1 - np.eye(m))
    ratios = sparse.csr_array(np.eye(m)[one] - np.exp(epsilon) * np.eye(m)[other])
    return LinearConstraint(sparse.kron(ratios, sparse.eye_array(m)), ub=0)


def _pair(kind: str, rng: np.random.Generator) -> tuple[Any, float]:
    """lecam's result on a random problem, and its difference from Clarabel's value."""
    slope = 10 ** rng.uniform(0, 1.5)
    if kind == "unique":
        found = lecam.unique_information(joint := random_joint(rng))
        return found, found.value - conic_unique_information(joint, **CLARABEL)
    if kind == "limits":
        (prior, loss, limits), f = random_limits(rng), str(rng.choice(["mutual", "hellinger"]))
        found = lecam.rate_distortion(prior, loss, slope=slope, f=f, constraints=limits)
        theirs = conic_linear_rate(prior, loss, slope, f, limits, **CLARABEL)
    else:
        prior, loss, side = random_side(rng)
        found = lecam.rate_distortion(
            prior, loss, slope=slope, side_information=side, known_to=kind
        )
        theirs = conic_side_rate(prior, loss, side, slope, kind, **CLARABEL)
    return found, found.value + slope * found.distortion - theirs


def _agreement() -> None:
    heading(f"{N_RANDOM} random problems of each kind, against cvxpy with Clarabel")
    for kind in ("decoder", "both", "unique", "limits"):
        pairs = [_pair(kind, np.random.default_rng(seed)) for seed in range(N_RANDOM)]
        differences = np.abs([difference for _, difference in pairs])
        print(
            f"{kind:8} {sum(found.converged for found, _ in pairs)} converged; the largest "
            f"difference is {np.nanmax(differences):.1e}; Clarabel failed on "
            f"{np.isnan(differences).sum()}"
        )


def _by_dit(joint: np.ndarray) -> float:
    import dit
    from dit.pid import PID_BROJA

    parts = PID_BROJA(dit.Distribution(list(np.ndindex(joint.shape)), joint.ravel()))
    return float(parts.get_pi(((0,),)) * np.log(2))


def _unique() -> None:
    heading("Unique information of a random table")
    for n in (32, 12):
        joint = np.random.default_rng(0).dirichlet(np.ones(n**3)).reshape(n, n, n)
        seconds, found = timed(partial(lecam.unique_information, joint))
        agree(found.converged, repr(found))
        print(f"{n} x {n} x {n}: {seconds:.3f} s", flush=True)
    theirs, value = timed(partial(conic_unique_information, joint, **CLARABEL), 3)
    print(f"  Clarabel: {theirs / seconds:.1f} times, off by {value - found.value:.0e}")
    with multiprocessing.Pool(1) as pool:
        try:
            theirs, value = timed(partial(pool.apply_async(_by_dit, [joint]).get, DIT_PATIENCE), 1)
            print(f"  dit: {theirs / seconds:.1f} times, off by {value - found.value:.0e}")
        except multiprocessing.TimeoutError:
            print(f"  dit: over {DIT_PATIENCE / seconds:.0f} times")


def _large() -> None:
    heading("Wyner-Ziv with 4 values of the side information, and local privacy")
    for n in (8, 16):
        x = np.linspace(-2, 2, n)
        side = np.exp(-((x[:, None] - np.linspace(-2, 2, 4)) ** 2) / 2)
        given = {"slope": 2, "side_information": side / side.sum(axis=1, keepdims=True)}
        solve = partial(lecam.rate_distortion, np.ones(n), (x[:, None] - x) ** 2, **given)
        seconds, found = timed(solve, 3)
        agree(found.converged, repr(found))
        print(f"{n**4:,} strategies: {seconds:.2f} s, {found.value + 2 * found.distortion:.8f}")
    limits = local_privacy(12, 1.0)
    for rate in (0.02, np.inf):
        solve = partial(lecam.distortion_bound, np.ones(12), "zero-one", constraints=limits)
        seconds, found = timed(partial(solve, rate=rate), 3)
        agree(found.converged, repr(found))
        print(f"{len(limits.ub):,} limits, at a rate of {rate}: {seconds:.2f} s")


def run(tables: Path | None) -> None:
    _large()
    _unique()
    _agreement()
