"""The routes that a user would take without lecam. None of them calls it."""

import warnings
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import highspy
import numpy as np
from scipy import sparse
from scipy.special import entr

_REACHED = cp.OPTIMAL, cp.OPTIMAL_INACCURATE


def highs_deficiency(joint: np.ndarray, encoder: np.ndarray) -> float:
    """The dual with its objective times 1e6, by HiPO without crossover, HiGHS's fastest here."""
    (n, m), merged = joint.shape, encoder.T @ joint
    k = len(merged)
    blocks = [sparse.kron(sparse.eye_array(n), merged), sparse.kron(-np.ones((n, 1)), np.eye(k))]
    matrix = sparse.hstack(blocks, format="csc")
    matrix.eliminate_zeros()
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_ = 1e6 * np.append(-joint.ravel(), np.ones(k))
    lp.col_upper_ = np.append(np.ones(n * m), np.full(k, np.inf))
    lp.col_lower_ = -np.asarray(lp.col_upper_)
    lp.row_lower_, lp.row_upper_ = np.full(n * k, -np.inf), np.zeros(n * k)
    lp.a_matrix_.start_, lp.a_matrix_.index_ = matrix.indptr, matrix.indices
    lp.a_matrix_.value_ = matrix.data
    highs = highspy.Highs()
    options = {"output_flag": False, "solver": "hipo", "run_crossover": "off", "threads": 1}
    for name, value in options.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise SystemExit(f"HiGHS refused {name}={value}. Install highspy[extras].")
    highs.passModel(lp)
    highs.run()
    return -highs.getObjectiveValue() / 1e6


def plain_alternation(joint: np.ndarray, k: int) -> tuple[float, int]:
    """Section 7.3 from a random encoder, until a round gains under 0.1%: its value and rounds."""
    n = len(joint)
    scaled = n * joint  # entries near 1, so that the solver's tolerances mean something
    encoder, value = np.random.default_rng(0).dirichlet(np.ones(k), n), np.inf
    for rounds in range(1, 31):  # noqa: B007
        r, f = cp.Variable((k, n), nonneg=True), cp.Variable((n, k), nonneg=True)
        error = cp.sum(cp.abs(scaled - r.T @ (encoder.T @ scaled)))
        cp.Problem(cp.Minimize(error), [cp.sum(r, axis=1) == 1]).solve(solver=cp.HIGHS)
        error = cp.sum(cp.abs(scaled - r.value.T @ (f.T @ scaled)))
        step = cp.Problem(cp.Minimize(error), [cp.sum(f, axis=1) == 1])
        before, value, encoder = value, step.solve(solver=cp.HIGHS) / n, f.value
        if value > 0.999 * before:
            break
    return value, rounds


def _rate(
    prior: np.ndarray, shape: tuple[int, ...], f: str
) -> tuple[cp.Expression, cp.Expression, list[cp.Constraint]]:
    """The flattened joint distribution, its f-information, and the constraints that define them."""
    joint, q = cp.Variable(shape, nonneg=True), cp.Variable((1, shape[1]))
    p, product = cp.vec(joint, order="C"), cp.vec(prior[:, None] @ q, order="C")
    constraints = [cp.sum(joint, axis=1) == prior, q == cp.sum(joint, axis=0, keepdims=True)]
    if f == "mutual":
        return p, cp.sum(cp.rel_entr(p, product)), constraints
    root = cp.Variable(joint.size)
    constraints.append(cp.SOC(p + product, cp.vstack([2 * root, p - product]), axis=0))
    return p, 2 - 2 * cp.sum(root), constraints


