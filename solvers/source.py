"""A prior and a cost matrix, put in the standard form in which rate-distortion is solved."""

import copy
from functools import cached_property

import numpy as np

from ..core.arrays import EPS, Array, one_hot


class Source:
    """Drops labels of no mass and unusable actions, makes each row's least loss 0 and the largest
    finite loss 1. A distortion d in this form is `offset + scale * d` in the user's.

    Args:
        prior: The distribution of the labels.
        loss: The cost matrix `[y, action]`.
        full_support: Whether an action that is forbidden for one label is of no use for any.
    """

    def __init__(self, prior: Array, loss: Array, full_support: bool = False) -> None:
        self.given_prior, self.given_loss = prior, loss
        self.labels = prior > 0
        self.prior = prior[self.labels]
        loss = loss if self.labels.all() else loss[self.labels]
        self.minima = loss.min(axis=1)
        self.least = float(self.prior @ self.minima)
        size = float(self.prior @ np.abs(self.minima))
        self.actions = np.ones(loss.shape[1], dtype=bool)
        self.forbidden: Array | None = None
        self.usable = True
        costs = loss - self.minima[:, None]
        self.scale = float(costs.max())
        if np.isinf(self.scale):
            finite = np.isfinite(loss)
            self.usable = bool(finite.all(axis=0).any()) or not full_support
            self.actions = np.asarray(
                finite.all(axis=0) if full_support and self.usable else finite.any(axis=0)
            )
            loss, finite = (
                loss.compress(self.actions, axis=1),
                finite.compress(self.actions, axis=1),
            )
            self.minima = loss.min(axis=1)
            costs = np.where(finite, loss - self.minima[:, None], 0.0)
            self.forbidden = None if finite.all() else ~finite
            self.scale = float(costs.max())
        self.scale = self.scale or 1.0
        self.offset = float(self.prior @ self.minima)
        self.blur = 4 * EPS * max(size, float(self.prior @ np.abs(self.minima)))
        costs /= self.scale
        self.costs: Array = costs
        """The standard losses, with 0 in the forbidden cells."""
        self.means = self.prior @ costs
        if self.forbidden is not None:
            self.means[self.forbidden.any(axis=0)] = np.inf
        self.blind_action = int(self.means.argmin())
        self.greatest = float(self.means[self.blind_action])
        """The standard distortion from which the rate is 0."""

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

    def only_actions(self, kept: Array) -> "Source":
        """The same standard form with fewer actions, for a solver's working set."""
        part = copy.copy(self)
        part.costs, part.means = self.costs.compress(kept, axis=1), self.means[kept]
        if self.forbidden is not None:
            part.forbidden = self.forbidden.compress(kept, axis=1)
        return part

    def scores(self, potentials: Array, slope: float, actions: slice = slice(None)) -> Array:
        """potentials[y] - slope * loss[y, a], with -inf where forbidden."""
        scores = self.costs[:, actions] * -slope
        scores += potentials[:, None]
        if self.forbidden is not None:
            scores[self.forbidden[:, actions]] = -np.inf
        return scores

    def distortion(self, channel: Array) -> float:
        return float(self.prior @ np.einsum("ya,ya->y", channel, self.costs))

    def as_channel(self, weights: Array) -> Array:
        """Make any matrix a channel that avoids the forbidden cells."""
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
        """The best channel that ignores the label."""
        return one_hot(np.full(len(self.prior), self.blind_action), self.costs.shape[1])

    def best_channel(self) -> Array:
        """A channel of least distortion, which prefers actions that are best for many labels."""
        chosen = (self.best_cells * (1 + self.prior @ self.best_cells)).argmax(axis=1)
        return one_hot(chosen, self.costs.shape[1])

    def export_channel(self, channel: Array) -> Array:
        """A channel on all the user's labels and actions."""
        if channel.shape == self.given_loss.shape:
            return channel
        full = one_hot(self.given_loss.argmin(axis=1), len(self.actions))
        full[self.labels] = 0.0
        full[np.ix_(self.labels, self.actions)] = channel
        return full

    def export_dual(self, dual: Array) -> Array:
        """The potentials, then the slope, in the user's units."""
        full = np.zeros(len(self.labels) + 1)
        full[-1] = dual[-1] / self.scale
        full[:-1][self.labels] = dual[:-1] + full[-1] * self.minima
        return full
