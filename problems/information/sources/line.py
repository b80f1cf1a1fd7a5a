"""A source with squared error, whose actions lie on a line."""

import numpy as np

from ....core.arrays import Array, normalise_rows, one_hot
from ....core.divergences import Divergence
from ....core.limits import check_size
from ....core.losses import Loss
from ....core.settings import Settings
from ....solvers.forms import DISTORTION, RATE, Goal
from ....solvers.pricing import price, safe_prices
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import Cells
from .finite import BLOCK, FiniteSource
from .forecast_search import PriceSearch
from .proper import ProperSource

_SEED_SPACING = 0.5  # in units of the root of the distortion expected
_MAX_SEEDS = 2000
_FIRST_CELLS, _PIECES = 64, 4


class LineSource(ProperSource):
    """An action is a real number, measured from the mean in units of the root of the scale."""

    default_tol = 1e-6

    def __init__(self, weights: Array, loss: Loss, settings: Settings) -> None:
        super().__init__(weights, loss, settings)
        self.structure = loss.structure()
        self.values = values = np.asarray(self.structure.points)[:, 0]
        near = values[self.labels] - values[self.labels][self.prior.argmax()]
        self.centre = float(
            self.structure.place(np.full(1, self.prior @ values[self.labels])).item()
        )
        self.points = (near - self.prior @ near) / np.sqrt(self.units.scale)

    def _cancelling_size(self, spread: float) -> float:
        return spread

    def check_size(self) -> None:
        pass

    def costs(self, actions: Array) -> Array:
        check_size("The table of actions by labels", len(actions), len(self.points))
        return np.asarray((actions[:, None] - self.points) ** 2)

    def acts(self, joint: Array) -> Array:
        return np.asarray(normalise_rows(joint, self.prior) @ self.points)

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array]:
        means = super().present(channel, potentials)[2] @ self.values[:, None]
        return channel, potentials, self.structure.place(means)

    def seeds(self, goal: Goal) -> Array:
        """The labels' own values, thinned to the distortion that a Gaussian source would have."""
        slope = goal.weights[DISTORTION] if goal.minimises_rate else 0.0
        expected = min(goal.limits[DISTORTION], 1 / (1 + 2 * slope))
        if goal.limits[RATE] < np.inf:
            expected = max(np.exp(-2 * goal.limits[RATE]), (np.ptp(self.points) / _MAX_SEEDS) ** 2)
        cells = np.floor(self.points / max(_SEED_SPACING * np.sqrt(expected), 1e-150))
        seeds = self.points[np.unique(cells, return_index=True)[1]]
        hints = (
            []
            if self.hints is None
            else (self.hints.ravel() - self.centre) / np.sqrt(self.units.scale)
        )
        return np.concatenate([[0.0], seeds, hints])

    def best_channel(self) -> Array:
        distinct, places = np.unique(self.values[self.labels], return_inverse=True)
        check_size("The channel that tells every value apart", len(places), len(distinct))
        return one_hot(places, len(distinct))

    def at_least(self, full_support: bool) -> list[FiniteSource]:
        return [
            FiniteSource(self.prior, np.where(self.best_channel() > 0, 0.0, np.inf), full_support)
        ]

    def _search(self, f: Divergence, potentials: Array, slope: float) -> PriceSearch:
        return LineSearch(self, f, potentials, slope)


class LineSearch(PriceSearch):
    """A cell is the two ends of an interval of actions, and their prices.

    The price plus `slope * action ** 2` is convex, and so lies below its chords.
    """

    def __init__(self, source: LineSource, f: Divergence, potentials: Array, slope: float) -> None:
        self.source, self.f, self.potentials, self.slope = source, f, potentials, slope
        self.tried: list[Array] = []
        self.threshold = 0.0

    def _price(self, actions: Array) -> Array:
        prior, blocks = self.source.prior, []
        for block in np.array_split(
            actions, min(1 + len(actions) * len(prior) // BLOCK, len(actions))
        ):
            scores = (
                self.potentials[:, None] - self.slope * (self.source.points[:, None] - block) ** 2
            )
            blocks.append(safe_prices(price(self.f, scores, prior, safe=True), self.potentials))
        self.tried.append(np.column_stack([actions, np.concatenate(blocks)]))
        return self.tried[-1][:, 1]

    def whole(self) -> Cells:
        ends = np.array([self.source.points.min(), self.source.points.max()])
        return self.split((ends[None], self._price(ends)[None]), _FIRST_CELLS)

    def split(self, cells: Cells, pieces: int = _PIECES) -> Cells:
        ends, prices = cells
        grid = np.linspace(ends[:, 0], ends[:, 1], pieces + 1, axis=1)
        inner = self._price(grid[:, 1:-1].ravel()).reshape(len(grid), -1)
        heights = np.hstack([prices[:, :1], inner, prices[:, 1:]])
        return tuple(
            np.stack([x[:, :-1].ravel(), x[:, 1:].ravel()], axis=1) for x in (grid, heights)
        )

    def widths(self, cells: Cells) -> Array:
        return np.asarray(np.diff(cells[0])[:, 0] / np.maximum(np.abs(cells[0][:, 0]), 1.0))

    def bound(self, cells: Cells, run: Run) -> Array:
        ends, prices = cells
        run.attain(-float(prices.max()), None)
        self.threshold = self.least_gain * run.tol
        bulge, rise = self.slope * np.diff(ends)[:, 0] ** 2, np.abs(np.diff(prices)[:, 0])
        above = np.where(bulge > rise, (bulge - rise) ** 2 / (4 * bulge), 0.0)
        return np.asarray(-(prices.max(axis=1) + above))

    def gainful(self) -> Array:
        """The local maxima of the price."""
        tried = np.concatenate(self.tried)
        actions, prices = tried[np.argsort(tried[:, 0])].T
        padded = np.pad(prices, 1, constant_values=-np.inf)
        peaks = (prices > padded[:-2]) & (prices >= padded[2:])
        return np.asarray(actions[peaks & (prices > self.threshold)])
