"""The local search for log loss, whose descent is compiled: Hartigan's method.

Each row in turn moves if that lowers the entropy. Logarithms are the cost, so a block of rows is
first screened by its regrets under the groups' forecasts, in vector arithmetic, and only the moves
that come near to paying are tried exactly. Rounding breaks ties between moves, so the arithmetic is
IEEE's, which is the same compiled and interpreted.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import TINY, Array
from ....solvers.compiling import compiled_exactly, interpreted_while_small
from .search import Population, Search

_BLOCK_ROWS = 256
_WORK_PER_CALL = 20_000_000
"""Rows x groups x labels between looks at the clock, and between chances for Ctrl-C."""

_SWEEPS = 4
"""About how many a descent takes."""

_MARGIN, _THOROUGH_MARGIN = 2.0, 30.0
"""The screen's allowance for its own error, in units of the row's share of its group."""


class _Table(NamedTuple):
    """The rows; and by padded blocks, entries and their caps `[block, y, x]`, risks and masses."""

    rows: Array
    columns: Array
    caps: Array
    own: Array
    mass: Array


class _Groups(NamedTuple):
    """One member's sums, masses and risks, and room for the screen of a block."""

    sums: Array
    masses: Array
    risks: Array
    joining: Array
    leaving: Array
    cheapest: Array


