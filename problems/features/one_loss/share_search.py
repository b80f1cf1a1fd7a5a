"""The local search for groups that must each have a least mass."""

import numpy as np

from ....core.arrays import TINY, Array
from ....core.losses import CostMatrix, Loss
from ....core.settings import Deadline, Settings
from ....solvers.run import Run
from .constraints import Shares
from .search import Search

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

    def solve_from(self, starts: list[Array], settings: Settings) -> Array:
        """The best groups that come of the restarts, or of these, which need not be feasible."""
        run = Run(settings)
        for groups in starts:
            self.polish(groups, run)
        return np.asarray(min(run, self.solve(settings), key=lambda found: found.upper).primal)

    def admit(self, team: Array) -> Array:
        team = team.copy()
        light = [i for i, groups in enumerate(team) if not self.shares.allow(groups)]
        if light:
            for i, costs in zip(light, self.costs(self.measure(team[light])[0]), strict=True):
                self.fill(team[i], costs)
        return team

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

    def offers(
        self, watched: Array, team: Array, sums: Array, risks: Array, thorough: bool
    ) -> tuple[Array, Array]:
        targets, gains = super().offers(watched, team, sums, risks, thorough)
        masses, least = self.shares
        held = np.array([np.bincount(groups, masses)[groups[watched]] for groups in team])
        return targets, np.where(held - masses[watched] >= least, gains, 0.0)


def _running_totals(masses: Array, groups: Array) -> Array:
    """For each row, the mass of its group's rows up to and including it."""
    order = np.argsort(groups, kind="stable")
    totals = np.append(0.0, np.cumsum(masses[order]))
    firsts = groups[order].searchsorted(groups[order])
    return np.asarray((totals[1:] - totals[firsts])[np.argsort(order)])
