"""A Lagrangian floor: tune the multipliers, bound the savings, and polish the maps that turn up.

The steps do not depend on the clock, and the best floor is kept. More time can only raise it.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from .....core.arrays import Array, number_by_first_row, sum_by_group
from .....core.limits import MAX_CELLS
from .....core.losses import gap_between
from .....solvers.run import Run
from .....solvers.search.branch_and_bound import branch_and_bound
from ...spec import MapSpec
from ..methods import local_search
from .boxes import Boxes
from .bregman import Points
from .pool import Pool
from .spaces import ROUNDING, Space
from .work import WorkLimit

SHORTFALL = 0.005
"""The proof ends once its floor is within this share of the gap."""

DIMENSIONS = (3, 5, 7, 9, 11)
"""The sizes through which a space of more than `_DIRECT` dimensions is approached."""

_DIRECT = 6

_FIRST_SMOOTHING, _SHRINKAGE, _LEAST_SMOOTHING = 0.3, 0.75, 0.002
_ROUNDS = 24
"""After this many rounds, the multipliers are taken to be as good as they can be."""

_MULTIPLIERS_SHARE, _BOXES_SHARE = 0.4, 0.2
"""The parts of the shortfall that the multipliers may use, and that the boxes always may."""

_REDUCED_SHORTFALL = 0.05


class Lagrangian:
    """One proof, which feeds `outer`, the run of a table whose rows have these `places` in `rows`.

    Its own run is in the units of `space`.
    """

    def __init__(
        self, rows: Array, places: Array, spec: MapSpec, space: Space, outer: Run, limit: WorkLimit
    ) -> None:
        self.rows, self.places, self.k, self.loss = rows, places, spec.n_features, spec.loss
        self.space, self.outer, self.limit = space, outer, limit
        self.run = Run(replace(limit.settings, tol=math.inf, rtol=SHORTFALL / (1 - SHORTFALL)))

    def prove(self) -> None:
        run, space, groups = self.run, self.space, np.empty(len(self.rows), dtype=int)
        groups[self.places] = self.outer.primal
        run.attain(self.outer.upper / space.unit, groups)
        run.prove(0.0, "trivial")
        if isinstance(space, Points):
            for value, method in space.closed_forms(self.k):
                run.prove(value - space.rounding(), method)
            steps = [d for d in DIMENSIONS if d < space.dimension > _DIRECT]
            for dimension in itertools.takewhile(lambda _: not self._is_over(), steps):
                part = space.reduced(dimension, self.k, run.settings)
                part.remainder -= space.rounding()
                self._raise_floor(part, _REDUCED_SHORTFALL)
        if not isinstance(space, Points) or space.dimension <= DIMENSIONS[-1]:
            self._raise_floor(space, SHORTFALL)
        self.outer.prove(run.lower * space.unit, run.dual)

    def _is_over(self) -> bool:
        too_large = 4 * self.k * len(self.rows) > MAX_CELLS
        return self.run.done or self.limit.reached or too_large

    def _raise_floor(self, space: Space, shortfall: float) -> None:
        """Prove all but this share of the least gap in a space, or as much as multipliers can."""
        if self._is_over():
            return
        run, limit, start = self.run, self.limit, self.limit.work
        pool = Pool(space, run.primal, self.k, limit)
        noise = (self.k + 1) * space.rounding(pool.gap)
        for number in itertools.count(1):
            if self._is_over() or pool.gap - noise <= max(run.lower - space.remainder, 0.0):
                return
            pool.tune(max(_FIRST_SMOOTHING * _SHRINKAGE ** (number - 1), _LEAST_SMOOTHING))
            allowed = shortfall * pool.gap + noise
            settled = pool.gap - pool.estimate <= _MULTIPLIERS_SHARE * allowed or number >= _ROUNDS
            if not (settled or number.bit_count() == 1):
                continue
            pool.round_off()
            self._search_from(pool.groups)
            pool.adopt(run.primal)
            if settled:
                slack = _BOXES_SHARE * max(allowed, (pool.gap - pool.estimate) / 2)
                if self._bound_savings(pool, slack, math.inf):
                    return
            else:  # a rough floor, for which the work so far may be doubled
                self._bound_savings(pool, pool.gap - pool.estimate, 2 * limit.work - start)

    def _bound_savings(self, pool: Pool, slack: float, work: float) -> bool:
        """Prove a floor from the pool's multipliers. False if another try could do better."""
        estimate, crowded = pool.estimate, False
        if isinstance(pool.space, Points):
            boxes = Boxes(pool.space, pool, slack, work)
            branch_and_bound(boxes, pool.space.whole(), self.run)
            crowded = boxes.crowded
        else:
            self.run.prove(estimate)  # every centre was a candidate
        self.run.prove(self.run.lower, "lagrangian")  # names the floor if it is new
        return not crowded and estimate - pool.estimate <= slack

    def _search_from(self, groups: Array) -> None:
        if self.loss._finite is None:  # the pool has swapped their actions already
            search = local_search(self.rows, self.k, self.loss, self.run.deadline)
            groups = search.polish(groups, Run(self.run.settings)).primal
        gap = gap_between(self.rows, sum_by_group(self.rows, groups, self.k), self.loss)
        self.run.attain(gap / self.space.unit, groups, ROUNDING * self.run.upper)
        if self.run.primal is groups:
            self.outer.attain(gap, number_by_first_row(groups[self.places]))
