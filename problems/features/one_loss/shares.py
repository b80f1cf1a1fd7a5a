"""The constraint that each group has a least share of the mass."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import TINY, Array

_ROUNDING = 1e-11
"""The part of the total mass by which a group may fall short, so that 10 in 100 is a tenth."""


class Shares(NamedTuple):
    """Each row's mass, and the least mass of a group."""

    masses: Array
    least: float = 0.0

    @classmethod
    def of(cls, table: Array, min_share: float) -> "Shares":
        masses = table.sum(axis=1)
        return cls(masses, max(min_share - _ROUNDING * float(masses.sum()), 0.0))

    def take(self, rows: Array | slice) -> "Shares":
        return Shares(self.masses[rows], self.least)

    def before(self) -> Array:
        """The mass before each of the n + 1 places between rows."""
        return np.append(0.0, np.cumsum(self.masses))

    def most_groups(self, k: int) -> int:
        """How many of k groups can have the least mass."""
        return int(min(k, len(self.masses), float(self.masses.sum()) / max(self.least, TINY)))

    def allow(self, groups: Array) -> bool:
        return bool(np.bincount(groups, self.masses)[groups].min() >= self.least)

    def thin(self, cuts: Array) -> Array:
        """These cuts, but for those that would leave a run too light."""
        before, kept = self.before(), [0]
        for cut in cuts:
            if min(before[cut] - before[kept[-1]], before[-1] - before[cut]) >= self.least:
                kept.append(cut)
        return np.array(kept[1:], dtype=int)
