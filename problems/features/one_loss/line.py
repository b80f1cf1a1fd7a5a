"""Tables in which one number decides each row's Bayes act: two labels, or squared error."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import TINY, Array, normalise_rows
from ....core.losses import TINIEST, BrierLoss, Loss
from ....core.settings import Settings
from ....solvers.search import monge


class Line(NamedTuple):
    """Rows that add up as a table's do, and a loss that gives them the table's gaps.

    Attributes:
        keys: Numbers that sort the rows by their means, to full precision.
        weight: The linear form that gives the mass of a row, or of a sum of rows.
        total: The linear form that gives its mass times its mean.
    """

    rows: Array
    loss: Loss
    keys: Array
    weight: Array
    total: Array

    def means(self, sums: Array) -> Array:
        return np.asarray(sums @ self.total / np.maximum(sums @ self.weight, TINIEST))

    def take(self, rows: Array | slice) -> "Line":
        return self._replace(rows=self.rows[rows], keys=self.keys[rows])

    def as_table(self) -> tuple[Array, Loss]:
        """A joint distribution and a loss whose gaps are in proportion to these."""
        if self.loss is not _VARIANCE:
            return self.rows, self.loss
        rates = (self.keys - self.keys.min()) / max(np.ptp(self.keys), TINY)
        return np.c_[1 - rates, rates] * (self.rows[:, :1] / self.rows[:, 0].sum()), BrierLoss()


class _Variance(Loss):
    """Squared error, on rows that hold the moments of order 0, 1 and 2 of a number."""

    def costs(self, posteriors: Array) -> Array:
        means = posteriors[..., 1] / np.maximum(posteriors[..., 0], TINIEST)
        return np.stack([means**2, -2 * means, np.ones_like(means)], axis=-1)

    def risk(self, weights: Array) -> Array:
        return np.asarray((weights * self.costs(weights)).sum(axis=-1))


_VARIANCE = _Variance()


def as_line(table: Array, loss: Loss) -> Line | None:
    """The table as a line, if it is one. With two labels, the mean is the rate of the second."""
    (base, tilt), seen = loss._untilted(table.shape[1]), np.flatnonzero(table.any(axis=0))
    points = base.structure().points
    if points is not None and points.shape[1] == 1 and (base is loss or len(seen) > 2):
        masses = np.maximum(table @ tilt, TINIEST)
        means = (table * tilt / masses[:, None]) @ points[:, 0]
        # Each row counts as a point at its mean: its own variance is in no gap.
        moments = masses[:, None] * means[:, None] ** np.arange(3)
        return Line(moments, _VARIANCE, means, *np.eye(3)[:2])
    if len(seen) != 2:
        return None
    with np.errstate(divide="ignore"):
        log_odds = np.log(table[:, seen[1]]) - np.log(table[:, seen[0]])
    return Line(table, loss, log_odds, np.ones(len(tilt)), 1.0 * (np.arange(len(tilt)) == seen[1]))


def line_cuts(rows: Array, k: int, loss: Loss, settings: Settings) -> Array | None:
    """The cuts between the best runs of a line with monotone means, if its loss is compiled."""
    if loss is _VARIANCE:
        costs = monge.RunCosts.of_moments(rows.T)
    else:
        base, tilt = loss._untilted(rows.shape[1])
        form = base.structure()
        if not (
            form.entropy or form.brier or form.points is not None or form.distances is not None
        ):
            return None
        masses = (rows.T * tilt[:, None])[rows.any(axis=0)]
        first, last = normalise_rows(masses[:, [0, -1]].T)
        # On two labels, every quadratic loss is a multiple of the Gini index.
        kind = monge.ENTROPY if form.entropy else monge.GINI
        rising = first[1] * last[0] <= first[0] * last[1]
        costs = monge.RunCosts.of_two_labels(kind, masses if rising else masses[::-1])
    return monge.cheapest_runs(costs, k, settings.deadline)[1:-1]
