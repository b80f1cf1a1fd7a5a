"""A joint distribution's likelihood ratios, which are all that any f-information depends on."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import EPS, TINY, Array
from ....core.divergences import PiecewiseLinear

BLUR = 32 * EPS
"""The relative error of a computed ratio or mass, with room to spare."""

_LARGEST = 1e100


class Ratios(NamedTuple):
    """The distinct `values` of P / N in order, 1 among them, and their `masses` under N.

    P is a joint distribution, and N the product of its marginals.
    """

    values: Array
    masses: Array

    @classmethod
    def of(cls, joint: Array) -> "Ratios":
        rows, columns = joint.sum(axis=1), joint.sum(axis=0)
        joint, rows, columns = (
            joint[np.ix_(rows > 0, columns > 0)],
            rows[rows > 0],
            columns[columns > 0],
        )
        with np.errstate(over="ignore"):
            ratios = np.minimum(joint / rows[:, None] / columns * rows.sum(), _LARGEST)
        masses = np.where(ratios > 1, joint / np.maximum(ratios, 1.0), np.outer(rows, columns))
        return cls._collect(ratios, masses)

    @classmethod
    def _collect(cls, ratios: Array, masses: Array) -> "Ratios":
        values, places = np.unique(np.append(ratios, 1.0), return_inverse=True)
        return cls(values, np.bincount(places[:-1], masses.ravel(), len(values)))

    @property
    def mutual_information(self) -> float:
        return max(float(self.masses @ (self.values * np.log(np.maximum(self.values, TINY)))), 0.0)

    def tails(self, corners: Array, stretch: float = 0.0) -> Array:
        """The means of max(0, c - t) for c <= 1, and of max(0, t - c) for c >= 1, as two rows.

        Each is summed from its own end, and so is accurate however small it is. `stretch` moves
        the corners away from 1 by that share.
        """
        moments = np.stack([self.masses, self.masses * self.values]).astype(np.longdouble)
        before = np.pad(np.cumsum(moments, axis=1), ((0, 0), (1, 0)))
        after = np.pad(np.cumsum(moments[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
        low, high = corners * (1 - stretch), corners * (1 + stretch)
        below = before[:, np.searchsorted(self.values, low)]
        above = after[:, np.searchsorted(self.values, high, side="right")]
        tails = (
            (low * below[0] - below[1]) * (corners <= 1),
            (above[1] - high * above[0]) * (corners >= 1),
        )
        return np.array(tails, dtype=float).clip(0.0)

    def merged(self, starts: Array) -> "Ratios":
        """Average the runs of values that begin at these places, which loses information."""
        if len(starts) == len(self.values):
            return self
        masses = np.add.reduceat(self.masses, starts)
        means = np.add.reduceat(self.masses * self.values, starts) / np.maximum(masses, TINY)
        ends = self.values[starts], self.values[np.append(starts[1:], 0) - 1]
        return Ratios._collect(means.clip(*ends), masses)

    def shrunk(self, share: float) -> "Ratios":
        """Take this share from each ratio's mass times its distance from 1, and put it at 1.

        No ratio moves by more than this share of itself, as a small one may meet a large penalty.
        """
        low = np.minimum(self.values, 1.0)
        values = self.values + share * low * (1 - self.values)
        moved = self.masses * share * (1 - low) / (1 - share * low)
        masses = self.masses - moved + moved.sum() * (self.values == 1)
        distinct, places = np.unique(values[masses > 0], return_inverse=True)
        return Ratios(distinct, np.bincount(places, masses[masses > 0]))

    def information(self, f: PiecewiseLinear) -> tuple[float, float]:
        """The f-information, and the most that rounding can have taken from it."""
        blurred = self.values * np.where(self.values < 1, 1 - BLUR / 2, 1 + BLUR / 2)
        plain, most = float(self.masses @ f.g(self.values)), float(self.masses @ f.g(blurred))
        return plain, most * (1 + BLUR) - plain
