"""A prior and a loss, put in the standard form in which rate-distortion is solved."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ...core.arrays import EPS, Array, one_hot
from ...core.divergences import Divergence
from ...core.pickles import stored
from ...solvers.forms import Goal, SourceCoding
from ...solvers.pricing import price, safe_prices

_BLOCK = 65_536  # cells priced at once, to stay in the cache


class StandardForm(ABC):
    """Labels of no mass are dropped, each label's least loss is 0, and losses are divided by
    `scale`. So a distortion d here is `offset + scale * d` in the user's units.
    """

    minima: Array
    offset: float
    scale: float
    least: float
    """The user's distortion with the label known. It is below `offset` if f rules out an action."""
    blur: float
    """How far rounding may have moved `least`."""
    greatest: float
    """The standard distortion from which the rate is 0."""
    largest: float
    """No finite standard distortion is above this."""
    usable = True
    """False if every channel has infinite information."""

    def __init__(self, prior: Array) -> None:
        self.given_prior, self.labels = prior, prior > 0
        self.prior = prior[self.labels]

    @abstractmethod
    def distortion(self, channel: Array) -> float: ...

    @abstractmethod
    def as_channel(self, weights: Array) -> Array:
        """Make any matrix a channel that avoids the forbidden cells."""

    @abstractmethod
    def blind_channel(self) -> Array:
        """The best channel that ignores the label."""

    @abstractmethod
    def best_channel(self) -> Array:
        """A channel of least distortion."""

    @abstractmethod
    def mix(self, channel: Array, other: Array, share: float) -> Array:
        """Use `channel` this share of the time. Rate and distortion are convex in the share."""

    @abstractmethod
    def highest_price(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array, unit: float
    ) -> float:
        """A number that no action's price exceeds. An excess of `unit` costs the bound 1."""

    @abstractmethod
    def export_channel(self, channel: Array) -> Array:
        """A channel on all the user's labels."""

    def export_dual(self, dual: Array) -> Array:
        """The potentials, then the slope, in the user's units."""
        full = np.zeros(len(self.labels) + 1)
        full[-1] = dual[-1] / self.scale
        full[:-1][self.labels] = dual[:-1] + full[-1] * self.minima
        return full

    def standardise(self, goal: Goal) -> Goal:
        """A goal in the user's units, in these. A limit that cannot bind is dropped."""
        (_, slope), (rate, distortion) = goal.weights, goal.limits
        level = (distortion - self.offset) / self.scale
        limits = np.array([rate, level if level < self.largest else np.inf])
        return Goal(
            np.array([1.0, slope * self.scale]) if goal.minimises_rate else goal.weights, limits
        )


@stored
class Source(StandardForm):
    """Finitely many actions, with the cost matrix `loss[y, action]`.

    With `full_support`, an action that is forbidden for one label is of no use for any.
    """

    largest = 1.0

    def __init__(self, prior: Array, loss: Array, full_support: bool = False) -> None:
        super().__init__(prior)
        self.given_loss, self.actions = loss, np.ones(loss.shape[1], dtype=bool)
        loss = loss if self.labels.all() else loss[self.labels]
        self.minima = loss.min(axis=1)
        self.least = float(self.prior @ self.minima)
        size = float(self.prior @ np.abs(self.minima))
        self.forbidden: Array | None = None
        if np.isinf(loss.max()):
            finite = np.isfinite(loss)
            self.usable = bool(finite.all(axis=0).any()) or not full_support
            self.actions = (np.all if full_support and self.usable else np.any)(finite, axis=0)
            loss = loss.compress(self.actions, axis=1)
            self.minima = loss.min(axis=1)
            self.forbidden = np.isinf(loss) if np.isinf(loss.max()) else None
        self.costs: Array = loss - self.minima[:, None]
        """The standard losses, with 0 in the forbidden cells."""
        if self.forbidden is not None:
            self.costs[self.forbidden] = 0.0
        self.scale = float(self.costs.max()) or 1.0
        self.offset = float(self.prior @ self.minima)
        self.blur = 4 * EPS * max(size, float(self.prior @ np.abs(self.minima)))
        self.costs /= self.scale
        self.means = self.prior @ self.costs
        if self.forbidden is not None:
            self.means[self.forbidden.any(axis=0)] = np.inf
        self.blind_action = int(self.means.argmin())
        self.greatest = float(self.means[self.blind_action])

    def form(self, f: Divergence, goal: Goal) -> SourceCoding:
        spread = min(max(self.greatest, 1e-12), 1.0)
        return SourceCoding(self.prior, self.costs[None], self.forbidden, spread, f, goal)

    @cached_property
    def best_cells(self) -> Array:
        """Where each label's loss is least."""
        best: Array = self.costs == 0
        return best if self.forbidden is None else best & ~self.forbidden

    def only_best_cells(self, full_support: bool) -> "Source":
        """The source whose channels are those of least distortion."""
        loss = np.full(self.given_loss.shape, np.inf)
        loss[np.ix_(self.labels, self.actions)] = np.where(self.best_cells, 0.0, np.inf)
        loss[~self.labels] = self.given_loss[~self.labels]
        return Source(self.given_prior, loss, full_support)

    def distortion(self, channel: Array) -> float:
        return float(self.prior @ np.einsum("ya,ya->y", channel, self.costs))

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

    def blind_channel(self) -> Array:
        return one_hot(np.full(len(self.prior), self.blind_action), self.costs.shape[1])

    def best_channel(self) -> Array:
        # Actions that are best for many labels give a lower rate.
        chosen = (self.best_cells * (1 + self.prior @ self.best_cells)).argmax(axis=1)
        return one_hot(chosen, self.costs.shape[1])

    def mix(self, channel: Array, other: Array, share: float) -> Array:
        return share * channel + (1 - share) * other

    def highest_price(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array, unit: float
    ) -> float:
        form = self.form(f, Goal.at_slope(0.0))
        highest, width = -np.inf, max(_BLOCK // len(self.prior), 64)
        for first in range(0, len(self.means), width):
            block = slice(first, first + width)
            start = shifts[block] if len(shifts) else None
            prices = price(f, form.scores(potentials, slopes, block), self.prior, start, safe=True)
            highest = float(safe_prices(prices, potentials).max(initial=highest))
        return highest

    def export_channel(self, channel: Array) -> Array:
        if channel.shape == self.given_loss.shape:
            return channel
        full = one_hot(self.given_loss.argmin(axis=1), len(self.actions))
        full[self.labels] = 0.0
        full[np.ix_(self.labels, self.actions)] = channel
        return full
