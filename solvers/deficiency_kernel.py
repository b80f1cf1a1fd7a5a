"""The compiled inner loops of the native deficiency method.

Arrays are `[chunk, quantity, lane]`, with one row of the table in each lane, so that a chunk fits
the cache and every innermost loop is one SIMD loop over rows.
"""

import numpy as np

from ..core.arrays import Array
from .compiling import compiled

LANES = 256

FACTOR, PREDICT, CORRECT = range(3)
DIAGONAL, INVERSE, RESIDUAL, AIM, RHS = range(5)  # the parts of `scratch`

FRACTION = 0.95  # of the way to the boundary that a step may go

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
def _forward(low: Array, rhs: Array, at: int | np.int64, size: int, first: int | np.int64) -> None:
    """Solve L y = rhs in place, where the entries before `first` are zero.

    Callers pass a constant as np.int64, or Numba would compile a second copy for it.
    """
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
def _advance(now: Array, step: Array, block: Array, lengths: Array, n_primal: int) -> None:
    """Take the common primal and dual step lengths, or less in a row that they do not fit."""
    for side in range(2):
        for x in range(LANES):
            block[side, x] = FRACTION / max(block[side, x], FRACTION / lengths[side])
    for i in range(len(now)):
        length = block[0 if i < n_primal else 1]
        for x in range(LANES):
            now[i, x] += length[x] * step[i, x]


@compiled
def _linearise(
    now: Array, posteriors: Array, centres: Array, multipliers: Array, small: bool, scratch: Array
) -> None:
    """Fill in the blocks' diagonal, the reciprocal of each slack, and the residuals."""
    k, m = centres.shape
    u, v, t, w = k, k + m, k + 2 * m, 2 * k + 2 * m
    diagonal, inverse, residual = scratch[DIAGONAL], scratch[INVERSE], scratch[RESIDUAL]
    for z in range(k):
        out, level = residual[z], multipliers[z]
        for x in range(LANES):
            inverse[z, x] = 1 / now[z, x]
            d = now[t + z, x] * inverse[z, x] + _PRIMAL_RIDGE
            diagonal[z, x] = d if small else 1 / d
            out[x] = -level
        for y in range(m):
            weight = centres[z, y]
            for x in range(LANES):
                out[x] += weight * now[w + y, x]
    for y in range(m):
        out = residual[k + y]
        for x in range(LANES):
            both = 1 / ((1 - now[w + y, x]) * (1 + now[w + y, x]))
            inverse[u + y, x] = (1 + now[w + y, x]) * both
            inverse[v + y, x] = (1 - now[w + y, x]) * both
        for x in range(LANES):
            e = now[u + y, x] * inverse[u + y, x] + now[v + y, x] * inverse[v + y, x] + _DUAL_RIDGE
            diagonal[k + y, x] = 1 / e if small else e
            out[x] = posteriors[y, x]
        for z in range(k):
            weight = centres[z, y]
            for x in range(LANES):
                out[x] -= weight * now[z, x]


@compiled
def _right_side(step: Array, shift: Array, terms: Array, scratch: Array) -> None:
    """The right side: `terms` weights the residuals, the target mu, and Mehrotra's correction."""
    k = len(shift)
    m = (len(step) - 2 * k) // 3
    u, v, t, w = k, k + m, k + 2 * m, 2 * k + 2 * m
    inverse, residual, aim, rhs = scratch[INVERSE], scratch[RESIDUAL], scratch[AIM], scratch[RHS]
    first, mu, second = terms
    for z in range(k):
        change = shift[z]
        for x in range(LANES):
            aim[z, x] = (mu - second * step[z, x] * step[t + z, x]) * inverse[z, x]
            rhs[z, x] = first * residual[z, x] + aim[z, x] - change
    for y in range(m):
        for x in range(LANES):
            aim[u + y, x] = (mu + second * step[u + y, x] * step[w + y, x]) * inverse[u + y, x]
        for x in range(LANES):
            aim[v + y, x] = (mu - second * step[v + y, x] * step[w + y, x]) * inverse[v + y, x]
        for x in range(LANES):
            rhs[k + y, x] = first * residual[k + y, x] - aim[u + y, x] + aim[v + y, x]


