"""The rate-distortion program for any f, goal and loss, and its certificate.

For all slopes s >= 0 and potentials alpha, and every channel with rate R and expected costs C,

    R + s.C >= p.alpha - max_a h_a(alpha - s.L).

Every goal reads its lower bound from this inequality. If the actions' distribution is fixed, the
mean price takes the place of the highest.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from ....core.arrays import Array, normalise_rows
from ....core.divergences import Divergence, PiecewiseLinear
from ....core.settings import Settings
from ....solvers.forms import DISTORTION, RATE, Conic, Goal, LinearProgram, SourceCoding, Transport
from ....solvers.polytope import ALLOWANCE
from ....solvers.pricing import price
from ....solvers.program import Master, Points, Program, Solution, safe_dual_value
from ....solvers.solving import refine
from ..sources.constrained import ConstrainedSource
from ..sources.constraints import END_MARGIN, unmet
from ..sources.finite import Source
from ..sources.standard_form import StandardForm
from .ratio_columns import RatioColumns, transport_at_knots

S = TypeVar("S", bound=StandardForm)

STEEP = 1e14
"""A slope that stands in for an infinite one."""

_STEEPEST = 1e100
_NEARLY_FREE_RATE = 1e-12
_AMPLE_RATE, _FAINT = 20.0, 1e-10
_ANCHOR_TOL = 1e-11


def steep_slope(rate: float) -> float:
    """A slope at which the dual bound for this rate is the least distortion, to rounding."""
    return min(STEEP * max(rate, 1.0), _STEEPEST)


@dataclass(frozen=True, eq=False, repr=False)
class GoalProgram(Program, Generic[S]):
    """Meet a goal, which is in the source's standard form.

    The primal point is the channel `[y, action]`. The dual point is the potentials followed by the
    slopes, to which a back end may append its shifts, as they save most of the work of pricing.
    `rate_error` is the most by which a limit on the rate may have been understated.
    """

    source: S
    f: Divergence
    goal: Goal
    rate_error: float | None = None

    def __repr__(self) -> str:
        return f"a rate-distortion program with f={self.f.name!r}"

    def rate(self, channel: Array) -> float:
        return self.f.information(self.source.prior[:, None] * channel)

    @property
    def _anchor(self) -> tuple[float, Array | None]:
        """The least rate of an allowed channel, or a little more, and that channel."""
        return 0.0, self.source.blind_channel()

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source, goal = self.source, self.goal
        proposed = source.as_channel(primal)
        channel = source.meet(proposed, float(goal.limits[DISTORTION]))
        if channel is None:
            return np.inf, proposed
        if goal.minimises_rate:
            slope = float(goal.weights[DISTORTION])
            return self.rate(channel) + (slope and slope * source.distortion(channel)), channel
        if (rate := self.rate(channel)) > goal.limits[RATE]:
            least, anchor = self._anchor
            if anchor is None or least > goal.limits[RATE]:
                return np.inf, channel
            channel = source.mix(channel, anchor, (goal.limits[RATE] - least) / (rate - least))
        return source.distortion(channel), channel

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior, goal = self.source.prior, self.goal
        potentials, slopes, shifts = np.split(dual, [len(prior), len(prior) + len(goal.limits) - 1])
        # The multipliers of the measures, over the rate's.
        multipliers = np.maximum(np.append(1.0, slopes), 0.0)
        unit = float(multipliers[RATE if goal.minimises_rate else DISTORTION])
        multipliers = np.where(goal.limits < np.inf, multipliers, unit * goal.weights)
        highest = self.source.highest_price(self.f, potentials, multipliers[1:], shifts, unit)
        if not (np.isfinite(highest) and unit):
            return -np.inf, np.append(potentials, multipliers[1:])
        potentials = potentials - highest
        charges = (multipliers * goal.limits)[goal.limited] * (1 + ALLOWANCE)
        value = safe_dual_value(prior * potentials, -charges)
        if not goal.minimises_rate:
            value = (
                value - (self.f.rounding if self.rate_error is None else self.rate_error)
            ) / unit
            if value > self.source.largest * (1 + 1e-9) and np.isinf(self.source.greatest):
                value = np.inf
            value = max(value, 0.0) if unit >= STEEP and not dual[: len(prior)].any() else value
        return float(value), np.append(potentials, multipliers[1:])

    def _dual_point(self, potentials: Array | float, slope: float) -> Array:
        """With no charge for any further cost."""
        everywhere = np.broadcast_to(potentials, self.source.prior.shape)
        return np.concatenate([everywhere, [slope], np.zeros(len(self.source.limits))])

    def _is_trivial(self) -> bool:
        """Whether the rate suffices to tell the label, or the distortion to ignore it."""
        prior, (rate, distortion) = self.source.prior, self.goal.limits[:2]
        if self.goal.minimises_rate:
            return not self.goal.weights[DISTORTION] and distortion >= self.source.greatest
        identity = prior * self.f.f(prior) + prior * (1 - prior) * self.f.g(np.zeros(1))
        return bool(rate >= identity.sum() * (1 - 1e-9) or self.source.greatest == 0)

    def _trivial(self) -> Points:
        slope = 0.0 if self.goal.minimises_rate else steep_slope(self.goal.limits[RATE])
        yield self.source.blind_channel(), self._dual_point(0.0, slope)
        yield self.source.best_channel(), None

    def _narrow(self, lower: float, upper: float, tol: float) -> bool:
        # Rates are unbounded, and a large one cannot be had to a fixed number of decimals.
        return lower == upper or upper - lower <= tol * max(1.0, lower / 100)

    @property
    def _origin(self) -> float:
        units = self.source.units
        return 0.0 if self.goal.minimises_rate else -units.to_standard(0.0)

    def _export_value(self, value: Any) -> Any:
        origin, scale = float(self.source.units.origin), self.source.units.scale
        if not self.goal.minimises_rate:
            return origin + scale * value
        return value + float(self.goal.weights[DISTORTION]) / scale * origin

    def _export(self, solution: Solution) -> Solution:
        source, ends = self.source, (max(solution.lower, 0.0), solution.upper)
        lower, upper = map(self._export_value, ends)
        if not self.goal.minimises_rate:
            lower, upper = map(source.units.to_user, ends, (-np.inf, np.inf))
        primal, dual = source.export_channel(solution.primal), source.export_dual(solution.dual)
        return replace(solution, primal=primal, dual=dual, lower=lower, upper=upper)


class RateProgram(GoalProgram[Source]):
    """The program for a cost matrix, with its forms."""

    @property
    def form(self) -> SourceCoding:
        return self.source.form(self.f, self.goal)

    @cached_property
    def _least_informative(self) -> Solution:
        program = RateProgram(self.source, self.f, self.source.standardise(Goal.at_slope(0.0)))
        return refine(program, Settings(tol=_ANCHOR_TOL, deadline=self.source.deadline))

    @property
    def _anchor(self) -> tuple[float, Array | None]:
        source, blind = self.source, self.source.blind_channel()
        if blind is not None:
            return 0.0, blind
        found = self._least_informative
        if isinstance(source, ConstrainedSource) and found.lower > self.goal.limits[RATE]:
            raise unmet(
                f"A rate of {self.goal.limits[RATE]:.9g}", source.names, found.upper, END_MARGIN
            )
        return found.upper, found.primal

    def _trivial(self) -> Points:
        yield from super()._trivial()
        yield np.ones(self.source.loss.shape), None

    def _guesses(self) -> Points:
        source, prior, forbidden = self.source, self.source.prior, self.source.forbidden
        rate = float(self.goal.limits[RATE])
        if rate < _NEARLY_FREE_RATE and (blind := source.blind_channel()) is not None:
            for slope in (max(np.sqrt(rate), 1e-10), 1e-4):
                yield blind, slope * source.blind_dual()
        if isinstance(source, ConstrainedSource):
            if rate < np.inf:
                yield self._anchor[1], None
            return
        if self._is_trivial():
            yield from self._trivial()
        if forbidden is not None and (forbidden.sum(axis=1) == len(source.means) - 1).all():
            # One action for each label: the only channel, priced so that every h is 0.
            channel = source.best_channel()
            spent = self.f.between(normalise_rows(channel.T * prior), prior)
            yield channel, np.append(channel @ spent, 0.0 if rate == np.inf else 1 / STEEP)
        if self.f.needs_full_support and _AMPLE_RATE < rate < np.inf:
            # The rate is infinite only at the least distortion itself.
            yield (
                source.best_channel() + _FAINT / source.largest / len(source.means),
                self._dual_point(0.0, steep_slope(rate)),
            )
        if np.isinf(source.greatest):
            if rate < np.inf:  # if even the least rate is above it, the risk is infinite
                found = self._least_informative
                yield found.primal, np.append(found.dual[:-1], 1 / STEEP / source.largest)
        elif not len(self.goal.limited) and self._may_be_blind():
            yield source.blind_channel(), self.goal.weights[DISTORTION] * source.blind_dual()

    def _may_be_blind(self) -> bool:
        """A cheap test, against a few rivals, of whether the optimum at a slope has rate 0."""
        source, slopes = self.source, self.goal.weights[1:]
        potentials = slopes[0] * source.loss[:, source.blind_action]
        scores = self.form.scores(potentials, slopes, np.argsort(source.means)[:4])
        return bool(price(self.f, scores, source.prior).values.max() < 1e-9)

    def _size(self) -> int:
        return 100 * self.source.loss.size

    def _structured(self) -> SourceCoding | Transport | None:
        if isinstance(self.f, PiecewiseLinear):
            return transport_at_knots(self.form, self.f).if_tractable()
        return self.form if self.f.smooth else None

    def _master(self) -> Master | None:
        return None if self.f.has_cone else RatioColumns(self, self.form)

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return isinstance(self.f, PiecewiseLinear)

    def to_linear(self) -> LinearProgram:
        return RatioColumns(self, self.form).to_linear() if self.is_linear else super().to_linear()

    def from_linear(self, values: Array, multipliers: Array) -> tuple[Array, Array]:
        return RatioColumns(self, self.form).from_linear(values, multipliers)

    @property
    def _is_conic(self) -> bool:
        return self.f.has_cone

    def _conic(self) -> Conic:
        from .rate_conic import state_conic

        return state_conic(self.form)
