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

from ....core.arrays import Array, normalise_rows, safe_dual_value
from ....core.divergences import Divergence, PiecewiseLinear
from ....core.settings import Settings
from ....solvers.forms import (
    DISTORTION,
    RATE,
    Conic,
    Goal,
    LinearProgram,
    SourceCoding,
    SourceDual,
    Transport,
)
from ....solvers.polytope import ALLOWANCE
from ....solvers.pricing import price
from ....solvers.program import Master, Pair, Points, Program, Solution
from ....solvers.run import Run
from ....solvers.solving import refine
from ..sources.finite import FiniteSource, Source
from .ratio_columns import RatioColumns, transport_at_knots

S = TypeVar("S", bound=Source)

STEEP = 1e14
"""A slope that stands in for an infinite one."""

GENTLE, NEARLY_FREE_RATE = 1e-4, 1e-12
"""A slope that usually proves the blind action best, at a rate below this."""

_STEEPEST = 1e100
_AMPLE_RATE, _FAINT = 20.0, 1e-10
_ANCHOR_TOL = 1e-11
_STRAY_SHARE = 1e-6  # an action that no label takes more often than this may be left over


def steep_slope(rate: float) -> float:
    """A slope at which the dual bound for this rate is the least distortion, to rounding."""
    return min(STEEP * max(rate, 1.0), _STEEPEST)


@dataclass(frozen=True, eq=False, repr=False)
class GoalProgram(Program, Generic[S]):
    """Meet a goal, which is in the source's standard form.

    The primal point is the channel `[y, action]`. The dual point is a `SourceDual`, or for a user's
    back end the potentials followed by the slopes.
    `rate_error` is the most by which a limit on the rate may have been understated.
    """

    source: S
    f: Divergence
    goal: Goal
    rate_error: float | None = None

    def __repr__(self) -> str:
        return f"a rate-distortion program with f={self.f.name!r}"

    def rate(self, channel: Array) -> float:
        return self.source.information(self.f, channel)

    @property
    def _anchor(self) -> tuple[float, Array | None]:
        """The least rate of an allowed channel, or a little more, and that channel."""
        return 0.0, self.source.blind_channel()

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source, goal = self.source, self.goal
        proposed = source.as_channel(primal)
        channel = source.meet(proposed, goal.distortion)
        if channel is None:
            return np.inf, proposed
        if goal.minimises_rate:
            spent = goal.slope and goal.slope * source.distortion(channel)
            return self.rate(channel) + spent, channel
        if (rate := self.rate(channel)) > goal.limits[RATE]:
            least, anchor = self._anchor
            if anchor is None or least > goal.limits[RATE]:
                return np.inf, channel
            channel = source.mix(channel, anchor, (goal.limits[RATE] - least) / (rate - least))
        return source.distortion(channel), channel

    def _dual_bound(self, dual: SourceDual | Array) -> tuple[float, SourceDual]:
        prior, goal = self.source.prior, self.goal
        if isinstance(dual, np.ndarray):
            dual = SourceDual(dual[: len(prior)], dual[len(prior) :])
        # The multipliers of the measures, over the rate's.
        multipliers = np.maximum(np.append(1.0, dual.slopes), np.where(goal.exact, -np.inf, 0.0))
        unit = float(multipliers[RATE if goal.minimises_rate else DISTORTION])
        multipliers = np.where(goal.limits < np.inf, multipliers, unit * goal.weights)
        dual = dual._replace(slopes=multipliers[1:])
        highest = self.source.highest_price(self.f, dual, unit)
        if not (np.isfinite(highest) and unit):
            return -np.inf, dual
        potentials = dual.potentials - highest
        charges = (multipliers * goal.limits)[goal.limited]
        # A negative charge cancels others in a price, whose rounding it then hides.
        allowances = np.where(charges < 0, 4 * ALLOWANCE, ALLOWANCE) * np.abs(charges)
        value = safe_dual_value(prior * potentials, -charges, -allowances)
        if not goal.minimises_rate:
            value = (
                value - (self.f.rounding if self.rate_error is None else self.rate_error)
            ) / unit
            if value > self.source.largest * (1 + 1e-9) and np.isinf(self.source.greatest):
                value = np.inf
            value = max(value, 0.0) if unit >= STEEP and not dual.potentials.any() else value
        return float(value), SourceDual(potentials, dual.slopes)

    def _slope_alone(self, slope: float) -> SourceDual:
        """The dual point with no potentials, and no charge for any further cost."""
        slopes = np.append(slope, np.zeros(len(self.source.limits)))
        return SourceDual(np.zeros(len(self.source.prior)), slopes)

    def _is_trivial(self) -> bool:
        """Whether the rate suffices to tell the label, or the distortion to ignore it."""
        prior, (rate, distortion) = self.source.prior, self.goal.limits[:2]
        if self.goal.minimises_rate:
            return not self.goal.slope and distortion >= self.source.greatest
        identity = prior * self.f.f(prior) + prior * (1 - prior) * self.f.g(np.zeros(1))
        return bool(rate >= identity.sum() * (1 - 1e-9) or self.source.greatest == 0)

    def _trivial(self) -> Points:
        slope = 0.0 if self.goal.minimises_rate else steep_slope(self.goal.limits[RATE])
        yield self.source.blind_channel(), self._slope_alone(slope)
        yield self.source.fine_channel(self.goal.distortion), None

    def tidy(self, solution: Solution, settings: Settings) -> Solution:
        """A solution that is as good, and easier to read."""
        return solution

    def _origin(self, primal: Array) -> float:
        """At a slope, the user asks for the rate alone."""
        if not self.goal.minimises_rate:
            return -self.source.units.to_standard(0.0)
        return self.goal.slope and -self.goal.slope * self.source.distortion(primal)

    def _export_value(self, value: Any) -> Any:
        origin, scale = float(self.source.units.origin), self.source.units.scale
        if not self.goal.minimises_rate:
            return origin + scale * value
        return value + self.goal.slope / scale * origin

    def export_ends(self, solution: Solution) -> tuple[float, float]:
        lower, upper, units = max(solution.lower, 0.0), solution.upper, self.source.units
        if self.goal.minimises_rate:
            return self._export_value(lower), self._export_value(upper)
        return units.to_user(lower, -np.inf), units.to_user(upper, np.inf)

    def export_points(self, solution: Solution) -> tuple[Array, SourceDual]:
        return self.source.export_channel(solution.primal), self.source.export_dual(solution.dual)

    def _export(self, solution: Solution) -> Solution:
        (lower, upper), (primal, named) = self.export_ends(solution), self.export_points(solution)
        dual = np.append(named.potentials, named.slopes)
        return replace(solution, primal=primal, dual=dual, lower=lower, upper=upper)


