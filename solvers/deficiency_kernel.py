"""The compiled inner loops of the native deficiency method.

Arrays are `[chunk, quantity, lane]`, with one row of the table in each lane, so that a chunk fits
the cache and every innermost loop is one SIMD loop over rows.
"""

import numpy as np
from numba import njit

from ..core.arrays import Array

LANES = 256

compiled = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)

FACTOR, PREDICT, WEIGH, CORRECT = range(4)

# Proximal terms. They bound each block's condition number, and do not move the optimum.
_PRIMAL_RIDGE, _DUAL_RIDGE = 1e-9, 1e-8


@compiled
def _factor(low: Array, coupling: Array, diagonal: Array, at: int, other: int) -> None:
    """Cholesky factors of diag(d) + A diag(e) A', packed by rows, with reciprocal pivots."""
    size, width = coupling.shape
    for i in range(size):
        row = i * (i + 1) // 2
        for j in range(i + 1):
            above = j * (j + 1) // 2
            out = low[row + j]
            for x in range(LANES):
                out[x] = diagonal[at + i, x] if i == j else 0.0
            for c in range(width):
                weight = coupling[i, c] * coupling[j, c] * (1 + 1e-14 if i == j else 1.0)
                for x in range(LANES):
                    out[x] += weight * diagonal[other + c, x]
            for c in range(j):
                for x in range(LANES):
                    out[x] -= low[row + c, x] * low[above + c, x]
            if i == j:
                for x in range(LANES):
                    out[x] = 1 / np.sqrt(max(out[x], diagonal[at + i, x]))
            else:
                for x in range(LANES):
                    out[x] *= low[above + j, x]


@compiled
def _forward(low: Array, rhs: Array, at: int, size: int, first: int) -> None:
    """Solve L y = rhs in place, where the entries before `first` are zero."""
    for i in range(first, size):
        row = i * (i + 1) // 2
        out = rhs[at + i]
        for j in range(first, i):
            for x in range(LANES):
                out[x] -= low[row + j, x] * rhs[at + j, x]
        for x in range(LANES):
            out[x] *= low[row + i, x]


