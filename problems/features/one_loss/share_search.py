"""The local search for groups that must each have a least mass."""

import numpy as np

from ....core.arrays import TINY, Array
from ....core.losses import CostMatrix, Loss
from ....core.settings import Deadline
from .search import Population, Search
from .shares import Shares

_PENALTY = 1e9
"""What the search charges for a forbidden action, in ranges of the other costs."""


class ShareSearch(Search):
    """Every partition that a step proposes is first made feasible."""

    def __init__(self, rows: Array, k: int, loss: Loss, shares: Shares, deadline: Deadline) -> None:
        if loss._finite is not None:
            matrix = loss._finite.matrix
            finite = matrix[np.isfinite(matrix)]
            loss = CostMatrix(np.minimum(matrix, finite.max() + _PENALTY * (np.ptp(finite) or 1)))
        super().__init__(rows, k, loss, shares, deadline)

    def repair(self, maps: Array) -> Array:
        maps = maps.copy()
        light = [i for i, groups in enumerate(maps) if not self.shares.allow(groups)]
        if light:
            for i, costs in zip(light, self.costs(self.measure(maps[light]).sums), strict=True):
                self.fill(maps[i], costs)
        return maps

    def fill(self, groups: Array, costs: Array) -> None:
        """Top up each light group with the rows that cost least to spare, or else dissolve it."""
        masses, least = self.shares
        for group in np.argsort(np.bincount(groups, masses, self.k)):
            surplus, members = np.bincount(groups, masses, self.k) - least, groups == group
            if surplus[group] >= 0 or not members.any():
                continue
            need = -surplus[group]
            regrets = np.einsum("xy,xy->x", self.rows, costs[group] - costs[groups])
            # A row earns nothing for mass beyond what is needed.
            prices = regrets / np.clip(masses, TINY, need)
            offered = np.flatnonzero(masses <= surplus[groups])
            offered = offered[np.argsort(prices[offered])]
            donors = groups[offered]
            offered = offered[_running_totals(masses[offered], donors) <= surplus[donors]]
            enough = np.cumsum(masses[offered]).searchsorted(need)
            if enough < len(offered):
                groups[offered[: enough + 1]] = group
            else:
                others = np.unique(groups[~members])
                groups[members] = others[(self.rows[members] @ costs[others].T).argmin(axis=1)]

    def best_moves(
        self, population: Population, active: Array, thorough: bool
    ) -> tuple[Array, Array]:
        targets, gains = super().best_moves(population, active, thorough)
        masses, least = self.shares
        held = np.array([np.bincount(groups, masses)[groups[active]] for groups in population.maps])
        return targets, np.where(held - masses[active] >= least, gains, 0.0)


def _running_totals(masses: Array, groups: Array) -> Array:
    """For each row, the mass of its group's rows up to and including it."""
    order = np.argsort(groups, kind="stable")
    totals = np.append(0.0, np.cumsum(masses[order]))
    firsts = groups[order].searchsorted(groups[order])
    return np.asarray((totals[1:] - totals[firsts])[np.argsort(order)])