def _solved(problem: cp.Problem, **options: object) -> float:
    """The solver's value, or NaN if it fails. cvxpy's own is infinite just outside the domain."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            problem.solve(**options)
            return float(problem.solution.opt_val)
    except cp.SolverError:
        return np.nan


def conic_rate(
    prior: np.ndarray, loss: np.ndarray, slope: float, f: str, **options: object
) -> float:
    """The least rate + slope * distortion."""
    p, rate, constraints = _rate(prior, loss.shape, f)
    return _solved(
        cp.Problem(cp.Minimize(rate + slope * (loss.ravel() @ p)), constraints), **options
    )


def conic_constrained_rate(
    prior: np.ndarray, limits: list[tuple[np.ndarray, float]], f: str, **options: object
) -> float:
    """The least rate within limits on expected costs, or NaN if the solver does not get there."""
    p, rate, constraints = _rate(prior, limits[0][0].shape, f)
    constraints += [cost.ravel() @ p <= limit for cost, limit in limits]
    problem = cp.Problem(cp.Minimize(rate), constraints)
    _solved(problem, **options)
    return problem.solution.opt_val if problem.status in _REACHED else np.nan


def conic_unique_information(joint: np.ndarray, **options: object) -> float:
    """The least I(Y; A | B) with the pairs (A, Y) and (B, Y) of `joint[a, b, y]`."""
    (n_a, n_b, m), joint = joint.shape, joint / joint.sum()
    coupling = cp.Variable((n_a * n_b, m), nonneg=True)
    by_a = sparse.kron(sparse.eye_array(n_a), np.ones((1, n_b)))
    by_b = sparse.kron(np.ones((1, n_a)), sparse.eye_array(n_b))
    pairs = cp.sum(coupling, axis=1, keepdims=True) @ np.ones((1, m))
    marginals = [by_a @ coupling == joint.sum(axis=1), by_b @ coupling == joint.sum(axis=0)]
    problem = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(coupling, pairs))), marginals)
    given_b = entr(joint.sum(axis=0)).sum() - entr(joint.sum(axis=(0, 2))).sum()
    return _solved(problem, **options) + given_b


def conic_side_rate(
    prior: np.ndarray,
    loss: np.ndarray,
    side: np.ndarray,
    slope: float,
    known_to: str,
    **options: object,
) -> float:
    """The least I(Y; A | S) + slope * distortion, over every strategy or for each s apart."""
    (m, n), k = loss.shape, side.shape[1]
    if known_to == "both":
        pairs = [weights for weights in side.T * prior if weights.any()]
        return sum(
            w.sum() * conic_rate(w[w > 0] / w.sum(), loss[w > 0], slope, "mutual", **options)
            for w in pairs
        )
    strategies = np.indices([n] * k).reshape(k, -1)
    costs = np.einsum("ys,ysa->ya", side, loss[:, strategies])
    joint = cp.Variable(costs.shape, nonneg=True)
    rate = sum(
        cp.sum(cp.rel_entr(cp.multiply(s[:, None], joint), np.ones((m, 1)) @ (s[None] @ joint)))
        for s in side.T
    )
    objective = cp.Minimize(rate + slope * cp.sum(cp.multiply(costs, joint)))
    given_s = entr(prior[:, None] * side).sum() - entr(prior @ side).sum()
    return _solved(cp.Problem(objective, [cp.sum(joint, axis=1) == prior]), **options) + given_s


def conic_linear_rate(
    prior: np.ndarray, loss: np.ndarray, slope: float, f: str, given: Any, **options: object
) -> float:
    """The least rate + slope * distortion within a SciPy `LinearConstraint`."""
    p, rate, constraints = _rate(prior, loss.shape, f)
    low, high = np.isfinite(given.lb), np.isfinite(given.ub)
    constraints += [given.A[low] @ p >= given.lb[low]] if low.any() else []
    constraints += [given.A[high] @ p <= given.ub[high]] if high.any() else []
    objective = cp.Minimize(rate + slope * (loss.ravel() @ p))
    return _solved(cp.Problem(objective, constraints), **options)


def conic_capacity(
    channel: np.ndarray, cost: np.ndarray, budget: list[float], **options: object
) -> float:
    """The capacity within budgets, or NaN if the solver does not get there."""
    prior = cp.Variable(len(channel), nonneg=True)
    information = cp.sum(cp.entr(prior @ channel)) - entr(channel).sum(axis=1) @ prior
    problem = cp.Problem(cp.Maximize(information), [cp.sum(prior) == 1, cost @ prior <= budget])
    _solved(problem, **options)
    return problem.solution.opt_val if problem.status in _REACHED else np.nan


def blahut_arimoto(
    prior: np.ndarray, loss: np.ndarray, slope: float, gap: float, max_sweeps: int
) -> tuple[float, float, int]:
    """Two products a sweep. Returns rate + slope * distortion, its gap, and the sweeps."""
    kernel = np.exp(-slope * (loss - loss.min(axis=1, keepdims=True)))
    q = np.full(loss.shape[1], 1 / loss.shape[1])
    for sweeps in range(1, max_sweeps + 1):  # noqa: B007
        gains = (prior / (kernel @ q)) @ kernel
        left = np.log(gains.max())
        if left < gap:
            break
        q = np.maximum(q * gains, 1e-100)  # the floor keeps slow subnormal numbers away
    channel = kernel * q
    channel /= channel.sum(axis=1, keepdims=True)
    joint = prior[:, None] * channel
    rate = np.vdot(joint, np.log(np.maximum(channel / joint.sum(axis=0), 1e-300)))
    return float(rate + slope * np.vdot(joint, loss)), float(left), sweeps


def _with_momentum(
    sweep: Callable[[np.ndarray], tuple[float, np.ndarray]], n: int, gap: float, max_sweeps: int
) -> tuple[float, float, int]:
    """Blahut-Arimoto with Nesterov's momentum on the logarithms, restarted when the value falls.

    `sweep` gives a distribution's value and log factors. Returns the value, its gap and the sweeps.
    """
    logs, before, count, last = np.zeros(n), np.zeros(n), 0, -np.inf
    for sweeps in range(1, max_sweeps + 1):  # noqa: B007
        masses = np.exp(np.maximum(logs - logs.max(), -200.0))
        value, gains = sweep(masses / masses.sum())
        if gains.max() < gap:
            break
        plain, count = logs + gains, count * (value >= last)
        logs, before = plain + count / (count + 3) * (plain - before), plain
        count, last = count + 1, value
    return value, float(gains.max()), sweeps


def momentum_capacity(channel: Any, gap: float, max_sweeps: int) -> tuple[float, float, int]:
    """For a dense or CSR channel."""
    terms = channel.copy()
    entries = terms.data if sparse.issparse(terms) else terms
    entries *= np.log(np.maximum(entries, 1e-300))
    negative_entropies = terms.sum(axis=1)

    def sweep(prior: np.ndarray) -> tuple[float, np.ndarray]:
        divergences = negative_entropies - channel @ np.log(prior @ channel + 1e-300)
        return (value := float(prior @ divergences)), divergences - value

    return _with_momentum(sweep, channel.shape[0], gap, max_sweeps)


def momentum_rate(
    prior: np.ndarray, loss: np.ndarray, slope: float, gap: float, max_sweeps: int
) -> tuple[float, float, int]:
    """The value is minus the least rate + slope * distortion."""
    kernel = np.exp(-slope * loss)

    def sweep(output: np.ndarray) -> tuple[float, np.ndarray]:
        fits = kernel @ output
        return float(prior @ np.log(fits)), np.log((prior / fits) @ kernel)

    return _with_momentum(sweep, loss.shape[1], gap, max_sweeps)
