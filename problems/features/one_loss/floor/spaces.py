"""The k-median problem behind a gap: rows, the centres that a group can have, and the regrets."""

from abc import ABC, abstractmethod

import numpy as np

from .....core.arrays import EPS, Array
from .....core.losses import CostMatrix

ROUNDING = 2e-12
"""The relative error allowed for in each term. It covers merging rows that agree to 12 digits."""

_CAP = 1000.0
"""The largest regret of a row that is kept, in gaps. It stands for a forbidden action."""


class Space(ABC):
    """Rows whose `masses[x]` sum to 1. The gap is the mean regret of a row at its best centre.

    Attributes:
        scale: The size of the terms in a regret, to which its rounding error is in proportion.
        unit: The gap of the table that a gap of 1 here stands for.
        remainder: How far the gap of any map is sure to be above its gap here.
    """

    masses: Array
    scale: float
    unit, remainder = 1.0, 0.0

    def rounding(self, size: float = 0.0) -> float:
        """The most by which a mean over the rows is off, if a term of this size joins a regret."""
        return (ROUNDING + EPS * len(self.masses)) * (self.scale + size)

    @abstractmethod
    def regrets(self, centres: Array) -> Array:
        """`[centre, x]`, for each unit of a row's mass."""

    @abstractmethod
    def best_centres(self, members: Array) -> Array:
        """The centres `[set, axis]` of those sets of rows `[set, x]` that are not empty."""

    @abstractmethod
    def candidates(self, multipliers: Array, known: Array, rng: np.random.Generator) -> Array:
        """Centres that may save much at these multipliers, given some that did, the most first."""


class Actions(Space):
    """The actions of a cost matrix. A centre is the number of one, and all are candidates.

    No cost may be negative. Regrets are rounded down, and are in units of `gap`, that of some map.
    Only their products with the masses matter, so rare, costly rows are given more mass.
    """

    scale = 0.0

    def __init__(self, rows: Array, loss: CostMatrix, gap: float) -> None:
        costs = loss.expected(rows).T
        error = ROUNDING + rows.shape[1] * EPS
        regrets = costs * (1 - error) - costs.min(axis=0) * (1 + error)
        regrets = np.clip(regrets, 0.0, _CAP * gap) / gap
        weights = rows.sum(axis=1) + np.minimum(regrets, 1.0).mean(axis=0) / len(rows) + EPS
        self.masses, self.unit = weights / weights.sum(), gap
        self.table = np.ascontiguousarray(regrets / self.masses)

    def regrets(self, centres: Array) -> Array:
        return np.asarray(self.table[centres[:, 0]])

    def best_centres(self, members: Array) -> Array:
        totals = (members[members.any(axis=1)] * self.masses) @ self.table.T
        return np.asarray(totals.argmin(axis=1, keepdims=True))

    def candidates(self, multipliers: Array, known: Array, rng: np.random.Generator) -> Array:
        return np.arange(len(self.table))[:, None]
