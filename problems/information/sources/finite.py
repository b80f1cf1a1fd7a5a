"""A source with finitely many actions."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ....core.arrays import Array, one_hot
from ....core.divergences import Divergence
from ....core.settings import Deadline
from ....core.units import standardise
from ....solvers.forms import Goal, SourceCoding
from ....solvers.pricing import price, safe_prices
from .standard_form import StandardForm

BLOCK = 65_536  # cells priced at once, to stay in the cache


class Source(StandardForm):
    """The cost matrix `loss[y, action]`, in which infinity forbids a cell.

    With `full_support`, an action that is forbidden for one label is of no use for any.

    Attributes:
        costs: `[j, y, action]`: the standard loss, then any further costs.
        usable: False if that leaves no action, so that every channel has infinite information.
    """

    output: Array | None = None
    deadline = Deadline()
    """For what has to be solved on the way to a feasible point."""

    def __init__(self, weights: Array, loss: Array, full_support: bool = False) -> None:
        super().__init__(weights)
        self.given_loss, self.actions = loss, np.ones(loss.shape[1], dtype=bool)
        self.forbidden: Array | None = None
        self.usable, self.full_support = True, False
        loss = loss if self.labels.all() else loss[self.labels]
        if np.isinf(loss.max()):
            finite = np.isfinite(loss)
            self.full_support = full_support
            self.usable = bool(finite.all(axis=0).any()) or not full_support
            self.actions = (np.all if full_support and self.usable else np.any)(finite, axis=0)
            loss = loss.compress(self.actions, axis=1)
            self.forbidden = np.isinf(loss) if np.isinf(loss.max()) else None
        self.loss, self.units = standardise(self.weights, self.prior, loss, self.forbidden, "loss")
        self.costs, self.means = self.loss[None], self.prior @ self.loss
        if self.forbidden is not None:
            self.means[self.forbidden.any(axis=0)] = np.inf
        self.blind_action = int(self.means.argmin())
        self.greatest, self.largest = float(self.means.min()), float(self.loss.max()) or 1.0

    def with_loss(self, loss: Array, full_support: bool) -> "Source":
        """The same labels and any constraints, with another cost matrix."""
        return Source(self.given_weights, loss, full_support)

    def allows(self, distortion: float) -> bool:
        if not self.full_support:
            return super().allows(distortion)
        self.with_loss(self.given_loss, False).allows(distortion)
        return self.usable and self.units.reaches(distortion)

    def form(self, f: Divergence, goal: Goal) -> SourceCoding:
        return SourceCoding(self.prior, self.costs, self.forbidden, f, goal, self.output)

    @cached_property
    def best_cells(self) -> Array:
        """Where each label's loss is least."""
        best: Array = self.loss == 0
        return best if self.forbidden is None else best & ~self.forbidden

    def at_least(self, full_support: bool) -> list["Source"]:
        """The source whose channels are those of least distortion."""
        loss = np.full(self.given_loss.shape, np.inf)
        loss[np.ix_(self.labels, self.actions)] = np.where(self.best_cells, 0.0, np.inf)
        loss[~self.labels] = self.given_loss[~self.labels]
        return [self.with_loss(loss, full_support)]

    def distortion(self, channel: Array) -> float:
        return float(self.prior @ np.einsum("ya,ya->y", channel, self.loss))

    def as_channel(self, weights: Array) -> Array:
        channel: Array = np.maximum(weights, 0.0)
        if self.forbidden is not None:
            channel[self.forbidden] = 0.0
        totals = channel.sum(axis=1)
        if not totals.all():
            channel[totals == 0] = self.best_cells[totals == 0]
            totals = channel.sum(axis=1)
        channel /= totals[:, None]
        return channel

    def blind_channel(self) -> Array | None:
        if np.isinf(self.greatest):
            return None
        return one_hot(np.full(len(self.prior), self.blind_action), len(self.means))

    def blind_dual(self) -> Array:
        """The direction from 0 of the dual points that prove the blind channel best at rate 0."""
        return np.append(self.loss[:, self.blind_action], 1.0)

    def best_channel(self) -> Array:
        # Actions that are best for many labels give a lower rate.
        chosen = (self.best_cells * (1 + self.prior @ self.best_cells)).argmax(axis=1)
        return one_hot(chosen, len(self.means))

    def mix(self, channel: Array, other: Array, share: float) -> Array:
        return share * channel + (1 - share) * other

    def prices(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array
    ) -> Iterator[Array]:
        """Numbers that the actions' prices do not exceed, a block at a time."""
        form, width = self.form(f, Goal.at_slope(0.0)), max(BLOCK // len(self.prior), 64)
        for first in range(0, len(self.means), width):
            block = slice(first, first + width)
            start = shifts[block] if len(shifts) else None
            prices = price(f, form.scores(potentials, slopes, block), self.prior, start, safe=True)
            yield safe_prices(prices, potentials)

    def highest_price(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array, unit: float
    ) -> float:
        return float(np.max([block.max() for block in self.prices(f, potentials, slopes, shifts)]))

    def export_channel(self, channel: Array) -> Array:
        if channel.shape == self.given_loss.shape:
            return channel
        full = one_hot(self.given_loss.argmin(axis=1), len(self.actions))
        full[self.labels] = 0.0
        full[np.ix_(self.labels, self.actions)] = channel
        return full
