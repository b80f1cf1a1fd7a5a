"""A source with a proper loss, whose actions are all the forecasts in the simplex."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ....core.arrays import EPS, Array, evenly_spaced, normalise_rows
from ....core.divergences import Divergence
from ....core.limits import check_size
from ....core.losses import Loss
from ....core.settings import Settings
from ....core.units import Units
from ....solvers.forms import Goal, SourceDual
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import branch_and_bound
from ..prices.search import LEAST_GAIN, Market, PriceSearch
from ..prices.separable import Separable, SeparableSearch
from ..prices.simplex import MOST_LABELS, SimplexSearch
from .finite import FiniteSource, Source

_SEED_SHARES = (0.0, 1e-12, 1e-8, 1e-4, 0.01, 0.1, 0.3, 0.6)  # of the way from vertex to prior
_MANY_LABELS = 30  # which get only the seeds that the goal needs
_FORECASTS_PER_LABEL = 4  # about the most that a solve keeps
_INSIDE = 1e-12  # how far a forecast is kept from the faces, where a cost may be infinite
_PRICING_SHARE = 0.6  # of the tolerance
_LEAST_SCALE = 1e6  # in units of the risk's rounding error
_ASCENT_STEPS, _ASCENT_CELLS = 25, 4_000_000
_LAST_RISE = 0.02  # as a share of the price, below which an ascent ends
_FALL = 300.0  # in the highest price, after which it is worth proving again
_GRID = 30  # cells along the root of a probability, each of which gives one new action
_MOST_PAIR_CELLS = 50_000_000


class ProperSource(Source):
    """Each column of a channel stands for the Bayes act of its own posterior.

    Attributes:
        settings: For the search that prices the actions.
        noise: The most that rounding can do to a standard distortion.
        hints: Actions that were useful for nearby goals.
        priced: The last dual point that was priced.
        in_use: The actions from which a search for better ones starts, besides `starts`.
        gainful: Actions that the last search found worth adding.
        worth_proving: While ascent finds prices above this, no bound on them is sought.
    """

    @staticmethod
    def default_tol(loss: Loss, n_labels: int, f: Divergence | None) -> float:
        separable = Separable.of(loss, n_labels)
        return 1e-6 if separable and f and separable.is_concave_at_0(f) else 1e-4

    def __init__(self, weights: Array, loss: Loss, settings: Settings) -> None:
        super().__init__(weights)
        self.loss, self.settings = loss, settings
        self.units = units = Units(self.weights, loss.certain_risks(len(weights))[self.labels])
        spread = max(float(self.risk(self.prior[None])[0]), 0.0)
        noise = 2 * units.blur + 8 * EPS * self._cancelling_size(spread)
        units.scale = max(spread, _LEAST_SCALE * noise) or 1.0
        self.noise = noise / units.scale
        self.largest = self.greatest = spread / units.scale + self.noise * (len(self.prior) > 1)
        self.hints: Array | None = None
        self.priced: Market | None = None
        self.in_use: list[Array] = []
        self.gainful: Array = np.empty(0)
        self.worth_proving = np.inf
        separable = Separable.of(loss, len(weights))
        self.separable = separable and separable._replace(tilt=separable.tilt[self.labels])

    def _cancelling_size(self, spread: float) -> float:
        """The size of the terms that a Bayes risk is summed from, however small it is itself."""
        return max(spread, float(self.risk(normalise_rows(np.ones((1, len(self.prior)))))[0]))

    def check_size(self) -> None:
        m, remedy = len(self.prior), "Merge rare labels."
        check_size("The table of labels by forecasts", m, _FORECASTS_PER_LABEL * m, remedy=remedy)

    def risk(self, weights: Array) -> Array:
        risks = self.loss.risk(self.embed(weights)) - weights @ self.units.minima
        return np.asarray(risks / self.units.scale)

    def costs(self, actions: Array) -> Array:
        """The standard losses `[action, y]`."""
        costs = self.loss.costs(self.embed(actions))[..., self.labels]
        return np.asarray((costs - self.units.minima) / self.units.scale)

    def acts(self, joint: Array) -> Array:
        """Actions as good, or all but, as any for each row of `joint[column, y]`."""
        return np.asarray(normalise_rows(joint, self.prior) * (1 - _INSIDE) + _INSIDE * self.prior)

    def present(self, channel: Array, potentials: Array) -> tuple[Array, Array, Array]:
        return channel, potentials, normalise_rows(channel.T * self.given_prior)

    def from_least(self, channel: Array, potentials: Array) -> tuple[Array, Array]:
        return self.export_channel(self.as_channel(channel)), self.embed(potentials)

    def start_between(self, left: Any, right: Any, slope: float, gap: float) -> None:
        self.hints = self._imported(np.concatenate([left.actions, right.actions]))

    def _imported(self, actions: Array) -> Array:
        return self.acts(actions[:, self.labels])

    def seeds(self, goal: Goal) -> Array:
        """The actions to start from."""
        needed = 0.0, min(goal.distortion * min(self.greatest, 1.0) / 8, 0.05)
        shares = needed if len(self.prior) > _MANY_LABELS else _SEED_SHARES
        return np.concatenate([self.prior[None], *map(self._near_vertices, shares)])

    def _near_vertices(self, share: float) -> Array:
        return np.asarray((1 - share) * self.best_channel() + share * self.prior)

    def starts(self, market: Market) -> Array:
        """Where to climb from, to find the prices' local maxima."""
        return self._near_vertices(0.05)

    def _grid(self, actions: Array, market: Market) -> Array:
        """A row for each action, which is the same for those that are nearly alike."""
        return np.asarray(np.sqrt(actions) * _GRID, dtype=np.uint8)

    def distortion(self, channel: Array) -> float:
        if (np.count_nonzero(channel, axis=0) <= 1).all():
            return 0.0
        return max(float(self.risk(channel.T * self.prior).sum()), 0.0) + self.noise

    def as_channel(self, weights: Array) -> Array:
        channel = normalise_rows(np.maximum(weights, 0.0))
        return channel[:, self.prior @ channel > 0]

    def blind_channel(self) -> Array:
        return np.ones((len(self.prior), 1))

    def best_channel(self) -> Array:
        return np.eye(len(self.prior))

    def mix(self, channel: Array, other: Array, share: float) -> Array:
        return self.as_channel(np.hstack([share * channel, (1 - share) * other]))

    def search(self, market: Market) -> PriceSearch | None:
        """None if the actions are too many to search."""
        if self.separable and self.separable.takes(market.f):
            return SeparableSearch(market, self.separable, self.units.scale)
        if len(self.prior) <= MOST_LABELS:
            return SimplexSearch(market, self.risk, self.costs)
        return None

    def is_searched_for(self, f: Divergence) -> bool:
        return self.search(Market(f, self.prior, 0 * self.prior, 0.0)) is not None

    @cached_property
    def relaxations(self) -> list[Source]:
        """Sources whose risks are nowhere above this one's, in its standard units."""
        return self._relaxations()

    def _relaxations(self) -> list[Source]:
        """A concave risk is at least the mean of its values at any points that mix to the forecast.

        A forecast is a mixture of the prior and vertices. It is also one of the midpoints of edges:
        with one vertex, and only that vertex's edges, if its label has half the mass or more.
        """
        matrices = [np.diag(max(self.greatest - 2 * self.noise, 0.0) / self.prior)]
        if (edges := self._edge_risks) is not None:
            edges = np.maximum(edges - 2 * self.noise, 0.0)
            least = (edges + np.diag(np.full(len(edges), np.inf))).min(axis=1, keepdims=True)
            matrices.append(np.hstack([edges, least / 2]))
        return [FiniteSource(self.prior, matrix) for matrix in matrices if matrix.size]

    @cached_property
    def _edge_risks(self) -> Array | None:
        """The risk of each pair of labels with a weight of 1 each, unless they are too many."""
        m = len(self.prior)
        if m**3 > 2 * _MOST_PAIR_CELLS:
            return None
        risks, vertices = np.zeros((m, m)), np.eye(m)
        for y in range(1, m):
            risks[y, :y] = self.risk(vertices[y] + vertices[:y])
        return risks + risks.T

    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        if not (dual.potentials.any() and unit):  # by concavity, no standard risk is negative
            return float(dual.potentials.max())
        self.priced = market = Market(f, self.prior, dual.potentials, float(dual.slopes[0]))
        run = Run(replace(self.settings, tol=_PRICING_SHARE * self.settings.tol * unit, rtol=None))
        found, search = [self._climb(market, run)], self.search(market)
        highest = float(found[0][1].max(initial=0.0))
        if search is None:
            run.prove(-min(_price_in(other, f, dual, unit) for other in self.relaxations))
        elif highest <= max(2 * LEAST_GAIN * run.tol, self.worth_proving) or run.deadline.passed:
            self.worth_proving = highest / _FALL if highest > _FALL**2 * run.tol else 0.0
            run.attain(-highest, None)
            branch_and_bound(search, search.whole(), run)
            found += search.found
        actions, prices = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-prices)[: np.count_nonzero(prices > LEAST_GAIN * run.tol)]
        cells = [row.tobytes() for row in self._grid(actions[order], market)]
        self.gainful = actions[sorted({*dict(zip(cells[::-1], order[::-1], strict=True)).values()})]
        return float(market.slope * self.noise - run.lower)

    def _climb(self, market: Market, run: Run) -> tuple[Array, Array]:
        """Actions and their prices. The act of an action's posterior never has a lower price."""
        starts = np.concatenate([*self.in_use, self.starts(market)])
        actions = evenly_spaced(starts, max(_ASCENT_CELLS // len(self.prior), 1)).copy()
        prices, live = np.full(len(actions), -np.inf), np.arange(len(actions))
        ahead = actions.copy()
        for _ in range(_ASCENT_STEPS):
            if not len(live) or run.deadline.passed:
                break
            priced = market.prices(self.costs(ahead))
            rises = priced.values - prices[live]
            better = rises > 0
            actions[live[better]], prices[live[better]] = ahead[better], priced.values[better]
            moving = rises > _LAST_RISE * np.maximum(np.abs(prices[live]), LEAST_GAIN * run.tol)
            live, ahead = live[moving], self.acts(priced.posteriors.T[moving])
        return actions, prices

    def export_channel(self, channel: Array) -> Array:
        full = np.tile(self.prior @ channel, (len(self.labels), 1))
        full[self.labels] = channel
        return full

    def at_least(self, full_support: bool) -> list[FiniteSource]:
        """The least distortion allows only the faces of the simplex on which the risk is linear.

        The first source has every face that may be such, and the last those that surely are.
        """
        m = len(self.prior)
        if self.separable:
            return [FiniteSource(self.prior, np.where(np.eye(m), 0.0, np.inf), full_support)]
        if m <= MOST_LABELS:
            faces = np.array(list(product((0.0, 1.0), repeat=m))[1:])
        else:  # a face lies among the labels to which any one of its own has flat edges
            edges = np.zeros((m, m)) if self._edge_risks is None else self._edge_risks
            faces = np.vstack([np.eye(m), edges <= self._doubts(np.ones((1, m)))])
        bends = np.where(faces.sum(axis=1) > 1, self.risk(faces), 0.0)
        maybe, surely = (bends <= self._doubts(faces)) | (m > MOST_LABELS), bends <= 0
        choices = [maybe] if (maybe == surely).all() else [maybe, surely]
        losses = (np.where(faces[flat] > 0, 0.0, np.inf).T for flat in choices)
        return [FiniteSource(self.prior, loss, full_support) for loss in losses]

    def _doubts(self, faces: Array) -> Array:
        """The rounding errors of their risks."""
        offsets = 8 * EPS * np.abs(self.units.minima) / self.units.scale
        return np.asarray(faces @ (self.noise + offsets))


def _price_in(source: Source, f: Divergence, dual: SourceDual, unit: float) -> float:
    """The highest price, for a dual point in the units that the source was given in."""
    slopes = dual.slopes * source.units.scale
    potentials = dual.potentials - dual.slopes[0] * source.units.minima
    return source.highest_price(f, SourceDual(potentials, slopes), unit)
