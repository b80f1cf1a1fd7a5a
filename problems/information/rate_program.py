"""The rate-distortion program for any f, goal and loss, and its certificate.

For every slope s >= 0 and potentials alpha, and every channel with rate R and distortion D,

    R + s D >= p.alpha - max_a h_a(alpha - s L).

Every goal reads its lower bound from this inequality.
"""

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ...core.arrays import Array, normalise_rows
from ...core.divergences import Divergence, PiecewiseLinear
from ...core.pickles import stored
from ...solvers.forms import DISTORTION, RATE, Conic, Goal, LinearProgram, SourceCoding
from ...solvers.pricing import price
from ...solvers.program import Master, Points, Program, Solution, safe_dual_value
from .ratio_columns import RatioColumns
from .source import Source, StandardForm

S = TypeVar("S", bound=StandardForm)

STEEP = 1e14
"""A slope that stands in for an infinite one."""

_STEEPEST = 1e100
_NEARLY_FREE_RATE, _AMPLE_RATE = 1e-12, 1e3


def steep_slope(rate: float) -> float:
    """A slope at which the dual bound for this rate is the least distortion, to rounding."""
    return min(STEEP * max(rate, 1.0), _STEEPEST)


@dataclass(frozen=True, eq=False, repr=False)
class GoalProgram(Program, Generic[S]):
    """Meet a goal, which is in the source's standard form.

    The primal point is the channel `[y, action]`. The dual point is the potentials followed by the
    slope, to which a back end may append its shifts, as they save most of the work of pricing.
    """

    source: S
    f: Divergence
    goal: Goal

    def __repr__(self) -> str:
        return f"a rate-distortion program with f={self.f.name!r}"

    def rate(self, channel: Array) -> float:
        return self.f.information(self.source.prior[:, None] * channel)

    def _primal_bound(self, primal: Array) -> tuple[float, Array]:
        source, (most_rate, most_distortion) = self.source, self.goal.limits
        channel = source.as_channel(primal)
        if (
            most_distortion < np.inf
            and (distortion := source.distortion(channel)) > most_distortion
        ):
            channel = source.mix(channel, source.best_channel(), most_distortion / distortion)
        if self.goal.minimises_rate:
            slope = self.goal.weights[DISTORTION]
            return self.rate(channel) + (slope and slope * source.distortion(channel)), channel
        if (rate := self.rate(channel)) > most_rate:
            if np.isinf(source.greatest):
                return np.inf, channel
            channel = source.mix(channel, source.blind_channel(), most_rate / rate)
        return source.distortion(channel), channel

    def _dual_bound(self, dual: Array) -> tuple[float, Array]:
        prior, goal = self.source.prior, self.goal
        potentials, slopes, shifts = np.split(dual, [len(prior), len(prior) + len(goal.limits) - 1])
        # The multipliers of the measures, over the rate's.
        multipliers = np.maximum(np.append(1.0, slopes), 0.0)
        if goal.minimises_rate:
            multipliers = goal.multipliers(multipliers[goal.limited])
        unit = multipliers[RATE if goal.minimises_rate else DISTORTION]
        highest = self.source.highest_price(self.f, potentials, multipliers[1:], shifts, unit)
        if not (np.isfinite(highest) and unit):
            return -np.inf, np.append(potentials, multipliers[1:])
        potentials = potentials - highest
        charges = multipliers[goal.limited] * goal.limits[goal.limited]
        value = safe_dual_value(prior * potentials, -charges)
        if not goal.minimises_rate:
            value = (value - self.f.rounding) / unit
            if value > self.source.largest * (1 + 1e-9):
                value = np.inf
            value = max(value, 0.0) if unit == _STEEPEST else value
        return float(value), np.append(potentials, multipliers[1:])

    def _trivial(self) -> Points:
        slope = 0.0 if self.goal.minimises_rate else steep_slope(self.goal.limits[RATE])
        yield self.source.best_channel(), np.append(np.zeros(len(self.source.prior)), slope)
        yield self.source.blind_channel(), None

    def _narrow(self, lower: float, upper: float, tol: float) -> bool:
        # Rates are unbounded, and a large one cannot be had to a fixed number of decimals.
        return lower == upper or upper - lower <= tol * max(1.0, lower / 100)

    def _export_value(self, value: Any) -> Any:
        source = self.source
        if not self.goal.minimises_rate:
            return source.offset + source.scale * value
        return value + float(self.goal.weights[DISTORTION]) / source.scale * source.offset

    def _export(self, solution: Solution) -> Solution:
        return replace(
            solution,
            primal=self.source.export_channel(solution.primal),
            dual=self.source.export_dual(solution.dual),
            lower=self._export_value(max(solution.lower, 0.0)),
            upper=self._export_value(solution.upper),
        )


