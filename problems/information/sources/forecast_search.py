"""The highest price of any action of a proper loss, by branch and bound over the simplex.

On a cell of the simplex, the concave Bayes risk lies above the plane through its values at the
cell's corners. Priced as if it were an action, that plane costs at least as much as any posterior
in the cell can gain, so the highest such price over a partition bounds the whole continuum.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from ....core.arrays import EPS, Array
from ....core.divergences import Divergence
from ....solvers.pricing import price, safe_prices
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells, Partition

_SMALLEST_CELL = 2.0**-36
_SMALLEST_BATCH = 64  # smaller ones cost as much
_TRIALS_PER_LEVEL, _PICKS_PER_LEVEL = 2000, 6
_OVERSTATEMENT = 1.5  # of the highest price found, beyond the tolerance


class PriceSearch(Partition):
    """Minimises minus the price of an action."""

    least_gain = 0.1
    """The price of an action that is worth adding, as a share of the tolerance."""

    @abstractmethod
    def whole(self) -> Cells: ...

    @abstractmethod
    def widths(self, cells: Cells) -> Array: ...

    @abstractmethod
    def gainful(self) -> Array:
        """Actions whose prices were found to be positive."""

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        closed = floors >= _OVERSTATEMENT * min(run.upper, 0.0) - run.tol
        return np.asarray(~closed & (self.widths(cells) >= _SMALLEST_CELL))


class ForecastSearch(PriceSearch):
    """A cell is its corners, and the Bayes risks there."""

    def __init__(
        self,
        prior: Array,
        risk: Callable[[Array], Array],
        costs: Callable[[Array], Array],
        f: Divergence,
        potentials: Array,
        slope: float,
    ) -> None:
        self.prior, self.risk, self.costs = prior, risk, costs
        self.f, self.potentials, self.slope = f, potentials, slope
        self.found = [np.empty((0, len(prior)))]

    def whole(self) -> Cells:
        corners = np.eye(len(self.prior))
        return corners[None], self.risk(corners)[None]

    def _scores(self, costs: Array) -> Array:
        return np.subtract(self.potentials[:, None], self.slope * costs.T, order="C")

    def widths(self, cells: Cells) -> Array:
        return np.asarray(np.ptp(cells[0], axis=1).max(axis=1))

    def gainful(self) -> Array:
        return np.concatenate(self.found)

    def bound(self, cells: Cells, run: Run) -> Array:
        floors = -self._ceilings(*cells)
        live = np.flatnonzero(self.is_open(cells, floors, run))
        if len(live):
            centres = cells[0][live[:: 1 + len(live) // _TRIALS_PER_LEVEL]].mean(axis=1)
            prices = price(self.f, self._scores(self.costs(centres)), self.prior).values
            gaining = np.flatnonzero(prices > self.least_gain * run.tol)
            if len(gaining):
                spread = gaining[:: 1 + len(gaining) // _PICKS_PER_LEVEL]
                self.found.append(centres[np.append(spread, prices.argmax())])
                run.attain(-float(prices.max()), None)
        return floors

    def _ceilings(self, corners: Array, risks: Array) -> Array:
        """For each cell, the lesser of two bounds on the gain of its posteriors."""
        prior, f, potentials = self.prior, self.f, self.potentials
        planes = np.linalg.solve(corners, risks[..., None])[..., 0]
        by_plane = safe_prices(price(f, self._scores(planes), prior, safe=True), potentials)
        # Any v gives D(w, p) >= v.w - p.g*(v). What is then left is convex, so peaks at a corner.
        slopes = f.slope(corners.mean(axis=1) / prior)
        gains = np.einsum("cvy,cy->cv", corners, potentials - slopes) - self.slope * risks
        conjugates = f.conjugate(slopes)
        size = np.einsum("cvy,cy->c", corners, np.abs(potentials) + np.abs(slopes))
        size += np.abs(conjugates) @ prior + self.slope * np.abs(risks).max(axis=1)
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
