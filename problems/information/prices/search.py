"""What the searches for the highest price share."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.divergences import Divergence
from ....solvers.pricing import Prices, price
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells, Partition

SMALLEST_CELL = 2.0**-36

LEAST_GAIN = 0.1
"""The price of an action that is worth adding, as a share of the tolerance."""

_OVERSTATEMENT = 1.5  # of the highest price found, beyond the tolerance
_MOST_FOUND = 2000  # in one round


class Market(NamedTuple):
    """A dual point, with all that prices an action but its costs."""

    f: Divergence
    prior: Array
    potentials: Array
    slope: float

    def prices(self, costs: Array, safe: bool = False) -> Prices:
        """Of the actions with these `costs[action, y]`."""
        scores = np.subtract(self.potentials[:, None], self.slope * costs.T, order="C")
        return price(self.f, scores, self.prior, safe=safe)


class PriceSearch(Partition):
    """Minimises minus the price of an action.

    Attributes:
        found: Batches of actions that are worth adding, each with numbers under their prices.
    """

    def __init__(self, market: Market) -> None:
        self.market = market
        self.found: list[tuple[Array, Array]] = []

    @abstractmethod
    def whole(self) -> Cells: ...

    @abstractmethod
    def widths(self, cells: Cells) -> Array: ...

    def enough(self, run: Run) -> float:
        """A ceiling on a cell's prices that closes it."""
        return _OVERSTATEMENT * max(-run.upper, 0.0) + run.tol

    def is_open(self, cells: Cells, floors: Array, run: Run) -> Array:
        return np.asarray((-floors > self.enough(run)) & (self.widths(cells) >= SMALLEST_CELL))

    def offer(self, actions: Array, prices: Array, run: Run) -> None:
        gainful = np.flatnonzero(prices > LEAST_GAIN * run.tol)
        if len(gainful):
            best = gainful[np.argsort(-prices[gainful])[:_MOST_FOUND]]
            self.found.append((actions[best], prices[best]))
            run.attain(-float(prices[best[0]]), None)
