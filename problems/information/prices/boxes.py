"""The highest price of an action for squared error, by boxes in up to three dimensions.

The price plus `slope * |action| ** 2` is convex. So along each axis the price rises above its
chords by at most a parabola, and a box's corners bound it. For mutual information, exp(price) is a
mixture of Gaussians. Its second derivatives at the corners then give a flatter parabola, as its
fourth derivatives are small everywhere, which matters where the price is all but constant.
"""

from itertools import product

import numpy as np

from ....core.arrays import EPS, Array, squared_distances
from ....core.divergences import MUTUAL
from ....solvers.pricing import safe_prices
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells
from .search import Market, PriceSearch

MOST_DIMENSIONS = 3

_FOURTH_DERIVATIVE = 20.0
"""Times slope^2 and the mixture's maximum, this bounds them. It is Cauchy's estimate, as the
mixture grows by at most exp(slope * y^2) at a distance y from the real axis.
"""

_BLOCK = 65_536  # cells priced at once, to stay in the cache
_FIRST_PIECES, _PIECES = (64, 12, 6), (4, 2, 2)  # along each axis, by dimension


class BoxSearch(PriceSearch):
    """A cell is a box's least corner, its sides, and `[corner, 1 + d]` what `_measure` gives."""

    breadth = 0.5

    def __init__(self, market: Market, points: Array) -> None:
        super().__init__(market)
        self.points, self.d = points, points.shape[1]
        self.corners = np.array(list(product((0, 1), repeat=self.d)))

    def _measure(self, actions: Array) -> Array:
        """Each price, and numbers under its second derivatives in the mixture, over its value."""
        market, found = self.market, np.empty((len(actions), 1 + self.d))
        size = 1 + _BLOCK // len(self.points)
        for first in range(0, len(actions), size):
            block, rows = actions[first : first + size], found[first : first + size]
            prices = market.prices(squared_distances(block, self.points), safe=True)
            rows[:, 0] = safe_prices(prices, market.potentials)
            means, squares = (prices.posteriors.T @ self.points**power for power in (1, 2))
            spreads = squares - 2 * block * means + block**2
            spreads -= (len(self.points) + 16) * EPS * (squares + block**2)
            rows[:, 1:] = 2 * market.slope * (2 * market.slope * spreads - 1)
        return found

    def whole(self) -> Cells:
        low, sides = self.points.min(axis=0), np.ptp(self.points, axis=0) * (1 + 4 * EPS)
        box = low[None], sides[None], self._measure(low + self.corners * sides)[None]
        return self._cut(box, _FIRST_PIECES[self.d - 1])

    def split(self, cells: Cells) -> Cells:
        return self._cut(cells, _PIECES[self.d - 1])

    def _cut(self, cells: Cells, pieces: int) -> Cells:
        """Into about this many pieces along each axis, but fewer along the shorter ones."""
        (lows, sides, known), d = cells, self.d
        counts = np.maximum(np.rint(pieces * sides[0] / (sides[0].max() or 1.0)), 1).astype(int)
        nodes = np.indices(counts + 1).reshape(d, -1).T
        is_known = (nodes % counts == 0).all(axis=1)
        sides, measured = sides / counts, np.empty((len(lows), len(nodes), 1 + d))
        places = lows[:, None] + nodes * sides[:, None]
        measured[:, is_known] = known
        new = self._measure(places[:, ~is_known].reshape(-1, d))
        measured[:, ~is_known] = new.reshape(len(lows), -1, 1 + d)
        firsts = (nodes < counts).all(axis=1)
        own = np.ravel_multi_index((nodes[firsts, None] + self.corners).T, counts + 1).T
        return (
            places[:, firsts].reshape(-1, d),
            np.repeat(sides, len(own), axis=0),
            measured[:, own].reshape(-1, *known.shape[1:]),
        )

    def widths(self, cells: Cells) -> Array:
        return np.asarray((cells[1] / np.maximum(np.abs(cells[0]), 1.0)).max(axis=1))

    def bound(self, cells: Cells, run: Run) -> Array:
        (lows, sides, measured), slope = cells, self.market.slope
        prices, squares = measured[..., 0], sides**2 / 8
        highest = prices.max(axis=1)
        self.offer(lows + self.corners[prices.argmax(axis=1)] * sides, highest, run)
        ceilings = highest + self._rise(prices, 2 * slope * squares)
        if self.market.f == MUTUAL:
            heights = np.exp(prices - highest[:, None])
            most = np.exp(-run.lower - highest)
            doubt = _FOURTH_DERIVATIVE * slope**2 * most * squares.sum(axis=1)
            bends = doubt[:, None] - (heights[..., None] * measured[..., 1:]).min(axis=1)
            rise = self._rise(heights, np.maximum(bends, 0.0) * squares)
            ceilings = np.fmin(ceilings, highest + np.log1p(rise * (1 + 1e-9)))
        return np.asarray(-ceilings)

    def _rise(self, heights: Array, bulges: Array) -> Array:
        """Above the highest corner, if the chords along each axis bulge by this much at most.

        A bulge counts for less where all the edges along its axis are steep.
        """
        cube, total = heights.reshape(-1, *[2] * self.d), np.zeros(len(heights))
        for axis, bulge in enumerate(bulges.T):
            edges = np.diff(cube, axis=1 + axis).reshape(len(cube), -1)
            steep = np.maximum(np.maximum(edges.min(axis=1), -edges.max(axis=1)), 0.0)
            total += np.where(4 * bulge > steep, bulge * (1 - steep / (4 * bulge)) ** 2, 0.0)
        return np.where(np.isnan(bulges).any(axis=1), np.inf, total)
