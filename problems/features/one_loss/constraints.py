"""What groups must satisfy besides their number: a least share, and a trend."""

from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import TINY, Array
from ....core.errors import InputError
from ....core.settings import as_choice, as_number

TRENDS = ("increasing", "decreasing", "auto")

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

    @classmethod
    def read(cls, min_share: Any = 0, monotone: Any = None) -> "Constraints":
        """Check a user's keywords, for a table that sums to 1."""
        share = as_number(min_share, "min_share", 0)
        if share > 1:
            raise InputError(f"min_share must be a fraction, such as 0.05 for 5%; got {min_share}.")
        return cls(share, None if monotone is None else as_choice(monotone, "monotone", TRENDS))

    def check(self, *, has_loss: bool, ordered: bool) -> None:
        """Refuse a constraint that this kind of map cannot honour."""
        if not has_loss and (self.monotone or self.min_mass):
            raise InputError(
                f"{'monotone' if self.monotone else 'min_share'} needs a loss, such as loss='log'. "
                "The search for the least deficiency takes no constraints."
            )
        if self.monotone and not ordered:
            raise InputError(
                "monotone needs groups that are intervals, but these rows have no order. "
                "Pass ordered=True, or leave out monotone."
            )

    def take(self, rows: Array) -> "Constraints":
        return self if self.masses is None else self._replace(masses=self.masses[rows])

    def shares(self, table: Array) -> Shares:
        masses = table.sum(axis=1) if self.masses is None else self.masses
        return Shares(masses, max(self.min_mass - _ROUNDING * float(masses.sum()), 0.0))


UNCONSTRAINED = Constraints()
