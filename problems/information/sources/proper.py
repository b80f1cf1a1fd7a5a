"""A source with a proper loss, whose actions are all the forecasts in the simplex."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ....core.arrays import EPS, Array, normalise_rows
from ....core.divergences import Divergence
from ....core.errors import InputError
from ....core.limits import MAX_FORECAST_LABELS
from ....core.losses import Loss
from ....core.settings import Settings
from ....core.units import Units
from ....solvers.forms import Goal, SourceDual
from ....solvers.run import Run
from ....solvers.search.branch_and_bound import branch_and_bound
from .finite import FiniteSource, Source
from .forecast_search import ForecastSearch, PriceSearch

_SEED_SHARES = (0.0, 1e-12, 1e-8, 1e-4, 0.01, 0.1, 0.3, 0.6)  # of the way from vertex to prior
_INSIDE = 1e-12  # how far a forecast is kept from the faces, where a cost may be infinite
_PRICING_SHARE = 0.6  # of the tolerance
_LEAST_SCALE = 1e6  # in units of the risk's rounding error


class ProperSource(Source):
    """Each column of a channel stands for the Bayes act of its own posterior.

    Attributes:
        settings: For the search that prices the actions.
        noise: The most that rounding can do to a standard distortion.
        hints: Exported actions that were useful for nearby goals.
        gainful: Actions that the last search found worth adding.
    """

    default_tol = 1e-4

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
        self.gainful: Array = np.empty(0)

    def _cancelling_size(self, spread: float) -> float:
        """The size of the terms that a Bayes risk is summed from, however small it is itself."""
        return max(spread, float(self.risk(normalise_rows(np.ones((1, len(self.prior)))))[0]))

    def check_size(self) -> None:
        if len(self.prior) > MAX_FORECAST_LABELS:
            raise InputError(
                f"This loss has a continuum of actions, which can be searched for at most "
                f"{MAX_FORECAST_LABELS} labels; the prior has {len(self.prior)}. Merge labels, or "
                "give a cost matrix. SquaredError, and the log loss with mutual information, have "
                "no such limit."
            )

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
        self.hints = np.concatenate([left.actions, right.actions])

    def seeds(self, goal: Goal) -> Array:
        """The actions to start from."""
        seeds = [(1 - share) * self.best_channel() + share * self.prior for share in _SEED_SHARES]
        hints = [] if self.hints is None else [self.acts(self.hints[:, self.labels])]
        return np.concatenate([self.prior[None], *seeds, *hints])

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

    def _search(self, f: Divergence, potentials: Array, slope: float) -> PriceSearch:
        return ForecastSearch(self.prior, self.risk, self.costs, f, potentials, slope)

    def highest_price(self, f: Divergence, dual: SourceDual, unit: float) -> float:
        potentials, slopes, _ = dual
        if not (potentials.any() and unit):  # by concavity, no standard risk is negative
            return float(potentials.max())
        search = self._search(f, potentials, float(slopes[0]))
        run = Run(replace(self.settings, tol=_PRICING_SHARE * self.settings.tol * unit, rtol=None))
        branch_and_bound(search, search.whole(), run)
        self.gainful = search.gainful()
        return float(slopes[0] * self.noise - run.lower)

    def export_channel(self, channel: Array) -> Array:
        full = np.tile(self.prior @ channel, (len(self.labels), 1))
        full[self.labels] = channel
        return full

    def at_least(self, full_support: bool) -> list[FiniteSource]:
        """The least distortion allows only the faces of the simplex on which the risk is linear.

        The first source has every face that may be such, and the last those that surely are.
        """
        faces = np.array(list(product((0.0, 1.0), repeat=len(self.prior)))[1:])
        sizes = faces.sum(axis=1)
        bends = np.where(sizes > 1, self.risk(faces), 0.0)
        doubt = sizes * self.noise + 8 * EPS * faces @ np.abs(self.units.minima) / self.units.scale
        maybe, surely = bends <= doubt, bends <= 0
        choices = [maybe] if (maybe == surely).all() else [maybe, surely]
        losses = (np.where(faces[flat] > 0, 0.0, np.inf).T for flat in choices)
        return [FiniteSource(self.prior, loss, full_support) for loss in losses]