@compiled
def _solve(low: Array, coupling: Array, diagonal: Array, rhs: Array, at: int, other: int) -> None:
    """Solve d a - A b = f and A' a + b / e = g in place, f being at `at` and g at `other`."""
    size, width = coupling.shape
    for c in range(width):
        for x in range(LANES):
            rhs[other + c, x] *= diagonal[other + c, x]
    for i in range(size):
        out = rhs[at + i]
        for c in range(width):
            weight = coupling[i, c]
            for x in range(LANES):
                out[x] += weight * rhs[other + c, x]
    _forward(low, rhs, at, size, np.int64(0))
    for i in range(size - 1, -1, -1):
        out = rhs[at + i]
        for j in range(i + 1, size):
            for x in range(LANES):
                out[x] -= low[j * (j + 1) // 2 + i, x] * rhs[at + j, x]
        for x in range(LANES):
            out[x] *= low[i * (i + 3) // 2, x]
    for c in range(width):
        out = rhs[other + c]
        for i in range(size):
            weight = coupling[i, c]
            for x in range(LANES):
                out[x] -= weight * diagonal[other + c, x] * rhs[at + i, x]


@compiled
def _add_schur(
    schur: Array,
    low: Array,
    coupling: Array,
    diagonal: Array,
    mass: Array,
    work: Array,
    small: bool,
) -> None:
    """Add the lower triangle of the chunk's sum of p_x H_x^-1."""
    k, size = work.shape[0], work.shape[1]
    for z in range(k):
        for i in range(size):
            weight = 1.0 * (i == z) if small else coupling[i, z]
            for x in range(LANES):
                work[z, i, x] = weight if small else weight * diagonal[z, x]
        _forward(low, work[z], np.int64(0), size, z if small else 0)
        for other in range(z + 1):
            total = 0.0
            for i in range(z if small else 0, size):
                for x in range(LANES):
                    total += mass[x] * work[z, i, x] * work[other, i, x]
            schur[z, other] += total if small else -total
        if not small:
            for x in range(LANES):
                schur[z, z] += mass[x] * diagonal[z, x]


@compiled
def sweep(
    stage: int,
    masses: Array,
    posteriors: Array,
    centres: Array,
    coupling: Array,
    small: bool,
    states: Array,
    steps: Array,
    factors: Array,
    mu: float,
    shift: Array,
    schur: Array,
    flow: Array,
    totals: Array,
    work: Array,
    scratch: Array,
) -> None:
    """One of the four passes of a predictor-corrector iteration.

    A state holds s (k), u, v (m each), t (k) and w (m). FACTOR and WEIGH find each row's Newton
    step for unchanged multipliers, and add its effect on the features' masses to `flow`. PREDICT
    and CORRECT find it for the multipliers' step `shift`, and store it. `totals` gets, lane by
    lane, the reciprocals of the longest primal and dual steps, and the four coefficients of the
    duality gap as a bilinear function of the two step lengths.
    """
    k, m = centres.shape
    u, v, t, w = k, k + m, k + 2 * m, 2 * k + 2 * m
    at, other = (0, k) if small else (k, 0)
    second = 1.0 if stage >= WEIGH else 0.0
    diagonal, rhs, extra = scratch[0], scratch[1], scratch[2]
    for chunk in range(len(masses)):
        mass, now, step, low = masses[chunk], states[chunk], steps[chunk], factors[chunk]
        for z in range(k):
            change = shift[z]
            for x in range(LANES):
                s, slack = now[z, x], now[t + z, x]
                d = slack / s + _PRIMAL_RIDGE
                diagonal[z, x] = d if small else 1 / d
                rhs[z, x] = (mu - second * step[z, x] * step[t + z, x]) / s - slack - change
        for y in range(m):
            for x in range(LANES):
                up, down = 1 / (1 - now[w + y, x]), 1 / (1 + now[w + y, x])
                e = now[u + y, x] * up + now[v + y, x] * down + _DUAL_RIDGE
                diagonal[k + y, x] = 1 / e if small else e
                extra[y, x] = up
                extra[m + y, x] = down
            for x in range(LANES):
                dw = second * step[w + y, x]
                extra[2 * m + y, x] = (mu + step[u + y, x] * dw) * extra[y, x]
                extra[3 * m + y, x] = (mu - step[v + y, x] * dw) * extra[m + y, x]
            out = rhs[k + y]
            for x in range(LANES):
                out[x] = posteriors[chunk, y, x] - extra[2 * m + y, x] + extra[3 * m + y, x]
            for z in range(k):
                weight = centres[z, y]
                for x in range(LANES):
                    out[x] -= weight * now[z, x]
        if stage == FACTOR:
            _factor(low, coupling, diagonal, at, other)
            _add_schur(schur, low, coupling, diagonal, mass, work, small)
        _solve(low, coupling, diagonal, rhs, at, other)
        if stage % 2 == 0:
            for z in range(k):
                total = 0.0
                for x in range(LANES):
                    total += mass[x] * (now[z, x] + rhs[z, x])
                flow[z] += total
            continue
        for z in range(k):
            out, change = step[t + z], shift[z]
            for x in range(LANES):
                step[z, x] = rhs[z, x]
                out[x] = change
            for y in range(m):
                weight = centres[z, y]
                for x in range(LANES):
                    out[x] -= weight * rhs[k + y, x]
        for y in range(m):
            for x in range(LANES):
                dw = rhs[k + y, x]
                step[u + y, x] = extra[2 * m + y, x] + now[u + y, x] * (dw * extra[y, x] - 1)
                step[v + y, x] = extra[3 * m + y, x] - now[v + y, x] * (dw * extra[m + y, x] + 1)
                step[w + y, x] = dw
        for i in range(t):
            pair = t + i if i < v else t + i - m
            sign, offset = (1.0, 0.0) if i < k else (-1.0, 1.0) if i < v else (1.0, 1.0)
            for x in range(LANES):
                totals[0, x] = max(totals[0, x], -step[i, x] / now[i, x])
            for x in range(LANES):
                totals[1, x] = max(
                    totals[1, x], -sign * step[pair, x] / (offset + sign * now[pair, x])
                )
            gap = by_primal = by_dual = by_both = 0.0
            for x in range(LANES):
                slack = mass[x] * (offset + sign * now[pair, x])
                move = mass[x] * sign * step[pair, x]
                gap += now[i, x] * slack
                by_primal += step[i, x] * slack
                by_dual += now[i, x] * move
                by_both += step[i, x] * move
            totals[2, 0] += gap
            totals[2, 1] += by_primal
            totals[2, 2] += by_dual
            totals[2, 3] += by_both


@compiled
def advance(states: Array, steps: Array, n_primal: int, primal: float, dual: float) -> None:
    """Take the stored step, with one length for s, u and v and another for t and w."""
    for chunk in range(states.shape[0]):
        for i in range(states.shape[1]):
            length = primal if i < n_primal else dual
            for x in range(LANES):
                states[chunk, i, x] += length * steps[chunk, i, x]
