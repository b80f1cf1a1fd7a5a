"""The largest saving of any centre, bounded by branch and bound.

With each regret replaced by its tangent, the saving is convex on a box, so is largest at a
corner. The tangent errs by the square of the box's size, and the hinges are not relaxed at all.
"""

import numpy as np

from .....core.arrays import Array
from .....core.parallel import parallel_map
from .....core.settings import Settings
from .....solvers.compiling import compiled_for_finite
from .....solvers.lanes import LANES, masses_to_lanes, new_lanes, to_lanes
from .....solvers.run import Run
from .....solvers.search.branch_and_bound import Cells, Partition
from .bregman import Points
from .pool import Pool

INNER_AXES = 3
"""The corners of this many axes of a box are visited in one pass over the rows."""

_PROBES = 16
"""Boxes in each round from which a centre that saves more is sought."""

_BATCH_WORK = 100_000_000
_WORK_PER_AXIS, _WORK_PER_BOX = 4, 4000

_RETREAT = 0.7
"""When boxes crowd the memory, the share of the distance to its aim that a search gives up."""


class Boxes(Partition):
    """The floor that a pool's multipliers prove. A cell is the two ends of a box of centres.

    Args:
        space: That of the pool.
        pool: It gets the centres that turn out to save more than its own.
        slack: How far under the pool's estimate the floor may stay.
        work: The count of work at which to give up.
    """

    max_open_cells = 1_000_000
    breadth = 0.125

    def __init__(self, space: Points, pool: Pool, slack: float, work: float) -> None:
        self.space, self.pool, self.slack, self.work = space, pool, slack, work
        self.expected, self.crowded = pool.estimate, False
        # Rows that share a median share chunks, which a far box can then pass over.
        order = np.argsort(pool.groups, kind="stable")
        rows = np.c_[space.points, np.ones(len(order)), pool.multipliers - space.own]
        self.rows = to_lanes(rows[order])
        self.rows *= masses_to_lanes(space.masses[order])[:, None]
        self.n_corners = 1 << max(space.dimension, INNER_AXES)
        per_row = self.n_corners + _WORK_PER_AXIS * space.dimension
        self.box_work = len(self.rows) * LANES * per_row + _WORK_PER_BOX

    def bound(self, cells: Cells, run: Run) -> Array:
        lows, highs = cells
        size = 1 + _BATCH_WORK // self.box_work
        parts = [(lows[i : i + size], highs[i : i + size]) for i in range(0, len(lows), size)]
        done = np.concatenate(parallel_map(self._savings, parts, run.settings, "", threads=True))
        savings = np.append(done, np.full(len(lows) - len(done), np.inf))
        self.pool.limit.spend(self.box_work * len(done))
        probes = np.argsort(-done)[:: 1 + len(done) // (2 * _PROBES)][:_PROBES]
        anchors = self.space.tangents(lows[probes], highs[probes]).anchors
        self.pool.add(self.space.climb(anchors, self.pool.multipliers))
        return self.pool.floors(savings) + self.space.remainder

    def _savings(self, cells: Cells, _: Settings) -> Array:
        lows, highs, anchors = self.space.tangents(*cells)
        room = new_lanes(max(lows.shape[1], INNER_AXES)), new_lanes(2), np.empty(self.n_corners)
        offsets, savings = self.space.potential(anchors), np.empty(len(lows))
        _corner_savings(self.rows, anchors, offsets, lows, highs, *room, savings)
        return savings

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        estimate, limit = self.pool.estimate + self.space.remainder, self.pool.limit
        # A saving well above the pool's calls for new multipliers, not for a tight bound.
        surprise = self.expected - self.pool.estimate
        aim = min(estimate - max(self.slack, surprise), run.upper - run.tol)
        if limit.reached or limit.work > self.work or aim <= run.lower:
            return np.zeros(len(floors), dtype=bool)
        if not self.crowded and self.is_crowded(int((floors < aim).sum())):
            self.crowded, reached = True, max(run.lower, float(floors.min()))
            self.slack = max(self.slack, _RETREAT * (estimate - reached))
        return np.asarray(floors < aim)

    def split(self, cells: Cells) -> Cells:
        lows, highs = cells
        boxes, axes = np.arange(len(lows)), (highs - lows).argmax(axis=1)
        middles = (lows[boxes, axes] + highs[boxes, axes]) / 2
        lows, highs = np.r_[lows, lows], np.r_[highs, highs]
        highs[boxes, axes] = lows[boxes + len(boxes), axes] = middles
        return lows, highs


@compiled_for_finite
def _corner_savings(
    rows: Array,
    anchors: Array,
    offsets: Array,
    lows: Array,
    highs: Array,
    steps: Array,
    gains: Array,
    sums: Array,
    savings: Array,
) -> None:
    """For each box, the most that `sum_x max(0, gain_x)` reaches at a corner, where

        gain_x(corner) = intercept_x + mass_x * offset + (moments_x - mass_x * anchor) @ corner.

    Args:
        rows: In lanes: each row's moments, then its mass and its intercept.
        anchors: `[box, axis]`, as are `lows` and `highs`.
        offsets: `[box]`, as is the result `savings`.
        steps: Room for `[axis, lane]`, with at least `INNER_AXES` axes.
        gains: Room for `[2, lane]`.
        sums: Room for a number for each corner.
    """
    n_axes = anchors.shape[1]
    for box in range(len(savings)):
        for corner in range(len(sums)):
            sums[corner] = 0.0
        for chunk in range(len(rows)):
            offset = offsets[box]
            for lane in range(LANES):
                gain = rows[chunk, n_axes + 1, lane] + rows[chunk, n_axes, lane] * offset
                gains[0, lane], gains[1, lane] = gain, 0.0
            n_free = 0
            for axis in range(n_axes):
                anchor, low = anchors[box, axis], lows[box, axis]
                width = highs[box, axis] - low
                if width == 0 and low == 0:
                    continue
                for lane in range(LANES):
                    slope = rows[chunk, axis, lane] - rows[chunk, n_axes, lane] * anchor
                    steps[n_free, lane] = slope * width
                    gains[0, lane] += slope * low
                    gains[1, lane] += max(slope * width, 0.0)
                n_free += 1
            n_gaining = 0
            for lane in range(LANES):
                n_gaining += gains[0, lane] + gains[1, lane] > 0
            if n_gaining:
                for axis in range(n_free, INNER_AXES):
                    for lane in range(LANES):
                        steps[axis, lane] = 0.0
                _add_corners(steps, max(n_free - INNER_AXES, 0), gains, sums)
        most = 0.0
        for corner in range(len(sums)):
            most = max(most, sums[corner])
        savings[box] = most


@compiled_for_finite
def _add_corners(steps: Array, n_outer: int, gains: Array, sums: Array) -> None:
    """Walk the outer axes in the order of a Gray code, in which each move is along one axis."""
    for move in range(1 << n_outer):
        if move:
            bit = 0
            while not move >> bit & 1:
                bit += 1
            sign = -1.0 if move >> (bit + 1) & 1 else 1.0
            for lane in range(LANES):
                gains[0, lane] += sign * steps[INNER_AXES + bit, lane]
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        for lane in range(LANES):
            g0, across, up = gains[0, lane], steps[1, lane], steps[2, lane]
            g1 = g0 + steps[0, lane]
            g2, g3 = g0 + across, g1 + across
            s0 += max(g0, 0.0)
            s1 += max(g1, 0.0)
            s2 += max(g2, 0.0)
            s3 += max(g3, 0.0)
            s4 += max(g0 + up, 0.0)
            s5 += max(g1 + up, 0.0)
            s6 += max(g2 + up, 0.0)
            s7 += max(g3 + up, 0.0)
        for corner, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            sums[8 * move + corner] += total
