"""Cholesky factors of each row's block of a Newton system, across the lanes of one chunk.

A block has two sets of unknowns, each with a diagonal, joined by a matrix that all rows share.
`kept` and `eliminated` are the places at which the two sets start.
"""

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled
from ..lanes import LANES, across, lane_total, larger


@compiled
def factorise(factor: Array, coupling: Array, diagonal: Array, kept: int, eliminated: int) -> None:
    """Cholesky factors of diag(d) + A diag(e) A', packed by rows, with reciprocal pivots."""
    size, width = coupling.shape
    for i in range(size):
        row = i * (i + 1) // 2
        for j in range(i + 1):
            above = j * (j + 1) // 2
            out = factor[row + j]
            for x in across(LANES):
                out[x] = diagonal[kept + i, x] if i == j else 0.0
            for c in range(width):
                weight = coupling[i, c] * coupling[j, c] * (1 + 1e-14 if i == j else 1.0)
                for x in across(LANES):
                    out[x] += weight * diagonal[eliminated + c, x]
            for c in range(j):
                for x in across(LANES):
                    out[x] -= factor[row + c, x] * factor[above + c, x]
            if i == j:
                for x in across(LANES):
                    out[x] = 1 / np.sqrt(larger(out[x], diagonal[kept + i, x]))
            else:
                for x in across(LANES):
                    out[x] *= factor[above + j, x]


@compiled
def _forward(
    factor: Array, rhs: Array, kept: int | np.int64, size: int, first: int | np.int64
) -> None:
    """Solve L y = rhs in place, where the entries before `first` are zero.

    Callers pass a constant as np.int64, or Numba would compile a second copy for it.
    """
    for i in range(first, size):
        row = i * (i + 1) // 2
        out = rhs[kept + i]
        for j in range(first, i):
            for x in across(LANES):
                out[x] -= factor[row + j, x] * rhs[kept + j, x]
        for x in across(LANES):
            out[x] *= factor[row + i, x]


@compiled
def solve(
    factor: Array, coupling: Array, diagonal: Array, rhs: Array, kept: int, eliminated: int
) -> None:
    """Solve d a - A b = f and A' a + b / e = g in place: f is at `kept`, g at `eliminated`."""
    size, width = coupling.shape
    for c in range(width):
        for x in across(LANES):
            rhs[eliminated + c, x] *= diagonal[eliminated + c, x]
    for i in range(size):
        out = rhs[kept + i]
        for c in range(width):
            weight = coupling[i, c]
            for x in across(LANES):
                out[x] += weight * rhs[eliminated + c, x]
    _forward(factor, rhs, kept, size, np.int64(0))
    for i in range(size - 1, -1, -1):
        out = rhs[kept + i]
        for j in range(i + 1, size):
            for x in across(LANES):
                out[x] -= factor[j * (j + 1) // 2 + i, x] * rhs[kept + j, x]
        for x in across(LANES):
            out[x] *= factor[i * (i + 3) // 2, x]
    for c in range(width):
        out = rhs[eliminated + c]
        for i in range(size):
            weight = coupling[i, c]
            for x in across(LANES):
                out[x] -= weight * diagonal[eliminated + c, x] * rhs[kept + i, x]


@compiled
def add_schur(
    schur: Array,
    factor: Array,
    coupling: Array,
    diagonal: Array,
    mass: Array,
    work: Array,
    keeps_s: bool,
) -> None:
    """Add the chunk's sum of p_x H_x^-1."""
    k, size = work.shape[0], work.shape[1]
    for z in range(k):
        for i in range(size):
            weight = 1.0 * (i == z) if keeps_s else coupling[i, z]
            for x in across(LANES):
                work[z, i, x] = weight if keeps_s else weight * diagonal[z, x]
        _forward(factor, work[z], np.int64(0), size, z if keeps_s else 0)
        for other in range(z + 1):
            total = 0.0
            for i in range(z if keeps_s else 0, size):
                for x in across(LANES):
                    total += mass[x] * work[z, i, x] * work[other, i, x]
            schur[z, other] += lane_total(total if keeps_s else -total)
            schur[other, z] = schur[z, other]
        if not keeps_s:
            total = 0.0
            for x in across(LANES):
                total += mass[x] * diagonal[z, x]
            schur[z, z] += lane_total(total)
