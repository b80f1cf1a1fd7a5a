"""What the interior-point methods for a deficiency share.

With row masses p, posteriors q and the features' posteriors C, they solve

    min sum_x p_x 1'(u_x + v_x),  C's_x + u_x - v_x = q_x,  sum_x p_x s_x = mass,  s, u, v >= 0,

whose duals are w_x in [-1, 1] and the masses' multipliers, with slacks t_x = multipliers - C w_x.
Only the k mass constraints join the rows, so a Newton step is one small Cholesky factorisation for
each row, and one k x k system. docs/methods.md has the derivation.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import Array
from ...core.settings import Deadline
from .interior_point import PrimalDual

PRIMAL_RIDGE, DUAL_RIDGE = 1e-9, 1e-8
"""Proximal terms. They bound each block's condition number, and do not move the optimum."""

_NEGLIGIBLE_MASS = 1e-15
_MOST_LAGGING = 0.05  # the share of the rows that may take shorter steps than the rest
_CATCH_UP_FROM = 1e-5  # the gap below which none may, as late repairs to the masses jam the steps

MapBlocks: TypeAlias = Callable[..., Iterator[Any]]
"""The built-in `map`, or one that shares its items among threads and keeps their order."""


class DecodingMethod(PrimalDual):
    """Solves for one target table, which has no empty rows, and any number of sources."""

    max_iterations = 150
    lagging_precision = 1e-6
    """The relative precision of `value` while some rows lag."""

    value: float
    gap: float
    """The objective here, and about how far above the optimum that is."""

    def __init__(self, target: Array, map_blocks: MapBlocks = map) -> None:
        self.target, self.mass, self.map_blocks = target, target.sum(axis=1), map_blocks

    def iterate(self, source: Array, deadline: Deadline, *, lenient: bool) -> Iterator[float]:
        """Move towards the optimum, pausing after each step with about the width of its bracket.

        The worst of many rows would hold every step back, and more so the larger the table. If
        `lenient`, the few worst take shorter steps of their own, and catch up later.
        """
        self.deadline, self.lenient, masses = deadline, lenient, source.sum(axis=1)
        self.used = masses > _NEGLIGIBLE_MASS
        self.feature_masses, self.value, self.gap = masses[self.used], np.inf, np.inf
        self.centres = source[self.used] / self.feature_masses[:, None]
        self._start()
        if not deadline.passed:
            yield from (self.gap / 2 for _ in self.gaps())

    def estimate(self, source: Array, precision: float, cutoff: float, deadline: Deadline) -> float:
        """The deficiency to a relative precision, or infinity once it is known to pass `cutoff`.

        It is infinity too if time runs out. This ranks maps, and certifies nothing.
        """
        for _ in self.iterate(source, deadline, lenient=precision > self.lagging_precision):
            if self.value - self.gap > cutoff:
                return np.inf
            if self.gap < precision * self.value + 1e-10:
                break
        return np.inf if deadline.passed else self.value

    def _count_lagging(self, gap: float) -> int:
        """Rows that lag disturb the features' masses, which costs the square of their share."""
        if not (self.lenient and gap > _CATCH_UP_FROM):
            return 0
        return int(min(_MOST_LAGGING, 0.1 * gap**0.5) * len(self.target))

    @abstractmethod
    def _start(self) -> None:
        """Choose the first point."""

    @abstractmethod
    def scores(self) -> Array:
        """The dual point W[x, y]."""

    @abstractmethod
    def flows(self) -> Any:
        """s as `[z, x]`, dense or sparse. Times x's mass, it is a multiple of R."""
