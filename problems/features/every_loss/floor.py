"""Numbers that the deficiency of every map with k features, hard or soft, is at least."""

from itertools import combinations
from math import comb

import numpy as np
from scipy import sparse

from ....core.arrays import Array, merge_equal_posteriors, normalise_rows, sum_by_group
from ....core.settings import Deadline
from ....solvers.backends.highs import solve_linear
from ....solvers.forms import LinearProgram
from ....solvers.run import Run
from .starts import subdivide

_ROUNDING = 4e-12  # covers merging the rows whose posteriors agree to 12 digits
_SOURCE_ROWS = 300
_MAX_COEFFICIENTS = 2_000_000


def prove_floors(joint: Array, k: int, run: Run) -> None:
    """Give the run each floor that applies, with the name of its method."""
    table = merge_equal_posteriors(joint.compress(joint.any(axis=0), axis=1))[0]
    if len(table) <= k:
        floors = {"lossless": 0.0}
    elif table.shape[1] == 2:
        from .two_labels import best_two_label_map  # Numba is slow to load.

        floors = {"two-label": best_two_label_map(table, k, run.deadline)[1]}
    else:
        relaxed = _relaxation(table, k, run.deadline)
        floors = {"zero-one": _zero_one(table, k), "relaxation": relaxed, "rank": _rank(table, k)}
    for method, value in floors.items():
        run.prove(max(value - _ROUNDING, 0.0), method)


def _zero_one(table: Array, k: int) -> float:
    """With k features a classifier names at most k labels. Its gap is half a floor."""
    m = table.shape[1]
    if k >= m:
        return 0.0
    right = np.sort(table.sum(axis=0))[-k:].sum()
    if comb(m, k) * len(table) * k <= 20_000_000:
        columns = np.ascontiguousarray(table.T)
        right = max(columns[list(named)].max(axis=0).sum() for named in combinations(range(m), k))
    return 2 * float(table.max(axis=1).sum() - right)


def _rank(table: Array, k: int) -> float:
    """The imitation has rank k, merging rows shrinks its error, and L1 exceeds the nuclear norm."""
    likeliest = np.unique((table / table.sum(axis=0)).argmax(axis=1), return_inverse=True)[1]
    merged = sum_by_group(table, likeliest, likeliest.max() + 1)
    return float(np.linalg.svd(merged, compute_uv=False)[k:].sum()) if len(merged) < 1000 else 0.0


def _relaxation(table: Array, k: int, deadline: Deadline) -> float:
    """The channel K = F R has K[x, a] <= u[a] for some u that sums to k. Ask no more of it.

    Its dual: for scores W[a, y] in [-1, 1] on any merging T of the rows, and multipliers v[x],

        deficiency >= <W, T> - sum(v) - k max_a sum_x max(0, <W_a, P_x> - v_x).

    A linear program on a coarse table finds W, and the bound is then evaluated on the whole one.
    """
    sizes = [max(24, 4 * k), max(_SOURCE_ROWS, 4 * k)]
    if sizes[0] * min(sizes[1], len(table)) * table.shape[1] > _MAX_COEFFICIENTS:
        return 0.0
    few, many = subdivide(table, np.zeros(len(table), dtype=int), sizes, deadline)
    target, source = (sum_by_group(table, groups, groups.max() + 1) for groups in (few, many))
    answer = solve_linear(_relaxed_dual(target, source, k), deadline.share(0.8))
    if answer is None or not all(np.isfinite(part).all() for part in answer):
        return 0.0
    values, duals = answer
    scores = np.clip(values[: target.size].reshape(target.shape), -1.0, 1.0)
    gains = table @ scores.T

    def floor_at(multipliers: Array) -> tuple[float, Array]:
        savings = np.maximum(gains - multipliers[:, None], 0.0).sum(axis=0)
        return float(np.vdot(scores, target) - multipliers.sum() - k * savings.max()), savings

    multipliers = values[target.size : target.size + len(source)]
    best = floor_at(multipliers[many] * table.sum(axis=1))[0]
    # For given caps u, a row's best multiplier is the gain at which its top caps add up to 1.
    order, rows = np.argsort(-gains, axis=1), np.arange(len(table))
    caps = np.maximum(duals[-len(target) :], 1e-3)
    for step in 0.3 * 0.98 ** np.arange(200 if len(source) < len(table) else 0):
        caps = k * normalise_rows(caps)
        last = np.minimum((np.cumsum(caps[order], axis=1) < 1).sum(axis=1), len(target) - 1)
        value, savings = floor_at(gains[rows, order[rows, last]])
        best = max(best, value)
        if deadline.passed or not savings.any():
            break
        caps = caps * np.exp(step * np.clip(savings * k / (caps @ savings + 1e-300) - 1, -1, 1))
    return best


def _relaxed_dual(target: Array, source: Array, k: int) -> LinearProgram:
    """The variables are W, v and excesses per unit of mass, and the largest saving."""
    (a, _), n, eye = target.shape, len(source), sparse.eye_array
    mass = source.sum(axis=1)
    gains = sparse.kron(eye(a), sparse.csr_array(normalise_rows(source)))
    blocks = [
        [gains, sparse.kron(-np.ones((a, 1)), eye(n)), -eye(a * n), None],
        [None, None, sparse.kron(eye(a), mass[None]), sparse.csr_array(-np.ones((a, 1)))],
    ]
    objective = np.concatenate([target.ravel(), -mass, np.zeros(a * n), [-k]])
    matrix = sparse.block_array(blocks, format="csc")
    row_bounds = np.full(a * n + a, -np.inf), np.zeros(a * n + a)
    low = np.concatenate([-np.ones(target.size + n), np.zeros(a * n + 1)])
    high = np.concatenate([np.ones(target.size), np.full(n + a * n + 1, np.inf)])
    return LinearProgram(objective, matrix, *row_bounds, low, high, maximise=True)
