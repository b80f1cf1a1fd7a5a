"""The compiled passes of `working_sets`, over a range of rows.

A pair is a row with one feature of its set. A row's block is H = diag(d) + C diag(e) C', for the
centres C of its features. Triangles are packed by rows, and factors have reciprocal pivots.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled, interpreted_while_small


class Sets(NamedTuple):
    """Row x has the pairs from `starts[x]` on, and its triangles lie from `offsets[x]` on."""

    starts: Array
    offsets: Array
    features: Array
    centres: Array


def _pair_steps(rows: tuple[int, int], sets: Sets, *_: Any) -> int:
    """The steps of a pass that visits each pair's centre."""
    return int((sets.starts[rows[1]] - sets.starts[rows[0]]) * (2 + sets.centres.shape[1]))


def _block_steps(rows: tuple[int, int], sets: Sets, *_: Any) -> int:
    """The steps of a pass that does as much for each entry of each triangle."""
    return int((sets.offsets[rows[1]] - sets.offsets[rows[0]]) * (2 + sets.centres.shape[1]))


@compiled
def _dot(first: Array, second: Array) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled
def _add(out: Array, weight: float, values: Array) -> None:
    for i in range(len(values)):
        out[i] += weight * values[i]


@compiled
def _packed(i: int) -> int:
    """Where row i of a triangle starts."""
    return i * (i + 1) // 2


@interpreted_while_small(_pair_steps)
@compiled
def gains(rows: tuple[int, int], sets: Sets, scores: Array, out: Array) -> None:
    """C w for each row."""
    for x in range(rows[0], rows[1]):
        for pair in range(sets.starts[x], sets.starts[x + 1]):
            out[pair] = _dot(sets.centres[sets.features[pair]], scores[x])


@interpreted_while_small(_pair_steps)
@compiled
def subtract_mixtures(rows: tuple[int, int], sets: Sets, shares: Array, out: Array) -> None:
    """Take C's from each row."""
    for x in range(rows[0], rows[1]):
        for pair in range(sets.starts[x], sets.starts[x + 1]):
            _add(out[x], -shares[pair], sets.centres[sets.features[pair]])


@interpreted_while_small(_block_steps)
@compiled
def factorise(
    rows: tuple[int, int],
    sets: Sets,
    d: Array,
    e: Array,
    factors: Array,
    inverses: Array,
    work: Array,
) -> None:
    """Each block's Cholesky factor and its inverse."""
    starts, offsets, features, centres = sets
    for x in range(rows[0], rows[1]):
        own = features[starts[x] : starts[x + 1]]
        factor, inverse = factors[offsets[x] :], inverses[offsets[x] :]
        for i in range(len(own)):
            centre, line, least = centres[own[i]], factor[_packed(i) :], d[starts[x] + i]
            for y in range(len(centre)):
                work[y] = centre[y] * e[x, y]
            pivot = least + (1 + 1e-14) * _dot(centre, work)
            for j in range(i):
                above = factor[_packed(j) :]
                line[j] = (_dot(centres[own[j]], work) - _dot(line[:j], above)) * above[j]
                pivot -= line[j] * line[j]
            line[i] = 1 / np.sqrt(max(pivot, least))
        for i in range(len(own)):  # invert the factor
            line, out = factor[_packed(i) :], inverse[_packed(i) :]
            for j in range(i + 1):
                out[j] = line[i] if j == i else 0.0
            for j in range(i):
                _add(out, -line[j] * line[i], inverse[_packed(j) : _packed(j + 1)])
        for i in range(len(own)):  # and multiply that by its transpose
            out = inverse[_packed(i) : _packed(i + 1)]
            pivot = out[i]
            for j in range(i + 1):
                out[j] *= pivot
            for j in range(i + 1, len(own)):
                below = inverse[_packed(j) :]
                _add(out, below[i], below[: i + 1])


