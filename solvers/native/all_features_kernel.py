"""The compiled passes over a table's rows that make one step of the method in `all_features`."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled, interpreted_while_small
from ..lanes import LANES, across, lane_total, larger
from .decoding_method import DUAL_RIDGE, PRIMAL_RIDGE
from .row_blocks import add_schur, factorise, solve

FACTORISE, PREDICT, CORRECT = range(3)
PRIMAL, DUAL = range(2)

TO_BOUNDARY = 0.98
"""The fraction of the way that a step may go. This method bears more than the others do."""


class Variables(NamedTuple):
    """Every row's unknowns, or a step in them. s pairs with t, u with 1 - w, and v with 1 + w."""

    s: Array
    u: Array
    v: Array
    t: Array
    w: Array


class Rows(NamedTuple):
    """What is stored for each row. `limits` holds the reciprocals of its longest two steps."""

    masses: Array
    posteriors: Array
    point: Variables
    step: Variables
    factors: Array
    limits: Array


class Features(NamedTuple):
    """What all rows share. The blocks are in s if `keeps_s`, and otherwise in w."""

    centres: Array
    coupling: Array
    keeps_s: bool
    multipliers: Array
    lengths: Array


class RightSide(NamedTuple):
    """A right side: multiples of the residuals, of the barrier and of Mehrotra's second-order
    term, and a step in the multipliers.
    """

    residuals: float
    mu: float
    second_order: float
    d_multipliers: Array


class Sums(NamedTuple):
    """Totals over rows: the Schur complement, and the features' masses under two right sides.

    `gap[i, j]` is the coefficient of primal length ** i * dual length ** j in the duality gap.
    """

    schur: Array
    masses: Array
    gap: Array
    objective: Array


class Scratch(NamedTuple):
    """One chunk's working arrays. Their rows are those of s, then of u or w, then of v."""

    diagonal: Array
    reciprocals: Array
    residuals: Array
    targets: Array
    solution: Array
    inverse_factor: Array


@compiled
def _chunk(variables: Variables, chunk: int) -> Variables:
    s, u, v, t, w = variables
    return Variables(s[chunk], u[chunk], v[chunk], t[chunk], w[chunk])


@compiled
def _advance(point: Variables, step: Variables, limits: Array, lengths: Array) -> None:
    """Take the common primal and dual step lengths, or less in a row that they do not fit."""
    for side in (PRIMAL, DUAL):
        for x in across(LANES):
            limits[side, x] = TO_BOUNDARY / larger(limits[side, x], TO_BOUNDARY / lengths[side])
    for part, side in enumerate((PRIMAL, PRIMAL, PRIMAL, DUAL, DUAL)):
        values, changes, length = point[part], step[part], limits[side]
        for i in range(len(values)):
            for x in across(LANES):
                values[i, x] += length[x] * changes[i, x]


@compiled
def _linearise(point: Variables, posteriors: Array, features: Features, scratch: Scratch) -> None:
    """Fill in the blocks' diagonal, the reciprocal of each slack, and the residuals."""
    s, u, v, t, w = point
    centres, keeps_s = features.centres, features.keeps_s
    diagonal, reciprocals = scratch.diagonal, scratch.reciprocals
    k, m = centres.shape
    for z in range(k):
        out, multiplier = scratch.residuals[z], features.multipliers[z]
        for x in across(LANES):
            reciprocals[z, x] = 1 / s[z, x]
            d = t[z, x] * reciprocals[z, x] + PRIMAL_RIDGE
            diagonal[z, x] = d if keeps_s else 1 / d
            out[x] = -multiplier
        for y in range(m):
            weight = centres[z, y]
            for x in across(LANES):
                out[x] += weight * w[y, x]
    for y in range(m):
        out, of_u, of_v = scratch.residuals[k + y], reciprocals[k + y], reciprocals[k + m + y]
        for x in across(LANES):
            both = 1 / ((1 - w[y, x]) * (1 + w[y, x]))
            of_u[x], of_v[x] = (1 + w[y, x]) * both, (1 - w[y, x]) * both
        for x in across(LANES):
            e = u[y, x] * of_u[x] + v[y, x] * of_v[x] + DUAL_RIDGE
            diagonal[k + y, x] = 1 / e if keeps_s else e
            out[x] = posteriors[y, x]
        for z in range(k):
            weight = centres[z, y]
            for x in across(LANES):
                out[x] -= weight * s[z, x]


@compiled
def _set_right_side(step: Variables, side: RightSide, scratch: Scratch) -> None:
    ds, du, dv, dt, dw = step
    _, reciprocals, residuals, targets, rhs, _ = scratch
    first, mu, second_order, d_multipliers = side
    second = np.float64(second_order)  # a Python float would leave the step in single precision
    k, m = len(ds), len(dw)
    for z in range(k):
        change = d_multipliers[z]
        for x in across(LANES):
            target = (mu - second * ds[z, x] * dt[z, x]) * reciprocals[z, x]
            rhs[z, x] = first * residuals[z, x] + target - change
    for y in range(m):
        for_u, for_v = targets[k + y], targets[k + m + y]
        for x in across(LANES):
            for_u[x] = (mu + second * du[y, x] * dw[y, x]) * reciprocals[k + y, x]
        for x in across(LANES):
            for_v[x] = (mu - second * dv[y, x] * dw[y, x]) * reciprocals[k + m + y, x]
        for x in across(LANES):
            rhs[k + y, x] = first * residuals[k + y, x] - for_u[x] + for_v[x]