class RateProgram(GoalProgram[FiniteSource]):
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
        source.check_rate(self.goal.limits[RATE], found)
        return found.upper, found.primal

    def _trivial(self) -> Points:
        yield from super()._trivial()
        yield np.ones(self.source.loss.shape), None

    def _guesses(self) -> Points:
        source, prior, forbidden = self.source, self.source.prior, self.source.forbidden
        rate = float(self.goal.limits[RATE])
        if rate < NEARLY_FREE_RATE and (blind := source.blind_channel()) is not None:
            for slope in (max(np.sqrt(rate), 1e-10), GENTLE):
                yield blind, source.blind_dual(slope)
        if source.is_constrained:
            if rate < np.inf:
                yield self._anchor[1], None
            return
        if self._is_trivial():
            yield from self._trivial()
        is_forced = forbidden is not None and (forbidden.sum(axis=1) == len(source.means) - 1).all()
        if is_forced and source.side is None:
            # One action for each label: the only channel, priced so that every h is 0.
            channel = source.best_channel()
            spent = self.f.between(normalise_rows(channel.T * prior), prior)
            yield channel, SourceDual(channel @ spent, np.full(1, (rate < np.inf) / STEEP))
        if self.f.needs_full_support and _AMPLE_RATE < rate < np.inf:
            # The rate is infinite only at the least distortion itself.
            yield (
                source.best_channel() + _FAINT / source.largest / len(source.means),
                self._slope_alone(steep_slope(rate)),
            )
        if np.isinf(source.greatest):
            if rate < np.inf:  # if even the least rate is above it, the risk is infinite
                found = self._least_informative
                yield (
                    found.primal,
                    found.dual._replace(slopes=np.full(1, 1 / STEEP / source.largest)),
                )
        elif not len(self.goal.limited) and self._may_be_blind():
            yield source.blind_channel(), source.blind_dual(self.goal.slope)

    def tidy(self, solution: Solution, settings: Settings) -> Solution:
        """Without the actions that only the barrier keeps in use, if the bracket can bear it."""
        if not (self.source.hides_unused and solution.status == "optimal"):
            return solution
        channel, run = solution.primal, Run(settings)
        run.prove(solution.lower, solution.dual)
        run.origin = self._origin(channel)
        run.attain(*self._primal_bound(channel * (channel.max(axis=0) > _STRAY_SHARE)))
        return run.finish(self, solution.solver) if run.done else solution

    def _may_be_blind(self) -> bool:
        """A cheap test, against a few rivals, of whether the optimum at a slope has rate 0."""
        source, slopes = self.source, self.goal.weights[1:]
        potentials = slopes[0] * source.blind_costs
        scores = self.form.scores(potentials, slopes, np.argsort(source.means)[:4])
        return bool(price(self.f, scores, source.prior).values.max() < 1e-9)

    def _size(self) -> int:
        return 100 * self.source.loss.size + int(self.source.costs.matrix.size)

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

    def from_linear(self, values: Array, multipliers: Array) -> Pair:
        return RatioColumns(self, self.form).from_linear(values, multipliers)

    @property
    def _is_conic(self) -> bool:
        return self.f.has_cone

    def _conic(self) -> Conic:
        from .rate_conic import state_conic

        return state_conic(self.form)
