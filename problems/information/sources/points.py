"""A source with squared error, whose actions are all the points of a line or a space."""

import numpy as np

from ....core.arrays import EPS, Array, normalise_rows, one_hot, squared_distances, sum_by_group
from ....core.divergences import Divergence
from ....core.limits import check_size
from ....core.losses import Loss, SquaredError
from ....core.settings import Settings
from ....solvers.forms import RATE, Goal
from ..prices.boxes import MOST_DIMENSIONS, BoxSearch
from ..prices.search import Market, PriceSearch
from .finite import FiniteSource, Source
from .proper import ProperSource

_SPACING = 0.5  # of seeds and of new actions, in standard deviations of the error expected
_AFFORDABLE = 3_000_000  # labels times seeds


class PointSource(ProperSource):
    """An action is measured from the mean, in units of the root of the scale.

    With more dimensions than can be searched, the axes are the principal ones.
    """

    @staticmethod
    def default_tol(loss: Loss, n_labels: int, f: Divergence | None) -> float:
        return 1e-6 if np.asarray(loss.structure().points).shape[1] == 1 else 1e-5

    def __init__(self, weights: Array, loss: Loss, settings: Settings) -> None:
        super().__init__(weights, loss, settings)
        self.structure = loss.structure()
        self.values = np.asarray(self.structure.points)
        near = self.values[self.labels] - self.values[self.labels][self.prior.argmax()]
        self.points: Array = (near - self.prior @ near) / np.sqrt(self.units.scale)
        self.axes = np.eye(near.shape[1]) if near.shape[1] <= MOST_DIMENSIONS else self._turn()
        self.is_searched = self.points.shape[1] <= MOST_DIMENSIONS

    def _turn(self) -> Array:
        """Drop the axes on which only rounding is left. That can only lower a risk."""
        scaled = self.points * np.sqrt(self.prior)[:, None]
        axes = np.linalg.svd(scaled, full_matrices=False)[2].T
        extents, rounding = np.abs(self.points @ axes).max(axis=0), 16 * len(axes) * EPS
        axes = axes[:, extents >= rounding * extents.max()]
        self.points, self.noise = self.points @ axes, self.noise + rounding
        return np.asarray(axes)

    def _cancelling_size(self, spread: float) -> float:
        return spread

    def check_size(self) -> None:
        pass

    def costs(self, actions: Array) -> Array:
        check_size("The table of actions by labels", len(actions), len(self.points))
        return squared_distances(actions, self.points)

    def acts(self, joint: Array) -> Array:
        return np.asarray(normalise_rows(joint, self.prior) @ self.points)

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array]:
        means = super().present(channel, potentials)[2] @ self.values
        return channel, potentials, self.structure.place(means)

    def _imported(self, actions: Array) -> Array:
        mean = self.structure.place(self.given_prior @ self.values)
        offsets = (actions - mean).reshape(len(actions), -1)
        return np.asarray(offsets @ self.axes / np.sqrt(self.units.scale))

    def _cells(self, side: float) -> Array:
        """The number of each label's cell in a grid. The mean is a centre, so one may hold all."""
        cells = np.rint(self.points / max(side, 1e-150))
        return np.unique(cells, axis=0, return_inverse=True)[1].ravel()

    def seeds(self, goal: Goal) -> Array:
        """The means of the cells of a grid, as fine as the error of a Gaussian source."""
        d, slope = self.points.shape[1], goal.slope if goal.minimises_rate else 0.0
        variance = min(goal.distortion / d, 1 / (d + 2 * slope))
        if goal.limits[RATE] < np.inf:
            variance = max(np.exp(-2 * goal.limits[RATE] / d) / d, EPS**2)
        # The variance in a cell of the widest side is still within the goal.
        side, widest = _SPACING * np.sqrt(variance), np.sqrt(3 * goal.distortion / d)
        while (cells := self._cells(side)).max() * len(cells) > _AFFORDABLE and side < widest:
            side = min(2 * side, widest)
        firsts = self.points[np.unique(cells, return_index=True)[1]]  # exact for a label alone
        moments = sum_by_group(
            self.prior[:, None] * (self.points - firsts[cells]), cells, len(firsts)
        )
        return np.vstack([np.zeros(d), firsts + moments / np.bincount(cells, self.prior)[:, None]])

    def starts(self, market: Market) -> Array:
        cells = self._cells(2 * self._spacing(market))
        return self.points[np.unique(cells, return_index=True)[1]]

    def _spacing(self, market: Market) -> float:
        return float(_SPACING / np.sqrt(1 + 2 * market.slope))

    def _grid(self, actions: Array, market: Market) -> Array:
        return np.floor(actions / self._spacing(market))

    def best_channel(self) -> Array:
        return self._telling(np.unique(self.values[self.labels], axis=0, return_inverse=True)[1])

    def fine_channel(self, distortion: float) -> Array:
        """Within a cell, the variance on an axis is at most a quarter of its side squared."""
        if distortion == np.inf:
            return self.blind_channel()
        room = distortion - 2 * self.noise
        if room <= 0:
            return self.best_channel()
        return self._telling(self._cells(np.sqrt(2 * room / self.points.shape[1])))

    def _telling(self, cells: Array) -> Array:
        check_size("The channel that tells the values apart", cells.size, cells.max() + 1)
        return one_hot(cells.ravel(), cells.max() + 1)

    def at_least(self, full_support: bool) -> list[FiniteSource]:
        return [
            FiniteSource(self.prior, np.where(self.best_channel() > 0, 0.0, np.inf), full_support)
        ]

    def search(self, market: Market) -> PriceSearch | None:
        return BoxSearch(market, self.points) if self.is_searched else None

    def _relaxations(self) -> list[Source]:
        """The leading axes alone, and the pairs of labels if they are few."""
        shadow = SquaredError(self.points[:, :MOST_DIMENSIONS])
        return [PointSource(self.prior, shadow, self.settings), *super()._relaxations()]
