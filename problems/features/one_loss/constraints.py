"""What groups must satisfy besides their number: a least share, and a trend."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import TINY, Array

_ROUNDING = 1e-11
"""The part of the total mass by which a group may fall short, so that 10 in 100 is a tenth."""


class Shares(NamedTuple):
    """Each row's mass, and the least mass of a group."""

    masses: Array
    least: float = 0.0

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


class Constraints(NamedTuple):
    """The limits on a table's groups.

    Attributes:
        min_mass: The least mass of a group. If the rows have less in all, they form one group.
        monotone: One of `TRENDS`, for the second label's rate or the mean under squared error.
        masses: The rows' masses, if they are not the sums of the table's rows.
    """

    min_mass: float = 0.0
    monotone: str | None = None
    masses: Array | None = None

    def shares(self, table: Array) -> Shares:
        masses = table.sum(axis=1) if self.masses is None else self.masses
        return Shares(masses, max(self.min_mass - _ROUNDING * float(masses.sum()), 0.0))


UNCONSTRAINED = Constraints()