@compiled
def _store(now: Array, step: Array, centres: Array, shift: Array, scratch: Array) -> None:
    """Recover the whole step from its parts in s and w."""
    k, m = centres.shape
    u, v, t, w = k, k + m, k + 2 * m, 2 * k + 2 * m
    inverse, residual, aim, rhs = scratch[INVERSE], scratch[RESIDUAL], scratch[AIM], scratch[RHS]
    for z in range(k):
        out, change = aim[z], shift[z]
        for x in range(LANES):
            out[x] = change - residual[z, x] - now[t + z, x]
        for y in range(m):
            weight = centres[z, y]
            for x in range(LANES):
                out[x] -= weight * rhs[k + y, x]
        for x in range(LANES):
            step[z, x] = rhs[z, x]
            step[t + z, x] = out[x]
    for y in range(m):
        dw = rhs[k + y]
        for x in range(LANES):
            step[u + y, x] = aim[u + y, x] + now[u + y, x] * (dw[x] * inverse[u + y, x] - 1)
        for x in range(LANES):
            step[v + y, x] = aim[v + y, x] - now[v + y, x] * (dw[x] * inverse[v + y, x] + 1)
            step[w + y, x] = dw[x]


@compiled
def _measure(now: Array, step: Array, mass: Array, k: int, block: Array, totals: Array) -> None:
    """Set `block` to the reciprocals of each row's longest primal and dual steps. Add to `totals`
    the coefficients of the duality gap as a bilinear function of the two lengths.
    """
    m = (len(now) - 2 * k) // 3
    v, t = k + m, k + 2 * m
    for x in range(LANES):
        block[0, x] = block[1, x] = 0.0
    for i in range(t):
        pair = t + i if i < v else t + i - m
        sign, offset = (1.0, 0.0) if i < k else (-1.0, 1.0) if i < v else (1.0, 1.0)
        for x in range(LANES):
            slack = offset + sign * now[pair, x]
            both = -1 / (now[i, x] * slack)
            block[0, x] = max(block[0, x], step[i, x] * slack * both)
            block[1, x] = max(block[1, x], sign * step[pair, x] * now[i, x] * both)
        gap = by_primal = by_dual = by_both = 0.0
        for x in range(LANES):
            slack = mass[x] * (offset + sign * now[pair, x])
            move = mass[x] * sign * step[pair, x]
            gap += now[i, x] * slack
            by_primal += step[i, x] * slack
            by_dual += now[i, x] * move
            by_both += step[i, x] * move
        totals[0] += gap
        totals[1] += by_primal
        totals[2] += by_dual
        totals[3] += by_both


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
    blocks: Array,
    lengths: Array,
    multipliers: Array,
    terms: Array,
    shifts: Array,
    schur: Array,
    flows: Array,
    totals: Array,
    work: Array,
    scratch: Array,
) -> None:
    """One of the three passes of a predictor-corrector iteration over a table's chunks.

    A state holds s (k), u, v (m each), t (k) and w (m). FACTOR first takes the stored step. Each
    pass solves for the right sides `terms[i]` with the multipliers' steps `shifts[i]`, and adds the
    effect on the features' masses to `flows[i]`. The other two passes store their first solution.
    """
    k, m = centres.shape
    at, other = (0, k) if small else (k, 0)
    diagonal, rhs = scratch[DIAGONAL], scratch[RHS]
    for chunk in range(len(masses)):
        mass, now, step, low = masses[chunk], states[chunk], steps[chunk], factors[chunk]
        if stage == FACTOR:
            _advance(now, step, blocks[chunk], lengths, k + 2 * m)
        _linearise(now, posteriors[chunk], centres, multipliers, small, scratch)
        if stage == FACTOR:
            _factor(low, coupling, diagonal, at, other)
            _add_schur(schur, low, coupling, diagonal, mass, work, small)
        for i in range(len(terms)):
            _right_side(step, shifts[i], terms[i], scratch)
            _solve(low, coupling, diagonal, rhs, at, other)
            if stage != FACTOR and i == 0:
                _store(now, step, centres, shifts[i], scratch)
                _measure(now, step, mass, k, blocks[chunk], totals)
                continue
            for z in range(k):
                total, first = 0.0, terms[i, 0]
                for x in range(LANES):
                    total += mass[x] * (first * now[z, x] + rhs[z, x])
                flows[i, z] += total
