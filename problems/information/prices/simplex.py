"""The highest price of a forecast for any proper loss, by covering the simplex of a few labels.

On a cell of the simplex, the concave Bayes risk lies above the plane through its values at the
cell's corners. Priced as if it were an action, that plane costs at least as much as any posterior
in the cell can gain, so the highest such price over a partition bounds the whole continuum.
"""

from collections.abc import Callable

import numpy as np

from ....core.arrays import EPS, Array, evenly_spaced
from ....solvers.pricing import safe_prices
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells
from .search import Market, PriceSearch

MOST_LABELS = 5

_SMALLEST_BATCH = 64  # smaller ones cost as much
_TRIALS_PER_LEVEL = 2000


class SimplexSearch(PriceSearch):
    """A cell is its corners, and the Bayes risks there."""

    def __init__(
        self, market: Market, risk: Callable[[Array], Array], costs: Callable[[Array], Array]
    ) -> None:
        super().__init__(market)
        self.risk, self.costs = risk, costs

    def whole(self) -> Cells:
        corners = np.eye(len(self.market.prior))
        return corners[None], self.risk(corners)[None]

    def widths(self, cells: Cells) -> Array:
        return np.asarray(np.ptp(cells[0], axis=1).max(axis=1))

    def bound(self, cells: Cells, run: Run) -> Array:
        floors = -self._ceilings(*cells)
        live = np.flatnonzero(self.is_open(cells, floors, run))
        if len(live):
            centres = cells[0][evenly_spaced(live, _TRIALS_PER_LEVEL)].mean(axis=1)
            self.offer(centres, self.market.prices(self.costs(centres)).values, run)
        return floors

    def _ceilings(self, corners: Array, risks: Array) -> Array:
        """For each cell, the lesser of two bounds on the gain of its posteriors."""
        f, prior, potentials, slope = self.market
        planes = np.linalg.solve(corners, risks[..., None])[..., 0]
        by_plane = safe_prices(self.market.prices(planes, safe=True), potentials)
        # Any v gives D(w, p) >= v.w - p.g*(v). What is then left is convex, so peaks at a corner.
        slopes = f.slope(corners.mean(axis=1) / prior)
        gains = np.einsum("cvy,cy->cv", corners, potentials - slopes) - slope * risks
        conjugates = f.conjugate(slopes)
        size = np.einsum("cvy,cy->c", corners, np.abs(potentials) + np.abs(slopes))
        size += np.abs(conjugates) @ prior + slope * np.abs(risks).max(axis=1)
        by_tangent = gains.max(axis=1) + conjugates @ prior + 8 * EPS * size
        return np.asarray(np.fmin(by_plane, by_tangent))

    def split(self, cells: Cells) -> Cells:
        """Halve each cell across its longest edge."""
        corners, risks = cells
        first, second = np.triu_indices(corners.shape[1], 1)
        longest = ((corners[:, first] - corners[:, second]) ** 2).sum(axis=2).argmax(axis=1)
        every, ends = np.arange(len(corners)), (first[longest], second[longest])
        middles = (corners[every, ends[0]] + corners[every, ends[1]]) / 2
        middle_risks = self.risk(middles)
        corners, risks = np.stack([corners, corners]), np.stack([risks, risks])
        for half, end in enumerate(ends):
            corners[half, every, end], risks[half, every, end] = middles, middle_risks
        halves = np.concatenate(corners), np.concatenate(risks)
        return halves if len(halves[0]) >= _SMALLEST_BATCH else self.split(halves)
