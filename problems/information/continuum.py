"""Rate-distortion for a proper loss, whose actions are all the forecasts in the simplex.

Each column of a channel stands for the forecast of its own posterior. A finite set of forecasts
gives such a channel, and so the upper end of the bracket. Its dual point is then priced against
the whole simplex, which gives the lower end and new forecasts to add.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from ...core.arrays import EPS, TINY, Array, expect, normalise_rows
from ...core.divergences import Divergence
from ...core.errors import InputError
from ...core.limits import MAX_FORECAST_LABELS
from ...core.losses import Loss
from ...core.settings import Settings
from ...solvers.program import Master, Points, Program, Solution
from ...solvers.run import Run
from ...solvers.search.branch_and_bound import branch_and_bound
from .forecast_search import ForecastSearch
from .rate_program import GoalProgram, RateProgram
from .source import Source, StandardForm
from .tightest import FiniteTightest, TightestProgram

_SEED_SHARES = (
    0.0,
    1e-12,
    1e-8,
    1e-4,
    0.01,
    0.1,
    0.3,
    0.6,
)  # of the way from a vertex to the prior
_PRICING_SHARE = 0.6  # of the tolerance


class ProperSource(StandardForm):
    """A prior and a proper loss. `settings` are for the search that prices its actions.

    Attributes:
        hints: Forecasts, on all the user's labels, that were useful for nearby goals.
        gainful: Forecasts that the last search found worth adding.
    """

    def __init__(self, prior: Array, loss: Loss, settings: Settings) -> None:
        super().__init__(prior)
        self.loss, self.settings = loss, settings
        self.minima = loss.certain_risks(len(prior))[self.labels]
        self.least = self.offset = float(self.prior @ self.minima)
        self.blur = 4 * EPS * float(self.prior @ np.abs(self.minima))
        span, spread = (
            loss.span(len(prior)),
            max(float(loss.risk(prior[None])[0]) - self.least, 0.0),
        )
        self.scale = (span if np.isfinite(span) else spread) or 1.0
        self.greatest = self.largest = spread / self.scale
        self.hints, self.gainful = np.empty((0, len(prior))), np.empty((0, len(self.prior)))

    def check_size(self) -> None:
        if len(self.prior) > MAX_FORECAST_LABELS:
            raise InputError(
                f"This loss has a continuum of actions, which can be searched for at most "
                f"{MAX_FORECAST_LABELS} labels; the prior has {len(self.prior)}. Merge labels, or "
                "give a cost matrix. The log loss with mutual information has no such limit."
            )

    def embed(self, posteriors: Array) -> Array:
        """Give the labels of no mass their places back."""
        full = np.zeros((*posteriors.shape[:-1], len(self.labels)))
        full[..., self.labels] = posteriors
        return full

    def risk(self, weights: Array) -> Array:
        return np.asarray(
            (self.loss.risk(self.embed(weights)) - weights @ self.minima) / self.scale
        )

    def costs(self, forecasts: Array) -> Array:
        costs = self.loss.costs(self.embed(forecasts))[..., self.labels]
        return np.asarray((costs - self.minima) / self.scale)

    def distortion(self, channel: Array) -> float:
        return max(float(self.risk(channel.T * self.prior).sum()), 0.0)

    def as_channel(self, weights: Array) -> Array:
        channel = normalise_rows(np.maximum(weights, 0.0))
        return channel[:, self.prior @ channel > 0]

    def blind_channel(self) -> Array:
        return np.ones((len(self.prior), 1))

    def best_channel(self) -> Array:
        return np.eye(len(self.prior))

    def mix(self, channel: Array, other: Array, share: float) -> Array:
        return self.as_channel(np.hstack([share * channel, (1 - share) * other]))

    def highest_price(
        self, f: Divergence, potentials: Array, slopes: Array, shifts: Array, unit: float
    ) -> float:
        if not potentials.any():  # by concavity, no standard risk is negative
            return 0.0
        search = ForecastSearch(self.prior, self.risk, self.costs, f, potentials, slopes[0])
        run = Run(replace(self.settings, tol=_PRICING_SHARE * self.settings.tol * unit))
        branch_and_bound(search, search.whole(), run)
        self.gainful = np.concatenate(search.gainful)
        return -run.lower

    def export_channel(self, channel: Array) -> Array:
        full = np.tile(self.prior @ channel, (len(self.labels), 1))
        full[self.labels] = channel
        return full

    def only_best_cells(self, full_support: bool) -> Source:
        """The least distortion allows only the faces of the simplex on which the risk is linear."""
        faces = np.array(list(product((0.0, 1.0), repeat=len(self.prior)))[1:])
        flat = self.risk(normalise_rows(faces)) <= 1e-14
        return Source(self.prior, np.where(faces[flat] > 0, 0.0, np.inf).T, full_support)


class ForecastProgram(GoalProgram[ProperSource]):
    def _guesses(self) -> Points:
        return self._trivial()

    def _master(self) -> Master:
        def on(source: Source) -> Program:
            return RateProgram(source, self.f, source.standardise(self.goal))

        return _Forecasts(self.source, on, self.f.needs_full_support, not self.goal.minimises_rate)


class ForecastTightest(TightestProgram[ProperSource]):
    def _master(self) -> Master:
        return _Forecasts(
            self.source, lambda source: FiniteTightest(source, self.joint), False, True
        )


class _Forecasts(Master):
    """`on` states the program for the cost matrix of finitely many forecasts."""

    def __init__(
        self,
        source: ProperSource,
        on: Callable[[Source], Program],
        full: bool,
        minimises_distortion: bool,
    ) -> None:
        self.source, self.on, self.full_support = source, on, full
        self.minimises_distortion = minimises_distortion
        prior, vertices = source.prior, source.best_channel()
        seeds = [(1 - share) * vertices + share * prior for share in _SEED_SHARES]
        self.forecasts = np.concatenate([prior[None], *seeds, source.hints[:, source.labels]])
        self.costs = source.costs(self.forecasts)

    def restricted(self) -> Program:
        self.finite = Source(self.source.prior, self.costs.T.copy(), self.full_support)
        # A distortion's tolerance is a share of the scale, which is larger in the finite program.
        self.accuracy = 0.05 / (self.finite.scale if self.minimises_distortion else 1.0)
        return self.on(self.finite)

    def lift(self, restricted: Program, solution: Solution) -> tuple[Array, Array]:
        solution = restricted._export(solution)
        self.joint = solution.primal.T * self.source.prior
        return solution.primal, solution.dual

    def extend(self) -> bool:
        source, prior, joint = self.source, self.source.prior, self.joint
        # A numerical gradient at a corner of a user's risk can be an action that does not exist.
        shortfalls = np.maximum(source.risk(joint) - expect(joint, self.costs), 0.0)
        if shortfalls.sum() > 2 * source.blur / source.scale + 8 * EPS * self.finite.scale:
            doubts = 1 - self.forecasts  # a certain forecast's cost for its own label is exact
            doubted = np.maximum((joint * doubts).sum(axis=1), 1e-9 * joint.sum(axis=1) + TINY)
            self.costs = self.costs + doubts * (2 * shortfalls / doubted + 1e-7)[:, None]
        elif not len(source.gainful):
            return False
        # Moving each used forecast to its own posterior can only lower the distortion.
        used = np.argsort(-joint.sum(axis=1))[: 3 * len(prior)]
        moved = normalise_rows(joint[used], prior) * (1 - 1e-12) + 1e-12 * prior
        new = np.concatenate([moved, source.gainful])
        self.forecasts = np.concatenate([self.forecasts, new])
        self.costs = np.concatenate([self.costs, source.costs(new)])
        return True