@stored
class RateProgram(GoalProgram[Source]):
    """The program for a cost matrix, with its forms."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "given" in state:  # the first release named its goal
            state["goal"] = getattr(Goal, f"at_{state.pop('given')}")(state.pop("level"))
        vars(self).update(state)

    @property
    def form(self) -> SourceCoding:
        return self.source.form(self.f, self.goal)

    def _trivial(self) -> Points:
        yield from super()._trivial()
        yield np.ones(self.source.costs.shape), None

    def _guesses(self) -> Points:
        source, prior, forbidden = self.source, self.source.prior, self.source.forbidden
        rate, distortion = self.goal.limits
        if _AMPLE_RATE < rate < np.inf:
            yield from self._trivial()
        slopes: tuple[float, ...] = ()
        if distortion < np.inf:
            slopes = (0.0,) * bool(distortion >= source.greatest)
        elif self.goal.minimises_rate:
            slopes = (self.goal.weights[DISTORTION],) * self._may_be_blind()
        elif rate < _NEARLY_FREE_RATE or source.greatest == 0:
            slopes = max(np.sqrt(rate), 1e-10), 1e-4, steep_slope(rate)
        for slope in slopes if np.isfinite(source.greatest) else ():
            blind = source.costs[:, source.blind_action]
            yield source.blind_channel(), np.append(slope * blind, slope)
        if forbidden is not None and (forbidden.sum(axis=1) == len(source.means) - 1).all():
            # One action for each label: the only channel, priced so that every h is 0.
            channel = source.best_channel()
            spent = self.f.between(normalise_rows(channel.T * prior), prior)
            yield channel, np.append(channel @ spent, 0.0 if self.goal.minimises_rate else STEEP)

    def _may_be_blind(self) -> bool:
        """A cheap test, against a few rivals, of whether the optimum at a slope has rate 0."""
        source, slopes = self.source, self.goal.weights[1:]
        potentials = slopes[0] * source.costs[:, source.blind_action]
        scores = self.form.scores(potentials, slopes, np.argsort(source.means)[:4])
        return bool(price(self.f, scores, source.prior).values.max() < 1e-9)

    def _size(self) -> int:
        return 100 * self.source.costs.size

    def _structured(self) -> SourceCoding | None:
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
        import cvxpy as cp

        form, goal = self.form, self.goal
        joint = cp.Variable(self.source.costs.shape, nonneg=True, name="joint")
        output = cp.Variable((1, joint.shape[1]), name="output_prior")
        flat = cp.vec(joint, order="C")
        rate, cones = self.f.cone(flat, cp.vec(form.prior[:, None] @ output, order="C"))
        measures = [rate, *(costs.ravel() @ flat for costs in form.costs)]
        rows = cp.sum(joint, axis=1) == form.prior
        limits = [measures[j] <= goal.limits[j] for j in goal.limited]
        constraints = [*cones, rows, output == cp.sum(joint, axis=0, keepdims=True), *limits]
        if form.forbidden is not None:
            constraints.append(flat[form.forbidden.ravel()] == 0)
        objective = sum(goal.weights[j] * measures[j] for j in np.flatnonzero(goal.weights))

        def read() -> tuple[Array, Array]:
            multipliers = goal.multipliers(np.array([float(limit.dual_value) for limit in limits]))
            tau = max(multipliers[RATE], 1 / STEEP)
            potentials, slopes, channel = -rows.dual_value / tau, multipliers[1:] / tau, joint.value
            if self.f.needs_full_support:
                # Noise leaves zeros in the unused columns, which would make the rate infinite.
                posteriors = price(self.f, form.scores(potentials, slopes), form.prior).posteriors
                channel = posteriors * np.maximum(channel.sum(axis=0), 1e-11)
            return channel, np.append(potentials, slopes)

        return Conic(cp.Problem(cp.Minimize(objective), constraints), read)