@interpreted_while_small(_pair_steps)
@compiled
def add_inverses(
    rows: tuple[int, int], sets: Sets, inverses: Array, masses: Array, schur: Array
) -> None:
    """Add the sum of p_x H_x^-1 to one triangle or the other of `schur`."""
    for x in range(rows[0], rows[1]):
        own = sets.features[sets.starts[x] : sets.starts[x + 1]]
        inverse = inverses[sets.offsets[x] :]
        for i in range(len(own)):
            line, out = inverse[_packed(i) :], schur[own[i]]
            for j in range(i + 1):
                out[own[j]] += masses[x] * line[j]


@interpreted_while_small(_block_steps)
@compiled
def add_prior_terms(
    rows: tuple[int, int],
    sets: Sets,
    factors: Array,
    tilts: Array,
    masses: Array,
    schur: Array,
    work: Array,
) -> None:
    """With J = -C diag(tilts), add the sums of p H^-1 J and p J' H^-1 J as the last m columns.

    `tilts` holds only these rows.
    """
    k, m = sets.centres.shape
    for x in range(rows[0], rows[1]):
        own, factor = sets.features[sets.starts[x] : sets.starts[x + 1]], factors[sets.offsets[x] :]
        for i in range(len(own)):
            line, out = factor[_packed(i) :], work[i]
            for y in range(m):
                out[y] = -sets.centres[own[i], y] * tilts[x - rows[0], y] * line[i]
            for j in range(i):
                _add(out, -line[j] * line[i], work[j])
            for y in range(m):
                _add(schur[k + y][k + y :], masses[x] * out[y], out[y:])
        for i in range(len(own) - 1, -1, -1):
            line = factor[_packed(i) :]
            _add(schur[own[i]][k:], masses[x] * line[i], work[i])
            for j in range(i):
                _add(work[j], -line[j] * line[i], work[i])


@interpreted_while_small(_pair_steps)
@compiled
def solve(
    rows: tuple[int, int], sets: Sets, e: Array, factors: Array, f: Array, g: Array, work: Array
) -> None:
    """Solve d a - C b = f and C' a + b / e = g, leaving a in `f` and b in `g`."""
    starts, offsets, features, centres = sets
    for x in range(rows[0], rows[1]):
        own, factor = features[starts[x] : starts[x + 1]], factors[offsets[x] :]
        a, b = f[starts[x] :], g[x]
        for y in range(len(b)):
            work[y] = b[y] * e[x, y]
        for i in range(len(own)):
            line = factor[_packed(i) :]
            a[i] = (a[i] + _dot(centres[own[i]], work) - _dot(a[:i], line)) * line[i]
        for i in range(len(own) - 1, -1, -1):
            line = factor[_packed(i) :]
            a[i] *= line[i]
            _add(a, -a[i], line[:i])
            _add(b, -a[i], centres[own[i]])
        for y in range(len(b)):
            b[y] *= e[x, y]


@interpreted_while_small(lambda first, sets, gains, *_: gains.size)
@compiled
def choose(
    first: int,
    sets: Sets,
    gains: Array,
    multipliers: Array,
    for_rows: tuple[Array, Array],
    for_features: tuple[Array, Array],
) -> None:
    """Among the pairs outside the sets, find each row's few least slacks and each feature's least.

    `gains` is `[x, z]` for the rows from `first` on. Each result is slacks, with the features or
    rows at which they are found. The slacks start at the cutoff that a pair must be below.
    """
    least, best_rows = for_features
    for i in range(len(gains)):
        x, gain = first + i, gains[i]
        slacks, chosen = for_rows[0][x], for_rows[1][x]
        for pair in range(sets.starts[x], sets.starts[x + 1]):
            gain[sets.features[pair]] = -np.inf
        cutoff = slacks[0]
        for z in range(len(gain)):
            slack = multipliers[z] - gain[z]
            if slack < least[z]:
                least[z], best_rows[z] = slack, x
            if slack < cutoff:  # insert it, keeping the largest first
                j = 0
                while j + 1 < len(slacks) and slack < slacks[j + 1]:
                    slacks[j], chosen[j] = slacks[j + 1], chosen[j + 1]
                    j += 1
                slacks[j], chosen[j] = slack, z
                cutoff = slacks[0]
