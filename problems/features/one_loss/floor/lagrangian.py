"""The course of a proof: tune the levels, bound the loads, and hand better maps to the search.

The steps do not depend on the clock, and the best floor is kept. More time can only raise it.
"""

import itertools
import math
from dataclasses import replace

from .....core.arrays import Array, sum_by_group
from .....core.limits import MAX_CELLS
from .....core.losses import Loss, gap_between
from .....core.settings import Settings
from .....solvers.run import Run, ordered
from .....solvers.search.branch_and_bound import branch_and_bound
from ..methods import Grouped, local_search
from .boxes import Boxes
from .bregman import Points
from .effort import Effort
from .pool import Pool
from .results import GapFloor
from .spaces import ROUNDING, Space

SHORTFALL = 0.005
"""The proof ends once its floor is within this share of the gap."""

DIMENSIONS = (3, 5, 7, 9, 11)
"""The sizes through which a space of more than `_DIRECT` dimensions is approached."""

_DIRECT = 6

_FIRST_SMOOTHING, _SHRINKAGE, _LEAST_SMOOTHING = 0.3, 0.75, 0.002
_ROUNDS = 24
"""After this many rounds, the levels are taken to be as good as they can be."""

_LEVELS_SHARE, _BOXES_SHARE = 0.4, 0.2
"""The parts of the shortfall that the levels may use, and that the boxes always may."""

_REDUCED_SHORTFALL = 0.05


class Lagrangian:
    """One proof. Its run is in the space's units, of which one stands for a gap of `unit`."""

    def __init__(
        self, rows: Array, k: int, loss: Loss, space: Space, unit: float, settings: Settings
    ) -> None:
        self.rows, self.k, self.loss, self.space, self.unit = rows, k, loss, space, unit
        self.effort, self.settings = Effort(settings), replace(settings, progress=False)
        self.run = Run(replace(self.settings, tol=math.inf, rtol=SHORTFALL / (1 - SHORTFALL)))

    def prove(self, found: Grouped) -> tuple[Grouped, GapFloor]:
        """The best groups that come to light, and the floor."""
        run, space = self.run, self.space
        run.attain(found.history[-1] / self.unit, found)
        run.prove(0.0, "trivial")
        if isinstance(space, Points):
            for value, method in space.closed_forms(self.k):
                run.prove(value - space.rounding(), method)
            steps = [d for d in DIMENSIONS if d < space.dimension > _DIRECT]
            for dimension in itertools.takewhile(lambda _: not self._is_over(), steps):
                part, bonus = space.reduced(dimension, self.k, self.settings)
                self._raise_floor(part, bonus - space.rounding(), _REDUCED_SHORTFALL)
        if not isinstance(space, Points) or space.dimension <= DIMENSIONS[-1]:
            self._raise_floor(space, 0.0, SHORTFALL)
        # A gap is a difference of risks, and its rounding is in proportion to them.
        risk = float(abs(self.loss.risk(self.rows)).sum()) / self.unit
        floor = ordered(run.lower, run.upper, 1 + risk)[0] * self.unit
        return run.primal, GapFloor(min(floor, run.primal.history[-1]), run.dual)

    def _is_over(self) -> bool:
        too_large = 4 * self.k * len(self.rows) > MAX_CELLS
        return self.run.done or self.effort.spent or too_large

    def _raise_floor(self, space: Space, bonus: float, shortfall: float) -> None:
        """Prove all but this share of the least gap in a space, or as much as levels can."""
        if self._is_over():
            return
        run, effort, start = self.run, self.effort, self.effort.work
        pool = Pool(space, run.primal.groups, self.k, self.settings, effort)
        noise = (self.k + 1) * space.rounding(pool.gap)
        for number in itertools.count(1):
            if self._is_over() or pool.gap - noise <= max(run.lower - bonus, 0.0):
                return
            pool.tune(max(_FIRST_SMOOTHING * _SHRINKAGE ** (number - 1), _LEAST_SMOOTHING))
            allowed = shortfall * pool.gap + noise
            settled = pool.gap - pool.estimate <= _LEVELS_SHARE * allowed or number >= _ROUNDS
            if not (settled or number.bit_count() == 1):
                continue
            pool.round_off()
            self._search_from(pool.groups)
            pool.adopt(run.primal.groups)
            if settled:
                slack = _BOXES_SHARE * max(allowed, (pool.gap - pool.estimate) / 2)
                if self._bound_loads(pool, bonus, slack, math.inf):
                    return
            else:  # a rough floor, for which the work so far may be doubled
                self._bound_loads(pool, bonus, pool.gap - pool.estimate, 2 * effort.work - start)

    def _bound_loads(self, pool: Pool, bonus: float, slack: float, work: float) -> bool:
        """Prove a floor from the pool's levels. Returns False if another try could do better."""
        estimate, crowded = pool.estimate, False
        if isinstance(pool.space, Points):
            boxes = Boxes(pool.space, pool, bonus, slack, work)
            branch_and_bound(boxes, pool.space.whole(), self.run)
            crowded = boxes.crowded
        else:
            self.run.prove(estimate)  # every centre was a candidate
        self.run.prove(self.run.lower, "lagrangian")  # names the floor if it is new
        return not crowded and estimate - pool.estimate <= slack

    def _search_from(self, groups: Array) -> None:
        if self.loss._finite is None:  # the pool has swapped their actions already
            polished = Run(self.settings)
            local_search(self.rows, self.k, self.loss, polished.deadline).polish(groups, polished)
            groups = polished.primal
        gap = gap_between(self.rows, sum_by_group(self.rows, groups, self.k), self.loss)
        better = Grouped(groups, [*self.run.primal.history, gap], False)
        self.run.attain(gap / self.unit, better, ROUNDING * self.run.upper)
