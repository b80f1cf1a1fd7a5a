"""The largest load of any centre, bounded by branch and bound.

With each regret replaced by its tangent, the load is convex on a box, so is largest at a corner.
The tangent errs by the square of the box's size, and the hinges are not relaxed at all.
"""

import numpy as np

from .....core.arrays import Array
from .....core.parallel import parallel_map
from .....core.settings import Settings
from .....solvers.lanes import LANES, masses_to_lanes, new_lanes, to_lanes
from .....solvers.run import Run
from .....solvers.search.branch_and_bound import Cells, Partition
from .bregman import Points
from .kernels import INNER_AXES, corner_loads
from .pool import Pool

_PROBES = 16
"""Boxes in each round from which a heavier centre is sought."""

_BATCH_WORK = 100_000_000
_WORK_PER_AXIS, _WORK_PER_BOX = 4, 4000

_RETREAT = 0.7
"""When boxes crowd the memory, the share of the distance to its aim that a search gives up."""


class Boxes(Partition):
    """The floor that a pool's levels prove. A cell is the two ends of a box of centres.

    Args:
        space: That of the pool.
        pool: Heavy centres that come to light are added to it.
        bonus: What to add to a floor in this space, to make it one for the run.
        slack: How far under the pool's estimate the floor may stay.
        work: The count of work at which to give up.
    """

    max_open_cells = 1_000_000
    breadth = 0.125

    def __init__(self, space: Points, pool: Pool, bonus: float, slack: float, work: float) -> None:
        self.space, self.pool, self.bonus, self.slack, self.work = space, pool, bonus, slack, work
        self.expected, self.crowded = pool.estimate, False
        # Rows that share a home share chunks, which a far box can then pass over.
        order = np.argsort(pool.groups, kind="stable")
        rows = np.c_[space.points, np.ones(len(order)), pool.levels - space.own]
        self.rows = to_lanes(rows[order])
        self.rows *= masses_to_lanes(space.masses[order])[:, None]
        self.n_corners = 1 << max(space.dimension, INNER_AXES)
        per_row = self.n_corners + _WORK_PER_AXIS * space.dimension
        self.box_work = len(self.rows) * LANES * per_row + _WORK_PER_BOX

    def bound(self, cells: Cells, run: Run) -> Array:
        lows, highs = cells
        size = 1 + _BATCH_WORK // self.box_work
        parts = [(lows[i : i + size], highs[i : i + size]) for i in range(0, len(lows), size)]
        done = np.concatenate(parallel_map(self._loads, parts, run.settings, "", threads=True))
        loads = np.append(done, np.full(len(lows) - len(done), np.inf))
        self.pool.effort.spend(self.box_work * len(done))
        probes = np.argsort(-done)[:: 1 + len(done) // (2 * _PROBES)][:_PROBES]
        anchors = self.space.tangents(lows[probes], highs[probes]).anchors
        self.pool.add(self.space.climb(anchors, self.pool.levels))
        return self.pool.floors(loads) + self.bonus

    def _loads(self, cells: Cells, _: Settings) -> Array:
        lows, highs, anchors = self.space.tangents(*cells)
        room = new_lanes(max(lows.shape[1], INNER_AXES)), new_lanes(2), np.empty(self.n_corners)
        loads = np.empty(len(lows))
        corner_loads(self.rows, anchors, self.space.potential(anchors), lows, highs, *room, loads)
        return loads

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        estimate, effort = self.pool.estimate + self.bonus, self.pool.effort
        # A load well above what the levels allowed for calls for new levels, not for a tight bound.
        surprise = self.expected - self.pool.estimate
        aim = min(estimate - max(self.slack, surprise), run.upper - run.tol)
        if effort.spent or effort.work > self.work or aim <= run.lower:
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