class EntropySearch(Search):
    """Hartigan's method stops at fewer poor partitions than reassignment, so needs fewer starts."""

    population_size, threads = 12, True

    def count_seeding_rounds(self) -> int:
        return min(1 + self.k // 4, super().count_seeding_rounds())

    def count_restarts(self) -> int:
        small = len(self.rows) <= 2 * self.n_cells
        return min(1 + self.k // 10, 4) if small else super().count_restarts()

    @cached_property
    def table(self) -> _Table:
        n, m = self.rows.shape
        count = math.ceil(n / _BLOCK_ROWS)
        padded = np.zeros((count, math.ceil(n / count), m + 2))
        padded.reshape(-1, m + 2)[:n] = np.column_stack([self.rows, self.own, self.mass])
        columns = padded[..., :m].transpose(0, 2, 1)
        # A row that brings a label to a group pays for it as if the group held 1/e of its entry.
        caps = 1 - np.log(np.maximum(columns, TINY))
        parts = self.rows, columns, caps, padded[..., m], padded[..., -1]
        return _Table(*(np.array(part, order="C") for part in parts))

    def measure(self, maps: Array) -> Population:
        sums = np.empty((len(maps), self.k, len(self.prior)))
        masses, risks = np.empty(self.k), np.empty(sums.shape[:2])
        _measure_each(self.table.rows, np.ascontiguousarray(maps, np.int64), sums, masses, risks)
        return Population(maps, sums, risks)

    def descend(self, maps: Array, tol: float, thorough: bool = False) -> tuple[Array, Array]:
        maps, k, (_, m, size) = maps.astype(np.int64, "C"), self.k, self.table.columns.shape
        shapes = [(k, m), (k,), (k,), (k, size), (size,), (size,)]
        work = _Groups(*(np.zeros(shape) for shape in shapes))
        place, progress = np.zeros(2, np.int64), np.array([1 / TINY, 0.0])
        tol, margin = (0.0, _THOROUGH_MARGIN) if thorough else (tol, _MARGIN)
        n_blocks = 1 + _WORK_PER_CALL // (k * m * size)
        effort = n_blocks, float(self.own.sum()), self.slack, tol, margin
        while place[0] < len(maps) and not self.deadline.passed:
            _descend(self.table, maps, work, place, progress, effort)
        return maps, self.measure(maps).risks.sum(axis=1)


@compiled_exactly
def _lesser(a: float, b: float) -> float:
    """A single instruction, which `min` is not, for its care over NaN."""
    return a if a < b else b


@interpreted_while_small(lambda _, maps, work, *__: _SWEEPS * maps.size * work.sums.size)
@compiled_exactly
def _descend(
    table: _Table,
    maps: Array,
    work: _Groups,
    place: Array,
    progress: Array,
    effort: tuple[Any, ...],
) -> None:
    """Sweep each member until a sweep gains under `tol` of its gap, pausing after `n_blocks`.

    `place` holds the member and block that come next, and `progress` the member's risk at the
    start of its sweep and its gain since.
    """
    n_blocks, raw_risk, slack, tol, margin = effort
    for _ in range(n_blocks):
        groups, stalled = maps[place[0]], False
        if place[1] == 0:
            risk = _measure(table.rows, groups, work.sums, work.masses, work.risks)
            stalled = risk >= progress[0]  # the last sweep's gains were rounding
            progress[0], progress[1] = risk, 0.0
        _screen(table, place[1], groups, work, margin)
        progress[1] += _move(table, place[1], groups, work, slack, margin)
        place[1] = 0 if stalled else (place[1] + 1) % len(table.own)
        if stalled or (place[1] == 0 and progress[1] <= slack + tol * (progress[0] - raw_risk)):
            place[0], progress[0] = place[0] + 1, 1 / TINY
            if place[0] == len(maps):
                return


@compiled_exactly
def _entropy(sums: Array, row: Array, sign: float, mass: float) -> float:
    """The entropy of `sums + sign * row`, times its mass."""
    total, scale = 0.0, 1 / max(mass, TINY)
    for y in range(len(row)):
        weight = sums[y] + sign * row[y]
        if weight > TINY:
            total -= weight * math.log(_lesser(weight * scale, 1.0))
    return total


@interpreted_while_small(lambda rows, maps, *_: len(maps) * rows.size)
@compiled_exactly
def _measure_each(rows: Array, maps: Array, sums: Array, masses: Array, risks: Array) -> None:
    for member in range(len(maps)):
        _measure(rows, maps[member], sums[member], masses, risks[member])


@compiled_exactly
def _measure(rows: Array, groups: Array, sums: Array, masses: Array, risks: Array) -> float:
    """Add up the groups from scratch, so that rounding cannot build up. Returns their risk."""
    total = 0.0
    sums.fill(0.0)
    masses.fill(0.0)
    for x in range(len(rows)):
        for y in range(rows.shape[1]):
            sums[groups[x], y] += rows[x, y]
    for z in range(len(sums)):
        for y in range(rows.shape[1]):
            masses[z] += sums[z, y]
        risks[z] = _entropy(sums[z], sums[z], 0.0, masses[z])
        total += risks[z]
    return total


@compiled_exactly
def _screen(table: _Table, block: int, groups: Array, work: _Groups, margin: float) -> None:
    """Estimate the gap that each row adds by joining each other group, and saves by leaving."""
    own, mass, size = table.own[block], table.mass[block], table.own.shape[1]
    for z in range(len(work.sums)):
        joining, held = work.joining[z], max(work.masses[z], TINY)
        scale = math.log(held)
        for i in range(size):
            joining[i] = scale * mass[i] - own[i]
        for y in range(table.rows.shape[1]):
            cost = -math.log(max(work.sums[z, y], TINY))
            column, caps = table.columns[block, y], table.caps[block, y]
            for i in range(size):
                joining[i] += _lesser(cost, caps[i]) * column[i]
        for i in range(size):
            joining[i] *= held / (held + mass[i])
    for i in range(min(size, len(groups) - block * size)):
        home = groups[block * size + i]
        share = mass[i] / max(work.masses[home] - mass[i], 1e-9 * mass[i] + TINY)
        work.leaving[i] = work.joining[home, i] * (1 + 2 * share) * (1 + margin * share)
        work.joining[home, i] = work.cheapest[i] = 1 / TINY
    for z in range(len(work.sums)):
        joining, cheapest = work.joining[z], work.cheapest
        for i in range(size):
            cheapest[i] = _lesser(cheapest[i], joining[i])


@compiled_exactly
def _move(
    table: _Table, block: int, groups: Array, work: _Groups, slack: float, margin: float
) -> float:
    """Make those moves that passed the screen and do lower the risk. Returns the fall in it."""
    sums, masses, risks, size = work.sums, work.masses, work.risks, table.own.shape[1]
    gain = 0.0
    for i in range(min(size, len(groups) - block * size)):
        if work.cheapest[i] >= work.leaving[i]:
            continue
        x, mass = block * size + i, table.mass[block, i]
        row, home = table.rows[x], groups[x]
        left = _entropy(sums[home], row, -1.0, masses[home] - mass)
        target, least, joined = home, risks[home] - left - slack, 0.0
        share = mass / max(masses[home], mass)
        ceiling = min(work.cheapest[i] + abs(work.cheapest[i]) * margin * share, work.leaving[i])
        for z in range(len(sums)):
            if work.joining[z, i] <= ceiling:
                risk = _entropy(sums[z], row, 1.0, masses[z] + mass)
                if risk - risks[z] < least:
                    target, least, joined = z, risk - risks[z], risk
        if target != home:
            gain += risks[home] - left - least
            groups[x], risks[home], risks[target] = target, left, joined
            masses[home], masses[target] = masses[home] - mass, masses[target] + mass
            for y in range(len(row)):
                sums[home, y] -= row[y]
                sums[target, y] += row[y]
    return gain
