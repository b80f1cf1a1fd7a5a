"""Sources with side information, whose rate is I(Y; A | S)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ....core.arrays import Array, expected_costs
from ....core.divergences import Divergence
from ....core.limits import MAX_STRATEGY_CELLS, check_size
from ....core.settings import Deadline
from ....core.units import Units
from ....solvers.forms import Goal, SourceDual
from ....solvers.side_pricing import side_prices
from .finite import FiniteSource

_NEGLIGIBLE_USE = 1e-13  # the probability of a strategy that is left out of a result
_PRICING_PRECISION = 1e-11


def _regrets(weights: Array, loss: Array) -> tuple[Array, Array, Units]:
    """Each cost over its label's least, those least costs, and the units of the loss as given.

    Products with the side channel round, which must not touch a large offset.
    """
    plain = FiniteSource(weights, loss)
    minima = plain.embed(plain.units.minima)
    return loss - minima[:, None], minima, plain.units


class SideSource(FiniteSource):
    """A finite source with a channel `side[y, s]` from its labels to the side information."""

    side: Array

    def __init__(self, weights: Array, loss: Array, side: Array, deadline: Deadline) -> None:
        super().__init__(weights, loss, False, deadline)
        self.given_side, seen = side, side[self.labels]
        self.side = seen[:, self.prior @ seen > 0]

    def _restore_offsets(self, minima: Array, given: Units) -> None:
        """For a source that was built from `_regrets`."""
        units = self.units
        units.minima, units.origin, units.blur = minima[self.labels], given.origin, given.blur

    def with_loss(self, loss: Array, full_support: bool) -> FiniteSource:
        return SideSource(self.given_weights, loss, self.given_side, self.deadline)

    def information(self, f: Divergence, channel: Array) -> float:
        joint = self.prior[:, None] * channel
        return max(f.information(joint) - f.information(self.side.T @ joint), 0.0)

    def prices(self, f: Divergence, dual: SourceDual) -> Iterator[Array]:
        form = self.form(f, Goal.at_slope(0.0))
        yield side_prices(form, dual, _PRICING_PRECISION, self.deadline).upper

    def start_between(self, left: Any, right: Any, slope: float, gap: float) -> None:
        return None


class DecoderSideSource(SideSource):
    """Wyner and Ziv's problem. An action is a strategy: a reproduction for each value of S."""

    hides_unused = True

    def __init__(self, weights: Array, loss: Array, side: Array, deadline: Deadline) -> None:
        (m, self.n_reproductions), self.values = loss.shape, np.flatnonzero(weights @ side > 0)
        check_size(
            "The table of labels by strategies",
            m,
            *[self.n_reproductions] * len(self.values),
            limit=MAX_STRATEGY_CELLS,
            remedy="Merge values of the side information, or offer fewer actions.",
        )
        costs, (regrets, minima, given) = np.zeros((m, 1)), _regrets(weights, loss)
        for chances in side.T[self.values]:
            part = chances[:, None] * np.where(chances[:, None] > 0, regrets, 0.0)
            costs = (costs[:, :, None] + part[:, None]).reshape(m, -1)
        super().__init__(weights, costs, side, deadline)
        self._restore_offsets(minima, given)

    def as_channel(self, weights: Array) -> Array:
        channel = super().as_channel(weights)
        return super().as_channel(channel * (self.prior @ channel > _NEGLIGIBLE_USE))

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array | None]:
        used = np.flatnonzero(channel.any(axis=0))
        strategies = np.zeros((len(used), self.given_side.shape[1]), dtype=int)
        shape = [self.n_reproductions] * len(self.values)
        strategies[:, self.values] = np.transpose(np.unravel_index(used, shape))
        return channel[:, used], potentials, strategies


class SharedSideSource(SideSource):
    """The encoder sees S too, so a label is a pair (y, s), and a blind action may depend on s."""

    def __init__(self, weights: Array, loss: Array, side: Array, deadline: Deadline) -> None:
        self.shape = m, k = side.shape
        check_size("The table of labels, side values and actions", m * k, loss.shape[1], k)
        regrets, minima, given = _regrets(weights, loss)
        pairs = (weights[:, None] * side).ravel(), np.repeat(regrets, k, axis=0)
        super().__init__(*pairs, np.tile(np.eye(k), (m, 1)), deadline)
        self._restore_offsets(np.repeat(minima, k), given)
        costs = self.loss if self.forbidden is None else np.where(self.forbidden, np.inf, self.loss)
        means = expected_costs(self.side.T * self.prior, costs)
        self.blind_actions = means.argmin(axis=1)[self.side.argmax(axis=1)]
        self.greatest = float(means.min(axis=1).sum())

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array | None]:
        return channel.reshape(*self.shape, -1), potentials.reshape(self.shape), None