@compiled
def _store_step(
    point: Variables, step: Variables, centres: Array, d_multipliers: Array, scratch: Scratch
) -> None:
    """Recover the whole step from its parts in s and w."""
    _, u, v, t, _ = point
    ds, du, dv, dt, dw = step
    _, reciprocals, residuals, targets, solution, _ = scratch
    k, m = centres.shape
    for z in range(k):
        out, change = targets[z], d_multipliers[z]
        for x in across(LANES):
            out[x] = change - residuals[z, x] - t[z, x]
        for y in range(m):
            weight = centres[z, y]
            for x in across(LANES):
                out[x] -= weight * solution[k + y, x]
        for x in across(LANES):
            ds[z, x], dt[z, x] = solution[z, x], out[x]
    for y in range(m):
        move = solution[k + y]
        for x in across(LANES):
            du[y, x] = targets[k + y, x] + u[y, x] * (move[x] * reciprocals[k + y, x] - 1)
        for x in across(LANES):
            dv[y, x] = targets[k + m + y, x] - v[y, x] * (move[x] * reciprocals[k + m + y, x] + 1)
            dw[y, x] = move[x]


@compiled
def _measure_step(
    point: Variables, step: Variables, mass: Array, limits: Array, gap: Array
) -> None:
    """Find each row's longest steps, and add its part of the duality gap."""
    for x in across(LANES):
        limits[PRIMAL, x] = limits[DUAL, x] = 0.0
    # Each primal variable's slack is offset + sign * its dual variable.
    for primal, d_primal, dual, d_dual, offset, sign in (
        (point.s, step.s, point.t, step.t, 0.0, 1.0),
        (point.u, step.u, point.w, step.w, 1.0, -1.0),
        (point.v, step.v, point.w, step.w, 1.0, 1.0),
    ):
        for i in range(len(primal)):
            for x in across(LANES):
                slack = offset + sign * dual[i, x]
                both = -1 / (primal[i, x] * slack)
                limits[PRIMAL, x] = larger(limits[PRIMAL, x], d_primal[i, x] * slack * both)
                limits[DUAL, x] = larger(limits[DUAL, x], sign * d_dual[i, x] * primal[i, x] * both)
            now = by_primal = by_dual = by_both = 0.0
            for x in across(LANES):
                slack, move = mass[x] * (offset + sign * dual[i, x]), mass[x] * sign * d_dual[i, x]
                now += primal[i, x] * slack
                by_primal += d_primal[i, x] * slack
                by_dual += primal[i, x] * move
                by_both += d_primal[i, x] * move
            gap[0, 0] += lane_total(now)
            gap[1, 0] += lane_total(by_primal)
            gap[0, 1] += lane_total(by_dual)
            gap[1, 1] += lane_total(by_both)


def _count_steps(_: int, chunks: tuple[int, int], __: Rows, features: Features, *___: Any) -> int:
    """The mean over the three passes, in which a line across the lanes counts as three."""
    (k, m), order = features.centres.shape, len(features.coupling)
    return int((chunks[1] - chunks[0]) * (k + m) * (150 + order**2))


@interpreted_while_small(_count_steps)
@compiled
def sweep(
    stage: int,
    chunks: tuple[int, int],
    rows: Rows,
    features: Features,
    sides: tuple[RightSide, RightSide],
    sums: Sums,
    scratch: Scratch,
) -> None:
    """One of an iteration's three passes, over a range of chunks.

    FACTORISE takes the stored step, factorises the blocks, and sums the masses under both right
    sides. PREDICT stores the step of the first and sums the second. CORRECT only stores the first.
    """
    centres, coupling, keeps_s, _, lengths = features
    k = len(centres)
    kept, eliminated = (0, k) if keeps_s else (k, 0)
    diagonal, solution = scratch.diagonal, scratch.solution
    for chunk in range(chunks[0], chunks[1]):
        mass, factor, limits = rows.masses[chunk], rows.factors[chunk], rows.limits[chunk]
        point, step = _chunk(rows.point, chunk), _chunk(rows.step, chunk)
        if stage == FACTORISE:
            _advance(point, step, limits, lengths)
            for y in range(len(point.u)):
                total = 0.0
                for x in across(LANES):
                    total += mass[x] * (point.u[y, x] + point.v[y, x])
                sums.objective[0] += lane_total(total)
        _linearise(point, rows.posteriors[chunk], features, scratch)
        if stage == FACTORISE:
            factorise(factor, coupling, diagonal, kept, eliminated)
            add_schur(sums.schur, factor, coupling, diagonal, mass, scratch.inverse_factor, keeps_s)
        for i in range(1 if stage == CORRECT else 2):
            side = sides[i]
            _set_right_side(step, side, scratch)
            solve(factor, coupling, diagonal, solution, kept, eliminated)
            if stage != FACTORISE and i == 0:
                _store_step(point, step, centres, side.d_multipliers, scratch)
                _measure_step(point, step, mass, limits, sums.gap)
                continue
            for z in range(k):
                total = 0.0
                for x in across(LANES):
                    total += mass[x] * (side.residuals * point.s[z, x] + solution[z, x])
                sums.masses[i, z] += lane_total(total)
